"""Distances within and from the principal subspace of the standardised training spectra."""

from __future__ import annotations

from typing import ClassVar

import attrs
import numpy as np
import spectracage as sc
from attrs.validators import ge, instance_of
from spectracage.numerics import PCA

_SHARED_COMPONENTS = 30
_ROUNDING = 1e-20  # per feature: a smaller residual is arithmetic, and depends on the batch


def fit_inputs(context: sc.FitContext, components: int) -> PCA:
    """Leading components of the standardised spectra. One decomposition serves all indicators."""
    ceiling = max(components, _SHARED_COMPONENTS)
    pca = context.once(
        ("standardised input components", ceiling),
        lambda: PCA.fit(context.X, ceiling, standardise=True),
    )
    if components >= len(pca.variances):
        return pca
    loadings = pca.loadings[:, :components].copy()
    return attrs.evolve(pca, loadings=loadings, variances=pca.variances[:components])


def modelled(context: sc.FitContext, components: int) -> int:
    """At most ``components``, and few enough to leave most directions to the residual."""
    rows, features = context.X.shape
    return max(1, min(components, features // 2, rows // 4))


@attrs.frozen(kw_only=True)
class _Subspace:
    api_version: ClassVar[int] = 1
    role: ClassVar[str] = "novelty"
    needs: ClassVar[tuple[str, ...]] = ()

    components: int = attrs.field(default=10, validator=[instance_of(int), ge(1)])

    def fit(self, context: sc.FitContext) -> sc.State:
        pca = fit_inputs(context, modelled(context, self.components))
        return {"pca": pca.state(), "rows": len(context.X)}


@attrs.frozen(kw_only=True)
class HotellingT2(_Subspace):
    """``T² = Σ score² / variance``, over the components."""

    meaning: ClassVar[str] = "the spectrum is an extreme mix of the training spectra's patterns"
    citation: ClassVar[str] = "Hotelling (1931), Annals of Mathematical Statistics 2, 360"

    def risk(self, state: sc.State, batch: sc.Batch) -> sc.Array:
        return PCA(**state["pca"]).t2(batch.X)


@attrs.frozen(kw_only=True)
class QResidual(_Subspace):
    """The squared norm of what the components leave unexplained."""

    meaning: ClassVar[str] = "the spectrum has structure that the training spectra lack"
    citation: ClassVar[str] = "Jackson & Mudholkar (1979), Technometrics 21, 341"

    def risk(self, state: sc.State, batch: sc.Batch) -> sc.Array:
        return np.asarray(np.maximum(PCA(**state["pca"]).q(batch.X), _ROUNDING * batch.X.shape[1]))


@attrs.frozen(kw_only=True)
class Leverage(_Subspace):
    """``h = 1/n + t (TᵀT)⁻¹ tᵀ`` for scores t, T being those of the n training rows.

    It ranks rows as T² does at the same ``components``, on the scale that regression uses.
    """

    meaning: ClassVar[str] = "the spectrum lies far from the centre of the training spectra"
    citation: ClassVar[str] = "Hoaglin & Welsch (1978), The American Statistician 32, 17"

    def risk(self, state: sc.State, batch: sc.Batch) -> sc.Array:
        rows = state["rows"]
        return np.asarray(1 / rows + PCA(**state["pca"]).t2(batch.X) / max(rows - 1, 1))
