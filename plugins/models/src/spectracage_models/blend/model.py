"""The model ``auto``."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache
from typing import ClassVar

import attrs
import numpy as np
import spectracage as sc
from attrs.validators import ge, le
from spectracage.numerics import AnyArray, like, spread
from spectracage_preprocess import pls_errors

from spectracage_models._chunks import REFITS, in_chunks
from spectracage_models._pls import PLS
from spectracage_models._weights import Weights
from spectracage_models.blend.gradients import Slopes
from spectracage_models.blend.layout import Layout
from spectracage_models.blend.library import KEPT_ROWS, SCREENED_ROWS, Budget, Library
from spectracage_models.blend.notes import how_it_errs, what_was_built
from spectracage_models.blend.scoring import Blend, Shared
from spectracage_models.blend.search import Fit, search

_CAPABILITIES = frozenset(
    {"refit", "sample-weights", "gradients", "projection", "portable", "store"}
)
_ROWS_AT_ONCE = 384
_INNER_MEMBERS = 3
_FEWEST_FOLDS, _MOST_PLS_COMPONENTS = 3, 40
_FEWEST_LAB_VALUES = 10

Folds = Callable[[frozenset[int]], "FittedAuto"]


@attrs.frozen(eq=False, repr=False)
class FittedAuto:
    """A fitted ``auto``. Its predictions take arrays of any library with the standard array API."""

    capabilities: ClassVar[frozenset[str]] = _CAPABILITIES

    learner: Auto
    blend: Blend
    layout: Layout
    findings: tuple[sc.Finding, ...] = ()

    @property
    def projection(self) -> sc.Array:
        """All of the model's linear work, ``(features, k)``."""
        return self.blend.projection

    def predict_projected(self, X: AnyArray, Z: AnyArray) -> AnyArray:
        """The prediction ``(n, outputs)``, given ``Z = X @ projection``."""
        return self.blend.mean(self.blend.stack(X, Z).opinions)

    def predict_shared(self, rows: Shared) -> AnyArray:
        """The same, leaving the members' workings for the indicators."""
        return self.blend.mean(self.blend.workings(rows).opinions)

    def predict(self, X: AnyArray) -> AnyArray:
        def at_once(rows: AnyArray) -> AnyArray:
            return self.predict_projected(rows, rows @ like(self.projection, rows))

        return in_chunks(at_once, X, _ROWS_AT_ONCE)  # a few hundred rows stay in the cache

    def gradients(self, X: AnyArray) -> AnyArray:
        slopes = Slopes(self.blend)

        def at_once(rows: AnyArray) -> AnyArray:
            Z = rows @ like(self.projection, rows)
            return slopes.given(rows, Z, self.blend.stack(rows, Z)).mT

        return in_chunks(at_once, X, _ROWS_AT_ONCE)

    def slopes_along(self, moves: sc.Array) -> Slopes:
        """A function from a batch to its gradients times ``(moves, features)``."""
        return Slopes(self.blend, moves)

    def refit(
        self, X: sc.Array, y: sc.Array, rng: np.random.Generator, weights: Weights = None
    ) -> FittedAuto:
        return _Study(self.learner, _as_dataset(X, y, weights), None, self.layout)(frozenset())

    def fit_folds(self, data: sc.Dataset, folds: sc.Array | None) -> Folds:
        return _Study(self.learner, data, folds, self.layout)

    def notes(self) -> Iterable[sc.Finding]:
        return self.findings

    def store(self) -> tuple[str, sc.State]:
        return "auto", {
            "learner": attrs.asdict(self.learner),
            "blend": self.blend.state(),
            "layout": {"runs": list(self.layout.runs), "axis": self.layout.axis},
            "findings": [attrs.asdict(finding) for finding in self.findings],
        }

    def __repr__(self) -> str:
        return f"auto(members={len(self.blend.members)})"


