import json
import shlex
import tracemalloc

import attrs
import numpy as np
import pandas as pd
import pytest
import spectracage as sc
from spectracage_cli import main
from spectracage_diagnosis import Diagnosis, Noisy, Shaped, repair
from spectracage_report import write_report


@pytest.fixture(scope="module")
def spoilt(new):
    """Whole, a spike, a gap, a spike with a step, and too large a gap."""
    X, at = np.array(new.X[:5]), new.axis
    X[1] += 1.5 * (at == 1230)
    X[2, 40:52] = np.nan
    X[3] += 2 * (at == 1290) - 0.3 * (at >= 1215)
    X[4, :60] = np.nan
    return X


def test_only_faulty_rows_change_and_both_verdicts_are_kept(cage, new, spoilt):
    given = spoilt.copy()
    done = repair(cage, given)
    np.testing.assert_array_equal(given, spoilt)
    np.testing.assert_array_equal(done.X[[0, 4]], spoilt[[0, 4]])
    np.testing.assert_allclose(done.X[1:4], new.X[1:4], atol=0.012)
    assert [set(name.split("+")) for name in done.fault] == [
        {""},
        {"spike"},
        {"missing"},
        {"spike", "step"},
        {"missing"},
    ]
    np.testing.assert_array_equal(done.position[:3], [np.nan, 1230, 1225])
    np.testing.assert_allclose(
        done.effect[:2], (done.first.prediction - done.verdict.prediction)[:2], atol=1e-9
    )
    table = done.to_frame()
    assert table.code[[1, 2, 4]].tolist() == ["spike", "missing-values", "missing-values"]
    assert table.repaired.tolist() == [False, True, True, True, False]
    assert table.repaired_flags[2] == "mended: 12 missing bins"
    assert "50% of its bins would be guessed, and the limit is 30%" in table.repaired_flags[4]
    assert (
        list(
            json.loads(json.dumps(done.to_records(), allow_nan=False))[0].keys()
            - {"id", "findings"}
            - {*table}
        )
        == []
    )


def test_a_row_is_mended_alike_alone_shuffled_and_from_a_file(cage, new, spoilt, tmp_path):
    whole = repair(cage, spoilt)
    cage.save(tmp_path / "fat.cage")
    loaded = sc.Cage.load(tmp_path / "fat.cage")
    for row in range(4):
        alone = repair(loaded, sc.Dataset(spoilt[[row], ::-1], axis=new.axis[::-1]))
        np.testing.assert_allclose(alone.X[0], whole.X[row], atol=1e-8)
        np.testing.assert_allclose(
            alone.verdict.expected_error[0], whole.verdict.expected_error[row], rtol=1e-5
        )


def test_the_expected_error_grows_by_what_was_guessed(cage, mixtures):
    data = mixtures(300, seed=3)
    hidden = np.ma.masked_where(np.tile(np.abs(data.axis - 1235) < 50, (300, 1)), data.X)
    kept = repair(cage, hidden).mended
    assert kept.mean() > 0.98
    data, done = data[kept], repair(cage, hidden[kept])
    plain, whole = cage.assess(done.X), cage.assess(data)
    added = done.verdict.expected_error**2 - plain.expected_error**2
    assert added.mean() == pytest.approx(
        np.square(plain.prediction - whole.prediction).mean(), rel=0.5
    )
    assert (done.verdict.intervals["upper"] > plain.intervals["upper"]).all()


def test_a_guess_at_all_that_matters_is_not_accepted(cage, new):
    done = repair(cage, np.where(np.abs(new.axis - 1240) < 110, np.nan, new.X), most_missing=0.5)
    assert done.mended.all()
    assert not done.verdict.accepted.any()
    assert "guesswork" in done.verdict.codes


@pytest.mark.parametrize("marker", [np.inf, 1e30, -9999.0])
def test_a_marker_in_one_bin_is_mended(cage, new, marker):
    done = repair(cage, np.where(new.axis == 1230, marker, new.X[0]))
    np.testing.assert_allclose(done.X[0], new.X[0], atol=0.01)


