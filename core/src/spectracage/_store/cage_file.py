"""What a cage file holds. docs/file-format.md describes it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

import spectracage
from spectracage._assess.domain import ProbeDomain
from spectracage._assess.indicators import FittedIndicators, role_of
from spectracage._assess.parts import Parts
from spectracage._assess.rule import DecisionRule, Reference
from spectracage._base.archive import read_archive, write_archive
from spectracage._base.errors import PluginError, SpectracageError, StoreError
from spectracage._base.files import PathLike
from spectracage._contracts.adapt import as_model, capabilities, for_features
from spectracage._contracts.context import Members
from spectracage._contracts.protocols import Head
from spectracage._data.dataset import Array
from spectracage._data.metrics import Metric
from spectracage._data.schema import Schema
from spectracage._data.splits import Seen
from spectracage._fit.fidelity import gap, take_witness
from spectracage._plugins import registry
from spectracage._plugins.config import Configured, configure
from spectracage._risk.gates import Certificate, as_gate, gate_spec

_FORMAT_VERSION = 1
_PROBE_ROWS = 8
_PREDICTION_TOLERANCE = 1e-4  # of each target's spread, or of the prediction if that is more
_RISK_TOLERANCE = 0.01  # on the common scale


def inspect(path: PathLike) -> dict[str, Any]:
    """A cage file's manifest, after checking its checksum. No plugin or array is loaded."""
    return read_archive(path, "cage", _FORMAT_VERSION, arrays=False)


def save(
    parts: Parts, judge: DecisionRule, notes: Sequence[str], path: PathLike, allow_pickle: bool
) -> list[str]:
    """Write the file, and return what the user should be warned of."""
    panel, probes = parts.panel, parts.background[:_PROBE_ROWS]
    readings = panel.read(probes)
    risk = judge.risk(judge.scaled(readings.raw))
    model = _model_entry(panel.model) or {"external": True}
    content = {
        "written_by": spectracage.__version__,
        "gate": gate_spec(judge.gate),
        "threshold": judge.threshold,
        "certificate": judge.certificate and _fields(judge.certificate),
        "notes": notes,
        "metric": _fields(panel.metric) | {"spec": panel.metric.name},
        "schema": _fields(parts.schema),
        "model": model,
        "members": [_member_entry(member, allow_pickle) for member in panel.members],
        "indicators": {
            label: _plugin_entry("indicators", indicator, panel.states[label])
            for label, indicator in panel.indicators.items()
        },
        "aggregator": _plugin_entry("aggregators", judge.aggregator, judge.fusion),
        "explainers": parts.explainers,
        "scales": judge.scales,
        "reference": _fields(parts.reference),
        "tested": judge.tested,
        "seen": _fields(parts.seen),
        "sigma": panel.sigma,
        "background": parts.background,
        "envelope": _fields(parts.envelope),
        "fit": {"seed": parts.seed, "notes": parts.notes, "sigma_note": parts.sigma_note},
        "probes": {
            "X": probes,
            "prediction": readings.prediction,
            "raw": readings.raw,
            "risk": risk,
        },
    }
    write_archive(path, "cage", _FORMAT_VERSION, content, allow_pickle=allow_pickle)
    if "external" in model and parts.trained_here:
        return [
            "The model was trained by the runner but cannot travel inside the file. Keep "
            "cage.model yourself: Cage.load needs it as model=."
        ]
    return []


def load(path: PathLike, model: object, allow_pickle: bool) -> tuple[Parts, DecisionRule]:
    content = read_archive(path, "cage", _FORMAT_VERSION, allow_pickle=allow_pickle)
    try:
        parts, judge = _rebuild(content, model)
        _require_shapes(parts, judge)
        _replay(parts.panel, judge, content["probes"], given=model is not None)
    except SpectracageError:
        raise
    except Exception as error:
        raise StoreError(
            f"{path} does not hold a whole cage ({type(error).__name__}: {error}). Fit it again."
        ) from error
    if model is not None:
        parts = attrs.evolve(parts, witness=take_witness(parts.panel, parts.background))
    return parts, judge


def _rebuild(content: Mapping[str, Any], given: object) -> tuple[Parts, DecisionRule]:
    if given is None and "external" in content["model"]:
        raise StoreError(
            "This cage's model could not travel inside the file. Give the same model again: "
            "Cage.load(path, model=...), or --model on the command line."
        )
    model = _restore_model(content["model"]) if given is None else as_model(given)
    schema = Schema(**content["schema"])
    names = schema.feature_names
    model = for_features(model, len(names), names if schema.named else None)
    members: Members = tuple(_restore_member(entry, model) for entry in content["members"])
    entries = content["indicators"]
    indicators = {label: _restore_plugin("indicators", entry) for label, entry in entries.items()}
    states = {label: entry["state"] for label, entry in entries.items()}
    parts = Parts(
        schema=schema,
        panel=FittedIndicators(
            model, members, Metric(**content["metric"]), content["sigma"], indicators, states
        ),
        reference=Reference(**content["reference"]),
        seen=Seen(**content["seen"]),
        background=content["background"],
        envelope=ProbeDomain(**content["envelope"]),
        explainers=tuple(content["explainers"]),
        sigma_note=content["fit"]["sigma_note"],
        notes=tuple(content["fit"]["notes"]),
        seed=content["fit"]["seed"],
    )
    judge = DecisionRule(
        roles={label: role_of(indicator) for label, indicator in indicators.items()},
        scales=content["scales"],
        aggregator=_restore_plugin("aggregators", content["aggregator"]),
        fusion=content["aggregator"]["state"],
        gate=as_gate(content["gate"]),
        tested=content["tested"],
        threshold=float(content["threshold"]),
        certificate=content["certificate"] and Certificate(**content["certificate"]),
    )
    return parts, judge


