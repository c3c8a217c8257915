"""From rows as the cage has them to what is wrong with each, and what that does to the model."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from typing import Any

import attrs
import numpy as np
import spectracage as sc
from spectracage import Array
from spectracage.numerics import AnyArray

from spectracage_diagnosis._examiner import OVERALL, Examiner, Peeled
from spectracage_diagnosis._fault import Mend
from spectracage_diagnosis._ignored import passed_by, predicted
from spectracage_diagnosis._ordinary import Look, Ordinary, alike
from spectracage_diagnosis._screen import HARMFUL, Screen
from spectracage_diagnosis._slight import SlightShift
from spectracage_diagnosis._units import in_other_units

FOREIGN, UNKNOWN, UNITS = "foreign", "unknown", "units"
_MATERIAL = 0.5  # an effect, in the model's usual errors
_MOSTLY = 5  # a fault that divides the distance by this is the main thing wrong
_DOUBTFUL = 4.0  # a bin whose stated variance is this many times its row's is not examined
_SCREENED_AT_ONCE = 2**16  # values whose working arrays fit the cache
_VALUES_AT_ONCE = 2**17  # a shift is tried in 17 sizes, so this is 18 MB an array


@attrs.frozen(eq=False)
class Case:
    """One row that raised an alarm.

    Attributes
    ----------
    name
        The faults that matter joined by "+", "foreign", "unknown" or "units".
    found
        Each fault that was peeled off, the ones that matter first, with its mend of this row.
    mended : (features,) or None
        None if the row cannot be mended.
    effect : (outputs,)
        How far the faults move the prediction.
    risk
        The row's, as the verdict has it.
    harmful
        Whether it is foreign, or the faults as they were fitted matter to the prediction.
    """

    name: str
    found: tuple[tuple[str, Mend], ...]
    mended: Array | None
    effect: Array
    risk: float
    harmful: bool


@attrs.frozen(eq=False)
class Clinic:
    """A fitted diagnosis.

    ``error`` is the model's usual one, and ``sigma`` that of the bins. ``fixed`` is the value of
    each feature that never varied or is cropped, and NaN for the others. ``passed`` and
    ``understated`` come from ``passed_by`` and ``understated``. ``built_in`` examines for the
    built-in faults alone, as they are by default, where ``examiner`` has others. ``screens`` give
    the risk. A cage that was saved without them takes it from naming.
    """

    examiner: Examiner
    error: Array
    sigma: Array
    passed: float
    understated: float
    fixed: Array
    features: Sequence[str]
    targets: Sequence[str]
    slight: SlightShift | None = None
    built_in: Examiner | None = None
    screens: Sequence[Screen] = ()

    def risk(self, batch: sc.Batch) -> AnyArray:
        """By the screens alone. With the usual σ, it runs on any array library."""
        sigma, usual = batch.shared_sigma, batch.usual_sigma
        if sigma is not usual and (usual != (batch.sigma if sigma is None else sigma)).any():
            risk = np.empty(len(batch.X))
            for rows, look in self.looks(batch.X, batch.sigma):
                risk[rows] = self._risk([look] * len(self.screens))
            return risk

        def of(rows: Any, patient: bool = False) -> AnyArray:
            return self._risk([screen.look(batch, rows) for screen in self.screens], patient)

        step = max(_SCREENED_AT_ONCE // batch.X.shape[1], 16)
        if batch.xp is not np or len(batch.X) <= step:
            return of(slice(None))
        risk = np.concatenate(
            [of(slice(at, at + step), True) for at in range(0, len(batch.X), step)]
        )
        for rows in _batches(np.flatnonzero(risk == np.inf), batch.X.shape[1]):
            risk[rows] = of(rows)
        return risk

    def _risk(self, looks: Sequence[Look], patient: bool = False) -> AnyArray:
        """The highest of the screens', so that a further fault never clears a spectrum."""
        xp, pairs = looks[0].xp, zip(self.screens, looks, strict=True)
        risk = reduce(xp.maximum, [screen.risk(look, patient) for screen, look in pairs])
        if self.slight is None:
            return risk
        slight = self.slight.estimated(looks[0])
        harmful = HARMFUL + xp.log(xp.maximum(slight, 1.0))
        return xp.where(slight > 1, xp.maximum(risk, harmful), risk)

    def highest_scores(self, X: Array, sigma: Array) -> Array:
        scores = np.empty(len(X))
        for rows, look in self.looks(X, sigma):
            scores[rows] = self.examiner.scores(look).max(axis=1)
        return scores

    def examine(
        self, model: sc.Model, X: Array, sigma: Array, missing: Array | None = None
    ) -> tuple[Array, Mapping[int, Case]]:
        """Each row's risk, and the cases among them. ``missing`` marks values that were filled."""
        risk, cases = np.empty(len(X)), dict[int, Case]()
        for rows, look in self.looks(X, sigma, missing):
            scores = self.examiner.scores(look)
            highest, own = scores.max(axis=1), dict[int, Case]()
            risk[rows] = highest
            for part in _batches(np.flatnonzero(highest > 1), len(look.grid)):
                for peeled in self.examiner.peel(look.at(look.X[part], part), rows[part]):
                    own |= self._cases(peeled, model, X[peeled.rows], risk[peeled.rows])
            risk[list(own)] = [case.risk for case in own.values()]
            shifts = dict(self._slight_shifts(model, X, rows, look, risk[rows] < HARMFUL))
            for row in shifts.keys() & own.keys():
                alone = look.at(look.X[rows == row], rows == row)
                shifts[row] = self._reconciled(model, X[row], alone, own[row], shifts[row])
            own |= shifts
            if self.screens:
                risk[list(own)] = [case.risk for case in own.values()]
                risk[rows] = self._screened(look, scores, risk[rows])
                own = {row: _judged_as(case, float(risk[row])) for row, case in own.items()}
            cases |= own
        if not self.screens:
            cases |= self._overruled(model, X, sigma, missing, cases)
            risk[list(cases)] = [case.risk for case in cases.values()]
        return risk, cases | dict(self._in_other_units(X, cases))

    def _in_other_units(self, X: Array, cases: Mapping[int, Case]) -> Iterator[tuple[int, Case]]:
        """A large baseline or shift can fit such a row too. Its risk stays as it is."""
        rows, examiner = np.array([*cases], int), self.examiner
        for row in rows[in_other_units(examiner, examiner.ordinary.grid.take(X[rows]))].tolist():
            effect = np.full(len(self.error), np.nan)
            yield row, attrs.evolve(cases[row], name=UNITS, found=(), mended=None, effect=effect)

    def _screened(self, look: Look, scores: Array, by_naming: Array) -> Array:
        """The screens' risk. Naming can raise it where a fault that they lack has an alarm."""
        others = [not fault.portable for fault, _ in self.examiner.faults.values()]
        theirs = (scores[:, OVERALL:][:, others] > 1).any(axis=1)
        risk = self._risk([look] * len(self.screens))
        return np.where(theirs, np.maximum(risk, by_naming), risk)

    def _slight_shifts(
        self, model: sc.Model, X: Array, rows: Array, look: Look, harmless: Array
    ) -> Iterator[tuple[int, Case]]:
        if self.slight is None:
            return
        scores = self.slight.scores(model, X[rows], look)
        for part in _batches(np.flatnonzero(harmless & (scores > 1)), len(look.grid)):
            peeled = self.examiner.peel_as("shift", look.at(look.X[part], part), rows[part])
            found = self._cases(peeled, model, X[peeled.rows], scores[part])
            yield from ((row, case) for row, case in found if self.screens or case.risk >= HARMFUL)

    def _reconciled(self, model: sc.Model, x: Array, look: Look, named: Case, shift: Case) -> Case:
        """A spike pulls the scores as a slight shift does, so that is looked for once it is off.

        ``look`` is of the row ``x`` alone. The risk stays that of ``shift``.
        """
        names = [name for name, _ in named.found]
        if named.mended is None or self.examiner.any_is(names, "broad"):
            return shift
        assert self.slight is not None
        after = look.at(look.grid.take(named.mended[None]))
        score = self.slight.scores(model, np.array([named.mended]), after)
        if score[0] > 1:
            peeled = self.examiner.peel_as("shift", after, np.arange(1))
            found = (*((name, mend[None]) for name, mend in named.found), *peeled.found)
            ((_, named),) = self._cases(attrs.evolve(peeled, found=found), model, x[None], score)
        return attrs.evolve(named, risk=shift.risk)

    def _overruled(
        self,
        model: sc.Model,
        X: Array,
        sigma: Array,
        missing: Array | None,
        cases: Mapping[int, Case],
    ) -> Iterator[tuple[int, Case]]:
        """A further fault may name a spectrum that is rejected without it, and never clears it."""
        rows = [row for row, case in cases.items() if case.risk < HARMFUL]
        if self.built_in is None or not rows:
            return
        alone = attrs.evolve(self, examiner=self.built_in, built_in=None)
        own = sigma if sigma.ndim == 1 else sigma[rows]
        risks = alone.examine(model, X[rows], own, None if missing is None else missing[rows])[0]
        for row, risk in zip(rows, risks.tolist(), strict=True):
            if risk >= HARMFUL:
                yield row, attrs.evolve(cases[row], risk=risk, harmful=True)

    def looks(
        self, X: Array, sigma: Array, missing: Array | None = None
    ) -> Iterator[tuple[Array, Look]]:
        """The rows, in sets that have the same bins to disregard."""
        ordinary = self.examiner.ordinary
        bins, (unit, hidden) = ordinary.grid.take(X), stated_noise(ordinary, sigma, self.sigma)
        if missing is not None:
            hidden = hidden | ordinary.grid.take(missing)
        if not hidden.any():
            yield np.arange(len(X)), ordinary.look(bins, unit)
            return
        for mask, rows in alike(np.broadcast_to(hidden, bins.shape)):
            yield rows, ordinary.look(bins[rows], np.broadcast_to(unit, len(X))[rows], mask)

    def _cases(
        self, peeled: Peeled, model: sc.Model, X: Array, scores: Array
    ) -> Iterator[tuple[int, Case]]:
        examiner, found = self.examiner, peeled.found
        # The rows with all their faults taken off, as they are, and with each fault alone put back.
        versions = np.repeat(X[None], 2 + len(found) * (len(found) > 1), axis=0)
        columns = examiner.ordinary.grid.columns
        versions[0][:, columns] -= sum(mend.change for _, mend in found)
        for version, (_, mend) in zip(versions[2:], found, strict=False):
            version[:, columns] = versions[0][:, columns] + mend.change
        answers = predicted(model, versions.reshape(-1, X.shape[1])).reshape(
            len(versions), len(X), -1
        )
        effects = answers[1:] - answers[0]
        harms = np.nan_to_num(np.abs(effects / self.error).max(axis=2), nan=1.0)

        names = [name for name, _ in found]
        fatal, severe = (examiner.any_is(names, what) for what in ("fatal", "severe"))
        beyond = peeled.foreign | fatal | (not found)
        harm = np.where(peeled.foreign | fatal | severe, np.maximum(harms[0], 1), harms[0])
        risks = np.where(harm < 1, 1.5 - 0.5 / scores, HARMFUL + np.log(scores))
        if found and not (fatal or severe):
            # What the preprocessing removes is no fault, and what outlasts it is left to the
            # indicators that see the model's input.
            removed = (harms[0] < 1) & (passed_by(model, X, versions[0]) < self.passed / 10)
            removed &= ~peeled.foreign | examiner.any_is(names, "broad")
            risks = np.where(removed, np.where(peeled.left < 1, peeled.left, 0.5), risks)
        lost = np.zeros(len(X), dtype=bool)
        if examiner.any_is(names[:1], "lossy"):
            lost = peeled.foreign & (found[0][1].evidence > len(columns) * np.log(_MOSTLY))
        for at, row in enumerate(peeled.rows.tolist()):
            matters = [place for place, own in enumerate(harms[1:, at]) if own >= _MATERIAL]
            matters = matters or [0][: len(found)]
            if fatal or lost[at]:
                matters = [len(found) - 1 if fatal else 0]
            order = dict.fromkeys([*matters, *range(len(found))])
            name = "+".join(dict.fromkeys(names[place] for place in matters)) or UNKNOWN
            yield (
                row,
                Case(
                    FOREIGN if peeled.foreign[at] and not lost[at] else name,
                    tuple((names[place], found[place][1][at]) for place in order),
                    None if beyond[at] else versions[0, at].copy(),
                    np.where(beyond[at], np.nan, effects[0, at]),
                    float(risks[at]),
                    bool(risks[at] >= HARMFUL),
                ),
            )


