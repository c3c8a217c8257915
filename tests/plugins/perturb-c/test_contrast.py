from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import spectracage as sc


def contrast(model, x, **options):
    return sc.explain(model, x, "perturb-c.contrast", **options)


def test_a_linear_model_has_its_closed_form(linear):
    references, windows = linear.background[:3], linear.windows(5)
    found = contrast(linear.f, linear.x, references=references, epsilon=5)
    exact = windows / windows.sum(axis=0) * (linear.x - references.mean(axis=0)) @ linear.weights
    np.testing.assert_allclose(found.values, exact, atol=1e-12)
    np.testing.assert_allclose(found.arrays["gap"], 0, atol=1e-12)


def test_it_converges_to_the_integrated_gradient_and_reports_the_gap():
    def f(X):
        return np.exp(X[:, 0]) * X[:, 1]

    options = {"references": [0.0, 0.0], "epsilon": 0.1}
    rough, fine = (contrast(f, [1.0, 1.0], steps=steps, **options) for steps in (1, 50))
    np.testing.assert_allclose(fine.values[:, 0], [1, np.e - 1], rtol=1e-3)
    assert rough.values.sum() == pytest.approx(np.e)
    assert rough.arrays["gap"].item() == pytest.approx(np.e - (np.e - 1) / 2 - np.exp(0.5))


@pytest.mark.parametrize("offered", ["gradients", "linear"])
def test_gradients_give_what_differences_do_from_far_fewer_rows(linear, offered):
    bend = 0.02 * (offered == "gradients")

    def f(X):
        return linear.f(X) + bend * np.square(linear.f(X))

    model = SimpleNamespace(
        predict=f,
        capabilities={offered},
        gradients=lambda X: linear.weights * (1 + 2 * bend * linear.f(X))[:, None],
        linear_map=lambda: (linear.weights, np.zeros(2)),
    )
    fast, slow = (contrast(one, linear.x, references=linear.background[:5]) for one in (model, f))
    np.testing.assert_allclose(fast.values, slow.values, atol=1e-9)
    np.testing.assert_allclose(fast.arrays["error"], slow.arrays["error"], atol=1e-9)
    assert fast.model_rows < slow.model_rows / 4


def test_references_are_the_nearest_rows_across_the_median(linear):
    background = linear.background
    found = contrast(linear.f, linear.x, background=background, references=5)
    outputs, own = linear.f(background), linear.f(linear.x)
    distance = np.linalg.norm((background - linear.x) / background.std(axis=0), axis=1)
    for output, median in enumerate(np.median(outputs, axis=0)):
        across = (outputs[:, output] - median) * (own[output] - median) <= 0
        expected = background[across][np.argsort(distance[across])[:5]]
        np.testing.assert_equal(
            found.arrays["references"][found.arrays["used"][:, output]], expected
        )
        change = own[output] - linear.f(expected)[:, output].mean()
        assert found.values[:, output].sum() == pytest.approx(change)


@pytest.mark.parametrize("threshold", np.linspace(0.02, 0.98, 9))
def test_a_single_step_is_credited_to_its_bin_wherever_it_falls(threshold):
    found = contrast(lambda X: 1.0 * (X[:, 6] > threshold), np.ones(12), references=np.zeros(12))
    assert found.values[5:8].sum() == pytest.approx(1)


def test_named_references_are_matched_by_name(linear):
    table = pd.DataFrame(linear.background[:3]).add_prefix("bin")
    plain = contrast(linear.f, table.iloc[0], references=table[1:].to_numpy())
    found = contrast(linear.f, table.iloc[0], references=table.iloc[1:, ::-1])
    np.testing.assert_allclose(found.values, plain.values)
    with pytest.raises(sc.DataError, match="lack the feature 'bin0'"):
        contrast(linear.f, table.iloc[0], references=table.add_suffix("x"))


def test_a_constant_model_warns(linear):
    with pytest.warns(sc.SpectracageWarning, match="nothing to explain"):
        contrast(lambda X: np.ones(len(X)), linear.x, background=linear.background)


def test_the_risk_of_a_spoilt_spectrum_points_at_the_fault(cage, accepted):
    for x, start, sign in zip(accepted, range(0, 37, 6), [1, -1] * 4, strict=False):
        x = x.copy()
        x[start : start + 3] += sign * 5 * cage.background.std(axis=0)[start : start + 3]
        assert not cage.assess(x).accepted[0]
        assert start <= cage.explain(x, of="risk").values.argmax() < start + 3


def test_patterns_split_a_linear_change_exactly_and_keep_a_spike_in_its_bin(linear):
    x, start = linear.background[0] + 40 * np.eye(20)[7], linear.background[0]
    found = contrast(linear.f, x, background=linear.background, references=start, split="patterns")
    np.testing.assert_allclose(found.values.sum(axis=0), 40 * linear.weights[7])
    np.testing.assert_allclose(found.values[7], 40 * linear.weights[7], rtol=0.02)


