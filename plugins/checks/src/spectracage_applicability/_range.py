"""Predictions at or past the ends of the range that the model was calibrated on."""

from __future__ import annotations

from collections.abc import Mapping

import attrs
import numpy as np
import spectracage as sc
from spectracage.numerics import AnyArray, like, row_means

from spectracage_applicability._edges import added_variance, crowding, fit_edges

_STEPS = 50  # at least, across a target's range


@attrs.frozen
class TargetRange(sc.Indicator):
    """A flag, which never rejects, on a prediction below or above all training targets.

    Without targets, the model's predictions for the training rows give the range. It is rounded
    outward by up to 2% of its width, so that its ends are no sample's values. The risk is 1
    outside it and 0 within: a distance, saved with the held-out rows' errors, would give their
    targets away.

    Its detail ``added_variance`` widens the expected error and the intervals of a prediction near
    or past an end, since the sample may lie outside the range, where no error was measured.

    Let r be a target's held-out RMSE, and d how far a prediction lies past an end of the training
    targets, negative inside. Let c be the share of training targets in the outer 15% of the range
    at that end, over 0.15, and at most 1. Each end adds the square of ``g · clip(0.8 · (min(d, 0) +
    3·c·r), 0, 1.5·r) + max(d, 0)``. The ramp starts no further in than the middle of the range.
    Where all targets have one sign, it is at most half the end's distance from zero. The factor g
    is 1, or less if the ramps would add over 0.35·r² to the average held-out row.
    """

    state_version = 2
    portable = True
    role = sc.Role.FLAG
    wants = (sc.Need.LABELS,)
    meaning = "the predicted value is outside the calibrated range"

    def fit(self, context: sc.FitContext) -> sc.State:
        y = context.y if "labels" in context.capabilities else context.batch().prediction
        least, most = np.transpose([_outward(column.min(), column.max()) for column in y.T])
        return {
            "least": least,
            "most": most,
            "targets": list(context.target_names),
            "crowding": crowding(y),
            "edges": None,
        }

    def migrate(self, state: sc.State, version: int) -> sc.State:
        return {**state, "crowding": np.zeros((2, len(state["least"]))), "edges": None}

    def calibrate(self, state: sc.State, held_out: sc.HeldOut) -> sc.State:
        return {**state, "edges": fit_edges(_limits(state), state["crowding"], held_out)}

    def risk(self, state: sc.State, batch: sc.Batch) -> AnyArray:
        return batch.xp.astype(_is_outside(state, batch), batch.xp.float64)

    def details(self, state: sc.State, batch: sc.Batch) -> Mapping[str, sc.Array]:
        if state["edges"] is None:
            return {}
        return {"added_variance": added_variance(_limits(state), state["edges"], batch.prediction)}

    def findings(self, state: sc.State, batch: sc.Batch) -> Mapping[int, sc.Finding]:
        rows = _is_outside(state, batch).nonzero()[0].tolist()
        return {row: _finding(state, batch.prediction[row].tolist()) for row in rows}


def _is_outside(state: sc.State, batch: sc.Batch) -> AnyArray:
    def compute() -> AnyArray:
        values = batch.prediction
        outside = (values < like(state["least"], values)) | (values > like(state["most"], values))
        return row_means(batch.xp.astype(outside, values.dtype)) > 0

    return batch.once(id(state["least"]), compute)


def _limits(state: sc.State) -> sc.Array:
    return np.array([state["least"], state["most"]])


def _finding(state: sc.State, prediction: list[float]) -> sc.Finding:
    ranges = zip(prediction, state["least"].tolist(), state["most"].tolist(), strict=True)
    excess = [max(least - value, value - most) / (most - least) for value, least, most in ranges]
    worst = excess.index(max(excess))
    others = [name for at, name in enumerate(state["targets"]) if excess[at] > 0 and at != worst]
    more = (
        f" (so are {len(others)} more)" if len(others) > 1 else " (so is {others[0]})" * len(others)
    )
    return sc.Finding.of(
        "out-of-range",
        "{target} is predicted at {value:.4g}, outside the calibrated range of {least:.6g} to "
        "{most:.6g}" + more + "; confirm it by another method",
        target=state["targets"][worst],
        value=prediction[worst],
        least=float(state["least"][worst]),
        most=float(state["most"][worst]),
        others=others,
    )


def _outward(least: float, most: float) -> tuple[float, float]:
    """The next round numbers strictly outside. Targets of one sign keep zero as their limit."""
    longest = max(most - least, 1e-6 * abs(most)) / _STEPS or 1e-9
    decade = 10 ** np.floor(np.log10(longest))
    step = decade * max(size for size in (0.5, 1, 2, 5) if size * decade <= longest)
    low, high = step * (np.ceil(least / step - 1e-6) - 1), step * (np.floor(most / step + 1e-6) + 1)
    return (max(low, 0.0) if least >= 0 else low), (min(high, 0.0) if least < 0 >= most else high)
