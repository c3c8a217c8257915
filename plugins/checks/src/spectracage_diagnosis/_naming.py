"""Naming faults, once all rows are scored. It never changes a verdict.

It takes nearly as long for one row as for dozens, so the rows of all chunks are named together.
"""

import time
from collections.abc import Iterator

import attrs
import numpy as np
from spectracage import Array, Batch, Dataset, Finding, parallel_map
from spectracage.engine import FittedParts, Readings, Scorer, briefly

from spectracage_diagnosis._cases import UNKNOWN
from spectracage_diagnosis._indicator import Diagnosis, named
from spectracage_diagnosis._wording import finding


def with_named_faults(
    parts: FittedParts,
    data: Dataset,
    readings: Readings,
    faults: dict[int, Finding],
    workers: object,
) -> Readings:
    """The readings, with each diagnosis's findings and its detail ``fault``."""
    scorer, raw = parts.scorer, readings.raw
    if faults:
        readings, raw = _with_absurd_rows(parts, data, readings, faults)
    details, findings, seconds = {**readings.details}, {**readings.findings}, {**readings.seconds}
    for column, (label, one) in enumerate(scorer.indicators.items()):
        if not (isinstance(one.plugin, Diagnosis) and one.plugin.names_faults):
            continue
        started, names = time.perf_counter(), np.zeros(len(data), dtype="U1")
        (alarmed,) = (raw[:, column] > one.state.get("named_above", np.inf)).nonzero()
        if alarmed.size:
            names = names.astype(object)
            for row, name, found in _cases(scorer, label, data, alarmed, workers):
                names[row], findings[row] = name, {**findings.get(row, {}), label: found}
        details[label] = {"fault": names.astype(str)}
        seconds[label] = seconds.get(label, 0) + time.perf_counter() - started
    return Readings(readings.prediction, readings.raw, details, findings, seconds)


def _cases(
    scorer: Scorer, label: str, data: Dataset, rows: Array, workers: object
) -> Iterator[tuple[int, str, Finding]]:
    chunks = scorer.chunks(rows)
    answers = parallel_map(_examined, (scorer, label), (data[chunk] for chunk in chunks), workers)
    for chunk, cases in zip(chunks, answers, strict=True):
        yield from ((int(chunk[at]), name, found) for at, name, found in cases)


def _examined(shared: tuple[Scorer, str], data: Dataset) -> list[tuple[int, str, Finding]]:
    """If the model or a fault fails on some rows, only those go without a name."""
    scorer, label = shared
    state, rows = scorer.indicators[label].working, scorer.rows(data, np.arange(len(data)))
    batch, clinic = Batch(rows, scorer.access[label]), state["clinic"]
    try:
        with np.errstate(all="ignore"):
            cases = named(state, clinic.examine(batch.model, batch.X, batch.sigma)[1])
            return [(at, case.name, finding(clinic, case)) for at, case in cases.items()]
    except Exception as error:
        if len(data) == 1:
            sentence = (
                f"it looks faulty, and naming the fault failed ({briefly(error)}); measure again"
            )
            return [(0, UNKNOWN, Finding(UNKNOWN, sentence))]
    half = len(data) // 2
    later = [(half + at, name, found) for at, name, found in _examined(shared, data[half:])]
    return _examined(shared, data[:half]) + later


def _with_absurd_rows(
    parts: FittedParts, data: Dataset, readings: Readings, faults: dict[int, Finding]
) -> tuple[Readings, Array]:
    """Such a row stays unjudged, but an indicator of faults may say what is wrong with it.

    Returns the readings with what they say, and the raw values with theirs.
    """
    rows = np.array(sorted(row for row, one in faults.items() if one.code == "absurd-values"), int)
    able = {k: one for k, one in parts.scorer.indicators.items() if one.described.ceiling < np.inf}
    if not rows.size:
        return readings, readings.raw
    fitted, details = attrs.evolve(parts.scorer, indicators=able), dict(readings.details)
    chunks = fitted.chunks(rows[np.isfinite(data.X[rows]).all(axis=1)])
    read = [one for at in chunks for one in fitted.read_safely(data, at, parts.background[:1])]
    more = Readings.gather(
        [(at, one) for at, one in read if isinstance(one, Readings)], fitted.shape(len(data))
    )
    theirs, raw = np.isfinite(more.raw[:, 0]), readings.raw.copy()
    raw[np.ix_(theirs, np.isin([*parts.scorer.indicators], [*able]))] = more.raw[theirs]
    for label in able.keys() & more.details.keys():
        own, new = details.get(label, more.details[label]), more.details[label]
        details[label] = {key: np.where(theirs, new[key].T, own[key].T).T for key in own}
    findings = {**readings.findings, **more.findings}
    return attrs.evolve(readings, details=details, findings=findings), raw