def test_a_stair_shares_an_interaction_evenly():
    found = contrast(
        lambda X: X.prod(axis=1),
        [2.0, 3.0],
        background=[[0.0, 0.0]],
        split="patterns",
        refine=False,
    )
    np.testing.assert_allclose(found.values[:, 0], [3, 3])


def test_a_rejection_costs_the_same_few_batches_for_any_number_of_bins(spectra):
    for features in (100, 1000):
        data = spectra(150, features=features)
        cage = sc.Runner("ridge", ["applicability.t2", "applicability.q"], gate=sc.Coverage()).fit(
            data
        )
        found = cage.explain(data.X[0] + np.eye(features)[70], of="risk")
        assert found.model_rows < 1800
        assert found.values[70, 0] > 0.7 * np.abs(found.values).sum()


def test_a_spectrum_that_is_extreme_as_a_whole_gets_no_values_that_cancel(cage, accepted):
    found = cage.explain(3 * accepted[0], of="risk")
    change = (found.prediction - found.arrays["baseline"]).item()
    assert found.values.sum() == pytest.approx(change)
    assert np.abs(found.values).sum() < 1.3 * change


def test_probes_are_counted_in_distribution(cage, accepted):
    small, large = (cage.explain(accepted[0], sigma=0.01, tier=2, span=span) for span in (1, 20))
    assert small.in_distribution == 1
    assert small.in_distribution_up_to == pytest.approx(1)
    assert large.in_distribution < 0.5
    assert 1 < large.in_distribution_up_to < 10
    huge = cage.explain(accepted[0], sigma=10)
    assert huge.in_distribution_up_to == 0
    assert huge.notes[-1].endswith("even the smallest moves often left it.")


@pytest.mark.slow
def test_the_default_explanation_of_a_marginal_rejection_has_converged(shared_data):
    meat = pd.read_csv(shared_data / "meat/tecator.csv")
    X, known = meat.iloc[:, 4:], slice(160)
    cage = sc.Runner({"name": "pls", "components": 10}, gate=sc.Coverage()).fit(
        sc.Dataset(X[known], meat.fat[known], meat["sample"][known])
    )
    x = X[160:].iloc[np.argsort(-cage.assess(X[160:]).risk)[5]]
    usual, fine = (cage.explain(x, of="risk", steps=steps).values[:, 0] for steps in (None, 48))
    assert np.corrcoef(usual, fine)[0, 1] > 0.9


def test_a_saved_cage_explains_spectra_near_the_edge_of_a_steps_domain(spectra, tmp_path):
    data = spectra(150, features=30, outputs=1)
    dark = sc.Dataset(10 ** -(1.5 * data.X), data.y, axis=data.axis, quantity="reflectance")
    runner = sc.Runner(
        "ridge",
        ["applicability.t2", "applicability.q"],
        preprocess=["absorbance"],
        gate=sc.Coverage(),
    )
    runner.fit(dark).save(tmp_path / "dark.cage")
    cage = sc.Cage.load(tmp_path / "dark.cage")
    x = dark.X[np.argsort(cage.assess(dark.X).risk)[0]]
    slopes = cage.explain(x, sigma=x.min())
    assert any("left a step's domain" in note for note in slopes.notes)
    for explainer in ("perturb-c.contrast", "ceteris-paribus"):
        assert np.isfinite(cage.explain(x, explainer).values).all()
    why = cage.explain(x, "perturb-c.contrast")
    assert np.isfinite(cage.model.predict(why.arrays["references"])).all()
    spoilt = x * np.where(np.arange(30) == 12, 3, 1)
    assert cage.explain(spoilt, of="risk").values.argmax() == 12


def test_probes_of_a_background_without_noise_are_in_distribution():
    rng = np.random.default_rng(0)
    background = 100 + rng.normal(size=(200, 3)) @ rng.normal(size=(3, 400))
    x, f = background.mean(axis=0), lambda X: X[:, 0]
    given = {"background": background, "references": background[:3] / 9 + x * 8 / 9, "sigma": 0.1}
    assert contrast(f, x, split="patterns", check_probes=True, **given).in_distribution == 1
    assert sc.explain(f, x, background=background, sigma=1, check_probes=True).in_distribution < 0.1


def test_faint_noise_is_not_blamed_on_a_larger_smooth_bump_beside_it():
    rng, bins = np.random.default_rng(0), np.arange(300)
    bumps = np.exp(-0.5 * ((bins - bins[::6, None]) / 4) ** 2)
    background, noisy = rng.normal(size=(100, len(bumps))) @ bumps, slice(135, 145)
    x = background[0] + 8 * bumps[25]
    x[noisy] += 0.5 * (-1) ** bins[noisy]

    def jaggedness(X):
        return np.square(np.diff(X, 6)).sum(axis=1)

    found = contrast(
        jaggedness, x, background=background, references=background[0], split="patterns"
    )
    assert found.values[noisy].sum() > 0.8 * found.values.sum()
