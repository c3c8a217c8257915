import numpy as np
import pytest
import spectracage as sc
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler
from spectracage.testing import check_indicator
from spectracage_applicability._search import NeighbourSearch

NAMES = ("t2", "q", "leverage", "knn")


def label_free(X, new, **options):
    indicators = [{"name": f"applicability.{name}", **options} for name in NAMES]
    runner = sc.Runner(model=lambda X: X[:, 0], indicators=indicators)
    return runner.fit(sc.Dataset(X), calibration=sc.Dataset(new))


@pytest.mark.parametrize("shape", [(200, 24), (30, 80)])
def test_distances_equal_their_definitions(spectra, shape):
    X, new = spectra(*shape).X, spectra(40, shape[1], seed=1).X
    found = label_free(X, new, components=4).assess(new).indicator_values
    scaler = StandardScaler().fit(X)
    known, new = scaler.transform(X), scaler.transform(new)
    pca = PCA(4, whiten=True, svd_solver="full").fit(known)
    scores = pca.transform(new)
    design, queries = (np.c_[np.ones(len(v)), pca.transform(v)] for v in (known, new))
    expected = {
        "t2": np.square(scores).sum(axis=1),
        "q": np.square(new - pca.inverse_transform(scores)).sum(axis=1),
        "leverage": np.diag(queries @ np.linalg.inv(design.T @ design) @ queries.T),
        "knn": NearestNeighbors().fit(pca.transform(known)).kneighbors(scores, 10)[0].mean(axis=1),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(found[f"applicability.{name}"], values, rtol=1e-7)


def test_q_sees_a_ripple_from_another_instrument(spectra):
    cage = label_free(spectra().X, spectra(seed=1).X)
    verdict = cage.assess(spectra(seed=2).X + 0.05 * (-1) ** np.arange(24))
    assert (verdict.indicator_risks["applicability.q"] > 1).all()
    assert not verdict.accepted.any()


@pytest.mark.filterwarnings("ignore::spectracage.SpectracageWarning")
def test_q_is_constant_where_nothing_is_left_over():
    rng = np.random.default_rng(0)
    X, new = np.split(rng.normal(size=(100, 2)) @ rng.normal(size=(2, 12)), 2)
    assert np.ptp(label_free(X, new).assess(new).indicator_values["applicability.q"]) == 0


@given(points=st.integers(1, 700), count=st.integers(1, 40), width=st.integers(1, 5))
def test_the_search_is_exact(points, count, width):
    rng = np.random.default_rng(points)
    known, queries = rng.normal(size=(points, width)).round(1), rng.normal(size=(450, width))
    found, distances = NeighbourSearch(known, count)(queries)
    everything = cdist(queries, known)
    np.testing.assert_allclose(np.sort(distances), np.sort(everything)[:, :count], atol=1e-9)
    np.testing.assert_allclose(np.take_along_axis(everything, found, axis=1), distances)


@pytest.mark.parametrize("name", ["applicability.knn", "applicability.residual"])
def test_neighbours_bound_what_they_store(spectra, name, tmp_path):
    sizes = []
    for max_rows in (50, 5000):
        runner = sc.Runner(model="ridge", indicators=[{"name": name, "max_rows": max_rows}])
        runner.fit(spectra(1000), calibration=spectra(seed=1)).save(tmp_path / "cage")
        sizes.append((tmp_path / "cage").stat().st_size)
    assert sizes[1] - sizes[0] > 900 * 10 * 8


@pytest.mark.parametrize(
    "indicator",
    [
        "applicability.t2",
        "applicability.q",
        "applicability.leverage",
        "applicability.knn",
        "applicability.residual",
        "applicability.forest",
        {"name": "applicability.bounds", "inputs": [0, 1], "outputs": {0: [0, None]}},
    ],
)
def test_conforms(indicator):
    check_indicator(indicator)
