"""What a stream of verdicts comes to."""

from __future__ import annotations

import dataclasses
from collections import Counter

import numpy as np
import spectracage as sc

from spectracage_cli._kit.console import columns, listing, say

_MOST_TARGETS = 6


@dataclasses.dataclass
class Tally:
    """Counts the verdicts that pass, and shows them to the monitor."""

    monitor: sc.DriftMonitor | None = None
    rows: int = 0
    accepted: int = 0
    _rejections: Counter[str] = dataclasses.field(default_factory=Counter)
    _flags: Counter[str] = dataclasses.field(default_factory=Counter)
    _examples: dict[tuple[bool, str], str] = dataclasses.field(default_factory=dict)
    _squares: dict[str, float] = dataclasses.field(default_factory=dict)
    _level: float | None = None
    _only: sc.Verdict | None = None

    def add(self, verdict: sc.Verdict) -> None:
        self.rows += len(verdict)
        self.accepted += int(verdict.accepted.sum())
        self._only = verdict if self.rows == len(verdict) == 1 else None
        if self.monitor is not None:
            self.monitor.update(verdict)
        for row, findings in enumerate(verdict.findings):
            for place, finding in enumerate(findings):
                is_reason = place == 0 and not verdict.accepted[row]
                (self._rejections if is_reason else self._flags)[finding.code] += 1
                if (is_reason, finding.code) not in self._examples:
                    name = (
                        self.rows - len(verdict) + row if verdict.ids is None else verdict.ids[row]
                    )
                    self._examples[is_reason, finding.code] = f"such as {name}: {finding}"
        squares = np.square(verdict.expected_error[verdict.accepted]).sum(axis=0)
        for target, square in zip(verdict.target_names, squares, strict=True):
            self._squares[target] = self._squares.get(target, 0.0) + square
        for details in verdict.details.values():
            if np.isfinite(levels := details.get("interval_level", np.empty(0))).any():
                self._level = float(np.nanmax(levels))

    def say(self, unit: str = "rows") -> None:
        if self._only is not None:
            self._say_only(self._only)
            return
        share = self.accepted / max(self.rows, 1)
        say(f"Accepted {self.accepted:,} of {self.rows:,} {unit} ({share:.0%}).")
        if self.accepted and np.isfinite([*self._squares.values()]).all():
            each = [
                f"{name} {np.sqrt(sum_ / self.accepted):.3g}"
                for name, sum_ in self._squares.items()
            ]
            say(f"  Their expected error, as a root mean square: {listing(each, _MOST_TARGETS)}.")
        if self._level is not None:
            say(f"  The intervals are at the {100 * self._level:.3g}% level.")
        for title, counts in (("Rejected", self._rejections), ("Flagged", self._flags)):
            if lines := [
                (f"{n:,}", code, self._examples[counts is self._rejections, code])
                for code, n in counts.most_common()
            ]:
                say(title, *columns(lines))

    def _say_only(self, verdict: sc.Verdict) -> None:
        """One spectrum, as from an instrument, gets its value and not a share."""
        if not verdict.accepted[0]:
            say(f"Rejected ({verdict.codes[0]}): {verdict.reasons[0]}.")
        else:
            each = map(
                _value, verdict.target_names, verdict.prediction[0], verdict.expected_error[0]
            )
            say(f"Accepted: {listing([*each], _MOST_TARGETS)}.")
        say(*(f"  Flagged ({flag.code}): {flag}." for flag in verdict.flags[0]))


def _value(name: str, value: float, error: float) -> str:
    """To the second digit of the error."""
    if not error > 0:
        return f"{name} {value:.6g}"
    decimals = max(0, 1 - int(np.floor(np.log10(error))))
    return f"{name} {value:.{decimals}f} ± {error:.{decimals}f}"
