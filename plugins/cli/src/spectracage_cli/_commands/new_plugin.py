"""``new-plugin``."""

from __future__ import annotations

import keyword
import re
from enum import StrEnum
from importlib import resources
from pathlib import Path
from string import Template
from typing import Annotated

import spectracage as sc
from typer import Argument, Option

from spectracage_cli._kit.command import command
from spectracage_cli._kit.console import say, section

_NAME = re.compile(r"[a-z][a-z0-9]*(-[a-z0-9]+)*")


class Kind(StrEnum):
    indicator = "indicator"
    explainer = "explainer"
    aggregator = "aggregator"


@command
def new_plugin(
    name: Annotated[str, Argument(metavar="NAME", help="Such as peak-width.")],
    kind: Annotated[Kind, Option(help="What the plugin does.")] = Kind.indicator,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The package's folder.  [default: NAME]")
    ] = None,
) -> None:
    """Write a small installable package with one working plugin and its conformance tests."""
    folder = out or Path(name)
    slug = re.sub(r"[\s_]+", "-", name.strip().lower()).removeprefix("spectracage-")
    if not _NAME.fullmatch(slug):
        raise sc.ConfigError(
            f"A plugin's name is a letter, then letters, digits and hyphens; got {name!r}."
        )
    for plugin in sc.plugins():
        if plugin.name == slug or plugin.target.startswith(f"{_package(slug)}."):
            raise sc.ConfigError(f"{plugin} already has that name. Choose another.")
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise sc.ConfigError(f"{folder} is already there. Choose a new folder with --out.")
    for path, text in _files(slug, kind).items():
        with sc.atomic_path(folder / path) as scratch:
            scratch.write_text(text, encoding="utf-8")
        say(f"Wrote {folder / path}")
    section("Next", [f"cd {folder}", 'pip install -e ".[test]"', "pytest"])


def _package(slug: str) -> str:
    return f"spectracage_{slug.replace('-', '_')}"


def _files(slug: str, kind: Kind) -> dict[str, str]:
    cls = "".join(map(str.capitalize, slug.split("-")))
    cls += kind.capitalize() * (keyword.iskeyword(cls) or cls == "ClassVar")
    words = {"name": slug, "package": _package(slug), "cls": cls, "version": sc.__version__}
    words |= {"kind": kind.value, "KIND": kind.upper()}
    templates = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        f"src/{_package(slug)}/__init__.py": f"{kind}.py",
        f"tests/test_{slug.replace('-', '_')}.py": "test.py",
    }
    folder = resources.files("spectracage_cli") / "_templates"
    return {
        path: Template((folder / f"{template}.in").read_text(encoding="utf-8")).substitute(words)
        for path, template in templates.items()
    }
