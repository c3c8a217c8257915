"""Whether a model that the user fitted is the one that the cage was calibrated for."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from spectracage._assess.indicators import FittedIndicators
from spectracage._assess.parts import Parts
from spectracage._base.errors import ModelError
from spectracage._contracts.adapt import predict
from spectracage._data.dataset import Array, Dataset

_NOTICEABLE = 0.01  # of a target's spread: far above the rounding of a single-precision network
_FEW_ROWS, _MOST_ROWS = 8, 2000

UNSTEADY = (
    "The model's prediction for a spectrum changes from call to call, or with the other rows of "
    "its batch, and so will the verdicts. Seed it, and scale with the training rows' statistics."
)


def gap(now: Array, then: Array, spread: Array) -> float:
    """The largest difference, in units of each target's spread or of a tenth of the prediction."""
    return float((np.abs(now - then) / np.maximum(spread, np.abs(then) / 10)).max())


def take_witness(panel: FittedIndicators, background: Array) -> Array | None:
    """The prediction for the first row, or None if it is another in the company of more rows."""
    with suppress(Exception):  # a model that needs company may fail in any way without it
        alone, batched = (predict(panel.model, background[:rows])[:1] for rows in (1, _FEW_ROWS))
        if gap(alone, batched, panel.metric.spread) <= _NOTICEABLE:
            return alone.copy()
    return None


def require_unchanged(parts: Parts) -> None:
    """A model that fails outright is left to the caller, who rejects its rows with the reason."""
    moved, panel = 0.0, parts.panel
    if parts.witness is not None:
        with suppress(Exception):
            now = predict(panel.model, parts.background[:1])
            moved = gap(now, parts.witness, panel.metric.spread)
    if _NOTICEABLE < moved < np.inf:
        raise ModelError(
            "The model has changed since the cage was fitted: its prediction for a training row "
            f"has moved by {moved:.2g} of the targets' spread. Fit the cage again, and give it a "
            "copy of a model that you go on training."
        )


def unlike_its_refits(parts: Parts, data: Dataset) -> str:
    """A note if the model errs far more on its training rows than refits that left them out."""
    rows, held_out = data[:: -(-len(data) // _MOST_ROWS)], parts.reference.residual_rms
    if rows.y is None or held_out is None:
        return ""
    own = np.sqrt(np.square(predict(parts.panel.model, rows.X) - rows.y).mean(axis=0))
    excess = (own - 2 * held_out) / parts.panel.metric.spread
    worst = int(excess.argmax())
    if excess[worst] <= _NOTICEABLE:
        return ""
    return (
        f"The model errs by {own[worst]:.3g} on {parts.schema.target_names[worst]}, but the refits "
        f"that calibrate the cage err by {held_out[worst]:.3g}, so risks and intervals do not "
        "describe it. Give data with the rows, target order and units that it was trained on."
    )
