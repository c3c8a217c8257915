"""Splitting rows by group. No split looks at a label, and none parts a group."""

from __future__ import annotations

import zlib
from numbers import Integral

import attrs
import numpy as np

from spectracage._base.errors import ConfigError
from spectracage._data.dataset import Array, Dataset, fingerprints


def as_seed(seed: object) -> int:
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise ConfigError(f"seed must be a whole number of at least 0, got {seed!r}.")
    return int(seed)


def generator(seed: int, *purpose: object) -> np.random.Generator:
    """A stream of its own for each purpose, so that one part's draws never shift another's."""
    return np.random.default_rng([seed, zlib.crc32(repr(purpose).encode())])


def group_keys(data: Dataset) -> Array:
    return fingerprints(data.X if data.groups is None else data.groups)


def group_codes(data: Dataset) -> Array:
    """Groups as 0, 1, ... in order of appearance. Groups that share a spectrum become one."""
    codes = _in_order_of_appearance(group_keys(data))
    if data.groups is None:
        return codes
    spectra = _in_order_of_appearance(fingerprints(data.X))
    if count(spectra) == len(data):
        return codes
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    nodes = count(codes) + count(spectra)
    links = coo_array((np.ones(len(data)), (codes, count(codes) + spectra)), shape=(nodes, nodes))
    return _in_order_of_appearance(connected_components(links, directed=False)[1][codes])


def count(groups: Array) -> int:
    return len(np.unique(groups))


def assign_folds(groups: Array, folds: int, rng: np.random.Generator) -> Array:
    """A fold for each row: groups are shuffled, then dealt from largest to smallest."""
    _, codes, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    shuffled = rng.permutation(len(sizes))
    fold_of = np.empty(len(sizes), dtype=int)
    fold_of[shuffled[np.argsort(-sizes[shuffled], kind="stable")]] = np.arange(len(sizes)) % folds
    return np.asarray(fold_of[codes])


def choose_groups(groups: Array, how_many: int, rng: np.random.Generator) -> Array:
    """A mask of the rows of that many random groups."""
    return np.isin(groups, rng.permutation(np.unique(groups))[: max(how_many, 0)])


def _in_order_of_appearance(keys: Array) -> Array:
    _, first, codes = np.unique(keys, return_index=True, return_inverse=True)
    return np.asarray(np.argsort(np.argsort(first))[codes])


@attrs.frozen(eq=False)
class Seen:
    """Fingerprints of the spectra and groups that the model or an indicator was fitted on."""

    spectra: Array
    groups: Array

    @classmethod
    def of(cls, *datasets: Dataset) -> Seen:
        none = np.empty(0, dtype="<u8")
        spectra = [fingerprints(data.X) for data in datasets]
        groups = [fingerprints(data.groups) for data in datasets if data.groups is not None]
        return cls(*(np.unique(np.concatenate([none, *keys])) for keys in (spectra, groups)))

    def overlap(self, data: Dataset) -> Array:
        """A mask of the rows that were seen, or whose group was."""
        seen = np.isin(fingerprints(data.X), self.spectra)
        if data.groups is None:
            return seen
        keys = fingerprints(data.groups)
        return np.isin(keys, self.groups) | np.isin(keys, keys[seen])
