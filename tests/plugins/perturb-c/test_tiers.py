import tracemalloc

import numpy as np
import pytest
import spectracage as sc
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn.ensemble import RandomForestRegressor
from spectracage.testing import check_explainer
from spectracage_perturb_c._curves import resample


@pytest.mark.parametrize(
    "explainer",
    [
        "perturb-c",
        {"name": "perturb-c", "tier": 2, "tolerance": 0.01},
        {"name": "perturb-c", "sampling": "random", "epsilon": "fit"},
        "perturb-c.contrast",
        "ceteris-paribus",
    ],
)
def test_conforms(explainer):
    check_explainer(explainer)


@given(
    epsilon=st.floats(0.1, 100),
    tier=st.sampled_from([1, 2]),
    sampling=st.sampled_from(["quadrature", "random"]),
)
def test_a_linear_model_is_exact(linear, epsilon, tier, sampling):
    options = {"epsilon": epsilon, "tier": tier, "sampling": sampling, "samples": 12}
    found = sc.explain(linear.f, linear.x, sigma=linear.sigma, **options)
    exact = linear.sigma[:, None] * (linear.windows(epsilon) @ linear.weights)
    np.testing.assert_allclose(found.values, exact, atol=1e-11)
    assert found.arrays["error"].max() < 1e-11
    assert found.arrays["nonlinearity"].max() < 1e-12


def test_each_bin_can_be_scaled_by_its_own_sigma(linear):
    found = sc.explain(linear.f, linear.x, sigma=linear.sigma, noise="own", epsilon=6)
    np.testing.assert_allclose(found.values, linear.windows(6) * linear.sigma @ linear.weights)


def test_an_exact_feature_costs_no_rows(linear):
    found = sc.explain(linear.f, linear.x, sigma=np.r_[linear.sigma[:5], np.zeros(15)])
    assert found.model_rows == 5 * 4 + 1
    assert not found.values[5:].any()


def test_a_quadratic_has_its_closed_form():
    # R = z + cz², so ρ = 2c² and E[z²δ²] = 15c².
    c = np.sqrt(0.06)
    found = sc.explain(lambda X: X + c * X**2, [0.0], sigma=1)
    assert found.values.item() == pytest.approx(1)
    assert found.arrays["nonlinearity"].item() == pytest.approx(0.12)
    assert found.arrays["draws_needed_paper"].item() == pytest.approx(48, abs=1)
    assert found.arrays["draws_needed"].item() == pytest.approx(360, abs=1)


@pytest.mark.parametrize(("draws", "low", "high"), [(48, 0.45, 0.7), (360, 0.92, 0.99)])
def test_only_the_corrected_sample_size_keeps_its_promise(draws, low, high):
    def f(X):
        return (X + np.sqrt(0.06) * X**2).sum(axis=1)

    options = {"sampling": "random", "samples": draws, "epsilon": 0.1}
    found = sc.explain(f, np.zeros(300), sigma=1, **options)
    assert low < (np.abs(found.values - 1) < 0.1).mean() < high
    assert np.sqrt(np.mean(found.arrays["error"] ** 2)) == pytest.approx(found.values.std(), 0.3)


def test_quadrature_beats_random_draws_on_kinks_and_knows_its_error():
    kinks = np.random.default_rng(0).uniform(-4, 4, (200, 8))

    def f(X):
        return np.maximum(X[..., None] - kinks, 0).sum(axis=(1, 2))

    exact, options = norm.sf(kinks).sum(axis=1), {"sigma": 1, "epsilon": 0.1}
    default = sc.explain(f, np.zeros(200), **options)
    random = sc.explain(f, np.zeros(200), sampling="random", **options)
    error = np.linalg.norm(default.values[:, 0] - exact)
    assert error < np.linalg.norm(random.values[:, 0] - exact) / 3
    assert np.linalg.norm(default.arrays["error"]) == pytest.approx(error, rel=0.4)


def test_curves_are_refined_only_where_they_bend():
    def f(X):
        return np.abs(X[:, 0] - 1.125) + X[:, 1]

    options = {"sigma": 1, "tier": 2, "epsilon": 0.1}
    found, dense = (sc.explain(f, [0, 0], refine=refine, **options) for refine in (True, False))
    steps = found.arrays["steps"]
    np.testing.assert_allclose(found.arrays["response"][0, :, 0], np.abs(steps - 1.125) - 1.125)
    np.testing.assert_allclose(found.arrays["gradient"][0, [0, -1], 0], [-1, 1])
    assert found.model_rows < 0.6 * dense.model_rows


