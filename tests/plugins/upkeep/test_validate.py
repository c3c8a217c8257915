import hashlib

import attrs
import numpy as np
import pytest
import spectracage as sc
from scipy import stats
from sklearn.metrics import r2_score
from spectracage_upkeep import validate


def test_the_figures_and_tests_are_those_of_scipy(lab):
    data = lab.measure(60, 1, gain=1.02)
    result, y = validate(lab.cage, data), data.y[:, 0]
    predicted = result.verdict.prediction[:, 0]
    line, (row,) = stats.linregress(predicted, y), result.figures["all"]
    sep = np.std(predicted - y, ddof=1)
    got = np.ravel([result.bias, result.sep, result.slope, result.r2, result.rpd])
    wanted = np.mean(predicted - y), sep, line.slope, r2_score(y, predicted), y.std(ddof=1) / sep
    np.testing.assert_allclose(got, wanted)
    assert row.bias_p == pytest.approx(stats.ttest_rel(predicted, y).pvalue)
    assert row.slope_p == pytest.approx(2 * stats.t.sf(abs(line.slope - 1) / line.stderr, 58))
    assert result.to_frame().samples.tolist() == [60, (n := result.verdict.accepted.sum()), 60 - n]


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        (lambda y: y, "nothing"),
        (lambda y: y + 0.5, "correct-bias"),
        (lambda y: 1.3 * y, "update"),
        (lambda y: y[::-1], "refit"),
    ],
)
def test_the_advice_fits_what_changed(lab, change, advice):
    data = lab.measure(80, 1)
    result = validate(lab.certified, attrs.evolve(data, y=change(data.y)))
    assert result.advice.code == advice
    held = {check.code: check.fields["held"] for check in result.checks}
    assert held == dict.fromkeys(
        ["intervals", "expected-error", "certificate"], advice == "nothing"
    )


def test_a_sound_cage_is_seldom_told_to_act(lab):
    codes = [validate(lab.cage, lab.measure(30, seed)).advice.code for seed in range(10, 70)]
    assert codes.count("nothing") >= 52


def test_repeats_count_once_and_a_missing_value_not_at_all(lab):
    data = lab.measure(20, 1)
    y = np.where(np.arange(20) == 3, np.nan, data.y[:, 0])
    once = attrs.evolve(data, y=y)
    first, second = validate(lab.cage, once), validate(lab.cage, once[np.arange(20).repeat(3)])
    assert first.figures["all"][0].samples == 19
    np.testing.assert_allclose(
        *(attrs.astuple(one.figures["all"][0]) for one in (first, second)), 1e-5
    )


def test_slips_are_named_everywhere_kept_and_never_saved(lab, tmp_path):
    data = lab.measure(120, 1)
    spoilt = attrs.evolve(data, y=data.y[:, 0] * np.r_[np.ones(7), 0.1, np.ones(111), 10])
    result, wrong = validate(lab.cage, spoilt), ["1:7s", "1:119s"]
    assert result.suspect_ids == wrong
    assert result.rmse > 5
    assert result.advice.code == "nothing"
    cage = lab.runner.fit(spoilt)
    for found in (cage, lab.runner.evaluate(spoilt, folds=2)):
        assert [one.fields["ids"] for one in found.findings if one.code == "suspect-values"] == [
            wrong
        ]
    cage.save(tmp_path / "a.cage")
    assert b"1:119s" not in (tmp_path / "a.cage").read_bytes()
    assert "suspect-values" not in [one.code for one in lab.cage.findings]


def test_the_page_has_its_record_and_keeps_text_as_text(lab, tmp_path):
    data, file = lab.measure(30, 1), tmp_path / "a.cage"
    lab.cage.save(file)
    data = attrs.evolve(data, y=data.y[:, 0] * np.r_[10, np.ones(29)], ids=["<b>", *data.ids[1:]])
    (result := validate(lab.cage, data)).write_page(tmp_path / "page.html", {"cage": file})
    page = (tmp_path / "page.html").read_text()
    for part in (hashlib.sha256(file.read_bytes()).hexdigest(), sc.__version__, "&lt;b&gt;"):
        assert part in page
    assert str(result.advice) in page.rpartition("<h2>")[2]


def test_too_few_or_no_lab_values_are_refused(lab):
    with pytest.raises(sc.DataError, match="at least 3 samples"):
        validate(lab.cage, lab.measure(2, 1))
    with pytest.raises(sc.DataError, match="lab values of fat"):
        validate(lab.cage, lab.measure(9, 1).X)


def test_rows_that_the_cage_was_fitted_on_take_no_part(lab):
    new, old = lab.measure(20, 1), lab.training[:30]
    result = validate(lab.cage, sc.Dataset(np.vstack([old.X, new.X]), np.vstack([old.y, new.y])))
    assert result.seen.tolist() == [True] * 30 + [False] * 20
    np.testing.assert_allclose(result.rmse, lab.rmse(lab.cage, new))


def test_a_rejected_spike_breaks_no_promise(lab):
    data = lab.measure(40, 1)
    X = data.X.copy()
    X[:9, 15] += 3
    result = validate(lab.cage, attrs.evolve(data, X=X))
    assert all(check.fields["held"] for check in result.checks)