def _judged_as(case: Case, risk: float) -> Case:
    """The case with the risk that the verdict rests on. Mild novelty is not called foreign."""
    name = UNKNOWN if case.name == FOREIGN and risk < HARMFUL else case.name
    return attrs.evolve(case, name=name, risk=risk)


def _batches(rows: Array, bins: int) -> Iterator[Array]:
    step = max(_VALUES_AT_ONCE // bins, 1)
    return (rows[start : start + step] for start in range(0, len(rows), step))


def stated_noise(ordinary: Ordinary, sigma: Array, usual: Array) -> tuple[Any, Array]:
    """What rows' own error bars excuse: a factor on each row's variance, and some bins wholly."""
    if sigma.ndim == 2 and sigma.strides[0] == 0:
        sigma = sigma[:1]
    extra = np.atleast_2d(ordinary.grid.take(sigma)) ** 2 - usual**2
    if not (extra > 0).any():
        return 1.0, np.zeros((1, len(usual)), dtype=bool)
    ratio = 1 + np.maximum(extra, 0) * ordinary.sharpness
    unit = np.median(ratio, axis=1)
    hidden = ratio > _DOUBTFUL * unit[:, None]
    hidden &= extra > (_DOUBTFUL - 1) * usual**2
    return np.mean(ratio, axis=1, where=~hidden), hidden
