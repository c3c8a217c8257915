"""The way from spectra to a decision gives the same on NumPy and on any other array library."""

import array_api_strict as xp
import attrs
import numpy as np
import pytest
import spectracage as sc
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from spectracage._assess.judging import judge
from spectracage._contracts.rows import Rows
from spectracage.numerics import interpolate, namespace, normal_quantile


@given(st.lists(st.integers(1, 70), min_size=1, max_size=4), st.integers(0, 99))
def test_interpolation_is_numpys_on_any_library(sizes, seed):
    rng = np.random.default_rng(seed)
    knots = [np.sort(rng.normal(size=size)) for size in sizes]
    levels = [rng.random(size) for size in sizes]
    values = np.vstack([2 * rng.normal(size=(30, len(sizes))), [one[-1] for one in knots]])
    found = np.from_dlpack(interpolate(xp.asarray(values), knots, levels))
    expected = [*map(np.interp, values.T, knots, levels)]
    np.testing.assert_allclose(found.T, expected, atol=1e-9)


def test_the_normal_quantile_has_six_digits():
    probability = np.linspace(1e-6, 1 - 1e-6, 1001)
    np.testing.assert_allclose(normal_quantile(probability), stats.norm.ppf(probability), atol=6e-6)


@attrs.frozen
class Linear:
    capabilities = frozenset({"portable"})

    def predict(self, X):
        return X @ namespace(X).asarray(np.array([[1.0], [0], [0]]))


@attrs.frozen
class Feature(sc.Indicator):
    """The risk is feature 1, and the expected error is feature 2."""

    portable = True
    role: str = "novelty"

    def fit(self, context):
        return {}

    def risk(self, state, batch):
        return batch.X[:, 1]

    def details(self, state, batch):
        error, value = batch.X[:, 2:], batch.prediction
        return sc.Details(
            error_variance=error**2,
            added_variance=error**2 / 100,
            lower=value - error,
            upper=value + error,
            fallback=value + 1,
            fallback_error=0 * error + 0.5,
        )


def rows(count, seed):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.normal(size=count), rng.random(count), rng.uniform(0.9, 1.1, count)])
    return sc.Dataset(X, X[:, 0] + rng.normal(size=count))


@pytest.fixture(scope="module")
def cage():
    runner = sc.Runner(Linear(), [Feature()], gate=sc.Routine(), repeats="independent")
    return runner.fit(rows(50, 0), rows(400, 1))


#: Ordinary; mildly novel; grossly novel; likely to err; novel and likely to err.
NEW = np.array([[0, 0.5, 1], [0, 1.3, 1], [0, 9, 1], [0, 0.5, 3], [0, 1.3, 3]], dtype=float)


def test_routine_rejects_gross_novelty_and_large_errors_and_nothing_for_a_quota(cage):
    assert cage.assess(rows(500, 2)).accepted.all()
    verdict = cage.assess(NEW)
    assert verdict.codes == ("accepted", "accepted", "novel", "high-risk", "novel")
    assert (verdict.accepted == (verdict.risk <= cage.threshold)).all()
    lenient = cage.recalibrate(gate={"name": "routine", "worst": 4})
    assert lenient.assess(NEW).accepted.tolist() == [True, True, False, True, True]


def test_a_gate_of_ones_own_can_limit_the_expected_error(cage):
    class Strict(sc.Gate):
        def __init__(self, worst):
            self.worst = worst

        def open(self, design, test, metric):
            return 2.0, None

    for worst, accepted in ((2, False), (4, True)):
        assert cage.recalibrate(gate=Strict(worst)).assess(NEW[3]).accepted[0] == accepted


def test_a_gate_need_not_know_of_worst(cage):
    class Plain:
        api_version, certifies, screens = 1, False, False

        def samples_needed(self, pooling):
            return 1

        def open(self, design, test, metric):
            return 1.5, None

    parts, rule = cage.parts, attrs.evolve(cage.rule, gate=Plain(), threshold=1.5)
    assert sc.Cage(parts, rule).assess(NEW[[0, 3]]).accepted.all()


def test_mild_novelty_is_flagged_and_widens_the_expected_error(cage):
    verdict = cage.assess(NEW[:2])
    assert [[flag.code for flag in flags] for flags in verdict.flags] == [[], ["unusual"]]
    more = (verdict.indicator_risks["feature"][1] - 1) * cage.held_out_error**2
    np.testing.assert_allclose(np.diff(verdict.expected_error**2, axis=0)[0], more)


def test_the_defaults_are_auto_behind_routine_with_no_constant_indicator(spectra):
    assert (sc.Runner().model, sc.Runner().gate) == ("auto", sc.Routine(2))
    cage = sc.Runner("ridge").fit(spectra(60))
    assert "adversarial" not in cage.indicators
    assert "adversarial" not in " ".join(cage.notes)
    assert "adversarial" in sc.Runner("ridge", ["fast", "adversarial"]).fit(spectra(60)).indicators


def test_an_interval_does_not_stay_narrow_beside_a_huge_expected_error(spectra):
    cage, X = sc.Runner("auto", ["second-opinion", "uq-cqr"]).fit(spectra(60)), spectra(5, seed=1).X
    verdict = cage.assess(X + 2 * (np.arange(24) % 5 == 0))
    assert (verdict.expected_error > 4 * cage.held_out_error).any()
    reach = (verdict.intervals["upper"] - verdict.intervals["lower"]) / 2
    assert (reach > verdict.expected_error - cage.held_out_error).all()


def test_only_a_sound_spectrum_that_is_rejected_gets_a_fallback(cage):
    verdict = cage.assess(NEW)
    np.testing.assert_array_equal(verdict.fallback[:, 0], [np.nan, np.nan, np.nan, 1, np.nan])
    table = verdict.to_frame()
    assert table.loc[3, ["prediction_y", "fallback_y"]].tolist() == [0, 1]
    assert table.loc[3, "fallback_error_y"] == pytest.approx(np.hypot(0.5, 0.3))  # and the added


@pytest.mark.parametrize("gate", [sc.Routine(), sc.Coverage(0.8), sc.Screen(0.02)], ids=str)
def test_the_decision_is_the_same_on_another_array_library(cage, gate):
    cage, X = cage.recalibrate(gate=gate), np.vstack([NEW, rows(50, 3).X])
    readings = cage.parts.scorer.score(Rows(cage.parts.guarded, xp.asarray(X)))
    found, verdict = judge(cage.rule, readings, cage.held_out_error), cage.assess(X)
    np.testing.assert_allclose(np.from_dlpack(found.risk), verdict.risk)
    np.testing.assert_array_equal(np.from_dlpack(found.accepted), verdict.accepted)
    upper = found.details["feature"]["upper"]
    np.testing.assert_allclose(np.from_dlpack(upper), verdict.intervals["upper"])
