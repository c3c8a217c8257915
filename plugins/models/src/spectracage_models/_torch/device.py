"""Scoring a cage on the GPU that its module is on.

The rows go there once. The module's predictions, features and noisy copies stay there, and only
the readings come back. Indicators that need NumPy, as those with findings do, run on the host.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import attrs
import numpy as np
import spectracage as sc
import torch
from spectracage.engine import Fitted, Readings, Rows, Scorer, from_tensor, stages_of

from spectracage_models._torch.constants import Constants

#: Scoring takes double precision, which Apple's GPUs lack.
SCORING_DEVICES = frozenset({"cuda", "xpu"})


def score_on(device: torch.device, scorer: Scorer, rows: Rows) -> Readings | None:
    """None if the rows must be read on the host."""
    is_plain = rows.own_sigma is None and scorer.guarded.filler is None
    steps_can_move = all(step.described.portable for step in stages_of(scorer.guarded.model))
    portable = [label for label, one in scorer.indicators.items() if _can_move(one)]
    if not (is_plain and steps_can_move and portable):
        return None
    there = _with_only(scorer, portable)
    here = _with_only(scorer, (label for label in scorer.indicators if label not in portable))
    try:
        readings = _fetched(there, rows, device)
    except sc.SpectracageError as error:
        sc.warn(f"The indicators run on the CPU, since they fail on {device}. {error}")
        return None
    # The host gets the prediction as it is, so that the module need not run again.
    object.__setattr__(rows, "prediction", readings.prediction)
    labels = [*there.indicators, *here.indicators]
    return _side_by_side(scorer, labels, readings, here.read_rows(rows, details=True))


def _can_move(indicator: Fitted) -> bool:
    obstacle = getattr(indicator.plugin, "obstacle", lambda state: None)
    is_portable = indicator.described.portable and not obstacle(indicator.state)
    return is_portable and not indicator.configured.defines("findings")


def _with_only(scorer: Scorer, labels: Iterable[str]) -> Scorer:
    return attrs.evolve(scorer, indicators={label: scorer.indicators[label] for label in labels})


def _fetched(scorer: Scorer, rows: Rows, device: torch.device) -> Readings:
    with Constants(device), torch.no_grad():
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


def _side_by_side(scorer: Scorer, labels: list[str], there: Readings, here: Readings) -> Readings:
    """One set of readings, in the scorer's order, from those of the indicators in ``labels``."""
    raw = np.hstack([there.raw, here.raw])[:, [*map(labels.index, scorer.indicators)]]
    details = {**there.details, **here.details}
    details = {
        label: details[label] for label in [*scorer.indicators, *details] if label in details
    }
    return attrs.evolve(here, raw=raw, details=details, seconds={**here.seconds, **there.seconds})
