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
    r"(?P<number>(?:^-)?\d+(?:[.,]\d+)?(?:e[-+]\d\d?)?)"
    r"(?P<suffix>\D*|\D*cm\W*1\W?)$",
    re.I,
)
#: R's janitor and many databases write 900.5 as x900_5.
_CLEANED = re.compile(r"^([a-z]\d{3,})_(\d+)$", re.I)
_THOUSANDS_SPACE = re.compile(r"(?:(?<=^\d)|(?<=^\d\d))[ '\u2019\u202f](?=\d{3}(?!\d))")
_UNIT = re.compile(r"(?<![a-z])(nm|[uµμ]m|microns?|cm\W*1|k?ev|ppm|[tgm]?hz|å)(?![a-z])", re.I)
_ERRORS = re.compile(r"(?<![a-z])(err(or)?s?|sigmas?|unc(ertainty)?|std|sd|noise)(?![a-z])", re.I)
_FEWEST = 3
#: More numbered columns than this are surely a spectrum, not y1, y2 and y3.
FEW = 8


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
    """The families among the names, largest first, and error bars after what they belong to."""
    members: dict[tuple[str, str], dict[int, float]] = defaultdict(dict)
    spelled = [_THOUSANDS_SPACE.sub("", _CLEANED.sub(r"\1.\2", name)) for name in names]
    for column, name in enumerate(spelled):
        if len(name) < 100 and (match := _NAME.fullmatch(name)):
            key = fold(match["prefix"]), fold(match["suffix"])
            members[key][column] = float(match["number"].replace(",", "."))
    found = []
    for member in members.values():
        if len(member) >= _FEWEST:
            values = _with_thousands(np.array([*member.values()]))
            columns, values = _without_strays(np.array([*member]), values)
            first = spelled[columns[0]]
            pattern = _NAME.sub(r"\g<prefix>*\g<suffix>", first, count=1)
            found.append(Family(pattern, columns.tolist(), values, unit(first)))
    return sorted(found, key=lambda family: (-len(family.columns), names_errors(family.pattern)))


def names_errors(name: str) -> bool:
    return bool(_ERRORS.search(name))


def unit(name: str) -> str | None:
    match = _UNIT.search(name)
    return match[1] if match else None


def is_monotonic(values: sc.Array) -> bool:
    steps = np.diff(values)
    return len(values) >= _FEWEST and bool((steps > 0).all() or (steps < 0).all())


def is_even(values: sc.Array) -> bool:
    """Whether the values are spaced as an instrument's grid is, evenly or in a constant ratio."""
    if not is_monotonic(values):
        return False
    scales = [values, np.log(values)] if values.min() > 0 else [values]
    steps = np.diff(scales)
    return bool(np.isclose(steps[:, 1:], steps[:, :-1], 0.02, 0).mean(axis=1).max() >= 0.9)


def _with_thousands(values: sc.Array) -> sc.Array:
    """In the run 998, 1,000, 1,002 the comma is no decimal mark."""
    whole = np.where(values < 100, np.round(1000 * values, 6), values)
    is_grouped = 100 <= values.max() < 1000 and (whole % 1 == 0).all() and values.min() >= 1
    return whole if is_grouped and is_monotonic(whole) and not is_monotonic(values) else values


def _without_strays(columns: sc.Array, values: sc.Array) -> tuple[sc.Array, sc.Array]:
    """Drop a lone member far beyond either end of a long run, such as the row number ``X1``."""
    if len(values) <= FEW:
        return columns, values
    inner = np.sort(values)[1:-1]
    reach = 20 * np.diff(inner).max()
    near = (values >= inner[0] - reach) & (values <= inner[-1] + reach)
    return columns[near], values[near]
