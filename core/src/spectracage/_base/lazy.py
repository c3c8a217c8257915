"""A package facade that imports a name's module when the name is first used."""

import re
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any


def lazy_exports(
    package: str, modules: Mapping[str, Sequence[str]] | None = None
) -> tuple[Callable[[str], Any], Callable[[], list[str]], list[str]]:
    """Return ``__getattr__``, ``__dir__`` and ``__all__`` from ``{submodule: its names}``.

    Without ``modules``, the names are those that the package's ``__init__.pyi`` imports.
    A package with hooks is imported by every command, and this keeps that free.
    """
    homes = {name: module for module, names in (modules or {}).items() for name in names}
    if modules is None:
        stub = Path(f"{sys.modules[package].__file__}i").read_text(encoding="utf-8")
        imports = re.findall(rf"from {package}\.(\S+) import [(\s]*(\w+)", stub)
        homes = {name: module for module, name in imports}

    def attribute(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        value = getattr(import_module(f"{package}.{homes[name]}"), name)
        setattr(sys.modules[package], name, value)
        return value

    return attribute, lambda: sorted(homes), sorted(homes)
