from itertools import permutations

import numpy as np
import pytest
import spectracage as sc
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats
from scipy.special import logsumexp
from sklearn import metrics
from spectracage._data.metrics import Metric
from spectracage._risk.fusion import Auto, apply_scale, fit_scale
from spectracage_evaluation._means import LogSumExp, PowerMean
from spectracage_evaluation._ranking import spearman

RNG = np.random.default_rng(0)


def fused(state, risks):
    return Auto().fuse(Auto().prepare(state), risks)


def area(order, error, power):
    return np.mean(
        [np.mean(error[order[:k]] ** power) ** (1 / power) for k in range(1, len(order) + 1)]
    )


@pytest.mark.parametrize(("pooling", "power"), [("mean", 1), ("rms", 2)])
def test_cov_opt_equals_pooling_afresh_at_every_coverage(pooling, power):
    risk, error = RNG.random(60), RNG.exponential(size=60)
    got, best, worst = (area(np.argsort(key), error, power) for key in (risk, error, -error))
    assert sc.cov_opt(risk, error, pooling) == pytest.approx(1 - (got - best) / (worst - best))
    assert [sc.cov_opt(sign * error, error, pooling) for sign in (1, -1)] == [1, 0]


def test_tied_risks_score_the_mean_over_all_their_orders():
    error = np.array([0.1, 2, 0.5, 1, 0.3])
    every = [sc.cov_opt(order, error) for order in permutations(range(5))]
    assert sc.cov_opt(np.zeros(5), error) == pytest.approx(np.mean(every))


@given(arrays(int, 20, elements=st.integers(0, 3)), st.permutations(range(20)))
def test_cov_opt_ignores_row_order(risk, order):
    error = np.random.default_rng(1).exponential(size=20)
    assert sc.cov_opt(risk[order], error[order], "rms") == pytest.approx(
        sc.cov_opt(risk, error, "rms")
    )


def test_cov_opt_refuses_nan():
    with pytest.raises(sc.DataError, match="NaN"):
        sc.cov_opt([np.nan, 1], [1, 2])


def test_spearman_agrees_with_scipy():
    a, b = RNG.integers(5, size=50), RNG.random(50)
    assert spearman(a, b) == pytest.approx(stats.spearmanr(a, b).statistic)


def test_the_metrics_agree_with_scikit_learn():
    y, guess = RNG.uniform(1, 2, (2, 8, 3))
    rmse = metrics.root_mean_squared_error
    per_row = {"multioutput": "raw_values"}
    expected = {
        "rmse": rmse(y.T, guess.T, **per_row),
        "mae": metrics.mean_absolute_error(y.T, guess.T, **per_row),
        "rmspe": rmse(np.ones((3, 8)), (guess / y).T, **per_row),
        "scaled-error": rmse((y / y.std(0)).T, (guess / y.std(0)).T, **per_row),
        "sam": np.arccos(metrics.pairwise.cosine_similarity(y, guess).diagonal()),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(Metric.fitted(name, y)(y, guess), values)


@given(arrays(float, 12, elements=st.integers(-50, 50).map(float)))
def test_the_scale_rises_strictly_also_past_its_reference(reference):
    scaled = apply_scale(fit_scale(reference), np.linspace(-500, 500, 201))
    assert (scaled > 0).all()
    assert (np.diff(scaled) > 0).all()


def test_the_scale_is_the_quantile_and_ignores_rounding_noise():
    assert apply_scale(fit_scale(np.arange(1.0, 100)), np.array([25.0])) == pytest.approx(0.25)
    noisy = 3 + 1e-15 * RNG.normal(size=50)
    np.testing.assert_allclose(apply_scale(fit_scale(noisy), noisy), 0.5)


@pytest.mark.parametrize("p", [-3, -1, 0, 1, 3, 50])
def test_power_means_agree_with_scipy(p):
    risks = RNG.uniform(0.01, 3, (20, 4))
    np.testing.assert_allclose(PowerMean(p).fuse({}, risks), stats.pmean(risks, p, axis=1))


def test_logsumexp_agrees_with_scipy():
    risks = RNG.uniform(0.01, 900, (20, 4))
    np.testing.assert_allclose(LogSumExp().fuse({}, risks), logsumexp(risks, axis=1, b=1 / 4))


def fusion(rows, roles=("error", "error", "error", "novelty")):
    rng = np.random.default_rng(rows)
    risks = rng.uniform(0.001, 0.999, (rows, 4))
    error = np.exp(2 * risks[:, 0]) * rng.chisquare(4, rows)
    return sc.FusionContext(risks, error, np.arange(rows), roles)


def test_auto_is_not_dragged_down_by_useless_indicators():
    new, state = fusion(3001), Auto().fit(fusion(1000))
    best, learned, mean = (
        sc.cov_opt(risk, new.error)
        for risk in (new.risks[:, 0], fused(state, new.risks), new.risks.mean(axis=1))
    )
    assert learned > best - 0.015 > mean + 0.03


def test_auto_stays_near_the_plain_mean_with_few_rows():
    few, many = (Auto().fit(fusion(rows, ("error",) * 4))["weights"] for rows in (8, 2000))
    assert few[0] < 0.6 < 0.85 < many[0]


def test_auto_shares_the_weight_of_equals_and_gives_a_constant_none():
    leads = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        size = rng.normal(size=1000)
        risks = stats.norm.cdf((size[:, None] + rng.normal(size=(1000, 2))) / np.sqrt(2))
        risks = np.column_stack([risks, np.full(1000, 0.5 + 1e-9)])
        error = np.exp(size / 2) * np.abs(rng.normal(size=1000))
        context = sc.FusionContext(risks, error, np.arange(1000), ("error",) * 3, "mean")
        weights = Auto().fit(context)["weights"]
        assert weights[2] < 1e-3
        leads.append(abs(weights[0] - weights[1]))
    assert np.median(leads) < 0.25  # picking one would make it 0.5 or more


def test_no_learned_weight_switches_off_the_novelty_veto():
    context = fusion(2000)
    state = Auto().fit(context)
    novel = fused(state, np.array([[0.01, 0.01, 0.01, 1.1]]))
    assert novel > np.quantile(fused(state, context.risks), 0.995)


def test_a_constant_novelty_indicator_vetoes_only_rows_that_differ():
    context = fusion(500)
    context.risks[:, 3] = 0.5
    state = Auto().fit(context)
    assert np.median(fused(state, context.risks)) == pytest.approx(0.5, abs=0.01)
    assert fused(state, np.array([[0.01, 0.01, 0.01, 1.5]])) > 1
