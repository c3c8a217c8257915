import pickle

import array_api_strict
import attrs
import numpy as np
import pytest
import spectracage as sc
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import savgol_filter
from scipy.spatial.distance import cdist
from spectracage.testing import check_model
from spectracage_models.blend import ridge
from spectracage_models.blend.layout import Layout
from spectracage_models.blend.library import Budget, Candidate, Library
from spectracage_models.blend.model import Auto
from spectracage_models.blend.views import View

AXIS = np.linspace(1100, 2500, 48)
BANDS = np.exp(-(((AXIS - np.array([[1300], [1500], [1900], [2250]])) / 90) ** 2))


def simulate(rows, seed=0, repeats=1, noise=0.01):
    """Bands under scatter and a baseline. One target is linear in the amounts, and one is not."""
    rng, groups = np.random.default_rng(seed), np.arange(rows) // repeats
    amounts = rng.uniform(0, 1, (groups[-1] + 1, 4))
    gain, offset = rng.normal([[[1]], [[0]]], 0.15, (2, len(amounts), 1))
    X = (gain * (amounts @ BANDS + 3 * BANDS[3]) + offset)[groups]
    y = np.c_[amounts[:, 0], 4 * (amounts[:, 1] - 0.5) * (amounts[:, 2] - 0.5)]
    y = (y + rng.normal(0, noise, y.shape))[groups]
    return sc.Dataset(X + rng.normal(0, 0.002, X.shape), y, groups, axis=AXIS)


def fitted(data, folds=None, without=(), **options):
    return Auto(**options).fit_folds(data, folds)(frozenset(without))


def rmse(model, data):
    return np.sqrt(np.square(model.predict(data.X) - data.y).mean(axis=0))


@pytest.fixture(scope="module")
def cage():
    return sc.Runner("auto", "fast").fit(simulate(150))


def test_conforms():
    check_model({"name": "auto", "members": 3})


def test_beats_a_tuned_pls_and_says_so_honestly(cage, tmp_path):
    cage.save(tmp_path / "cage")
    said = {one.code: one.fields for one in sc.Cage.load(tmp_path / "cage").findings}
    assert_allclose(said["auto-error"]["auto"], cage.held_out_error)
    assert_allclose(rmse(cage.model, simulate(2000, 1)), cage.held_out_error, rtol=0.35)
    assert said["auto-error"]["pls"][1] == pytest.approx(1 / 3, rel=0.2)  # the product's spread
    assert said["auto-error"]["auto"][1] < 0.1
    assert sum(said["auto-built"]["shares"]) == pytest.approx(1)


def test_a_left_out_folds_targets_have_no_say():
    data, folds = simulate(60), np.arange(60) % 5
    other = attrs.evolve(data, y=np.where(folds[:, None] == 2, 99, data.y))
    first, second = (fitted(one, folds, [2]).predict(data.X) for one in (data, other))
    assert_array_equal(first, second)


@pytest.mark.slow
@pytest.mark.parametrize("bare", [False, True])
def test_repeats_do_not_vouch_for_each_other(bare):
    """Their lab values are mostly noise, which a model that leaves out single rows would learn."""
    data, new = simulate(240, repeats=6, noise=0.5), simulate(500, 1, noise=0)
    model = Auto().fit(data.X, data.y, None) if bare else fitted(data)
    leaky = fitted(attrs.evolve(data, groups=None))
    assert (rmse(model, new) < 0.75 * rmse(leaky, new)).all()


def test_rows_of_little_weight_do_not_spoil_it():
    data, new = simulate(120), simulate(300, 1)
    wrong = np.arange(120) % 3 == 0
    spoilt = attrs.evolve(data, y=data.y + wrong[:, None])
    slight = attrs.evolve(spoilt, weights=np.where(wrong, 1e-6, 1))
    assert rmse(fitted(slight), new)[0] < 0.05 < 0.2 < rmse(fitted(spoilt), new)[0]


def test_a_weighted_error_is_called_so(cage):
    data = attrs.evolve(simulate(40), weights=np.linspace(0.5, 2, 40))
    assert "Its weighted RMSE" in " ".join(sc.Runner("auto", "fast").fit(data).notes)
    assert "Its RMSE" in " ".join(cage.notes)


