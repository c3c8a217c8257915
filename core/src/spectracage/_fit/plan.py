"""Which rows train and which calibrate.

Whatever calibrates must be unknown to the model and to every indicator that reads it.
"""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np

from spectracage._base.arrays import Array
from spectracage._base.errors import CertificationError, ConfigError, DataError
from spectracage._base.findings import Finding
from spectracage._contracts.adapt import adapt, for_features, is_fitted
from spectracage._contracts.models import capabilities
from spectracage._contracts.stages import regressor_of
from spectracage._data.dataset import Dataset
from spectracage._data.repeats import grouped, twins_of
from spectracage._data.schema import Schema, output_labels
from spectracage._data.seen import Seen
from spectracage._data.splits import choose_groups, count, fingerprints, generator, group_codes
from spectracage._fit.checks import (
    require_dataset,
    require_groups,
    require_sound_targets,
    unseen_rows,
)
from spectracage._risk.gates import Gate
from spectracage._settings import Settings
from spectracage.numerics import PCA

_PLENTY_OF_ROWS, _PLENTY_OF_GROUPS = 2500, 500
_COVERAGE_SHARE, _CERTIFIED_SHARE, _MOST_CALIBRATION_GROUPS = 0.2, 0.4, 10_000


@attrs.frozen(eq=False)
class CalibrationPlan:
    """The model with its rows. Without ``calibration``, ``data`` is cross-fitted.

    If it is ``blind``, the training spectra are not at hand, and calibration rows stand in.
    """

    source: Any
    data: Dataset
    calibration: Dataset | None = None
    filler: PCA | None = None
    blind: bool = False
    findings: tuple[Finding, ...] = ()

    @property
    def frozen(self) -> bool:
        """Whether the model is used as it is, whatever rows are left out."""
        refits = "refit" in capabilities(self.source) and self.data.y is not None
        return is_fitted(self.source) and (self.blind or not refits)

    @property
    def labelled(self) -> bool:
        """Whether there are targets for rows that the model never saw."""
        return self.calibration is not None and self.calibration.y is not None

    @property
    def offered(self) -> frozenset[str]:
        """The needs of indicators that can be met."""
        offered = capabilities(regressor_of(self.source) if is_fitted(self.source) else self.source)
        if not self.frozen:
            return offered | {"refit", "labels", "errors"}
        if self.labelled:
            offered |= {"errors"} if self.data.y is None else {"errors", "labels"}
        # Influence sums over the rows that the head was fitted on, and a blind plan has none.
        return offered - ({"refit", "head"} if self.blind else {"refit"})


def make_plan(
    settings: Settings, data: Dataset | None, calibration: Dataset | None
) -> CalibrationPlan:
    blind, gate = data is None and calibration is not None, settings.gate
    given = calibration if blind else data
    plan = introduce(settings, given, "calibration" if blind else "data")
    data = plan.data
    if not is_fitted(plan.source) and (blind or data.y is None):
        raise DataError("The model is not fitted, so data must hold targets to fit it on.")
    if blind:
        untouched = keep_untouched(group_codes(data), gate, settings.seed)
        plan = attrs.evolve(plan, data=data[~untouched], calibration=data, blind=True)
    elif calibration is not None:
        rows = _aligned(require_dataset(calibration, "calibration", plan.filler is not None), data)
        if given is not None and given.groups is not None:
            require_groups(rows, gate, settings.repeats)
        rows, found = with_repeats(rows, settings.repeats, plan.filler)
        both = filled(rows, plan.filler), filled(data, plan.filler)
        twins = settings.repeats == "auto" and twins_of(*both)
        rows = unseen_rows(rows, Seen.of(data), gate, twins)
        require_sound_targets(rows, settings.metric)
        plan = attrs.evolve(plan, calibration=rows, findings=plan.findings or (*found,))
    elif not is_fitted(plan.source):
        plan = _split(plan, gate, settings.seed)
    if gate.certifies and not plan.labelled:
        raise CertificationError(
            f"{gate} needs labelled rows that the model never saw, and a fitted model is "
            "taken to have seen all of data. Give them, with their targets, as calibration."
        )
    return plan


