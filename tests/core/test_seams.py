"""What plugins build on: declared access, capabilities, findings, stages and open kinds."""

import json

import attrs
import numpy as np
import pytest
import spectracage as sc
from spectracage import testing

QUICK = ["applicability.q", "applicability.residual"]


def indicator(**members):
    sound = {"fit": lambda context: {}, "risk": lambda state, batch: batch.X[:, 0]} | members
    members = {name: staticmethod(f) if callable(f) else f for name, f in sound.items()}
    return type("Toy", (), {"api_version": 1, **members})()


def first_two(X):
    return X[:, :2]


@pytest.mark.parametrize(
    ("members", "need"),
    [
        ({"fit": lambda context: {"k": context.held_out.error.mean()}}, "errors"),
        ({"fit": lambda context: {"k": context.y.mean()}}, "labels"),
        ({"risk": lambda state, batch: batch.member_predictions.std(axis=(0, 2))}, "refit"),
        ({"risk": lambda state, batch: batch.activations[:, 0]}, "activations"),
    ],
)
def test_reading_what_was_not_declared_gives_the_line_to_add(spectra, members, need):
    line = f'needs = {{"{need}"}}'
    with pytest.raises(sc.PluginError, match=line):
        sc.Runner(first_two, [indicator(**members)], gate=sc.Coverage()).fit(
            spectra(), spectra(seed=1)
        )
    with pytest.raises(AssertionError, match=line):
        testing.check_indicator(indicator(**members))
    testing.check_indicator(indicator(needs={need}, **members))


def test_a_misspelt_role_fails_the_check():
    with pytest.raises(AssertionError, match="Did you mean 'novelty'"):
        testing.check_indicator(indicator(role="novelity"))


def test_a_method_shows_a_capability_only_with_its_arguments():
    class Flow:
        def sample(self, X, count, rng): ...
        def gradients(self): ...

    class Network:
        def sample(self, spectra, passes, seed): ...
        def gradients(self, spectra): ...

    assert sc.capabilities(Flow()) == set()
    assert sc.capabilities(Network()) == {"dropout", "gradients"}
    with pytest.raises(sc.ModelError, match="needs a model with dropout"):
        sc.capability(Flow(), sc.HasDropout)


def test_an_explainer_gets_the_capabilities_that_it_declares(spectra):
    class Slopes:
        api_version, needs = 1, ("linear",)

        def explain(self, model, query):
            return sc.Explanation(sc.capability(model, sc.IsLinear).linear_map()[0])

    cage, x = sc.Runner("ridge", QUICK, gate=sc.Coverage()).fit(spectra()), spectra().X[0]
    moves = cage.model.predict(x + np.eye(24)) - cage.model.predict(x[None])
    np.testing.assert_allclose(cage.explain(x, Slopes()).values, moves, atol=1e-9)
    with pytest.raises(sc.ConfigError, match="needs a linear model"):
        sc.explain(first_two, x, Slopes(), sigma=0.1)
    Slopes.needs = ()
    with pytest.raises(sc.ModelError, match="needs a linear model"):
        cage.explain(x, Slopes())


def test_an_explanation_may_be_by_named_bands(tmp_path):
    class Halves:
        api_version = 1

        def explain(self, model, query):
            return sc.Explanation([[1, 0], [0, 2]], bands={"blue": (0, 1), "red": (2, 3)})

    sc.explain(first_two, np.ones(4), Halves(), sigma=0.1).save(tmp_path / "why")
    table = sc.Explanation.load(tmp_path / "why").to_frame()
    assert table.loc["red"].to_dict() == {"low": 2, "high": 3, "y0": 0, "y1": 2}


@pytest.mark.slow
def test_a_preset_in_a_list_leaves_out_what_it_cannot_serve(spectra):
    bounds = {"name": "applicability.bounds", "outputs": [0, 9]}
    cage = sc.Runner("ridge", ["paper", bounds], gate=sc.Coverage()).fit(spectra(60))
    assert "applicability.bounds" in cage.indicators
    assert "apm" not in cage.indicators