def test_a_foreign_spectrum_is_called_so_and_left_alone(cage, mixtures):
    other = mixtures(10, seed=4, shift=4.0).X + np.linspace(0, 0.4, 120)
    strange = mixtures(10, seed=4).X + np.sin(np.arange(120) / 3) / 5
    gappy = np.where(np.arange(120) % 20 == 3, np.nan, strange)
    done = repair(cage, np.vstack([other, strange, gappy]))
    assert set(done.fault) == {"foreign"}
    assert not (done.mended | done.verdict.accepted).any()


@pytest.mark.slow
def test_no_other_spectrometer_s_corn_is_mended_into_an_accepted_one(shared_data):
    corn = pd.read_csv(shared_data / "corn/corn.csv")
    data, home = sc.Dataset(corn.iloc[:, 6:], corn.protein), (corn.instrument == "m5").to_numpy()
    done = repair(
        sc.Runner("pls", ["diagnosis"], gate=sc.Coverage()).fit(data[home]), data[~home][::4]
    )
    assert np.mean(done.fault == "foreign") > 0.9
    assert not done.verdict.accepted.any()


@pytest.mark.slow
def test_no_other_site_s_soil_is_mended_into_an_accepted_one(shared_data):
    soil = pd.read_csv(shared_data / "soil/soil.csv")
    data, home = sc.Dataset(soil.filter(like="wl_"), soil.clay), (soil.site == "SSP.460").to_numpy()
    cage = sc.Runner(
        {"name": "pls", "components": 12}, ["diagnosis"], preprocess="snv", gate=sc.Coverage()
    ).fit(data[home])
    done = repair(cage, data[~home][::5])
    assert np.mean(done.fault == "foreign") > 0.9
    assert not (done.mended & done.verdict.accepted).any()


def test_a_certificate_does_not_cover_mended_rows(cage, mixtures, spoilt):
    certified = cage.recalibrate(mixtures(300, seed=5), gate=sc.MaxError(0.5))
    assert (
        "the certificate does not cover"
        in repair(certified, spoilt[1]).verdict.flags[0][-1].sentence
    )


def test_a_cage_without_the_indicator_says_what_to_do(mixtures, new):
    with pytest.raises(sc.ConfigError, match="Fit the cage again"):
        repair(sc.Runner("ridge", ["applicability.q"], gate=sc.Coverage()).fit(mixtures()), new)


