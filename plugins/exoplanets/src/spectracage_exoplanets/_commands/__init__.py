"""The commands ``spectracage exo`` and ``spectracage demo``. Each imports its work when it runs."""

import shlex

import typer

from spectracage_exoplanets._commands import _files, _runs


def exo(arguments: list[str]) -> int:
    app = _app("Exoplanet files, simulators and studies.")
    app.command()(_files.features)
    app.command()(_files.spectrum)
    app.command()(_runs.retrieve)
    app.command()(_runs.radii)
    simulate = _app("Write simulated data.")
    simulate.command()(_files.spectra)
    simulate.command()(_files.light_curves)
    app.add_typer(simulate, name="simulate")
    study = _app("Run a paper's study, and print its figures beside the paper's.")
    study.command()(_runs.cage)
    study.command()(_runs.wasp107b)
    app.add_typer(study, name="study")
    return _invoke(app, "exo", arguments or ["--help"])


def demo(arguments: list[str]) -> int:
    app = _app()
    app.command()(_runs.demo)
    return _invoke(app, "demo", arguments)


def _app(summary: str | None = None) -> typer.Typer:
    settings = {"help_option_names": ["--help", "-h"], "max_content_width": 100}
    return typer.Typer(
        help=summary, add_completion=False, rich_markup_mode=None, context_settings=settings
    )


def _invoke(app: typer.Typer, name: str, arguments: list[str]) -> int:
    line = shlex.join(["spectracage", name, *arguments])
    return int(typer.main.get_command(app).main(arguments, f"spectracage {name}", obj=line))
