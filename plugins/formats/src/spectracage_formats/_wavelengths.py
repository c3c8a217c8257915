"""Names that look like wavelengths: ``850``, ``wl_350``, ``X1100``, ``1100nm``, ``Rrs_346``."""

import re
from collections import defaultdict
from collections.abc import Sequence

import attrs
import numpy as np
import spectracage as sc

from spectracage_formats._cells import fold

_NAME = re.compile(
    r"^(?P<prefix>|[^-\d].*?(?<!\d)|.*?[^\d.,]_)"
    r"(?P<number>(?:^-)?\d+(?:[.,]\d+)?(?:(?<=\d\d\d)e[-+]\d\d)?)"
    r"(?P<suffix>\D*|\D*cm\W*1\W?)$",
    re.I,
)
_UNIT = re.compile(r"(?<![a-z])(nm|[uµμ]m|microns?|cm\W*1|k?ev|ppm|[tgm]?hz|å)(?![a-z])", re.I)
_FEWEST = 3


@attrs.frozen(eq=False)
class Family:
    """Columns whose names differ in one number alone."""

    pattern: str
    columns: list[int]
    values: sc.Array
    unit: str | None

    @property
    def is_counter(self) -> bool:
        """Whether the numbers only count, as in ``x_001`` or ``sample3``."""
        return bool(self.values[0] <= 1 and (np.diff(self.values) == 1).all())


def families(names: Sequence[str]) -> list[Family]:
    """The families among the names, largest first."""
    members: dict[tuple[str, str], dict[int, float]] = defaultdict(dict)
    for column, name in enumerate(names):
        if len(name) < 100 and (match := _NAME.fullmatch(name)):
            key = fold(match["prefix"]), fold(match["suffix"])
            members[key][column] = float(match["number"].replace(",", "."))
    found = []
    for member in members.values():
        if len(member) >= _FEWEST:
            columns, values = _without_strays(np.array([*member]), np.array([*member.values()]))
            first = names[columns[0]]
            pattern = _NAME.sub(r"\g<prefix>*\g<suffix>", first, count=1)
            found.append(Family(pattern, columns.tolist(), values, unit(first)))
    return sorted(found, key=lambda family: -len(family.columns))


def unit(name: str) -> str | None:
    match = _UNIT.search(name)
    return match[1] if match else None


def is_monotonic(values: sc.Array) -> bool:
    steps = np.diff(values)
    return len(values) >= _FEWEST and bool((steps > 0).all() or (steps < 0).all())


def is_even(values: sc.Array) -> bool:
    """Whether the values are spaced as an instrument's grid is: no step far from the one before."""
    if not is_monotonic(values):
        return False
    steps = np.diff(values)
    return bool(np.mean(np.abs(np.log(steps[1:] / steps[:-1])) < 0.02) >= 0.9)


def _without_strays(columns: sc.Array, values: sc.Array) -> tuple[sc.Array, sc.Array]:
    """Drop a lone member, such as the row number ``X1``, far from the others in place and value."""
    runs = np.split(np.arange(len(columns)), np.flatnonzero(np.diff(columns) > 1) + 1)
    longest = max(runs, key=len)
    if len(longest) < max(_FEWEST, len(columns) - 2):
        return columns, values
    main = np.sort(values[longest])
    reach = 10 * np.diff(main).max()
    near = (values >= main[0] - reach) & (values <= main[-1] + reach)
    return columns[near], values[near]