@pytest.mark.slow
def test_memory_is_linear_in_the_bins(mixtures):
    peaks = []
    for bins in (1000, 4000):
        axis = np.linspace(1000, 1600, bins)
        X = mixtures(1, seed=1, axis=axis, shift=1.0).X.copy()
        X[0, bins // 2 : bins // 2 + bins // 5] = np.nan
        cage = sc.Runner("ridge", ["diagnosis"], gate=sc.Coverage()).fit(mixtures(24, axis=axis))
        tracemalloc.start()
        assert repair(cage, X).fault[0] == "shift+missing"
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 5 * peaks[0]


def test_the_plot_shows_the_spectrum_the_mended_one_and_the_fault(cage, new, spoilt):
    done = repair(cage, sc.Dataset(spoilt, ids=["a", "$b$", "c", "d", "e"]))
    top, below = done.plot(row="$b$").figure.axes
    given, mended = (line.get_ydata()[:-1] for line in top.lines[:2])
    np.testing.assert_allclose([given, mended], [spoilt[1], done.X[1]])
    assert np.nanmax(below.lines[-1].get_ydata()) == pytest.approx(1.5, rel=0.01)
    assert "spike at 1,230 nm" in top.get_title("left")
    for row in (0, 2, 4):
        done.plot(row=row).figure.canvas.draw()


@pytest.mark.slow
def test_the_report_says_what_the_model_is_sensitive_to(cage, new, spoilt, tmp_path):
    data = sc.Dataset(spoilt, axis=new.axis)
    page = write_report(
        tmp_path, title="Fat", cage=cage, data=data, verdict=cage.assess(data)
    ).read_text()
    for words in (
        "This model is most sensitive to",
        "Caught from",
        "What repair would make of one spike",
    ):
        assert words in page


@pytest.mark.slow
def test_the_command_line_and_toml_repair_on_request(
    cage, mixtures, spoilt, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    data = mixtures()
    names = [f"{at:g}" for at in data.axis]
    pd.DataFrame(data.X, columns=names).assign(fat=data.y[:, 0]).to_csv("train.csv", index=False)
    pd.DataFrame(spoilt, columns=names).to_csv("new.csv", index=False)
    cage.save("fat.cage")
    assert main(shlex.split("assess fat.cage new.csv --out plain.csv")) == 0
    assert "repaired" not in pd.read_csv("plain.csv")
    assert main(shlex.split("assess fat.cage new.csv --repair --out mended.csv")) == 0
    table = pd.read_csv("mended.csv")
    assert table.fault[[1, 2]].tolist() == ["spike", "missing"]
    np.testing.assert_allclose(
        table.repaired_prediction_fat, repair(cage, spoilt).verdict.prediction[:, 0], atol=1e-3
    )
    assert "Could not mend 1 row (1 missing)" in capsys.readouterr().out

    toml = 'model = "pls"\nindicators = ["diagnosis"]\n[data]\npath = "train.csv"\ntarget = "fat"\n'
    (tmp_path / "run.toml").write_text(toml + '[assess]\npath = "new.csv"\nrepair = true\n')
    assert main(["run", "run.toml", "--out", "study"]) == 0
    assert pd.read_csv("study/verdicts.csv").repaired.tolist() == table.repaired.tolist()


def test_what_is_no_spectrum_is_left_alone(cage, new):
    x = new.X[0]
    done = repair(cage, [np.nan * x, 0 * x, 1e-30 * x, 1000 * x, -x])
    assert done.fault.tolist() == ["missing", "dead", "dead", "foreign", "foreign"]
    assert not (done.mended | done.verdict.accepted).any()
    assert len(repair(cage, new.X[:0]).to_frame()) == 0


def test_a_bin_without_an_error_bar_is_missing(cage, new):
    sigma = np.tile(cage.sigma, (2, 1))
    sigma[0, 46], sigma[1, 7] = np.inf, np.nan
    done = repair(cage, new.X[:2] + 5 * ~np.isfinite(sigma), sigma=sigma)
    assert done.fault.tolist() == ["missing"] * 2
    assert done.verdict.judged.all()
    np.testing.assert_allclose(done.X, new.X[:2], atol=0.01)


def sloping(amounts, seed):
    """Simulated: the analyte absorbs as a smooth slope, and an interferent as a bow."""
    rng, at = np.random.default_rng(seed), np.linspace(-1, 1, 80)
    parts = [(1 + at) / 2, 1 - at**2, np.exp(-((at / 0.1) ** 2))]
    return sc.Dataset(rng.normal(amounts @ parts, 0.01), amounts[:, 0], axis=1500 + 400 * at)


@pytest.mark.parametrize("part", [0, 1])
def test_a_sound_sample_of_unusual_composition_is_not_mended(part):
    amounts = np.random.default_rng(0).normal(1, 0.1, (170, 3))
    amounts[150:, part] = 1 + np.linspace(0.5, 0.7 if part else 1.8, 20)
    data = sloping(amounts, 1)
    done = repair(sc.Runner("pls", ["diagnosis"], gate=sc.Screen()).fit(data[:150]), data[150:])
    assert not done.mended.any()
    assert np.abs(done.verdict.prediction - data.y[150:]).max() < 0.05
    notes = [found[-1].sentence for found in done.verdict.findings if found]
    assert any("unusual composition" in note for note in notes)


def test_a_faint_fault_s_effect_is_part_of_the_expected_error(mixtures):
    cage = sc.Runner("pls", ["diagnosis"], gate=sc.Screen()).fit(mixtures())
    new = mixtures(100, seed=1)
    faint, plain = (repair(cage, new.X + size * (new.axis == 1230)) for size in (0.02, 0.5))
    shares = []
    for done in (faint, plain):
        added = done.verdict.expected_error**2 - cage.assess(done.X).expected_error ** 2
        shares.append(np.median(added[done.mended] / done.effect[done.mended] ** 2))
    assert shares[0] > 0.08
    assert shares[1] < 0.01


def test_a_plain_fault_is_mended_and_accepted_however_far_it_moves_the_prediction(cage, new):
    sound = cage.assess(new).accepted
    done = repair(cage, new.X + 50 * (new.axis == 1230))
    assert np.abs(done.effect).min() > 100 * cage.held_out_error[0]
    assert done.verdict.accepted[sound].mean() > 0.8


def test_a_mend_that_is_not_needed_never_costs_an_accepted_row(mixtures):
    """A harmless spike lifts each prediction over a bound, and the mend would take it back."""
    data, x = mixtures(), mixtures(1, seed=1).X
    plain = sc.Runner("pls", ["diagnosis"], gate=sc.Coverage(0.99)).fit(data)
    spiked = x + 0.02 * (data.axis == 1230)
    done = repair(plain, spiked)
    assert done.mended[0]
    between = (done.first.prediction + done.verdict.prediction).item() / 2
    floor = {"name": "applicability.bounds", "outputs": [between, 100]}
    cage = sc.Runner("pls", ["diagnosis", floor], gate=sc.Coverage(0.99)).fit(data)
    done = repair(cage, spiked)
    assert done.first.accepted[0]
    assert done.verdict.accepted[0]
    assert not done.mended[0]


def test_the_words_and_the_mend_agree(mixtures):
    """An ordinary offset varies widely here, so it is in doubt which side of an edge has moved."""
    blocks, rng = np.repeat(["NIRSpec", "MIRI"], [90, 30]), np.random.default_rng(0)
    data = mixtures(190, blocks=blocks)
    data = attrs.evolve(data, X=data.X + rng.normal(0, 0.2, (190, 1)))
    cage, new = sc.Runner("pls", ["diagnosis"], gate=sc.Coverage()).fit(data[:160]), data.X[160:]
    faults = {
        "offset": new + 0.1 * (blocks == "MIRI"),
        "step": new + 0.1 * (data.axis >= 1215),
        "spike": new + 0.5 * (data.axis == 1230),
        "baseline": new + np.linspace(-1, 1, 120) ** 2,
    }
    for name, X in faults.items():
        done = repair(cage, X)
        rows = np.flatnonzero(done.fault == name)
        assert len(rows) > 25
        for row in rows:
            said, change = done.first.findings[row][0].fields, X[row] - done.X[row]
            if len(said["faults"]) > 1:
                continue
            assert said["size"] == pytest.approx(np.abs(change).max())
            if name == "offset":
                expected = said["amount"] * (blocks == said["block"])
                np.testing.assert_allclose(change, expected, atol=1e-12)
            if name == "step":
                assert said["rise"] == pytest.approx(change[-1] - change[0])
                moved = {"above": [False, True], "below": [True, False]}
                assert (change[[0, -1]] != 0).tolist() == moved.get(said["side"], [True, True])
            if name == "spike":
                assert said["at"] == data.axis[np.abs(change).argmax()] == done.position[row]


class Ripple(Shaped):
    cause = "a test"

    def shapes(self, spectra, grid):
        return [np.sin(np.arange(len(grid)) / 2)]


class Anything(Noisy):
    cause = "a test"

    def where(self, grid):
        return np.ones(len(grid), dtype=bool)


@pytest.mark.slow
@pytest.mark.parametrize("further", [Ripple(), Anything(), {"name": "baseline", "degree": 10}])
def test_a_further_fault_lets_in_nothing_that_was_rejected_without_it(mixtures, new, further):
    bins = np.arange(120)
    wavy = np.polynomial.legendre.legval(bins / 59.5 - 1, [0] * 10 + [0.03])
    X = np.vstack([new.X + np.sin(bins / 2) / 30, new.X + wavy, new.X + np.sin(bins / 3) / 20])
    data = mixtures()  # with noisy lab values, so that a named fault would count as harmless
    data = attrs.evolve(data, y=np.random.default_rng(0).normal(data.y, 0.5))
    without, cage = (
        sc.Runner({"name": "pls", "components": 6}, [Diagnosis(also=also)], gate=sc.Screen()).fit(
            data
        )
        for also in ([], [further])
    )
    foreign = without.assess(X).details["diagnosis"]["fault"] == "foreign"
    assert foreign.sum() >= 40
    done = repair(cage, X)
    assert (done.first.indicator_values["diagnosis"][foreign] >= 2).all()
    assert not done.first.accepted[foreign].any()
    assert not done.verdict.accepted[40:].any()


@pytest.mark.slow
@pytest.mark.parametrize("indicator", ["diagnosis", "diagnosis.quick"])
def test_missing_bins_do_not_get_a_foreign_spectrum_accepted(mixtures, indicator):
    cage = sc.Runner("pls", [indicator], gate=sc.Screen()).fit(mixtures())
    other = mixtures(20, seed=4).X + np.sin(np.arange(120) / 3) / 20
    gaps = np.random.default_rng(0).random(other.shape) < np.linspace(0, 0.8, 20)[:, None]
    assert not repair(cage, np.where(gaps, np.nan, other), most_missing=0.9).verdict.accepted.any()


def stars(velocities, seed, width):
    """Simulated: 60 absorption lines on 250 bins. Velocities and the width are in bins."""
    rng, axis = np.random.default_rng(0), np.arange(250.0)
    centres, depths = rng.uniform(0, 250, (60, 1)), rng.lognormal(-1.5, 0.9, 60)
    responses = rng.normal([[0.3], [0], [0]], 0.15, (3, 60))
    labels = (rng := np.random.default_rng(seed)).normal(size=(len(velocities), 3))
    profiles = np.exp(
        -np.minimum((axis - centres - velocities[:, None, None]) ** 2 / width**2, 60) / 2
    )
    X = np.exp(-((depths * np.exp(labels @ responses))[:, None] @ profiles)[:, 0])
    return sc.Dataset(rng.normal(X, 0.005), labels[:, 0], axis=axis, axis_unit="Å")


def test_a_shift_of_lines_one_bin_wide_is_named_and_mended():
    cage = sc.Runner("pls", ["diagnosis"], gate=sc.Screen()).fit(stars(np.zeros(200), 1, 0.9))
    clean, shifted = (stars(np.full(30, by), 2, 0.9) for by in (0, 0.5))
    done = repair(cage, shifted)
    assert np.mean(done.fault == "shift") > 0.9
    errors = [np.linalg.norm(cage.model.predict(X) - clean.y) for X in (clean.X, done.X)]
    assert errors[1] < 1.4 * errors[0]


@pytest.mark.slow
def test_a_harmful_shift_is_caught_among_stars_that_all_move_a_little():
    moving = np.random.default_rng(3).normal(0, 0.6, 500)
    cage = sc.Runner("pls", ["diagnosis"], gate=sc.Screen()).fit(stars(moving[:300], 1, 3))
    assert cage.assess(stars(moving[300:], 2, 3)).accepted.mean() > 0.94
    shifted = stars(np.linspace(1.5, 2.7, 200), 4, 3)
    verdict = cage.assess(shifted)
    harmful = np.abs(verdict.prediction - shifted.y)[:, 0] > 3 * cage.held_out_error[0]
    assert harmful.sum() > 20
    assert verdict.accepted[harmful].mean() <= 0.05
