"""Naming faults, once all rows are scored. It never changes a verdict.

It takes nearly as long for one row as for dozens, so the rows of all chunks are named together.
"""

import time
from collections.abc import Mapping
from typing import TypeVar

import attrs
import numpy as np
from spectracage import Array, Batch, Dataset, Finding, parallel_map
from spectracage.engine import FittedParts, Readings, Scorer, briefly

from spectracage_diagnosis._cases import UNKNOWN
from spectracage_diagnosis._indicator import ALREADY_NAMED, Diagnosis, names_of

T = TypeVar("T")
Names = dict[int, tuple[str, Finding]]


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
        if not (isinstance(one.plugin, Diagnosis) and one.plugin.names_faults and len(data)):
            continue
        started, own = time.perf_counter(), {**details.get(label, {})}
        if (handed := own.pop(ALREADY_NAMED, None)) is not None:
            names = {row: answer for row, answer in enumerate(handed) if answer}
        else:
            (alarmed,) = (raw[:, column] > one.state.get("named_above", np.inf)).nonzero()
            names = _named(scorer, label, data, alarmed, workers) if alarmed.size else {}
        fault = np.zeros(len(data), f"U{max((len(name) for name, _ in names.values()), default=1)}")
        for row, (name, found) in names.items():
            fault[row] = name
            findings[row] = _in_order(scorer, {**findings.get(row, {}), label: found})
        details[label] = {"fault": fault, **own}
        seconds[label] = seconds.get(label, 0) + time.perf_counter() - started
    return Readings(
        readings.prediction, readings.raw, _in_order(scorer, details), findings, seconds
    )


def _in_order(scorer: Scorer, by_label: Mapping[str, T]) -> dict[str, T]:
    return {
        label: by_label[label] for label in (*scorer.indicators, *by_label) if label in by_label
    }


def _named(scorer: Scorer, label: str, data: Dataset, rows: Array, workers: object) -> Names:
    chunks = scorer.chunks(rows)
    answers = parallel_map(_of_chunk, (scorer, label), (data[chunk] for chunk in chunks), workers)
    pairs = zip(chunks, answers, strict=True)
    return {int(chunk[at]): answer for chunk, names in pairs for at, answer in names.items()}


def _of_chunk(shared: tuple[Scorer, str], data: Dataset) -> Names:
    """If the model or a fault fails on some rows, only those go without a name."""
    scorer, label = shared
    batch = Batch(scorer.rows(data, np.arange(len(data))), scorer.access[label])
    try:
        with np.errstate(all="ignore"):
            return names_of(scorer.indicators[label].working, batch)
    except Exception as error:
        if len(data) == 1:
            problem = f"it looks faulty, and naming the fault failed ({briefly(error)})"
            return {0: (UNKNOWN, Finding(UNKNOWN, f"{problem}; measure again"))}
    half = len(data) // 2
    later = {half + at: answer for at, answer in _of_chunk(shared, data[half:]).items()}
    return _of_chunk(shared, data[:half]) | later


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
