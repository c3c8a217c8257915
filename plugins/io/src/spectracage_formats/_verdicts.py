"""A verdict as a table, and with the repeats of each sample taken together."""

from math import isfinite
from typing import Any

import attrs
import numpy as np
from spectracage import Array, DataError, Finding, Verdict
from spectracage.engine import PER_OUTPUT, data_frame, numbered, samples_of
from spectracage.numerics import pooled_means

_DISAGREEING = 2.0  # the repeats' standard deviation, in expected errors
_DISAGREE = "its repeats disagree, by more than twice the expected error; measure again"
_SOME_REJECTED = "{used} of its {repeats} repeats are accepted"


def by_sample(verdict: Verdict, pattern: str | None = None) -> Verdict:
    """One row for each group, or id, or part of the id that ``pattern`` captures.

    A sample has the mean of its accepted repeats, and is rejected if there is none. Errors are
    averaged and not divided by a root of their number, since repeats share most of theirs.
    """
    labels = verdict.ids if verdict.groups is None or pattern else verdict.groups
    if labels is None:
        raise DataError("To take repeats together, assess a Dataset that has groups or ids.")
    labels = samples_of(labels, pattern) if pattern else labels.astype(str)
    codes = numbered(labels)
    order = np.lexsort((verdict.risk, codes))
    best = order[np.unique(codes[order], return_index=True)[1]]
    used = verdict.accepted | np.isin(np.arange(len(verdict)), best)

    def mean(values: Array) -> Array:
        numbers = values.dtype.kind == "f"
        return pooled_means(values[used], codes[used]) if numbers else values[best]

    prediction, error = mean(verdict.prediction), mean(verdict.expected_error)
    counts, kept = np.bincount(codes), np.bincount(codes[used])
    squares = mean(np.square(verdict.prediction - prediction[codes]))
    scatter = np.sqrt(squares * (kept / np.maximum(kept - 1, 1))[:, None])
    findings = [verdict.findings[row] for row in best]
    for sample in np.flatnonzero((scatter > _DISAGREEING * error).any(axis=1)):
        std = scatter[sample].tolist()
        findings[sample] += (Finding.of("repeats-disagree", _DISAGREE, std=std),)
    for sample in np.flatnonzero(verdict.accepted[best] & (kept < counts)):
        fields = {"used": int(kept[sample]), "repeats": int(counts[sample])}
        findings[sample] += (Finding.of("repeats-rejected", _SOME_REJECTED, **fields),)
    details = {
        label: {k: mean(v) for k, v in one.items()} for label, one in verdict.details.items()
    }
    return attrs.evolve(
        verdict,
        prediction=prediction,
        expected_error=error,
        risk=mean(verdict.risk),
        accepted=verdict.accepted[best],
        findings=tuple(findings),
        indicator_risks={label: mean(one) for label, one in verdict.indicator_risks.items()},
        indicator_values={label: mean(one) for label, one in verdict.indicator_values.items()},
        details=details | {"repeats": {"repeats": counts, "repeats_std": scatter}},
        ids=labels[best],
        groups=labels[best],
    )


def to_frame(verdict: Verdict) -> Any:
    """One row per row assessed, indexed by id where there are ids."""
    return data_frame(columns(verdict), verdict.ids)


def to_records(verdict: Verdict) -> list[dict[str, Any]]:
    """The table's rows with their ``id`` and ``findings``, for JSON: None stands for NaN."""
    ids = np.arange(len(verdict)) if verdict.ids is None else verdict.ids
    table = {key: _plain(one) for key, one in ({"id": ids} | columns(verdict)).items()}
    table["findings"] = [[attrs.asdict(one) for one in found] for found in verdict.findings]
    return [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]


def columns(verdict: Verdict) -> dict[str, Any]:
    """The table's columns, without pandas."""

    def of_each_target(**arrays: Array) -> dict[str, Any]:
        return {
            f"{key}_{name}": values[:, output]
            for output, name in enumerate(verdict.target_names)
            for key, values in arrays.items()
            if len(verdict.target_names) > 1 or not key.startswith("joint")
        }

    table = of_each_target(prediction=verdict.prediction, expected_error=verdict.expected_error)
    table |= {"accepted": verdict.accepted, "reason": [*verdict.reasons]}
    table["flags"] = ["; ".join(map(str, flags)) if flags else "" for flags in verdict.flags]
    if any("fallback" in details for details in verdict.details.values()):
        table |= of_each_target(fallback=verdict.fallback, fallback_error=verdict.fallback_error)
    table |= of_each_target(**verdict.intervals or {})
    table |= {"code": [*verdict.codes], "risk": verdict.risk}
    table |= {f"risk_{label}": values for label, values in verdict.indicator_risks.items()}
    for details in verdict.details.values():
        for key, values in details.items():
            if values.ndim == 1:
                table.setdefault(key, values)
            elif key not in PER_OUTPUT and values.ndim == 2:
                for place, column in enumerate(values.T, start=1):
                    table.setdefault(f"{key}_{place}", column)
    return table


def _plain(column: Array | list[str]) -> list[Any]:
    if isinstance(column, list):
        return column
    if column.dtype.kind == "f":
        return [value if isfinite(value) else None for value in column.tolist()]
    return [*(column if column.dtype.kind in "biu" else column.astype(str)).tolist()]
