"""All that a search needs and that no target shaped, computed once for the fits of all folds."""

from __future__ import annotations

from functools import cache, lru_cache
from typing import NamedTuple

import attrs
import numpy as np
import spectracage as sc
from spectracage.numerics import steady_rows

from spectracage_models._chunks import in_chunks
from spectracage_models.blend.designs import Design, Prior, Rows, Shape
from spectracage_models.blend.layout import Layout
from spectracage_models.blend.views import Basis, Scaling, View

SCREENED_ROWS, KEPT_ROWS = 1000, 4000
_SCREEN_SCORES, _SCREEN_COMPONENTS, _SCREEN_LANDMARKS = 48, 16, 32
_SURE_GROUPS = 20
_FEW_LANDMARKS, _USUAL_LANDMARKS, _FEW_MEMBERS = 96, 160, 3


@attrs.frozen(kw_only=True)
class Budget:
    """How widely a blend searches, and how large it gets. The defaults are those of ``auto``.

    Attributes
    ----------
    filters
        Savitzky-Golay filters to try: a narrow, middling or wide window, and a derivative.
    scalings
        What to divide the bins by.
    scores
        The most principal components of a view.
    components
        The most of those that a kernel compares, unless the rows are plenty.
    divided
        The halves and quarters of this many of the best views are tried too.
    reshaped
        Other kernels are tried on this many.
    members
        The most views in the blend.
    priors
        The ridges that are fitted on each of those.
    landmarks, rows_a_landmark
        The most points that a member compares a row with, and the rows that each of them takes.
    stretched_from
        With this many rows, the kernels learn which directions matter. With fewer, that makes
        the left-out errors too low to choose by.
    """

    filters: tuple[tuple[str, int], ...] = (
        ("middling", 0),
        ("narrow", 1),
        ("middling", 1),
        ("wide", 1),
        ("middling", 2),
        ("wide", 2),
    )
    scalings: tuple[Scaling, ...] = ("none", "noise")
    scores: int = 128
    components: int = 24
    divided: int = 3
    reshaped: int = 2
    members: int = 10
    priors: tuple[Prior, ...] = (Prior(0.8), Prior(0.1, softened=True), Prior(1, curved=False))
    landmarks: int = 384
    rows_a_landmark: int = 6
    stretched_from: int = 1000


class Candidate(NamedTuple):
    """What may become a member."""

    view: View
    shape: Shape = Shape()


class Library:
    """Rows stand in an ``order`` that their values decide, so that shuffling changes nothing.

    Candidates are screened on the ``sample``, which keeps the time linear in the rows. ``y`` only
    orders equal spectra.
    """

    def __init__(
        self, X: sc.Array, y: sc.Array | None, groups: sc.Array, layout: Layout, budget: Budget
    ) -> None:
        self.layout, self.budget, self._X = layout, budget, X
        self.order = steady_rows(X) if y is None else steady_rows(X, y)
        _, first, codes = np.unique(groups[self.order], return_index=True, return_inverse=True)
        self.groups: sc.Array = first[codes]
        count = min(len(X), SCREENED_ROWS)
        self.sample: sc.Array = _evenly(self.groups, count)
        self._sampled = np.asfortranarray(X[self.order[self.sample]])
        # With many rows a member gains more from landmarks than the blend does from members.
        affordable = max(budget.members * _USUAL_LANDMARKS // self._landmarks(len(X)), _FEW_MEMBERS)
        self.members = min(budget.members, affordable)
        self.filter = cache(layout.filter)
        self.basis = cache(self._basis)
        self.sketch = cache(self._sketch)
        kept = lru_cache(maxsize=None if len(X) <= KEPT_ROWS else 1)
        self.scores = kept(self._scores)
        self.design = kept(self._full)

    def stretched(self, candidate: Candidate, stretch: sc.Array, rows: sc.Array) -> Design:
        """The full design of one fit, on its rows alone."""
        return self._design(candidate, rows, self._landmarks(len(rows)), stretch)

    def rough(self, candidate: Candidate) -> Design:
        """A small design, on all rows."""
        return self._design(candidate, slice(None), _FEW_LANDMARKS)

    def _full(self, candidate: Candidate) -> Design:
        return self._design(candidate, slice(None), self._landmarks(len(self._X)))

    def _landmarks(self, rows: int) -> int:
        wanted = max(rows // self.budget.rows_a_landmark, _FEW_LANDMARKS)
        return min(wanted, self.budget.landmarks, 2 * rows)

    def _design(
        self, candidate: Candidate, rows: Rows, landmarks: int, stretch: sc.Array | None = None
    ) -> Design:
        basis, scores = self.basis(candidate.view), self.scores(candidate.view)[rows]
        shape = self._shape(candidate)
        return Design.of(basis, scores, self.groups[rows], shape, landmarks, stretch)

    def _shape(self, candidate: Candidate) -> Shape:
        shape = candidate.shape
        if len(self._X) >= SCREENED_ROWS:
            return shape
        return shape._replace(components=min(shape.components, self.budget.components))

    def _basis(self, view: View) -> Basis:
        matrix = view.region(self.filter(view.window, view.derivative))
        return Basis.fit(view, matrix, self.layout.others, self._sampled, self.budget.scores)

    def _scores(self, view: View) -> sc.Array:
        basis = self.basis(view)
        if len(self.sample) == len(self._X):
            return basis.scores
        scores = basis.times(np.eye(len(basis.variances)))
        return np.asarray(in_chunks(scores, self._X, SCREENED_ROWS)[self.order])

    def _sketch(self, candidate: Candidate, detailed: bool = False) -> Design:
        """A small design, on the sample. A ``detailed`` one has all of the kernel's components."""
        basis, shape, landmarks = self.basis(candidate.view), self._shape(candidate), _FEW_LANDMARKS
        if not detailed:
            shape = shape._replace(components=min(shape.components, _SCREEN_COMPONENTS))
            landmarks = _SCREEN_LANDMARKS
        scores, groups = basis.scores[:, :_SCREEN_SCORES], self.groups[self.sample]
        return Design.of(basis, scores, groups, shape, landmarks)


def _evenly(groups: sc.Array, count: int) -> sc.Array:
    """Evenly spread rows, with one of each of the first groups, so that no fold goes without."""
    firsts = np.unique(groups, return_index=True)[1][:_SURE_GROUPS]
    return np.union1d(np.arange(count) * len(groups) // count, firsts)
