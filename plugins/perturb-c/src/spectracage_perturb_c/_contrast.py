"""What produced an output: its change along the way from similar spectra that lack it."""

from __future__ import annotations

from collections.abc import Sized
from typing import Any

import attrs
import numpy as np
import spectracage as sc
from attrs.validators import ge, in_, optional

from spectracage_perturb_c import _paths, _references
from spectracage_perturb_c._arguments import (
    check_epsilon,
    check_fwhm,
    is_count,
    output_index,
    warn_and_note,
)
from spectracage_perturb_c._patterns import Patterns, by_patterns
from spectracage_perturb_c._width import choose_epsilon
from spectracage_perturb_c._windows import Windows

_EPSILON = 3.0
#: Fewer for the risk, where each model row costs a whole assessment.
_REFERENCES = {"prediction": 16, "risk": 4}
#: A risk bends sharply wherever another indicator takes the lead, so its paths need more stretches.
_WINDOW_STEPS = {"prediction": 2, "risk": 16}
_PATTERN_STEPS, _GRADIENT_STEPS = 10, 8
#: A gap above this share of the values' total size makes them rough.
_WIDE_GAP = 0.25


def _check_references(_: Any, __: Any, given: Any) -> None:
    if given is not None and not isinstance(given, Sized) and not is_count(given):
        raise sc.ConfigError(f"references must be a count or rows of spectra, got {given!r}.")


