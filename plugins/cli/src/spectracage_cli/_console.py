"""What the user reads: results on standard output, warnings and errors on standard error."""

import io
import os
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum
from typing import TextIO

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_READING_OPTION = re.compile(
    r"`(target|group|id|features|where|targets_from|sigma|axis|sheet|header|transpose|decimal"
    r"|output)`"
)
_KEYWORD_VALUE = re.compile(r'\b(relative)="(\w+)"')
_SPELLINGS = {"allow_pickle=True": "--allow-pickle", "SPECTRACAGE_MEMORY_GB": "--memory"}


class Status(IntEnum):
    DONE = 0
    FAILED = 1
    USAGE = 2
    DRIFT = 3
    NOT_CERTIFIED = 4
    INTERRUPTED = 130


def say(*lines: object) -> None:
    _write(sys.stdout, "".join(f"{line}\n" for line in lines))


def complain(message: object, kind: str = "Error") -> None:
    _write(sys.stderr, f"{kind}: {message}\n")


def section(title: str, lines: Iterable[object]) -> None:
    """A title over indented lines, or nothing if there are none."""
    if indented := [f"  {line}" for line in lines]:
        say(title, *indented)


def columns(rows: Iterable[Sequence[object]]) -> list[str]:
    """Indented lines with their cells aligned."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def as_flags(message: str) -> str:
    """A library's message, with its keywords spelled as on the command line."""
    message = _READING_OPTION.sub(lambda match: "--" + match[1].replace("_", "-"), message)
    message = _KEYWORD_VALUE.sub(r"--\1 \2", message)
    for keyword, flag in _SPELLINGS.items():
        message = message if flag in message else message.replace(keyword, flag)
    return message


@contextmanager
def plain_output() -> Iterator[None]:
    """Show each warning once, as one line, and survive a terminal that has no σ."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    shown = set()

    def show(message: Warning | str, *_: object, **__: object) -> None:
        if (line := " ".join(str(message).split())) not in shown:
            shown.add(line)
            complain(line, "Warning")

    with warnings.catch_warnings():
        warnings.showwarning = show
        yield
    say()  # what others printed is flushed while a closed pipe can still be handled


def _write(stream: TextIO, text: str) -> None:
    try:
        stream.write(_CONTROL.sub("?", text))  # a name from a file must not steer the terminal
        stream.flush()
    except BrokenPipeError:
        # Nobody reads on, as after `| head`, but the job's files are still wanted.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
