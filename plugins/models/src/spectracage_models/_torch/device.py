"""Scoring a cage on the GPU that its module is on.

The rows go there once. The module's predictions, features and noisy copies stay there, and only
the readings come back. Indicators that need NumPy, and the wording of findings, run on the host.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar

import attrs
import numpy as np
import spectracage as sc
import torch
from spectracage.engine import Readings, Rows, Scorer, from_tensor, stages_of
from torch.overrides import TorchFunctionMode

#: Scoring takes double precision, which Apple's GPUs lack.
SCORING_DEVICES = frozenset({"cuda", "xpu"})


def score_on(device: torch.device, scorer: Scorer, rows: Rows) -> Readings | None:
    """None if the rows must be read on the host, which also finds out why any of them fail."""
    steps, levels = stages_of(scorer.guarded.model), scorer.finding_levels
    is_plain = rows.own_sigma is None and scorer.guarded.filler is None
    if not (is_plain and all(step.described.portable for step in steps)):
        return None
    pairs = zip(scorer.indicators.items(), levels, strict=True)
    portable = [label for (label, one), level in pairs if _can_move(one, level)]
    if not portable:
        return None
    there = _with_only(scorer, portable)
    here = _with_only(scorer, (label for label in scorer.indicators if label not in portable))
    try:
        readings = _fetched(there, rows, device)
    except sc.SpectracageError as error:
        sc.warn(f"The cage could not be scored on {device}, so it runs on the CPU. {error}")
        return None
    if not np.isfinite(readings.prediction).all():
        return None
    try:
        parts = [_with_findings(there, rows.given, readings)]
        if here.indicators:
            parts.append(here.read(sc.Dataset(rows.given), details=True))
    except sc.SpectracageError:
        return None
    return _side_by_side(scorer, [*there.indicators, *here.indicators], parts)


def _can_move(indicator: Any, finding_level: float) -> bool:
    """One that may have a finding for any row must see them all on the host."""
    obstacle = getattr(indicator.plugin, "obstacle", lambda state: None)
    is_portable = indicator.described.portable and not obstacle(indicator.state)
    return bool(is_portable and finding_level != -np.inf)


def _with_only(scorer: Scorer, labels: Iterable[str]) -> Scorer:
    return attrs.evolve(scorer, indicators={label: scorer.indicators[label] for label in labels})


def _fetched(scorer: Scorer, rows: Rows, device: torch.device) -> Readings:
    with _Constants(device), torch.no_grad():
        given: Any = torch.tensor(rows.given, device=device)
        readings = scorer.score(attrs.evolve(rows, given=given))
    details = {
        label: {key: _on_host(values) for key, values in own.items()}
        for label, own in readings.details.items()
    }
    prediction, raw = _on_host(readings.prediction), _on_host(readings.raw)
    return attrs.evolve(readings, prediction=prediction, raw=raw, details=details)


def _on_host(values: Any) -> sc.Array:
    return np.asarray(from_tensor(values))


def _with_findings(scorer: Scorer, X: sc.Array, readings: Readings) -> Readings:
    """The few rows that have findings are read again, on NumPy."""
    due = np.flatnonzero(np.any(readings.raw > scorer.finding_levels, axis=1))
    if not due.size:
        return readings
    parts = (np.arange(len(X)), readings), (due, scorer.read(sc.Dataset(X[due]), details=True))
    return Readings.gather(parts, scorer.shape(len(X)))


def _side_by_side(scorer: Scorer, labels: list[str], parts: list[Readings]) -> Readings:
    """One set of readings, in the scorer's order, from those of the indicators in ``labels``."""
    raw = np.hstack([part.raw for part in parts])[:, [*map(labels.index, scorer.indicators)]]
    details = {label: own for part in parts for label, own in part.details.items()}
    findings: dict[int, dict[str, sc.Finding]] = {}
    for part in parts:
        for row, found in part.findings.items():
            findings.setdefault(row, {}).update(found)
    seconds = {label: time for part in parts for label, time in part.seconds.items()}
    order = [*scorer.indicators, *details]
    details = {label: details[label] for label in order if label in details}
    return Readings(parts[0].prediction, raw, details, findings, seconds)


class _Constants(TorchFunctionMode):
    """Sends what scoring code gives to ``asarray`` to a device. An array of a state goes once."""

    _sent: ClassVar[dict[tuple[torch.device, int], torch.Tensor]] = {}

    def __init__(self, device: torch.device) -> None:
        self._device = device

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: tuple[Any, ...] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        if func is not torch.asarray or isinstance(args[0], torch.Tensor):
            return func(*args, **kwargs)
        return self._tensor(np.asarray(args[0])).to(dtype=kwargs.get("dtype"))

    def _tensor(self, values: sc.Array) -> torch.Tensor:
        key = self._device, id(values)
        if key not in self._sent:
            self._sent[key] = torch.tensor(np.array(values), device=self._device)
            weakref.finalize(values, self._sent.pop, key)
        return self._sent[key]