@attrs.frozen(kw_only=True, eq=False)
class Contrast(sc.Explainer):
    """Split ``f(x) - mean f(b)`` among the bins, for reference spectra b.

    With windows ``p_m`` that sum to one, ``values[m]`` is the mean over b of
    ``∫ ∇f(b + t(x - b)) · p_m (x - b) dt``, from the model's gradients or by central differences,
    in a few stretches of the path. What these miss is shared out in proportion to their sizes, and
    reported as the array ``gap``, ``(outputs,)``. Other arrays: ``baseline``, the mean ``f(b)``;
    ``error``, the standard error over references; ``references``, ``(r, features)``, and ``used``,
    ``(r, outputs)``, which says for which outputs each one served.

    Parameters
    ----------
    references
        How many to take for each output: the background rows nearest to x among those whose
        output lies on the other side of the median. By default 16; for a risk, 4 of low risk. Or
        the rows themselves.
    output
        Choose references for this output alone, and use them for all. It saves model rows.
    split
        ``"windows"``, or ``"patterns"``: the background's broad patterns, and bands of what they
        leave. That takes about 40 rows a stretch for any number of bins, and adds the array
        ``broad``, the patterns' part of the total. It is the default for a risk.
    steps
        Stretches of each path: 10 with patterns, 8 with gradients, else 2, or 16 for a risk.
    epsilon, fwhm
        The window's width, as for ``PerturbC``. ``epsilon`` is 3 by default.
    refine : bool
        Make the stretches short where the output changes fast.

    Notes
    -----
    A risk is split by patterns because each of its probes costs a whole assessment, and a window
    that cuts into a smooth change looks like a fault of its own. Fourteen principal components of
    the background are fitted to the difference from a reference, robustly, so that a narrow fault
    is left out. What they leave is cut into 24 bands, which are narrow where it is large or
    jagged. Each step along the path is taken one piece at a time, so the values add up exactly. A
    piece's share goes to the bins where that piece is unusual.

    That takes about 1,600 rows. ``split="windows"``, or giving ``epsilon`` or ``fwhm``, probes
    every bin of a risk, at 128 rows each.
    """

    wants = (sc.Need.LINEAR, sc.Need.GRADIENTS)

    references: Any = attrs.field(default=None, validator=_check_references)
    output: int | str | None = None
    split: str | None = attrs.field(default=None, validator=optional(in_(("windows", "patterns"))))
    steps: int | None = attrs.field(default=None, validator=optional([sc.whole_number, ge(1)]))
    epsilon: float | str | None = attrs.field(default=None, validator=check_epsilon)
    fwhm: float | None = attrs.field(default=None, validator=check_fwhm)
    refine: bool = attrs.field(default=True, validator=in_((True, False)))

    def __attrs_post_init__(self) -> None:
        if self.split == "patterns" and (self.epsilon or self.fwhm):
            raise sc.ConfigError('epsilon and fwhm are the width of windows. Set split="windows".')

    def explain(self, model: sc.Model, query: sc.Query) -> sc.Explanation:
        windows = Windows.of(query, choose_epsilon(query, self.epsilon, _EPSILON), self.fwhm)
        prediction = model.predict(query.x[None])[0]
        references, used = self._choose(model, query, len(prediction))
        paths = _paths.Paths(model, query.x, references, used, self.refine)
        parts = self._follow(paths, query, windows)
        weights = used / used.sum(axis=0)
        means = {name: np.einsum("r...o,ro->...o", part, weights) for name, part in parts.items()}
        values = means.pop("values")
        scatter = np.einsum("rfo,ro->fo", np.square(parts["values"] - values), weights)
        _comment(query, values, means, prediction - means["baseline"])
        arrays = means | {"error": np.sqrt(scatter / np.maximum(used.sum(axis=0) - 1, 1))}
        arrays |= {"references": references, "used": used, "segment": windows.segment}
        return sc.Explanation(values, "perturb-c.contrast", arrays, {"label": "contribution"})

    def _choose(self, model: sc.Model, query: sc.Query, outputs: int) -> tuple[sc.Array, sc.Array]:
        """The references, and a mask ``(references, outputs)`` of what each one serves."""
        if isinstance(self.references, Sized):
            rows = _references.reference_rows(self.references, query)
            return rows, np.ones((len(rows), outputs), dtype=bool)
        background, count = _background(query), self.references or _REFERENCES[_kind(query)]
        if query.of == "risk":
            rows = _references.safest_nearby(model, query.x, background, count)
            return rows, np.ones((len(rows), outputs), dtype=bool)
        judged = np.arange(outputs)
        if self.output is not None:
            names = query.output_names or [str(index) for index in judged]
            judged[:] = output_index(self.output, names)
        return _references.across_median(model, query.x, background, count, judged)

    def _follow(self, paths: _paths.Paths, query: sc.Query, windows: Windows) -> _paths.Parts:
        by_default = self.split is None and query.of == "risk" and not (self.epsilon or self.fwhm)
        if by_default or self.split == "patterns":
            patterns = Patterns.of(_background(query), windows.segment)
            return by_patterns(paths, patterns, self.steps or _PATTERN_STEPS)
        if sc.capabilities(paths.model) & set(self.wants):
            return _paths.by_gradients(paths, windows, self.steps or _GRADIENT_STEPS)
        return _paths.by_differences(paths, windows, self.steps or _WINDOW_STEPS[_kind(query)])


def _kind(query: sc.Query) -> str:
    return "risk" if query.of == "risk" else "prediction"


def _background(query: sc.Query) -> sc.Array:
    if query.background is None:
        raise sc.DataError(
            "perturb-c.contrast compares x with other spectra, and there are none. "
            "Give background spectra, or the rows to compare with as references."
        )
    return query.background


def _comment(query: sc.Query, values: sc.Array, means: _paths.Parts, change: sc.Array) -> None:
    size = np.abs(values).sum(axis=0)
    if not size.any():
        warn_and_note(
            query,
            "The output is the same for x and its references, so there is nothing to explain.",
        )
        return
    total = f"{change[0]:+.3g}, the" if len(change) == 1 else "each output's"
    note = f"The values add up to {total} difference from the references"
    worst = float((np.abs(means["gap"][size > 0]) / size[size > 0]).max())
    if worst >= 0.0005:
        note += f", after a gap of {worst:.1%} of their total size was shared out among them"
    if worst > _WIDE_GAP:
        note += ". They are rough: more steps would narrow it"
    if "broad" in means and (means["broad"] * change > np.square(change) / 2).all():
        note += ". Most of it comes from the spectrum's overall shape, not from a few bins"
    query.notes.append(f"{note}.")