def introduce(settings: Settings, given: Dataset | None, what: str) -> CalibrationPlan:
    """The model told of its columns, and checked rows with ids, groups and the model's names."""
    source = adapt(settings.model)
    choosers = [step.name for step in settings.preprocess if hasattr(step.plugin, "settled")]
    if choosers and is_fitted(source):
        raise ConfigError(
            f"{choosers[0]} picks the steps that a model is trained behind, but this one is fitted "
            "already. Name the steps that it was trained with, or give it unfitted."
        )
    learners = [one.name for one in settings.preprocess if getattr(one.plugin, "supervised", False)]
    if learners and what == "calibration":
        raise ConfigError(
            f"{learners[0]} learns from targets, so it cannot be fitted on calibration rows. "
            "Give the model's training rows as data."
        )
    masked = "masked" in capabilities(source)
    data, names = require_dataset(given, what, masked), getattr(source, "feature_names", None)
    if data.feature_names is None and isinstance(names, tuple) and len(names) == data.X.shape[1]:
        data = attrs.evolve(data, feature_names=None if settings.preprocess else names)
    require_sound_targets(data, settings.metric)
    if data.y is not None and not np.ptp(data.y, axis=0).any() and what == "data":
        raise DataError(
            f"The target {output_labels(data.target_names, 1)[0]} is constant: it is "
            f"{data.y[0, 0]:g} in every row, so there is nothing to learn. Check the column."
        )
    filler = _fit_filler(data.X) if masked else None
    data, found = with_repeats(data, settings.repeats, filler)
    if data.ids is None:
        data = attrs.evolve(data, ids=np.arange(len(data)))
    if not settings.preprocess:
        source = for_features(source, data.X.shape[1], data.feature_names)
    return CalibrationPlan(source, data, filler=filler, findings=(*found,))


def with_repeats(data: Dataset, repeats: str, filler: PCA | None) -> tuple[Dataset, list[Finding]]:
    complete, found = grouped(filled(data, filler), repeats)
    return complete if filler is None else attrs.evolve(data, groups=complete.groups), found


def filled(data: Dataset, filler: PCA | None) -> Dataset:
    return data if filler is None else attrs.evolve(data, X=filler.filled(data.X))


def keep_untouched(groups: Array, gate: Gate, seed: int) -> Array:
    """Where indicators learn from calibration rows, a certified gate keeps half from them."""
    return choose_groups(groups, gate.certifies * count(groups) // 2, generator(seed, "untouched"))


def _fit_filler(X: Array) -> PCA:
    X = X[:: -(-len(X) // 2000)]
    if np.isnan(X).all(axis=0).any():
        raise DataError(f"Feature {np.isnan(X).all(axis=0).argmax()} is never measured. Drop it.")
    guess, components = np.where(np.isnan(X), np.nanmean(X, axis=0), X), min(X.shape) // 4 + 1
    for _ in range(5):
        guess = (filler := PCA.fit(guess, min(components, 20), standardise=True)).filled(X)
    return filler


def _aligned(calibration: Dataset, data: Dataset) -> Dataset:
    if data.y is not None:
        return Schema.of(data, output_labels(data.target_names, data.y.shape[1])).align(calibration)
    spectra = Schema.of(data, ()).align(attrs.evolve(calibration, y=None))
    return attrs.evolve(spectra, y=calibration.y, target_names=calibration.target_names)


def _split(plan: CalibrationPlan, gate: Gate, seed: int) -> CalibrationPlan:
    """Groups are split off to calibrate on, unless they are too scarce to spare."""
    data, groups = plan.data, group_codes(plan.data)
    if not gate.certifies and (len(groups) < _PLENTY_OF_ROWS or count(groups) < _PLENTY_OF_GROUPS):
        return plan
    share = _CERTIFIED_SHARE if gate.certifies else _COVERAGE_SHARE
    how_many = min(max(round(share * count(groups)), 1), _MOST_CALIBRATION_GROUPS)
    held = choose_groups(groups, how_many, generator(seed, "split"))
    if not gate.certifies:  # by hashes of the spectra: as good as at random, yet the same each time
        hashes = np.bincount(groups, fingerprints(data.X) % 2**20) % 2**20
        held = np.isin(groups, hashes.argsort()[:how_many])
    template = (
        "The model is trained on {trained:,} rows; {held:,} more, split off by group, calibrate "
        "the cage."
    )
    note = Finding.of("split", template, trained=int((~held).sum()), held=int(held.sum()))
    return attrs.evolve(
        plan, data=data[~held], calibration=data[held], findings=(*plan.findings, note)
    )
