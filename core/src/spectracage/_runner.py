"""The configuration of a cage."""

from __future__ import annotations

import json
import math
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from spectracage._assess.selection import Choice, as_choice
from spectracage._base.errors import ConfigError, suggest
from spectracage._base.files import PathLike
from spectracage._cage import Cage
from spectracage._contracts.adapt import is_file_name
from spectracage._data.dataset import Dataset
from spectracage._data.metrics import MetricSpec, check_metric
from spectracage._data.splits import as_seed
from spectracage._evaluate.crossval import cross_validate
from spectracage._evaluate.evaluation import Evaluation
from spectracage._fit.fitting import fit_cage
from spectracage._plugins.config import Configured, configure, construct
from spectracage._risk.gates import Coverage, Gate, as_gate, gate_spec

_SCALES = ("held-out", "in-sample")
#: Tables that say what ``spectracage run`` does with the runner.
_JOB_TABLES = ("data", "assess", "explain", "evaluate")


def _as_model_spec(model: object) -> object:
    if isinstance(model, str | Mapping) and not is_file_name(model):
        configure("models", model)  # a misspelling should not wait for the data
    return model


def _as_aggregator(spec: object) -> Configured:
    return configure("aggregators", spec)


def _as_explainers(specs: object) -> tuple[Configured, ...]:
    listed = specs if isinstance(specs, list | tuple) else [] if specs is None else [specs]
    return tuple(configure("explainers", spec) for spec in listed)


def _as_scale(scale: str) -> str:
    if scale not in _SCALES:
        raise ConfigError(f"There is no scale called {scale!r}. {suggest(str(scale), _SCALES)}")
    return scale


@attrs.frozen(eq=False, repr=False)
class Runner:
    """Frozen configuration. A plugin is given as a name, a mapping with ``name``, or an instance.

    Parameters
    ----------
    model
        A model plugin, a scikit-learn estimator, a torch module, a function or a model's file.
        An unfitted one is fitted on a copy. A fitted one is used as it is.
    indicators
        A list, or a preset: ``"standard"`` or ``"paper"``. A preset leaves out what the model
        cannot serve, and ``cage.notes`` says so.
    aggregator
    gate
        ``Coverage``, ``MaxError`` or ``Tolerance``.
    metric
        ``"scaled-error"``, ``"rmse"``, ``"mae"``, ``"rmspe"``, ``"sam"``, or a function of
        ``(y, prediction)`` that returns one error per row.
    explainers
        The first is the default of ``cage.explain``.
    seed
    scale
        Where the common risk scale comes from: ``"held-out"`` rows, or as in the safety-cage
        paper ``"in-sample"`` ones.
    memory_gb
        A fit that would take more is refused. By default ``SPECTRACAGE_MEMORY_GB``, or 8.
    """

    model: object = attrs.field(default="pls", converter=_as_model_spec)
    indicators: Choice = attrs.field(default=None, converter=as_choice)
    aggregator: Configured = attrs.field(default="auto", converter=_as_aggregator)  # type: ignore[assignment]
    gate: Gate = attrs.field(default=Coverage(0.8), converter=as_gate)
    metric: MetricSpec = attrs.field(default="scaled-error", converter=check_metric)
    explainers: tuple[Configured, ...] = attrs.field(default=(), converter=_as_explainers)
    seed: int = attrs.field(default=0, converter=as_seed)
    scale: str = attrs.field(default="held-out", converter=_as_scale, kw_only=True)
    memory_gb: float | None = attrs.field(default=None, kw_only=True)

    def fit(self, data: Dataset | None, calibration: Dataset | None = None) -> Cage:
        """Fit a cage on ``data``, the rows that the model is or was trained on.

        ``calibration`` holds labelled rows that the model never saw. Without it they are split
        off or cross-fitted. With it, ``data`` may be None for a fitted model whose training
        spectra are not at hand.
        """
        return fit_cage(self, data, calibration)

    def evaluate(
        self,
        data: Dataset,
        shifted: Mapping[str, Dataset] | None = None,
        folds: int = 5,
        *,
        metrics: Sequence[MetricSpec] | None = None,
        training: Dataset | None = None,
        workers: Any = 1,
    ) -> Evaluation:
        """Cross-validate the whole cage by group, in domain and on shifted sets.

        Parameters
        ----------
        shifted
            Each of their rows is judged by one fold's cage, which did not train on its group.
        metrics
            Several at once, in place of the runner's. They share the trained models.
        training
            For a model that cannot be refitted, ``data`` must be rows that it never saw, and this
            may hold the rows that it did.
        workers
            Threads, an Executor or a Dask client, for the folds.
        """
        specs = [metrics] if isinstance(metrics, str) else metrics or [self.metric]
        chosen = [check_metric(metric) for metric in specs]
        return cross_validate(self, data, shifted or {}, folds, chosen, training, workers)

    @classmethod
    def from_toml(cls, path: PathLike) -> Runner:
        """Read the same configuration from a file, whose keys are this class's parameters."""
        try:
            settings = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
        except (OSError, ValueError) as error:
            raise ConfigError(f"{path} cannot be read as TOML: {error}.") from None
        settings = {key: value for key, value in settings.items() if key not in _JOB_TABLES}
        runner: Runner = construct(cls, settings, f"configuration in {path}")
        return runner

    def to_toml(self) -> str:
        """This configuration as TOML. What exists only in Python is named in a comment."""
        lines = []
        for key, value in self._settings().items():
            try:
                lines.append(f"{key} = {_toml(value)}\n")
            except TypeError as error:
                lines.append(f"# {key} holds a Python object, {error}: give it by name or file\n")
        return "".join(lines)

    def _settings(self) -> dict[str, Any]:
        def spec(one: Configured) -> Any:
            return one.plugin if one.options is None else one.brief

        indicators = self.indicators
        return {
            "model": self.model,
            "indicators": indicators if isinstance(indicators, str) else [*map(spec, indicators)],
            "aggregator": spec(self.aggregator),
            "gate": gate_spec(self.gate),
            "metric": self.metric,
            "explainers": [*map(spec, self.explainers)],
            "seed": self.seed,
            "scale": self.scale,
        }

    def __repr__(self) -> str:
        settings = self._settings() | {"gate": self.gate}
        return f"Runner({', '.join(f'{key}={value!r}' for key, value in settings.items())})"


def _toml(value: Any) -> str:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        pairs = [(str(key), item) for key, item in value.items() if item is not None]
        pairs = [
            (key if key.isascii() and key.isidentifier() else _toml(key), v) for key, v in pairs
        ]
        return "{ " + ", ".join(f"{key} = {_toml(item)}" for key, item in pairs) + " }"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_toml, value)) + "]"
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, str | int | float):
        return json.dumps(value, ensure_ascii=False)
    raise TypeError(type(value).__name__)
