"""Checking calibration rows, and turning their readings into a reference."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from spectracage._assess.indicators import FittedIndicators, Readings
from spectracage._assess.rule import DESIGN_SHARE, Reference
from spectracage._base.errors import CertificationError, DataError, PluginError, warn
from spectracage._contracts.protocols import HeldOut
from spectracage._data.dataset import Array, Dataset, require_finite
from spectracage._data.metrics import MetricSpec, require_measurable
from spectracage._data.schema import Schema
from spectracage._data.splits import Seen, count
from spectracage._plugins.config import Configured
from spectracage._risk.gates import Coverage, Gate
from spectracage.numerics import conformal_rows_needed

_FEWEST_ROWS = 5


def require_dataset(data: Any, what: str) -> Dataset:
    if not isinstance(data, Dataset):
        raise DataError(
            f"{what} must be a Dataset, got {type(data).__name__}. Pass sc.Dataset(X, y)."
        )
    if not len(data):
        raise DataError(f"{what} has no rows.")
    require_finite(data, "rows to fit on" if what == "data" else f"{what} rows")
    return data


def unseen_rows(calibration: Dataset, seen: Seen, gate: Gate, metric: MetricSpec) -> Dataset:
    """The calibration rows that nothing was fitted on. A certified gate allows no others."""
    if calibration.y is not None:
        require_measurable(metric, calibration.y)
    if seen.groups.size and calibration.groups is None and not isinstance(gate, Coverage):
        warn(
            "The training rows have groups and the calibration rows have none. The certificate "
            "holds only if no two of these share a sample, with each other or with a training row."
        )
    overlap = seen.overlap(calibration)
    if not overlap.any():
        return calibration
    problem = (
        f"{overlap.sum():,} of the {len(calibration):,} calibration rows overlap the training "
        f"data: the same spectrum or group was trained on (the first is row {overlap.argmax()})."
    )
    if not isinstance(gate, Coverage):
        raise CertificationError(f"{problem} That voids any certificate. Remove those rows.")
    if overlap.all():
        raise DataError(f"{problem} Give rows that the model never saw, or no calibration.")
    warn(f"{problem} They were left out of the calibration.")
    return calibration[~overlap]


def require_enough(
    groups: Array, gate: Gate, indicators: Mapping[str, Configured], pooling: str
) -> None:
    """Refuse too few calibration rows before anything is fitted."""
    needs = {"The risk scale": _FEWEST_ROWS}
    needs |= {label: getattr(one.plugin, "rows_needed", 0) for label, one in indicators.items()}
    if isinstance(gate, Coverage):
        needs[str(gate)] = conformal_rows_needed(gate.coverage)
    neediest = max(needs, key=needs.__getitem__)
    if len(groups) < needs[neediest]:
        raise DataError(
            f"{neediest} needs at least {needs[neediest]} calibration rows, and there are "
            f"{len(groups)}. Add rows, or ask for less."
        )
    if not isinstance(gate, Coverage):
        needed = math.ceil(gate.groups_needed(pooling) / (1 - DESIGN_SHARE))
        if count(groups) < needed:
            raise CertificationError(
                f"{gate} needs at least {needed} independent calibration rows or groups even if "
                f"the model makes no error, and there are {count(groups)}. Add calibration data, "
                "lower the confidence, or use a Coverage gate."
            )


def calibrate(
    panel: FittedIndicators,
    schema: Schema,
    rows: Dataset,
    groups: Array,
    readings: Readings,
    untouched: Array,
    in_sample: Array | None,
) -> tuple[FittedIndicators, Reference]:
    """Give the indicators their held-out step, and keep what the judge needs."""
    for label, column in zip(panel.indicators, readings.raw.T, strict=True):
        if not np.isfinite(column).all():
            raise PluginError(
                f"The indicator {label} must give a finite risk, but it gave none for "
                f"{(~np.isfinite(column)).sum()} of {len(column)} calibration rows. "
                "Leave it out, or have it repaired."
            )
    raw = readings.raw.copy()
    raw[list(schema.faults(rows))] = np.nan  # as new rows, these would be rejected unread
    if np.isnan(raw).any(axis=1).mean() > 0.5:
        raise DataError(
            "Most calibration rows lie absurdly far from the training spectra. Check their units."
        )
    own_sigma = panel.is_another_sigma(rows.sigma)
    if rows.y is None:
        return panel, Reference(raw, None, groups, untouched, None, in_sample, own_sigma)
    error = panel.metric(rows.y, readings.prediction)
    held_out = HeldOut(rows.X, rows.y, readings.prediction, error, groups)
    residual_rms = np.sqrt(np.square(rows.y - readings.prediction).mean(axis=0))
    reference = Reference(raw, error, groups, untouched, residual_rms, in_sample, own_sigma)
    return panel.calibrated(held_out, readings.details), reference
