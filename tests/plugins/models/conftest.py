import numpy as np
import pytest
import spectracage as sc


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def data(spectra):
    return spectra(rows=80, features=12)


@pytest.fixture
def X(data):
    return data.X.copy()


@pytest.fixture
def y(data):
    return data.y.copy()


@pytest.fixture
def fit(X, y):
    """Fit a plugin or an unfitted estimator as the runner would."""

    def fit(model, X=X, y=y, seed=0, weights=None, **options):
        if isinstance(model, str):
            learner = plugin(model)(**options)
        else:
            learner = sc.hooks().hook.spectracage_adapt_model(model=model)
        return learner.fit(X, y, np.random.default_rng(seed), weights)

    return fit


@pytest.fixture
def through_a_file(tmp_path):
    def through_a_file(model):
        name, state = model.store()
        sc.write_archive(tmp_path / "model", "model", 1, {"state": state})
        return plugin(name).restore(sc.read_archive(tmp_path / "model", "model", 1)["state"])

    return through_a_file


def plugin(name):
    return next(entry for entry in sc.plugins("models") if entry.name == name).load()
