"""Lab values that are more likely wrong than the model is."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np
import scipy
import spectracage as sc
from spectracage.numerics import pooled_means

from spectracage_screening._tails import heavy_tail_limit, tail_limit

_FEWEST_ROWS, _MOST_NAMED = 8, 5
_FREEDOM = 4  # of Student's t, which residuals are taken to follow
_SLIPS = np.array([0.01, 0.1, 10, 100])
_SLIP_ODDS, _OUTSIDE = 0.01, 0.01  # before the evidence; for a sound value beyond all the others
_GROSS = 8  # robust deviations, under the model and the second opinion alike
#: Among training rows: the least deviations, and how many more a small set needs, times its size.
_LEAST, _FOR_FEW = 4.0, 30.0
_DIGITS = 5  # at most, in a value that a lab reports
_MATERIAL = 0.3  # of the target's spread; a smaller miss of an exact model is no wrong value
_PLAINLY_WIDER = 1.2
#: The neighbours in predicted value whose misses give a local spread, and its percentile.
_LOCAL, _NARROW = (41, 68), (15, 90)


@attrs.frozen(eq=False)
class Misses:
    """One target's ``values`` beside what the spectra say, for each sample.

    ``deviations`` is the smallest miss of any opinion, in robust standard deviations. ``meant``
    is the value, or what it would be without a slipped decimal point.
    """

    values: sc.Array
    expected: sc.Array
    deviations: sc.Array
    meant: sc.Array

    @classmethod
    def of(cls, values: sc.Array, opinions: sc.Array, size: sc.Array) -> Misses:
        """``opinions`` has a column for each model. Their errors go with ``size``."""
        fits = [_robust(values, one, size / np.median(size)) for one in opinions.T]
        centre, scale = min(fits, key=lambda fit: float(np.median(np.abs(values - fit[0]))))
        deviations = np.min([np.abs(values - one) / unit for one, unit in fits], axis=0)
        return cls(values, centre, deviations, values * _slipped(values, centre, scale))

    def excess(self, targets: int) -> sc.Array:
        """Each miss over the largest that a sound row is likely to have, in a whole training set.

        That limit grows with the tail of the others' misses, and with those at like values.
        Values with all their digits are mostly a simulation's. Those are exact and the misses are
        the model's, which crowd at the ends of the range and have long tails.
        """
        count, sizes = len(self.values), self.deviations / self._local_spread(*_LOCAL)
        limit = max(_LEAST + _FOR_FEW / count, tail_limit(sizes, count * targets))
        excess = sizes / limit
        if not _are_rounded(self.values):
            sizes = np.minimum(sizes, self.deviations / self._local_spread(*_NARROW))
            cautious = sizes / max(limit, heavy_tail_limit(self.deviations))
            excess = np.where(self._are_plain_slips(), excess, cautious)
        usual = np.median(np.abs(self.values - np.median(self.values)))  # scipy.stats loads slowly
        spread = usual / scipy.special.ndtri(0.75) or self.values.std()
        is_material = np.abs(self.values - self.expected) > _MATERIAL * spread
        return np.asarray(excess * is_material)

    def look_mistyped(self) -> sc.Array:
        """Where to speak of a slipped decimal point. Nobody typed values with all their digits."""
        return np.asarray((self.meant != self.values) & _are_rounded(self.values))

    def _are_plain_slips(self) -> sc.Array:
        """Values beyond the range of all, which a moved decimal point brings to the expected."""
        is_beyond = (self.values < self.meant.min()) | (self.values > self.meant.max())
        is_mended = np.abs(self.meant - self.expected) < np.abs(self.values - self.expected) / 4
        return np.asarray(is_beyond & is_mended)

    def _local_spread(self, neighbours: int, percentile: int) -> sc.Array:
        """In times the usual one. It is rough, so it counts only where it is plainly wider."""
        order, local = self.expected.argsort(), np.empty(len(self.values))
        ordered = self.deviations[order]
        local[order] = scipy.ndimage.percentile_filter(
            ordered, percentile, neighbours, mode="mirror"
        )
        usual = _PLAINLY_WIDER * np.percentile(ordered, percentile)
        return np.asarray(np.maximum(local / (usual or 1), 1))


def find_suspects(
    data: sc.Dataset,
    prediction: sc.Array,
    details: Mapping[str, Mapping[str, sc.Array]],
    samples: sc.Array | None = None,
    *,
    whole_set: bool = False,
) -> list[sc.Finding]:
    """Name the lab values that disagree with their spectra.

    Parameters
    ----------
    data : Dataset
        The spectra with their lab values.
    prediction, details
        As in a verdict, from a model and indicators that never saw these rows.
    samples
        Repeats, by these labels or else by group, share one lab value. It is named once.
    whole_set
        Whether the rows are a whole training set, whose own tail can set the limit.

    Returns
    -------
    list of Finding
        One with the code ``suspect-value`` for each such value.
    """
    y, ids, found = np.asarray(data.y), ids_of(data), []
    opinions = [prediction, *_each(details, "second_opinion")]
    variance = next(iter(_each(details, "error_variance")), np.ones(y.shape))
    labels = data.groups if samples is None else samples
    samples = np.arange(len(y)) if labels is None else np.unique(labels, return_inverse=True)[1]
    for output, name in enumerate(data.target_names or ["y"] * y.shape[1]):
        said = np.column_stack([one[:, output] for one in opinions])
        known = np.flatnonzero(np.isfinite(y[:, output] + said.sum(axis=1)))
        pairs = np.column_stack([samples[known], y[known, output]])
        _, first, codes = np.unique(pairs, axis=0, return_index=True, return_inverse=True)
        rows = known[first]
        values = y[rows, output]
        if len(rows) < _FEWEST_ROWS or not np.ptp(values):
            continue
        size = _tempered(np.sqrt(variance[rows, output]))
        misses = Misses.of(values, pooled_means(said[known], codes.ravel()), size)
        is_slip, is_mistyped = misses.meant != values, misses.look_mistyped()
        if whole_set:
            is_suspect = is_mistyped | (misses.excess(y.shape[1]) > 1)
        else:
            is_suspect = is_slip | (misses.deviations > _GROSS)
        for at in sorted(np.flatnonzero(is_suspect), key=rows.__getitem__):
            template = "{target} of {id} is {value:g} where the spectrum says {expected:.3g}"
            if is_mistyped[at]:
                template += ", perhaps a slip for {meant:g}"
            which = {"id": ids[rows[at]], "row": int(rows[at]), "target": name}
            numbers = {
                "value": values[at],
                "expected": misses.expected[at],
                "meant": misses.meant[at],
            }
            found.append(sc.Finding.of("suspect-value", template, **which, **numbers))
    return found


def ids_of(data: sc.Dataset) -> list[Any]:
    """Rows without ids go by their number."""
    return list(range(len(data)) if data.ids is None else data.ids.tolist())


def _each(details: Mapping[str, Mapping[str, sc.Array]], key: str) -> list[sc.Array]:
    return [one[key] for one in details.values() if key in one]


def in_one_line(suspects: list[sc.Finding]) -> list[sc.Finding]:
    """Sum up suspect lab values in one sentence.

    Parameters
    ----------
    suspects : list of Finding
        From ``find_suspects``.

    Returns
    -------
    list of Finding
        One finding that lists the first few, or an empty list if there are none.
    """
    if not suspects:
        return []
    more = f"; and {len(suspects) - _MOST_NAMED} more" * (len(suspects) > _MOST_NAMED)
    listed = "; ".join(map(str, suspects[:_MOST_NAMED]))
    sentence = f"Check these lab values, which were kept: {listed}{more}."
    return [sc.Finding("suspect-values", sentence, {"ids": [one.fields["id"] for one in suspects]})]


def _are_rounded(values: sc.Array) -> bool:
    """Whether most have few digits, also after being kept in single precision."""
    distinct = np.unique(values)
    some = distinct[:: -(-len(distinct) // 100)]
    rounded = np.array([float(f"{value:.{_DIGITS}g}") for value in some])
    return bool(np.isclose(some, rounded, rtol=1e-7, atol=0).mean() > 0.5)


def _tempered(size: sc.Array) -> sc.Array:
    """A wrong value inflates its neighbours' expected errors, so those count only in part."""
    return np.asarray(
        np.sqrt(np.clip(np.nan_to_num(size / (np.median(size) or 1), nan=1), 0.25, 9))
    )


