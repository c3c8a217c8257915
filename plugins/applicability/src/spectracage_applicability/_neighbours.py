"""The nearest training rows: how far away they are, and how wrong the model was on them."""

from __future__ import annotations

from typing import ClassVar

import attrs
import numpy as np
import scipy
import spectracage as sc
from attrs.validators import ge, instance_of
from spectracage.numerics import PCA, spread

from spectracage_applicability._latent import describe, fit_latent
from spectracage_applicability._search import NeighbourSearch
from spectracage_applicability._subspace import fit_inputs, modelled

_RELEVANCE_BINS = 6
_TINY = 1e-9


@attrs.frozen(kw_only=True)
class NeighbourDistance:
    """Mean distance to the nearest training rows, in principal scores of unit variance.

    Parameters
    ----------
    components
        The most principal components to use.
    neighbours
        How many rows to average over.
    max_rows
        The most training rows to keep. Beyond it, they are drawn at random.
    """

    api_version: ClassVar[int] = 1
    role: ClassVar[str] = "novelty"
    needs: ClassVar[tuple[str, ...]] = ()
    meaning: ClassVar[str] = "few training spectra are like this one"
    citation: ClassVar[str] = "Sheridan et al. (2004), J. Chem. Inf. Comput. Sci. 44, 1912"

    components: int = attrs.field(default=10, validator=[instance_of(int), ge(1)])
    neighbours: int = attrs.field(default=10, validator=[instance_of(int), ge(1)])
    max_rows: int = attrs.field(default=5000, validator=[instance_of(int), ge(1)])

    def fit(self, context: sc.FitContext) -> sc.State:
        pca = fit_inputs(context, modelled(context, self.components))
        rows = context.rng.permutation(len(context.X))[: self.max_rows]
        return {"pca": pca.state(), "points": pca.scores(context.X[rows]) / np.sqrt(pca.variances)}

    def prepare(self, state: sc.State) -> sc.State:
        return {**state, "search": NeighbourSearch(state["points"], self.neighbours)}

    def risk(self, state: sc.State, batch: sc.Batch) -> sc.Array:
        pca = PCA(**state["pca"])
        _, distances = state["search"](pca.scores(batch.X) / np.sqrt(pca.variances))
        return np.asarray(distances.mean(axis=1))


@attrs.frozen(kw_only=True)
class NeighbourError:
    """A weighted mean of the held-out errors of the nearest training rows.

    Rows are compared by the principal scores of spectrum and prediction, T² and Q, each counting
    by how much it says about the error. A neighbour at distance d has the weight ``1 − d / D``,
    D being the distance of the first row left out, so the risk has no jumps.

    Parameters
    ----------
    components, neighbours, max_rows
        As for ``NeighbourDistance``.
    """

    api_version: ClassVar[int] = 1
    role: ClassVar[str] = "error"
    needs: ClassVar[tuple[str, ...]] = ("errors",)
    meaning: ClassVar[str] = "the model was wrong on the most similar training spectra"
    citation: ClassVar[str] = "Briesemeister, Rahnenführer & Kohlbacher (2012), PLoS ONE 7, e48723"

    components: int = attrs.field(default=30, validator=[instance_of(int), ge(1)])
    neighbours: int = attrs.field(default=30, validator=[instance_of(int), ge(1)])
    max_rows: int = attrs.field(default=5000, validator=[instance_of(int), ge(1)])

    def fit(self, context: sc.FitContext) -> sc.State:
        held, basis = context.held_out, fit_latent(context, self.components)
        rows = context.rng.permutation(len(held.X))[: self.max_rows]
        features = np.hstack(describe(basis, held.X[rows], held.prediction[rows]))
        weights = _relevance(features, held.error[rows]) / spread(features)
        # Identical rows become one, so that no tie has to be broken between their errors.
        points, codes = np.unique(features * weights, axis=0, return_inverse=True)
        error = np.bincount(codes.ravel(), held.error[rows]) / np.bincount(codes.ravel())
        return {"basis": basis, "weights": weights, "points": points, "error": error}

    def prepare(self, state: sc.State) -> sc.State:
        return {**state, "search": NeighbourSearch(state["points"], self.neighbours + 1)}

    def risk(self, state: sc.State, batch: sc.Batch) -> sc.Array:
        features = np.hstack(describe(state["basis"], batch.X, batch.prediction))
        found, distances = state["search"](features * state["weights"])
        closeness = distances.max(axis=1, keepdims=True) - distances + _TINY
        return np.asarray((closeness * state["error"][found]).sum(axis=1) / closeness.sum(axis=1))


def _relevance(features: sc.Array, error: sc.Array) -> sc.Array:
    """Each column's correlation ratio with the error's rank, over bins of equal count."""
    ranks = scipy.stats.rankdata(error)
    ranks = (ranks - ranks.mean()) / (ranks.std() or 1.0)
    bins = np.array_split(ranks[features.argsort(axis=0)], min(_RELEVANCE_BINS, len(ranks)))
    ratio = np.sqrt(np.mean([np.square(part.mean(axis=0)) for part in bins], axis=0))
    return np.where(np.ptp(features, axis=0) > 0, np.maximum(ratio, _TINY), 0.0)
