"""Ordinary slips in a notebook, each of which would otherwise give a wrong answer silently."""

import warnings
from types import SimpleNamespace

import attrs
import numpy as np
import pandas as pd
import pytest
import spectracage as sc
from sklearn.linear_model import Ridge

pytestmark = pytest.mark.filterwarnings("error::spectracage.SpectracageWarning")

QUICK = ["applicability.q", "applicability.residual"]
RUNNER = sc.Runner("ridge", QUICK, gate=sc.Coverage())


@pytest.fixture(scope="module")
def tables(spectra):
    def frames(data):
        names = [f"wl_{at:.0f}" for at in data.axis]
        return pd.DataFrame(data.X, columns=names), pd.DataFrame(data.y, columns=["fat", "water"])

    (X, y), (new, truth) = frames(spectra(100)), frames(spectra(300, seed=1))
    return SimpleNamespace(X=X, y=y, new=new, truth=truth, cage=RUNNER.fit(sc.Dataset(X, y)))


class Noise:
    api_version = 1

    def fit(self, context):
        return {}

    def risk(self, state, batch):
        return batch.sigma[:, 0]


def with_noise(data):
    return attrs.evolve(data, sigma=np.abs(data.X) / 50)


def test_rows_without_the_sigma_that_calibration_had_are_refused(spectra, tmp_path):
    new = with_noise(spectra(20, seed=1))
    cage = sc.Runner("ridge", ["adversarial", *QUICK], gate=sc.Coverage()).fit(
        with_noise(spectra(60))
    )
    cage.save(tmp_path / "a.cage")
    for each in (cage, sc.Cage.load(tmp_path / "a.cage")):
        each.assess(new)
        with pytest.raises(sc.DataError, match=r"bring none.*moves adversarial\."):
            each.assess(new.X)


def test_a_sigma_that_calibration_lacked_voids_a_certificate_until_recalibrated(spectra):
    runner, new = (
        sc.Runner("ridge", [Noise()], gate=sc.Coverage()),
        with_noise(spectra(100, seed=1)),
    )
    runner.fit(spectra(60)).assess(new)
    cage = attrs.evolve(runner, gate=sc.Tolerance([2, 2], 0.3)).fit(spectra(200))
    cage.assess(new.X, sigma=cage.sigma)
    with pytest.raises(sc.DataError, match="bring another σ"):
        cage.assess(new)
    cage.recalibrate(new).assess(new)


def test_sigma_is_no_matter_where_no_indicator_reads_it(tables):
    plain, noisy = (tables.cage.assess(tables.new, sigma=sigma) for sigma in (None, 0.5))
    assert (plain.risk == noisy.risk).all()


def test_a_labelled_sigma_is_matched_by_name(tables):
    X, sigma = tables.X, tables.X.abs() / 50
    assert (sc.Dataset(X, sigma=sigma.iloc[:, ::-1]).sigma == sigma.to_numpy()).all()
    assert (sc.Dataset(X, sigma=sigma.iloc[0, ::-1]).sigma == sigma.to_numpy()[0]).all()
    cage = sc.Runner("ridge", [Noise()], gate=sc.Coverage()).fit(
        sc.Dataset(X, tables.y, sigma=sigma)
    )
    verdict = cage.assess(X.iloc[:, ::-1], sigma=sigma.iloc[:, ::-1])
    assert (verdict.indicator_values["noise"] == sigma.to_numpy()[:, 0]).all()
    for pair in (sc.Dataset, cage.assess):
        with pytest.raises(sc.DataError, match="another order"):
            pair(X, sigma=sigma[::-1])


def test_tables_of_different_rows_are_not_paired(tables):
    with pytest.raises(sc.DataError, match="different rows"):
        sc.Dataset(tables.X.drop(index=3), tables.y.drop(index=70))
    assert len(sc.Dataset(tables.X[20:].reset_index(drop=True), tables.y[20:])) == 80


def test_a_target_left_among_the_features_is_refused(tables):
    with pytest.raises(sc.DataError, match="'fat' is also a column of X"):
        RUNNER.fit(sc.Dataset(tables.X.join(tables.y), tables.y.fat))


