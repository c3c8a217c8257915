"""The risk, which needs no naming and runs on any array library."""

import pickle

import array_api_strict as xp
import numpy as np
import pytest
import spectracage as sc
from scipy.ndimage import gaussian_filter1d
from spectracage.engine import Rows
from spectracage_diagnosis import Diagnosis, Shaped
from spectracage_diagnosis._arrays import running_sums
from spectracage_diagnosis._banded import Banded
from spectracage_diagnosis._cases import Clinic
from spectracage_diagnosis._examiner import Examiner
from spectracage_diagnosis._faults.local import Spike


def risks(cage, X):
    return cage.assess(X).indicator_values["diagnosis"]


def effects(cage, X, sound):
    error = cage.state("diagnosis")[1]["clinic"].error
    return np.abs((cage.model.predict(X) - cage.model.predict(sound)) / error)[:, 0]


def spoilt(data):
    """Sound rows, and the same rows with each of several faults."""
    X, at, noise = data.X, data.axis, np.random.default_rng(0).normal(size=data.X.shape)
    changed = [X + 0.03 * (at == 1550), X + (at == 1230), X + 0.2 * (at > 1250), X + noise / 20]
    changed += [1.4 * X, X / 1000, np.minimum(X, 1.4), np.roll(X, 2, axis=1), X + np.sin(at / 15)]
    return np.vstack([X, *changed])


@pytest.mark.slow
def test_another_array_library_gives_the_same_risk(mixtures, new, tmp_path):
    sc.Runner("pls", ["diagnosis"], preprocess="snv").fit(mixtures()).save(tmp_path / "a.cage")
    cage = sc.Cage.load(tmp_path / "a.cage")
    (plugin, state), scorer = cage.state("diagnosis"), cage.parts.scorer
    X = spoilt(new)
    rows = Rows(scorer.guarded, xp.asarray(X), projections=scorer.projections)
    found, expected = plugin.risk(state, sc.Batch(rows, scorer.access["diagnosis"])), risks(cage, X)
    assert (expected < 1).any() & (expected >= 2).any()
    np.testing.assert_allclose(np.from_dlpack(found), expected, atol=1e-6)


def test_only_rows_with_an_alarm_are_named_and_the_risk_needs_no_names(cage, new, monkeypatch):
    X, peeled, peel = spoilt(new)[:60], set(), Examiner.peel

    def counted(self, look, rows, found=()):
        peeled.update(() if found else rows.tolist())
        return peel(self, look, rows, found)

    monkeypatch.setattr(Examiner, "peel", counted)
    alone = cage.parts.scorer.read(sc.Dataset(X)).raw[:, 0]
    assert not peeled
    np.testing.assert_array_equal(risks(cage, X), alone)
    assert len(peeled) == np.sum(alone > 1) < 45


@pytest.mark.slow
def test_a_few_faults_among_many_rows_are_judged_and_named_as_they_are_alone(cage, new, mixtures):
    faulty, X = spoilt(new)[::7], mixtures(2500, seed=2).X.copy()
    rows = np.linspace(0, len(X) - 1, len(faulty)).astype(int)
    X[rows] = faulty
    together, alone = cage.assess(X, workers=2), [cage.assess(row) for row in faulty]
    np.testing.assert_allclose(together.risk[rows], [one.risk[0] for one in alone], atol=1e-6)
    names = [one.details["diagnosis"]["fault"][0] for one in alone]
    assert together.details["diagnosis"]["fault"][rows].tolist() == names
    assert [together.codes[row] for row in rows] == [one.codes[0] for one in alone]
    assert len({*names}) > 5


