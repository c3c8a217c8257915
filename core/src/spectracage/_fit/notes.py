"""What a user should know about how a cage was fitted."""

from __future__ import annotations

from collections.abc import Iterator

from spectracage._assess.parts import Parts
from spectracage._assess.rule import DecisionRule
from spectracage._risk.gates import Coverage

LABEL_FREE = (
    "The model cannot be refitted and there is no calibration, so only label-free indicators run. "
    "Labelled rows that it never saw, given as calibration, would add indicators that learn from "
    "its errors, prediction intervals and certified gates."
)
UNLABELLED = (
    "The calibration rows have no targets, so the fusion is not learned from errors, and "
    "prediction intervals are not calibrated on them."
)


def notes(parts: Parts, judge: DecisionRule) -> Iterator[str]:
    reference = parts.reference
    yield from (note for note in parts.notes if note != LABEL_FREE or reference.error is None)
    if parts.sigma_note:
        yield parts.sigma_note
    if reference.error is None and LABEL_FREE not in parts.notes:
        yield UNLABELLED
    if "novelty" not in judge.roles.values():
        yield "There is no novelty indicator, so shifted spectra may well be accepted."
    for (label, role), scale in zip(judge.roles.items(), judge.scales, strict=True):
        if len(scale["knots"]) == 1 and role != "veto":
            yield f"{label} is constant on the calibration rows, so it cannot rank them."
    if isinstance(judge.gate, Coverage):
        rows = len(reference.raw)
        if not reference.untouched.all():
            yield f"The coverage is approximate: it is cross-fitted on {rows:,} rows."
        share = judge.accepts(judge.risk(judge.scaled(reference.raw))).mean()
        if abs(share - judge.gate.coverage) > 0.02 + 2 / rows:
            yield f"Ties or vetoes make the gate accept {share:.0%} of calibration rows."
