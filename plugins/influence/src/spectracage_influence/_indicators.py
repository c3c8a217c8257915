"""Three summaries of the training rows' influences on a prediction."""

from typing import ClassVar

import attrs
import numpy as np

import spectracage as sc
from spectracage.numerics import spread
from spectracage_influence._kernel import fit_kernel, squared_kernel


@attrs.frozen
class _InfluenceIndicator:
    api_version: ClassVar[int] = 1
    role: ClassVar[str] = "error"
    needs: ClassVar[frozenset[str]] = frozenset({"head", "labels"})
    citation: ClassVar[str] = "Operational Range Bounding in Spectroscopy (2026), arXiv:2609.13514"

    def fit(self, context: sc.FitContext) -> sc.State:
        return context.once(__name__, lambda: fit_kernel(context))

    def _squares(self, state: sc.State, batch: sc.Batch) -> sc.Array:
        return batch.once(
            (__name__, id(state["sensitivity"])), lambda: squared_kernel(state, batch.head_features)
        )

    def _power(self, state: sc.State, batch: sc.Batch) -> sc.Array:
        return np.asarray(self._squares(state, batch) * state["squares"].mean(axis=1))


@attrs.frozen
class JackknifeError(_InfluenceIndicator):
    meaning: ClassVar[str] = "the prediction rests on training rows that the model fits badly"

    top: int = 3

    def fit(self, context: sc.FitContext) -> sc.State:
        ids = context.ids if context.ids.dtype.kind in "biufSU" else context.ids.astype(str)
        return {**super().fit(context), "ids": ids}

    def risk(self, state: sc.State, batch: sc.Batch) -> sc.Array:
        head = batch.model.head
        error = np.sqrt(self._squares(state, batch) @ state["squares"]) * state["unit"]
        encoded = head.encode(batch.prediction)
        error = (head.decode(encoded + error) - head.decode(encoded - error)) / 2
        return np.asarray(np.sqrt(np.square(error / batch.output_scale).mean(axis=1)))

    def details(self, state: sc.State, batch: sc.Batch) -> dict[str, sc.Array]:
        power = self._power(state, batch)
        top = np.argsort(-power, axis=1)[:, : self.top]
        share = np.take_along_axis(power, top, 1) / (power.sum(axis=1, keepdims=True) + 1e-30)
        return {"influential_rows": state["ids"][top], "influence_share": share}


@attrs.frozen
class Concentration(_InfluenceIndicator):
    meaning: ClassVar[str] = "the prediction rests on few training rows"

    def risk(self, state: sc.State, batch: sc.Batch) -> sc.Array:
        total = np.sort(np.sqrt(self._power(state, batch)), axis=1)[:, ::-1].cumsum(axis=1)
        return np.asarray(-((total < 0.8 * total[:, -1:]).sum(axis=1) + 1) / total.shape[1])


@attrs.frozen
class Distance(_InfluenceIndicator):
    meaning: ClassVar[str] = "the training row with most influence is unlike this one"

    def fit(self, context: sc.FitContext) -> sc.State:
        return {**super().fit(context), "X": np.array(context.X), "spread": spread(context.X)}

    def risk(self, state: sc.State, batch: sc.Batch) -> sc.Array:
        nearest = state["X"][self._power(state, batch).argmax(axis=1)]
        return np.asarray(np.sqrt(np.square((batch.X - nearest) / state["spread"]).mean(axis=1)))
