"""Measuring a cage against lab values, and saying what to do."""

from __future__ import annotations

from collections.abc import Iterator

import attrs
import numpy as np
import scipy
import spectracage as sc
from spectracage.numerics import pooled_means

from spectracage_upkeep._error import known_error
from spectracage_upkeep._rows import hashes_of, labelled, samples_of
from spectracage_upkeep._suspects import find_suspects
from spectracage_upkeep._validation.result import Validation
from spectracage_upkeep._validation.statistics import ALPHA, Figures, falls_short

_FEWEST_SAMPLES, _ENOUGH_SAMPLES = 3, 20
#: What counts, once it is beyond chance: of the usual error, from a slope of 1, times that error.
_BIAS, _SLOPE, _SEP = 0.5, 0.15, 1.3
_HOPELESS = 0.3  # a squared correlation under which no correction of the prediction helps
_ADVICE = {
    "nothing": "Do nothing: the model predicts these samples as well as it did.",
    "correct-bias": "Correct the bias of {targets}: run update with the remedy bias.",
    "update": "Update the model, for {targets}: run choose, then update.",
    "refit": "Refit with samples like these: {targets} hardly follows the lab values.",
}


def validate(cage: sc.Cage, data: sc.Dataset) -> Validation:
    """Check a cage against lab values of samples that it has never seen, in order of arrival."""
    data = labelled(cage, data)
    return validate_verdict(cage, data, cage.assess(data))


def validate_verdict(cage: sc.Cage, data: sc.Dataset, verdict: sc.Verdict) -> Validation:
    samples = samples_of(cage, data)
    seen = np.isin(samples, samples[_was_fitted_on(cage, data.X)])
    y = np.where(seen[:, None], np.nan, np.asarray(data.y))
    known = np.isfinite(y + verdict.prediction)
    if (count := min(len(np.unique(samples[rows])) for rows in known.T)) < _FEWEST_SAMPLES:
        old = f" The cage was fitted on {seen.sum():,} of these rows, so they prove nothing."
        raise sc.DataError(
            f"Validating takes at least {_FEWEST_SAMPLES} samples with a lab value and a "
            f"prediction, got {count}.{old if seen.any() else ''} Twenty new ones are a good start."
        )
    usual = np.full(y.shape[1], np.nan) if cage.held_out_error is None else cage.held_out_error

    def figures(chosen: sc.Array) -> tuple[Figures, ...]:
        each = zip(y.T, verdict.prediction.T, (known & chosen).T, usual, strict=True)
        return tuple(
            Figures.of(
                _by_sample(measured, samples, rows), _by_sample(predicted, samples, rows), error
            )
            for measured, predicted, rows, error in each
        )

    # A few faulty or foreign spectra explain their own errors. Where most are so, none is excused.
    excused = ~np.isin(verdict.codes, ["accepted", "high-risk"])
    excused &= excused[~seen].mean() <= 0.5
    suspects = [
        one
        for one in find_suspects(
            attrs.evolve(data, y=y), verdict.prediction, verdict.details, samples
        )
        if one.fields["meant"] != one.fields["value"]
        or not excused[samples == samples[one.fields["row"]]].any()
    ]
    doubted = np.zeros(y.shape, dtype=bool)
    for one in suspects:
        row, output = one.fields["row"], cage.target_names.index(one.fields["target"])
        doubted[:, output] |= (samples == samples[row]) & (y[:, output] == y[row, output])
    # A cage vouches for the rows that it accepts, unless it has turned most away.
    accepted = verdict.accepted[:, None]
    foreign = bool(accepted[~seen].mean() < (cage.gate.share or 0.8) / 2)
    vouched = ~doubted & (accepted | foreign)
    promised = (known & ~doubted).all(axis=1) & ~excused
    subsets = {"all": known, "accepted": accepted, "rejected": ~accepted}
    return Validation(
        cage=cage,
        data=data,
        verdict=verdict,
        seen=seen,
        doubted=doubted,
        figures={name: figures(rows) for name, rows in subsets.items()},
        checks=tuple(_checks(cage, verdict, y, samples, promised)),
        suspects=tuple(suspects),
        advice=_advice(cage, figures(vouched), usual, foreign, len(suspects), int(seen.sum())),
    )


