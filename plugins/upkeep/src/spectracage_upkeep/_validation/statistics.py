"""The field's figures for predictions against lab values, with their tests."""

from __future__ import annotations

import attrs
import numpy as np
import scipy
import spectracage as sc

ALPHA = 0.05


@attrs.frozen
class Figures:
    """For one target. Residuals are predicted less measured. Each ``p`` is a test's p-value.

    ``slope`` is that of measured on predicted, ``rsq`` their squared correlation, and ``sep_p``
    tests whether SEP exceeds the error that the cage had on held-out rows. What too few samples
    cannot give is NaN.
    """

    samples: int
    bias: float = np.nan
    bias_p: float = np.nan
    sep: float = np.nan
    sep_p: float = np.nan
    rmse: float = np.nan
    slope: float = np.nan
    slope_p: float = np.nan
    r2: float = np.nan
    rsq: float = np.nan
    rpd: float = np.nan

    @classmethod
    def of(cls, measured: sc.Array, predicted: sc.Array, usual: float) -> Figures:
        count, residuals = len(measured), predicted - measured
        if not count:
            return cls(0)
        bias, rmse = residuals.mean(), np.sqrt(np.square(residuals).mean())
        if count < 3:
            return cls(count, bias, rmse=rmse)
        sep, x, y = residuals.std(ddof=1), predicted - predicted.mean(), measured - measured.mean()
        with np.errstate(all="ignore"):
            slope = x @ y / (x @ x)
            slope_error = np.sqrt(np.square(y - slope * x).sum() / (count - 2) / (x @ x))
            return cls(
                samples=count,
                bias=bias,
                bias_p=_two_sided(bias / sep * np.sqrt(count), count - 1),
                sep=sep,
                sep_p=float(scipy.special.chdtrc(count - 1, (count - 1) * (sep / usual) ** 2)),
                rmse=rmse,
                slope=slope,
                slope_p=_two_sided((slope - 1) / slope_error, count - 2),
                r2=1 - count * rmse**2 / (y @ y),
                rsq=slope * (x @ y) / (y @ y),
                rpd=measured.std(ddof=1) / sep,
            )


def _two_sided(t: float, freedom: int) -> float:
    return float(2 * scipy.special.stdtr(freedom, -abs(t)))


def falls_short(margins: sc.Array) -> bool:
    """Whether the mean of one margin a sample is below zero by more than chance."""
    if len(margins) < 2 or margins.mean() >= 0:
        return False
    t = margins.mean() / (margins.std(ddof=1) + np.finfo(float).tiny) * np.sqrt(len(margins))
    return _two_sided(t, len(margins) - 1) < 2 * ALPHA
