"""The default fusion: weights learned on held-out errors, under a novelty veto."""

from __future__ import annotations

from typing import ClassVar

import attrs
import numpy as np
import scipy

from spectracage._data import Array
from spectracage._protocols import FusionContext, State
from spectracage._scale import apply_scale, fit_scale

_TOP = 0.999


@attrs.frozen
class Auto:
    """A non-negative fit of the errors on the indicators, which novelty can overrule.

    Each risk becomes a normal score. Weights of at least zero are fitted to the normal scores of
    the held-out errors, and the weighted sum is put back on the quantile scale.

    Parameters
    ----------
    shrinkage
        How many groups' worth of evidence the plain mean counts as. Without labels it is all.
    veto
        The share of ordinary rows that the novelty indicators together may push up the ranking,
        whatever their weights. Past its largest held-out value, one outranks every ordinary row.
    """

    api_version: ClassVar[int] = 1
    shrinkage: float = attrs.field(default=30.0, validator=attrs.validators.gt(0))
    veto: float = attrs.field(
        default=0.05, validator=[attrs.validators.gt(0), attrs.validators.le(1)]
    )

    def fit(self, context: FusionContext) -> State:
        scores = _normal_scores(context.risks)
        weights = np.ones(scores.shape[1])
        if context.error is not None:
            weights = self._learn(scores, context.error, len(np.unique(context.groups)))
        weights = weights / weights.sum()
        novelty = np.flatnonzero(np.asarray(context.roles) == "novelty")
        return {
            "weights": weights,
            "scale": fit_scale(scores @ weights),
            "novelty": novelty,
            "novelty_top": np.maximum(context.risks[:, novelty].max(axis=0), 0.5),
        }

    def fuse(self, state: State, risks: Array) -> Array:
        learned = apply_scale(state["scale"], _normal_scores(risks) @ state["weights"])
        novelty = state["novelty"]
        if not len(novelty):
            return learned
        past = (risks[:, novelty] - state["novelty_top"]).max(axis=1)
        return np.asarray(
            np.maximum(learned, 1 + past * np.where(past < 0, len(novelty) / self.veto, 1))
        )

    def _learn(self, scores: Array, error: Array, groups: int) -> Array:
        rows, count = scores.shape
        target = _normal_scores(apply_scale(fit_scale(error), error))
        scores, target = scores - scores.mean(axis=0), target - target.mean()
        # The penalty is on the weights' differences alone, so it pulls towards the plain mean.
        pull = np.sqrt(self.shrinkage * rows / groups) * (np.eye(count) - 1 / count)
        weights, _ = scipy.optimize.nnls(np.vstack([scores, pull]), np.r_[target, np.zeros(count)])
        return np.asarray(weights if weights.any() else np.ones(count))


def _normal_scores(risks: Array) -> Array:
    capped = np.clip(risks, 1 - _TOP, _TOP)
    return np.asarray(scipy.special.ndtri(capped) + 2 * (risks - capped))
