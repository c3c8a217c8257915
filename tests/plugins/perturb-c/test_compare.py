import numpy as np
import pandas as pd
import pytest
import spectracage as sc
import spectracage_perturb_c as pc
from sklearn.linear_model import LinearRegression


class Guess:
    """Random values, after probes far from any spectrum."""

    api_version = 1

    def explain(self, model, query):
        outputs = model.predict(query.x + 100 * query.rng.normal(size=(500, len(query.x))))
        return sc.Explanation(query.rng.normal(size=(len(query.x), outputs.shape[1])))


def test_a_true_explainer_is_told_from_a_guess(linear):
    explainers = {"true": {"name": "perturb-c", "epsilon": 0.1}, "guess": Guess()}
    given = {"sigma": linear.sigma, "background": linear.background, "bands": [(2, 5)]}
    found = pc.compare(linear.f, linear.background[:2], explainers, output=1, **given)
    true, guess = found.scores["true"], found.scores["guess"]
    assert (true["model_rows"], guess["model_rows"]) == (81, 500)
    assert (true["in_distribution"], guess["in_distribution"]) == (1, 0)
    assert true["distance"] < 1 < 10 < guess["distance"]
    assert (true["stability"], true["faithful_to_noise"]) == pytest.approx((1, 1))
    assert max(guess["stability"], guess["faithful_to_noise"]) < 0.6
    positive = np.maximum(linear.weights[:, 1] * linear.sigma, 0)
    assert true["in_bands"] == pytest.approx(positive[2:6].sum() / positive.sum())
    assert found.to_frame().index.tolist() == ["true", "guess"]
    assert "bands cover 20%" in found.summary()


def test_through_a_cage_the_share_is_the_cages(cage, accepted):
    found = pc.compare(cage, accepted[0], ["ceteris-paribus"], output=0, seeds=1)
    share = cage.explain(accepted[0], "ceteris-paribus").in_distribution
    assert found.scores["ceteris-paribus"]["in_distribution"] == pytest.approx(share, abs=0.005)


def test_the_probes_of_a_torch_module_are_watched_too(linear):
    torch = pytest.importorskip("torch")
    given = {"sigma": linear.sigma, "background": linear.background, "seeds": 1}
    found = pc.compare(torch.nn.Linear(20, 1), linear.x, ["perturb-c"], **given)
    assert 0 < found.scores["perturb-c"]["distance"] < 2


def test_without_a_background_its_scores_are_left_out(linear):
    found = pc.compare(linear.f, linear.x, ["perturb-c"], output=0, sigma=1)
    assert "in_distribution" not in found.scores["perturb-c"]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"output": None}, "Choose one with `output`: y0, y1"),
        ({"bands": [(100, 200)]}, "cover no bin: the axis runs from"),
        ({"bands": [True, False]}, "boolean mask of 20"),
        ({"seeds": 0}, "seeds must be"),
        ({"explainers": []}, "at least one"),
    ],
)
def test_bad_input_is_named(linear, given, words):
    with pytest.raises(sc.SpectracageError, match=words):
        pc.compare(linear.f, linear.x, **{"output": 0, "sigma": 1} | given)


def test_named_columns_reach_the_model_in_its_own_order(linear):
    table = pd.DataFrame(linear.background).add_prefix("bin ")
    model, x = LinearRegression().fit(table, table["bin 3"]), table.iloc[0]
    bands = pd.Series(np.arange(20) == 3, table.columns)
    found = pc.compare(model, x[::-1], pc.PerturbC(epsilon=0.1), sigma=1, bands=bands, seeds=1)
    values = found.explanations["PerturbC"][0].values[::-1, 0]
    np.testing.assert_allclose(values, np.eye(20)[3], atol=1e-9)
    assert found.scores["PerturbC"]["in_bands"] == pytest.approx(1)
