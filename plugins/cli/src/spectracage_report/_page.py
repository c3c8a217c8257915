"""Sections as one HTML page that needs nothing else and runs no script."""

from __future__ import annotations

import base64
import io
import re
from collections.abc import Mapping, Sequence
from typing import Any

import jinja2
import pandas as pd
import spectracage as sc
from matplotlib.figure import Figure

from spectracage_report._save import figure_of
from spectracage_report._section import Section
from spectracage_report._story._answer import Answer
from spectracage_report._story._rejections import FALLBACKS, WHY
from spectracage_report._words import cell, without_exponents

_MOST_ROWS, _MOST_COLUMNS = 60, 20
#: A longer table of mere numbers is folded away.
_OPEN_ROWS = 20
_WIDE_INCHES = 7
#: An SVG larger than this has very many marks, and is smaller as pixels.
_MOST_SVG_BYTES = 150_000
#: More panels than this pass that size, so it is not worth drawing them to see.
_MOST_SVG_PANELS = 50
_NUMERIC = re.compile(r"[-−–<>∞\d.,e+%()± ]*")
_PROSE_LENGTH = 40
#: With more columns than this, a table is printed in smaller type.
_ROOMY_COLUMNS = 8
#: The sections that the opening links to.
_DETAILS = (WHY, FALLBACKS, "The worst rejections", "Which wavelengths raise the risk")


def page(title: str, answer: Answer, sections: Sequence[Section], files: Sequence[str]) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("spectracage_report", "_templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"picture": _picture, "grid": _grid, "prose": without_exponents}
    return templates.get_template("report.html").render(
        details=[
            (place, one.title) for place, one in enumerate(sections, 1) if one.title in _DETAILS
        ],
        title=title,
        answer=answer,
        sections=sections,
        files=files,
        version=sc.__version__,
    )


def _picture(drawn: Figure | sc.Result) -> dict[str, Any]:
    """As an image's address, inside which an SVG can neither run a script nor restyle the page."""
    figure = drawn if isinstance(drawn, Figure) else figure_of(drawn)
    # A result's layout fits its figure, and a tight box would draw each once more.
    box = "tight" if figure is drawn and not figure.get_layout_engine() else None
    formats = [("svg", "svg+xml")] * (len(figure.axes) <= _MOST_SVG_PANELS) + [("png", "png")]
    for suffix, medium in formats:
        content = io.BytesIO()
        metadata = {"Date": None, "Creator": None, "Type": None} if suffix == "svg" else None
        figure.savefig(content, format=suffix, dpi=150, bbox_inches=box, metadata=metadata)
        source = f"data:image/{medium};base64,{base64.b64encode(content.getvalue()).decode()}"
        if content.tell() <= _MOST_SVG_BYTES:
            break
    return {"source": source, "wide": figure.get_figwidth() > _WIDE_INCHES}


def _grid(table: pd.DataFrame, headings: Mapping[str, str]) -> dict[str, Any]:
    shown = table.iloc[:_MOST_ROWS, :_MOST_COLUMNS]
    columns = [[cell(value) for value in column] for _, column in shown.items()]
    kinds = [
        "number"
        if all(map(_NUMERIC.fullmatch, column))
        else "prose"
        if max(map(len, column)) > _PROSE_LENGTH
        else "name"
        for column in columns
    ]
    names = [headings.get(name, name) for name in map(str, shown.columns)]
    return {
        "header": list(zip(names, kinds, strict=True)),
        "dense": len(names) > _ROOMY_COLUMNS,
        "rows": [list(zip(row, kinds, strict=True)) for row in zip(*columns, strict=True)],
        "folded": len(shown) > _OPEN_ROWS and "prose" not in kinds,
        "whole": table.shape if shown.shape != table.shape else None,
    }