def _robust(values: sc.Array, opinion: sc.Array, size: sc.Array) -> tuple[sc.Array, sc.Array]:
    """Each row's expected value and spread, past any bias, and unmoved by the wrong values."""
    centre = opinion + np.median(values - opinion)
    unit = 1.4826 * np.median(np.abs(values - centre) / size) + 1e-3 * values.std()
    return centre, size * max(unit, np.finfo(float).tiny)


def _slipped(values: sc.Array, centre: sc.Array, scale: sc.Array) -> sc.Array:
    """The power of ten that each value more likely lacks than not, or 1."""
    ordered, trim = np.sort(values), 1 + len(values) // 30
    low, high = ordered[trim], ordered[-1 - trim]
    low, high = max(low - (high - low) / 2, low / 2.5 if low > 0 else -np.inf), high + (high - low)

    def density(candidates: sc.Array) -> sc.Array:
        t = (1 + np.square((candidates - centre) / scale) / _FREEDOM) ** (-(_FREEDOM + 1) / 2)
        return np.asarray(t * np.where((low <= candidates) & (candidates <= high), 1, _OUTSIDE))

    odds = _SLIP_ODDS * _SLIPS[:, None] * density(_SLIPS[:, None] * values) / density(values)
    odds[np.abs(_SLIPS[:, None] * values - centre) >= np.abs(values - centre)] = 0  # no nearer
    odds[[0, -1]] /= 10  # two places slip less often than one
    return np.where((odds.max(axis=0) > 1) & (values != 0), _SLIPS[odds.argmax(axis=0)], 1.0)
