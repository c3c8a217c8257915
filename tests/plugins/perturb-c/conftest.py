from types import SimpleNamespace

import numpy as np
import pytest
import spectracage as sc


@pytest.fixture(scope="session")
def linear():
    """A linear model of two outputs, with smooth simulated spectra and uneven noise."""
    rng = np.random.default_rng(0)
    weights, bins = rng.normal(size=(20, 2)), np.arange(20)
    X = 5 + rng.normal(size=(200, 20)).cumsum(axis=1)
    return SimpleNamespace(
        f=lambda rows: rows @ weights,
        weights=weights,
        x=X[0],
        background=X[1:],
        sigma=rng.uniform(0.05, 0.2, 20),
        windows=lambda epsilon: np.exp(-16 * np.log(2) * (bins - bins[:, None]) ** 2 / epsilon**2),
    )


@pytest.fixture(scope="session")
def cage(spectra):
    indicators = ["applicability.t2", "applicability.q"]
    runner = sc.Runner(model="ridge", indicators=indicators, gate=sc.Coverage(0.9))
    return runner.fit(spectra(400, features=40))


@pytest.fixture(scope="session")
def accepted(cage, spectra):
    X = spectra(30, features=40, seed=1).X
    return X[np.argsort(cage.assess(X).risk)[:12]]
