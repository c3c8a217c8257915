"""The part that each column of a file plays."""

from __future__ import annotations

import os
from pathlib import Path

import attrs
import numpy as np
import spectracage as sc

from spectracage_formats._arrays import closeness, leaf
from spectracage_formats._cells import fold, is_number, listing
from spectracage_formats._hooks import READERS
from spectracage_formats._join import Join
from spectracage_formats._options import Options, conditions, selectors
from spectracage_formats._orientation import lies_sideways, transposed, without_units
from spectracage_formats._select import (
    by_name,
    guess_id,
    is_id_name,
    is_label,
    not_found,
    select,
    split,
)
from spectracage_formats._source import open_tables
from spectracage_formats._spectrum import Spectrum, choose_table, find_spectrum, is_named
from spectracage_formats._table import Table
from spectracage_formats._vector import read_on_axis, read_vector
from spectracage_formats._wavelengths import families


@attrs.frozen(eq=False)
class Pick:
    """Some columns of one table."""

    table: Table
    columns: list[int]
    names: list[str]


@attrs.frozen(eq=False)
class Layout:
    main: Table
    spectrum: Spectrum
    targets: list[Pick]
    group: Pick | None
    id: Pick | None
    filters: list[tuple[Pick, list[str]]]
    sigma: Pick | sc.Array | None
    joins: list[Join]
    unused: list[Table]

    @property
    def target_names(self) -> list[str]:
        return [name for pick in self.targets for name in pick.names]


def lay_out(path: Path, options: Options) -> Layout:
    main, sides, others = _open(path, options)
    tables = [main, *others, *sides]
    wanted = dict.fromkeys(split(selectors(options.get("target")), tables))
    targets = [_pick("target", name, [*others, main, *sides]) for name in wanted]
    # Arrays that are named as a Dataset's parts are those parts.
    parts = {leaf(t.name).lower(): t for t in reversed(sides) if t.is_array and _is_beside(t, main)}
    group = _pick_one("group", options.get("group"), tables) or _all(parts.get("groups"))
    id = _pick_one("id", options.get("id"), tables) or _guess_id(main, targets, parts)
    filters = [(_pick("where", name, tables), v) for name, v in conditions(options).items()]
    sigma = _sigma(options, tables, parts.get("sigma"))
    picks = [p for p in (*targets, group, id, *dict(filters), sigma) if isinstance(p, Pick)]

    def used(table: Table) -> list[int]:
        return [column for pick in picks if pick.table is table for column in pick.columns]

    def join(side: Table) -> Join:
        # A file of arrays keeps its ids in an array of their own.
        keyed = (
            id.table if id and id.table.is_array and id.table in sides and side in others else main
        )
        key = id.columns[0] if id and id.table is keyed else None
        return Join.of(keyed, side, key, used(side), options.get("id") is not None)

    joins = [join(side) for side in (*sides, *others) if used(side)]
    keys = [j.main_key for j in joins if j.main is main and j.main_key is not None]
    spectrum = find_spectrum(
        main, used(main) + keys, any(p.table is main for p in targets), options
    )
    if (axis := options.get("axis")) is not None:
        spectrum = attrs.evolve(spectrum, axis=_narrowed(_vector(axis), main, spectrum))
    if (
        id is None
        and joins
        and (column := guess_id(joins[0].side, used(joins[0].side))) is not None
    ):
        id = Pick(joins[0].side, [column], [joins[0].side.columns[column]])
    if isinstance(sigma, Pick):
        sigma = _aligned(sigma, main, spectrum)
    elif isinstance(sigma, Path):
        matched = read_on_axis(sigma, spectrum.axis)
        sigma = _narrowed(read_vector(sigma), main, spectrum) if matched is None else matched
    elif sigma is not None:
        sigma = _narrowed(sigma, main, spectrum)
    unused = [table for table in tables[1:] if not used(table)]
    return Layout(main, spectrum, targets, group, id, filters, sigma, joins, unused)


def _open(path: Path, options: Options) -> tuple[Table, list[Table], list[Table]]:
    """The table of spectra, the file's other tables (closest first), and another file's."""
    transpose, other = options.get("transpose"), options.get("targets_from")
    tables = open_tables(path, options.get("header"))
    others = [table for table in tables if other and is_named(table, str(other))]
    if others and len(others) < len(tables):
        tables.remove(others[0])
    elif other:
        others = open_tables(Path(other))
    others = [without_units(table.whole()) for table in others]
    if transpose is None:
        tables = [transposed(t) if lies_sideways(t, options) else t for t in tables]
    main = choose_table(tables, others, options)
    sides = [without_units(table) for table in tables if table is not main]
    main = without_units(transposed(main) if transpose else main)
    sides.sort(key=lambda t: (len(t.head) != len(main.head), -closeness(t.name, main.name)))
    return main, sides, others


