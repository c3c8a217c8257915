"""What a file was taken for, in short lines."""

import numpy as np

from spectracage_formats._cells import listing, text
from spectracage_formats._layout import Layout, Pick
from spectracage_formats._table import Table


def describe_layout(layout: Layout) -> list[str]:
    main, columns, sigma = layout.main, layout.spectrum.columns, layout.sigma
    lines = [f"spectrum: {_span(main, columns)}"]
    if layout.targets:
        lines.append(f"target: {listing(layout.target_names, most=6)}")
    if layout.targets or layout.group:
        lines.append(f"group: {_group(layout)}")
    id = layout.id and layout.id.table.label(layout.id.columns[0])
    lines.append(f"id: {id or 'none, so rows are numbered from 0'}")
    if isinstance(sigma, Pick):
        lines.append(f"sigma: {_span(sigma.table, sigma.columns)} of {sigma.table.title}")
    elif sigma is not None:
        lines.append(f"sigma: {sigma if np.ndim(sigma) == 0 else 'one for each feature'}")
    lines += [f"where: {pick.names[0]!r} is {listing(values)}" for pick, values in layout.filters]
    lines += [str(j) for j in layout.joins if not (j.side.is_array and main.is_array)]
    if unused := _unused_columns(layout):
        more = f" and {len(unused) - 12:,} more" if len(unused) > 12 else ""
        lines.append(f"columns left out: {', '.join(unused[:12])}{more}")
    if tables := [t.name for t in layout.unused if t.name and not t.is_detail]:
        kind = "arrays" if main.is_array else "sheets"
        has_rival = any(len(table.columns) == len(main.columns) for table in layout.unused)
        hint = " (choose other spectra with `sheet`)" if has_rival else ""
        lines.append(f"{kind} left out: {listing(tables)}{hint}")
    return lines


def _group(layout: Layout) -> str:
    if layout.group:
        return listing(layout.group.names)
    if layout.id and not layout.filters:
        ids = [text(cell) for cell in layout.id.table.head.iloc[:, layout.id.columns[0]]]
        if len(set(ids)) < len(ids):
            return f"none, but {layout.id.names[0]!r} repeats: as `group` it keeps repeats together"
    return "none"


def _span(table: Table, columns: list[int]) -> str:
    if len(columns) <= 4:
        return ", ".join(map(table.label, columns))
    return f"{len(columns):,} columns, {table.label(columns[0])} to {table.label(columns[-1])}"


def _unused_columns(layout: Layout) -> list[str]:
    picks = [*layout.targets, layout.group, layout.id, layout.sigma, *dict(layout.filters)]
    used = {(pick.table, c) for pick in picks if isinstance(pick, Pick) for c in pick.columns}
    used |= {(layout.main, column) for column in layout.spectrum.columns}
    used |= {(join.side, join.side_key) for join in layout.joins if join.side_key is not None}
    return [
        table.label(column)
        for table in (layout.main, *(join.side for join in layout.joins))
        for column in range(len(table.columns))
        if (table, column) not in used and not table.is_blank(column)
    ]
