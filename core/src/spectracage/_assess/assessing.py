"""From new spectra to a verdict. Whatever goes wrong with a row rejects that row."""

from typing import Any

import attrs
import numpy as np

from spectracage import _elsewhere
from spectracage._assess.judging import judge
from spectracage._assess.parts import FittedParts
from spectracage._assess.rule import DecisionRule
from spectracage._assess.scorer import Readings, as_slice
from spectracage._assess.verdict import Verdict
from spectracage._assess.wording import UNUSUAL, reasons, unjudged
from spectracage._base import Array, DataError, Finding
from spectracage._data import Dataset
from spectracage._plugins import parallel_map, progress

Faults = dict[int, Finding]


def assess(parts: FittedParts, rule: DecisionRule, data: Dataset, workers: Any) -> Verdict:
    """``data`` is aligned with the cage's schema."""
    readings, faults = read_all(parts, data, workers)
    if parts.scorer.names_faults:
        readings = _elsewhere.with_named_faults(parts, data, readings, faults, workers)
    with np.errstate(all="ignore"):
        judged = judge(rule, readings, parts.reference.residual_rms)
    scaled, novelty, risk, accepted, error, details = judged

    causes = dict.fromkeys((accepted & (novelty > 1)).nonzero()[0].tolist(), UNUSUAL)
    causes |= {row: unjudged(fault) for row, fault in faults.items()}
    if rows := [row for row in (~accepted).nonzero()[0].tolist() if row not in faults]:
        found = [readings.findings.get(row, {}) for row in rows]
        causes |= zip(rows, reasons(parts, rule, data.X[rows], scaled[rows], found), strict=True)
    findings: list[tuple[Finding, ...]] = [()] * len(data)
    for row in causes.keys() | readings.findings.keys():
        first = [causes[row]] if row in causes else []
        others = readings.findings.get(row, {}).values()
        findings[row] = (*first, *(one for one in others if one not in first))

    return Verdict(
        prediction=np.array(readings.prediction),
        expected_error=error,
        risk=risk,
        accepted=accepted,
        findings=tuple(findings),
        indicator_risks=dict(zip(rule.roles, scaled.T, strict=True)),
        indicator_values=dict(zip(rule.roles, readings.raw.T, strict=True)),
        details=details,
        threshold=rule.threshold,
        target_names=parts.schema.target_names,
        ids=data.ids,
        groups=data.groups,
        seconds=readings.seconds,
    )


def read_all(parts: FittedParts, data: Dataset, workers: Any) -> tuple[Readings, Faults]:
    """The readings, which are blank for some rows, and the reason for each of those."""
    faults = parts.schema.faults(data, masked=parts.guarded.filler is not None)
    every = np.arange(len(data))
    chunks = parts.scorer.chunks(np.delete(every, list(faults)) if faults else every)
    read, pieces = [], (data if len(rows) == len(data) else data[as_slice(rows)] for rows in chunks)
    for done, outcomes in enumerate(parallel_map(_read_chunk, parts, pieces, workers)):
        for within, outcome in outcomes:
            rows = chunks[done][within]
            if isinstance(outcome, Finding):
                faults |= dict.fromkeys(rows.tolist(), outcome)
            else:
                read.append((rows, outcome))
        if len(chunks) > 1:
            progress("Assessing", done + 1, len(chunks))
    if faults and not read:  # a sound row shows which details there are, so the table keeps them
        ((_, sound),) = _read_chunk(parts, Dataset(parts.background[:1]))
        if isinstance(sound, Readings):
            read.append((np.arange(0), attrs.evolve(sound, findings={})))
    return Readings.gather(read, parts.scorer.shape(len(data))), faults


def _read_chunk(parts: FittedParts, data: Dataset) -> list[tuple[Array, Readings | Finding]]:
    return list(parts.scorer.read_safely(data, np.arange(len(data)), parts.background[:1]))


def require_like_sigma(parts: FittedParts, rule: DecisionRule, data: Dataset) -> None:
    """A gate's promise is for rows whose σ is given as the calibration rows' was."""
    own_sigma = parts.reference.own_sigma
    if own_sigma and data.sigma is None:
        problem = "The held-out rows brought their own σ and these rows bring none. Give theirs."
    elif rule.certificate and not own_sigma and parts.scorer.is_another_sigma(data.sigma):
        problem = (
            "The certificate is for rows with cage.sigma, and these bring another σ. Leave it out, "
            "or recalibrate on rows that have theirs."
        )
    else:
        return
    if moved := parts.moved_by_sigma:
        raise DataError(f"{problem} The gate's promise rests on it: σ moves {moved}.")
