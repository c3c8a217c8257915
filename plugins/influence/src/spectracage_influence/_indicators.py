"""Three summaries of the training rows' influences on a prediction."""

from typing import ClassVar

import attrs
import numpy as np
import spectracage as sc
from attrs import validators
from spectracage.numerics import spread

from spectracage_influence._kernel import fit_kernel, squared_kernel

_REFERENCE_ROWS = 1024


@attrs.frozen
class _InfluenceIndicator:
    api_version: ClassVar[int] = 1
    role: ClassVar[str] = "error"
    needs: ClassVar[frozenset[str]] = frozenset({"head", "labels"})
    citation: ClassVar[str] = (
        "Operational Range Bounding in Spectroscopy: "
        "A Safety Cage Framework for Machine Learning Models, arXiv:2609.13514"
    )

    rows: int | None = attrs.field(
        default=None,
        validator=validators.optional([validators.instance_of(int), validators.ge(16)]),
    )

    def fit(self, context: sc.FitContext) -> sc.State:
        return fit_kernel(context, self.rows)


@attrs.frozen
class JackknifeError(_InfluenceIndicator):
    """``influence``: the root mean square over outputs of sqrt(V) / output scale.

    ``V_j = Σ_i I_ij²`` is the infinitesimal-jackknife variance of output j, and ``I_ij`` is its
    derivative by the weight of training row i in the fit of the model's linear head. The risk
    is in units of its median over training rows.

    Parameters
    ----------
    rows
        The most training rows to keep. Past it, a sample by importance stands for all. By default
        as many as fit in 2²³ numbers, but from 1,024 to 8,192.
    top
        How many training rows to name for each prediction, in ``influential_rows``, with the
        ``influence_share`` of the variance that each accounts for.
    """

    meaning: ClassVar[str] = "the prediction rests on training rows that the model fits badly"

    top: int = attrs.field(default=3, validator=[validators.instance_of(int), validators.ge(1)])

    def fit(self, context: sc.FitContext) -> sc.State:
        kernel = super().fit(context)
        # V falls as rows are added. In units of the training rows' median, the risks of a fold's
        # model and of the final one are comparable.
        reference = context.batch(context.rng.permutation(len(context.X))[:_REFERENCE_ROWS])
        return {
            **kernel,
            "ids": context.ids[kernel["rows"]],
            "usual": float(np.median(self._error(kernel, reference))) or 1.0,
        }

    def risk(self, state: sc.State, batch: sc.Batch) -> sc.Array:
        return self._error(state, batch) / float(state["usual"])

    def details(self, state: sc.State, batch: sc.Batch) -> dict[str, sc.Array]:
        variance, leaders, power = self._sums(state, batch)
        total = variance.mean(axis=1, keepdims=True)
        share = np.divide(power, total, out=np.zeros_like(power), where=total > 0)
        return {"influential_rows": state["ids"][leaders], "influence_share": share}

    def _error(self, state: sc.State, batch: sc.Batch) -> sc.Array:
        head = batch.model.head
        error = np.sqrt(self._sums(state, batch)[0]) * state["unit"]
        if head.power != 1:
            # A secant, since the encoding's slope can be zero or infinite where ŷ is zero.
            encoded = head.encode(batch.prediction)
            error = (head.decode(encoded + error) - head.decode(encoded - error)) / 2
        return np.asarray(np.sqrt(np.square(error / batch.output_scale).mean(axis=1)))

    def _sums(self, state: sc.State, batch: sc.Batch) -> tuple[sc.Array, sc.Array, sc.Array]:
        """V, the leading rows and their terms of V's mean over outputs, all in one pass."""

        def compute() -> tuple[sc.Array, sc.Array, sc.Array]:
            variance = np.empty(batch.prediction.shape)
            leaders = np.empty((len(variance), min(self.top, len(state["rows"]))), dtype=np.intp)
            power = np.empty(leaders.shape)
            for rows, terms in squared_kernel(state, batch):
                variance[rows] = terms @ state["squares"]
                terms *= state["size"]
                each = np.arange(len(terms))
                for rank in range(leaders.shape[1]):  # a few scans beat a partition
                    leaders[rows, rank] = best = terms.argmax(axis=1)
                    power[rows, rank] = terms[each, best]
                    terms[each, best] = -1
            return variance, leaders, power

        return batch.once((self, id(state["squares"])), compute)


@attrs.frozen
class Concentration(_InfluenceIndicator):
    """``influence.share``: minus the share of training rows that hold ``share`` of the influence.

    A row's influence is the root mean square of ``I_ij`` over standardised outputs. The row at
    which the sum reaches ``share`` counts in part. ``rows`` is as for ``influence``.
    """

    meaning: ClassVar[str] = "the prediction rests on few training rows"

    share: float = attrs.field(default=0.8, validator=[validators.gt(0), validators.lt(1)])

    def risk(self, state: sc.State, batch: sc.Batch) -> sc.Array:
        needed = np.empty(len(batch.X))
        for rows, terms in squared_kernel(state, batch):
            influence = np.sqrt(terms * state["size"], dtype=np.float64) + np.finfo(float).tiny
            order = np.argsort(-influence, axis=1)
            count = state["stands_for"][order]
            held = np.take_along_axis(influence, order, axis=1) * count
            so_far = held.cumsum(axis=1)
            missing = self.share * so_far[:, -1:] - (so_far - held)
            needed[rows] = (np.clip(missing, 0, held) / held * count).sum(axis=1)
        return np.asarray(-needed / state["total"])


@attrs.frozen
class Distance(_InfluenceIndicator):
    """``influence.distance``: the RMS relative difference from the most influential row's inputs.

    A feature that is not positive throughout the training set is taken relative to its spread
    there instead. ``rows`` is as for ``influence``.
    """

    meaning: ClassVar[str] = "the training row with the most influence is unlike this one"

    def fit(self, context: sc.FitContext) -> sc.State:
        kernel, X = super().fit(context), context.X
        positive = X.min(axis=0) > 0
        return {**kernel, "X": X[kernel["rows"]], "positive": positive, "spread": spread(X)}

    def risk(self, state: sc.State, batch: sc.Batch) -> sc.Array:
        leader = np.empty(len(batch.X), dtype=np.intp)
        for rows, terms in squared_kernel(state, batch):
            leader[rows] = (terms * state["size"]).argmax(axis=1)
        X = state["X"][leader]
        relative = (batch.X - X) / np.where(state["positive"], X, state["spread"])
        return np.asarray(np.sqrt(np.square(relative).mean(axis=1)))