@attrs.frozen
class Auto(sc.Learner):
    """A blend of linear and kernel ridge regressions, over views of the spectrum that it picks.

    Parameters
    ----------
    members
        The most views in the blend. The time of a prediction grows with it.

    Notes
    -----
    1. Views. The spectrum is taken as it is, smoothed, and as first and second Savitzky-Golay
       derivatives at several widths. Each is tried with and without normalising the rows, and with
       and without dividing each bin by its noise, which is what eight components leave over. A view
       is reduced to at most 128 principal scores.
    2. Regressions. A view's scores get a linear ridge, and ridges that add Cauchy's kernel, 1 / (1
       + d²), on landmarks. The landmarks are drawn from Gaussians fitted to clusters of a dozen
       samples or more, and are no training rows. The kernel's straight trend is handed to the
       linear part, so that it goes on outside the training range.
    3. Penalty. One eigendecomposition gives each group's left-out residuals for every penalty. The
       penalties are averaged by that loss and, where samples are few, by the marginal likelihood.
    4. Search. Small regressions on at most 1,000 rows screen the views, then the halves and
       quarters of the best three, and other kernels on the best two. Regions get a handicap, since
       among so many some win by chance. The best ten are fitted on all rows, with Huber's weights
       against gross errors. From 1,000 rows there are fewer members with more landmarks, and each
       kernel is stretched along the directions in which a first fit changes most.
    5. Weights. They are the mean of two rules: weights that fall with the left-out loss to the
       power of −√samples, and greedy selection with replacement (Caruana et al. 2004) over 20 draws
       of the samples and of half the regressions. Each target gets its own.

    Groups and sample weights count in every choice. Each of a cage's folds repeats steps 3 to 5
    without its own targets. The folds share the scores and landmarks, and any preprocessing that
    reads no target. Behind a step that reads the targets, each fold is fitted from scratch, which
    is slower and gives no ``auto-error``. The ten models that lack two folds only teach the
    indicators, and reweigh the best three views of the whole.

    A derivative never crosses a gap or the end of a block. A feature whose place on the axis is NaN
    or repeated is taken as it is. Without an axis, columns count as a spectrum if they are plainly
    smooth. Filters, scaling, components and linear slopes fold into one matrix, so a prediction is
    one product with it, a few row norms, and the kernels.
    """

    capabilities = _CAPABILITIES
    citation = (
        "Caruana, Niculescu-Mizil, Crew & Ksikes (2004), Ensemble Selection from Libraries of "
        "Models, ICML; Williams & Seeger (2001), Using the Nyström Method to Speed Up Kernel "
        "Machines, NIPS"
    )

    members: int = attrs.field(default=10, validator=[sc.whole_number, ge(1), le(64)])

    def fit(
        self, X: sc.Array, y: sc.Array, rng: np.random.Generator, weights: Weights = None
    ) -> FittedAuto:
        return self.fit_folds(_as_dataset(X, y, weights), None)(frozenset())

    def fit_folds(self, data: sc.Dataset, folds: sc.Array | None) -> Folds:
        return _Study(self, data, folds, Layout.of(data.X, data.axis, data.blocks))

    def memory(self, rows: int, features: int, outputs: int) -> float:
        """Peak bytes: the views, the designs, one regression's work, and the refits."""
        budget, sample = Budget(), min(rows, SCREENED_ROWS)
        width = budget.scores + min(budget.landmarks, 2 * rows)
        views = 8 * features * (sample + budget.scores) + 200 * sample * budget.scores
        designs = rows * width * (6 + 3 * self.members * (rows <= KEPT_ROWS))
        left_out = rows * outputs * (50 + 12 * self.members)
        return 8.0 * (
            views + designs + left_out + REFITS * self.members * features * (outputs + 45)
        )

    @staticmethod
    def restore(state: sc.State) -> FittedAuto:
        layout = Layout(tuple(state["layout"]["runs"]), state["layout"]["axis"])
        findings = tuple(sc.Finding(**finding) for finding in state["findings"])
        return FittedAuto(Auto(**state["learner"]), Blend.restore(state["blend"]), layout, findings)


class _Study:
    """The models of all folds. They share the components and landmarks, which no target shaped."""

    def __init__(
        self, learner: Auto, data: sc.Dataset, folds: sc.Array | None, layout: Layout
    ) -> None:
        folds = np.zeros(len(data), int) if folds is None else folds
        y, groups = np.asarray(data.y), np.arange(len(data)) if data.groups is None else data.groups
        self._library = Library(data.X, y, groups, layout, Budget(members=learner.members))
        order, weights = self._library.order, data.weights
        self._learner, self._data, self._y, self._folds = learner, data, y[order], folds[order]
        self._weights = np.ones(len(data)) if weights is None else weights[order]
        self._fit = cache(self._search)

    def __call__(self, left_out: frozenset[int]) -> FittedAuto:
        fit, findings = self._fit(left_out), []
        if not left_out:
            findings.append(what_was_built(fit, self._library, self._data.axis_unit))
            if len(np.unique(self._folds)) >= _FEWEST_FOLDS:
                findings.append(self._held_out_errors())
        return FittedAuto(self._learner, fit.blend, self._library.layout, tuple(findings))

    def _search(self, left_out: frozenset[int]) -> Fit:
        weights = np.where(np.isin(self._folds, list(left_out)), 0, self._weights)
        # A model that lacks two folds only teaches the indicators, and gives the cage no figure.
        among = self._fit(frozenset()).candidates[:_INNER_MEMBERS] if len(left_out) > 1 else []
        return search(self._library, self._y, weights, among)._replace(left_out=np.empty(0))

    def _held_out_errors(self) -> sc.Finding:
        own, pls = np.empty((2, *self._y.shape))
        for fold in np.unique(self._folds).tolist():
            fit, held = self._fit(frozenset([fold])), self._folds == fold
            model = FittedAuto(self._learner, fit.blend, self._library.layout)
            own[held] = model.predict(self._data.X[self._library.order[held]])
            pls[held] = self._tuned_pls(self._library.scores(fit.best_linear), held)
        errors = np.sqrt(np.average(np.square([own, pls] - self._y), axis=1, weights=self._weights))
        count = self._y.shape[1]
        names = self._data.target_names or (
            ["y"] if count == 1 else [f"y{i}" for i in range(count)]
        )
        return how_it_errs(errors[0], errors[1], names, weighted=bool(np.ptp(self._weights)))

    def _tuned_pls(self, scores: sc.Array, held: sc.Array) -> sc.Array:
        """Its predictions of the held rows. The other folds pick its components."""
        scale, weights = spread(self._y[~held]), self._weights[~held]
        X, y, folds = scores[~held], self._y[~held] / scale, self._folds[~held]
        errors = pls_errors(X, y, folds, weights, _MOST_PLS_COMPONENTS, standardise=False)
        learner = PLS(int(errors.argmin()) + 1, standardise=False)
        model = learner.fit(X, y, np.random.default_rng(0), weights)
        return np.asarray(model.predict(scores[held]) * scale)


def _as_dataset(X: sc.Array, y: sc.Array, weights: Weights) -> sc.Dataset:
    """Bare arrays have no groups, but the repeats of a sample share its lab values."""
    data = sc.Dataset(X, y, weights=weights)
    values, groups = np.unique(np.asarray(data.y), axis=0, return_inverse=True)
    if len(values) < _FEWEST_LAB_VALUES:  # those are levels, so only copies count as repeats
        groups = np.unique(data.X, axis=0, return_inverse=True)[1]
    return attrs.evolve(data, groups=groups.ravel())
