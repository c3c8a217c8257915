"""Which rows train and which calibrate.

Whatever calibrates must be unknown to the model and to every indicator that reads it.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from spectracage._base.errors import CertificationError, DataError
from spectracage._contracts.adapt import adapt, capabilities, for_features, is_fitted
from spectracage._data.dataset import Array, Dataset
from spectracage._data.metrics import require_measurable
from spectracage._data.schema import Schema, output_labels
from spectracage._data.splits import Seen, choose_groups, count, generator, group_codes
from spectracage._fit.calibration import require_dataset, unseen_rows
from spectracage._risk.gates import Coverage, Gate

if TYPE_CHECKING:
    from spectracage._runner import Runner

_PLENTY_OF_ROWS, _PLENTY_OF_GROUPS = 2500, 500
_COVERAGE_SHARE, _CERTIFIED_SHARE, _MOST_CALIBRATION_GROUPS = 0.2, 0.4, 10_000


@attrs.frozen(eq=False)
class CalibrationPlan:
    """The model with its rows. Without ``calibration``, ``data`` is cross-fitted.

    If it is ``blind``, the training spectra are not at hand, and calibration rows stand in.
    """

    source: Any
    data: Dataset
    calibration: Dataset | None
    blind: bool = False
    note: str = ""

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
        if not self.frozen:
            return capabilities(self.source) | {"refit", "labels", "errors"}
        offered = capabilities(self.source) - {"refit"}
        if self.labelled:
            offered |= {"errors"} if self.data.y is None else {"errors", "labels"}
        # Influence sums over the rows that the head was fitted on, and there are none.
        return offered - {"head"} if self.blind else offered


def divide(runner: Runner, data: Dataset | None, calibration: Dataset | None) -> CalibrationPlan:
    blind = data is None and calibration is not None
    data = require_dataset(calibration, "calibration") if blind else require_dataset(data, "data")
    source, data = _introduce(adapt(runner.model), data)
    if not is_fitted(source) and (blind or data.y is None):
        raise DataError("The model is not fitted, so data must hold targets to fit it on.")
    if data.y is not None:
        require_measurable(runner.metric, data.y)

    if blind:
        untouched = keep_untouched(group_codes(data), runner.gate, runner.seed)
        division = CalibrationPlan(source, data[~untouched], data, blind=True)
    elif calibration is not None:
        calibration = _aligned(require_dataset(calibration, "calibration"), data)
        unseen = unseen_rows(calibration, Seen.of(data), runner.gate, runner.metric)
        division = CalibrationPlan(source, data, unseen)
    elif is_fitted(source):
        division = CalibrationPlan(source, data, None)
    else:
        division = _split(source, data, runner.gate, runner.seed)
    if not isinstance(runner.gate, Coverage) and not division.labelled:
        raise CertificationError(
            f"{runner.gate} needs labelled rows that the model never saw, and a fitted model is "
            "taken to have seen all of data. Give them, with their targets, as calibration."
        )
    return division


def keep_untouched(groups: Array, gate: Gate, seed: int) -> Array:
    """Where indicators learn from calibration rows, a certified gate keeps half from them."""
    kept = 0 if isinstance(gate, Coverage) else count(groups) // 2
    return choose_groups(groups, kept, generator(seed, "untouched"))


def _introduce(source: Any, data: Dataset) -> tuple[Any, Dataset]:
    """The model told of its columns, and the data with ids and any names that the model knows."""
    names = getattr(source, "feature_names", None)
    if data.feature_names is None and isinstance(names, tuple) and len(names) == data.X.shape[1]:
        data = attrs.evolve(data, feature_names=names)
    if data.ids is None:
        data = attrs.evolve(data, ids=np.arange(len(data)))
    _require_no_target_among_features(data)
    return for_features(source, data.X.shape[1], data.feature_names), data


def _require_no_target_among_features(data: Dataset) -> None:
    features, targets = data.feature_names, data.target_names
    if features is None or targets is None or data.y is None:
        return
    for name, target in zip(targets, data.y.T, strict=True):
        if name in features and np.array_equal(data.X[:, features.index(name)], target):
            raise DataError(
                f"The target {name!r} is also a column of X, so the model could read the answer. "
                "Drop it from X."
            )


def _aligned(calibration: Dataset, data: Dataset) -> Dataset:
    if data.y is not None:
        return Schema.of(data, output_labels(data.target_names, data.y.shape[1])).align(calibration)
    spectra = Schema.of(data, ()).align(attrs.evolve(calibration, y=None))
    return attrs.evolve(spectra, y=calibration.y, target_names=calibration.target_names)


def _split(source: Any, data: Dataset, gate: Gate, seed: int) -> CalibrationPlan:
    """Groups are split off to calibrate on, unless they are too scarce to spare."""
    groups, share = group_codes(data), _CERTIFIED_SHARE
    if isinstance(gate, Coverage):
        if len(groups) < _PLENTY_OF_ROWS or count(groups) < _PLENTY_OF_GROUPS:
            return CalibrationPlan(source, data, None)
        share = _COVERAGE_SHARE
    how_many = min(max(round(share * count(groups)), 1), _MOST_CALIBRATION_GROUPS)
    held = choose_groups(groups, how_many, generator(seed, "split"))
    note = (
        f"The model is trained on {(~held).sum():,} rows; {held.sum():,} more, split off by "
        "group, calibrate the cage."
    )
    return CalibrationPlan(source, data[~held], data[held], note=note)
