"""The spread over members that were each trained without one fold of the groups."""

from typing import ClassVar

import attrs
import numpy as np
import spectracage as sc

_REFERENCE_ROWS = 512


def _standard_error(batch: sc.Batch) -> sc.Array:
    """The jackknife's ``sqrt((m - 1) / m * Σ (member - mean)²)``, ``(n, outputs)``.

    Members share most of their rows, and the more members, the more they share. A plain standard
    deviation would shrink from a fold's four members to the final five; this does not.
    """
    members = batch.member_predictions
    return np.asarray(batch.once(__name__, lambda: members.std(axis=0)) * np.sqrt(len(members) - 1))


class _MemberIndicator:
    api_version: ClassVar[int] = 1
    role: ClassVar[str] = "error"
    needs: ClassVar[frozenset[str]] = frozenset({"refit"})
    meaning: ClassVar[str] = "models trained on other parts of the data disagree"
    citation: ClassVar[str] = "Operational Range Bounding in Spectroscopy (2026), arXiv:2609.13514"

    def fit(self, context: sc.FitContext) -> sc.State:
        return {}


@attrs.frozen
class Spread(_MemberIndicator):
    """``ensemble.std``: the members' spread in the targets' units, averaged over outputs."""

    def risk(self, state: sc.State, batch: sc.Batch) -> sc.Array:
        return np.asarray(_standard_error(batch).mean(axis=1))


@attrs.frozen
class Variation(_MemberIndicator):
    """``ensemble.cv``: the mean over outputs of spread / output scale."""

    def risk(self, state: sc.State, batch: sc.Batch) -> sc.Array:
        return np.asarray((_standard_error(batch) / batch.output_scale).mean(axis=1))


@attrs.frozen
class RelativeSpread(_MemberIndicator):
    """``ensemble``: the mean over outputs of spread / output scale / its usual value.

    The usual values are means over training rows, divided by their own mean. They only weigh the
    outputs: their level holds the rows' residuals, and says little about rows never seen.
    """

    def fit(self, context: sc.FitContext) -> sc.State:
        rows = context.rng.permutation(len(context.X))[:_REFERENCE_ROWS]
        batch = context.batch(rows, members=True)
        usual = (_standard_error(batch) / batch.output_scale).mean(axis=0)
        varies = usual > 1e-9 * usual.max()  # a constant output's spread is rounding alone
        if not varies.any():
            return {"usual": np.ones_like(usual)}
        return {"usual": np.where(varies, usual / usual[varies].mean(), 1.0)}

    def risk(self, state: sc.State, batch: sc.Batch) -> sc.Array:
        variation = _standard_error(batch) / batch.output_scale
        return np.asarray((variation / state["usual"]).mean(axis=1))
