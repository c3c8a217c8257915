"""Importing a name's module on first use, and saying what to install if it is missing."""

import re
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from spectracage._base.errors import PluginError

_FAMILIES = "perturb-c shap-baseline ensemble adversarial apm"
_FUSIONS = "power-mean min mean-p-3 harmonic geometric mean mean-p3 max logsumexp"

#: A distribution's folder and those that it requires, with its packages, plugins and kinds.
_FOLDERS = {
    "models": "auto pls ridge elm mlp lightgbm onnx sklearn wrap second-opinion models preprocess "
    "preprocessors regression-vector selectivity-ratio vip",
    "checks io": "applicability uncertainty diagnosis faults",
    "evaluation models": f"evaluation max-error tolerance {_FUSIONS}",
    **{f"{name} models": name for name in ("influence", "ood-iforest", "uq-cqr")},
    "io": "formats",
    "cli evaluation io models": "report",
    "lab checks evaluation io models": "upkeep",
    "perturb-c": "ceteris-paribus",
}


def how_to_install(*names: str) -> str:
    """A sentence with the command, or "" if none of the names is a built-in's."""
    stems = {one.removeprefix("spectracage_").partition(".")[0].replace("_", "-") for one in names}
    folders = stems & {*_FAMILIES.split()}
    folders.update(*(some.split() for some, held in _FOLDERS.items() if stems & {*held.split()}))
    if stems & {"exoplanets", "forward-model"}:
        return "It comes with the all-in-one spectracage: pip install . in the checkout."
    paths = " ".join(f"./plugins/{folder}" for folder in sorted(folders))
    return paths and f"From the checkout, run: pip install {paths}"


def lazy_exports(
    package: str, modules: Mapping[str, Sequence[str]] | None = None
) -> tuple[Callable[[str], Any], Callable[[], list[str]], list[str]]:
    """Make a package import its modules on first use.

    A package with hooks is imported by every command, and this keeps that free.

    Parameters
    ----------
    package
        Its ``__name__``.
    modules : {submodule: its names}, optional
        By default, the names that the package's ``.pyi`` file imports. They may come from another
        part of spectracage; if that is not installed, using one says what to install.

    Returns
    -------
    tuple
        The package's ``__getattr__``, ``__dir__`` and ``__all__``.
    """
    homes = {name: f"{package}.{sub}" for sub, names in (modules or {}).items() for name in names}
    if modules is None:
        stub = Path(f"{sys.modules[package].__file__}i").read_text(encoding="utf-8")
        imports = re.findall(rf"from ((?:spectracage|{package})\S*) import [(\s]*(\w+)", stub)
        homes = {name: module for module, name in imports}
    tops = {name: module.partition(".")[0] for name, module in homes.items()}
    absent = {top for top in {*tops.values()} if top not in sys.modules and not find_spec(top)}
    available = sorted(name for name in homes if tops[name] not in absent)

    def attribute(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        if tops[name] in absent:
            raise PluginError(f"{name} needs {tops[name]}. {how_to_install(tops[name])}")
        value = getattr(import_module(homes[name]), name)
        setattr(sys.modules[package], name, value)
        return value

    return attribute, lambda: available, available
