"""Prediction intervals learnt from held-out errors, and risks made of their width."""

from __future__ import annotations

from collections.abc import Mapping
from typing import ClassVar

import attrs
import numpy as np
from attrs.validators import ge, gt, in_, instance_of, lt

import spectracage as sc
from spectracage.numerics import PCA, Trees, conformal_rows_needed
from spectracage_uq_cqr._boosting import BOOSTERS, Task
from spectracage_uq_cqr._conformal import intervals, recalibrated
from spectracage_uq_cqr._features import describe, fit_features

_MOST_ROWS = 20_000
_LEAST_REACH = 0.05  # of the typical error


@attrs.frozen(kw_only=True)
class _Intervals:
    """Learns how far the truth may reach below and above a prediction, in its output scale."""

    api_version: ClassVar[int] = 1
    role: ClassVar[str] = "error"
    needs: ClassVar[tuple[str, ...]] = ("errors",)
    meaning: ClassVar[str] = "the prediction interval is wide"
    citation: ClassVar[str] = (
        "Romano, Patterson & Candès (2019), Conformalized Quantile Regression, NeurIPS; "
        "safety cage, arXiv:2609.13514"
    )

    level: float = attrs.field(default=0.9, validator=[instance_of(float), gt(0), lt(1)])
    trees: int = attrs.field(default=50, validator=[instance_of(int), ge(1)])
    booster: str = attrs.field(default="lightgbm", validator=in_(tuple(BOOSTERS)))

    @property
    def rows_needed(self) -> int:
        return conformal_rows_needed(self.level)

    def fit(self, context: sc.FitContext) -> sc.State:
        held, features = context.held_out, fit_features(context)
        rows = context.rng.permutation(len(held.X))[:_MOST_ROWS]
        prediction = held.prediction[rows]
        errors = (held.y[rows] - prediction) / context.metric.output_scale(prediction)
        state, tasks = self._tasks(errors)
        trees = BOOSTERS[self.booster](
            describe(features, held.X[rows], prediction),
            tasks,
            self.trees,
            int(context.rng.integers(2**31)),
        )
        ones = np.ones(errors.shape[1])
        return {
            **state,
            "features": features,
            "boosted": trees.state(),
            "stretch": ones,
            "joint_stretch": ones,
        }

    def prepare(self, state: sc.State) -> sc.State:
        return {**state, "trees": Trees(**state["boosted"])}

    def risk(self, state: sc.State, batch: sc.Batch) -> sc.Array:
        return np.asarray(self._reach(state, batch).sum(axis=0).mean(axis=1))

    def details(self, state: sc.State, batch: sc.Batch) -> Mapping[str, sc.Array]:
        return intervals(state, batch.prediction, self._reach(state, batch) * batch.output_scale)

    def calibrate(self, state: sc.State, held_out: sc.HeldOut) -> sc.State:
        return {**state, **recalibrated(state, held_out, self.level)}

    def _reach(self, state: sc.State, batch: sc.Batch) -> sc.Array:
        def compute() -> sc.Array:
            features = describe(state["features"], batch.X, batch.prediction)
            return self._decode(state, state["trees"].predict(features))

        return batch.once(("uq-cqr", state["trees"]), compute)

    def _tasks(self, errors: sc.Array) -> tuple[sc.State, list[Task]]:
        """What to boost, given the scaled errors, and what ``_decode`` needs to undo it."""
        raise NotImplementedError

    def _decode(self, state: sc.State, boosted: sc.Array) -> sc.Array:
        """The reach below and above, ``(2, n, outputs)``, from the boosters' outputs."""
        raise NotImplementedError


def _typical(values: sc.Array) -> sc.Array:
    return np.asarray(np.maximum(np.median(np.abs(values), axis=0), 1e-12))


@attrs.frozen(kw_only=True)
class IntervalWidth(_Intervals):
    """Mean over outputs of the interval's width, divided by the output scale."""

    components: int = attrs.field(default=3, validator=[instance_of(int), ge(1)])

    def _tasks(self, errors: sc.Array) -> tuple[sc.State, list[Task]]:
        loadings = PCA.fit(errors, self.components).loadings
        scores = errors @ loadings
        unit = _typical(scores)
        tail = (1 - self.level) / 2
        squashed = np.arcsinh(scores / unit).T
        tasks: list[Task] = [(column, q) for q in (tail, 1 - tail) for column in squashed]
        rest = np.sqrt(np.mean(np.square(errors - scores @ loadings.T), axis=0))
        return {
            "loadings": loadings,
            "unit": unit,
            "rest": rest,
            "typical": _typical(errors),
        }, tasks

    def _decode(self, state: sc.State, boosted: sc.Array) -> sc.Array:
        low, high = (np.sinh(side) * state["unit"] for side in np.split(boosted, 2, axis=1))
        centre = (low + high) / 2 @ state["loadings"].T
        half = np.sqrt(
            np.square((high - low) / 2) @ np.square(state["loadings"].T) + state["rest"] ** 2
        )
        return np.maximum(np.stack([half - centre, half + centre]), _LEAST_REACH * state["typical"])


@attrs.frozen(kw_only=True)
class SignalToNoise(IntervalWidth):
    """Minus the prediction's peak-to-peak over half the mean width of its intervals."""

    meaning: ClassVar[str] = "the predicted features are small beside their uncertainty"

    def risk(self, state: sc.State, batch: sc.Batch) -> sc.Array:
        noise = (self._reach(state, batch) * batch.output_scale).mean(axis=(0, 2))
        return np.asarray(-np.ptp(batch.prediction, axis=1) / noise)


@attrs.frozen(kw_only=True)
class DirectLoss(_Intervals):
    """Mean relative width of symmetric intervals from a model of the error's size."""

    def _tasks(self, errors: sc.Array) -> tuple[sc.State, list[Task]]:
        typical = _typical(errors)
        return {"typical": typical}, [(np.arcsinh(np.abs(errors / typical).mean(axis=1)), None)]

    def _decode(self, state: sc.State, boosted: sc.Array) -> sc.Array:
        size = np.maximum(np.sinh(boosted), _LEAST_REACH) * state["typical"]
        return np.stack([size, size])
