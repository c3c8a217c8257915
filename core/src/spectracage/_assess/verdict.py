"""A cage's answer for some rows."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from statistics import NormalDist
from typing import Any

import attrs
import numpy as np

from spectracage._base.arrays import Array
from spectracage._base.errors import DataError
from spectracage._base.findings import Finding
from spectracage._data.repeats import samples_of
from spectracage._data.splits import numbered
from spectracage._plugins.result import Result, data_frame
from spectracage.numerics import pooled_means

_BOUNDS = ("lower", "upper", "joint_lower", "joint_upper")
_PER_OUTPUT = (*_BOUNDS, "error_variance", "added_variance")
_DISAGREEING = 2.0  # the repeats' standard deviation, in expected errors
_DISAGREE = "its repeats disagree, by more than twice the expected error; measure again"
_SOME_REJECTED = "{used} of its {repeats} repeats are accepted"


@attrs.frozen(eq=False, repr=False, kw_only=True)
class Verdict(Result):
    """One entry per row assessed, in the same order.

    Attributes
    ----------
    prediction, expected_error : (n, outputs)
        The second is the root mean square error to expect. NaN where it is not known.
    risk : (n,)
        Higher is worse. Infinite for a row that was vetoed or could not be judged.
    accepted : (n,)
        Whether the risk is at most ``threshold``.
    findings
        For each row, the reason if it was rejected, and then any flags.
    indicator_risks : {name: (n,)}
        On the common scale: the share of calibration rows with a lower value, and more than 1
        past them all. ``indicator_values`` holds them in their own units.
    details : {name: {key: (n, ...)}}
        What else the indicators report. See ``intervals`` and ``influential_rows``.
    seconds
        The time that the model and each indicator took. Shared work counts for the first to ask.
    """

    kind = "verdict"
    prediction: Array
    expected_error: Array
    risk: Array
    accepted: Array
    findings: tuple[tuple[Finding, ...], ...]
    indicator_risks: Mapping[str, Array]
    indicator_values: Mapping[str, Array]
    details: Mapping[str, Mapping[str, Array]]
    threshold: float
    target_names: tuple[str, ...]
    ids: Array | None
    groups: Array | None
    seconds: Mapping[str, float]

    def __len__(self) -> int:
        return len(self.risk)

    @cached_property
    def codes(self) -> tuple[str, ...]:
        """One short fixed string a row: "accepted", "high-risk", "novel", "missing-values", ..."""
        rows = zip(self.accepted.tolist(), self.findings, strict=True)
        return tuple("accepted" if accepted else found[0].code for accepted, found in rows)

    @cached_property
    def reasons(self) -> tuple[str, ...]:
        """Why each row was rejected, and "" where it was accepted."""
        rows = zip(self.accepted.tolist(), self.findings, strict=True)
        return tuple("" if accepted else found[0].sentence for accepted, found in rows)

    @cached_property
    def flags(self) -> tuple[tuple[Finding, ...], ...]:
        """What else there is to say about each row."""
        rows = zip(self.accepted.tolist(), self.findings, strict=True)
        return tuple(found if accepted else found[1:] for accepted, found in rows)

    @property
    def judged(self) -> Array:
        """False for a row that was rejected because a value, the model or an indicator failed."""
        return np.asarray(~np.isnan([*self.indicator_risks.values()]).any(axis=0))

    @property
    def intervals(self) -> Mapping[str, Array] | None:
        """Prediction intervals ``(n, outputs)``, if an indicator gives them.

        ``lower`` and ``upper`` cover each output on its own; ``joint_lower`` and ``joint_upper``
        cover all at once.
        """
        details = self._first_with("lower")
        return {key: details[key] for key in _BOUNDS if key in details} or None

    @property
    def influential_rows(self) -> Array | None:
        """The ids, or else positions, of the training rows with most influence, ``(n, k)``."""
        return self._first_with("influential_rows").get("influential_rows")

    def widened(self, variance: Any) -> Verdict:
        """With more error variance, ``(n, outputs)``, in the expected error and the intervals."""

        def bound(key: str, details: Mapping[str, Array]) -> Array:
            level = np.nanmax(np.append(details.get("interval_level", 0.9), 0))  # all may be NaN
            tails = 2 * len(self.target_names) if key.startswith("joint") else 2
            more = NormalDist().inv_cdf(1 - (1 - level) / tails) * np.sqrt(variance)
            reach = np.hypot(details[key] - self.prediction, more)
            moved = self.prediction + (reach if key.endswith("upper") else -reach)
            return np.where(more > 0, moved, details[key])

        details = {
            label: {key: bound(key, one) if key in _BOUNDS else one[key] for key in one}
            for label, one in self.details.items()
        }
        error = np.sqrt(np.square(self.expected_error) + variance)
        return attrs.evolve(self, expected_error=error, details=details)

    def by_sample(self, pattern: str | None = None) -> Verdict:
        """One row for each group, or id, or part of the id that ``pattern`` captures.

        A sample has the mean of its accepted repeats, and is rejected if there is none. Errors are
        averaged and not divided by a root of their number, since repeats share most of theirs.
        """
        labels = self.ids if self.groups is None or pattern else self.groups
        if labels is None:
            raise DataError("To take repeats together, assess a Dataset that has groups or ids.")
        labels = samples_of(labels, pattern) if pattern else labels.astype(str)
        codes = numbered(labels)
        order = np.lexsort((self.risk, codes))
        best = order[np.unique(codes[order], return_index=True)[1]]
        used = self.accepted | np.isin(np.arange(len(self)), best)

        def mean(values: Array) -> Array:
            numbers = values.dtype.kind == "f"
            return pooled_means(values[used], codes[used]) if numbers else values[best]

        prediction, error = mean(self.prediction), mean(self.expected_error)
        counts, kept = np.bincount(codes), np.bincount(codes[used])
        squares = mean(np.square(self.prediction - prediction[codes]))
        scatter = np.sqrt(squares * (kept / np.maximum(kept - 1, 1))[:, None])
        findings = [self.findings[row] for row in best]
        for sample in np.flatnonzero((scatter > _DISAGREEING * error).any(axis=1)):
            std = scatter[sample].tolist()
            findings[sample] += (Finding.of("repeats-disagree", _DISAGREE, std=std),)
        for sample in np.flatnonzero(self.accepted[best] & (kept < counts)):
            fields = {"used": int(kept[sample]), "repeats": int(counts[sample])}
            findings[sample] += (Finding.of("repeats-rejected", _SOME_REJECTED, **fields),)
        details = {
            label: {k: mean(v) for k, v in one.items()} for label, one in self.details.items()
        }
        return attrs.evolve(
            self,
            prediction=prediction,
            expected_error=error,
            risk=mean(self.risk),
            accepted=self.accepted[best],
            findings=tuple(findings),
            indicator_risks={label: mean(one) for label, one in self.indicator_risks.items()},
            indicator_values={label: mean(one) for label, one in self.indicator_values.items()},
            details=details | {"repeats": {"repeats": counts, "repeats_std": scatter}},
            ids=labels[best],
            groups=labels[best],
        )

    def to_frame(self) -> Any:
        """One row per row assessed, indexed by id where there are ids."""
        return data_frame(self.columns(), self.ids)

    def to_records(self) -> list[dict[str, Any]]:
        """The table's rows with their ``id`` and ``findings``, for JSON: None stands for NaN."""
        ids = np.arange(len(self)) if self.ids is None else self.ids
        columns = {
            key: _plain(np.asarray(one)) for key, one in ({"id": ids} | self.columns()).items()
        }
        columns["findings"] = [[attrs.asdict(one) for one in found] for found in self.findings]
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def columns(self) -> dict[str, Any]:
        """The table's columns, without pandas."""
        columns: dict[str, Any] = {"risk": self.risk, "accepted": self.accepted}
        columns["reason"] = [*self.reasons]
        each = {"prediction": self.prediction, "expected_error": self.expected_error}
        for output, name in enumerate(self.target_names):
            for key, values in {**each, **(self.intervals or {})}.items():
                if len(self.target_names) > 1 or not key.startswith("joint"):
                    columns[f"{key}_{name}"] = values[:, output]
        columns["code"] = [*self.codes]
        columns["flags"] = ["; ".join(map(str, flags)) if flags else "" for flags in self.flags]
        columns |= {f"risk_{label}": values for label, values in self.indicator_risks.items()}
        for details in self.details.values():
            for key, values in details.items():
                if values.ndim == 1:
                    columns.setdefault(key, values)
                elif key not in _PER_OUTPUT and values.ndim == 2:
                    for place, column in enumerate(values.T, start=1):
                        columns.setdefault(f"{key}_{place}", column)
        return columns

    def _first_with(self, key: str) -> Mapping[str, Array]:
        return next((details for details in self.details.values() if key in details), {})

    def __repr__(self) -> str:
        accepted = int(self.accepted.sum())
        if len(self) == 1:
            outcome = f"accepted at risk {self.risk[0]:.3f}" if accepted else "rejected"
            return f"<Verdict: {', '.join([outcome, *map(str, self.findings[0])])}>"
        return (
            f"<Verdict: {accepted:,} of {len(self):,} rows accepted "
            f"({accepted / max(len(self), 1):.0%}) at risk ≤ {self.threshold:.3f}>"
        )


def _plain(values: Array) -> list[Any]:
    if values.dtype.kind == "f":
        values = np.where(np.isfinite(values), values, np.array(None))
    elif values.dtype.kind not in "biu":
        values = values.astype(str)
    return [*values.tolist()]
