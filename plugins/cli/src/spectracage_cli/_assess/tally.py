"""What a stream of verdicts comes to."""

from __future__ import annotations

import dataclasses

import spectracage as sc

from spectracage_cli._kit.bars import show_bar
from spectracage_cli._kit.console import say

_BAR = "Rows assessed"


@dataclasses.dataclass
class Tally:
    """Counts the verdicts that pass, and shows them to the monitor."""

    monitor: sc.DriftMonitor | None = None
    rows: int = 0
    accepted: int = 0
    unusable: int = 0

    def add(self, verdict: sc.Verdict) -> None:
        self.rows += len(verdict)
        self.accepted += int(verdict.accepted.sum())
        self.unusable += int((~verdict.judged).sum())
        if self.monitor is not None:
            self.monitor.update(verdict)
        show_bar(_BAR, self.rows, None)

    def say(self) -> None:
        show_bar(_BAR, self.rows, self.rows)
        share = self.accepted / max(self.rows, 1)
        unusable = f" {self.unusable:,} could not be judged; their reasons say why."
        say(
            f"Accepted {self.accepted:,} of {self.rows:,} rows ({share:.0%})."
            f"{unusable if self.unusable else ''}"
        )
