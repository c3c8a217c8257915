"""From new spectra to a verdict. Whatever goes wrong with a row rejects that row."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from spectracage._assess.indicators import FittedIndicators, Readings
from spectracage._assess.parts import Parts
from spectracage._assess.reasons import reasons
from spectracage._assess.rule import DecisionRule
from spectracage._assess.verdict import Verdict
from spectracage._data.dataset import Array, Dataset
from spectracage._plugins.hooks import progress
from spectracage._plugins.parallel import parallel_map


def assess(
    parts: Parts, judge: DecisionRule, meanings: Mapping[str, str], data: Dataset, workers: Any
) -> Verdict:
    """``data`` is aligned with the cage's schema."""
    readings, faults = _read_all(parts, data, workers)
    scaled = judge.scaled(readings.raw)
    risk = judge.risk(scaled)
    accepted = judge.accepts(risk)
    why = np.full(len(data), "", dtype=object)
    why[~accepted] = reasons(judge, meanings, scaled[~accepted], risk[~accepted])
    for row, fault in faults.items():
        why[row] = f"cannot be judged: {fault}"
    return Verdict(
        prediction=readings.prediction,
        risk=risk,
        accepted=accepted,
        reasons=tuple(why),
        indicator_risks=dict(zip(meanings, scaled.T, strict=True)),
        indicator_values=dict(zip(meanings, readings.raw.T, strict=True)),
        details=readings.details,
        threshold=judge.threshold,
        target_names=parts.schema.target_names,
        ids=data.ids,
        groups=data.groups,
        seconds=readings.seconds,
    )


def _read_all(parts: Parts, data: Dataset, workers: Any) -> tuple[Readings, dict[int, str]]:
    """The readings, which are blank for some rows, and the reason for each of those."""
    faults, size = parts.schema.faults(data), parts.panel.chunk_rows
    sound = np.delete(np.arange(len(data)), list(faults))
    chunks = [sound[at : at + size] for at in range(0, len(sound), size)]
    spectra = ((data.X[rows], _sigma_of(data, rows)) for rows in chunks)
    read = []
    for done, outcomes in enumerate(parallel_map(_read_chunk, parts, spectra, workers)):
        for within, outcome in outcomes:
            if isinstance(outcome, str):
                faults |= dict.fromkeys(chunks[done][within].tolist(), outcome)
            else:
                read.append((chunks[done][within], outcome))
        if len(chunks) > 1:
            progress("Assessing", done + 1, len(chunks))
    return Readings.gather(read, parts.panel.shape(len(data))), faults


def _read_chunk(
    parts: Parts, spectra: tuple[Array, Array | None]
) -> list[tuple[Array, Readings | str]]:
    X, sigma = spectra
    return list(parts.panel.read_safely(X, sigma, np.arange(len(X)), parts.background[:1]))


def _sigma_of(data: Dataset, rows: Any) -> Array | None:
    return data.sigma[rows] if data.sigma is not None and data.sigma.ndim == 2 else data.sigma


def sigma_mismatch(parts: Parts, data: Dataset) -> str:
    """How the σ of these rows differs in kind from the calibration rows', if it does."""
    if parts.reference.own_sigma and data.sigma is None:
        return (
            "The calibration rows brought their own σ and these rows bring none, so they get "
            "cage.sigma. Give their σ."
        )
    if not parts.reference.own_sigma and parts.panel.is_another_sigma(data.sigma):
        return (
            "The calibration rows all had cage.sigma, and these rows bring another σ. Leave it "
            "out, or recalibrate on rows that have theirs."
        )
    return ""


@attrs.frozen(eq=False)
class RiskModel:
    """The fused risk as a model with one output. Vetoes, which have no slope, play no part."""

    panel: FittedIndicators
    judge: DecisionRule
    sigma: Array | None

    @classmethod
    def near(cls, data: Dataset, panel: FittedIndicators, judge: DecisionRule) -> RiskModel:
        """With the σ of these rows, if they share one."""
        sigma = np.unique(np.atleast_2d(panel.sigma if data.sigma is None else data.sigma), axis=0)
        return cls(panel, judge, sigma[0] if len(sigma) == 1 else None)

    def predict(self, X: Array) -> Array:
        return self.judge.fuse(self.judge.scaled(self.panel.read(X, self.sigma).raw))[:, None]
