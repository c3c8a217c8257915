"""Promises that all the built-in indicators keep together."""

import io
import zipfile

import attrs
import numpy as np
import pytest
import spectracage as sc
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from spectracage.numerics import PCA

NOISE = 0.01
BEYOND = [
    "applicability.knn",
    "applicability.residual",
    {"name": "applicability.forest", "trees": 5},
]
BUILT_IN = ["standard", {"name": "ood-iforest", "trees": 20}, "ensemble", "apm", *BEYOND]


def every(model):
    return [one for one in BUILT_IN if (one, model) != ("apm", "ridge")]


def mixtures(rows, features, seed, bands=8, noise=NOISE):
    rng = np.random.default_rng(seed)
    amounts = rng.uniform(0, 1, (rows, bands))
    patterns = np.random.default_rng(0).normal(size=(bands, features))
    X = amounts @ patterns + rng.normal(0, noise, (rows, features))
    y = 5 + amounts[:, :2] + 0.3 * amounts[:, 1:3] ** 2 + rng.normal(0, 0.05, (rows, 2))
    return sc.Dataset(X, y, ids=[f"secret-{row}" for row in range(rows)])


def arrays_in(path):
    with zipfile.ZipFile(path) as file:
        blobs = {name: file.read(name) for name in file.namelist()}
    arrays = [np.load(io.BytesIO(blob)) for name, blob in blobs.items() if name.endswith(".npy")]
    return arrays, b"".join(blobs.values())


def recovered(arrays, X):
    """How many rows of X come back to within their noise, by any of three routes.

    The routes know more than an attacker would: they use X to set scales and to see what fits.
    """
    pca, found = PCA.fit(X, 8, standardise=True), np.zeros(len(X), dtype=bool)
    scores, scatter = pca.scores(X), NOISE * np.sqrt(X.shape[1])
    for table in (one for array in arrays if array.ndim == 2 for one in (array, array.T)):
        if table.dtype.kind != "f" or len(table) < 2 or not np.isfinite(table).all():
            continue
        if table.shape[1] == X.shape[1]:
            found |= cdist(X, table).min(axis=1) < 2 * scatter  # the spectra themselves
            if len(table) < X.shape[1] / 2:  # or vectors whose span holds their very noise
                for rows in (X - pca.mean, (X - pca.mean) / pca.scale):
                    fitted = np.linalg.lstsq(table.T, rows.T)[0].T @ table
                    found |= np.linalg.norm(fitted - rows, axis=1) < scatter / 10
        elif table.shape[1] >= 8 and table[:, :8].std(axis=0).all():  # or scores, however scaled
            codes = table[:, :8] / table[:, :8].std(axis=0, ddof=1) * scores.std(axis=0, ddof=1)
            found |= cdist(scores, codes).min(axis=1) < 2 * scatter
    return int(found.sum())


@pytest.mark.slow
@pytest.mark.parametrize("model", ["pls", "ridge", {"name": "elm", "units": 50}], ids=str)
def test_a_file_gives_no_row_away_and_the_same_verdicts(model, tmp_path):
    data, new = mixtures(90, 400, 0), mixtures(40, 400, 1)
    cage = sc.Runner(model, every(model), gate=sc.Coverage()).fit(data)
    cage.save(tmp_path / "cage")
    arrays, everything = arrays_in(tmp_path / "cage")
    assert recovered(arrays, data.X) == 0
    assert b"secret" not in everything
    assert "secret".encode("utf-32-le") not in everything
    numbers = np.concatenate([one.ravel() for one in arrays if one.dtype.kind == "f"])
    assert not np.isin(data.y, numbers).any()

    before, after = cage.assess(new.X), sc.Cage.load(tmp_path / "cage").assess(new.X)
    assert_array_equal(after.risk, before.risk)
    assert_array_equal(after.expected_error, before.expected_error)
    assert after.influential_rows is None


def test_kept_rows_are_named_and_can_be_recovered(tmp_path):
    data, new = mixtures(90, 400, 0), mixtures(5, 400, 1).X
    cage = sc.Runner("ridge", ["influence"], gate=sc.Coverage()).fit(data)
    cage.save(tmp_path / "cage", keep_rows=True)
    named = sc.Cage.load(tmp_path / "cage").assess(new).influential_rows
    assert_array_equal(named, cage.assess(new).influential_rows)
    assert set(named.ravel()) <= set(data.ids)
    arrays, _ = arrays_in(tmp_path / "cage")
    assert recovered([one for one in arrays if not np.isin(data.X[0, 0], one)], data.X) == 90


def test_the_search_for_rows_finds_them_in_scaled_scores():
    X = mixtures(90, 400, 0).X
    scores = PCA.fit(X, 20, standardise=True).scores(X)[::-1] * np.geomspace(1, 0.01, 20)
    assert recovered([scores], X) == 90


@pytest.mark.slow
@pytest.mark.parametrize("noise", [0.05, 1.0])
@pytest.mark.parametrize("model", ["pls", "ridge"])
def test_wide_noisy_training_rows_do_not_look_foreign(model, noise):
    data, new = (mixtures(100, 2000, seed, 3, noise) for seed in (0, 1))
    spec = {"name": "pls", "components": 10} if model == "pls" else model
    cage = sc.Runner(spec, every(model), gate=sc.Coverage()).fit(data)
    own, other = cage.assess(data), cage.assess(new)
    assert own.accepted.mean() > 0.6
    # The second opinion sees that the model has fitted these rows' noise, and expects more.
    expected = [np.median(one.indicator_values["second-opinion"]) for one in (own, other)]
    assert expected[0] < 1.25 * expected[1]
    assert cage.recalibrate(gate=sc.Routine()).assess(data).accepted.mean() > 0.85
    for name in own.indicator_risks.keys() - {"second-opinion"}:
        risks = own.indicator_risks[name]
        assert np.mean(risks > 0.9) < np.mean(other.indicator_risks[name] > 0.9) + 0.3, name


def test_indicators_do_not_hang_on_the_seed_or_the_order_of_rows():
    data, held, new = (mixtures(120, 30, seed) for seed in range(3))
    shuffled = data[np.random.default_rng(0).permutation(len(data))]
    runner = sc.Runner("pls", BUILT_IN, gate=sc.Coverage())
    first = runner.fit(data, held).assess(new.X)
    second = attrs.evolve(runner, seed=1).fit(shuffled, held).assess(new.X)
    for name, values in first.indicator_values.items():
        assert_allclose(second.indicator_values[name], values, rtol=1e-4, err_msg=name)


@pytest.mark.slow
def test_no_indicator_that_scores_a_held_out_row_knows_its_label():
    data = mixtures(240, 30, 1)  # enough for the folds to share their work
    y = data.y.copy()
    y[0] += 0.3
    runner = sc.Runner("ridge", keep_bad_rows=True)
    before, after = (runner.fit(one).parts.reference.raw for one in (data, attrs.evolve(data, y=y)))
    assert_array_equal(before[0], after[0])
    assert (before != after).any(axis=1).mean() == pytest.approx(0.8)
