import numpy as np
import pandas as pd
import pytest
import spectracage as sc
import spectracage_perturb_c as pc


def slow(X):
    return np.c_[np.sin(X[:, 3]) * X[:, 4], X[:, 0] ** 2]


def answer(path):
    probes = pd.read_csv(path, index_col="probe")
    return pd.DataFrame(slow(probes.to_numpy()), probes.index, ["water", "haze"]).reset_index()


@pytest.mark.parametrize(
    ("explainer", "options"),
    [
        ("perturb-c", {"sampling": "random", "seed": 3}),
        ("perturb-c", {"tier": 2, "refine": False, "tolerance": (0.1, 0.2)}),
        ("perturb-c.contrast", {"references": np.eye(20)[:2], "refine": False, "output": None}),
        ("ceteris-paribus", {}),
    ],
)
def test_the_answers_give_the_direct_explanation(linear, tmp_path, explainer, options):
    X, given = linear.background[:2], {"background": linear.background, **options}
    answer(pc.write_probes(X, tmp_path, explainer, **given)).sample(frac=1, random_state=0).to_csv(
        tmp_path / "answers.csv", index=False
    )
    found, direct = (
        pc.read_answers(tmp_path, tmp_path / "answers.csv"),
        sc.explain(slow, X, explainer, **given),
    )
    np.testing.assert_allclose(found.each[1].values, direct.each[1].values, atol=1e-12)
    assert found.output_names == ("water", "haze")


@pytest.fixture
def answers(linear, tmp_path):
    return answer(pc.write_probes(linear.x, tmp_path, sigma=0.1))


def test_answers_may_come_in_any_usual_form(linear, tmp_path, answers):
    text = answers.to_csv(index=False, sep=";", decimal=",").replace("probe", " Probe")
    (tmp_path / "typed.csv").write_text(f"\ufeffRun 4\n\n{text};;\n", encoding="utf-8")
    np.save(tmp_path / "answers.npy", answers.to_numpy()[:, 1:])
    shuffled = answers.set_index("probe")[::-1]
    for form in (answers, shuffled, tmp_path / "typed.csv", tmp_path / "answers.npy"):
        found = pc.read_answers(tmp_path, form)
        np.testing.assert_allclose(found.values, sc.explain(slow, linear.x, sigma=0.1).values)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda table: table[1:].to_csv(index=False), "each of the 81 probes"),
        (lambda table: table.replace({"probe": {5: 6}}).to_csv(index=False), "lack probe 5"),
        (lambda table: table.to_csv(index=False, header=False), "needs a header"),
        (lambda table: table.to_csv(index=False).replace("\n1,", "\n1,about "), "line 3"),
        (lambda table: table.mask(table.index.to_series() == 0).to_csv(), "lack probe 0"),
        (lambda table: table[:0].to_csv(index=False), "no rows"),
        (lambda table: table.assign(haze="nan").to_csv(index=False), "probe 0 is NaN"),
    ],
)
def test_bad_answers_are_named(tmp_path, answers, spoil, words):
    (tmp_path / "answers.csv").write_text(spoil(answers))
    with pytest.raises(sc.SpectracageError, match=words):
        pc.read_answers(tmp_path, tmp_path / "answers.csv")


def test_another_packages_reader_for_csv_is_not_asked(linear, tmp_path, answers):
    class Reader:
        @sc.hookimpl
        def spectracage_read(self, path):
            return sc.Dataset(np.ones((2, 3)))

    answers.to_csv(tmp_path / "answers.csv", index=False)
    sc.hooks().register(reader := Reader())
    try:
        found = pc.read_answers(tmp_path, tmp_path / "answers.csv")
    finally:
        sc.hooks().unregister(reader)
    np.testing.assert_allclose(found.values, sc.explain(slow, linear.x, sigma=0.1).values)


def test_probes_are_never_overwritten_or_left_half_written(linear, tmp_path, answers):
    with pytest.raises(sc.ConfigError, match="already holds"):
        pc.write_probes(linear.x, tmp_path, sigma=0.2)
    with pytest.raises(sc.ConfigError, match="tier"):
        pc.write_probes(linear.x, tmp_path / "new", sigma=0.2, tier=3)
    assert not list((tmp_path / "new").glob("*"))


def test_a_model_may_have_more_outputs_than_there_are_probes(tmp_path):
    weights, x = np.arange(60.0).reshape(2, 30), [[1.0, 2.0], [3.0, 5.0]]
    probes = pd.read_csv(pc.write_probes(x, tmp_path / "slow", sigma=1), index_col="probe")
    found = pc.read_answers(tmp_path / "slow", probes.to_numpy() @ weights)
    np.testing.assert_allclose([one.prediction for one in found.each], x @ weights)
    np.testing.assert_allclose(found.values, sc.explain(lambda X: X @ weights, x, sigma=1).values)


def test_only_outputs_count_as_answers(linear, tmp_path, answers):
    probes, mixed = pd.read_csv(tmp_path / "probes.csv"), answers.sample(frac=1, random_state=0)
    probes.merge(answers).assign(status="done").to_csv(tmp_path / "beside.csv")
    exact = sc.explain(slow, linear.x, sigma=0.1).values
    for form in (
        mixed.to_numpy(),
        mixed.set_index("probe", drop=False),
        pd.read_csv(tmp_path / "beside.csv").drop(columns="status"),
        tmp_path / "beside.csv",
    ):
        found = pc.read_answers(tmp_path, form)
        np.testing.assert_allclose(found.values, exact)
    assert found.output_names == ("water", "haze")
    assert "'status' of beside.csv has no numbers" in found.notes[0]
    with pytest.raises(sc.DataError, match="a column for each output"):
        pc.read_answers(tmp_path, tmp_path / "probes.csv")


def test_shuffled_answers_are_never_taken_in_their_order(linear, tmp_path, answers):
    haze = answers.set_index("probe")["haze"].sample(frac=1, random_state=0)
    exact = sc.explain(slow, linear.x, sigma=0.1).values[:, 1:]
    np.testing.assert_allclose(pc.read_answers(tmp_path, haze).values, exact)
    with pytest.raises(sc.DataError, match="out of order"):
        pc.read_answers(tmp_path, haze.rename_axis(None).to_frame())


def test_the_probes_do_not_depend_on_the_size_of_batches(tmp_path):
    # Probes that went out under an earlier release hold x once for every 2**20 values.
    path = pc.write_probes(np.ones(5), tmp_path, sigma=0.1, sampling="random", samples=1000)
    assert len(pd.read_csv(path)) == 1 + 5 * 1000
