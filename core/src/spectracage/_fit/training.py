"""Fitting the model and the indicators on all training rows, or on all but a fold of them."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Hashable, Mapping
from typing import Any

import attrs
import numpy as np

from spectracage._assess.indicators import MODEL, FittedIndicators, needs_of
from spectracage._base.errors import ModelError, PluginError, SpectracageError
from spectracage._contracts.adapt import blaming_the_model, is_fitted, predict
from spectracage._contracts.context import FitContext
from spectracage._contracts.protocols import HeldOut, Model
from spectracage._data.dataset import Array, Dataset
from spectracage._data.metrics import Metric, MetricSpec
from spectracage._data.schema import feature_labels, output_labels
from spectracage._data.splits import generator
from spectracage._plugins.config import Configured
from spectracage._plugins.hooks import progress


@attrs.define(eq=False, kw_only=True)
class Training:
    """Builds panels. ``frozen`` says that the model is used as it is, whatever is left out.

    A fold's model is also a member of the final ensemble, and the member of fold j that lacks
    fold k is the member of k that lacks j. So five folds take 16 fits where nesting would take 36.
    """

    source: Any
    frozen: bool
    data: Dataset
    groups: Array
    folds: Array
    sigma: Array
    indicators: Mapping[str, Configured]
    metric: MetricSpec
    seed: int
    models: dict[Hashable, Model]
    panels_planned: int = 1
    seconds: Counter[str] = attrs.field(factory=Counter)
    _steps_done: int = 0

    def panel(
        self, without: int | None = None, errors_from: Dataset | None = None
    ) -> FittedIndicators:
        """``errors_from`` holds labelled rows that the model never saw, with integer groups."""
        context = self.context(without, errors_from)
        states = {}
        for label, indicator in self.indicators.items():
            started = time.perf_counter()
            own = attrs.evolve(context, rng=generator(self.seed, "indicator", label))
            try:
                states[label] = indicator.plugin.fit(own)
            except SpectracageError:
                raise
            except Exception as error:
                raise PluginError(
                    f"The indicator {label} could not be fitted: {type(error).__name__}: {error}"
                ) from error
            if not isinstance(states[label], Mapping):
                raise PluginError(
                    f"The fit of {label} must return a mapping, got {type(states[label]).__name__}."
                )
            self._step(label, started)
        wanted = any("refit" in needs_of(indicator) for indicator in self.indicators.values())
        members = context.members if wanted else ()
        return FittedIndicators(
            context.model, members, context.metric, self.sigma, self.indicators, states
        )

    def context(self, without: int | None = None, errors_from: Dataset | None = None) -> FitContext:
        left_out = frozenset(() if without is None else (without,))
        rows = slice(None) if without is None else self.folds != without
        data, started = self.data[rows], time.perf_counter()
        model = self._model(left_out)
        self._step(MODEL, started)
        y = predict(model, data.X) if data.y is None else data.y
        metric = Metric.fitted(self.metric, y)
        calibration = None
        if errors_from is not None and errors_from.y is not None:
            X, truth, groups = errors_from.X, errors_from.y, np.asarray(errors_from.groups)
            prediction = _checked(model, X, truth.shape[1])
            calibration = HeldOut(X, truth, prediction, metric(truth, prediction), groups)
        ids = np.asarray(data.ids)
        return FitContext(
            X=data.X,
            y=data.y,
            groups=self.groups[rows],
            folds=self.folds[rows],
            ids=ids if ids.dtype.kind in "iu" else ids.astype(str),
            sigma=self.sigma if data.sigma is None else data.sigma,
            axis=data.axis,
            feature_names=feature_labels(data),
            target_names=output_labels(data.target_names, y.shape[1]),
            model=model,
            metric=metric,
            rng=generator(self.seed),
            without_fold=lambda fold: self._model(left_out | {fold}),
            calibration=calibration,
        )

    def _model(self, left_out: frozenset[int]) -> Model:
        if left_out not in self.models:
            rows = ~np.isin(self.folds, list(left_out)) if left_out else slice(None)
            X, y = self.data.X[rows], self.data.y
            model = self.source
            if y is not None and not self.frozen and (left_out or not is_fitted(model)):
                train = model.refit if is_fitted(model) else model.fit
                with blaming_the_model(f"could not be fitted on {len(X):,} rows"):
                    model = train(X.copy(), y[rows].copy(), generator(self.seed, sorted(left_out)))
            _checked(model, X[:2], None if y is None else y.shape[1])
            self.models[left_out] = model
        return self.models[left_out]

    def _step(self, label: str, started: float) -> None:
        self.seconds.update({label: time.perf_counter() - started})
        self._steps_done += 1
        progress("Fitting", self._steps_done, self.panels_planned * (len(self.indicators) + 1))


def _checked(model: Model, X: Array, outputs: int | None) -> Array:
    with blaming_the_model(f"failed on spectra of {X.shape[1]} features"):
        prediction = predict(model, X)
    if outputs not in (None, prediction.shape[1]):
        raise ModelError(
            f"The data has {outputs} targets, but the model returns {prediction.shape[1]} outputs. "
            "Give one target for each output, in its order."
        )
    if not np.isfinite(prediction).all():
        raise ModelError(
            "The model returns NaN or infinity on the rows that the cage is fitted on."
        )
    return prediction
