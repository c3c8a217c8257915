"""A spectrum's own error bars, carried through the model."""

from __future__ import annotations

from collections.abc import Mapping
from typing import ClassVar

import attrs
import numpy as np
import spectracage as sc
from attrs.validators import ge, instance_of

from spectracage_uncertainty._propagation import draw_steps, noise_variance

_SAME_SIGMA = 1e-3
_UNKNOWN_ERROR = (
    0.1  # in output scales: what stands for the model's error where there are no labels
)
_NO_ERROR = 1e-12
_QUIETER = (
    0.9  # below this share of the usual noise, the usual σ itself is more than was calibrated
)


@attrs.frozen(kw_only=True)
class ErrorBars:
    """The factor by which a spectrum's error bars raise the expected error, past ``tolerated``.

    With v(σ) the variance that noise σ gives the prediction, and e the usual error, that factor is
    ``√(1 + (v(σ) − v(usual σ)) / e²)``, pooled over outputs. Rows with the usual σ cost nothing.
    ``added_variance`` is v(σ) less the noise that the calibration rows already had.

    Parameters
    ----------
    tolerated
        Up to this factor, error bars widen the interval and leave this risk at zero.
    draws
        The noisy copies of each spectrum that a model is asked about, unless it is linear.
    """

    api_version: ClassVar[int] = 1
    role: ClassVar[str] = "novelty"
    raw: ClassVar[bool] = True
    wants: ClassVar[tuple[str, ...]] = ("errors", "linear", "cloud")
    meaning: ClassVar[str] = "its error bars are too large"

    tolerated: float = attrs.field(default=1.5, converter=float, validator=ge(1))
    draws: int = attrs.field(default=96, validator=[instance_of(int), ge(2)])

    def fit(self, context: sc.FitContext) -> sc.State:
        error = np.full(len(context.target_names), _UNKNOWN_ERROR**2)
        if "errors" in context.capabilities:
            held = context.held_out
            misses = (held.y - held.prediction) / context.metric.output_scale(held.prediction)
            error = np.maximum(np.square(misses).mean(axis=0), _NO_ERROR)
        steps = draw_steps(self.draws, context.X.shape[1], context.rng)
        unknown = {"calibrated_noise": np.ones_like(error), "floor": np.zeros_like(error)}
        return {"usual_error": error, "steps": steps, **unknown}

    def risk(self, state: sc.State, batch: sc.Batch) -> sc.Array:
        own, usual = self._variances(state, batch).swapaxes(0, 1)
        return np.maximum(_growth(state, batch, own - usual) - self.tolerated, 0)

    def details(self, state: sc.State, batch: sc.Batch) -> Mapping[str, sc.Array]:
        return {
            "added_variance": self._added(state, batch),
            "noise_variances": self._variances(state, batch),
        }

    def findings(self, state: sc.State, batch: sc.Batch) -> Mapping[int, sc.Finding]:
        growth = _growth(state, batch, self._added(state, batch))
        template = (
            "its error bars raise the expected error {times:,.1f} times; "
            "measure for longer, or average repeats"
        )
        return {
            row: sc.Finding.of("large-error-bars", template, times=float(growth[row]))
            for row in np.flatnonzero(growth > self.tolerated).tolist()
        }

    def calibrate(self, state: sc.State, held_out: sc.HeldOut) -> sc.State:
        """Learn how much noise the held-out errors hold, as a multiple of the usual."""
        variances = held_out.details["noise_variances"]
        own, usual = variances.sum(axis=0)
        ratio = np.divide(own, usual, out=np.ones_like(own), where=usual > 0)
        share = variances.any(axis=(1, 2)).mean()  # the others have the usual σ
        floor = np.where(usual > 0, 0, own / len(variances))  # where the usual σ is zero
        return {**state, "calibrated_noise": 1 + share * (ratio - 1), "floor": floor}

    def _added(self, state: sc.State, batch: sc.Batch) -> sc.Array:
        own, usual = self._variances(state, batch).swapaxes(0, 1)
        return np.asarray(np.maximum(own - state["calibrated_noise"] * usual - state["floor"], 0))

    def _variances(self, state: sc.State, batch: sc.Batch) -> sc.Array:
        """v(σ) and v(usual σ), ``(n, 2, outputs)``. Both are left at zero where σ is the usual."""

        def compute() -> sc.Array:
            count, outputs = batch.prediction.shape
            variances, usual = np.zeros((count, 2, outputs)), batch.usual_sigma[None]
            sigma = batch.sigma[:1] if batch.sigma.strides[0] == 0 else batch.sigma
            differs = (np.abs(sigma - usual) > _SAME_SIGMA * usual).any(axis=1)
            differs |= batch.correlation is not None or state["calibrated_noise"].min() < _QUIETER
            if differs.any():
                rows, steps = np.flatnonzero(np.broadcast_to(differs, count)), state["steps"]
                variances[rows, 0] = noise_variance(
                    batch, rows, sigma[differs], batch.correlation, steps
                )
                variances[rows, 1] = noise_variance(batch, rows, usual, None, steps)
            return variances

        return batch.once(("error bars", id(state)), compute)


def _growth(state: sc.State, batch: sc.Batch, added: sc.Array) -> sc.Array:
    if not added.any():
        return np.ones(len(added))
    relative = added / (np.square(batch.output_scale) * state["usual_error"])
    return np.asarray(np.sqrt(1 + np.maximum(relative.mean(axis=1), 0)))