def test_findings_are_reasons_or_flags_and_records_are_plain_json(spectra):
    def bright(state, batch):
        rows = np.flatnonzero(batch.X[:, 5] > 2.5)
        return {row: sc.Finding.of("bright", "it is {at:.0f}", at=batch.X[row, 5]) for row in rows}

    def dim(state, batch):
        return dict.fromkeys(np.flatnonzero(batch.X[:, 5] < 1), sc.Finding("dim", "it is dim"))

    judge = indicator(role="novelty", risk=lambda state, batch: batch.X[:, 5], findings=bright)
    cage = sc.Runner(
        "ridge", [judge, indicator(role="flag", findings=dim)], gate=sc.Coverage()
    ).fit(spectra())
    X = np.ones((3, 24)) * [[0.5], [3], [np.nan]]
    verdict = cage.assess(sc.Dataset(X, ids=["a", "b", "c"]))
    assert verdict.codes == ("accepted", "bright", "missing-values")
    assert verdict.reasons[:2] == ("", "it is 3")
    records = json.loads(json.dumps(verdict.to_records(), allow_nan=False))
    assert [(one["id"], one["flags"]) for one in records] == [
        ("a", "it is dim"),
        ("b", ""),
        ("c", ""),
    ]
    assert records[1]["findings"] == [
        {"code": "bright", "sentence": "it is 3", "fields": {"at": 3}}
    ]
    assert records[2]["risk"] is records[2]["expected_error_y0"] is None


def test_a_reason_says_where_a_spectrum_is_odd(spectra):
    cage, x = (
        sc.Runner("ridge", QUICK, gate=sc.Coverage()).fit(spectra()),
        spectra(seed=1).X[0].copy(),
    )
    x[23] += 0.3
    verdict = cage.assess(x)
    assert verdict.codes == ("novel",)
    assert "mostly at 900; measure again" in verdict.reasons[0]


def test_added_variance_widens_the_expected_error_and_the_intervals(spectra):
    def details(state, batch):
        reach = 1.645 * np.ones_like(batch.prediction)
        bounds = {"lower": batch.prediction - reach, "upper": batch.prediction + reach}
        return bounds | {"error_variance": reach**0, "added_variance": 3 * reach**0}

    verdict = (
        sc.Runner("ridge", [indicator(details=details)], gate=sc.Coverage())
        .fit(spectra())
        .assess(spectra(3))
    )
    np.testing.assert_allclose(verdict.expected_error, 2)
    np.testing.assert_allclose(verdict.intervals["upper"] - verdict.prediction, 3.29, rtol=1e-3)


@attrs.frozen
class BestColumns:
    """A supervised step, which leaks unless it is refitted in each fold."""

    api_version, supervised = 1, True

    def fit(self, data):
        return {"kept": np.abs((data.y[:, 0] - data.y.mean()) @ data.X).argsort()[-10:]}

    def apply(self, state, X):
        return X[:, state["kept"]]


def test_a_step_that_learns_is_fitted_inside_each_fold():
    rng = np.random.default_rng(0)
    data = sc.Dataset(rng.normal(size=(100, 1000)), rng.normal(size=100))
    cage = sc.Runner("ridge", QUICK, preprocess=[BestColumns()], gate=sc.Coverage()).fit(data)
    assert cage.held_out_error > data.y.std()  # there is nothing to learn


def test_a_raw_indicator_sees_the_spectra_and_others_the_models_input(spectra):
    def width(raw):
        return indicator(raw=raw, risk=lambda state, batch: 0 * batch.X[:, 0] + batch.X.shape[1])

    runner = sc.Runner(
        "ridge", [width(True), width(False)], preprocess=[BestColumns()], gate=sc.Coverage()
    )
    values = runner.fit(spectra()).assess(spectra(1)).indicator_values
    assert np.concatenate([*values.values()]).tolist() == [24, 10]


