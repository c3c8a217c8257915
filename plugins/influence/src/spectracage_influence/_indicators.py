"""Three summaries of the training rows' influences on a prediction."""

import attrs
import numpy as np
import spectracage as sc
from attrs import validators
from spectracage.engine import from_tensor
from spectracage.numerics import AnyArray, like, namespace, row_means, spread, steady_rows

from spectracage_influence._kernel import fit_kernel, squared_influences
from spectracage_influence._summary import fit_summary, prepared, variance

_REFERENCE_ROWS = 1024


@attrs.frozen
class _InfluenceIndicator(sc.Indicator):
    role = sc.Role.ERROR
    needs = (sc.Need.HEAD, sc.Need.LABELS)
    citation = (
        "Operational Range Bounding in Spectroscopy: "
        "A Safety Cage Framework for Machine Learning Models, arXiv:2609.13514"
    )

    rows: int | None = attrs.field(
        default=None,
        validator=validators.optional([validators.instance_of(int), validators.ge(16)]),
    )

    def fit(self, context: sc.FitContext) -> sc.State:
        return fit_kernel(context, self.rows)

    def holds_rows(self, state: sc.State) -> bool:
        return True


@attrs.frozen
class JackknifeError(_InfluenceIndicator):
    """``influence``: the root mean square over outputs of sqrt(V) / output scale.

    ``V_j = Σ_i I_ij²`` is the infinitesimal-jackknife variance of output j, and ``I_ij`` is its
    derivative by the weight of training row i in the fit of the model's linear head. The risk
    is in units of its median over training rows. It comes from a summary that holds none of them,
    so a file needs the rows only to name them.

    Parameters
    ----------
    rows
        The most training rows that can be named. Past it, they are a sample by importance. By
        default as many as fit in 2²³ numbers, but from 1,024 to 8,192.
    top
        How many training rows to name for each prediction, in ``influential_rows``, with the
        ``influence_share`` of the variance that each accounts for.

    Notes
    -----
    The summary is a few linear heads. Samples with residuals of like size share their mean weight
    in it. A head too wide for an exact summary gets up to 256 refits to the residuals with random
    signs.

    A row's chance of being kept for naming is proportional to its leverage times its squared
    residual, which bounds what it can add to any prediction's variance. In ``influence.share``,
    kept rows are weighted to stand for the others. From 2²¹ numbers, the kept matrix is stored in
    float32, provided that this changes the influences on probe rows by less than one part in
    100,000.
    """

    state_version = 2
    portable = True
    meaning = "the value rests on training samples that the model fits badly"

    top: int = attrs.field(default=3, validator=[validators.instance_of(int), validators.ge(1)])

    def fit(self, context: sc.FitContext) -> sc.State:
        kernel, summary = fit_kernel(context, self.rows), fit_summary(context)
        # V falls as rows are added. In units of the training rows' median, the risks of a fold's
        # model and of the final one are comparable.
        reference = context.batch(steady_rows(context.X, most=_REFERENCE_ROWS))
        return {
            "summary": summary,
            "usual": float(np.median(_error(prepared(summary), reference))) or 1.0,
            "pooled": True,
            "kernel": {**kernel, "ids": context.ids[kernel["rows"]]},
        }

    def migrate(self, state: sc.State, version: int) -> sc.State:
        """Version 1 summed over the rows themselves, so each of them becomes a head."""
        summary = {name: state[name] for name in ("mean", "unit", "squares")}
        summary |= {"heads": state["sensitivity"], "offsets": 1 / state["total"], "denoiser": None}
        kernel = {name: state[name] for name in state.keys() - {"unit", "squares", "usual"}}
        return {"summary": summary, "usual": state["usual"], "pooled": False, "kernel": kernel}

    def shareable(self, state: sc.State) -> sc.State:
        return {**state, "kernel": None}

    def holds_rows(self, state: sc.State) -> bool:
        return state["kernel"] is not None or not state["pooled"]

    def prepare(self, state: sc.State) -> sc.State:
        return {**state, "summary": prepared(state["summary"])}

    def risk(self, state: sc.State, batch: sc.Batch) -> AnyArray:
        return _error(state["summary"], batch) / float(state["usual"])

    def details(self, state: sc.State, batch: sc.Batch) -> dict[str, sc.Array]:
        if (kernel := state["kernel"]) is None:
            return {}
        xp, top, leaders, shares = batch.xp, min(self.top, len(kernel["rows"])), [], []
        for _, terms in squared_influences(kernel, batch):
            total = terms @ like(kernel["stands_for"][:, None], terms)
            best, power = _largest(terms, top)
            leaders.append(best)
            shares.append(xp.astype(power / xp.where(total > 0, total, 1.0), xp.float64))
        rows = np.asarray(from_tensor(xp.concat(leaders)))  # the ids may be text
        return {"influential_rows": kernel["ids"][rows], "influence_share": xp.concat(shares)}