@pytest.mark.slow
@pytest.mark.parametrize("rests_on_naming", [False, True])
def test_names_stand_in_the_diagnosiss_place_and_are_found_once(
    mixtures, new, rests_on_naming, monkeypatch
):
    class Ripple(Shaped):
        cause = "a window"

        def shapes(self, spectra, grid):
            return [np.sin(20 * grid.span)]

    diagnosis = Diagnosis(also=[Ripple()] * rests_on_naming)
    cage = sc.Runner("pls", [diagnosis, "applicability.range"]).fit(mixtures())
    examine, calls = Clinic.examine, []
    monkeypatch.setattr(Clinic, "examine", lambda *given: calls.append(1) or examine(*given))
    verdict = cage.assess(new.X[:3] + np.outer([0, 2, 0], new.axis == 1230))
    assert len(calls) == 1
    assert [*verdict.details] == ["diagnosis", "applicability.range"]
    assert {key: one.tolist() for key, one in verdict.details["diagnosis"].items()} == {
        "fault": ["", "spike", ""]
    }


def test_a_failure_in_naming_costs_one_name_and_no_verdict(cage, new, monkeypatch):
    X, mend = new.X[:5] + (new.axis == 1230), Spike.mend
    X[3] += 4 * (new.axis == 1230)
    expected = cage.assess(X)

    def fussy(self, state, look):
        assert look.X.max() < X[3].max(), "too high"
        return mend(self, state, look)

    monkeypatch.setattr(Spike, "mend", fussy)
    verdict = sc.Cage(pickle.loads(pickle.dumps(cage.parts)), cage.rule).assess(X)  # bound anew
    np.testing.assert_array_equal(verdict.risk, expected.risk)
    assert verdict.details["diagnosis"]["fault"].tolist() == [*["spike"] * 3, "unknown", "spike"]
    assert "too high" in verdict.findings[3][0].sentence


@pytest.mark.parametrize("shape", [(1, 50), (300, 64), (90, 415)])
def test_running_sums_and_banded_products_are_the_plain_ones(shape):
    rng = np.random.default_rng(0)
    X, bands = rng.normal(size=shape), rng.normal(size=(7, shape[1]))
    np.testing.assert_allclose(running_sums(X), X.cumsum(axis=1), atol=1e-12)
    lower = sum(np.diag(band[lag:], -lag) for lag, band in enumerate(bands))
    np.testing.assert_allclose(Banded(bands, symmetric=False).times(X), X @ lower.T, atol=1e-12)
    np.testing.assert_allclose(
        Banded(bands).times(X), X @ (lower + np.tril(lower, -1).T), atol=1e-12
    )


@pytest.mark.slow
@pytest.mark.parametrize(("model", "wrongly"), [("pls", 0.25), ("elm", 0.7)])
def test_a_spike_is_harmful_by_how_far_it_moves_the_prediction(mixtures, model, wrongly):
    """The estimate errs safe, and more so for a model that is not linear."""
    cage = sc.Runner(model, ["diagnosis"]).fit(mixtures())
    x, rng = mixtures(300, seed=1).X, np.random.default_rng(0)
    X = x + np.geomspace(0.03, 3, 300)[:, None] * np.eye(120)[rng.integers(3, 117, 300)]
    effect, harmful = effects(cage, X, x), risks(cage, X) >= 2
    assert min(np.sum(effect > 2), np.sum(effect < 0.2)) >= 15
    assert harmful[effect > 2].all()
    assert harmful[effect < 0.2].mean() < wrongly


@pytest.mark.parametrize("hidden", ["step", "shift", "blur"])
def test_a_harmless_spike_does_not_hide_a_harmful_fault(cage, mixtures, hidden):
    x, sizes = mixtures(100, seed=1).X, np.geomspace(0.003, 1, 100)[:, None]
    before, after = np.hstack([x[:, :1], x[:, :-1]]), np.hstack([x[:, 1:], x[:, -1:]])
    shapes = {"step": np.arange(120) > 50, "shift": after - before, "blur": before + after - 2 * x}
    idle = np.abs(cage.model.predict(x[:1] + np.eye(120)) - cage.model.predict(x[:1])).argmin()
    spiked = x + 2 * np.eye(120)[idle]
    assert np.mean(risks(cage, spiked) < 2) > 0.6
    X = spiked + sizes * shapes[hidden]
    harmful = effects(cage, X, x) > 3
    assert harmful.sum() >= 5
    assert (risks(cage, X[harmful]) >= 2).all()


