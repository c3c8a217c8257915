"""The risk, from every fault's size and estimated effect. Nothing here branches on the data."""

from __future__ import annotations

from typing import Any

import numpy as np
import spectracage as sc
from spectracage import Array
from spectracage.numerics import AnyArray, may_hold

from spectracage_diagnosis._arrays import largest, stacked
from spectracage_diagnosis._examiner import GROSS, OVERALL, Examiner
from spectracage_diagnosis._fault import Estimate, Fault
from spectracage_diagnosis._ordinary import LEADING, Look, Ordinary

#: Risks: up to 1 is ordinary, and from here a fault is harmful.
HARMFUL = 2.0
_LEFT = np.array([[0.8], [1.1]])  # scores of the distances that a fault must bring a row under
_CLOSE = 0.85  # of what the best fault explains: with this much, another may be the true one
_PLAIN = 2.0  # the same for noise, which any rough fault resembles
_FAINT = 0.03  # the same for an elusive fault, whose shape explains little of a large one
_SLACK = 1.1  # what a fault explains is only estimated
_FEW_ALARMS = 0.25
_LINEAR = ("tests", "effects")  # the entries of a fault's state that the pull is multiplied by


class Screen:
    """Scores rows by those of an examiner's faults that are portable.

    Arrays here have a row for each fault and a column for each spectrum. The faults that are
    fitted as shapes come first. ``projection`` does all the linear work on the raw features.
    """

    def __init__(self, examiner: Examiner, features: int) -> None:
        ordinary, listed = examiner.ordinary, list(examiner.faults.values())
        kept = [place for place, (fault, _) in enumerate(listed) if fault.portable]
        kept.sort(key=lambda place: not listed[place][0].profile)
        self.ordinary = ordinary
        self._faults = [listed[place] for place in kept]
        self._shaped = [one for one in self._faults if one[0].profile]

        signs = [*range(OVERALL), *(OVERALL + place for place in kept)]
        self._usual = examiner.usual[signs, None]
        self._reach = examiner.alarm[signs, None] - self._usual
        self._gross, self._left = (
            np.expm1(self._usual[:OVERALL] + level * self._reach[:OVERALL])
            for level in (GROSS, _LEFT)
        )
        self._smooth = _column([fault.profile == "smooth" for fault, _ in self._shaped], bool)
        self._has_shape = _column([bool(fault.profile) for fault, _ in self._faults])
        self._alarming = examiner.alarm[signs[OVERALL:], None] ** 2  # drops, in the usual noise
        self._usual_distance = float(np.expm1(examiner.usual[0]))
        self._leverage = _column([state["leverage"] for _, state in self._faults])
        self._removed = _column([state.get("removed", False) for _, state in self._faults])
        self._scaled = _column(["inner" in state for _, state in self._faults], bool)
        faults, inner = (
            [one for one, _ in self._faults],
            [own.get("inner", 0) for _, own in self._faults],
        )
        # What each fault claims of the two distances, and then of what each other one explains.
        claims = [[_SLACK] * len(faults), [_SLACK * share for share in inner]]
        claims += [[_mimicry(fault, rival) for rival in faults] for fault in faults]
        self._claims = np.array(claims)[:, :, None]

        tests = [state[key] for _, state in self._faults for key in _LINEAR if key in state]
        self._parts = np.vstack([ordinary.mean, ordinary.loadings])
        self._columns, start = {}, len(self._parts)
        for test in tests:
            self._columns[id(test)] = slice(start, start := start + test.shape[1])
        pulls = [_pull(ordinary, test) for test in tests]
        weights = np.column_stack([np.zeros(len(ordinary.grid)), ordinary.projector, *pulls])
        self.projection = ordinary.grid.placed(weights, features)
        self._offset = (np.arange(start) == 0) - ordinary.mean @ weights

    def look(self, batch: sc.Batch, rows: Any) -> Look:
        """At some rows that have the usual σ."""
        X, product = batch.X[rows, ...], batch.project(self.projection)[rows, ...]
        return _ProjectedLook(
            self, self.ordinary.grid.take(X), product + batch.xp.asarray(self._offset)
        )

    def risk(self, look: Look, patient: bool = False) -> AnyArray:
        """For a ``patient`` caller it is infinite where a few rows raise an alarm.

        Weighing faults takes nearly as long for one row as for many, so it saves to gather those.
        """
        xp, overall = look.xp, stacked([look.distance, look.inner])
        drops = [fault.drop(state, look) for fault, state in self._shaped]
        scans = [fault.scan(state, look) for fault, state in self._faults[len(drops) :]]
        signs = [xp.log(1 + overall), *map(xp.sqrt, self._evidence(look, drops, scans))]
        scores = (xp.concat(signs) - xp.asarray(self._usual)) / xp.asarray(self._reach)
        score = largest(scores, axis=0)
        if not may_hold(is_alarm := score > 1):
            return score
        if patient and is_alarm.mean() < _FEW_ALARMS:
            return np.where(is_alarm, np.inf, score)
        return xp.where(is_alarm, self._weighed(look, overall, drops + scans, scores), score)

    def _weighed(
        self, look: Look, overall: AnyArray, sizes: list[AnyArray], scores: AnyArray
    ) -> AnyArray:
        """The risk of rows that raise an alarm, by whether their faults do harm."""
        xp = look.xp
        alarm = xp.maximum(largest(scores, axis=0), 1.0)
        harmless, excess = 1.5 - 0.5 / alarm, overall / xp.asarray(self._gross)
        if self._faults:
            explained, harms = self._estimated(look, sizes)
            alarmed = xp.astype(scores[OVERALL:, :] > 1, xp.float64)
            unexplained = self._unexplained(look, explained, alarmed)
            explained = alarmed * explained
            claimed = largest(xp.asarray(self._claims) * explained, axis=1)
            present = alarmed * xp.astype(explained >= claimed[OVERALL:, :], xp.float64)
            # A fault is harmless only if it leaves a spectrum that is well within the ordinary.
            any_present = largest(present, axis=0) > 0
            limits = xp.where(any_present, xp.asarray(self._left), xp.asarray(self._gross))
            left = (overall - claimed[:OVERALL, :]) / limits
            excess = xp.concat([left, xp.maximum(present, unexplained) * harms])
            if self._removed.any():  # what the preprocessing removes is no fault
                removed = largest(present * explained * xp.asarray(self._removed), axis=0)
                is_removed = removed > _CLOSE * largest(explained, axis=0)
                harmless = xp.where(is_removed, 0.5, harmless)
        return xp.where(largest(excess, axis=0) > 1, HARMFUL + xp.log(alarm), harmless)

    def _unexplained(self, look: Look, explained: AnyArray, alarmed: AnyArray) -> AnyArray:
        """The share of each shape's drop that the likeliest shape cannot account for.

        A large fault silences the others' alarms, and makes them look like its echoes. But an echo
        goes when its source does, so as much as fits in the distance that is left may be real. It
        counts if that much would raise an alarm by itself.
        """
        xp = look.xp
        drops = explained * xp.asarray(self._has_shape)
        room = look.distance - largest(alarmed * drops, axis=0) - self._usual_distance
        real = xp.minimum(room, drops)
        return xp.where(real > xp.asarray(self._alarming), real / xp.maximum(drops, 1e-300), 0.0)

    def _evidence(self, look: Look, drops: list[AnyArray], scans: list[AnyArray]) -> list[AnyArray]:
        """That of all the drops is found at once, which is what makes a single row quick."""
        xp, parts = look.xp, [stacked(scans)] if scans else []
        if not drops:
            return parts
        together = stacked(drops)
        factor = xp.where(xp.asarray(self._smooth), look.smoothing(together), 1.0)
        return [look.evidence(together) * factor, *parts]

    def _estimated(self, look: Look, sizes: list[AnyArray]) -> tuple[AnyArray, AnyArray]:
        """The distance that each fault explains, and its squared effect in the usual errors."""
        xp, zero = look.xp, 0 * look.distance
        found = [
            fault.estimate(state, look, size) or Estimate(zero)
            for (fault, state), size in zip(self._faults, sizes, strict=True)
        ]
        explained = stacked([one.explained for one in found]) / look.unit
        harms = stacked([zero if one.effect is None else one.effect for one in found])
        harms = harms + stacked(sizes) * xp.asarray(self._leverage)
        if self.ordinary.level is not None:  # the model divides by the brightness
            harms = harms * xp.where(xp.asarray(self._scaled), look.stated / look.unit, 1.0)
        return explained, harms


