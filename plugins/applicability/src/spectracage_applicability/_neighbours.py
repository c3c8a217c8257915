"""The nearest training rows: how far away they are, and how wrong the model was on them."""

from __future__ import annotations

from typing import ClassVar

import attrs
import numpy as np
from attrs.validators import ge, instance_of

import spectracage as sc
from spectracage.numerics import PCA
from spectracage_applicability._latent import describe, fit_latent
from spectracage_applicability._subspace import fit_subspace

_PAIRS_AT_ONCE = 2**18


def nearest(points: sc.Array, queries: sc.Array, count: int) -> sc.Array:
    """The positions of each query's ``count`` nearest points, ``(n, count)``, in no order."""
    count = min(count, len(points))
    half_norms = np.einsum("ij,ij->i", points, points) / 2
    found = np.empty((len(queries), count), dtype=np.intp)
    step = max(1, _PAIRS_AT_ONCE // len(points))
    for first in range(0, len(queries), step):
        remoteness = half_norms - queries[first : first + step] @ points.T
        found[first : first + step] = np.argpartition(remoteness, count - 1, axis=1)[:, :count]
    return found


@attrs.frozen(kw_only=True)
class _Neighbours:
    api_version: ClassVar[int] = 1
    role: ClassVar[str] = "error"
    citation: ClassVar[str] = "Sheridan et al. (2004), J. Chem. Inf. Comput. Sci. 44, 1912"

    components: int = attrs.field(default=10, validator=[instance_of(int), ge(1)])
    neighbours: int = attrs.field(default=10, validator=[instance_of(int), ge(1)])
    max_rows: int = attrs.field(default=5000, validator=[instance_of(int), ge(1)])


@attrs.frozen(kw_only=True)
class NeighbourDistance(_Neighbours):
    """Mean distance to the nearest training rows, in principal scores of unit variance."""

    needs: ClassVar[tuple[str, ...]] = ()
    meaning: ClassVar[str] = "few training spectra are like this one"

    def fit(self, context: sc.FitContext) -> sc.State:
        pca = PCA(**fit_subspace(context, self.components))
        rows = context.rng.permutation(len(context.X))[: self.max_rows]
        return {"pca": pca.state(), "points": pca.scores(context.X[rows]) / np.sqrt(pca.variances)}

    def risk(self, state: sc.State, batch: sc.Batch) -> sc.Array:
        pca = PCA(**state["pca"])
        queries = pca.scores(batch.X) / np.sqrt(pca.variances)
        found = state["points"][nearest(state["points"], queries, self.neighbours)]
        return np.asarray(np.linalg.norm(found - queries[:, None], axis=2).mean(axis=1))


@attrs.frozen(kw_only=True)
class NeighbourError(_Neighbours):
    """Mean held-out error of the nearest training rows."""

    needs: ClassVar[tuple[str, ...]] = ("errors",)
    meaning: ClassVar[str] = "the model was wrong on the most similar training spectra"

    def fit(self, context: sc.FitContext) -> sc.State:
        held, latent = context.held_out, fit_latent(context, self.components)
        rows = context.rng.permutation(len(held.X))[: self.max_rows]
        points = describe(latent, held.X[rows], held.prediction[rows])
        return {"latent": latent, "points": points, "error": held.error[rows]}

    def risk(self, state: sc.State, batch: sc.Batch) -> sc.Array:
        queries = describe(state["latent"], batch.X, batch.prediction)
        found = nearest(state["points"], queries, self.neighbours)
        return np.asarray(state["error"][found].mean(axis=1))