def test_calibration_with_another_target_is_refused(tables):
    fat = sc.Dataset(tables.X, tables.y.fat)
    with pytest.raises(sc.DataError, match="Expected the targets fat, got water"):
        RUNNER.fit(fat, sc.Dataset(tables.new, tables.truth.water))
    unnamed = sc.Dataset(tables.new, tables.truth.fat.to_numpy())
    assert RUNNER.fit(fat, unnamed).target_names == ("fat",)


def test_calibration_without_targets_is_warned_of(tables):
    data, rows = sc.Dataset(tables.X, tables.y), sc.Dataset(tables.new)
    for fit in (lambda: RUNNER.fit(data, rows), lambda: tables.cage.recalibrate(rows)):
        with pytest.warns(sc.SpectracageWarning, match="have no targets"):
            assert any("have no targets" in note for note in fit().notes)


def test_a_certificate_is_refused_if_only_the_training_rows_have_groups(spectra):
    runner = attrs.evolve(RUNNER, gate=sc.MaxError([1, 1]))
    with pytest.raises(sc.CertificationError, match="held-out rows have none"):
        runner.fit(spectra(repeats=2), spectra(seed=1))
    attrs.evolve(runner, repeats="independent").fit(spectra(repeats=2), spectra(seed=1))


def test_a_model_that_knows_its_columns_lends_them_to_plain_arrays(tables):
    model = Ridge().fit(tables.X, tables.y)
    cage = sc.Runner(model, QUICK, gate=sc.Coverage()).fit(
        sc.Dataset(tables.X.to_numpy(), tables.y)
    )
    verdict = cage.assess(tables.new.iloc[:, ::-1])
    np.testing.assert_allclose(verdict.prediction, model.predict(tables.new))


@pytest.mark.parametrize("other", [np.log, lambda y: y.iloc[:, ::-1]], ids=["unit", "order"])
def test_refits_on_other_targets_than_the_models_are_refused(tables, other):
    runner = sc.Runner(Ridge().fit(tables.X, other(tables.y)), QUICK, gate=sc.Coverage())
    with pytest.raises(sc.ModelError, match="do not describe it"):
        runner.fit(sc.Dataset(tables.X, tables.y))


def test_a_model_trained_further_behind_the_cage_is_caught(tables, tmp_path):
    model, path = Ridge().fit(tables.X, tables.y), tmp_path / "a.cage"
    cage = sc.Runner(model, QUICK, gate=sc.Coverage()).fit(sc.Dataset(tables.X, tables.y))
    cage.save(path)
    loaded = sc.Cage.load(path, model=model)
    model.fit(tables.X, 2 * tables.y)
    for use, argument in (
        (cage.assess, tables.new),
        (loaded.assess, tables.new),
        (cage.recalibrate, sc.Dataset(tables.new, tables.truth)),
        (cage.save, path),
    ):
        with pytest.raises(sc.ModelError, match="changed since the cage was fitted"):
            use(argument)


def test_a_model_that_scales_by_its_batch_is_refused(spectra):
    runner = sc.Runner(lambda X: (X - X.mean(axis=0))[:, [5, 11]], QUICK, gate=sc.Coverage())
    with pytest.raises(sc.ModelError, match="other rows of its batch"):
        runner.fit(spectra(), spectra(seed=1))


def test_a_certificate_needs_no_training_spectra_and_its_rows_shape_nothing(spectra):
    data, rows = spectra(), spectra(400, seed=1)
    runner = sc.Runner(Ridge().fit(data.X, data.y).predict, QUICK, gate=sc.MaxError([1, 1]))
    cage = runner.fit(None, rows)
    tested = cage.rule.tested
    assert cage.certificate.samples == tested.sum() == 200
    moved = attrs.evolve(rows, X=rows.X + 0.002 * tested[:, None] * (-1) ** np.arange(24))
    other = runner.fit(None, moved)
    assert (other.sigma == cage.sigma).all()
    assert (other.assess(data).risk == cage.assess(data).risk).all()


def test_labels_given_later_retire_the_note_that_asks_for_them(spectra):
    with warnings.catch_warnings(action="ignore"):
        cage = sc.Runner(lambda X: X[:, :2], ["applicability.q"], gate=sc.Coverage()).fit(spectra())
    assert "no held-out rows" in " ".join(cage.notes)
    assert "no held-out rows" not in " ".join(cage.recalibrate(spectra(seed=1)).notes)