class _ProjectedLook(Look):
    """A look whose linear work is cut from one ``product``."""

    def __init__(self, screen: Screen, X: AnyArray, product: AnyArray) -> None:
        xp, ordinary, parts = sc.numerics.namespace(X), screen.ordinary, screen._parts
        self.ordinary, self.grid, self.stated = ordinary, ordinary.grid, 1.0
        self._product, self._columns = product, screen._columns
        self.leading = product[:, : min(1 + LEADING, len(parts))]
        remainder = X - product[:, : len(parts)] @ xp.asarray(parts)
        self._measure(X, product[:, 1 : len(parts)], remainder, ordinary.precision.times(remainder))

    def tested(self, shapes: Array) -> AnyArray:
        return self._product[:, self._columns[id(shapes)]]


def _pull(ordinary: Ordinary, shapes: Array) -> Array:
    """``Ω @ shapes``. The second split takes out what rounding leaves along the wide loadings."""
    scores, remainder, _ = ordinary.split(shapes.T)
    return np.asarray(ordinary.split(remainder)[2].T + ordinary.projector @ scores.T)


def _mimicry(fault: Fault, rival: Fault) -> float:
    """The share of what a rival explains that a fault must reach, or be taken for its echo."""
    if fault.fatal or fault.severe or fault is rival or not rival.profile:
        return 0.0
    if not fault.profile:
        return _PLAIN
    if fault.profile == "sharp":
        return _CLOSE if rival.profile == "sharp" else 1.0
    return _FAINT if fault.elusive and rival.profile == "sharp" else rival.echo


def _column(values: list[Any], dtype: type = float) -> Array:
    return np.array(values, dtype=dtype).reshape(-1, 1)
