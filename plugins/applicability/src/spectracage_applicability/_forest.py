"""A forest that learns where the model errs."""

from __future__ import annotations

from typing import ClassVar

import attrs
import numpy as np
from attrs.validators import ge, instance_of

import spectracage as sc
from spectracage.numerics import Trees
from spectracage_applicability._latent import describe, fit_latent


@attrs.frozen(kw_only=True)
class ErrorForest:
    """The held-out error as predicted by extra trees, from latent scores and the prediction."""

    api_version: ClassVar[int] = 1
    role: ClassVar[str] = "error"
    needs: ClassVar[tuple[str, ...]] = ("errors",)
    meaning: ClassVar[str] = "the model made large errors on spectra of this kind"
    citation: ClassVar[str] = "Sheridan (2013), J. Chem. Inf. Model. 53, 2837"

    components: int = attrs.field(default=20, validator=[instance_of(int), ge(1)])
    trees: int = attrs.field(default=100, validator=[instance_of(int), ge(1)])

    def fit(self, context: sc.FitContext) -> sc.State:
        from sklearn.ensemble import ExtraTreesRegressor

        held, latent = context.held_out, fit_latent(context, self.components)
        unit = float(held.error.mean()) or 1.0
        forest = ExtraTreesRegressor(
            self.trees,
            min_samples_leaf=5,
            max_features=0.5,
            random_state=context.rng.integers(2**31),
        ).fit(describe(latent, held.X, held.prediction), held.error / unit)
        return {"latent": latent, "unit": unit, "forest": Trees.from_sklearn(forest).state()}

    def prepare(self, state: sc.State) -> sc.State:
        return {**state, "trees": Trees(**state["forest"])}

    def risk(self, state: sc.State, batch: sc.Batch) -> sc.Array:
        features = describe(state["latent"], batch.X, batch.prediction)
        return np.asarray(state["unit"] * state["trees"].predict(features)[:, 0])
