"""Small plugins and cages for the tests of core."""

import sys
from types import SimpleNamespace
from typing import ClassVar

import attrs
import numpy as np
import pytest
import spectracage as sc
from spectracage._plugins import registry


@attrs.frozen
class Column:
    """The risk is one feature."""

    api_version: ClassVar[int] = 1
    index: int = 0
    role: str = "error"

    def fit(self, context):
        return {}

    def risk(self, state, batch):
        return batch.X[:, self.index]


@pytest.fixture(scope="session")
def column():
    return Column


@pytest.fixture(scope="session")
def guarded(spectra):
    """A cage of quick built-ins, with its training data and new rows."""
    data, new = spectra(300), spectra(400, seed=1)
    names = ["applicability.q", "applicability.t2", "applicability.residual", "ensemble"]
    runner = sc.Runner("ridge", [*names, "influence"])
    return SimpleNamespace(runner=runner, cage=runner.fit(data), data=data, new=new)


@pytest.fixture(scope="session")
def known_errors():
    """Rows for a model that predicts zero. Feature 0 is the scale of the error."""

    def simulate(rows, seed, repeats=1):
        rng = np.random.default_rng(seed)
        X = rng.uniform(0.1, 1, (rows, 3))
        groups = 10**6 * seed + np.arange(rows) // repeats if repeats > 1 else None
        return sc.Dataset(X, X[:, 0] * rng.normal(size=rows), groups)

    return simulate


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Install a distribution for this test alone, from its source and entry points."""
    modules = []

    def forget():
        registry.installed.cache_clear()
        sc.hooks.cache_clear()

    def add(name, source, entry_points):
        module = name.replace("-", "_")
        modules.append(module)
        (tmp_path / f"{module}.py").write_text(source)
        info = tmp_path / f"{module}-1.2.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.2\n")
        (info / "entry_points.txt").write_text(entry_points)
        monkeypatch.syspath_prepend(tmp_path)
        forget()

    yield add
    for module in modules:
        sys.modules.pop(module, None)
    forget()
