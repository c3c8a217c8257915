"""Saving and opening a cage. docs/file-format.md describes the file."""

from collections.abc import Iterator, Mapping
from typing import Any

import attrs
import numpy as np

from spectracage import __version__, _elsewhere
from spectracage._assess import DecisionRule, FittedParts, Scorer, cage_notes, read_all
from spectracage._base import Array, PathLike, SpectracageError, read_archive, write_archive
from spectracage._base.errors import StoreError, warn
from spectracage._contracts import GuardedModel, as_model, for_features, stages_of, taken_apart
from spectracage._data import Dataset, generator
from spectracage._plugins import configure
from spectracage._settings import as_gate
from spectracage._store import entries, keys
from spectracage.numerics import PCA, stand_ins

_PROBE_ROWS = 8
_PREDICTION_TOLERANCE = 1e-4  # of each target's spread, or of the prediction if that is more
_RISK_TOLERANCE = 0.01  # on the common scale


def inspect(path: PathLike) -> dict[str, Any]:
    """A cage file's manifest, after checking its checksum. No plugin or array is loaded.

    Beside ``format`` and ``format_version``, the manifest has these keys.

    - ``written_by``: the version of spectracage. ``fit``: the seed and the rule for repeats.
      ``findings``: the notes, each with ``code``, ``sentence`` and ``fields``.
    - ``holds``: what the file reveals, in sentences. ``lineage``: the updates and transfers that
      led to it.
    - ``gate``, ``threshold``, ``certificate``, ``metric``: the decision and its promise. Of your
      own metric there is only the name.
    - ``schema``: feature and target names, the axis with its unit, the quantity, and the range
      outside which a value is absurd.
    - ``model``: a model plugin and its state, or ``{"external": true}``. ``members``: the ensemble.
      ``stages``: the steps ``before`` and ``after`` the model.
    - ``indicators``, ``aggregator``: each, like a stage, with its kind, name, distribution,
      version, options, state and ``state_version``. ``raw`` says whether an indicator sees spectra
      before the stages.
    - ``explainers``: names and options. ``attached``: states that plugins keep in the cage, such as
      specification limits, ``exclusions``, and ``training``, which has the size of the training set
      and the error on it.
    - ``scales``, ``limits``: the common scale, and the point on it from which each indicator
      rejects alone. ``reference``: the held-out readings and their errors, from which a new gate is
      set. ``tested``: which of them certified.
    - ``seen``: keyed hashes of the training spectra, their rounded copies and their groups, to
      detect overlap.
    - ``sigma``, ``input_sigma``: the noise before and after preprocessing. ``filler``: the
      components that fill masked bins.
    - ``background``, ``background_groups``, ``envelope``: for explanations, spectra like the
      training ones, their group numbers if they are real, and the in-distribution test.
    - ``probes``: eight background spectra with their predictions and risks.

    Parameters
    ----------
    path : path
        A cage's file.

    Returns
    -------
    dict
        The manifest, with the keys above.
    """
    try:
        manifest = keys.migrated(read_archive(path, "cage", keys.VERSION, arrays=False))
        return manifest | {"notes": [finding["sentence"] for finding in manifest["findings"]]}
    except (KeyError, TypeError) as error:
        raise StoreError(f"{path} does not hold a whole cage ({error!r}). Fit it again.") from error


