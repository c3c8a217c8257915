"""The planner's work on one spectrum, as an explainer, so that core checks what goes in and out."""

from __future__ import annotations

from typing import Any, ClassVar

import attrs
import numpy as np
import spectracage as sc
from numpy.typing import ArrayLike
from spectracage.numerics import in_feature_order

from spectracage_perturb_c import _curves, _options
from spectracage_perturb_c._planning.noise import Noise, PerBin
from spectracage_perturb_c._planning.results import LIMIT_SPAN
from spectracage_perturb_c._planning.visits import Trials, fewest_visits, overshoot
from spectracage_perturb_c._prober import Prober
from spectracage_perturb_c._tolerance import Tolerance
from spectracage_perturb_c._width import choose_epsilon
from spectracage_perturb_c._windows import DEFAULT_EPSILON, Windows

#: In σ of one visit. Close together near zero, where the limits of a long campaign lie.
_LIMIT_STEPS = LIMIT_SPAN * np.linspace(-1, 1, 49) ** 3
_TWO_SIGMA = np.array([-2.0, -1.0, 1.0, 2.0])
_ONE_SIGMA = np.array([-1.0, 1.0])


@attrs.frozen(kw_only=True, eq=False)
class Planner:
    """See ``plan``. ``sigma`` is set here only if it is per instrument."""

    api_version: ClassVar[int] = 1

    tolerance: Tolerance | None
    output: int | str | None
    sigma: PerBin | None
    floor: PerBin
    visits: PerBin | None
    instruments: ArrayLike | None
    confidence: float = attrs.field(validator=_options.share)
    draws: int = attrs.field(validator=_options.at_least(100))
    max_visits: int = attrs.field(validator=_options.at_least(1))
    epsilon: float | str | None = attrs.field(default=None, validator=_options.width)
    fwhm: float | None = attrs.field(default=None, validator=_options.sole_width)

    def __attrs_post_init__(self) -> None:
        if self.draws * (1 - self.confidence) < 5:
            raise sc.ConfigError(
                f"{self.draws:,} draws cannot show a confidence of {self.confidence:g}. "
                f"Raise draws to at least {np.ceil(5 / (1 - self.confidence)):,.0f}."
            )

    def explain(self, model: sc.Model, query: sc.Query) -> sc.Explanation:
        sc.require_memory(300.0 * self.draws, f"{self.draws:,} draws", "ask for fewer")
        output = _options.output_index(self.output, query.output_names)
        instruments = self._instruments(query)
        noise = Noise.of(query, instruments, self.sigma, self.floor, self.visits)
        if instruments is not None:
            query = attrs.evolve(query, blocks=instruments)
        windows = Windows.of(query, choose_epsilon(query, self.epsilon, DEFAULT_EPSILON), self.fwhm)
        trials = Trials(model, query.x, output, noise, self.draws, int(query.rng.integers(2**63)))
        prediction = model.predict(query.x[None])[0]
        base = prediction[output]
        backwards = self.tolerance is not None and bool(np.isnan(noise.fixed).any())
        info: dict[str, Any] = {"output": output, "backwards": backwards, "problem": None}
        arrays: dict[str, sc.Array] = {}
        visits = 1

        if self.tolerance is not None:
            below, above = (float(side[output]) for side in self.tolerance.around(prediction))
            if not below > 0:
                raise sc.ConfigError(
                    "The prediction is zero, so a share of it leaves no room. Give the tolerance "
                    "in the output's units, without relative."
                )

            def used(visits: int) -> sc.Array:
                return overshoot(trials.outputs(visits) - base, below, above)

            def excess(visits: int) -> float:
                return float(np.quantile(used(visits), self.confidence, method="inverted_cdf"))

            if backwards:
                needed = fewest_visits(excess, self.max_visits)
                visits = needed or self.max_visits
                if needed is None:
                    info["problem"] = "floor" if excess(10**18) > 1 else "too many visits"
                elif needed > 1:
                    info["coverage_one_fewer"] = float((used(needed - 1) <= 1).mean())
            info |= {"below": below, "above": above, "coverage": float((used(visits) <= 1).mean())}
            arrays |= _limits(Prober(model, query.x, windows, noise.after(1)), output, below, above)

        if not np.ptp(trials.outputs(1)) > 1e-14 * abs(base):
            info["problem"] = "no response"
        elif _wavers(model, query.x, noise.after(1), output, base) > 0.1 * trials.outputs(1).std():
            _options.caution_unsteady(query)
        sigma = noise.after(visits)
        swings = Prober(model, query.x, windows, sigma).respond(_TWO_SIGMA)[1][..., output]
        alone = Prober(model, query.x, Windows.single(len(sigma)), sigma).respond(_ONE_SIGMA)[1]
        arrays |= {
            "sigma_single": noise.after(1),
            "sigma": sigma,
            "segment": windows.segment,
            "rise": swings.max(axis=1, initial=0),
            "fall": -swings.min(axis=1, initial=0),
            "variance": np.square(alone[..., output]).mean(axis=1),
            "drop_cost": _drop_cost(model, query, windows.segment, sigma)[:, output],
            "outputs": trials.outputs(visits),
        }
        if instruments is not None:
            arrays["instruments"] = instruments
        return sc.Explanation(alone[:, 1], "plan", arrays, info | {"visits": visits})

    def _instruments(self, query: sc.Query) -> sc.Array | None:
        given = in_feature_order(self.instruments, query.feature_names)
        labels = query.blocks if given is None else np.asarray(given)
        if labels is not None and labels.shape != query.x.shape:
            raise sc.DataError(
                f"instruments must hold one label for each of the {len(query.x)} bins, "
                f"got shape {labels.shape}."
            )
        return None if labels is None else labels.astype(str)


def _wavers(model: sc.Model, x: sc.Array, sigma: sc.Array, output: int, base: float) -> float:
    """How far the output for x strays when it is asked for again, among other rows."""
    again = model.predict(x + np.outer([0, 0, 0, 0, 2, 4], sigma))[:4, output]
    return float(np.abs(again - base).max())


def _limits(prober: Prober, output: int, below: float, above: float) -> dict[str, sc.Array]:
    curves = prober.respond(_LIMIT_STEPS)[1][..., [output]]
    down, up = _curves.limits(_LIMIT_STEPS, curves, below, above)
    scale = prober.centre_scale
    return {"limit_down": down[:, 0] * scale, "limit_up": up[:, 0] * scale}


def _drop_cost(model: sc.Model, query: sc.Query, segment: sc.Array, sigma: sc.Array) -> sc.Array:
    """The rms change of each output when a bin is filled in from its noisy neighbours.

    The fill is linear between the two, or a copy of the only one. With none, the cost is NaN.
    """
    x, bins = query.x, np.arange(len(query.x))
    joined = segment[1:] == segment[:-1]
    left, right = bins - np.r_[False, joined], bins + np.r_[joined, False]
    at = bins.astype(float) if query.axis is None else query.axis
    reach = at[right] - at[left]
    share = np.divide(at - at[left], reach, out=np.full(len(x), 0.5), where=np.abs(reach) > 0)
    share = np.where(left == bins, 1, np.where(right == bins, 0, share))
    bias = (1 - share) * x[left] + share * x[right] - x
    scatter = np.sqrt(np.square([(1 - share) * sigma[left], share * sigma[right], sigma]).sum(0))
    prober = Prober(model, x, Windows.single(len(x)), (left != right).astype(float))
    _, changes = prober.respond(bias[:, None] + scatter[:, None] * _ONE_SIGMA)
    return np.where((left != right)[:, None], np.sqrt(np.square(changes).mean(axis=1)), np.nan)