def _largest(terms: AnyArray, count: int) -> tuple[AnyArray, AnyArray]:
    """The columns of each row's largest terms, and their values. It may spoil ``terms``."""
    if (xp := namespace(terms)) is not np:
        columns = xp.argsort(-terms, axis=1)[:, :count]
        return columns, xp.take_along_axis(terms, columns, axis=1)
    flat, starts = terms.ravel(), np.arange(0, terms.size, terms.shape[1])
    columns, values = np.empty((count, len(terms)), np.intp), np.empty((count, len(terms)))
    for rank in range(count):  # a few scans beat a partition
        cells = starts + terms.argmax(axis=1, out=columns[rank])
        values[rank], flat[cells] = flat[cells], -1
    return columns.T, values.T


def _error(summary: sc.State, batch: sc.Batch) -> AnyArray:
    xp, head = batch.xp, sc.capability(batch.model, sc.HasHead).head
    error = xp.sqrt(variance(summary, batch)) * like(summary["unit"], batch.X)
    if head.power != 1:
        # A secant, since the encoding's slope can be zero or infinite where ŷ is zero.
        encoded = head.encode(batch.prediction)
        error = (head.decode(encoded + error) - head.decode(encoded - error)) / 2
    return xp.sqrt(row_means(xp.square(error / batch.output_scale)))


@attrs.frozen
class Concentration(_InfluenceIndicator):
    """``influence.share``: minus the share of training rows that hold ``share`` of the influence.

    A row's influence is the root mean square of ``I_ij`` over standardised outputs. The row at
    which the sum reaches ``share`` counts in part. ``rows`` is as for ``influence``.

    Parameters
    ----------
    share : float
        The share of the influence to account for, between 0 and 1.
    rows : int, optional
        The most training rows to keep, as for ``influence``.
    """

    meaning = "the value rests on few training samples"

    share: float = attrs.field(default=0.8, validator=[validators.gt(0), validators.lt(1)])

    def risk(self, state: sc.State, batch: sc.Batch) -> sc.Array:
        needed = np.empty(len(batch.X))
        for rows, terms in squared_influences(state, batch):
            influence = np.sqrt(terms, dtype=np.float64) + np.finfo(float).tiny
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

    Parameters
    ----------
    rows : int, optional
        The most training rows to keep, as for ``influence``.
    """

    meaning = "the training sample that the value rests on most is unlike this one"

    def fit(self, context: sc.FitContext) -> sc.State:
        kernel, X = super().fit(context), context.X
        positive = X.min(axis=0) > 0
        return {**kernel, "X": X[kernel["rows"]], "positive": positive, "spread": spread(X)}

    def risk(self, state: sc.State, batch: sc.Batch) -> sc.Array:
        leader = np.empty(len(batch.X), dtype=np.intp)
        for rows, terms in squared_influences(state, batch):
            leader[rows] = terms.argmax(axis=1)
        X = state["X"][leader]
        relative = (batch.X - X) / np.where(state["positive"], X, state["spread"])
        return np.asarray(np.sqrt(np.square(relative).mean(axis=1)))