def save(
    parts: FittedParts, rule: DecisionRule, path: PathLike, allow_pickle: bool, keep_rows: bool
) -> None:
    findings = [*cage_notes(parts, rule)]
    parts = parts if keep_rows else _shareable(parts)
    guarded, probes = parts.guarded, parts.background[:_PROBE_ROWS]
    readings = parts.scorer.read(Dataset(probes))
    stored = entries.model_entry(taken_apart(guarded.model)[1])
    content = {
        "written_by": __version__,
        "gate": {"name": rule.gate.name, **(configure("gates", rule.gate).options or {})},
        "threshold": rule.threshold,
        "certificate": rule.certificate and attrs.asdict(rule.certificate),
        "findings": [*map(keys.FINDING.write, findings)],
        "holds": [*_holds(parts, stored is not None)],
        "lineage": parts.lineage,
        "attached": parts.attached,
        "metric": keys.METRIC.write(guarded.metric) | {"spec": guarded.metric.name},
        "schema": keys.SCHEMA.write(parts.schema),
        "model": stored or {"external": True},
        "stages": entries.stage_entries(guarded.model),
        "members": [_elsewhere.member_entry(member, allow_pickle) for member in guarded.members],
        "indicators": {
            label: entries.plugin_entry(one) | {"raw": label in parts.scorer.raw}
            for label, one in parts.scorer.indicators.items()
        },
        "aggregator": entries.plugin_entry(rule.aggregator),
        "explainers": parts.explainers,
        "scales": rule.scales,
        "reference": keys.REFERENCE.write(parts.reference),
        "tested": rule.tested,
        "limits": rule.limits,
        "seen": keys.SEEN.write(parts.seen),
        "sigma": guarded.sigma,
        "input_sigma": guarded.input_sigma,
        "filler": guarded.filler and guarded.filler.state(),
        "background": parts.background,
        "background_groups": parts.background_groups,
        "envelope": parts.domain,
        "fit": {
            "seed": parts.seed,
            "repeats": parts.repeats,
            "findings": [*map(keys.FINDING.write, parts.findings)],
        },
        "probes": {
            "X": probes,
            "prediction": readings.prediction,
            "raw": readings.raw,
            "risk": rule.risk(rule.scaled(readings.raw)),
        },
    }
    write_archive(path, "cage", keys.VERSION, content, allow_pickle=allow_pickle)
    if stored is None and parts.trained_here:
        warn(
            "The model was trained by the runner but cannot be saved in the file. Keep "
            "cage.model yourself: Cage.load needs it as model=."
        )


def _shareable(parts: FittedParts) -> FittedParts:
    """The same verdicts, with nothing about single training rows."""
    indicators = {
        label: one.with_state(one.described.shareable(one.state))
        for label, one in parts.scorer.indicators.items()
    }
    shared = attrs.evolve(parts, scorer=attrs.evolve(parts.scorer, indicators=indicators))
    if parts.background_groups is None:
        return shared
    rows, rng = max(len(parts.background), 50), generator(parts.seed, "stand-ins")
    drawn = stand_ins(parts.background, parts.background_groups, rows, rng)
    # The first rows become the probes, so they must be ones that the model takes.
    failing = read_all(parts, Dataset(drawn[: 4 * _PROBE_ROWS]), 1)[1]
    background = np.delete(drawn, [*failing], axis=0)
    return attrs.evolve(shared, background=background, background_groups=None)


def _holds(parts: FittedParts, with_model: bool) -> Iterator[str]:
    model, members = parts.guarded.model, parts.guarded.members
    plugins = {one.configured.name: one for one in stages_of(model)} | {**parts.scorer.indicators}
    holders = [name for name, one in plugins.items() if one.described.holds_rows(one.state)]
    if getattr(taken_apart(model)[1], "holds_rows", False) and (with_model or members):
        holders.insert(0, "the model" if with_model else "the model's refits")
    if parts.background_groups is not None:
        yield keys.SPECTRA
    if holders:
        yield f"Spectra, lab values or ids of single training rows, in {', '.join(holders)}."
    if "exclusions" in parts.attached:
        yield "The ids of the rows that were left out, and the reasons, which may quote lab values."
    elif parts.background_groups is None and not holders:
        yield "No training spectrum, lab value or id: only weights, pooled summaries and hashes."


def load(path: PathLike, model: object, allow_pickle: bool) -> tuple[FittedParts, DecisionRule]:
    content = read_archive(path, "cage", keys.VERSION, allow_pickle=allow_pickle)
    try:
        parts, rule = _rebuild(keys.migrated(content), model)
        _require_shapes(parts, rule)
        _replay(parts, rule, content["probes"], given=model is not None)
    except SpectracageError:
        raise
    except Exception as error:
        raise StoreError(
            f"{path} does not hold a whole cage ({type(error).__name__}: {error}). Fit it again."
        ) from error
    return parts if model is None else parts.with_reference_prediction(), rule


