"""Commands that train a model and write a report."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import spectracage as sc
from typer import Context, Option

from spectracage_exoplanets._commands import _options as options

if TYPE_CHECKING:
    from spectracage_exoplanets._studies._output import Output


def demo(context: Context, out: options.Out = Path("demo"), seed: options.Seed = 0) -> None:
    """Fit, assess and explain simulated transmission spectra, and write files to go on with."""
    from spectracage_exoplanets._studies import _demo

    _demo.run(_output(context, out), seed)


def cage(
    context: Context,
    out: options.Out = Path("cage-study"),
    adc21: Annotated[
        Path | None, Option(metavar="DIR", help="Train on these 2021 files, not on the simulator.")
    ] = None,
    adc19: Annotated[Path | None, Option(metavar="DIR", help="2019 files, as the shift.")] = None,
    catalogue: options.Catalogue = None,
    scale: Annotated[
        str, Option(metavar="held-out|in-sample", help="The risk scale; the paper's is in-sample.")
    ] = "held-out",
    quick: options.Quick = False,
    seed: options.Seed = 0,
    workers: options.Workers = 1,
    scheduler: options.Scheduler = None,
) -> None:
    """The safety-cage paper: ridge and ELM, 18 indicators, 8 fusions, 456 configurations."""
    from spectracage_exoplanets._studies import _safety_cage

    if adc19 is not None and adc21 is None:
        raise sc.ConfigError("The model is trained on the 2021 set, so --adc19 needs --adc21.")
    given = {"instrumental": adc21, "ideal": adc19}
    with options.pool(workers, scheduler) as pool:
        _safety_cage.run(
            _output(context, out),
            folders={domain: folder for domain, folder in given.items() if folder is not None},
            catalogue=catalogue,
            scale=scale,
            quick=quick,
            seed=seed,
            workers=pool,
        )


def wasp107b(
    context: Context,
    out: options.Out = Path("wasp107b-study"),
    opacity: options.Opacity = None,
    catalogue: options.Catalogue = None,
    quick: options.Quick = False,
    seed: options.Seed = 0,
    workers: options.Workers = 1,
) -> None:
    """The PERTURB-c paper: retrieve, explain, plan and judge a simulated WASP-107b. Needs torch."""
    from spectracage_exoplanets._studies import _wasp107b

    output = _output(context, out)
    with options.pool(workers):
        _wasp107b.run(
            output, opacity=opacity, catalogue=catalogue, quick=quick, seed=seed, threads=workers
        )


def retrieve(
    context: Context,
    files: options.Files,
    out: options.Out = Path("retrieval"),
    explain: Annotated[str, Option(metavar="OUTPUT", help="A molecule, or cloud.")] = "H2O",
    between: Annotated[
        tuple[float, float], Option(metavar="LOW HIGH", help="Use only these wavelengths, in µm.")
    ] = (0.4, 16),
    columns: options.Columns = None,
    wavelength_unit: options.WavelengthUnit = None,
    depth_unit: options.DepthUnit = None,
    width: options.Width = None,
    opacity: options.Opacity = None,
    catalogue: options.Catalogue = None,
    quick: options.Quick = False,
    seed: options.Seed = 0,
    workers: options.Workers = 1,
) -> None:
    """Train a network for a measured spectrum, then judge and explain it. Needs torch."""
    from spectracage_exoplanets._studies import _measured

    measured = options.read_and_join(
        files, columns=columns, wavelength_unit=wavelength_unit, depth_unit=depth_unit, width=width
    )
    with options.pool(workers):
        _measured.retrieve(
            _output(context, out),
            measured[(min(between) <= measured.wavelength) & (measured.wavelength <= max(between))],
            explain=explain,
            opacity=opacity,
            catalogue=catalogue,
            quick=quick,
            seed=seed,
            threads=workers,
        )


def radii(
    context: Context,
    folder: options.Folder,
    out: options.Out = Path("radii"),
    catalogue: options.Catalogue = None,
    quick: options.Quick = False,
    seed: options.Seed = 0,
    workers: options.Workers = 1,
) -> None:
    """Predict and judge Rp/Rs for challenge files, with a model trained on the simulator."""
    from spectracage_exoplanets._studies import _measured

    output = _output(context, out)
    with options.pool(workers):
        _measured.predict_radii(
            output, folder, catalogue=catalogue, quick=quick, seed=seed, threads=workers
        )


def _output(context: Context, folder: Path) -> "Output":
    from spectracage_exoplanets._studies._output import Output

    return Output(folder, context.obj)