def test_neither_order_nor_units_matter(cage):
    data = simulate(150)[np.random.default_rng(0).permutation(150)]
    assert_allclose(fitted(data).predict(data.X), cage.model.predict(data.X), atol=1e-6)
    rescaled = fitted(attrs.evolve(data, X=data.X * 2.0**-30, y=data.y * 2.0**20))
    prediction = rescaled.predict(data.X * 2.0**-30) / 2.0**20
    assert_allclose(prediction, cage.model.predict(data.X), atol=0.03)


def test_extrapolates_a_linear_target():
    rng = np.random.default_rng(0)
    amounts = rng.uniform(0, 1, (200, 4))
    amounts[100:, 0] += 2
    data = sc.Dataset(amounts @ BANDS + rng.normal(0, 0.002, (200, 48)), amounts[:, 0], axis=AXIS)
    assert rmse(fitted(data[:100]), data[100:]) < 0.05


def test_finds_the_region_that_matters():
    rng = np.random.default_rng(0)
    amounts = rng.uniform(0, 1, (560, 4))
    X = amounts @ BANDS + rng.normal(0, 0.002, (560, 48))
    X[:, 24:] += rng.normal(0, 0.01, (560, 24)) * rng.lognormal(0, 2, (560, 1))
    data = sc.Dataset(X, amounts[:, 0], axis=AXIS, axis_unit="nm")
    model = fitted(data[:60])
    assert " nm" in model.notes()[0].fields["views"][0]
    assert rmse(model, data[60:]) < 0.003


@pytest.mark.slow
def test_many_rows_are_all_learned_from():
    data, new = simulate(4200, noise=1), simulate(500, 1, noise=0)
    few, many = (rmse(fitted(one, members=2), new) for one in (data[:1000], data))
    assert many.sum() < 0.75 * few.sum()


@pytest.mark.parametrize("shape", [(9, 1), (12, 2), (20, 7), (20, 3000)])
def test_tiny_sets_with_constant_columns_and_targets(shape):
    X = np.random.default_rng(0).normal(size=shape).cumsum(axis=1)
    X[:, 1::3] = 5
    data = sc.Dataset(X, np.c_[X[:, 0], np.ones(len(X))], np.arange(len(X)) % 3)
    model = fitted(data, data.groups, members=3)
    assert np.isfinite(model.predict(np.vstack([X, 0 * X, 1e6 * X]))).all()
    assert_allclose(model.predict(X)[:, 1], 1)


@pytest.mark.slow
@pytest.mark.parametrize("steps", ["snv", "auto"])
def test_works_behind_preprocessing(steps):
    cage = sc.Runner({"name": "auto", "members": 2}, "fast", preprocess=steps).fit(simulate(40))
    assert rmse(cage.model, simulate(100, 1))[0] < 0.06
    assert "auto-built" in {one.code for one in cage.findings}


@pytest.mark.slow
def test_a_fitted_one_can_be_guarded_anew(cage):
    again = sc.Runner(pickle.loads(pickle.dumps(cage.model)), "fast").fit(simulate(150))
    assert_allclose(again.held_out_error, cage.held_out_error)


def test_scores_alike_in_any_array_library(cage):
    model, X = cage.model, simulate(7, 1).X
    strict = array_api_strict.asarray(X, device=array_api_strict.Device("device1"))
    Z = strict @ array_api_strict.asarray(model.projection, device=strict.device)
    for prediction in (model.predict(strict), model.predict_projected(strict, Z)):
        at_home = prediction.to_device(array_api_strict.Device("CPU_DEVICE"))
        assert_allclose(np.from_dlpack(at_home), model.predict(X))


def test_gradients_are_those_of_finite_differences():
    data = simulate(100)
    model, X = fitted(data, members=30), data.X[:3]
    assert {one.scores.size for one in model.blend.members} == {"one", "spread", "length"}
    model = attrs.evolve(model, blend=attrs.evolve(model.blend, shares=model.blend.votes + 0.1))
    steps = [model.predict(X + step) - model.predict(X - step) for step in 1e-5 * np.eye(48)]
    assert_allclose(model.gradients(X), np.stack(steps, axis=1) / 2e-5, atol=1e-3)


