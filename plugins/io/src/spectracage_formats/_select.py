"""Finding columns by name, position, range or pattern."""

import re
from collections import Counter
from collections.abc import Iterator
from fnmatch import fnmatchcase

import spectracage as sc

from spectracage_formats._arrays import leaf
from spectracage_formats._cells import fold, is_number, listing, text
from spectracage_formats._table import Table
from spectracage_formats._wavelengths import FEW

_ID = re.compile(r"(sample|specimen|spectrum|object|scan|file)?(ids?|names?|no\.?|number|code)?")
_KEY = re.compile(r"[\W_](?i:id)$|[a-z]I[Dd]$")  # planet_id, LabID
_COUNTERS = ("no", "no.", "number")
_INDEX = re.compile(r"|unnamed:0|indexlevel0|index|\.\.\.1")
_SAVED_INDEX = "__index_level_0__"
_NUMBERS = re.compile(r"(-?\d*\.?\d*)\s*(:|(?<=\d)-|–)\s*(-?\d*\.?\d*)")


class MissingColumnError(sc.DataError):
    """A file has no column that an option names. ``option`` says which, such as ``"target"``."""

    option = ""


def by_name(table: Table, name: str) -> list[int]:
    """The column with this name, or failing that with this name in another case or spacing."""
    alike = table.by_folded_name.get(fold(name), [])
    return [column for column in alike if table.columns[column] == text(name)] or alike


def is_named(table: Table, name: str) -> bool:
    """Whether this is the name of the whole sheet or array."""
    spellings = (table.name, leaf(table.name), f"{table.name}/data") * bool(table.name)
    return fold(name.replace(".", "/")) in {fold(one.replace(".", "/")) for one in spellings}


def select(table: Table, selector: str) -> list[int]:
    """The columns that a selector means, or none."""
    if found := by_name(table, selector):
        require_distinct(table, found, [selector] * len(found))
        return found
    width = len(table.columns)
    if re.fullmatch(r"-?\d+", selector):
        # Among numbered columns, a number that names none is a slip, not a position.
        is_position = not table.has_header or not any(map(is_number, table.columns))
        return [int(selector) % width] if is_position and -width <= int(selector) < width else []
    if match := _NUMBERS.fullmatch(selector):
        return _between(table, *match.groups())
    first, _, last = selector.partition(":")
    if last and (starts := by_name(table, first)) and (ends := by_name(table, last)):
        low, high = sorted([starts[0], ends[0]])
        return list(range(low, high + 1))
    pattern = selector.casefold()
    for family in table.families:
        if family.pattern.casefold() == pattern != "*" and len(family.columns) > FEW:
            return family.columns  # 'Rrs_*' is the spectrum, without 'Rrs_lat'.
    return [i for i, column in enumerate(table.columns) if fnmatchcase(column.casefold(), pattern)]


def split(selectors: list[str], tables: list[Table]) -> list[str]:
    """Take a selector with commas for several, unless it is a column's name."""
    return [
        part.strip()
        for selector in selectors
        for part in (
            [selector] if any(by_name(t, selector) for t in tables) else selector.split(",")
        )
        if part.strip()
    ]


def is_id_name(name: str) -> bool:
    return bool(fold(name) and _ID.fullmatch(fold(name)))


def is_key_name(name: str) -> bool:
    return is_id_name(name) or bool(_KEY.search(name))


def is_index_name(name: str) -> bool:
    """Whether this is what pandas or R call the row labels that they save."""
    return bool(_INDEX.fullmatch(fold(name)))


def guess_id(table: Table, taken: list[int]) -> int | None:
    """The likeliest column of ids. One that only counts the rows gives way to any other."""
    found = _possible_ids(table, taken)

    def is_counter(column: int) -> bool:
        name = table.columns[column]
        return (is_index_name(name) or fold(name) in _COUNTERS) and counts_rows(table, column)

    first = next(found, None)
    if first is None or not is_counter(first):
        return first
    return next((column for column in found if not is_counter(column)), first)


def counts_rows(table: Table, column: int) -> bool:
    labels = table.head.texts(column)
    return _count_up(labels) and int(labels[0]) <= 1


