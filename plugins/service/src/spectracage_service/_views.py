"""What the page shows of the cage, and of one verdict."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np
import spectracage as sc
import spectracage_diagnosis

from spectracage_service._judge import Judge
from spectracage_service._log import Record


def about_cage(judge: Judge) -> dict[str, Any]:
    cage, can_repair = judge.cage, False
    with suppress(sc.ConfigError):
        judge.require_repair()
        can_repair = True
    # Not quantiles: those would be single values of spectra that the file may hold.
    mean, reach = np.nanmean(cage.background, axis=0), 2 * np.nanstd(cage.background, axis=0)
    return {
        "name": judge.name,
        "sha256": judge.checksum,
        "targets": cage.target_names,
        "features": cage.feature_names,
        "axis": cage.axis,
        "axis_unit": cage.axis_unit,
        "quantity": cage.quantity,
        "usual": {"low": mean - reach, "high": mean + reach},
        "threshold": cage.threshold,
        "promise": str(cage.certificate or cage.gate.promise),
        "can_repair": can_repair,
    }


def about_verdict(judge: Judge, record: Record, row: sc.Dataset, explain: bool) -> dict[str, Any]:
    """``faulty`` marks the bins that are missing, or that a fault moved by much."""
    x, position, mended = row.X[0], np.nan, None
    faulty = ~np.isfinite(x)
    with suppress(sc.SpectracageError):  # a cage that cannot repair marks only what is missing
        found = spectracage_diagnosis.repair(judge.cage, row)
        position = float(found.position[0])
        if found.mended[0]:
            mended = found.X[0]
            change = np.where(faulty, 0, np.abs(x - mended))
            faulty |= change > np.maximum(2 * judge.cage.sigma, change.max() / 10)
    about = {"verdict": record, "spectrum": x, "mended": mended, "position": position}
    why = {"explanation": judge.explanation(row, record, True)} if explain else {}
    return about | {"faulty": faulty} | why
