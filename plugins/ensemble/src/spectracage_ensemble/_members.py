"""The spread over members that were each trained without one fold of the groups."""

from abc import ABC, abstractmethod
from typing import ClassVar

import attrs
import numpy as np
import spectracage as sc

from spectracage_ensemble._usual import reference_batch, usual


def _standard_error(batch: sc.Batch) -> sc.Array:
    """The jackknife's ``sqrt((m - 1) / m * Σ (member - mean)²)``, ``(n, outputs)``.

    Members share most of their rows, and the more members, the more they share. A plain standard
    deviation would shrink from a fold's four members to the final five; this does not.
    """
    members = batch.member_predictions
    return np.asarray(batch.once(__name__, lambda: members.std(axis=0)) * np.sqrt(len(members) - 1))


class _MemberIndicator(ABC):
    api_version: ClassVar[int] = 1
    role: ClassVar[str] = "error"
    needs: ClassVar[frozenset[str]] = frozenset({"refit"})
    meaning: ClassVar[str] = "models trained on other parts of the data disagree"
    citation: ClassVar[str] = (
        "Operational Range Bounding in Spectroscopy: "
        "A Safety Cage Framework for Machine Learning Models, arXiv:2609.13514"
    )

    @abstractmethod
    def _spreads(self, batch: sc.Batch) -> sc.Array:
        """``(n, columns)``. The risk is the mean over columns, each over its usual value."""

    def fit(self, context: sc.FitContext) -> sc.State:
        return {"usual": usual(self._spreads(reference_batch(context, members=True)))}

    def risk(self, state: sc.State, batch: sc.Batch) -> sc.Array:
        return np.asarray((self._spreads(batch) / state["usual"]).mean(axis=1))


@attrs.frozen
class RelativeSpread(_MemberIndicator):
    """``ensemble``: the mean over outputs of spread / output scale / its training median."""

    def _spreads(self, batch: sc.Batch) -> sc.Array:
        return np.asarray(_standard_error(batch) / batch.output_scale)


@attrs.frozen
class Spread(_MemberIndicator):
    """``ensemble.std``: the mean spread over outputs, in units of its training median."""

    def _spreads(self, batch: sc.Batch) -> sc.Array:
        return np.asarray(_standard_error(batch).mean(axis=1, keepdims=True))


@attrs.frozen
class Variation(_MemberIndicator):
    """``ensemble.cv``: the mean of spread / output scale, in units of its training median."""

    def _spreads(self, batch: sc.Batch) -> sc.Array:
        return np.asarray((_standard_error(batch) / batch.output_scale).mean(axis=1, keepdims=True))
