"""The first step of a fit: refusing rows and models that would give a false promise."""

import re
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from spectracage import _elsewhere
from spectracage._base import Array, CertificationError, DataError, Finding, warn
from spectracage._contracts import adapt, capabilities, for_features, is_fitted, regressor_of
from spectracage._data import Dataset, MetricSpec, Seen, grouped, require_finite, require_measurable
from spectracage._data.schema import Schema, feature_labels, output_labels
from spectracage._risk import Gate
from spectracage._settings import Settings
from spectracage.numerics import PCA

_ABSURD = 1e7  # times the usual size of a feature
_PLACEHOLDER = re.compile(r"-?9{3,}(\.9*|\.25)?|-99?(\.9+)?|-?3276[78]|65535")


@attrs.frozen(eq=False)
class Inputs:
    """The model, as ``source``, with its checked rows.

    If they are ``blind``, the training spectra are not at hand, and calibration rows stand in.
    If the model takes NaN, ``filler`` fills masked bins for whatever does not.
    ``findings``, ``review`` and ``attached`` go into the cage's parts.
    """

    source: Any
    data: Dataset
    calibration: Dataset | None = None
    filler: PCA | None = None
    blind: bool = False
    findings: tuple[Finding, ...] = ()
    review: tuple[Finding, ...] = ()
    attached: Mapping[str, Any] = attrs.field(factory=dict)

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
        # Influence sums over the rows that the head was fitted on, and blind inputs have none.
        return offered - ({"refit", "head"} if self.blind else {"refit"})


def check_inputs(settings: Settings, data: Dataset | None, calibration: Dataset | None) -> Inputs:
    """Adapt the model, check the rows, group repeats, and drop calibration rows that overlap."""
    blind, source = data is None and calibration is not None, adapt(settings.model)
    masked = "masked" in capabilities(source)
    name = "calibration" if blind else "data"
    given = require_dataset(calibration if blind else data, name, masked)
    if not is_fitted(source) and (blind or given.y is None):
        raise DataError("The model is not fitted, so data must hold targets to fit it on.")
    require_sound_targets(given, settings.metric)
    if given.y is not None and not np.ptp(given.y, axis=0).any() and not blind:
        raise DataError(
            f"The target {output_labels(given.target_names, 1)[0]} is constant: it is "
            f"{given.y[0, 0]:g} in every row, so there is nothing to learn. Check the column."
        )
    filler = _elsewhere.fit_filler(given.X) if masked else None
    data, found = with_repeats(given, settings.repeats, filler)
    if data.ids is None:
        data = attrs.evolve(data, ids=np.arange(len(data)))
    if not settings.preprocess:
        names = getattr(source, "feature_names", None)
        if not data.feature_names and isinstance(names, tuple) and len(names) == data.X.shape[1]:
            data = attrs.evolve(data, feature_names=names)
        source = for_features(source, data.X.shape[1], data.feature_names)
    if blind or calibration is None:
        return Inputs(source, data, data if blind else None, filler, blind, (*found,))

    rows = _aligned(require_dataset(calibration, "calibration", masked), data)
    if given.groups is not None and settings.gate.certifies:
        _elsewhere.require_groups(rows, settings.gate, settings.repeats)
    rows, found_too = with_repeats(rows, settings.repeats, filler)
    is_sought = settings.repeats == "auto" and "twins_of" in dir(_elsewhere)
    twins = is_sought and _elsewhere.twins_of(filled(rows, filler), filled(data, filler))
    rows = unseen_rows(rows, Seen.of(data), settings.gate, twins)
    require_sound_targets(rows, settings.metric)
    return Inputs(source, data, rows, filler, findings=(*(found or found_too),))


def with_repeats(data: Dataset, repeats: str, filler: PCA | None) -> tuple[Dataset, list[Finding]]:
    complete, found = grouped(filled(data, filler), repeats)
    return complete if filler is None else attrs.evolve(data, groups=complete.groups), found


def filled(data: Dataset, filler: PCA | None) -> Dataset:
    return data if filler is None else attrs.evolve(data, X=filler.filled(data.X))


