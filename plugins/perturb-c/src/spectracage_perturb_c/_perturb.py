"""PERTURB-c: the response of a model to noise-sized bumps along a spectrum."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np
import spectracage as sc
from attrs.validators import ge, gt, in_, optional

from spectracage_perturb_c import _curves, _slopes
from spectracage_perturb_c._arguments import check_epsilon, check_fwhm, warn_and_note
from spectracage_perturb_c._prober import Prober
from spectracage_perturb_c._tolerance import Spec, Tolerance
from spectracage_perturb_c._width import choose_epsilon
from spectracage_perturb_c._windows import DEFAULT_EPSILON, Windows

CITATION = (
    "PERTURB-c: Correlation Aware Perturbation Explainability for Regression Techniques to "
    "Understand Retrieval Black-boxes"
)

_NODES, _MOST_NODES, _GRID = 4, 100, 65
_DRAWS = {1: 50, 2: 2000}
#: A grid must reach this many σ, in steps of at most one, to stand for the whole Gaussian.
_FULL_SPAN = 3.0
_STEPPED = (
    "The model answers in steps, so a dense grid gave the slopes. Unless it is made of trees or "
    "neighbours, the steps are its rounding: run it in float64, or use a larger sigma."
)
_ROUGH = (
    f"The slopes are rough: their estimated error is over {_slopes.ROUGH:.0%} of their size, and "
    "the true one is larger if the model has steps. Look at tier=2."
)


@attrs.frozen(kw_only=True)
class PerturbC(sc.Explainer):
    """For each centre m, the response ``R(ξ) = f(x + ξ·w_m) - f(x)`` to ``ξ ~ N(0, σ_m²)``.

    ``values`` is ``σ_m · E[ξR] / E[ξ²]``, the change in output per σ. The arrays ``error``,
    ``nonlinearity``, ``draws_needed`` and ``draws_needed_paper`` are ``(features, outputs)`` too.
    ``segment`` numbers the runs of bins that a window stays within.
    Tier 2 adds ``steps``, ``(k,)`` in σ, and ``response`` and its ``gradient`` per σ,
    ``(features, k, outputs)``.

    Parameters
    ----------
    tier : 1 or 2
        Tier 1 gives slopes, and tier 2 whole response curves.
    epsilon
        Twice the window's FWHM, in bins: 4 by default, or ``"fit"`` to take it from the
        correlations of the background.
    fwhm
        The window's FWHM in the units of the axis, in place of ``epsilon``.
    sampling : "quadrature" or "random"
        How the moves are chosen. The paper's method is ``"random"``.
    samples
        Evaluations per bin: by default 4 nodes beside zero, or a grid of 65. If random, 50 or
        2,000.
    noise : "centre" or "own"
        Scale a window by the σ of its centre, or each bin by its own σ.
    span : float
        How far tier 2 reaches, in σ.
    refine
        Let the answers steer the probes: skip straight stretches in tier 2, and use a dense grid
        in tier 1 if the model answers in steps.
    tolerance, relative
        As for ``plan``. Tier 2 then adds ``limit_down`` and ``limit_up``, ``(features, outputs)``:
        the nearest ξ, in the units of x, at which R leaves the tolerance. NaN means beyond the
        range probed.
    accuracy, z
        ``draws_needed`` random draws give a slope to this share, at ``z`` standard errors.
    batch_rows : int
        The most probes in one call of the model, though a bin's are kept together. The default
        suits a processor's cache. Raise it for a model on a GPU, or one that is slow to start.

    Notes
    -----
    **Tier 1.** The window is ``w_m(j) = exp(-16 ln 2 (j - m)² / ε²)``, and the slope is ``A = E[ξR]
    / E[ξ²]``. Quadrature is Gauss-Hermite. With ``δ = R - Aξ``:

    - ``nonlinearity`` is ``ρ = Var(δ) / Var(Aξ)``.
    - ``error`` is a standard error for random draws. For quadrature it is scaled to suit ReLU
      networks, and is cautious for smooth models.
    - ``draws_needed`` is ``Z² E[ξ²δ²] / (α²A²σ⁴)``, where α is ``accuracy``.
    - ``draws_needed_paper`` is the paper's ``Z²ρ / α²``. It treats δ as independent of ξ, and is
      too low for a curved response.

    A model that answers in steps gets a dense grid of 128 rows a bin. Rounding makes steps too, so
    a float32 model needs a σ well above 10⁻⁷ of the spectrum's level. Where the estimated error
    exceeds 2% of the slopes' size, 33 more rows test for the fine steps of a large forest. If there
    are none, a note says that the slopes are rough. A probe that leaves a preprocessing step's
    domain is scaled from a nearer one, and a note counts those.

    **Tier 2** starts with every other step, and takes the rest where a curve bends. A feature
    narrower than a quarter of σ can fall between the steps; raise ``samples`` to see it. ``values``
    comes from the curves, or from quadrature if the steps are more than σ apart. With a ``span``
    under 3 it counts only the moves within the span.

    **Windows** never cross a boundary between ``blocks``, a place where the axis turns back, or a
    gap, which is a step more than three times those around it. An input whose axis value is NaN
    moves alone. A centre whose σ is zero is not probed.

    **Plots.** ``plot()`` takes ``output``, ``contributions`` and ``log``, and in tier 2 also
    ``tolerance`` and ``relative``. ``style="curves"`` stacks the curves of some ``bins``.
    """

    citation = CITATION

    tier: int = attrs.field(default=1, validator=in_((1, 2)))
    epsilon: float | str | None = attrs.field(default=None, validator=check_epsilon)
    fwhm: float | None = attrs.field(default=None, validator=check_fwhm)
    sampling: str = attrs.field(default="quadrature", validator=in_(("quadrature", "random")))
    samples: int | None = attrs.field(default=None, validator=optional([sc.whole_number, ge(4)]))
    noise: str = attrs.field(default="centre", validator=in_(("centre", "own")))
    span: float = attrs.field(default=4.0, validator=[sc.finite_number, gt(0)])
    refine: bool = attrs.field(default=True, validator=in_((True, False)))
    tolerance: Spec | None = None
    relative: str | None = None
    accuracy: float = attrs.field(default=0.1, validator=[sc.finite_number, gt(0)])
    z: float = attrs.field(default=2.0, validator=[sc.finite_number, gt(0)])
    batch_rows: int = attrs.field(default=4096, validator=[sc.whole_number, ge(1)])

    def __attrs_post_init__(self) -> None:
        if self.tolerance is not None:
            Tolerance.parse(self.tolerance, self.relative)
            if self.tier == 1:
                raise sc.ConfigError("Limits for a tolerance come from whole curves. Set tier=2.")
        if (self.tier, self.sampling) == (1, "quadrature") and (self.samples or 0) > _MOST_NODES:
            raise sc.ConfigError(
                f"Quadrature takes at most {_MOST_NODES} samples, got {self.samples}. "
                'For more, set sampling="random" or tier=2.'
            )

    def explain(self, model: sc.Model, query: sc.Query) -> sc.Explanation:
        sigma = query.sigma
        if not sigma.any():
            raise sc.DataError("sigma is zero for every feature, so nothing can be perturbed.")
        sc.require_memory(
            32.0 * len(sigma) * (self.samples or 0), "The probes", "use fewer samples"
        )
        epsilon = choose_epsilon(query, self.epsilon, DEFAULT_EPSILON)
        by_centre, by_bin = (
            (sigma, None) if self.noise == "centre" else (np.ones(len(sigma)), sigma)
        )
        windows = Windows.of(query, epsilon, self.fwhm)
        prober = Prober(model, query.x, windows, by_centre, by_bin, self.batch_rows)
        info: dict[str, Any] = {"label": "change per σ", "sampling": self.sampling}
        info |= {"epsilon": epsilon} if self.fwhm is None else {"fwhm": self.fwhm}
        arrays = {"segment": windows.segment}

        if self.tier == 2:
            slopes, base, curves = self._curves(prober, query)
            arrays |= curves
            if self.tolerance is not None:
                tolerance = Tolerance.parse(self.tolerance, self.relative)
                arrays |= _limits(arrays, tolerance, base, query)
                info["tolerance"] = str(tolerance)
        elif self.sampling == "random":
            draws = self._draws(prober, query.rng)
            slopes = _slopes.from_draws(draws, prober.respond(draws)[1])
        else:
            slopes, stepped = _slopes.by_quadrature(prober, self.samples or _NODES, self.refine)
            if stepped and self.refine:
                query.notes.append(_STEPPED)
            elif stepped:
                warn_and_note(query, "The model answers in steps: few nodes give rough slopes.")
            elif slopes.rough:
                query.notes.append(_ROUGH)
        _warn_if_flat(slopes, query)
        arrays |= slopes.arrays(self.accuracy, self.z)
        kind = "perturb-c.slopes" if self.tier == 1 else "perturb-c.map"
        return sc.Explanation(slopes.slope, kind, arrays, info, sigma=sigma)

    def _draws(self, prober: Prober, rng: np.random.Generator) -> sc.Array:
        return rng.standard_normal((len(prober.x), self.samples or _DRAWS[self.tier]))

    def _curves(
        self, prober: Prober, query: sc.Query
    ) -> tuple[_slopes.Slopes, sc.Array, dict[str, sc.Array]]:
        half = (_GRID if self.sampling == "random" else self.samples or _GRID) // 2
        steps = np.arange(-half, half + 1) * (self.span / half)
        if self.sampling == "random":
            draws = np.sort(self._draws(prober, query.rng), axis=1)
            base, responses = prober.respond(draws)
            slopes = _slopes.from_draws(draws, responses)
            curves = _curves.resample(draws, responses, steps)
        else:
            base, curves = _curves.trace(prober, steps, self.refine)
            if self.span > half:
                slopes, _ = _slopes.by_quadrature(prober, _NODES, self.refine)
            else:
                slopes = _slopes.on_grid(steps, curves)
                if self.span < _FULL_SPAN:
                    query.notes.append(f"The slopes count only moves within ±{self.span:g} σ.")
        gradient = np.gradient(curves, self.span / half, axis=1)
        return slopes, base, {"steps": steps, "response": curves, "gradient": gradient}


def _limits(
    arrays: dict[str, sc.Array], tolerance: Tolerance, base: sc.Array, query: sc.Query
) -> dict[str, sc.Array]:
    below, above = tolerance.around(base)
    down, up = _curves.limits(arrays["steps"], arrays["response"], below, above)
    if free := int((np.isnan(down) & np.isnan(up)).all(axis=1).sum()):
        query.notes.append(
            f"For {free} of {len(down)} bins the limits of {tolerance} are beyond the range probed."
        )
    sigma = query.sigma[:, None]
    return {"limit_down": down * sigma, "limit_up": up * sigma, "below": below, "above": above}


def _warn_if_flat(slopes: _slopes.Slopes, query: sc.Query) -> None:
    if slopes.slope[0].all():  # the usual case, at a fraction of the cost
        return
    flat = np.asarray(~(slopes.slope.any(axis=0) | slopes.scatter.any(axis=0)))
    if flat.any():
        names = query.output_names or [str(index) for index in range(len(flat))]
        which = ", ".join(np.array(names)[flat][:5])
        warn_and_note(
            query,
            f"Output {which} did not respond to any probe, so its zeros say nothing about which "
            "bins matter. A piecewise-constant model, such as a forest, is flat between its "
            'splits: use a larger sigma, or the explainer "perturb-c.contrast".',
        )