def _require_shapes(parts: Parts, judge: DecisionRule) -> None:
    """What the probe rows do not exercise must at least fit together."""
    schema, reference = parts.schema, parts.reference
    features, (rows, indicators) = len(parts.panel.sigma), reference.raw.shape
    per_feature = [schema.lowest, schema.highest, parts.background[0]]
    per_feature += [one for one in (schema.axis, schema.blocks) if one is not None]
    per_row = [reference.groups, reference.untouched, judge.tested]
    counts = (len(schema.feature_names), len(schema.target_names), indicators)
    if (
        counts != (features, *parts.panel.shape(0)[1:])
        or any(array.shape != (features,) for array in per_feature)
        or any(array.shape != (rows,) for array in per_row)
    ):
        raise ValueError("its arrays do not fit together")


def _replay(
    panel: FittedIndicators, judge: DecisionRule, probes: Mapping[str, Array], given: bool
) -> None:
    cause = "It is not the model that the cage was fitted with" if given else "A library changed"
    advice = "Give the same model, or fit again." if given else "Restore it, or fit the cage again."
    try:
        now = panel.read(probes["X"], details=True)
    except SpectracageError as error:
        raise StoreError(f"The cage fails on its probe rows. {error} {cause}. {advice}") from error
    moved = gap(now.prediction, probes["prediction"], panel.metric.spread)
    if not moved <= _PREDICTION_TOLERANCE:
        raise StoreError(
            f"The model predicts other values on the cage's probe rows, by up to {moved:.2g} "
            f"of the targets' spread. {cause}. {advice}"
        )
    # The fusion is replayed on the stored values, so that it is not blamed for an indicator.
    then = judge.scaled(probes["raw"])
    before = np.column_stack([then, probes["risk"]])
    after = np.column_stack([judge.scaled(now.raw), judge.risk(then)])
    same = np.isclose(after, before, rtol=0, atol=_RISK_TOLERANCE, equal_nan=True).all(axis=0)
    names = [*panel.indicators, judge.aggregator.name]
    changed = [name for name, fine in zip(names, same, strict=True) if not fine]
    if changed:
        raise StoreError(
            f"{', '.join(changed)} gave other risks on the cage's probe rows than when it was "
            "saved: a plugin or a library changed. Restore it, or fit the cage again."
        )


def _fields(instance: Any) -> dict[str, Any]:
    return attrs.asdict(instance, recurse=False)


def _origin(kind: str, name: str) -> dict[str, Any]:
    plugin = registry.find(kind, name)
    return {"name": name, "distribution": plugin.distribution, "version": plugin.version}


def _plugin_entry(kind: str, configured: Configured, state: Any) -> dict[str, Any]:
    if configured.options is None:  # no entry point can rebuild it, so only a pickle can
        return {"name": configured.name, "unregistered plugin": configured.plugin, "state": state}
    return _origin(kind, configured.name) | {"options": configured.options, "state": state}


def _restore_plugin(kind: str, entry: Mapping[str, Any]) -> Configured:
    if "unregistered plugin" in entry:
        return Configured(entry["name"], entry["unregistered plugin"], None)
    _require_installed(kind, entry)
    return configure(kind, {**entry["options"], "name": entry["name"]})


def _require_installed(kind: str, entry: Mapping[str, Any]) -> None:
    if all(plugin.name != entry["name"] for plugin in registry.plugins(kind)):
        raise PluginError(
            f"This cage needs the {kind[:-1]} {entry['name']!r} from {entry['distribution']} "
            f"{entry['version']}, which is not installed. Install that distribution."
        )


def _model_entry(model: Any) -> dict[str, Any] | None:
    if "store" not in capabilities(model):
        return None
    name, state = model.store()
    return _origin("models", name) | {"state": state}


def _restore_model(entry: Mapping[str, Any]) -> Any:
    _require_installed("models", entry)
    return registry.find("models", entry["name"]).load().restore(entry["state"])


def _member_entry(member: Any, allow_pickle: bool) -> dict[str, Any]:
    if isinstance(member, Head):
        return {"head": _fields(member)}
    if entry := _model_entry(member):
        return entry
    if "weights" in capabilities(member):
        return {"weights": member.weights()}
    if not allow_pickle:
        raise StoreError(
            "The ensemble's members are refits of a model that cannot be saved safely. Fit without "
            "the ensemble indicators, or pass allow_pickle=True to both save and load."
        )
    return {"object": member}


def _restore_member(entry: Mapping[str, Any], model: Any) -> Any:
    if "head" in entry:
        return Head(**entry["head"])
    if "weights" in entry:
        if not hasattr(model, "with_weights"):
            raise StoreError("This is not the kind of model that the cage was fitted with.")
        return model.with_weights(entry["weights"])
    return entry["object"] if "object" in entry else _restore_model(entry)
