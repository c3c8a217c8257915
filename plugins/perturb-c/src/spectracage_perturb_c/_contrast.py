"""What produced an output: its change along the way from similar spectra that lack it."""

from __future__ import annotations

from collections.abc import Sized
from typing import Any, ClassVar

import attrs
import numpy as np
import spectracage as sc
from spectracage.numerics import spread

from spectracage_perturb_c import _options
from spectracage_perturb_c._prober import Prober
from spectracage_perturb_c._width import choose_epsilon
from spectracage_perturb_c._windows import Windows, chunks

_EPSILON = 3.0
#: Fewer for the risk, where each model row costs a whole assessment.
_REFERENCES = {"prediction": 16, "risk": 4}
#: A risk bends sharply wherever another indicator takes the lead, so its paths need more stretches.
_STEPS, _MOST_RISK_STEPS, _RISK_PROBES = 2, 16, 2**15
_SURVEY_ROWS = 200
_PATH = np.linspace(0, 1, 17)
_SIDES = np.array([-0.5, 0.5])
#: A gap above this share of the values' total size makes them rough.
_WIDE_GAP = 0.25


def _check_references(_: Any, __: Any, given: Any) -> None:
    if given is not None and not isinstance(given, Sized) and not _options.is_count(given):
        raise sc.ConfigError(f"references must be a count or rows of spectra, got {given!r}.")


def reference_rows(given: Any, query: sc.Query) -> sc.Array:
    """The user's references as ``(rows, features)``, with named columns in the order of x's."""
    if hasattr(given, "to_frame") and np.ndim(given) == 1:
        given = given.to_frame().T
    if not isinstance(given, sc.Dataset):
        try:
            given = sc.Dataset(given if np.ndim(given) == 2 else np.atleast_2d(given))
        except (ValueError, sc.DataError) as error:
            raise sc.DataError(f"references must be a count or rows of spectra: {error}") from None
    rows, theirs, ours = given.X, given.feature_names, query.feature_names
    if rows.shape[1] != len(query.x) or not len(rows) or not np.isfinite(rows).all():
        raise sc.DataError(
            f"references must be finite spectra of {len(query.x)} features, like x, "
            f"got shape {rows.shape} with {(~np.isfinite(rows)).sum()} missing values."
        )
    if theirs is None or ours is None:
        return np.asarray(rows)
    places = {name: place for place, name in enumerate(theirs)}
    if missing := [name for name in ours if name not in places]:
        raise sc.DataError(f"references lack the feature {missing[0]!r}. Name them as x's are.")
    return np.asarray(rows[:, [places[name] for name in ours]])


@attrs.frozen(kw_only=True, eq=False)
class Contrast:
    """Split ``f(x) - mean f(b)`` among windows, for reference spectra b.

    With windows ``p_m`` that sum to one, ``values[m]`` is the mean over b of
    ``∫ ∇f(b + t(x - b)) · p_m (x - b) dt``, by central differences in a few stretches of the
    path. What these miss of a stretch's change is shared out in proportion to their sizes, and
    reported as the array ``gap``, ``(outputs,)``. Other arrays: ``baseline``, the mean ``f(b)``;
    ``error``, the standard error over references; ``references``, ``(r, features)``, and ``used``,
    ``(r, outputs)``, which says for which outputs each one served.

    Parameters
    ----------
    references
        How many to take for each output: the background rows nearest to x among those whose
        output lies on the other side of the median. By default 16, or 4 for a risk. Or the rows
        themselves.
    output
        Choose references for this output alone, and use them for all. It saves model rows.
    steps
        Stretches of each path: 2 by default, and for a risk 16, or fewer past 256 features.
    epsilon, fwhm : the window's width, as for ``PerturbC``; ``epsilon`` is 3 by default
    refine : make the stretches short where the output changes fast
    """

    api_version: ClassVar[int] = 1

    references: Any = attrs.field(default=None, validator=_check_references)
    output: int | str | None = None
    steps: int | None = attrs.field(default=None, validator=_options.at_least(1))
    epsilon: float | str | None = attrs.field(default=None, validator=_options.width)
    fwhm: float | None = attrs.field(default=None, validator=_options.sole_width)
    refine: bool = attrs.field(default=True, validator=_options.one_of(True, False))

    def explain(self, model: sc.Model, query: sc.Query) -> sc.Explanation:
        windows = Windows.of(query, choose_epsilon(query, self.epsilon, _EPSILON), self.fwhm)
        prediction = model.predict(query.x[None])[0]
        references, used = self._choose(model, query, prediction)
        weights = used / used.sum(axis=0)
        values, squares = np.zeros((2, len(query.x), len(prediction)))
        baseline, gap = np.zeros((2, len(prediction)))
        edges = np.linspace(0, 1, (self.steps or _usual_steps(query)) + 1)
        for done, (reference, weight) in enumerate(zip(references, weights, strict=True), 1):
            start, shares, missed = self._integrate(
                model, query.x, reference, windows, edges, weight > 0
            )
            values += weight * shares
            squares += weight * np.square(shares)
            baseline += weight * start
            gap += weight * missed
            sc.progress("Following paths", done, len(references))
        variance = np.maximum(squares - np.square(values), 0) / np.maximum(used.sum(axis=0) - 1, 1)
        _comment(query, values, gap, prediction - baseline)
        arrays = {"error": np.sqrt(variance), "baseline": baseline, "gap": gap}
        arrays |= {"references": references, "used": used, "segment": windows.segment}
        return sc.Explanation(values, "perturb-c.contrast", arrays, {"label": "contribution"})

    def _choose(
        self, model: sc.Model, query: sc.Query, prediction: sc.Array
    ) -> tuple[sc.Array, sc.Array]:
        """The references, and a mask ``(references, outputs)`` of what each one serves."""
        if isinstance(self.references, Sized):
            rows = reference_rows(self.references, query)
            return rows, np.ones((len(rows), len(prediction)), dtype=bool)
        if query.background is None:
            raise sc.DataError(
                "perturb-c.contrast compares x with other spectra, and there are none. "
                "Give background spectra, or the rows to compare with as references."
            )
        judged = np.arange(len(prediction))
        if self.output is not None:
            names = query.output_names or [str(index) for index in judged]
            judged[:] = _options.output_index(self.output, names)
        count = self.references or _REFERENCES[query.of]
        return _nearest_across_median(model, query.x, query.background, count, judged)

    def _integrate(
        self,
        model: sc.Model,
        x: sc.Array,
        start: sc.Array,
        windows: Windows,
        edges: sc.Array,
        serves: sc.Array,
    ) -> tuple[sc.Array, sc.Array, sc.Array]:
        """``f(start)``, each window's share of ``f(x) - f(start)``, and the gap that was closed."""
        way = x - start
        if self.refine and len(edges) > 2:
            edges = _even_change(edges, model.predict(start + _PATH[:, None] * way)[:, serves])
        at_edges = model.predict(np.vstack([start + edges[:-1, None] * way, x]))
        shares, gap = np.zeros((len(x), len(serves))), np.zeros(len(serves))
        for low, high, change in zip(edges, edges[1:], np.diff(at_edges, axis=0), strict=False):
            middle, move = start + (low + high) / 2 * way, (high - low) * way
            found = _differences(model, middle, windows, move / windows.total)
            missed, size = change - found.sum(axis=0), np.abs(found)
            # A step of the model may fall between the probes. Wider ones span the whole stretch,
            # and failing those only the move itself is known.
            if self.refine and (serves & (missed != 0) & ~size.any(axis=0)).any():
                wide = np.abs(_differences(model, middle, windows, 1.01 * move))
                size = np.where(size.any(axis=0), size, wide)
            size = np.where(size.any(axis=0), size, np.abs(move)[:, None])
            shares += found + missed * size / np.maximum(size.sum(axis=0), np.finfo(float).tiny)
            gap += missed
        return at_edges[0], shares, gap


