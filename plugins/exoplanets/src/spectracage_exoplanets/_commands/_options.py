"""Options that several commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import spectracage as sc
from typer import Argument, Option

if TYPE_CHECKING:
    from spectracage_exoplanets._measured._spectrum import Spectrum

Folder = Annotated[Path, Argument(help="A folder tree of Ariel Data Challenge light curves.")]
Files = Annotated[list[Path], Argument(help="One planet's spectra, a file for each instrument.")]
Out = Annotated[Path, Option(metavar="DIR", help="The folder for the report and its files.")]
Catalogue = Annotated[
    Path | None, Option(metavar="CSV", help="The Ariel Mission Candidate Sample.")
]
Opacity = Annotated[
    Path | None, Option(metavar="PATH", help="Cross sections, in place of the built-in bands.")
]
Quick = Annotated[bool, Option("--quick", help="A small run, to see that everything works.")]
Seed = Annotated[int, Option(min=0, metavar="N", help="The same seed gives the same results.")]
Workers = Annotated[int, Option(min=1, metavar="N", help="Threads on this machine.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on a Dask scheduler.")]
Columns = Annotated[
    str | None, Option(metavar="LIST", help="What each holds, as in wavelength,-,depth,error.")
]
WavelengthUnit = Annotated[
    str | None, Option(metavar="UNIT", help="um, nm, angstrom, mm, cm or m.")
]
DepthUnit = Annotated[str | None, Option(metavar="UNIT", help="fraction, percent, ppt or ppm.")]
Width = Annotated[str | None, Option(metavar="half|full", help="What the bin widths are.")]


@contextmanager
def pool(workers: int, scheduler: str | None = None) -> Iterator[Any]:
    """Yield what the library takes as ``workers``."""
    if scheduler is None:
        from threadpoolctl import threadpool_limits

        with threadpool_limits(1 if workers > 1 else None):
            yield workers
    elif workers > 1:
        raise sc.ConfigError("Give --workers or --scheduler, not both.")
    else:
        from spectracage_dask import connect

        with connect(scheduler) as client:
            yield client


def read_and_join(files: list[Path], **options: str | None) -> "Spectrum":
    from spectracage_exoplanets import join, read_spectrum

    # A file named twice would count twice, and shrink its errors.
    distinct = {path.resolve(): path for path in files}.values()
    return join(*(read_spectrum(path, **options) for path in distinct))
