"""Measuring a cage against lab values, and saying what to do."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import scipy
import spectracage as sc
from spectracage.numerics import pooled_means

from spectracage_upkeep._rows import labelled, samples_of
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
    y, samples = np.asarray(data.y), samples_of(data)
    known = np.isfinite(y + verdict.prediction)
    if (count := min(len(np.unique(samples[rows])) for rows in known.T)) < _FEWEST_SAMPLES:
        raise sc.DataError(
            f"Validating takes at least {_FEWEST_SAMPLES} samples with a lab value and a "
            f"prediction, got {count}. Twenty are a good start."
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

    suspects = find_suspects(data, verdict.prediction, verdict.details)
    # Among spectra of its own kind, a rejected one explains a large residual well enough.
    odd = ~np.isin(verdict.codes, ["accepted", "high-risk"])
    suspects = [
        one
        for one in suspects
        if odd.mean() > 0.5
        or not odd[one.fields["row"]]
        or one.fields["meant"] != one.fields["value"]
    ]
    trusted = np.ones(y.shape, dtype=bool)
    for one in suspects:
        trusted[one.fields["row"], cage.target_names.index(one.fields["target"])] = False
    accepted = verdict.accepted[:, None]
    # A cage vouches for the rows that it accepts, unless it has turned most away.
    vouched = accepted if accepted.mean() >= (cage.gate.share or 0.8) / 2 else known
    return Validation(
        cage=cage,
        data=data,
        verdict=verdict,
        figures={
            "all": figures(known),
            "accepted": figures(accepted),
            "rejected": figures(~accepted),
        },
        checks=tuple(_checks(cage, verdict, y, samples, np.asarray((known & trusted).all(axis=1)))),
        suspects=tuple(suspects),
        advice=_advice(cage, figures(trusted & vouched), usual, vouched is known, len(suspects)),
    )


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
        ratios = _by_sample(
            (np.square(verdict.prediction - y) / expected).mean(axis=1), samples, rows
        )
        what = "The error is {ratio:.2f} times the expected error"
        yield check(
            "expected-error",
            not falls_short(_SEP**2 - ratios),
            what,
            ratio=float(np.sqrt(ratios.mean())),
        )
    if (
        cage.certificate is not None
        and isinstance(cage.metric, str)
        and (rows := rows & verdict.accepted).any()
    ):
        margins = cage.margins(y[rows], verdict.prediction[rows])
        margins = _by_sample(margins, samples[rows], np.ones(len(margins), dtype=bool))
        what = "The certificate, on {samples} accepted samples"
        yield check("certificate", not falls_short(margins), what, samples=len(margins))


def _advice(
    cage: sc.Cage, figures: tuple[Figures, ...], usual: sc.Array, foreign: bool, suspects: int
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
    if (samples := min(one.samples for one in figures)) < _ENOUGH_SAMPLES:
        template += " It rests on only {samples} samples, which show no small change."
    targets = ", ".join([name for name in each if each[name] == code][:6])
    return sc.Finding.of(code, template, targets=targets, samples=samples)