def _is_beside(table: Table, main: Table) -> bool:
    return main.name.startswith(table.name.removesuffix(leaf(table.name)))


def _pick(option: str, selector: str, tables: list[Table]) -> Pick:
    for table in tables:
        if columns := _without_labels(table, select(table, selector)):
            names = [_name(table, column) for column in columns]
            is_same = [fold(name) for name in names] == [fold(selector)]
            return Pick(table, columns, [selector] if is_same else names)
    for table in tables:
        if is_named(table, selector) and (pick := _all(table)):
            return pick
        # A name that was made up for an unnamed target finds it again.
        for column in range(len(table.columns)):
            if _name(table, column) == selector:
                return Pick(table, [column], [selector])
    raise not_found(option, selector, tables)


def _all(table: Table | None) -> Pick | None:
    if table is None:
        return None
    columns = _without_labels(table, list(range(len(table.columns))))
    return Pick(table, columns, [_name(table, column) for column in columns]) if columns else None


def _without_labels(table: Table, columns: list[int]) -> list[int]:
    return columns if len(columns) == 1 else [c for c in columns if not is_label(table, c)]


def _name(table: Table, column: int) -> str:
    name = table.columns[column]
    if name and table.has_header and not (table.is_array and is_number(name)):
        return name
    return f"{leaf(table.name) or 'column'}_{name or column}"


def _pick_one(option: str, selector: str | int | None, tables: list[Table]) -> Pick | None:
    if selector is None:
        return None
    pick = _pick(option, str(selector).strip(), tables)
    if len(pick.columns) != 1:
        raise sc.DataError(f"`{option}` must be one column, got {listing(pick.names)}.")
    return pick


def _guess_id(main: Table, targets: list[Pick], parts: dict[str, Table]) -> Pick | None:
    taken = [column for pick in targets if pick.table is main for column in pick.columns]
    if (column := guess_id(main, taken)) is not None:
        return Pick(main, [column], [main.columns[column]])
    vectors = (t for name, t in parts.items() if is_id_name(name) or name == "samples")
    return _all(next((t for t in vectors if t.head.shape == (len(main.head), 1)), None))


def _sigma(
    options: Options, tables: list[Table], stored: Table | None
) -> Pick | Path | sc.Array | None:
    sigma = options.get("sigma")
    if isinstance(sigma, str) and is_number(sigma):
        return np.array(float(sigma.replace(",", ".")))
    if sigma is None:
        pick = _all(stored)
    elif isinstance(sigma, str) and not (Path(sigma).is_file() or Path(sigma).suffix in READERS):
        # 'error' also stands for error_850, error_852, ...
        is_whole = any(by_name(table, sigma) or is_named(table, sigma) for table in tables)
        is_stem = not is_whole and select(tables[0], f"{sigma}_*")
        pick = _pick("sigma", f"{sigma}_*" if is_stem else sigma, tables)
    else:
        return Path(sigma) if isinstance(sigma, str | os.PathLike) else np.asarray(sigma)
    if pick and pick.table.is_array and pick.table.head.shape == (len(tables[0].columns), 1):
        return pick.table.head.to_numpy()[:, 0]
    return pick


def _vector(source: object) -> sc.Array:
    return read_vector(source) if isinstance(source, str | os.PathLike) else np.asarray(source)


def _narrowed(values: sc.Array, main: Table, spectrum: Spectrum) -> sc.Array:
    """Values for all of the table's columns, as those for the columns that were chosen."""
    if values.ndim > 1:
        raise sc.DataError(f"Expected one number for each feature, got shape {values.shape}.")
    return values[spectrum.columns] if values.shape == (len(main.columns),) else values


def _aligned(sigma: Pick, main: Table, spectrum: Spectrum) -> Pick:
    """Sigma's columns in the spectrum's order: by wavelength where both have them."""
    names = [sigma.table.columns[column] for column in sigma.columns]
    family = next(iter(families(names)), None) if sigma.table.has_header else None
    if family and spectrum.axis is not None and np.isin(spectrum.axis, family.values).all():
        at = dict(zip(family.values, family.columns, strict=True))
        return attrs.evolve(sigma, columns=[sigma.columns[at[value]] for value in spectrum.axis])
    if len(names) == len(main.columns):
        return attrs.evolve(sigma, columns=[sigma.columns[c] for c in spectrum.columns])
    if len(names) not in (1, len(spectrum.columns)):
        raise sc.DataError(
            f"`sigma` must be one column, or one for each of the {len(spectrum.columns)} "
            f"features, got {len(names)}."
        )
    return sigma
