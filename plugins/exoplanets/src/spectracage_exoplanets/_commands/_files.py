"""Commands that turn files into files."""

import sys
from pathlib import Path
from typing import Annotated

import spectracage as sc
from typer import Option

from spectracage_exoplanets._commands import _options as options


def features(
    folder: options.Folder,
    out: Annotated[Path, Option(metavar="FILE", help="An .npz file.")] = Path("features.npz"),
    catalogue: options.Catalogue = None,
    workers: options.Workers = 1,
    scheduler: options.Scheduler = None,
) -> None:
    """Turn challenge light curves into the safety-cage paper's 291 features.

    Finished planets are kept in OUT.parts, so the same command goes on where it was stopped.
    """
    from spectracage_exoplanets import extract_features

    _require_suffix(out, ".npz")
    parts = out.with_name(f"{out.name}.parts")
    with options.pool(workers, scheduler) as pool:
        found = extract_features(folder, catalogue=catalogue, workers=pool, resume=parts)
    for message in found.damaged:
        print(f"Left out: {message}", file=sys.stderr)
    _save(found.data, out)
    print(*found.summary(), f"Wrote {out}", sep="\n")


def spectrum(
    files: options.Files,
    out: Annotated[Path | None, Option(metavar="FILE", help="Also write it, as .csv.")] = None,
    grid: Annotated[
        Path | None, Option(metavar="FILE", help="Rebin onto these wavelengths, in µm.")
    ] = None,
    columns: options.Columns = None,
    wavelength_unit: options.WavelengthUnit = None,
    depth_unit: options.DepthUnit = None,
    width: options.Width = None,
) -> None:
    """Read, join and rebin published transmission spectra, and say how they were read."""
    import numpy as np
    from spectracage_formats import read_vector, write_table

    found = options.read_and_join(
        files, columns=columns, wavelength_unit=wavelength_unit, depth_unit=depth_unit, width=width
    )
    if grid is not None:
        found = found.rebin(read_vector(grid))
    print(*found.notes, repr(found).strip("<>"), sep="\n")
    if found.covered.any():
        depth, sigma = (1e6 * np.nanmedian(values) for values in (found.depth, found.sigma))
        print(f"Median depth {depth:,.0f} ppm, and median error {sigma:,.0f} ppm")
    if out is not None:
        write_table(found.to_frame(), out)
        print(f"Wrote {out}")


def spectra(
    out: Annotated[Path, Option(metavar="FILE", help="An .npz file.")] = Path("spectra.npz"),
    count: Annotated[int, Option(min=1, metavar="N")] = 50_000,
    noise: Annotated[float, Option(min=0, help="In scale heights.")] = 0.05,
    opacity: options.Opacity = None,
    catalogue: options.Catalogue = None,
    seed: options.Seed = 0,
) -> None:
    """Transmission spectra of random atmospheres, in 100 bins from 0.4 to 16 µm."""
    from spectracage_exoplanets import TransmissionSimulator

    _require_suffix(out, ".npz")
    simulator = TransmissionSimulator(opacity=opacity)
    _save(simulator.simulate(count, noise=noise, catalogue=catalogue, seed=seed).data, out)
    print(f"Wrote {count:,} simulated spectra to {out}")


def light_curves(
    out: Annotated[Path, Option(metavar="DIR")] = Path("light-curves"),
    planets: Annotated[int, Option(min=1, metavar="N")] = 3,
    spots: Annotated[int, Option(min=1, metavar="N", help="Spot instances of each.")] = 10,
    instances: Annotated[int, Option(min=1, metavar="N", help="Noise instances of each.")] = 10,
    domain: Annotated[str, Option(metavar="instrumental|ideal")] = "instrumental",
    catalogue: options.Catalogue = None,
    seed: options.Seed = 0,
) -> None:
    """Light curves in the format of the Ariel Data Challenge, at 310 kB a file."""
    from spectracage_exoplanets import LightCurveSimulator

    simulator = LightCurveSimulator(
        planets, spots=spots, instances=instances, catalogue=catalogue, seed=seed
    )
    simulator.write(out, domain)
    print(f"Wrote {planets * spots * instances:,} simulated light curves to {out}")


def _require_suffix(out: Path, suffix: str) -> None:
    if out.suffix != suffix or out.is_dir():
        raise sc.ConfigError(f"--out must be a file that ends in {suffix}, got {out}.")


def _save(data: "sc.Dataset", out: Path) -> None:
    import numpy as np

    names = ("X", "y", "groups", "ids", "sigma", "axis", "feature_names", "target_names")
    arrays = {name: getattr(data, name) for name in names if getattr(data, name) is not None}
    with sc.atomic_path(out) as scratch:
        np.savez(scratch, allow_pickle=False, **arrays)