@pytest.mark.parametrize("sampling", ["quadrature", "random"])
def test_limits_are_the_nearest_exit_on_each_side(sampling):
    def f(X):
        return 10 + X[:, 0] - X[:, 1] + X[:, 2] ** 2 + 0.01 * X[:, 3]

    options = {"tier": 2, "epsilon": 0.1, "tolerance": "+15%/-5%", "relative": "linear"}
    found = sc.explain(f, np.zeros(4), sigma=0.7, sampling=sampling, **options)
    root = np.sqrt(1.5)
    np.testing.assert_allclose(found.arrays["limit_down"][:, 0], [-0.5, -1.5, -root, np.nan], 2e-3)
    np.testing.assert_allclose(found.arrays["limit_up"][:, 0], [1.5, 0.5, root, np.nan], 2e-3)
    assert "1 of 4 bins the limits of +15%/−5% are beyond the range probed" in found.notes[0]


def test_a_step_gets_its_true_slope():
    found = sc.explain(lambda X: 1.0 * (X > 0.5), [0.0], sigma=1)
    assert found.values.item() == pytest.approx(norm.pdf(0.5), rel=0.02)
    assert "steps" in found.notes[0]


def test_a_flat_forest_warns_and_contrast_answers(linear):
    X = np.random.default_rng(0).normal(size=(200, 20))
    forest = RandomForestRegressor(5, max_depth=4, random_state=0).fit(X, X[:, 7])
    x = X[X[:, 7].argmax()]
    for tier in (1, 2):
        with pytest.warns(sc.SpectracageWarning, match="piecewise-constant"):
            sc.explain(forest, x, sigma=1e-9, tier=tier)
    assert sc.explain(forest, x, "perturb-c.contrast", background=X).values.argmax() == 7


def test_many_spectra_are_summarised(linear):
    X, sigma = linear.background[:3], np.outer([1, 2, 3], linear.sigma)
    found = sc.explain(linear.f, X, sigma=sigma)
    np.testing.assert_allclose(found.each[2].values, 3 * found.each[0].values)
    np.testing.assert_allclose(found.values, np.abs(found.each[1].values))


def test_a_map_survives_a_file(linear, tmp_path):
    found = sc.explain(linear.f, linear.x, sigma=linear.sigma, tier=2, tolerance=0.3)
    found.save(tmp_path / "map")
    again = sc.Explanation.load(tmp_path / "map")
    np.testing.assert_equal(dict(again.arrays), dict(found.arrays))
    assert (again.kind, again.info, again.notes) == (found.kind, found.info, found.notes)


def test_five_thousand_bins_take_little_memory():
    tracemalloc.start()
    found = sc.explain(lambda X: X[:, 1234], np.ones(5000), sigma=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.values.argmax() == 1234
    assert peak < 50e6  # all the probes at once would take 800 MB


def test_ceteris_paribus_sweeps_the_training_range(linear):
    found = sc.explain(linear.f, linear.x, "ceteris-paribus", background=linear.background)
    low, high = linear.background.min(axis=0), linear.background.max(axis=0)
    np.testing.assert_allclose(found.values, linear.weights * (high - low)[:, None])
    lowest = linear.weights * (low - linear.x)[:, None]
    np.testing.assert_allclose(found.arrays["response"][:, 0], lowest)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"sigma": -1}, "sigma must be finite and not negative"),
        ({"sigma": np.ones(3)}, "sigma must be one number or have shape"),
        ({"sigma": None}, "sigma is missing"),
        ({"sigma": 0}, "sigma is zero"),
        ({"axis": np.arange(3)}, "axis must hold"),
        ({"fwhm": 2}, "no axis"),
        ({"fwhm": 2, "epsilon": 2}, "not both"),
        ({"epsilon": -1}, "'epsilon' must be > 0"),
        ({"epsilon": "wide"}, "a number of bins or 'fit'"),
        ({"span": np.inf}, "'span' must be a finite number"),
        ({"samples": True}, "'samples' must be a whole number"),
        ({"epsilon": "fit"}, "needs background"),
        ({"tier": 3}, r"'tier' must be in \(1, 2\)"),
        ({"samples": 2.5}, "'samples' must be a whole number"),
        ({"samples": 10**4}, "at most 100"),
        ({"samples": 10**10, "sampling": "random"}, "memory budget"),
        ({"samples": 10**10, "tier": 2}, "memory budget"),
        ({"tolerance": 1}, "tier=2"),
        ({"explainer": "ceteris-paribus"}, "background"),
        ({"explainer": "perturb-c.contrast"}, "background"),
        ({"explainer": "perturb-c.contrast", "references": [1, 2]}, "20 features"),
        ({"explainer": "perturb-c.contrast", "references": [[1, 2], [3]]}, "references must be"),
        ({"check_probes": True}, "needs background"),
    ],
)
def test_bad_input_is_named(linear, given, words):
    with pytest.raises(sc.SpectracageError, match=words):
        sc.explain(linear.f, linear.x, **{"sigma": 1} | given)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (lambda X: np.where(X[:, 0] < 0, np.nan, 1), "NaN or infinity for 2 of"),
        (lambda X: X[0, :1], "must return shape"),
        (lambda X: np.where(X[:, 0] == 0, np.nan, 1), "for the spectrum x itself"),
        (lambda X: X[:, :1] + X[:, 1], "for a batch of any size"),
    ],
)
def test_a_bad_model_is_named(model, words):
    with pytest.raises(sc.ModelError, match=words):
        sc.explain(model, [0.0, 0.0], sigma=1, epsilon=0.1)


