"""Why a row was rejected, in words."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from spectracage._assess.rule import DecisionRule
from spectracage._data.dataset import Array

_MOST_NAMED = 3


def reasons(
    judge: DecisionRule, meanings: Mapping[str, str], scaled: Array, risk: Array
) -> list[str]:
    """One sentence for each of these rejected rows, from their indicators on the common scale."""
    names = [f"{label} ({meanings[label]})" if meanings[label] else label for label in judge.roles]
    labels, sound = list(judge.roles), np.isfinite(risk)
    blame = np.zeros(scaled.shape)
    if sound.any():
        blame[sound] = _blame(judge, scaled[sound])
    sentences = []
    for values, shares, fused in zip(scaled, blame, risk.tolist(), strict=True):
        if np.isnan(values).any():
            broken = ", ".join(labels[i] for i in np.flatnonzero(np.isnan(values)))
            sentences.append(f"cannot be judged: {broken} gave no finite risk")
        elif np.isinf(values).any():
            vetoes = ", ".join(names[i] for i in np.flatnonzero(np.isinf(values)))
            sentences.append(f"vetoed by {vetoes}")
        elif fused == np.inf:
            sentences.append(f"cannot be judged: {judge.aggregator.name} gave no finite risk")
        elif judge.threshold == -np.inf:
            sentences.append("the gate is shut, because it could not be certified")
        else:
            top = np.argsort(-shares)[:_MOST_NAMED]
            causes = "; ".join(
                f"{names[i]} is {_standing(values[i], judge.scales[i]['levels'][-1])}"
                for i in top[shares[top] >= shares[top[0]] / 2]
            )
            sentences.append(f"risk {fused:.3f} is over the limit {judge.threshold:.3f}: {causes}")
    return sentences


def _blame(judge: DecisionRule, scaled: Array) -> Array:
    """How far each indicator alone lifts the risk of a typical row. It works for any fusion."""
    rows, count = scaled.shape
    alone = np.where(np.eye(count, dtype=bool)[:, None], scaled, 0.5).reshape(-1, count)
    lift = judge.fuse(alone).reshape(count, rows).T - judge.fuse(np.full((1, count), 0.5))
    # The small term decides where no indicator can lift it alone, as under the minimum.
    return np.asarray(np.maximum(np.nan_to_num(lift), 0) + 1e-9 * scaled)


def _standing(value: float, top: float) -> str:
    if value > top:
        return "higher than for every calibration row"
    return f"higher than for {min(int(100 * value), 99)}% of calibration rows"
