"""Fitting a blend: screen the candidates, fit the best in full, and weigh them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import attrs
import numpy as np
import spectracage as sc
from spectracage.numerics import PCA

from spectracage_models.blend import weighing
from spectracage_models.blend.designs import Design, Prior, Shape
from spectracage_models.blend.library import Candidate, Library
from spectracage_models.blend.ridge import Ridge, Targets
from spectracage_models.blend.scoring import Blend, Member
from spectracage_models.blend.views import View, regions_of, whole_views

_CURVED, _STRAIGHT = Prior(0.1, softened=True), Prior(1, curved=False)
_OTHER_SHAPES = (Shape(0.3, softened=False), Shape(0.7), Shape(0.3, components=6))
#: Among so many regions some win by chance. Each halving adds this over √samples to the error.
_REGION_HANDICAP = 0.4
_SCREENED_OUTPUTS = 6
_SLIGHT = 0.01  # a kernel with less of every output is not worth its time


class Fit(NamedTuple):
    """A blend, and how it came about.

    Attributes
    ----------
    candidates
        What each member is, the most promising first.
    curved : (outputs,)
        The share of regressions with a kernel.
    left_out : (members, rows, outputs)
        The members' predictions of each row without its group. They were picked on these.
    best_linear
        The whole view on which a linear ridge did best, if there was a search.
    """

    blend: Blend
    candidates: list[Candidate]
    curved: sc.Array
    left_out: sc.Array
    best_linear: View | None


def fit_blend(library: Library, rows: sc.Array, y: sc.Array) -> tuple[Blend, sc.Array]:
    """Fit a blend of ridge regressions to some of a library's spectra.

    Parameters
    ----------
    library
        The spectra, their groups, and how widely to search.
    rows : (n,) int
        Which of them to fit to, by their places in the spectra that the library was given.
    y : (n, outputs)
        Their targets.

    Returns
    -------
    blend
    left_out : (members, n, outputs)
        The members' predictions of each row, from fits without its group.
    """
    places = library.order.argsort()[rows]
    targets, weights = np.zeros((len(library.order), y.shape[1])), np.zeros(len(library.order))
    targets[places], weights[places] = y, 1
    fit = search(library, targets, weights)
    return fit.blend, fit.left_out[:, places.argsort().argsort()]


def search(
    library: Library, y: sc.Array, weights: sc.Array, among: Sequence[Candidate] = ()
) -> Fit:
    """Rows are in the library's order. Those of weight zero have no say in anything.

    With candidates to choose ``among``, no others are tried.
    """
    screen = _Screen(library, y, weights)
    candidates = screen.ranked(among) if among else screen.best()
    rows = np.flatnonzero(weights)
    targets = Targets.of(y[rows], library.groups[rows], weights[rows])
    misses = screen.misses if len(screen.rows) == len(rows) else None
    if misses is None:  # only a sample was screened
        first = library.rough(candidates[0]).ridges([_CURVED], rows, targets)[0]
        misses = targets.y - first.left_out
    targets = Targets.of(targets.y, targets.groups, weights[rows] * weighing.robust_weights(misses))

    budget, designs, ridges = library.budget, [], []
    for one in candidates:
        if len(y) >= budget.stretched_from:
            design = library.stretched(one, screen.stretch(one), rows)
            ridges.append(design.ridges(budget.priors, slice(None), targets))
        else:
            design = library.design(one)
            ridges.append(design.ridges(budget.priors, rows, targets))
        designs.append(attrs.evolve(design, features=np.empty(0)))
    shares = _shares(candidates, ridges, targets)
    is_curved = np.array([prior.curved for prior in budget.priors])
    if not is_curved.all():
        shares[np.outer(shares[:, is_curved].sum(axis=1).max(axis=1) < _SLIGHT, is_curved)] = 0
    shares[:, is_curved.argmin()] += 1e-12  # so that a member with no share still has an opinion
    shares /= shares.sum(axis=(0, 1))

    members, opinions = zip(*map(_merged, designs, ridges, shares), strict=True)
    left_out = np.array(opinions)
    blend = Blend(members, shares.sum(axis=1), weighing.votes(left_out, targets), np.empty(0))
    blend = attrs.evolve(blend, usual_disagreement=targets.shares @ blend.disagreement(left_out))
    curved = shares[:, is_curved].sum(axis=(0, 1))
    return Fit(blend, candidates, curved, left_out, None if among else screen.best_linear())


class _Screen:
    """Small, quick ridges on a sample of the rows. Many outputs are reduced to a few."""

    def __init__(self, library: Library, y: sc.Array, weights: sc.Array) -> None:
        self._library, self.rows = library, np.flatnonzero(weights[library.sample])
        chosen = library.sample[self.rows]
        y = y[chosen]
        if y.shape[1] > _SCREENED_OUTPUTS:
            y = PCA.fit(y, _SCREENED_OUTPUTS, standardise=True).scores(y)
        self._targets = Targets.of(y, library.groups[chosen], weights[chosen])
        self._tried: dict[Candidate, list[Ridge]] = {}
        self.misses = np.empty(0)

    def best(self) -> list[Candidate]:
        budget, layout = self._library.budget, self._library.layout
        whole = self.ranked(map(Candidate, whole_views(layout, budget.filters, budget.scalings)))
        filtered: dict[View, View] = {}  # each with its best scaling
        for view in (one.view for one in whole if one.view.window > 1):
            filtered.setdefault(attrs.evolve(view, scaling="none"), view)
        divided = list(filtered.values())[: budget.divided]
        regions = [Candidate(region) for view in divided for region in regions_of(view, layout)]
        reshaped = [
            one._replace(shape=shape) for one in whole[: budget.reshaped] for shape in _OTHER_SHAPES
        ]
        return self.ranked([*regions, *reshaped])[: self._library.members]

    def ranked(self, more: Iterable[Candidate]) -> list[Candidate]:
        """All that were tried, with these, by their share of a blend of them."""
        for one in more:
            design = self._library.sketch(one)
            self._tried[one] = design.ridges((_CURVED, _STRAIGHT), self.rows, self._targets)
        candidates, ridges = list(self._tried), list(self._tried.values())
        shares = _shares(candidates, ridges, self._targets)
        self.misses = self._targets.y - np.einsum("cpo,cpno->no", shares, _left_out(ridges))
        return [candidates[at] for at in np.argsort(-shares.sum(axis=(1, 2)), kind="stable")]

    def best_linear(self) -> View:
        whole = [one for one in self._tried if one.view.is_whole]
        left_out = np.array([self._tried[one][1].left_out for one in whole])
        return whole[
            int(np.log(weighing.losses(left_out, self._targets)).sum(axis=1).argmin())
        ].view

    def stretch(self, candidate: Candidate) -> sc.Array:
        design = self._library.sketch(candidate, detailed=True)
        (ridge,) = design.ridges([_CURVED], self.rows, self._targets)
        return design.stretch(ridge.slopes, self.rows)


def _left_out(ridges: list[list[Ridge]]) -> sc.Array:
    return np.array([[ridge.left_out for ridge in own] for own in ridges])


def _shares(candidates: list[Candidate], ridges: list[list[Ridge]], targets: Targets) -> sc.Array:
    """``(candidates, priors, outputs)``"""
    halvings = np.log2([8 / np.ptp(one.view.eighths) for one in candidates])
    handicaps = (1 + _REGION_HANDICAP * halvings / np.sqrt(targets.samples)).repeat(len(ridges[0]))
    shares = weighing.shares(_left_out(ridges).reshape(-1, *targets.y.shape), targets, handicaps)
    return shares.reshape(len(candidates), len(ridges[0]), -1)


def _merged(design: Design, ridges: list[Ridge], shares: sc.Array) -> tuple[Member, sc.Array]:
    """The ridges on one design add up to one member. Returns it with its left-out predictions."""
    weights = shares / shares.sum(axis=0)
    slopes, intercept, left_out = (
        np.einsum("po,p...o->...o", weights, np.array(parts)) for parts in zip(*ridges, strict=True)
    )
    return design.member(slopes, intercept), left_out
