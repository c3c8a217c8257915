"""The rows of a stream that a report shows."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np
import spectracage as sc

_MOST_VALUES, _MOST_ROWS = 2**22, 20_000
_PER_ROW = ("X", "y", "groups", "ids")


class Excerpt:
    """All rows while they are few, and else a random choice of them, in their order."""

    def __init__(self, seed: int) -> None:
        self.rows = 0
        self.data: sc.Dataset | None = None
        self._verdict: sc.Verdict | None = None
        self._lots, self._rng = np.empty(0), np.random.default_rng(seed)

    def add(self, data: sc.Dataset, verdict: sc.Verdict) -> None:
        self.rows += len(data)
        self._verdict = verdict if self.data is None else None
        self._lots = np.append(self._lots, self._rng.random(len(data)))
        self.data = data if self.data is None else _joined(self.data, data)
        if len(self.data) > (most := max(min(_MOST_VALUES // data.X.shape[1], _MOST_ROWS), 1)):
            kept = np.sort(np.argsort(self._lots)[:most])
            self.data, self._lots, self._verdict = self.data[kept], self._lots[kept], None

    def verdict(self, cage: sc.Cage) -> sc.Verdict | None:
        """A row's verdict does not depend on its batch, so these are those in the table."""
        if self._verdict is None and self.data is not None:
            return cage.assess(self.data)
        return self._verdict


def _joined(first: sc.Dataset, second: sc.Dataset) -> sc.Dataset:
    names = [name for name in _PER_ROW if getattr(first, name) is not None]
    names += ["sigma"] * (first.sigma is not None and first.sigma.ndim == 2)
    both: dict[str, Any] = {
        name: np.concatenate([getattr(first, name), getattr(second, name)]) for name in names
    }
    faults = (
        [""] * len(one) if one.unreadable is None else one.unreadable for one in (first, second)
    )
    return attrs.evolve(first, unreadable=np.concatenate([*faults]), **both)
