"""Dealing a row's columns out to the inputs of a module."""

from __future__ import annotations

import inspect
import math
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import attrs
import numpy as np
import spectracage as sc
import torch

#: A number of columns, a shape, or the names of columns. -1 stands for what the others leave.
Entry = int | str | Sequence[int] | Sequence[str]
Spec = Sequence[Entry] | Mapping[str, Entry]


@attrs.frozen(eq=False)
class Inputs:
    """``order`` brings the columns into the order of ``shapes``, where names call for it."""

    shapes: tuple[tuple[int, ...], ...]
    names: tuple[tuple[str, ...], ...]
    keywords: tuple[str, ...] | None
    as_one: bool
    order: sc.Array | None = None

    @classmethod
    def of(cls, spec: Spec, module: torch.nn.Module) -> Inputs:
        if isinstance(spec, str) or not isinstance(spec, Sequence | Mapping) or not spec:
            raise sc.ConfigError(f"inputs must be a tuple or a mapping of entries, got {spec!r}.")
        keywords = tuple(spec) if isinstance(spec, Mapping) else None
        shapes, names = zip(
            *map(_read, spec.values() if isinstance(spec, Mapping) else spec), strict=True
        )
        if sum(shape.count(-1) for shape in shapes) > 1:
            raise sc.ConfigError(f"Only one size of inputs may be -1, got {spec!r}.")
        return cls(shapes, names, keywords, not _binds(module, keywords, len(shapes)))

    def for_features(self, count: int, columns: Sequence[str] | None) -> Inputs:
        wanted = [name for names in self.names for name in names]
        if not wanted or columns is None:
            return self
        if missing := [name for name in wanted if name not in columns]:
            raise sc.DataError(
                f"inputs names {', '.join(missing)}, but the data's features run from {columns[0]} "
                f"to {columns[-1]} without that. Read those columns as features too."
            )
        named = list(map(list(columns).index, wanted))
        rest = [place for place in range(count) if place not in named]
        order = [
            (named if names else rest).pop(0)
            for names, size in zip(self.names, self._sizes(count), strict=True)
            for _ in range(size)
        ]
        return attrs.evolve(self, order=np.array(order))

    def give(self, module: torch.nn.Module, batch: torch.Tensor) -> Any:
        """What the module returns for a batch of whole rows."""
        sizes = self._sizes(batch.shape[1])
        if any(self.names):
            if self.order is None:
                raise sc.ModelError("inputs names columns, so the data needs feature names.")
            batch = batch[:, self.order]
        pieces = zip(torch.split(batch, sizes, dim=1), self.shapes, strict=True)
        values = [piece.reshape(len(batch), *shape).clone() for piece, shape in pieces]
        if self.keywords is None:
            return module(tuple(values)) if self.as_one else module(*values)
        named = dict(zip(self.keywords, values, strict=True))
        return module(named) if self.as_one else module(**named)

    def _sizes(self, width: int) -> list[int]:
        sizes = [math.prod(shape) for shape in self.shapes]
        left = width - sum(size for size in sizes if size > 0)
        step = -min(sizes)
        if (left <= 0 or left % step) if step > 0 else left:
            raise sc.ModelError(
                f"The module's inputs have the shapes {', '.join(map(str, self.shapes))}, and "
                f"the data's {width} features do not fill them. Check inputs or input_shape."
            )
        return [left if size < 0 else size for size in sizes]


def _read(entry: Entry) -> tuple[tuple[int, ...], tuple[str, ...]]:
    items: list[Any] = [entry] if isinstance(entry, str) or not np.iterable(entry) else list(entry)
    if items and all(isinstance(item, str) for item in items):
        return (len(items),), tuple(items)
    if items and all(
        isinstance(item, Integral) and (int(item) > 0 or item == -1) for item in items
    ):
        return tuple(map(int, items)), ()
    raise sc.ConfigError(
        f"Each of inputs must be a number of columns, a shape or column names, got {entry!r}."
    )


def _binds(module: torch.nn.Module, keywords: Sequence[str] | None, count: int) -> bool:
    """Whether ``forward`` takes the inputs one by one, and not as one tuple or dictionary."""
    try:
        bind = inspect.signature(getattr(module, "_orig_mod", module).forward).bind
        bind(*range(count)) if keywords is None else bind(**dict.fromkeys(keywords))
    except TypeError:
        return keywords is None and count == 1
    except ValueError:  # TorchScript has no signature
        pass
    return True
