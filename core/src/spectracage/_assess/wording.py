"""What a cage says: its notes on how it was fitted, and why it rejected a row.

A reason says what is unusual, where, what to do, and last which indicators say so.
"""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

import numpy as np

from spectracage import _elsewhere
from spectracage._assess.parts import FittedParts
from spectracage._assess.rule import DecisionRule
from spectracage._base import Array, Finding
from spectracage._contracts import stages_of, taken_apart
from spectracage._plugins import hooks

LABEL_FREE = Finding(
    "label-free",
    "With no held-out rows, and a model that cannot be refitted, only label-free indicators run. "
    "Labelled rows that it never saw, given as `calibration`, would add indicators that learn from "
    "its errors, prediction intervals and certified gates.",
)
UNLABELLED = Finding(
    "unlabelled", "The held-out rows have no targets, so the fusion is not learned from errors."
)


def cage_notes(parts: FittedParts, rule: DecisionRule) -> Iterator[Finding]:
    reference, free = parts.reference, [one for one in parts.findings if one.code == "label-free"]
    yield from (one for one in parts.findings if one not in free or reference.error is None)
    model = None if parts.lineage else taken_apart(parts.guarded.model)[1]  # its errors are stale
    yield from getattr(model, "notes", tuple)()
    for fitted in (*stages_of(parts.guarded.model), *parts.scorer.indicators.values()):
        yield from fitted.described.notes(fitted.state)
    if reference.error is None and not free and not parts.lineage:
        yield UNLABELLED
    if "novelty" not in rule.roles.values():
        sentence = "There is no novelty indicator, so shifted spectra may well be accepted."
        yield Finding("no-novelty", sentence)
    for more in hooks().hook.spectracage_cage_notes(parts=parts, rule=rule):
        yield from more


_MOST_NAMED = 3
_HIGH = 0.9  # on the common scale: from here an indicator's own finding is the reason
_ADVICE = {
    "high-risk": "confirm the value by another method",
    "novel": "measure again; if it stays so, the model does not cover such spectra",
    "out-of-bounds": "do not use the value",
}
UNUSUAL = Finding("unusual", "the spectrum is more unusual than any held-out one")
_SHUT = Finding("gate-shut", "the gate is shut, because it could not be certified")
_OFF = Finding("high-risk", f"the expected error is well over the usual; {_ADVICE['high-risk']}")


def unjudged(fault: Finding) -> Finding:
    return Finding(fault.code, f"cannot be judged: {fault}", fault.fields)


def reasons(
    parts: FittedParts,
    rule: DecisionRule,
    X: Array,
    scaled: Array,
    found: list[Mapping[str, Finding]],
) -> list[Finding]:
    """One for each of these rejected rows, from their scaled indicators and those' findings."""
    labels, sound = list(rule.roles), np.isfinite(risk := rule.risk(scaled))
    ends = [scale["levels"][-1] if len(scale["levels"]) > 1 else 1 for scale in rule.scales]
    beyond = rule.having("novelty") & (scaled >= ends)
    novel = np.asarray(beyond.any(axis=1) | rule.gate.screens)
    blame, places = np.where(np.isinf(scaled), 1.0, 0.0), dict[int, Any]()
    if sound.any():
        suspects = beyond | ~beyond.any(axis=1, keepdims=True)  # those past their scale, or all
        blame[sound] = _blame(rule, scaled[sound]) * suspects[sound]
    if (odd := np.flatnonzero(sound & novel)).size and "oddest_places" in dir(_elsewhere):
        places |= zip(odd.tolist(), _elsewhere.oddest_places(parts, X[odd]), strict=True)
    order = np.argsort(-blame, axis=1)[:, :_MOST_NAMED]
    leading = np.take_along_axis(blame, order, axis=1)
    causes = np.where(leading >= leading[:, :1] / 2, order, -1).tolist()

    @cache
    def worded(code: str, columns: tuple[int, ...], place: tuple[str, str] | None) -> Finding:
        names = [labels[column] for column in columns if column >= 0]
        meaning = parts.scorer.indicators[names[0]].described.meaning
        if code == "high-risk" and rule.roles[names[0]] == "novelty":  # short of what it means
            meaning = "the spectrum is among the less usual ones"
        sentence = meaning or "the risk is high"
        fields: dict[str, object] = {"indicators": names}
        if place is not None:
            sentence, fields["feature"] = f"{sentence}, mostly at {place[0]}", place[1]
        return Finding(code, f"{sentence}; {_ADVICE[code]} ({', '.join(names)})", fields)

    def reason(row: int) -> Finding:
        if not sound[row] and not np.isinf(scaled[row]).any():
            broken = [labels[column] for column in np.flatnonzero(np.isnan(scaled[row]))]
            names = ", ".join(broken) or rule.aggregator.configured.name
            return unjudged(Finding.of("indicator-failed", "{by} gave no finite risk", by=names))
        deciding = (label for label in found[row] if rule.roles[label] != "flag")
        own = {label: scaled[row, labels.index(label)] for label in deciding}
        if own and own[highest := max(own, key=own.__getitem__)] >= _HIGH:
            return found[row][highest]
        if sound[row] and rule.threshold == -np.inf:
            return _SHUT
        if risk[row] <= rule.threshold and sound[row] and not novel[row]:  # stopped for its error
            return _OFF
        code = "novel" if novel[row] else "high-risk"
        return worded(code if sound[row] else "out-of-bounds", tuple(causes[row]), places.get(row))

    return [reason(row) for row in range(len(X))]


def _blame(rule: DecisionRule, scaled: Array) -> Array:
    """How far each indicator alone lifts the risk of a typical row. It works for any fusion."""
    rows, count = scaled.shape
    alone = np.where(np.eye(count, dtype=bool)[:, None], scaled, 0.5).reshape(-1, count)
    lift = rule.fuse(alone).reshape(count, rows).T - rule.fuse(np.full((1, count), 0.5))
    # The small term decides where no indicator can lift it alone, as under the minimum.
    return np.asarray(np.maximum(np.nan_to_num(lift), 0) + 1e-9 * scaled * rule.fused)
