"""A spectrum's own error bars, carried through the model."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial

import attrs
import numpy as np
import spectracage as sc
from attrs.validators import ge, instance_of
from spectracage.numerics import AnyArray

from spectracage_uncertainty._propagation import draw_steps, noise_variance, rising_variance

_SAME_SIGMA = 1e-3
_UNKNOWN_ERROR = (
    0.1  # in output scales: what stands for the model's error where there are no labels
)
_NO_ERROR = 1e-12
_NOISELESS = 0.01
_QUIETER = (
    0.9  # below this share of the usual noise, the usual σ itself is more than was calibrated
)


@attrs.frozen(kw_only=True)
class ErrorBars(sc.Indicator):
    """The factor by which a spectrum's error bars raise the expected error, past ``tolerated``.

    With v(σ) the variance that noise σ gives the prediction, and e the usual error, that factor is
    ``√(1 + (v(σ) − v(usual σ)) / e²)``, pooled over outputs. Rows with the usual σ cost nothing.
    ``added_variance`` is v(σ) less the noise that the held-out rows already had.
    It never falls as the error bars grow, also where the model stops responding to more noise.

    Parameters
    ----------
    tolerated
        Up to this factor, error bars widen the interval and leave this risk at zero.
    draws
        The noisy copies of each spectrum that a model is asked about, unless it is linear.

    Notes
    -----
    For a linear model v(σ) is ``Σ σ²W²``. For any other it is the mean squared move over fixed
    noisy copies, which costs about 200 predictions a row. With more features than copies that is an
    estimate, good to about 15%. The verdict adds ``v(σ) − k·v(usual σ)`` where that is positive, k
    being the held-out rows' mean v over that of the usual σ.
    """

    state_version = 2
    portable = True
    role = sc.Role.NOVELTY
    raw = True
    wants = (sc.Need.ERRORS, sc.Need.LINEAR, sc.Need.CLOUD)
    meaning = "its error bars are too large"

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
        return {"usual_error": error, "steps": steps, "unit": _unit(context), **unknown}

    def migrate(self, state: sc.State, version: int) -> sc.State:
        return {**state, "unit": None}  # v(σ) is then measured at σ alone, as it was calibrated

    def risk(self, state: sc.State, batch: sc.Batch) -> AnyArray:
        if (variances := _variances(state, batch)) is None:
            return batch.xp.zeros_like(batch.X[:, 0])
        growth = _growth(state, batch, variances[:, 0] - variances[:, 1])
        return np.maximum(growth - self.tolerated, 0)

    def details(self, state: sc.State, batch: sc.Batch) -> Mapping[str, sc.Array]:
        if (variances := _variances(state, batch)) is None:
            none = batch.xp.zeros_like(batch.prediction)
            both = batch.xp.concat([none[:, None, :]] * 2, axis=1)
            return {"added_variance": none, "noise_variances": both}
        return {"added_variance": _added(state, variances), "noise_variances": variances}

    def findings(self, state: sc.State, batch: sc.Batch) -> Mapping[int, sc.Finding]:
        if (variances := _variances(state, batch)) is None:
            return {}
        growth = _growth(state, batch, _added(state, variances))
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


def _unit(context: sc.FitContext) -> sc.Array:
    """The usual σ, or a small part of a feature's spread where that is zero."""
    usual, spread = context.batch(slice(1)).usual_sigma, context.X.std(axis=0)
    return np.where(usual > 0, usual, np.where(spread > 0, _NOISELESS * spread, 1))


def _variances(state: sc.State, batch: sc.Batch) -> sc.Array | None:
    """v(σ) and v(usual σ) as ``(n, 2, outputs)``: zero where σ is usual, and None if all are."""

    def compute() -> sc.Array | None:
        sigma, usual, correlation = batch.sigma, batch.usual_sigma[None], batch.correlation
        sigma = sigma[:1] if sigma.strides[0] == 0 else sigma
        differs = (np.abs(sigma - usual) > _SAME_SIGMA * usual).any(axis=1)
        if correlation is not None or _was_quieter(state):
            differs[:] = True
        elif not differs.any():
            return None
        count, outputs = batch.prediction.shape
        rows, steps = np.flatnonzero(np.broadcast_to(differs, count)), state["steps"]
        variances = np.zeros((count, 2, outputs))
        measure: Callable[..., sc.Array] = noise_variance
        if state["unit"] is not None and "linear" not in batch.capabilities:
            measure = partial(rising_variance, unit=state["unit"])
        variances[rows, 0] = measure(batch, rows, sigma[differs], correlation, steps)
        variances[rows, 1] = measure(batch, rows, usual, None, steps)
        return variances

    if batch.xp is not np:  # other libraries' rows bring no σ
        return None
    if batch.shared_sigma is batch.usual_sigma and not _was_quieter(state):
        return None
    return batch.once(("error bars", id(state)), compute)


def _was_quieter(state: sc.State) -> bool:
    return bool(min(state["calibrated_noise"].tolist()) < _QUIETER)


def _added(state: sc.State, variances: sc.Array) -> sc.Array:
    own, usual = variances.swapaxes(0, 1)
    return np.asarray(np.maximum(own - state["calibrated_noise"] * usual - state["floor"], 0))


def _growth(state: sc.State, batch: sc.Batch, added: sc.Array) -> sc.Array:
    relative = added / (np.square(batch.output_scale) * state["usual_error"])
    return np.asarray(np.sqrt(1 + np.maximum(relative.mean(axis=1), 0)))