@pytest.mark.parametrize("normalised", [False, True])
@pytest.mark.parametrize("view", [View(), View(9, 0, eighths=(2, 6)), View(5, 2, scaling="noise")])
def test_the_projection_gives_the_scores_that_were_fitted(view, normalised):
    data = simulate(50)
    layout = Layout.of(data.X, np.r_[AXIS[:-2], np.nan, np.nan] if view.window > 1 else AXIS, None)
    library = Library(data.X, data.y, data.groups, layout, Budget())
    basis = library.design(Candidate(attrs.evolve(view, normalised=normalised))).basis
    scores = basis.times(np.eye(len(basis.variances)))(data.X[library.order])
    assert_allclose(scores, basis.scores, atol=1e-9)


def test_filters_are_savitzky_and_golays():
    X = simulate(3).X
    filtered = X @ Layout.of(X, AXIS, None).filter(7, 1).T
    assert_allclose(filtered, 3 * savgol_filter(X, 7, 2, deriv=1)[:, 3:-3], atol=1e-12)


def test_derivatives_stay_within_unbroken_stretches_of_spectrum():
    axis = np.r_[np.arange(10), 50 + np.arange(20), np.nan, 80, 80, 80, 80, 80, 80]
    blocks = np.repeat(["a", "b"], [20, 17])
    layout = Layout.of(np.zeros((2, 37)), axis, blocks)
    assert [(run[0], run[-1]) for run in layout.runs] == [(0, 9), (10, 19), (20, 29)]
    for window in layout.filter(5, 1).toarray():
        assert len(set(np.flatnonzero(window) // 10)) == 1


def test_without_an_axis_only_smooth_columns_are_a_spectrum():
    X, rng = simulate(50).X, np.random.default_rng(0)
    assert Layout.of(X, None, None).runs
    with_parameters = np.c_[X, rng.normal([5000, 1, 300], 1, (50, 3))]
    for other in (X[:, rng.permutation(48)], rng.normal(size=X.shape), with_parameters):
        assert not Layout.of(other, None, None).runs


@pytest.mark.parametrize("sizes", [[1] * 40, [1, 2, 3, 4] * 5, [25, 23, 1], [2, 3, 3]])
def test_left_out_values_equal_weighted_refits_without_the_group(sizes, monkeypatch):
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    points, y = rng.normal(size=(2, len(groups), 2))
    weights, marks = rng.uniform(0.2, 1, len(groups)), ridge.Landmarks.among(points, groups, 9)
    monkeypatch.setattr(ridge, "PENALTIES", np.array([0.01]))
    targets = ridge.Targets.of(y, rng.permutation(len(sizes))[groups], weights)
    fit = ridge.regress(marks.features(points), targets)

    values, own = (1 / (1 + cdist(x, marks.points, "sqeuclidean")) for x in (points, marks.points))
    spread = np.cov(values.T, aweights=weights, bias=True)
    penalty = 0.01 * np.linalg.eigvals(np.linalg.solve(own, spread)).real.max() * weights.sum()
    design, prior = np.c_[values, np.ones(len(y))], np.pad(penalty * own, (0, 1))

    def refit(rows):
        weighted = design[rows].T * weights[rows]
        return design @ np.linalg.solve(weighted @ design[rows] + prior, weighted @ y[rows])

    assert_allclose(marks.kernel(fit.slopes)(points) + fit.intercept, refit(...), atol=1e-5)
    for group in range(len(sizes)):
        left = groups == group
        assert_allclose(fit.left_out[left], refit(~left)[left], atol=1e-4)


def test_landmarks_tell_only_the_mean_and_covariance_of_a_cluster():
    points = np.random.default_rng(1).normal(size=(15, 6))
    normal = np.random.default_rng(2).normal(size=15)
    normal = (normal - normal.mean()) / np.linalg.norm(normal - normal.mean())
    others = points - 2 * np.outer(normal, normal @ points)  # a reflection that keeps both
    ours, theirs = (ridge.draw_landmarks(one, np.arange(15), 20_000) for one in (points, others))
    assert cdist(points, others).min() > 1e-3
    assert_allclose(ours, theirs, atol=1e-9)
    assert_allclose(np.cov(ours.T), np.cov(points.T, ddof=0), atol=0.05)