def _usual_steps(query: sc.Query) -> int:
    affordable = _RISK_PROBES // (2 * _REFERENCES["risk"] * len(query.x))
    return min(max(affordable, _STEPS), _MOST_RISK_STEPS) if query.of == "risk" else _STEPS


def _differences(model: sc.Model, point: sc.Array, windows: Windows, move: sc.Array) -> sc.Array:
    """``f(point + w_m·move / 2) - f(point - w_m·move / 2)``, as ``(features, outputs)``."""
    _, sides = Prober(model, point, windows, np.ones(len(point)), move).respond(_SIDES)
    return np.asarray(sides[:, 1] - sides[:, 0])


def _nearest_across_median(
    model: sc.Model, x: sc.Array, background: sc.Array, count: int, judged: sc.Array
) -> tuple[sc.Array, sc.Array]:
    """For each output, the nearest rows whose ``judged`` output is across the median from x's."""
    survey = background[:: -(-len(background) // _SURVEY_ROWS)]
    outputs, scale = model.predict(np.vstack([x, survey]))[:, judged], spread(survey)
    median = np.median(outputs[1:], axis=0)
    side = np.where(outputs[0] >= median, 1, -1)
    distance = np.concatenate(
        [
            np.square((background[part] - x) / scale).sum(axis=1)
            for part in chunks(*background.shape)
        ]
    )
    order = np.argsort(np.where(distance > 0, distance, np.inf), kind="stable")
    across = np.zeros((0, len(judged)), dtype=bool)
    while len(across) < len(order) and across.sum(axis=0).min() < count:
        rows = order[len(across) : len(across) + 4 * count]
        outputs = model.predict(background[rows])[:, judged]
        across = np.vstack([across, side * (outputs - median) <= 0])
    across[:, ~across.any(axis=0)] = True  # rounding can exclude every row of a constant output
    used = across & (across.cumsum(axis=0) <= count)
    kept = np.flatnonzero(used.any(axis=1))
    return background[order[kept]], used[kept]


def _even_change(edges: sc.Array, outputs: sc.Array) -> sc.Array:
    """Move the edges so that each stretch holds about as much of the outputs' travel."""
    travel = np.abs(np.diff(outputs, axis=0))
    travel = (travel / np.maximum(travel.sum(axis=0), np.finfo(float).tiny)).mean(axis=1)
    covered = np.concatenate([[0], np.cumsum(travel + 0.1 / len(travel))])
    return np.asarray(np.interp(edges, covered / covered[-1], _PATH))


def _comment(query: sc.Query, values: sc.Array, gap: sc.Array, change: sc.Array) -> None:
    size = np.abs(values).sum(axis=0)
    if not size.any():
        _options.caution(
            query,
            "The output is the same for x and its references, so there is nothing to explain.",
        )
        return
    worst = float((np.abs(gap[size > 0]) / size[size > 0]).max())
    total = f"{change[0]:+.3g}, the" if len(change) == 1 else "each output's"
    rough = " They are rough: more steps would narrow it." if worst > _WIDE_GAP else ""
    query.notes.append(
        f"The values add up to {total} difference from the references, after a gap of "
        f"{worst:.1%} of their total size was shared out among them.{rough}"
    )