def test_tier_1_takes_one_batch():
    batches = []

    def model(X):
        batches.append(len(X))
        return X @ [2.0, 3.0]

    assert sc.explain(model, [1.0, 10.0], sigma=1).prediction == [32]
    assert batches == [9, 1]  # core asks for x again, to see that the answer is the same


def test_an_estimated_sigma_is_owned_up_to(linear):
    found = sc.explain(linear.f, linear.background[:2], background=linear.background)
    assert "estimated from 199 spectra" in found.notes[0]
    assert (found.each[1].sigma > 0).all()


def test_a_forest_that_steps_between_all_nodes_gets_its_true_slope():
    splits = np.random.default_rng(0).uniform(-4, 4, (10, 60))

    def f(X):
        return (X[..., None] > splits).sum(axis=(1, 2))

    found = sc.explain(f, np.zeros(10), sigma=1, epsilon=0.1)
    np.testing.assert_allclose(found.values[:, 0], norm.pdf(splits).sum(axis=1), rtol=0.01)
    assert "answers in steps" in found.notes[0]


def test_rough_slopes_are_owned_up_to():
    found = sc.explain(lambda X: 0.1 * X + (X > 0.5), [0.0], sigma=1)
    assert "slopes are rough" in found.notes[0]
    assert not sc.explain(np.tanh, [0.0], sigma=0.1).notes


def test_a_model_that_depends_on_chance_or_its_batch_is_refused():
    rng = np.random.default_rng(0)

    def f(X):
        return X.sum(axis=1) + rng.normal(size=len(X))

    for model in (f, lambda X: (X - X.mean(axis=0) ** 2 - X.std()).sum(axis=1)):
        with pytest.raises(sc.ModelError, match="in two ways"):
            sc.explain(model, np.zeros(20), sigma=0.1, tier=2)


@pytest.mark.parametrize("options", [{"span": 4}, {"span": 100}, {"span": 3000}, {"samples": 4}])
def test_the_slopes_of_tier_2_do_not_depend_on_its_grid(options):
    # E[z·z³] = 3.
    found = sc.explain(lambda X: X**3, [0.0], sigma=1, tier=2, **options)
    assert found.values.item() == pytest.approx(3, rel=0.01)


def test_a_short_span_is_owned_up_to():
    assert "within ±1 σ" in sc.explain(np.tanh, [0.0], sigma=1, tier=2, span=1).notes[0]


@given(seed=st.integers(0, 1000), count=st.integers(4, 30), shift=st.sampled_from([-3, 0, 3]))
def test_random_curves_join_the_draws_and_the_origin(seed, count, shift):
    rng, steps = np.random.default_rng(seed), np.linspace(-4, 4, 33)
    draws, responses = np.sort(rng.normal(shift, size=(3, count))), rng.normal(size=(3, count, 2))
    found = resample(draws, responses, steps)
    for centre, output in np.ndindex(3, 2):
        points = sorted([(0, 0), *zip(draws[centre], responses[centre, :, output], strict=True)])
        expected = np.interp(steps, *np.transpose(points), np.nan, np.nan)
        np.testing.assert_allclose(found[centre, :, output], expected, atol=1e-12)


@pytest.mark.parametrize("tier", [1, 2])
def test_the_size_of_batches_changes_only_the_calls(tier):
    sizes = []

    def f(X):
        sizes.append(len(X))
        return np.sin(X[:, :3] * X[:, 3:6])

    options = {"sigma": 0.3, "tier": tier, "sampling": "random", "samples": 40}
    small = sc.explain(f, np.ones(9), batch_rows=100, **options)
    assert max(sizes) == 1 + 2 * 40
    whole = sc.explain(f, np.ones(9), **options)
    assert max(sizes) == 1 + 9 * 40
    np.testing.assert_allclose(small.values, whole.values, atol=1e-14)
