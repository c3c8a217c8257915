"""From readings to a decision. Like ``Scorer.score``, all this runs on any array library."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from spectracage._assess.rule import DecisionRule
from spectracage._assess.scorer import Readings
from spectracage._base import Array
from spectracage.numerics import may_hold, namespace, normal_quantile, row_means

BOUNDS = ("lower", "upper", "joint_lower", "joint_upper")
_USUAL_LEVEL = np.array([[0.9]])
AllDetails = Mapping[str, Mapping[str, Array]]


class Judgement(NamedTuple):
    """The numbers of a ``Verdict``. ``scaled`` holds the indicators' risks as columns."""

    scaled: Array
    novelty: Array
    risk: Array
    accepted: Array
    expected_error: Array
    details: AllDetails


def judge(rule: DecisionRule, readings: Readings, usual_error: Array | None) -> Judgement:
    """``usual_error`` is each output's held-out root-mean-square error, if that is known."""
    xp = namespace(readings.raw)
    usual = np.square([np.nan] if usual_error is None else usual_error)
    (variance, added), scaled = readings.variances(usual), rule.scaled(readings.raw)
    novelty, excess, beyond = rule.novelty(scaled), None, added
    if rule.worst and usual_error is not None:
        if may_hold(~(novelty <= 1)):  # a gate that lets mild novelty pass must allow for it
            added = added + xp.clip(novelty - 1, 0.0, 1.0)[:, None] * xp.asarray(usual)
        limit = xp.asarray(rule.worst**2 * usual + 1e-300)
        excess = xp.max((variance + added) / limit, axis=1) - 1
        beyond = added + xp.maximum(variance - limit, 0.0)  # intervals are learned on ordinary rows
    error, risk = xp.sqrt(variance + added), rule.risk(scaled, excess)
    accepted, details = rule.accepts(risk), widened(readings.details, readings.prediction, beyond)
    for one in (one for one in details.values() if "fallback" in one):
        own = one["fallback_error"]
        if may_hold(offered := ~accepted):
            own = xp.sqrt(own**2 + added)  # it shares the model's other doubts
            offered = offered & (risk < np.inf) & (novelty < 1) & (row_means(own / error) < 1)
        for key, values in (("fallback", one["fallback"]), ("fallback_error", own)):
            one[key] = xp.where(offered[:, None], values, np.nan)
    return Judgement(scaled, novelty, risk, accepted, error, details)


def widened(details: AllDetails, prediction: Array, variance: Any) -> dict[str, dict[str, Array]]:
    """The details, with more error variance in every interval, up to any ``least`` and ``most``."""
    xp, wider = namespace(prediction), {label: {**one} for label, one in details.items()}
    for one, key in ((one, key) for one in wider.values() for key in BOUNDS if key in one):
        if may_hold(grows := variance > 0):
            level = one["interval_level"][:, None] if "interval_level" in one else _USUAL_LEVEL
            tails = 2 * prediction.shape[1] if key.startswith("joint") else 2
            more = normal_quantile(xp.asarray(1 - (1 - level) / tails)) ** 2 * variance
            reach = xp.sqrt((one[key] - prediction) ** 2 + more)
            one[key] = xp.where(grows, prediction + (reach if "upper" in key else -reach), one[key])
        for limits in details.values():
            one[key] = xp.maximum(one[key], limits["least"]) if "least" in limits else one[key]
            one[key] = xp.minimum(one[key], limits["most"]) if "most" in limits else one[key]
    return wider
