"""How far an output may move: as users write it, and in the output's own units."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TypeAlias

import attrs
import numpy as np
import spectracage as sc

Spec: TypeAlias = float | str | Sequence[float | str]

_LOG_OF_BASE = {"log10": float(np.log(10)), "ln": 1.0}
_RELATIVE = (
    'relative="linear" for a share of the output itself, or "log10" or "ln" if the output is that '
    "logarithm and the share is of the quantity behind it"
)


@attrs.frozen
class Tolerance:
    """``below`` and ``above`` are sizes: in the output's units, or shares if ``relative``."""

    below: float
    above: float
    relative: str | None = None

    @classmethod
    def parse(cls, spec: Spec, relative: str | None) -> Tolerance:
        """Read ``0.1``, ``(0.05, 0.15)`` as below and above, or signed text like ``"+15%/-5%"``."""
        if relative not in (None, "linear", *_LOG_OF_BASE):
            raise sc.ConfigError(f"Set {_RELATIVE}. Got relative={relative!r}.")
        parts = _words(spec)
        try:
            sizes = [float(p[:-1]) / 100 if p.endswith("%") else float(p) for p in parts]
        except ValueError:
            sizes = []
        percent = {part.endswith("%") for part in parts}
        sound = len(sizes) in (1, 2) and all(0 < abs(size) < np.inf for size in sizes)
        signs = sorted(part[0] for part in parts if part[:1] in ("+", "-"))
        # One sign alone, or the same one twice, leaves a side unsaid.
        two_sided = not signs or (len(parts) == 2 and signs in (["-"], ["+", "-"]))
        if not sound or len(percent) > 1 or not two_sided:
            raise sc.ConfigError(
                "tolerance must be a positive number, a pair (below, above), or text such as "
                f'"10%" or "+15%/-5%", got {spec!r}.'
            )
        if True in percent and relative is None:
            raise sc.ConfigError(f"Say what the tolerance {spec!r} is a share of: {_RELATIVE}.")
        sizes = sorted(sizes) if min(sizes) < 0 else sizes
        if relative in _LOG_OF_BASE and abs(sizes[0]) >= 1:
            raise sc.ConfigError(
                f"A quantity with a logarithm cannot fall by {abs(sizes[0]):.0%}. "
                'Give the tolerance as a share, such as 0.05 or "5%".'
            )
        return cls(abs(sizes[0]), sizes[-1], relative)

    def around(self, prediction: sc.Array) -> tuple[sc.Array, sc.Array]:
        """The largest fall and rise allowed, as positive numbers in the output's units."""
        if self.relative in _LOG_OF_BASE:
            unit = np.full_like(prediction, 1 / _LOG_OF_BASE[self.relative])
            return -np.log1p(-self.below) * unit, np.log1p(self.above) * unit
        unit = np.abs(prediction) if self.relative else np.ones_like(prediction)
        return self.below * unit, self.above * unit

    def __str__(self) -> str:
        below, above = (
            f"{100 * size:.4g}%" if self.relative else f"{size:.4g}"
            for size in (self.below, self.above)
        )
        return f"±{above}" if below == above else f"+{above}/−{below}"


def _words(spec: Spec) -> list[str]:
    text = "/".join(map(str, np.ravel(np.array(spec, dtype=object))))
    text = re.sub(r"^\s*(±|\+/?-)|\s+(?=%)|(?<=[+-])\s+", "", text.replace("−", "-"))
    # A bare comma is left alone: "0,5" may be a half, so it is refused and not read as a pair.
    return re.split(r"\s*(?:/|,\s|,(?=[+-])|\s)\s*", text.strip())
