"""Finding the repeats of a sample that nobody declared. Apart, they leak through every split."""

from __future__ import annotations

import re

import attrs
import numpy as np
import scipy

from spectracage._base.arrays import Array
from spectracage._base.errors import ConfigError, DataError
from spectracage._base.findings import Finding
from spectracage._data.dataset import Dataset
from spectracage._data.splits import count, fingerprints, group_codes, joined, numbered
from spectracage.numerics import PCA, pooled_means, spread

_SUFFIX = r"^(.+?)(?:[-_. #(]+[a-z]{0,6}\d{0,3}\)?|(?<=\d)[a-z])(?:\.[a-z]{2,4})?$"
_COMPONENTS, _MOST_ROWS, _LARGEST_TIE = 20, 1000, 1000
_ALIKE = 0.5  # the distance between repeats, as a share of that between any two rows
_FAR_NEARER = 0.3  # the same, as a share of that to the nearest other sample


def as_repeats(repeats: object) -> str:
    try:
        if repeats in ("auto", "independent") or re.compile(repeats).groups == 1:  # type: ignore[call-overload]
            return str(repeats)
    except (TypeError, re.error):
        pass
    raise ConfigError(
        "repeats must be 'auto', 'independent', or a pattern whose one bracket holds the sample's "
        f"part of the id, such as '(.*)_' for s7_1 and s7_2. Got {repeats!r}."
    )


def samples_of(ids: Array, pattern: str) -> Array:
    matches = [re.search(as_repeats(pattern), name) for name in ids.astype(str)]
    if None in matches:
        raise DataError(f"The pattern {pattern!r} does not fit the id {ids[matches.index(None)]}.")
    return np.array([match[1] for match in matches if match])


def grouped(data: Dataset, repeats: str) -> tuple[Dataset, list[Finding]]:
    """Finite rows with their repeats as groups, unless they have groups, and a line on that."""
    if repeats not in ("auto", "independent"):
        if data.ids is None or data.groups is not None:
            raise DataError(f"repeats={repeats!r} takes rows that have ids, and no groups.")
        return attrs.evolve(data, groups=samples_of(data.ids, repeats)), []
    if data.groups is not None or repeats == "independent" or len(data) < 6:
        return data, []
    labels = _by_id(data)
    codes = _alike(data) if labels is None else joined(numbered(labels), _alike(data))
    if count(codes) >= count(group_codes(data)):
        return data, []
    # A label must mean the same in any set, since it may meet another set's.
    first = np.unique(codes, return_index=True)[1][codes]
    names = fingerprints(data.X).astype(str) if labels is None else labels
    template = (
        "The {rows:,} rows are repeats of {samples:,} samples, by their {sign}, and are grouped. "
        "If they are independent, set repeats to 'independent'."
    )
    sign = "targets and likeness" if labels is None else "ids"
    found = Finding.of("repeats", template, rows=len(data), samples=count(codes), sign=sign)
    return attrs.evolve(data, groups=names[first]), [found]


def twins_of(rows: Dataset, others: Dataset) -> Array | bool:
    """A mask of the rows that are further scans, or near-copies, of some of the others."""
    if rows.y is None or others.y is None:
        return False
    codes = _alike(Dataset(np.vstack([rows.X, others.X]), np.vstack([rows.y, others.y])))
    return np.isin(codes[: len(rows)], codes[len(rows) :])


def _by_id(data: Dataset) -> Array | None:
    """The ids, or else those without their last part, if rows that share one are one sample's."""
    if data.ids is None:
        return None
    ids = data.ids.astype(str)
    stems = np.array([re.sub(_SUFFIX, r"\1", name, flags=re.IGNORECASE) for name in ids])
    for labels in (stems, ids):
        codes = numbered(labels)
        if not len(data) / 50 <= count(codes) < len(data) or count(codes) < 3:
            continue
        equal = data.y is not None and _scatter(data.y, codes) < 0.01
        if labels is ids and (equal or _scatter(data.X, codes) < _ALIKE):
            return labels
        if labels is stems and equal and _scatter(_beyond_targets(data), codes) < 0.8:
            return labels
    return None


def _scatter(values: Array, codes: Array) -> float:
    """The spread within groups, as a share of that of all rows."""
    within = np.square((values - pooled_means(values, codes)[codes]) / spread(values))
    return float(np.sqrt(within.mean() * len(codes) / (len(codes) - count(codes))))


def _beyond_targets(data: Dataset) -> Array:
    """Scores of what the targets do not explain, as equal targets alone make spectra alike."""
    y, step = np.asarray(data.y), -(-len(data) // _MOST_ROWS)
    scores = PCA.fit(data.X[::step], _COMPONENTS, standardise=True).scores(data.X)
    y = (y - y.mean(axis=0)) / spread(y)
    terms = np.hstack([np.ones((len(y), 1)), y, y**2, y**3])[:, : max(count(y[:, 0]) // 2, 1)]
    if count(y[:, 0]) < len(y) / 50:  # few levels: each has a mean of its own
        return np.asarray(scores - pooled_means(scores, codes := numbered(y[:, 0]))[codes])
    return np.asarray(scores - terms @ np.linalg.lstsq(terms, scores)[0])


def _alike(data: Dataset) -> Array:
    """Codes that join rows with equal targets whose spectra are far nearer than chance has it."""
    alone = np.arange(len(data))
    if data.y is None or count(ties := numbered(fingerprints(data.y))) == count(
        fingerprints(data.X)
    ):
        return alone
    scores, sizes = _beyond_targets(data), np.bincount(ties)
    tied = np.flatnonzero((sizes[ties] > 1) & (sizes[ties] <= _LARGEST_TIE))
    asked = tied[:: -(-len(tied) // _MOST_ROWS) or 1]
    partner, other = np.empty((2, len(asked)))
    for part in np.array_split(np.arange(len(asked)), 1 + len(asked) * len(data) // 2**22):
        distances = scipy.spatial.distance.cdist(scores[asked[part]], scores)
        distances[distances == 0] = np.inf  # identical spectra are grouped in any case
        same = ties[asked[part], None] == ties
        partner[part] = np.where(same, distances, np.inf).min(axis=1)
        other[part] = np.where(same, np.inf, distances).min(axis=1)
    chance, twinned = (sizes[ties[asked]] - 1) / len(data), np.isfinite(partner)
    hits, limit = partner < _FAR_NEARER * other, 1.5
    if (partner < other).sum() > max(twinned.sum() / 2, 10 * chance.sum(), 5):
        hits, limit = partner < other, 4  # most tied rows have their twin nearest
    elif hits.sum() <= max(3 * chance.sum(), 5):
        return alone
    reach = max(limit * np.median(partner[hits]), np.quantile(partner[hits], 0.9))
    for rows in np.split(
        tied[ties[tied].argsort()], np.cumsum(np.unique(ties[tied], return_counts=True)[1])[:-1]
    ):
        near = scipy.spatial.distance.cdist(scores[rows], scores[rows]) <= reach
        while (alone[rows] != (least := np.where(near, alone[rows], len(data)).min(axis=1))).any():
            alone[rows] = least
    return numbered(alone)
