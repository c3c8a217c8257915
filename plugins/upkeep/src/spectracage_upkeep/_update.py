"""A cage for new conditions, from a few lab values."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy
import spectracage as sc
from spectracage.numerics import pooled_means

from spectracage_upkeep._correction import REMEDIES, Correction, fit_correction
from spectracage_upkeep._error import KnownError, measured
from spectracage_upkeep._faulty import sound_rows
from spectracage_upkeep._jumps import Jumps
from spectracage_upkeep._rows import labelled, named, samples_of, stacked
from spectracage_upkeep._suspects import find_suspects
from spectracage_upkeep._views import inputs_of, predict

_FEWEST_VALUES, _FEWEST_SPECTRA, _MOST_SPECTRA, _FOLDS = 3, 5, 5000, 5
_CLEARLY_BETTER = 0.8  # a refit's left-out mean square error, as a share of the correction's


def update(
    cage: sc.Cage,
    data: sc.Dataset,
    unlabelled: Any = None,
    *,
    training: sc.Dataset | None = None,
    remedy: str | None = None,
) -> sc.Cage:
    """A new cage for the conditions that ``data`` and ``unlabelled`` come from.

    Its first note says which remedy it took, and what error to expect.

    Parameters
    ----------
    data : spectra with lab values, best those that ``choose`` picks
    unlabelled : more spectra, which say what is ordinary now. They may include ``data``'s.
    training : the model's training data. With it, a refit of a copy is tried too.
    remedy : "bias" or "slope and bias", to allow no more than that
    """
    if remedy not in (None, *REMEDIES):
        raise sc.ConfigError(f"remedy must be one of {', '.join(REMEDIES)}, got {remedy!r}.")
    data = labelled(cage, data)
    pool = data if unlabelled is None else stacked(data, cage.align(unlabelled), _MOST_SPECTRA)
    sound = sound_rows(cage, pool.X)
    usable = sound[: len(data)] & np.isfinite(np.asarray(data.y)).all(axis=1)
    samples = samples_of(data[usable])
    count = len(np.unique(samples))
    if count < _FEWEST_VALUES or sound.sum() < _FEWEST_SPECTRA:
        raise sc.DataError(
            f"An update takes at least {_FEWEST_VALUES} lab values and {_FEWEST_SPECTRA} sound "
            f"spectra, got {count} and {sound.sum()}. Start with ten values and fifty spectra."
        )
    y, rows = pooled_means(np.asarray(data.y)[usable], samples), len(samples)
    X = np.vstack([data.X[usable], pool.X[sound & ~np.pad(usable, (0, len(pool) - len(data)))]])
    inputs, prediction = (
        np.vstack([pooled_means(values[:rows], samples), values[rows:]])
        for values in (inputs_of(cage, X), predict(cage.model, X))
    )
    if not np.isfinite(prediction).all():
        raise sc.ModelError(
            "The model returns NaN or infinity for some of these spectra. Remove them."
        )
    usual = cage.held_out_error if cage.held_out_error is not None else y.std(axis=0) / 3
    corrected = fit_correction(inputs, prediction, y, usual, remedy)
    change: dict[str, Any] = {"after": [(Correction(), corrected.state)]}
    variance, remedies = corrected.variance, corrected.remedies
    if training is not None and remedy is None:
        refit, left_out = _refit(cage, labelled(cage, training), data[usable], samples)
        if np.exp(np.log(left_out / corrected.left_out).mean()) < _CLEARLY_BETTER:
            change, remedies = {"model": refit}, ("refit",) * len(left_out)
            variance = left_out * count / max(count - 2, 1)

    before = np.sqrt(np.square(prediction[:count] - y).mean(axis=0))
    step = _step(cage, remedies, np.sqrt(variance), before, y, int(sound.sum()))
    add = [(KnownError(), measured(variance, count)), (Jumps(), None)]
    new = cage.derive(
        pool[sound], keep=_flags(cage), add=add, error=np.sqrt(variance), step=step, **change
    )
    doubts = [one.sentence for one in find_suspects(data[usable], prediction[samples], {})]
    if not usable.all():
        doubts.append(
            f"{named(data, ~usable)} took no part: a value is missing, or the spectrum is faulty"
        )
    if doubts:
        sc.warn(f"Check these lab values: {'; '.join(doubts)}.")
    return new


def _flags(cage: sc.Cage) -> dict[str, None]:
    """Flags on the prediction still hold. Whatever tells of the old errors does not."""
    plugins = {label: cage.state(label)[0] for label in cage.indicators}
    return {
        label: None
        for label, one in plugins.items()
        if getattr(one, "role", "") == "flag"
        and not getattr(one, "raw", False)
        and not isinstance(one, KnownError)
    }


def _refit(
    cage: sc.Cage, training: sc.Dataset, data: sc.Dataset, samples: sc.Array
) -> tuple[sc.Model, sc.Array]:
    """A copy in which the new rows weigh half as much as the old, and its left-out square error."""
    model, y = sc.capability(cage.model, sc.Refittable), np.asarray(data.y)

    def trained(rows: sc.Array) -> sc.Model:
        times = max(len(training) // (2 * len(data)), 1)
        X, truth = (
            np.vstack([old, new[rows].repeat(times, axis=0)])
            for old, new in ((training.X, data.X), (np.asarray(training.y), y))
        )
        return model.refit(X, truth, np.random.default_rng(0))

    folds, left_out = samples % _FOLDS, np.empty(y.shape)
    for fold in np.unique(folds):
        left_out[folds == fold] = predict(trained(folds != fold), data.X[folds == fold])
    return trained(folds >= 0), np.square(left_out - y).mean(axis=0)


def _step(
    cage: sc.Cage,
    remedies: tuple[str, ...],
    error: sc.Array,
    before: sc.Array,
    y: sc.Array,
    spectra: int,
) -> sc.Finding:
    freedom = max(len(y) - 2, 1)
    low, high = np.sqrt(freedom / scipy.special.chdtri(freedom, [[0.05], [0.95]])) * error
    names = cage.target_names
    clauses = [
        f"{name} by {remedies[at]}, from an error of {before[at]:.3g} to about {error[at]:.3g} "
        f"({low[at]:.3g} to {high[at]:.3g})"
        for at, name in enumerate(names[:4])
    ]
    sentence = f"Updated with {len(y)} lab values and {spectra:,} spectra: {'; '.join(clauses)}."
    useless = error >= np.minimum(before, y.std(axis=0, ddof=1) * np.sqrt(1 + 1 / len(y)))
    if too_few := [name for name, no_help in zip(names, useless, strict=True) if no_help]:
        sentence += (
            f" These values are too few to help {', '.join(too_few[:4])}: the old model, or their "
            "mean, does as well. Add more."
        )
    fields = {"remedy": [*remedies], "values": len(y), "spectra": spectra, "too_few": too_few}
    errors = {"error_before": before, "error": error, "error_low": low, "error_high": high}
    rounded = {key: [float(f"{one:.4g}") for one in values] for key, values in errors.items()}
    return sc.Finding("update", sentence, fields | rounded)
