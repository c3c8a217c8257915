"""A cage for a second instrument, from standards measured on both."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np
import spectracage as sc
from spectracage.numerics import spread

from spectracage_upkeep._error import KnownError
from spectracage_upkeep._jumps import Jumps
from spectracage_upkeep._rows import named
from spectracage_upkeep._standardisation import Standardisation, fit_standardisation, regridder
from spectracage_upkeep._views import predict

_FEWEST_STANDARDS = 5


def transfer(cage: sc.Cage, home: Any, away: Any) -> sc.Cage:
    """A new cage that takes the spectra of the instrument ``away``, which may have another grid.

    ``home`` and ``away`` hold the same standards. They are paired by id where both have the same
    ids, and else by position. No lab value is needed.
    """
    home, away = _paired(
        cage.align(home), away if isinstance(away, sc.Dataset) else sc.Dataset(away)
    )
    away, source = _on_its_grid(cage, away)
    moved = regridder(source, cage.axis)(away.X)
    if np.isnan(moved).any():
        lost = np.asarray(cage.axis)[np.isnan(moved).any(axis=0)]
        raise sc.DataError(
            f"The second instrument does not cover {len(lost)} of the cage's bins, from "
            f"{lost.min():g} to {lost.max():g}. Fit the cage on the range that both have."
        )
    wanted = predict(cage.model, home.X)
    unit = spread(wanted) if cage.held_out_error is None else cage.held_out_error + 1e-300

    def misses(X: sc.Array) -> sc.Array:
        return np.asarray(np.square((predict(cage.model, X) - wanted) / unit).mean(axis=1))

    state, left_out = fit_standardisation(moved, home.X, misses)
    _require_pairs(home, left_out)
    grid = {"axis": cage.axis, "blocks": cage.blocks, "feature_names": cage.feature_names}
    stage = {**state, "source": source, "grid": grid}

    then, now = (cage.assess(sc.Dataset(X), sigma=cage.sigma) for X in (home.X, left_out))
    if not (judged := np.asarray(then.judged & now.judged)).all():
        raise sc.DataError(
            f"The cage cannot judge {named(home, ~judged)} of the standards. Remove them."
        )
    plugins = {label: cage.state(label)[0] for label in cage.indicators}
    keep = {
        label: now.indicator_values[label] - then.indicator_values[label]
        for label, plugin in plugins.items()
        if not getattr(plugin, "raw", False) and not isinstance(plugin, KnownError)
    }
    added = np.square(now.prediction - wanted).mean(axis=0)
    error = None if cage.held_out_error is None else np.sqrt(cage.held_out_error**2 + added)
    before, add = [(Standardisation(), stage)], [(KnownError(), _error_state(cage, added))]
    step = _step(
        cage,
        len(home),
        np.sqrt(np.square(predict(cage.model, moved) - wanted).mean(axis=0)),
        np.sqrt(added),
    )
    return cage.derive(
        away, before=before, keep=keep, add=[*add, (Jumps(), None)], error=error, step=step
    )


def _paired(home: sc.Dataset, away: sc.Dataset) -> tuple[sc.Dataset, sc.Dataset]:
    if len(home) != len(away) or len(home) < _FEWEST_STANDARDS:
        raise sc.DataError(
            f"Expected the same {_FEWEST_STANDARDS} or more standards on both instruments, got "
            f"{len(home)} and {len(away)} spectra."
        )
    for rows in (home, away):
        if (gaps := ~np.isfinite(rows.X).all(axis=1)).any():
            raise sc.DataError(f"The standards must be whole, but {named(rows, gaps)} has a gap.")
    if home.ids is not None and away.ids is not None:
        ours, theirs = home.ids.astype(str), away.ids.astype(str)
        if sorted(ours) == sorted(theirs):
            away = away[theirs.argsort(kind="stable")[ours.argsort(kind="stable").argsort()]]
    return home, away


def _on_its_grid(cage: sc.Cage, away: sc.Dataset) -> tuple[sc.Dataset, sc.Array | None]:
    """The spectra, and their axis in the cage's unit if it is another than the cage's."""
    from spectracage_formats import convert_axis

    away = attrs.evolve(away, y=None)
    try:
        return attrs.evolve(
            cage.align(attrs.evolve(away, quantity=None)), quantity=away.quantity
        ), None
    except sc.DataError as error:
        if away.axis is None or cage.axis is None or np.isnan(cage.axis).any():
            raise sc.DataError(f"{error} For another grid, both need an axis.") from error
    return away, convert_axis(away.axis, away.axis_unit, cage.axis_unit)


def _require_pairs(home: sc.Dataset, left_out: sc.Array) -> None:
    """A map that does no better than the mean spectrum has not found the same samples."""
    centred = (home.X - home.X.mean(axis=0)) * len(home) / (len(home) - 1)
    if np.square(left_out - home.X).sum() > 0.7 * np.square(centred).sum():
        raise sc.DataError(
            "One instrument's standards say next to nothing about the other's. Check that both "
            "files hold the same samples, with the same ids or in the same order."
        )


def _error_state(cage: sc.Cage, added: sc.Array) -> sc.State:
    """What an earlier update or transfer measured, with this transfer's error on top."""
    earlier = [
        state
        for plugin, state in map(cage.state, cage.indicators)
        if isinstance(plugin, KnownError)
    ]
    if not earlier or "added" in earlier[0]:
        return {"added": added + sum(state["added"] for state in earlier)}
    factor = np.sqrt(1 + added / earlier[0]["variance"])
    return {key: one * factor ** (1 + (key == "variance")) for key, one in earlier[0].items()}


def _step(cage: sc.Cage, standards: int, before: sc.Array, after: sc.Array) -> sc.Finding:
    clauses = [
        f"{name} by {one:.3g}, down from {was:.3g}"
        for name, was, one in zip(cage.target_names[:4], before, after, strict=False)
    ]
    sentence = (
        f"Transferred with {standards} standards. The instruments now differ in "
        f"{'; '.join(clauses)}."
    )
    gaps = {"difference_before": before, "difference": after}
    rounded = {key: [float(f"{one:.4g}") for one in values] for key, values in gaps.items()}
    return sc.Finding("transfer", sentence, {"standards": standards, **rounded})