def test_a_fitted_model_is_not_evaluated_on_its_training_rows(spectra):
    data = spectra()
    with pytest.raises(sc.DataError, match="50 of the 150 rows of data overlap"):
        sc.Runner(lambda X: X[:, :2], QUICK, gate=sc.Coverage()).evaluate(
            data[50:], training=data[:100]
        )


@pytest.mark.parametrize("cell", ["n.d.", pd.NA, None, 1 + 2j])
def test_a_cell_that_is_no_number_rejects_its_row_alone(tables, cell):
    spoilt = tables.new[:3].astype(object)
    spoilt.iloc[1, 0] = cell
    spoilt.iloc[2, 1] = f"\N{NO-BREAK SPACE}{spoilt.iloc[2, 1]}"  # as pasted from a spreadsheet
    verdict = tables.cage.assess(spoilt)
    assert "wl_400 is missing" in verdict.reasons[1]
    np.testing.assert_allclose(verdict.risk[::2], tables.cage.assess(tables.new[:3]).risk[::2])


def test_the_cage_keeps_its_own_axis_and_its_unit(spectra):
    data, axis = spectra(), np.arange(24.0)
    cage = RUNNER.fit(attrs.evolve(data, axis=axis, axis_unit="nm"))
    axis += 1
    assert (cage.axis[0], cage.axis_unit) == (0, "nm")


def test_wrong_arguments_get_our_own_errors(tables, tmp_path):
    cage, data = tables.cage, sc.Dataset(tables.X, tables.y)
    for message, slip in {
        "real numbers only": lambda: cage.assess([[1, 2], [3]]),
        "Expected a Verdict": lambda: cage.monitor().update(tables.new),
        "between 0 and 1": lambda: cage.monitor("1%"),
        "cannot be written": lambda: cage.save(tmp_path),
        "cannot be changed": lambda: cage.recalibrate(metric="rmse"),
        "^data must be a Dataset": lambda: RUNNER.fit(None),
        "^The metric abs": lambda: attrs.evolve(RUNNER, metric=abs).fit(data),
    }.items():
        with pytest.raises(sc.SpectracageError, match=message):
            slip()


def test_a_bare_sigma_beside_reordered_columns_is_refused(tables):
    row, sigma = tables.new.iloc[:1, ::-1], tables.cage.sigma
    for use in (tables.cage.explain, tables.cage.assess):
        with pytest.raises(sc.DataError, match="another order than the cage's"):
            use(row, sigma=sigma)
    bare = tables.cage.explain(row.iloc[:, ::-1], sigma=sigma)
    named = tables.cage.explain(row, sigma=pd.Series(sigma, tables.X.columns)[::-1])
    np.testing.assert_array_equal(bare.values, named.values)
    np.testing.assert_array_equal(tables.cage.explain(row.iloc[:, ::-1], sigma=sigma).sigma, sigma)


@pytest.mark.parametrize(
    ("model", "options", "words"),
    [
        (np.sin, {"seed": -1}, "seed must be a whole number"),
        (lambda X: X[:, :0], {}, "must return shape"),
        (lambda X: {}["oops"], {}, "The model failed on spectra of 2 features: KeyError"),
        (np.sin, {"axis": [900, 902], "fwhm": 0.004}, "in the units of the axis"),
    ],
)
def test_a_slip_in_explaining_is_named(model, options, words):
    with pytest.raises((sc.SpectracageError, sc.SpectracageWarning), match=words):
        sc.explain(model, [0.0, 1.0], sigma=0.1, **options)


def test_a_cage_is_no_model(tables):
    with pytest.raises(sc.ModelError, match="Call its own explain"):
        sc.explain(tables.cage, tables.new.iloc[0], sigma=0.1)


def test_a_summary_points_to_the_notes_that_it_does_not_share():
    found = sc.explain(np.abs, [[0.3], [50.0]], sigma=1)
    assert "rough" in found.each[0].notes[0]
    assert found.notes == ("1 of the 2 spectra have notes of their own, in `each`.",)
