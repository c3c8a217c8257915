"""Turning held-out rows' readings into a reference, at a fit and at a recalibration."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np

from spectracage._assess.indicators import FittedIndicators, Readings
from spectracage._assess.notes import UNLABELLED
from spectracage._assess.parts import Parts
from spectracage._assess.rule import Reference
from spectracage._base.arrays import Array
from spectracage._base.errors import DataError, PluginError, warn
from spectracage._base.findings import Finding
from spectracage._contracts.context import HeldOut
from spectracage._contracts.rows import Rows
from spectracage._data.dataset import Dataset
from spectracage._data.schema import Schema
from spectracage._data.splits import count, group_codes
from spectracage._fit import checks
from spectracage._fit.plan import with_repeats
from spectracage._plugins.hooks import hooks
from spectracage._risk.gates import Gate

_ERRS_MORE = 2.5  # times the held-out error
_NORMAL_MEDIAN = 0.6745  # the median size of a standard normal error


@attrs.frozen(eq=False)
class Calibrating:
    """The final indicators, and readings of ``rows`` by indicators that never saw them.

    ``untouched`` marks the rows that the final ones themselves never saw. The residuals count
    ``stretch`` times their size.
    """

    fitted: FittedIndicators
    rows: Dataset
    readings: Readings
    untouched: Array
    stretch: Array | None = None

    @classmethod
    def on_new(cls, fitted: FittedIndicators, rows: Dataset) -> Calibrating:
        return cls(fitted, rows, fitted.read(rows, details=True), np.ones(len(rows), dtype=bool))

    def calibrated(
        self, schema: Schema, in_sample: Array | None
    ) -> tuple[FittedIndicators, Reference]:
        """Give the indicators their held-out steps, and keep what the decision rule needs."""
        rows, readings = self.rows, self.readings
        raw, groups = self._usable(schema), group_codes(rows)
        fitted = self.fitted.with_alarms(raw)
        own_sigma = fitted.is_another_sigma(rows.sigma)
        reference = Reference(raw, groups, self.untouched, in_sample=in_sample, own_sigma=own_sigma)
        if rows.y is None:
            return fitted, reference

        y, prediction, views = rows.y, readings.prediction, Rows(fitted.guarded, rows.X)
        if self.stretch is not None:
            y = prediction + self.stretch * (y - prediction)
        error, indicators = fitted.guarded.metric(y, prediction), {}
        for label, indicator in fitted.indicators.items():
            X = views.raw if label in fitted.raw else views.inputs
            held_out = HeldOut(X, y, prediction, error, groups, readings.details.get(label, {}))
            indicators[label] = indicator.after("calibrate", held_out)
        misses = np.abs(y - prediction)
        rms = np.sqrt(np.square(misses).mean(axis=0))
        reference = attrs.evolve(reference, error=error, misses=misses, residual_rms=rms)
        return attrs.evolve(fitted, indicators=indicators), reference

    def review(self) -> tuple[Finding, ...]:
        return review(self.rows, self.readings.prediction, self.readings.details)

    def _usable(self, schema: Schema) -> Array:
        for label, column in zip(self.fitted.indicators, self.readings.raw.T, strict=True):
            if not np.isfinite(column).all():
                raise PluginError(
                    f"The indicator {label} must give a finite risk, but it gave none for "
                    f"{(~np.isfinite(column)).sum()} of {len(column)} calibration rows. "
                    "Leave it out, or have it repaired."
                )
        raw, masked = self.readings.raw.copy(), self.fitted.guarded.filler is not None
        raw[list(schema.faults(self.rows, masked))] = np.nan  # as new rows, these would be rejected
        if np.isnan(raw).any(axis=1).mean() > 0.5:
            raise DataError(
                "Most calibration rows lie absurdly far from the training rows. Check their units."
            )
        return raw


def review(data: Dataset, prediction: Array, details: Any) -> tuple[Finding, ...]:
    """What plugins have to say about labelled rows and their held-out predictions."""
    if data.y is None:
        return ()
    answers = hooks().hook.spectracage_review(data=data, prediction=prediction, details=details)
    return tuple(finding for findings in answers for finding in findings)


def recalibrated(parts: Parts, calibration: Dataset, gate: Gate) -> Parts:
    """The same model and indicators, calibrated on other rows of the same conditions."""
    fitted, old, filler = parts.fitted, parts.reference, parts.guarded.filler
    checks.require_dataset(calibration, "calibration", masked=filler is not None)
    rows = parts.schema.align(calibration)
    checks.require_sound_targets(rows, fitted.guarded.metric.spec)
    rows, found = with_repeats(rows, parts.repeats, filler)
    if parts.seen.groups.size and not any(one.code == "repeats" for one in parts.findings):
        checks.require_groups(rows, gate, parts.repeats)
    rows = checks.unseen_rows(rows, parts.seen, gate)
    indicators = {label: one.configured for label, one in fitted.indicators.items()}
    checks.require_enough(group_codes(rows), gate, indicators, fitted.guarded.metric.pooling)
    held = Calibrating.on_new(fitted, rows)
    fitted, reference = held.calibrated(parts.schema, old.in_sample)
    if rows.y is None:
        problem = _foreign(parts, reference)
    else:
        problem = _misfit(parts, held.readings.prediction - rows.y, count(reference.groups))
    if problem:  # scales that were set on such rows would call them ordinary
        raise DataError(
            f"The model does not fit these calibration rows: {problem}. Recalibrating would hide "
            "that. For new conditions use update or transfer, or fit again."
        )
    if rows.y is None and old.error is not None:
        warn(UNLABELLED.sentence)
        reference = attrs.evolve(reference, residual_rms=old.residual_rms)
    findings = (*parts.findings, *(one for one in found if one not in parts.findings))
    return attrs.evolve(
        parts, fitted=fitted, reference=reference, findings=findings, review=held.review()
    )


def _foreign(parts: Parts, new: Reference) -> str:
    """How spectra without targets differ from the old calibration rows, or "" if they do not."""
    old, novelty = parts.reference.raw, [role == "novelty" for role in parts.fitted.roles.values()]
    beyond = (new.raw > np.nanmax(old, axis=0)) & (np.nanstd(old, axis=0) > 0)
    if (share := beyond[:, novelty].any(axis=1).mean()) > 0.8:
        return f"{share:.0%} of them are unlike any spectrum that it was calibrated on"
    return ""


def _misfit(parts: Parts, residuals: Array, samples: int) -> str:
    """How the model's errors are worse than it was calibrated for, or "" if they are not."""
    if (rms := parts.reference.residual_rms) is None:
        return ""

    def surely_above(values: Array, limit: Array) -> Array:
        doubt = 3 * values.std(axis=0) / np.sqrt(samples)
        return np.asarray(np.abs(values.mean(axis=0)) > limit + doubt)

    # A bias that adds no error is one that the model always had.
    wrong = surely_above(residuals, rms / 2) & surely_above(residuals**2, rms**2)
    # Medians too, so that a few gross errors do not hide a misfit.
    sizes = np.abs(residuals) / np.maximum(rms, np.finfo(float).tiny) / _NORMAL_MEDIAN
    ratio, chance = np.median(sizes, axis=0), 4 / np.sqrt(samples)  # a median's 3 standard errors
    wrong |= np.abs(np.median(residuals, axis=0)) > rms * (1 + chance / 2)
    wrong |= ratio > _ERRS_MORE * (1 + chance)
    if not wrong.any() and np.median(sizes) <= _ERRS_MORE:
        return ""
    worst, bias = np.lexsort((ratio, wrong))[-1], residuals.mean(axis=0)
    return (
        f"in {parts.schema.target_names[worst]}, whose held-out RMSE is {rms[worst]:.3g}, it errs "
        f"{ratio[worst]:.2g} times as much as usual, and has a bias of {bias[worst]:+.3g}"
    )
