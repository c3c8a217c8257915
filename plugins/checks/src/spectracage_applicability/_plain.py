"""Spectra that are foreign by what they lack. They lie near the mean, where distances are small."""

from __future__ import annotations

import math
from collections.abc import Mapping

import attrs
import numpy as np
import spectracage as sc
from attrs.validators import gt, lt
from spectracage.numerics import AnyArray, like, namespace, row_means, steady_rows

_MOST_ROWS = 5000
_WINDOWS = 64  # at least, where there are as many features
_ORDER = 4  # differences of this order leave little of a spectrum but its noise and finest peaks
_PLAINEST = 0.01
_ROUNDING = 1e-9
_SENTENCES = (
    "the spectrum is too flat, with {share:.2g} times the usual contrast; check for a blank, other "
    "units or a missed step of preprocessing",
    "the spectrum is too smooth, with {share:.2g} times the usual fine detail; check for "
    "smoothing, resampling or other units",
)


@attrs.frozen(kw_only=True)
class Plainness(sc.Indicator):
    """Too little contrast or fine detail, as in a blank, smoothed or wrongly scaled spectrum.

    Contrast is the standard deviation along the spectrum. Detail is the root mean square of its
    fourth differences, each over its usual size. The risk is 0 unless one of them is under its
    limit, and then ``1 + log(limit / value)``.

    Parameters
    ----------
    margin
        Each limit is this share of the value that 99% of the training spectra exceed.

    Notes
    -----
    It learns from at most 5,000 rows. A rejection has the code ``too-plain``.
    """

    portable = True
    role = sc.Role.NOVELTY
    meaning = "the spectrum is flatter or smoother than the training spectra"

    margin: float = attrs.field(default=0.5, converter=float, validator=[gt(0), lt(1)])

    def fit(self, context: sc.FitContext) -> sc.State:
        X = context.X[steady_rows(context.X, most=_MOST_ROWS)]
        size = np.sqrt(np.square(_differences(X)).mean(axis=0))
        floor = _ROUNDING * np.abs(X).max() or 1.0
        weights = 1 / np.maximum(size, max(0.1 * np.median(size), floor)) ** 2 / len(size)
        least, usual = np.quantile(_measure(X, weights), [_PLAINEST, 0.5], axis=1)
        # What is only rounding, as the detail of straight lines is, sets no limit.
        limits = np.where(least > [floor, 1e-3], self.margin * least, 0)
        return {"weights": weights, "limits": limits, "usual": usual}

    def risk(self, state: sc.State, batch: sc.Batch) -> AnyArray:
        xp = batch.xp
        shortfall = xp.maximum(*_shortfalls(state, batch)[1])
        return xp.where(shortfall > 1, 1 + xp.log(xp.maximum(shortfall, 1.0)), 0.0)

    def findings(self, state: sc.State, batch: sc.Batch) -> Mapping[int, sc.Finding]:
        values, shortfalls = _shortfalls(state, batch)
        found = {}
        for row in (np.maximum(*shortfalls) > 1).nonzero()[0].tolist():
            kind = 0 if shortfalls[0][row] > 1 else 1
            share = round(float(values[kind][row] / state["usual"][kind]), 9)
            lacks = ("contrast", "detail")[kind]
            found[row] = sc.Finding.of("too-plain", _SENTENCES[kind], lacks=lacks, share=share)
        return found


def _shortfalls(state: sc.State, batch: sc.Batch) -> tuple[list[AnyArray], list[AnyArray]]:
    """Contrast and detail, and how many times each is under its limit."""

    def compute() -> tuple[list[AnyArray], list[AnyArray]]:
        xp, values = batch.xp, _measure(batch.X, state["weights"])
        pairs = zip(values, state["limits"].tolist(), strict=True)
        return values, [limit / xp.maximum(one, 1e-4 * limit + 1e-300) for one, limit in pairs]

    return batch.once(id(state["weights"]), compute)


def _measure(X: sc.Array, weights: sc.Array) -> list[AnyArray]:
    xp, differences, some = namespace(X), _differences(X), X[:, :: _stride(X)]
    centred = some - row_means(some)[:, None]
    variance = xp.vecdot(centred, centred) / some.shape[1]
    return [xp.sqrt(variance), xp.sqrt(xp.square(differences) @ like(weights, X))]


def _differences(X: sc.Array) -> AnyArray:
    order = min(_ORDER, X.shape[1] // 2)
    starts, stride = X.shape[1] - order, _stride(X)
    total = 1.0 * X[:, :starts:stride]
    for shift in range(1, order + 1):
        total += (-1) ** shift * math.comb(order, shift) * X[:, shift : starts + shift : stride]
    return total


def _stride(X: sc.Array) -> int:
    return int(max(1, X.shape[1] // _WINDOWS))