def _possible_ids(table: Table, taken: list[int]) -> Iterator[int]:
    """Columns named like an id, then leading ones of labels, all different if they have a name."""
    untaken = set(range(len(table.columns))).difference(taken)
    free = sorted(untaken - table.long_run)
    yield from (c for c in free if is_id_name(table.columns[c]) and any(table.head.texts(c)))
    for column in sorted(untaken)[:2]:
        is_text = column in free and table.holds_text(column)
        is_leading = column == 0 and len(free) > 1 and not (table.has_header or table.is_array)
        is_label = is_text or is_index_name(table.columns[column])
        labels = table.head.texts(column) if is_leading or is_label else []
        if (is_leading and (is_text or _count_up(labels))) or (is_label and _are_distinct(labels)):
            yield column
    # Parquet keeps the index last.
    named = (c for c in free if _KEY.search(table.columns[c]) or table.columns[c] == _SAVED_INDEX)
    yield from (column for column in named if _are_distinct(table.head.texts(column)))


def _are_distinct(labels: list[str]) -> bool:
    return all(labels) and len(set(labels)) == len(labels)


def is_label(table: Table, column: int) -> bool:
    """Whether a column is one that no range or pattern should take: an id, or text."""
    name = table.columns[column]
    if column in table.long_run:
        return False
    is_named_so = table.has_header and (is_index_name(name) or is_key_name(name))
    return is_named_so or table.holds_text(column)


def require_distinct(table: Table, columns: list[int], names: list[str]) -> None:
    if len(set(names)) < len(names):
        name, count = Counter(names).most_common(1)[0]
        places = [str(c) for c, other in zip(columns, names, strict=True) if other == name]
        raise sc.DataError(
            f"{table.title} has {count} columns named {name!r} (at {', '.join(places[:5])}, "
            "counting from 0). Rename or remove all but one."
        )


def not_found(option: str, selector: str, tables: list[Table]) -> MissingColumnError:
    """The error for a selector that means no column, with what there is to choose from."""
    names = [name for table in tables for name in (*table.columns, table.name) if name]
    guess = f" {sc.suggest(selector, names, listed=False)}".rstrip()
    shown = [table for table in tables if not table.is_detail][:8]
    offers = "; ".join(f"{table.title} has {describe(table)}" for table in shown)
    error = MissingColumnError(
        f"`{option}` is {selector!r}, but there is no such column.{guess} {offers}."
    )
    error.option = option
    return error


def describe(table: Table) -> str:
    width = len(table.columns)
    if not table.has_header:
        return f"no header, so its columns go by position, 0 to {width - 1}"
    large = [family.columns for family in table.families if len(family.columns) > FEW][:3]
    inside = {column for columns in large for column in columns}
    others = listing((name for i, name in enumerate(table.columns) if i not in inside), most=20)
    spans = [f"{table.label(columns[0])} to {table.label(columns[-1])}" for columns in large]
    return ", ".join(filter(None, [others, *spans]))


def _count_up(labels: list[str]) -> bool:
    first = labels[0] if len(labels) > 2 else ""
    return first.isdecimal() and labels == [str(int(first) + i) for i in range(len(labels))]


def _between(table: Table, low: str, mark: str, high: str) -> list[int]:
    """Wavelengths, with both ends. Where there are none, positions: ``a:b`` stops before b."""
    try:
        for family in table.families[:1]:
            if len(family.columns) <= FEW and 2 * len(family.columns) < len(table.columns):
                break
            ends = float(low or "-inf"), float(high or "inf")
            inside = (family.values >= min(ends)) & (family.values <= max(ends))
            if mark == ":" and family.is_counter and table.columns[family.columns[0]] == "0":
                inside &= family.values < max(ends)  # The header that pandas makes up.
            return [column for column, keep in zip(family.columns, inside, strict=True) if keep]
        stop = int(high) + (mark != ":") if high else None
        columns = list(range(len(table.columns)))
        return columns[int(low or 0) : stop] if (stop or 0) <= len(columns) else []
    except ValueError:
        return []