def _aligned(calibration: Dataset, data: Dataset) -> Dataset:
    if data.y is not None:
        return Schema.of(data, output_labels(data.target_names, data.y.shape[1])).align(calibration)
    spectra = Schema.of(data, ()).align(attrs.evolve(calibration, y=None))
    return attrs.evolve(spectra, y=calibration.y, target_names=calibration.target_names)


def require_dataset(data: Any, what: str, masked: bool = False) -> Dataset:
    if not isinstance(data, Dataset):
        raise DataError(
            f"{what} must be a Dataset, got {type(data).__name__}. Pass sc.Dataset(X, y)."
        )
    if not len(data):
        raise DataError(f"{what} has no rows.")
    require_finite(data, "rows to fit on" if what == "data" else f"{what} rows", masked)
    _require_no_fill_value(data, what)
    return data


def _require_no_fill_value(data: Dataset, what: str) -> None:
    """Refuse what an instrument writes for a missing point, such as -1.23e34."""
    sizes = np.abs(np.nan_to_num(data.X[:: -(-len(data) // 200)]))
    overall = np.median(sizes[sizes > 0]) if sizes.any() else np.inf
    usual = np.maximum(np.quantile(sizes, 0.75, axis=0, method="lower"), overall)
    absurd = np.abs(data.X) > _ABSURD * usual
    if overall < 1e10:  # a point may be missing in every row
        absurd |= (data.X < -1e30) | (data.X > 9e36)
    if absurd.any():
        row, column = np.argwhere(absurd)[0]
        raise DataError(
            f"In {what}, row {row if data.ids is None else data.ids[row]} is "
            f"{data.X[row, column]:g} at feature {feature_labels(data)[column]}, where values are "
            f"usually about {overall:.2g} in size ({absurd.sum():,} such in all). That marks a "
            "missing value: remove those rows, or those features."
        )


def require_sound_targets(data: Dataset, metric: MetricSpec | None) -> None:
    """Refuse a stand-in for a missing value, such as -999, and a target that is also a feature."""
    if data.y is None:
        return
    features, names = data.feature_names or (), output_labels(data.target_names, data.y.shape[1])
    ids = np.arange(len(data)) if data.ids is None else data.ids
    for name, target in zip(names, data.y.T, strict=True):
        if name in features and np.array_equal(data.X[:, features.index(name)], target):
            raise DataError(
                f"The target {name!r} is also a column of X, so the model could read the answer. "
                "Drop it from X."
            )
        _require_no_placeholder(name, target, ids)
    require_measurable(metric, data.y)


def _require_no_placeholder(name: str, target: Array, ids: Array) -> None:
    values = np.unique(target[np.isfinite(target)])
    if len(values) < 4:
        return
    # A fill value such as 1e30 counts only among far smaller ones: masses in kg are that large too.
    huge = max(1e20, 1e12 * np.median(np.abs(values)))
    ends = (*values[:2], *values[-2:])
    marks = [end for end in ends if abs(end) >= huge or _PLACEHOLDER.fullmatch(f"{end:.10g}")]
    if len(rest := np.setdiff1d(values, marks)) < 3:
        return
    for mark in marks:
        if np.abs(rest - mark).min() > np.ptp(rest) or (mark <= -99 and rest[0] >= 0):
            marked = ids[target == mark].astype(str)
            raise DataError(
                f"{name} is {mark:g} in {len(marked)} row(s) ({', '.join(marked[:5])}), and from "
                f"{rest[0]:g} to {rest[-1]:g} elsewhere. That marks a missing value: remove those "
                "rows."
            )


def unseen_rows(
    calibration: Dataset, seen: Seen, gate: Gate, twins: Array | bool = False
) -> Dataset:
    """The calibration rows that nothing was fitted on. ``twins`` marks repeats of training rows."""
    overlap = seen.overlap(calibration, twins)
    if not overlap.any():
        return calibration
    problem = (
        f"{overlap.sum():,} of the {len(calibration):,} held-out rows overlap the training "
        f"data: the same spectrum, sample or group was trained on (the first is row "
        f"{overlap.argmax()})."
    )
    if gate.certifies:
        raise CertificationError(f"{problem} That voids any certificate. Remove those rows.")
    if overlap.mean() > 0.5:
        raise DataError(f"{problem} Give rows that the model never saw, or no `calibration`.")
    warn(f"{problem} They are not used as held-out rows.")
    return calibration[~overlap]