def test_a_spike_of_three_bins_is_sized_as_by_least_squares(cage, new):
    examiner = cage.state("diagnosis")[1]["clinic"].examiner
    ordinary, (fault, state) = examiner.ordinary, examiner.faults["spike"]
    look = ordinary.look(new.X + np.pad([0.2, 0.5, 0.3], (45, 72)))
    assert (look.squares.argmax(axis=1) == 46).all()
    bins = np.eye(120)[43:50]
    scores, remainder, pull = ordinary.split(bins)
    amounts = np.linalg.solve(remainder @ pull.T + scores @ scores.T, look.pull[:, 43:50].T).T
    found = fault.estimate(state, look, fault.drop(state, look))
    left = ordinary.look(look.X - amounts @ bins).distance
    np.testing.assert_allclose(found.explained, look.distance - left, rtol=1e-6)
    np.testing.assert_allclose(
        np.sqrt(found.effect), effects(cage, new.X + amounts @ bins, new.X), rtol=1e-4
    )


@pytest.mark.slow
@pytest.mark.parametrize(("name", "widest"), [("diesel_bp50", 2), ("forages", 30)])
def test_a_blur_that_moves_the_prediction_is_harmful(shared_data, name, widest):
    """Blurred diesel shows most at its last bins, and blurred forages soon have no detail left."""
    with np.load(shared_data / f"calibration/{name}.npz") as file:
        data, test = sc.Dataset(file["X"], file["y"], axis=file["axis"]), file["fold"] == 0
    cage, x = sc.Runner("auto", ["diagnosis"]).fit(data[~test]), data[test].X
    widths = np.geomspace(0.3, widest, len(x))
    X = np.array([gaussian_filter1d(*one, mode="nearest") for one in zip(x, widths, strict=True)])
    harmful = effects(cage, X, x) > 3
    assert harmful.sum() >= 5
    assert (risks(cage, X[harmful]) >= 2).all()


def test_rows_get_the_same_risk_with_the_usual_sigma_as_with_a_smaller_one(cage, new):
    X = spoilt(new)[:80]
    own = cage.assess(X, sigma=np.tile(cage.sigma / 2, (len(X), 1))).indicator_values["diagnosis"]
    np.testing.assert_allclose(own, risks(cage, X), atol=1e-6)


class Lamp(Shaped):
    cause = "an open lid"

    def shapes(self, spectra, grid):
        return [np.exp(-(((grid.position - 1230) / 10) ** 2))]


class OwnSpike(Spike):
    pass


@pytest.mark.parametrize("fault", [Lamp(), OwnSpike()])
def test_a_fault_of_one_s_own_is_named_as_the_obstacle(fault):
    assert Diagnosis(also=["water-vapour", "co2"]).portable
    assert Diagnosis().obstacle({}) is None
    assert not Diagnosis(also=[fault]).portable
    assert type(fault).__name__.lower() in Diagnosis(also=[fault]).obstacle({}).lower()


def test_an_earlier_state_says_to_fit_again(cage):
    plugin, state = cage.state("diagnosis")
    assert "Fit the cage again" in plugin.obstacle(plugin.migrate(state, 1))


def test_mild_novelty_is_not_harmful(shared_data):
    with np.load(shared_data / "calibration/wheat_kernels.npz") as file:
        data, test = sc.Dataset(file["X"], file["y"], axis=file["axis"]), file["fold"] == 0
    found = risks(sc.Runner("pls", ["diagnosis"]).fit(data[~test]), data[test])
    assert np.mean(found > 1) > 0.2
    assert np.mean(found >= 2) < 0.15
