import sys

import numpy as np
import pytest
import spectracage as sc
from numpy.testing import assert_allclose, assert_array_equal
from spectracage.testing import check_model

torch = pytest.importorskip("torch")


def test_conforms():
    check_model({"name": "mlp", "hidden": [8, 8], "epochs": 2})


def test_learns_a_curve_that_no_line_fits_at_any_scale(fit, rng):
    X = rng.uniform(-1, 1, (400, 2))
    y = 1e-6 * (5 + X[:, :1] * X[:, 1:])
    model = fit("mlp", 100 + X[:300], y[:300], hidden=[32, 32], dropout=0, epochs=60)
    assert np.std(model.predict(100 + X[300:]) - y[300:]) < 0.2 * y.std()


def test_stops_early_and_leaves_the_global_generator_alone(fit, rng, y):
    before = torch.get_rng_state()
    noise = rng.normal(size=y.shape)
    model = fit("mlp", y=noise, hidden=8, epochs=10**9, patience=2)
    assert "dropout" in model.capabilities
    assert torch.equal(before, torch.get_rng_state())


def test_dropout_averages_to_the_prediction(fit, X):
    model = fit("mlp", hidden=16, epochs=5, dropout=0.3)
    samples = model.sample(X[:3], 2000, seed=1)
    error = np.abs(samples.mean(axis=0) - model.predict(X[:3]))
    assert (error < 4 * samples.std(axis=0) / np.sqrt(2000)).all()
    assert_allclose(model.sample(X[2:3], 5, seed=1), samples[:5, 2:])


def test_only_training_needs_torch(fit, through_a_file, X, monkeypatch):
    model = fit("mlp", hidden=8, epochs=2)
    monkeypatch.setitem(sys.modules, "torch", None)
    assert_array_equal(through_a_file(model).predict(X), model.predict(X))
    with pytest.raises(sc.ModelError, match=r'pip install "\.\[torch\]"'):
        fit("mlp")


def test_gradients_are_the_slopes_of_the_prediction(fit, X, rng):
    model, step = fit("mlp", hidden=[8, 6], epochs=2), 1e-7 * rng.normal(size=12)
    change = model.predict(X + step) - model.predict(X)
    assert_allclose(step @ model.gradients(X), change, rtol=1e-4, atol=1e-13)


def test_rows_without_weight_are_ignored(fit, X, y):
    wrong = np.arange(len(X)) % 2 == 0
    options = {"hidden": 16, "epochs": 40, "learning_rate": 0.02}
    model = fit("mlp", y=y + 9 * wrong[:, None], weights=1.0 - wrong, **options)
    assert np.abs(model.predict(X) - y).mean() < 0.5
