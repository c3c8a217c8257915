"""A cage's answer for some rows."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from spectracage._data.dataset import Array
from spectracage._plugins.result import Result, data_frame

_BOUNDS = ("lower", "upper", "joint_lower", "joint_upper")


@attrs.frozen(eq=False, repr=False)
class Verdict(Result):
    """One entry per row assessed, in the same order.

    Attributes
    ----------
    prediction : (n, outputs)
        NaN for a row that could not be judged.
    risk : (n,)
        Higher is worse. Infinite for a row that was vetoed or could not be judged.
    accepted : (n,)
        Whether the risk is at most ``threshold``.
    reasons
        Why each row was rejected, and "" where it was accepted.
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
    risk: Array
    accepted: Array
    reasons: tuple[str, ...]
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
        return details and {key: details[key] for key in _BOUNDS if key in details}

    @property
    def influential_rows(self) -> Array | None:
        """The ids, or else positions, of the training rows with most influence, ``(n, k)``."""
        details = self._first_with("influential_rows")
        return None if details is None else details["influential_rows"]

    def to_frame(self) -> Any:
        """One row per row assessed, indexed by id where there are ids."""
        columns: dict[str, Any] = {
            "risk": self.risk,
            "accepted": self.accepted,
            "reason": list(self.reasons),
        }
        for output, name in enumerate(self.target_names):
            columns[f"prediction_{name}"] = self.prediction[:, output]
            for bound, values in (self.intervals or {}).items():
                if len(self.target_names) > 1 or not bound.startswith("joint"):
                    columns[f"{bound}_{name}"] = values[:, output]
        columns |= {f"risk_{label}": values for label, values in self.indicator_risks.items()}
        for details in self.details.values():
            for key, values in details.items():
                if key not in _BOUNDS and values.ndim == 1:
                    columns.setdefault(key, values)
                elif key not in _BOUNDS and values.ndim == 2:
                    for place, column in enumerate(values.T, start=1):
                        columns.setdefault(f"{key}_{place}", column)
        return data_frame(columns, self.ids)

    def _first_with(self, key: str) -> Mapping[str, Array] | None:
        return next((details for details in self.details.values() if key in details), None)

    def __repr__(self) -> str:
        accepted = int(self.accepted.sum())
        if len(self) == 1:
            outcome = f"accepted at risk {self.risk[0]:.3f}" if accepted else "rejected, "
            return f"<Verdict: {outcome}{self.reasons[0]}>"
        return (
            f"<Verdict: {accepted:,} of {len(self):,} rows accepted "
            f"({accepted / max(len(self), 1):.0%}) at risk ≤ {self.threshold:.3f}>"
        )