class Averages:
    capabilities = frozenset({"masked"})

    def predict(self, X):
        return np.c_[np.nanmean(X[:, 3:8], axis=1), np.nanmean(X[:, 9:14], axis=1)]


def test_a_model_that_takes_nan_gets_masked_bins_at_fit_assess_and_explain(spectra):
    def with_masks(data):
        X = data.X.copy()
        X[::3, 4] = np.nan
        return sc.Dataset(X, Averages().predict(data.X) + 0.01 * data.y)

    cage = sc.Runner(Averages(), QUICK, gate=sc.Coverage()).fit(
        with_masks(spectra()), with_masks(spectra(seed=1))
    )
    new = with_masks(spectra(seed=2))
    verdict = cage.assess(new)
    np.testing.assert_allclose(verdict.prediction, Averages().predict(new.X))
    assert verdict.judged.all()
    assert (verdict.expected_error[::3, 0] > verdict.expected_error[1, 0]).all()
    assert cage.assess(np.where(np.arange(24) < 20, np.nan, 1)).codes == ("missing-values",)
    slopes = cage.explain(new.X[0], "ceteris-paribus").values[:, 0]
    assert slopes[4] == 0 < slopes[5]


def test_a_plugin_opens_a_kind_of_its_own(install):
    source = (
        "import spectracage as sc\nKIND = sc.Kind(('hum',))\n"
        "class Mains:\n api_version = 1\n def hum(self): return 50\nclass Mute:\n api_version = 1"
    )
    hums = "[spectracage.hums]\nmains = lab:Mains\nmute = lab:Mute"
    install("lab", source, f"[spectracage.kinds]\nhums = lab:KIND\n{hums}")
    assert sc.configure("hums", "mains").plugin.hum() == 50
    assert [one.name for one in sc.plugins("hums") if one.problem()] == ["mute"]


def test_two_lambdas_stay_two_metrics(spectra):
    metrics = [lambda y, p: abs(y - p)[:, 0], lambda y, p: 2 * abs(y - p)[:, 0]]
    evaluation = sc.Runner("ridge", QUICK, gate=sc.Coverage()).evaluate(
        spectra(60), folds=2, metrics=metrics
    )
    once, twice = evaluation.domains["in-domain"].error.values()
    np.testing.assert_allclose(2 * once, twice)


def test_toml_keeps_every_setting_and_finds_a_model_beside_itself(tmp_path, monkeypatch):
    runner = sc.Runner(
        gate=sc.Screen(0.03), memory_gb=2, repeats="(.*)_", scale="in-sample", model="pls"
    )
    (tmp_path / "a.toml").write_text(runner.to_toml())
    assert repr(sc.Runner.from_toml(tmp_path / "a.toml")) == repr(runner)
    assert "memory_gb=2" in repr(runner)
    (tmp_path / "b.toml").write_text('model = "net.onnx"')
    (tmp_path / "net.onnx").touch()
    monkeypatch.chdir(tmp_path.parent)
    assert sc.Runner.from_toml(tmp_path / "b.toml").model == tmp_path / "net.onnx"


def test_a_warning_points_at_the_users_line(spectra):
    with pytest.warns(sc.SpectracageWarning) as caught:
        sc.Runner(first_two, ["applicability.q"], gate=sc.Coverage()).fit(spectra())
    assert [one.filename for one in caught] == [__file__]


@pytest.mark.parametrize(("preprocess", "times"), [([], 1), ([BestColumns()], 6)])
def test_folds_share_work_on_spectra_unless_each_has_its_own_steps(spectra, preprocess, times):
    done = []

    def fit(context):
        every = context.all_folds
        every.once("work", lambda: done.append(len(every.X)))
        assert np.array_equal(every.X[every.places], context.X)
        assert np.array_equal(every.groups[every.places], context.groups)
        return {}

    sc.Runner("ridge", [indicator(fit=fit)], preprocess=preprocess).fit(spectra())
    assert len(done) == times
