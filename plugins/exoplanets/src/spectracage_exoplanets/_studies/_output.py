"""Where a run writes, and what it prints."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import attrs
import spectracage as sc
from matplotlib.figure import Figure
from spectracage_report import Section, write_report


@attrs.frozen
class Output:
    """The folder for a run's files, and the command that would repeat the run."""

    folder: Path
    command: str

    def __attrs_post_init__(self) -> None:
        # A bad path should not wait until the work is done.
        if self.folder.is_file():
            raise sc.ConfigError(f"--out must be a folder, but {self.folder} is a file.")
        self.folder.mkdir(parents=True, exist_ok=True)

    def report(self, title: str, sections: Iterable[Section], **results: Any) -> None:
        """Write the report, then print the run's own sections."""
        sections = list(sections)
        page = write_report(
            self.folder, title=title, sections=sections, command=self.command, **results
        )
        print(title)
        for section in sections:
            print(f"\n{section.title}\n{'-' * len(section.title)}", *section.text, sep="\n")
            for caption, table in section.tables:
                cells = table.to_string(index=False, float_format="{:.3g}".format, na_rep="-")
                print(f"\n{caption}\n{cells}")
        print(f"\nReport: {page}")


def figure(result: sc.Result, height: float = 4.0, **options: Any) -> Figure:
    drawn = Figure((8, height), layout="constrained")
    result.plot(ax=drawn.subplots(), **options)
    return drawn


def in_words(verdict: sc.Verdict, row: int = 0) -> str:
    if not verdict.accepted[row]:
        return f"The cage rejects it: {verdict.reasons[row].rstrip('.')}."
    return f"The cage accepts it: risk {verdict.risk[row]:.3f}, limit {verdict.threshold:.3f}."
