"""Finding and counting verdicts, in a time that does not grow with the log.

Each verdict is indexed under every short piece of its name, and under tags for its day, code and
decision. The index follows the log in batches, so that a single verdict does not wait for it.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from datetime import date, datetime
from itertools import islice
from pathlib import PurePosixPath
from typing import Any

import attrs

from spectracage_service._log import Log

_PIECE = 5  # characters; the table's own prefix index finds shorter ones
_MOST_BEHIND, _ROWS_AT_ONCE = 1000, 5000
_ALL_DAYS = ""
_END = 2**63 - 1
# The tokenizer splits at ASCII marks and spaces, so private characters stand in for them.
_UNSPLIT = {code: 0xE100 + code for code in range(128) if not chr(code).isalnum()}
_TAG = "\ue000" * _PIECE


@attrs.frozen(kw_only=True)
class Selection:
    """``search`` is any part of a name, and ``code`` may also be "rejected"."""

    search: str = ""
    day: date | None = None
    code: str = ""
    decision: str = ""


class Index:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._up_to = 0

    def keep_up(self) -> None:
        """Catch up now and then, so that no search has much of that to do."""
        if self._log.last_added >= self._up_to + _MOST_BEHIND:
            self.catch_up()

    def catch_up(self) -> None:
        while self._indexed() < self._log.last():
            with self._log.transaction():
                self._add_next()
        self._up_to = self._indexed()

    def newest(self, selection: Selection, count: int, before: int | None = None) -> list[int]:
        """The numbers of the selection's last verdicts, newest first."""
        return [*islice(self._numbers(selection, 0, before, "DESC", count), count)]

    def oldest(
        self, selection: Selection, count: int, after: int = 0, before: int | None = None
    ) -> list[int]:
        return [*islice(self._numbers(selection, after, before, "ASC", count), count)]

    def named(self, name: str, count: int) -> list[int]:
        """The last verdicts with that id, which may be given without its file, folder or suffix."""
        self.catch_up()
        sql = "SELECT rowid FROM search WHERE search MATCH ? ORDER BY rowid DESC LIMIT ?"
        term = _tag("name", name.strip().casefold())
        return [number for (number,) in self._log.query(sql, f'"{term}"', count)]

    def counts(self, day: date | None = None) -> dict[str, dict[str, int]]:
        """How many verdicts of that day, or of all, have each code and each decision."""
        self.catch_up()
        codes, decisions = Counter[str](), Counter[str]()
        sql = "SELECT code, decision, count FROM counts WHERE day = ?"
        for code, decision, count in self._log.query(sql, str(day or _ALL_DAYS)):
            codes[code] += count
            if decision:
                decisions[decision] += count
        return {"codes": codes, "decisions": decisions}

    def _indexed(self) -> int:
        """Verdicts are numbered without a gap, so their count is also the last one's number."""
        sql = "SELECT total(count) FROM counts WHERE day = ?"
        return int(self._log.query(sql, _ALL_DAYS)[0][0])

    def _add_next(self) -> None:
        sql = "SELECT number, time, id, code, decision FROM verdicts WHERE number > ?"
        rows = self._log.query(f"{sql} ORDER BY number LIMIT ?", self._indexed(), _ROWS_AT_ONCE)
        terms, counts = [], Counter[tuple[str, str, str]]()
        for number, time, id, code, decision in rows:
            day, decision = str(local_time(time).date()), decision or ""
            terms.append((number, " ".join(_terms(str(id).casefold(), day, code, decision))))
            counts.update([(day, code, decision), (_ALL_DAYS, code, decision)])
        self._log.insert("INSERT INTO search (rowid, terms) VALUES (?,?)", terms)
        self._log.insert(
            "INSERT INTO counts VALUES (?,?,?,?) "
            "ON CONFLICT (day, code, decision) DO UPDATE SET count = count + excluded.count",
            [(*key, count) for key, count in counts.items()],
        )

    def _numbers(
        self, selection: Selection, after: int, before: int | None, order: str, step: int
    ) -> Iterator[int]:
        text, before = selection.search.strip().casefold(), _END if before is None else before
        if query := _query(text, selection):
            self.catch_up()
            sql = (
                "SELECT number, id FROM search JOIN verdicts ON number = search.rowid "
                "WHERE search MATCH ? AND search.rowid > ? AND search.rowid < ? "
                f"ORDER BY search.rowid {order} LIMIT ?"
            )
        else:
            sql = (
                "SELECT number, id FROM verdicts WHERE number > ? AND number < ? "
                f"ORDER BY number {order} LIMIT ?"
            )
        match = [query] if query else []
        while True:
            rows: list[Any] = self._log.query(sql, *match, after, before, step)
            # A name may have all the pieces of a long text, but in another order.
            yield from (number for number, id in rows if text in str(id).casefold())
            if len(rows) < step:
                return
            after, before = (rows[-1][0], before) if order == "ASC" else (after, rows[-1][0])


def local_time(time: str) -> datetime:
    """By this machine's clock. A lab's day does not begin at midnight UTC."""
    return datetime.fromisoformat(time).astimezone()


def _terms(name: str, day: str, code: str, decision: str) -> Iterator[str]:
    whole = name.translate(_UNSPLIT)
    yield from (whole[start : start + _PIECE] for start in range(len(whole)))
    yield from (_tag("name", one) for one in short_names(name))
    yield from (_tag("day", day), _tag("code", code), _tag("decision", decision))
    if code != "accepted":
        yield _tag("code", "rejected")


def short_names(id: str) -> set[str]:
    """What a lab may call the sample in ``monday/s1.spc``, or the one in ``day.csv:s1``."""
    name = id.strip().casefold()
    if in_a_file := re.fullmatch(r".*?\.\w+:(.+)", name):
        return {name, in_a_file[1]}
    file = PurePosixPath(name)
    if not re.fullmatch(r"\.(\d*[a-z]\w*|0)", file.suffix):  # 12.5 is no file; OPUS ends in .0
        return {name}
    return {name, name.removesuffix(file.suffix), file.name, file.stem}


def _query(text: str, selection: Selection) -> str:
    whole = text.translate(_UNSPLIT)
    if len(whole) < _PIECE:
        terms = [f'"{whole}"*'] if whole else []
    else:
        starts = {*range(0, len(whole) - _PIECE, _PIECE), len(whole) - _PIECE}
        terms = [f'"{whole[start : start + _PIECE]}"' for start in sorted(starts)]
    tags = {"day": selection.day, "code": selection.code, "decision": selection.decision}
    terms += [f'"{_tag(kind, str(value))}"' for kind, value in tags.items() if value]
    return " AND ".join(terms)


def _tag(kind: str, value: str) -> str:
    return f"{_TAG}{kind}{value.translate(_UNSPLIT)}"
