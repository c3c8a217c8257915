"""The common risk scale, and the default fusion of the risks on it."""

from collections.abc import Sequence
from typing import cast

import attrs
import numpy as np
import scipy
from attrs.validators import gt, le

from spectracage._base import Array
from spectracage._contracts import Aggregator, FusionContext
from spectracage._plugins import State
from spectracage.numerics import AnyArray, interpolate, may_hold, namespace, normal_quantile

_ROUNDING = 1e-9


def below(values: Array, ceiling: float) -> Array:
    """The values under a ceiling, or all of them if over a tenth reach it."""
    under = values < ceiling
    return values[under] if under.mean() >= 0.9 else values


def fit_scale(reference: Array, ceiling: float = np.inf) -> State:
    """Tied values share their middle rank, so a constant indicator sits at one half."""
    reference = below(reference, ceiling)
    knots, counts = np.unique(reference, return_counts=True)
    levels = (np.cumsum(counts) - (counts - 1) / 2) / (len(reference) + 1)
    width = (knots[-1] - knots[0]) / 2
    if width <= _ROUNDING * abs(knots[0]):  # ranking rounding errors would tie a row to its batch
        knots, levels, width = knots[:1], np.array([0.5]), abs(knots[0]) or 1.0
    return {"knots": knots, "levels": levels, "width": float(width)}


class Scales:
    """Puts each column on its scale: positive and strictly rising, also past the reference."""

    def __init__(self, scales: Sequence[State]) -> None:
        self._knots, self._levels = ([one[key] for one in scales] for key in ("knots", "levels"))
        ends = [[one["knots"][0], one["knots"][-1], one["width"]] for one in scales]
        self._ends = tuple(np.reshape(ends, (-1, 3)).T.copy())

    def __call__(self, values: Array) -> AnyArray:
        xp, inside = namespace(values), interpolate(values, self._knots, self._levels)
        lowest, highest, width = map(xp.asarray, self._ends)
        past = values - xp.minimum(xp.maximum(values, lowest), highest)
        if not may_hold(past):
            return inside
        tail = xp.log(1 + abs(past) / width)
        return xp.where(past < 0, inside / (1 + tail), inside + tail)


def apply_scale(scale: State, values: Array) -> Array:
    return cast("Array", Scales([scale])(values[:, None])[:, 0])


_TOP = 0.999
_TIED_SHARE = 0.1


@attrs.frozen
class Auto(Aggregator):
    """A non-negative fit of the errors on the indicators, which novelty can overrule.

    Each risk becomes a normal score. Half of the weight follows a non-negative least-squares fit
    to the normal scores of the held-out errors. Since that lets weak ones in, the other half goes
    to the indicator that ranks best, and to those within chance of it: picking one of two near
    equals would make verdicts hang on the seed. The sum is put back on the quantile scale.

    Parameters
    ----------
    shrinkage
        With this many held-out groups, the weights are half-way to the plain mean. Its share is
        ``1 / (1 + (groups / shrinkage)²)``, and all of it without labels.
    veto
        The share of ordinary rows that the novelty indicators together may push up the ranking,
        whatever their weights. Past its largest held-out value, one outranks every ordinary row.

    Notes
    -----
    A rival that is z standard errors behind the best indicator shares its half by exp(−z²). The
    veto is a floor under the risk. It reaches 1 where any novelty indicator reaches its largest
    held-out value, and falls off steeply below that. The gate is set with it in place.
    """

    searched = False
    portable = True
    shrinkage: float = attrs.field(default=15.0, validator=gt(0))
    veto: float = attrs.field(default=0.01, validator=[gt(0), le(1)])

    def fit(self, context: FusionContext) -> State:
        scores = _normal_scores(context.risks)
        weights = np.full(scores.shape[1], 1 / scores.shape[1])
        if context.error is not None:
            plain = 1 / (1 + (len(np.unique(context.groups)) / self.shrinkage) ** 2)
            weights = plain * weights + (1 - plain) * _learn(scores, context.error, context.pooling)
        novelty = np.flatnonzero(np.asarray(context.roles) == "novelty")
        return {
            "weights": weights,
            "scale": fit_scale(scores @ weights),
            "novelty": novelty,
            "novelty_top": _tops(context.risks[:, novelty]),
        }

    def prepare(self, state: State) -> State:
        return {**state, "scales": Scales([state["scale"]])}

    def fuse(self, state: State, risks: Array) -> Array:
        xp, novelty = namespace(risks), state["novelty"]
        score = _normal_scores(risks) @ xp.asarray(state["weights"][:, None])
        learned: Array = state["scales"](score)[:, 0]
        if not len(novelty):
            return learned
        past = xp.max(columns(risks, novelty) - xp.asarray(state["novelty_top"]), axis=1)
        vetoed = 1 + xp.where(past < 0, past * (len(novelty) / self.veto), past)
        return cast("Array", xp.maximum(learned, vetoed))


def _tops(risks: Array) -> Array:
    """The largest held-out risks. Where rows tie there, the veto must start well past them."""
    tops = np.array([below(column, 1).max() for column in risks.T])
    tied = (risks == tops).mean(axis=0) > _TIED_SHARE
    return np.asarray(np.where(tied, np.maximum(tops, 1), tops))


def _learn(scores: Array, error: Array, pooling: str) -> Array:
    target, varies = _normal_scores(apply_scale(fit_scale(error), error)), np.ptp(scores, 0) > 0
    weights, _ = scipy.optimize.nnls((scores - scores.mean(0)) * varies, target - target.mean())
    if not weights.any():
        return np.full(len(weights), 1 / len(weights))
    rivals, loss = np.zeros(len(weights)), error**2 if pooling == "rms" else error
    rivals[varies] = _as_good_as_the_best(scores[:, varies], loss)
    return np.asarray((weights / weights.sum() + rivals / rivals.sum()) / 2)


def _as_good_as_the_best(scores: Array, loss: Array) -> Array:
    """``exp(−z²)`` for an indicator that ranks worse than the best by z standard errors."""
    # The area under the coverage curve is the mean of each row's loss times −log(its quantile).
    counts = -scipy.special.log_ndtr(scores)
    areas = (loss - loss.mean())[:, None] * (counts - counts.mean(axis=0))
    lags = areas - areas[:, [areas.mean(axis=0).argmin()]]
    return np.asarray(np.exp(-len(lags) * lags.mean(axis=0) ** 2 / (lags.var(axis=0) + 1e-300)))


def _normal_scores(risks: Array) -> Array:
    xp = namespace(risks)
    capped = xp.minimum(xp.maximum(risks, 1 - _TOP), _TOP)
    return cast("Array", normal_quantile(capped) + 2 * (risks - capped))


def columns(values: Array, chosen: Array) -> Array:
    xp = namespace(values)
    return cast("Array", xp.take(values, xp.asarray(chosen), axis=1))
