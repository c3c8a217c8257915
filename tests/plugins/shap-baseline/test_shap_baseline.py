import numpy as np
import pytest
import spectracage as sc
from spectracage.testing import check_explainer

ALGORITHMS = ["permutation", "kernel"]


def test_conforms():
    check_explainer({"name": "shap-baseline", "rows": 5})


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("unit", [1, 1e-12])
def test_a_linear_model_is_exact_in_every_bin_and_any_unit(algorithm, unit):
    rng = np.random.default_rng(0)
    weights, X = rng.normal(size=(25, 2)), unit * rng.normal(size=(9, 25))
    options = {"background": X[1:], "algorithm": algorithm}
    found = sc.explain(lambda X: X @ weights / unit, X[0], "shap-baseline", **options)
    exact = weights * (X[0] - X[1:].mean(axis=0))[:, None] / unit
    np.testing.assert_allclose(found.values, exact, atol=1e-8)
    np.testing.assert_allclose(
        found.values.sum(axis=0) + found.arrays["baseline"], found.prediction
    )


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_the_seed_decides_and_the_global_generator_is_left_alone(algorithm):
    X = np.random.default_rng(0).normal(size=(4, 14))
    options = {"background": X[1:], "algorithm": algorithm, "samples": 60}
    before = np.random.get_state()  # noqa: NPY002
    first, again, other = (
        sc.explain(lambda X: X.max(axis=1), X[0], "shap-baseline", seed=seed, **options).values
        for seed in (1, 1, 2)
    )
    np.testing.assert_equal(np.random.get_state(), before)  # noqa: NPY002
    np.testing.assert_equal(first, again)
    assert not np.allclose(first, other)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"background": None}, "Give background"),
        ({"algorithm": "tree"}, "algorithm"),
        ({"samples": 10}, "takes 10001 samples"),
        ({"algorithm": "kernel"}, "memory budget"),
    ],
)
def test_bad_input_is_named(given, words):
    given = {"background": np.eye(100, 5000)} | given
    with pytest.raises(sc.SpectracageError, match=words):
        sc.explain(lambda X: X[:, 0], np.ones(5000), "shap-baseline", **given)
