"""The rows that upkeep is given."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np
import spectracage as sc


def labelled(cage: sc.Cage, data: sc.Dataset) -> sc.Dataset:
    """In the cage's columns and with its targets."""
    if not isinstance(data, sc.Dataset) or data.y is None or not len(data):
        raise sc.DataError(
            f"Expected spectra with lab values of {', '.join(cage.target_names[:5])}, as "
            f"sc.Dataset(X, y), got {data!r:.60}."
        )
    return attrs.evolve(cage.align(data), target_names=cage.target_names)


def stacked(first: sc.Dataset, more: sc.Dataset, most: int) -> sc.Dataset:
    """Unlabelled: the first rows, then up to ``most`` of the others that are not among them."""
    known = {row.tobytes() for row in first.X.astype(np.float32)}
    more = more[[row.tobytes() not in known for row in more.X.astype(np.float32)]]
    more = more[:: -(-len(more) // most) or 1]

    def joined(field: str) -> sc.Array | None:
        one, other = getattr(first, field), getattr(more, field)
        if one is None or other is None:
            return None
        if field == "sigma":
            return np.vstack(
                [np.broadcast_to(one, first.X.shape), np.broadcast_to(other, more.X.shape)]
            )
        return np.concatenate([one.astype(str), other.astype(str)])

    rows: dict[str, Any] = {field: joined(field) for field in ("groups", "ids", "sigma")}
    return attrs.evolve(
        first, X=np.vstack([first.X, more.X]), y=None, weights=None, unreadable=None, **rows
    )


def samples_of(data: sc.Dataset) -> sc.Array:
    """Codes in order of arrival, by group or else by id, so that repeats count once."""
    labels = data.groups if data.groups is not None else data.ids
    if labels is None or data.y is None:
        return np.arange(len(data))
    keys = labels.astype(str)
    if data.groups is None:  # an index may restart, so the values must agree too
        keys = np.char.add(keys, [str(row) for row in data.y.tolist()])
    _, first, codes = np.unique(keys, return_index=True, return_inverse=True)
    return np.asarray(first.argsort().argsort()[codes])


def ids_of(data: sc.Dataset) -> sc.Array:
    return np.arange(len(data)) if data.ids is None else data.ids


def named(data: sc.Dataset, rows: sc.Array) -> str:
    ids = ids_of(data)[rows]
    return f"row{'s' * (len(ids) > 1)} {', '.join(map(str, ids[:8]))}{', ...' * (len(ids) > 8)}"