def _was_fitted_on(cage: sc.Cage, X: sc.Array) -> sc.Array:
    """An update's unlabelled spectra taught the model nothing, so they can still test it."""
    if (taught := known_error(cage).get("taught")) is not None:
        return np.isin(hashes_of(X), taught)
    return cage.has_seen(X)


def _by_sample(values: sc.Array, samples: sc.Array, rows: sc.Array) -> sc.Array:
    if not rows.any():
        return values[:0]
    return pooled_means(values[rows], np.unique(samples[rows], return_inverse=True)[1])


def _checks(
    cage: sc.Cage, verdict: sc.Verdict, y: sc.Array, samples: sc.Array, rows: sc.Array
) -> Iterator[sc.Finding]:
    """Whether each of the cage's promises held, in the field ``held``."""

    def check(code: str, held: bool, what: str, **fields: float) -> sc.Finding:
        return sc.Finding.of(
            code, f"{what}: {'held' if held else 'NOT held'}.", held=held, **fields
        )

    if not rows.any():
        return
    if (intervals := verdict.intervals) is not None:
        inside = ((intervals["lower"] <= y) & (y <= intervals["upper"])).mean(axis=1)
        inside = _by_sample(inside, samples, rows)
        level = float(np.nanmax(verdict.columns().get("interval_level", 0.9)))
        held = bool(scipy.special.bdtr(round(inside.sum()), len(inside), level) > ALPHA)
        what = "The intervals at {level:.0%} hold {share:.0%} of the lab values"
        yield check("intervals", held, what, level=level, share=float(inside.mean()))
    if np.isfinite(verdict.expected_error[rows]).all():
        expected = np.square(verdict.expected_error[rows]).mean(axis=0) + np.finfo(float).tiny
        squares = np.square(verdict.prediction - y) / expected
        ratios = _by_sample(squares.mean(axis=1), samples, rows)
        what = "The error is {ratio:.2f} times the expected error"
        held = not falls_short(_SEP**2 - ratios)
        yield check("expected-error", held, what, ratio=float(np.sqrt(ratios.mean())))
    rows = rows & verdict.accepted
    if cage.certificate is not None and isinstance(cage.metric, str) and rows.any():
        margins = cage.margins(y[rows], verdict.prediction[rows])
        margins = _by_sample(margins, samples[rows], np.ones(len(margins), dtype=bool))
        what = "The certificate, on {samples} accepted samples"
        yield check("certificate", not falls_short(margins), what, samples=len(margins))


def _advice(
    cage: sc.Cage,
    figures: tuple[Figures, ...],
    usual: sc.Array,
    foreign: bool,
    suspects: int,
    seen: int,
) -> sc.Finding:
    def needs(one: Figures, error: float) -> str:
        wide = one.sep_p < ALPHA and one.sep > _SEP * error
        if wide or (one.slope_p < ALPHA and abs(one.slope - 1) > _SLOPE):
            return "refit" if wide and one.rsq < _HOPELESS else "update"
        if one.bias_p < ALPHA and abs(one.bias) > _BIAS * np.fmin(error, one.sep):
            return "correct-bias"
        return "update" if foreign else "nothing"

    each = dict(zip(cage.target_names, map(needs, figures, usual), strict=True))
    code = max(each.values(), key=[*_ADVICE].index)
    template = _ADVICE[code]
    if foreign:
        template += " The cage rejects most of these spectra, and will until it is updated."
    if suspects:
        template += " First check the suspect lab values, which this advice and the checks ignore."
    if seen:
        template += " The {seen:,} rows that the cage was fitted on take no part."
    if (samples := min(one.samples for one in figures)) < _ENOUGH_SAMPLES:
        template += " This rests on only {samples} samples, too few to show a small change."
    meant = {code, "correct-bias"} if code == "update" else {code}  # an update mends a bias too
    targets = ", ".join([name for name in each if each[name] in meant][:6])
    return sc.Finding.of(code, template, targets=targets, samples=samples, seen=seen)
