"""The third step of a fit: training the model, on all training rows or on all but some folds."""

import itertools
import time
from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import Any, cast

import attrs
import numpy as np

from spectracage import _elsewhere
from spectracage._assess import MODEL
from spectracage._base import Array, ConfigError, ModelError
from spectracage._contracts import Model, blaming_the_model, capabilities, is_fitted, predict
from spectracage._data import Dataset, generator
from spectracage._fit.planning import Plan

_NO_REFIT = (
    " To need no refit, give labelled rows that it never saw as `calibration`, and None as data."
)


def train(plan: Plan, models: dict[Hashable, Model]) -> "Trainer":
    """Train the model on all rows. Its refits follow when they are first asked for."""
    kind = _elsewhere.StagedTrainer if plan.settings.preprocess else Trainer
    trainer, started = kind(plan, models), time.perf_counter()
    trainer.without()
    trainer.seconds[MODEL] = time.perf_counter() - started
    return trainer


@attrs.frozen(eq=False)
class Trainer:
    """Trains each model once, and keeps the ``seconds`` that it and each indicator took.

    ``shared`` holds the work that an indicator does once for all folds.

    A fold's model is also a member of the final ensemble, and the member of fold j that lacks
    fold k is the member of k that lacks j. So five folds take 16 fits where nesting would take 36.
    """

    plan: Plan
    models: dict[Hashable, Model]
    seconds: defaultdict[str, float] = attrs.field(factory=lambda: defaultdict(float))
    shared: dict[Hashable, Any] = attrs.field(factory=dict)
    steps: Iterator[int] = attrs.field(factory=lambda: itertools.count(1))

    def without(self, *folds: int) -> Model:
        """The model trained on all other folds, or as it is if it cannot be refitted."""
        data, left_out = self.plan.data, frozenset(() if self.plan.inputs.frozen else folds)
        if left_out not in self.models:
            kept = np.flatnonzero(~np.isin(self.plan.folds, [*left_out]))
            with blaming_the_model(f"could not be fitted on {len(kept):,} rows", self._advice):
                self.models[left_out] = model = self.fit_without(left_out, kept)
            checked(model, data.X[kept[:2]], None if data.y is None else data.y.shape[1])
        return self.models[left_out]

    def fit_without(self, left_out: frozenset[int], kept: Array) -> Model:
        source = self.plan.inputs.source
        if is_fitted(source) and not left_out:
            return cast("Model", source)
        if hasattr(source, "fit_folds"):
            return cast("Model", self._fit_together(left_out))
        return self.refit(self.plan.data[kept], sorted(left_out))

    def refit(self, data: Dataset, purpose: object) -> Model:
        """Train on any rows. ``purpose`` gives the model a random stream of its own."""
        return fit_model(self.plan.inputs.source, data, generator(self.plan.settings.seed, purpose))

    def optimism(self, prediction: Array) -> Array | float:
        """How many times the true errors are those of these out-of-fold predictions."""
        return 1.0

    @cached_property
    def _fit_together(self) -> Any:
        return self.plan.inputs.source.fit_folds(self.plan.data, self.plan.folds)

    @property
    def _advice(self) -> str:
        return _NO_REFIT if is_fitted(self.plan.inputs.source) else ""


def fit_model(model: Any, data: Dataset, rng: np.random.Generator) -> Model:
    """Fit a learner, or refit a model."""
    if hasattr(model, "fit_folds"):
        return cast("Model", model.fit_folds(data, None)(frozenset()))
    weights = {} if data.weights is None else {"weights": data.weights.copy()}
    if weights and "sample-weights" not in capabilities(model):
        raise ConfigError("This model cannot be trained with weights. Leave them out.")
    fit = model.refit if is_fitted(model) else model.fit
    return cast("Model", fit(data.X.copy(), np.array(data.y), rng, **weights))


def checked(model: Model, X: Array, outputs: int | None) -> Array:
    with blaming_the_model(f"failed on spectra of {X.shape[1]} features"):
        prediction = predict(model, X)
    if outputs not in (None, prediction.shape[1]):
        raise ModelError(
            f"The data has {outputs} targets, but the model returns {prediction.shape[1]} outputs. "
            "Give one target for each output, in its order."
        )
    if not np.isfinite(prediction).all():
        raise ModelError("The model returns NaN or infinity on rows that the cage is fitted on.")
    return prediction