def _rebuild(content: Mapping[str, Any], given: object) -> tuple[FittedParts, DecisionRule]:
    if given is None and "external" in content["model"]:
        raise StoreError(
            "This cage's model could not be saved in the file. Give the same model again: "
            "Cage.load(path, model=...), or --model on the command line."
        )
    schema, background = keys.SCHEMA.read(content["schema"]), content["background"]
    if given is None:
        bare = entries.restore_model(content["model"])
    else:
        bare = taken_apart(as_model(given))[1]
    inputs = schema.describe(Dataset(background[:1]))
    for stage in taken_apart(entries.with_stages(bare, content["stages"]))[0]:
        inputs = _elsewhere.through(stage, inputs)
    bare = for_features(bare, inputs.X.shape[1], inputs.feature_names)
    guarded = GuardedModel(
        model=entries.with_stages(bare, content["stages"]),
        members=tuple(_elsewhere.restore_member(entry, bare) for entry in content["members"]),
        metric=keys.METRIC.read(content["metric"]),
        sigma=content["sigma"],
        input_sigma=content["input_sigma"],
        filler=content["filler"] and PCA(**content["filler"]),
    )
    listed = content["indicators"].items()
    old = content["format_version"] == 1  # it holds measured spectra, without their groups
    indicators = {label: entries.restore_plugin("indicators", entry) for label, entry in listed}
    raw = frozenset(label for label, entry in listed if entry["raw"])
    parts = FittedParts(
        schema=schema,
        scorer=Scorer(guarded, indicators, raw),
        reference=keys.with_scatter(keys.REFERENCE.read(content["reference"])),
        seen=keys.SEEN.read(content["seen"]),
        background=background,
        background_groups=np.arange(len(background)) if old else content["background_groups"],
        domain=content["envelope"],
        explainers=tuple(content["explainers"]),
        findings=tuple(map(keys.FINDING.read, content["fit"]["findings"])),
        seed=content["fit"]["seed"],
        repeats=content["fit"]["repeats"],
        lineage=tuple(content["lineage"]),
        attached=dict(content["attached"]),
    )
    rule = DecisionRule(
        roles=parts.scorer.roles,
        scales=content["scales"],
        aggregator=entries.restore_plugin("aggregators", content["aggregator"]),
        gate=as_gate(content["gate"]),
        tested=content["tested"],
        limits=np.asarray(content["limits"]),
        threshold=float(content["threshold"]),
        certificate=content["certificate"] and _elsewhere.Certificate(**content["certificate"]),
    )
    if rule.threshold == np.inf:  # in versions 1 and 2, a veto could switch the gate off
        rule = attrs.evolve(rule, threshold=-np.inf).fit_threshold(parts.reference, guarded.metric)
    return parts, rule


def _require_shapes(parts: FittedParts, rule: DecisionRule) -> None:
    """What the probe rows do not exercise must at least fit together."""
    schema, reference = parts.schema, parts.reference
    guarded, spectrum = parts.guarded, parts.background[0]
    lengths: list[tuple[int, list[Array | None]]] = [
        (len(schema.feature_names), [spectrum, guarded.sigma, schema.lowest, schema.highest]),
        (len(schema.feature_names), [schema.axis, schema.blocks]),
        (len(schema.target_names), [guarded.metric.spread, reference.residual_rms]),
        (len(reference.raw), [reference.groups, reference.untouched, rule.tested]),
        (len(rule.roles), [reference.raw[0], rule.limits]),
    ]
    for length, arrays in lengths:
        if any(one is not None and one.shape != (length,) for one in arrays):
            raise ValueError("its arrays do not fit together")
    if parts.domain is not None and "ProbeDomain" in dir(_elsewhere):
        _elsewhere.ProbeDomain(**parts.domain).oddest(parts.background[:2]).reshape(2)


def _replay(
    parts: FittedParts, rule: DecisionRule, probes: Mapping[str, Array], given: bool
) -> None:
    cause = "It is not the model that the cage was fitted with" if given else "A library changed"
    advice = "Give the same model, or fit again." if given else "Restore it, or fit the cage again."
    try:
        now = parts.scorer.read(Dataset(probes["X"]), details=True)
    except SpectracageError as error:
        raise StoreError(f"The cage fails on its probe rows. {error} {cause}. {advice}") from error
    if not (moved := parts.gap(now.prediction, probes["prediction"])) <= _PREDICTION_TOLERANCE:
        raise StoreError(
            f"The model predicts other values on the cage's probe rows, by up to {moved:.2g} "
            f"of the targets' spread. {cause}. {advice}"
        )
    # The fusion is replayed on the stored values, so that it is not blamed for an indicator.
    then = rule.scaled(probes["raw"])
    before = np.column_stack([then, probes["risk"]])
    after = np.column_stack([rule.scaled(now.raw), rule.risk(then)])
    same = np.isclose(after, before, rtol=0, atol=_RISK_TOLERANCE, equal_nan=True).all(axis=0)
    names = [*rule.roles, rule.aggregator.configured.name]
    if changed := [name for name, fine in zip(names, same, strict=True) if not fine]:
        raise StoreError(
            f"{', '.join(changed)} gave other risks on the cage's probe rows than when it was "
            "saved: a plugin or a library changed. Restore it, or fit the cage again."
        )
