"""Whether an explainer's probes still look like the spectra that the model was trained on."""

from __future__ import annotations

from functools import cached_property

import attrs
import numpy as np
from spectracage import Array, DataError, Dataset, Explanation, Query, State
from spectracage.numerics import PCA

from spectracage_perturb_c._windows import chunks

_COMPONENTS = 25
_QUANTILE = 0.99
_MOST_ROWS = 4000
_VALUES_IN_CACHE = 2**16


@attrs.frozen(eq=False)
class ProbeDomain:
    """A spectrum is in distribution if its Q and T² are under their held-out 99th percentiles."""

    pca: State
    q_limit: float = attrs.field(converter=float)
    t2_limit: float = attrs.field(converter=float)

    @classmethod
    def fit(cls, X: Array, folds: Array) -> ProbeDomain:
        step = -(-len(X) // _MOST_ROWS)
        X, held = X[::step], folds[::step] == folds[0]
        components = max(1, min(_COMPONENTS, X.shape[1] // 2, len(X) // 4))
        pca = PCA.fit(X[~held] if not held.all() else X, components, standardise=True)
        q, t2 = np.quantile([pca.q(X[held]), pca.t2(X[held])], _QUANTILE, axis=1, method="higher").T
        return cls(pca.state(), float(q), float(t2))

    def holds(self, X: Array) -> Array:
        scores, energy = self._pca.split(X)
        rounding = 1e-12 + 1e-14 * energy
        fits = PCA.q_from(scores, energy) <= self.q_limit + rounding
        return np.asarray(fits & (self._pca.t2_from(scores) <= self.t2_limit))

    @cached_property
    def _pca(self) -> PCA:
        return PCA(**self.pca)

    def oddest(self, X: Array) -> Array:
        """The feature around which most of each row's misfit lies, or -1 if it is spread out."""
        pca, width = self._pca, X.shape[1] // 20
        noise = np.sqrt(self.q_limit / X.shape[1]) + 1e-9
        whitened = (
            pca.scores(X) / np.sqrt(pca.variances) @ pca.loadings.T + pca.residuals(X) / noise
        )
        misfit = np.square(whitened)
        peak = misfit.argmax(axis=1)
        near = np.abs(np.arange(X.shape[1]) - peak[:, None]) <= width
        local = (misfit * near).sum(axis=1) > misfit.sum(axis=1) / 2
        return np.where(local & (misfit.max(axis=1) > 16), peak, -1)


def fit_domain(X: Array, folds: Array) -> State:
    """The domain as a cage and its file hold it."""
    return attrs.asdict(ProbeDomain.fit(X, folds), recurse=False)


def domain_of(background: Dataset | None) -> State:
    if background is None:
        raise DataError("check_probes needs background spectra to compare the probes with.")
    groups = np.arange(len(background)) if background.groups is None else background.groups
    return fit_domain(background.X, np.unique(groups, return_inverse=True)[1] % 5)


@attrs.define
class ProbeTally:
    """Counts the probes of one explanation that stay in distribution."""

    _domain: ProbeDomain
    _query: Query
    _inside: list[Array] = attrs.field(factory=list)
    _magnitude: list[Array] = attrs.field(factory=list)

    def add(self, X: Array) -> None:
        x, sigma = self._query.x, self._query.sigma
        per_sigma = 1 / np.where(sigma > 0, sigma, np.inf)
        for part in chunks(len(X), len(x), most=_VALUES_IN_CACHE // len(x)):
            steps = (X[part] - x) * per_sigma
            self._magnitude.append(np.abs(steps, out=steps).max(axis=1))
            self._inside.append(self._domain.holds(X[part]))

    def annotate(self, explanation: Explanation) -> Explanation:
        if not self._inside:
            return explanation
        notes, query = explanation.notes, self._query
        inside = np.concatenate(self._inside)
        share, up_to = float(inside.mean()), _reach(inside, np.concatenate(self._magnitude))
        note = f"{share:.0%} of the {len(inside):,} probes stayed in distribution"
        if not self._domain.holds(query.x[None])[0]:
            note += "; the spectrum itself is not in it."
        elif up_to > 0:
            note += f"; of those that move no feature by more than {up_to:.3g} σ, 95% or more did."
        else:
            note += "; even the smallest moves often left it."
        return attrs.evolve(
            explanation, in_distribution=share, in_distribution_up_to=up_to, notes=(*notes, note)
        )


def _reach(inside: Array, magnitude: Array) -> float:
    """The largest magnitude such that 95% of the probes up to it are inside."""
    order = np.argsort(magnitude, kind="stable")
    share = np.cumsum(inside[order]) / np.arange(1, len(order) + 1)
    fine = np.flatnonzero((share >= 0.95) & inside[order])
    return float(magnitude[order][fine[-1]]) if fine.size else 0.0
