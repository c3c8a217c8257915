"""Prediction intervals learnt from held-out errors, and risks made of their width.

Errors are ``(y − ŷ) / output_scale``. Boosters fit the ``arcsinh`` of their targets, which tames
heavy tails and keeps quantiles in place.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import NormalDist

import attrs
import numpy as np
import spectracage as sc
from attrs.validators import ge, gt, in_, instance_of, lt
from spectracage.numerics import (
    PCA,
    AnyArray,
    Trees,
    conformal_rows_needed,
    like,
    namespace,
    row_means,
    steady_rows,
)

from spectracage_uq_cqr._boosting import BOOSTERS, Task, learning_rate
from spectracage_uq_cqr._conformal import intervals, reach_of, stretches
from spectracage_uq_cqr._features import describe, fit_basis

_MOST_ROWS = 20_000
_LEAST_SIZE = 0.01  # of the typical error
_LEAST_SIDE = 0.25  # of half the width
_NO_ERROR = 1e-12

_Boost = Callable[[Sequence[Task], int], Trees]


@attrs.frozen(kw_only=True)
class DirectLoss(sc.Indicator):
    """Mean relative width of symmetric intervals, from a model of the error's size.

    A booster predicts the root mean square of a row's errors, and each output keeps a fixed
    proportion to it. Risks use the width before the conformal correction.

    Parameters
    ----------
    level
        The share of targets that the intervals cover. Each sample counts once, however many rows
        it has.
    trees
        Boosting rounds for the error's size. More of them take smaller steps, which makes the
        forecast smoother and slower.
    booster
        ``"lightgbm"``, or the slower ``"scikit-learn"``, which also serves if LightGBM cannot load.
    """

    portable = True
    role = sc.Role.ERROR
    needs = (sc.Need.ERRORS,)
    meaning = "the value is likely to be further off than usual"
    citation = (
        "Lei et al. (2018), J. Am. Stat. Assoc. 113, 1094; "
        "Operational Range Bounding in Spectroscopy: "
        "A Safety Cage Framework for Machine Learning Models, arXiv:2609.13514"
    )

    level: float = attrs.field(default=0.9, validator=[instance_of(float), gt(0), lt(1)])
    trees: int = attrs.field(default=48, validator=[instance_of(int), ge(1)])
    booster: str = attrs.field(default="lightgbm", validator=in_(tuple(BOOSTERS)))

    @property
    def rows_needed(self) -> int:
        return conformal_rows_needed(self.level)

    def fit(self, context: sc.FitContext) -> sc.State:
        held, basis = context.held_out, fit_basis(context)
        rows = steady_rows(held.X, held.y, most=_MOST_ROWS)
        prediction = held.prediction[rows]
        features = describe(basis["inputs"].split(held.X[rows]), basis["outputs"].split(prediction))
        errors = (held.y[rows] - prediction) / context.metric.output_scale(prediction)

        def boost(tasks: Sequence[Task], trees: int) -> Trees:
            return BOOSTERS[self.booster](features, tasks, trees, learning_rate(self.trees))

        size = np.sqrt(np.square(errors).mean(axis=1))
        sizer = boost([(np.arcsinh(size / _typical(size)), None)], self.trees)
        shape, shapers = self._fit_shape(errors / _size(np.sinh(sizer.predict(features))), boost)
        unstretched = np.ones(errors.shape[1])
        return {
            **shape,
            "basis": {name: pca.state() for name, pca in basis.items()},
            "boosted": [trees.state() for trees in (sizer, *shapers)],
            "stretch": unstretched,
            "joint_stretch": unstretched,
        }

    def prepare(self, state: sc.State) -> sc.State:
        basis = {name: PCA(**stored) for name, stored in state["basis"].items()}
        trees = Trees.joined([Trees(**stored) for stored in state["boosted"]])
        return {**state, **basis, "trees": trees}

    def projections(self, state: sc.State) -> Iterable[sc.Array]:
        return [state["inputs"].projection]

    def risk(self, state: sc.State, batch: sc.Batch) -> AnyArray:
        below, above = self._reach(state, batch)
        return row_means(below + above)

    def details(self, state: sc.State, batch: sc.Batch) -> Mapping[str, sc.Array]:
        below, above = (side * batch.output_scale for side in self._reach(state, batch))
        bounds = intervals(state, batch.prediction, below, above)
        return {**bounds, "interval_level": batch.xp.full_like(batch.X[:, 0], self.level)}

    def calibrate(self, state: sc.State, held_out: sc.HeldOut) -> sc.State:
        return {**state, **stretches(held_out, reach_of(state, held_out), self.level)}

    def _reach(self, state: sc.State, batch: sc.Batch) -> list[AnyArray]:
        """How far the interval extends below and above, each ``(n, outputs)``, in output scales."""

        def compute() -> list[AnyArray]:
            features = describe(
                state["inputs"].split_once(batch), state["outputs"].split(batch.prediction)
            )
            boosted = batch.xp.sinh(state["trees"].predict(features))
            size = _size(boosted)
            return [size * side for side in self._shape(state, boosted)]

        return batch.once(state["trees"], compute)

    def _fit_shape(self, errors: sc.Array, boost: _Boost) -> tuple[sc.State, list[Trees]]:
        """Learn the interval of errors that are already divided by their predicted size."""
        return {"half": np.maximum(np.quantile(np.abs(errors), self.level, axis=0), _NO_ERROR)}, []

    def _shape(self, state: sc.State, boosted: AnyArray) -> list[AnyArray]:
        """The reach for an error of size one. ``boosted`` has the size, and then any quantiles."""
        return [like(state["half"], boosted)] * 2


@attrs.frozen(kw_only=True)
class IntervalWidth(DirectLoss):
    """Conformalised quantile regression: the mean over outputs of width / output scale.

    Errors are divided by their predicted size, since a tail quantile alone is a noisy thing to
    learn. Boosters then fit the lower and upper quantiles of their principal components. Through
    the loadings, centres add up and half-widths add in quadrature, so bounds never cross.
    An interval always holds the prediction: a foreseen bias widens it.

    Parameters
    ----------
    components
        The most components with quantiles of their own. The rest follow the predicted size.
    level, trees, booster
        As for ``DirectLoss``. Each quantile gets a third as many rounds as the size.

    Notes
    -----
    It learns from at most 20,000 rows. Intervals at a level of 0.9 take at least 9 samples, however
    often each was measured.
    """

    meaning = "the range in which the true value may lie is wide"
    citation = (
        "Romano, Patterson & Candès (2019), Conformalized Quantile Regression, NeurIPS; "
        "Operational Range Bounding in Spectroscopy: "
        "A Safety Cage Framework for Machine Learning Models, arXiv:2609.13514"
    )

    components: int = attrs.field(default=3, validator=[instance_of(int), ge(1)])

    def _fit_shape(self, errors: sc.Array, boost: _Boost) -> tuple[sc.State, list[Trees]]:
        pca, tail = PCA.fit(errors, self.components), (1 - self.level) / 2
        unit = _typical(pca.scores(errors))
        columns = np.arcsinh(pca.scores(errors) / unit).T
        tasks = [(column, quantile) for quantile in (tail, 1 - tail) for column in columns]
        rest = NormalDist().inv_cdf(1 - tail) * pca.residuals(errors).std(axis=0)
        shape = {
            "centre": pca.mean,
            "loadings": (pca.loadings * unit).T,
            "rest": np.maximum(rest, _NO_ERROR),
        }
        return shape, [boost(tasks, -(-self.trees // 3))]

    def _shape(self, state: sc.State, boosted: AnyArray) -> list[AnyArray]:
        xp, halves = namespace(boosted), state["loadings"] / 2
        low, high = boosted[:, 1 : 1 + len(halves)], boosted[:, 1 + len(halves) :]
        centre = (low + high) @ like(halves, low) + like(state["centre"], low)
        half = xp.sqrt(xp.square(high - low) @ like(halves**2, low) + like(state["rest"] ** 2, low))
        least = _LEAST_SIDE * half
        return [xp.maximum(half - centre, least), xp.maximum(half + centre, least)]


@attrs.frozen(kw_only=True)
class SignalToNoise(IntervalWidth):
    """Minus the prediction's peak-to-peak over half the mean width of its intervals.

    A single output has no peak-to-peak, so its magnitude is the signal.

    Parameters
    ----------
    level, trees, booster, components
        As for ``IntervalWidth``.
    """

    meaning = "the predicted value is small beside its uncertainty"

    def risk(self, state: sc.State, batch: sc.Batch) -> AnyArray:
        xp, prediction = batch.xp, batch.prediction
        signal = xp.max(prediction, axis=1) - xp.min(prediction, axis=1)
        signal = signal if prediction.shape[1] > 1 else abs(prediction[:, 0])
        below, above = self._reach(state, batch)
        return -2 * signal / row_means((below + above) * batch.output_scale)


def _typical(values: sc.Array) -> sc.Array:
    """Twice the median magnitude: ``arcsinh`` is linear below it, and logarithmic above."""
    magnitude = np.abs(values)
    # The mean stands in where most errors are exactly zero.
    return np.asarray(2 * np.median(magnitude, axis=0) + 0.1 * magnitude.mean(axis=0) + _NO_ERROR)


def _size(boosted: AnyArray) -> AnyArray:
    return namespace(boosted).maximum(boosted[:, :1], _LEAST_SIZE)
