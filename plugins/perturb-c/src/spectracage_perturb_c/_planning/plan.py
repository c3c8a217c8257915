"""The observation planner: from a tolerance to visits, or from noise to an interval."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np
import spectracage as sc
from numpy.typing import ArrayLike

from spectracage_perturb_c._options import is_count, is_positive
from spectracage_perturb_c._planning.noise import PerBin
from spectracage_perturb_c._planning.planner import Planner
from spectracage_perturb_c._planning.results import Plan, Ranking, counted
from spectracage_perturb_c._subject import ask, cage_of
from spectracage_perturb_c._tolerance import Spec, Tolerance

_UNCHECKED = (
    "Only noise is counted: the model's own error was not checked. Give held_out_error, or a cage "
    "fitted with labels."
)


def plan(
    model: object,
    x: Any,
    *,
    sigma: PerBin | None = None,
    tolerance: Spec | None = None,
    relative: str | None = None,
    output: int | str | None = None,
    visits: int | Mapping[Any, int] | None = None,
    floor: PerBin = 0.0,
    instruments: ArrayLike | None = None,
    held_out_error: float | None = None,
    confidence: float = 0.95,
    draws: int = 20_000,
    max_visits: int = 10_000,
    epsilon: float | str | None = None,
    fwhm: float | None = None,
    axis: ArrayLike | None = None,
    background: Any = None,
    seed: int = 0,
    workers: Any = 1,
) -> Plan | Ranking:
    """Find the visits that a tolerance takes or, with no tolerance, the interval that noise gives.

    Either comes from independent Gaussian noise on all bins at once, sent through the model. After
    n visits a bin's noise is ``max(sigma / √n, floor)``; an input off the axis keeps its own.

    Parameters
    ----------
    model : a ``Cage``, or any fitted model
    x : (features,) for a ``Plan``, or (targets, features) for a ``Ranking``
    sigma
        The noise of one visit: a number, ``(features,)``, ``(targets, features)``, or a mapping
        from each instrument to a number or to one for each of its bins.
    tolerance
        ``0.1``, a pair ``(below, above)``, or text such as ``"+15%/-5%"``.
    relative
        Makes the tolerance a share: ``"linear"`` of the output itself; ``"log10"`` or ``"ln"`` of
        the quantity whose logarithm the output is. A percentage needs it.
    output : a name or a number; needed if the model has several
    visits
        Given, they are not sought. A mapping fixes those of the instruments that it names.
    floor : a number, ``(features,)``, or a mapping from instruments
    instruments : (features,) labels; the data's blocks by default
    held_out_error
        The model's own error in this output's units. A cage knows it.
    confidence : the share of noise draws that must meet the tolerance, or fall in the interval
    epsilon, fwhm : the width of the windows for the limits per bin, as for ``PerturbC``
    axis, background, seed, workers : as for ``spectracage.explain``
    """
    if not (visits is None or isinstance(visits, Mapping) or is_count(visits)):
        raise sc.ConfigError(f"visits must be a whole number of at least 1, got {visits!r}.")
    is_zero = np.isscalar(held_out_error) and held_out_error == 0
    if not (held_out_error is None or is_positive(held_out_error) or is_zero):
        raise sc.ConfigError(f"held_out_error must be a number from 0 up, got {held_out_error!r}.")
    per_instrument = isinstance(sigma, Mapping)
    planner = Planner(
        tolerance=None if tolerance is None else Tolerance.parse(tolerance, relative),
        output=output,
        sigma=sigma if per_instrument else None,
        floor=floor,
        visits=visits,
        instruments=instruments,
        confidence=confidence,
        draws=draws,
        max_visits=max_visits,
        epsilon=epsilon,
        fwhm=fwhm,
    )
    shared = {"axis": axis, "background": background, "seed": seed, "workers": workers}
    # A zero tells core that sigma was given, though only the planner can lay it out.
    answer = ask(model, x, planner, sigma=0.0 if per_instrument else sigma, **shared)
    answers, cage = answer.each or (answer,), cage_of(model)
    if cage is not None and held_out_error is None and cage.held_out_error is not None:
        held_out_error = float(cage.held_out_error[answers[0].info["output"]])
    rejections = [None] * len(answers) if cage is None else _rejections(cage.assess(x))
    plans = [
        _judge(_as_plan(one, planner, target, held_out_error), planner, rejection)
        for one, target, rejection in zip(answers, _ids(x, len(answers)), rejections, strict=True)
    ]
    return Ranking(plans) if answer.each else plans[0]


def _ids(x: Any, count: int) -> list[str]:
    if isinstance(x, sc.Dataset):
        return list(map(str, range(count) if x.ids is None else x.ids))
    return list(map(str, x.index if hasattr(x, "columns") else range(count)))


def _rejections(verdict: sc.Verdict) -> list[str | None]:
    return [None if ok else why for ok, why in zip(verdict.accepted, verdict.reasons, strict=True)]


def _as_plan(answer: sc.Explanation, planner: Planner, target: str, error: float | None) -> Plan:
    assert answer.prediction is not None
    info, tail = answer.info, (1 - planner.confidence) / 2
    base = float(answer.prediction[info["output"]])
    low, high = np.quantile(answer.arrays["outputs"], [tail, 1 - tail]).tolist()
    given = None if isinstance(planner.visits, Mapping) else planner.visits or 1
    # Core's note on the probes would count those of every number of visits that was tried.
    notes = answer.notes[:-1] if answer.in_distribution is not None else answer.notes
    return Plan(
        target=target,
        output=answer.output_names[info["output"]],
        prediction=base,
        backwards=info["backwards"],
        visits=info["visits"] if info["backwards"] else given,  # type: ignore[arg-type]
        problem=info["problem"],
        reason=None,
        confidence=planner.confidence,
        interval=(low, high),
        tolerance=None if planner.tolerance is None else str(planner.tolerance),
        allowed=(base - info["below"], base + info["above"]) if planner.tolerance else None,
        coverage=info.get("coverage"),
        coverage_one_fewer=info.get("coverage_one_fewer"),
        held_out_error=error,
        arrays=answer.arrays,
        feature_names=answer.feature_names,
        axis=answer.axis,
        axis_unit=answer.axis_unit,
        model_rows=answer.model_rows,
        notes=(
            *notes,
            _UNCHECKED if error is None else f"The model's own error, {error:.3g}, comes on top.",
        ),
    )


def _judge(found: Plan, planner: Planner, rejection: str | None) -> Plan:
    """Put the gravest problem, if there is one, in the place of the count."""
    low, high = found.allowed or (-np.inf, np.inf)
    room, error = min(found.prediction - low, high - found.prediction), found.held_out_error or 0
    notes = found.notes
    if rejection is not None:
        problem, reason = "rejected", f"The cage rejects this spectrum: {rejection.rstrip('.')}."
    elif error > room:
        problem, notes = "model error", notes[:-1]
        reason = (
            f"The model's own held-out error, {error:.3g}, exceeds the {room:.3g} that the "
            f"tolerance of {found.tolerance} allows. No number of visits makes up for that."
        )
    elif found.problem == "no response":
        problem = found.problem
        reason = "The output does not respond to this noise, so it says nothing about the visits."
    elif found.problem is not None:
        problem = found.problem
        cause = "More visits would be needed: raise max_visits"
        if problem == "floor":
            cause = "The noise that visits do not reduce, such as the floor, is too high"
        reason = (
            f"Even after {counted(planner.max_visits)} only {found.coverage:.1%} of the noise "
            f"draws are within {found.tolerance}. {cause}."
        )
    else:
        return found
    return attrs.evolve(found, visits=None, problem=problem, reason=reason, notes=notes)
