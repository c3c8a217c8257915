import numpy as np
import pytest
import spectracage as sc
from scipy.spatial.distance import cdist
from scipy.stats import spearmanr
from sklearn.decomposition import PCA
from sklearn.ensemble import IsolationForest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from spectracage.testing import check_indicator


class Network:
    def __init__(self, features, units=40):
        rng = np.random.default_rng(0)
        self.weights = rng.normal(size=(features, units)) * np.geomspace(0.1, 10, units)
        self.bias = rng.normal(size=units)

    def activations(self, X):
        return X @ self.weights + self.bias

    def predict(self, X):
        return np.tanh(self.activations(X)).mean(axis=1, keepdims=True)


class LinearLayer(Network):
    @property
    def activation_map(self):
        return self.weights, self.bias


def rows(count, features):
    return np.split(np.random.default_rng(1).normal(3, 1, (count + 100, features)), [count])


def risks(indicator, model, X, new):
    runner = sc.Runner(model=model, indicators=[indicator])
    cage = runner.fit(sc.Dataset(X), calibration=sc.Dataset(new))
    (values,) = cage.assess(new).indicator_values.values()
    return values


@pytest.mark.parametrize("kind", [Network, LinearLayer])
@pytest.mark.parametrize("shape", [(200, 12), (70, 60)])
@pytest.mark.parametrize("name", ["apm", "apm.z"])
def test_equals_the_mahalanobis_distance(name, shape, kind):
    (X, new), model = rows(*shape), kind(shape[1])
    reduce = make_pipeline(StandardScaler(with_std=name == "apm"), PCA(5, svd_solver="full"))
    known = reduce.fit_transform(model.activations(X))
    expected = cdist(
        reduce.transform(model.activations(new)),
        known.mean(axis=0, keepdims=True),
        "mahalanobis",
        VI=np.linalg.inv(np.cov(known.T)),
    )
    found = risks({"name": name, "components": 5}, model, X, new)
    np.testing.assert_allclose(found, expected[:, 0] / 5**0.5, rtol=1e-8)


@pytest.mark.parametrize("kind", [Network, LinearLayer])
def test_components_stop_at_the_rank_of_the_layer(kind):
    X, new = rows(200, 4)
    expected = cdist(new, X.mean(axis=0)[None], "mahalanobis", VI=np.linalg.inv(np.cov(X.T)))
    np.testing.assert_allclose(risks("apm", kind(4), X, new), expected[:, 0] / 2, rtol=1e-8)


def test_a_dead_unit_has_no_say():
    (X, new), model = rows(200, 6), LinearLayer(6)
    alive = risks("apm", model, X, new)
    model.weights[:, 0] = 0
    np.testing.assert_allclose(risks("apm", model, X, new), alive, rtol=1e-8)


def test_the_forest_agrees_with_another():
    (X, new), model = rows(300, 12), LinearLayer(12)
    peer = make_pipeline(
        StandardScaler(), PCA(4), IsolationForest(n_estimators=200, random_state=0)
    )
    expected = -peer.fit(model.activations(X)).score_samples(model.activations(new))
    found = risks({"name": "apm.iforest", "components": 4, "trees": 200}, model, X, new)
    assert spearmanr(found, expected).statistic > 0.95


def test_a_model_without_activations_is_refused():
    with pytest.raises(sc.SpectracageError, match="activations"):
        risks("apm", lambda X: X[:, 0], *rows(50, 4))


@pytest.mark.parametrize("indicator", ["apm", "apm.z", "apm.iforest"])
def test_conforms(indicator):
    check_indicator(indicator)
