"""Writing verdicts as they come, to CSV, Parquet or JSON."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import spectracage as sc
import spectracage_formats

from spectracage_cli._kit.assessing import Extension


class Part(NamedTuple):
    verdict: sc.Verdict
    extensions: Sequence[Extension]
    conclusions: Mapping[str, Sequence[Any]] = {}

    def columns(self) -> dict[str, Any]:
        ids = self.verdict.ids
        table: dict[str, Any] = {"id": np.arange(len(self.verdict)) if ids is None else ids}
        for name, values in self.verdict.columns().items():
            if name == "code":
                table |= self.conclusions
            table[name] = values
        for extension in self.extensions:
            table |= extension.to_frame().items()
        return table

    def to_records(self) -> list[dict[str, Any]]:
        records = self.verdict.to_records()
        for extension in self.extensions:
            for record, more in zip(records, extension.to_records(), strict=True):
                record |= more
        for name, values in self.conclusions.items():
            for record, value in zip(records, values, strict=True):
                record[name] = None if isinstance(value, float) and math.isnan(value) else value
        return records


def write_verdicts(parts: Iterable[Part], out: Path) -> None:
    match out.suffix.lower():
        case ".json":
            _write_json((record for part in parts for record in part.to_records()), out)
        case ".csv" | ".parquet":
            spectracage_formats.write_verdicts((part.columns() for part in parts), out)
        case _:
            raise sc.ConfigError(
                f"Verdicts are written to a .json, .csv or .parquet file, got {out.name!r}."
            )


def _write_json(records: Iterable[dict[str, Any]], out: Path) -> None:
    """One list, with a record on each line."""
    with sc.atomic_path(out) as scratch, scratch.open("w", encoding="utf-8") as file:
        file.write("[")
        for place, record in enumerate(records):
            file.write(f"{',' if place else ''}\n{json.dumps(record, allow_nan=False)}")
        file.write("\n]\n")
