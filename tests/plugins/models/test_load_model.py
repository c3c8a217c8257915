import pickle
import sys

import joblib
import pytest
import spectracage as sc
from numpy.testing import assert_array_equal
from sklearn.linear_model import Ridge
from spectracage_models import load_model


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path
    sys.modules.pop("my_model", None)


def test_a_name_is_left_to_the_registry(folder):
    (folder / "pls").touch()
    assert load_model("pls") == "pls"
    with pytest.raises(sc.ConfigError, match="Did you mean 'ridge'"):
        sc.Runner(load_model("rigde"))


@pytest.mark.parametrize("spec", ["my_model:predict", "my_model.py:predict", "my_model.py:build"])
def test_an_attribute(folder, spec):
    (folder / "my_model.py").write_text("def predict(X): return 2 * X\ndef build(): return predict")
    assert pickle.loads(pickle.dumps(load_model(spec)))(3) == 6


def test_a_file_named_like_a_library_is_not_mistaken_for_it(folder):
    (folder / "json.py").write_text("loads = 5")
    assert load_model("json.py:loads") == 5
    assert sys.modules["json"].loads("7") == 7


@pytest.mark.parametrize("name", ["model.pkl", "model.JOBLIB"])
def test_a_pickle_is_opened_only_when_allowed(X, y, name):
    joblib.dump(estimator := Ridge().fit(X, y), name)
    with pytest.raises(sc.ModelError, match="allow-pickle"):
        load_model(name)
    assert_array_equal(load_model(name, allow_pickle=True).predict(X), estimator.predict(X))


def test_a_torch_file_holds_a_whole_module():
    torch = pytest.importorskip("torch")
    torch.save(module := torch.nn.Linear(3, 1), "whole.pt")
    torch.save(module.state_dict(), "state.pt")
    with pytest.raises(sc.ModelError, match="allow-pickle"):
        load_model("whole.pt")
    assert torch.equal(load_model("whole.pt", allow_pickle=True).weight, module.weight)
    with pytest.raises(sc.ModelError, match="state_dict"):
        load_model("state.pt", allow_pickle=True)


@pytest.mark.parametrize(
    ("spec", "complaint"),
    [
        ("absent.onnx", "no model file at absent.onnx"),
        ("absent.py:net", "Cannot load net from absent.py"),
        ("math:net", "has no attribute 'net'"),
        ("junk.txt", "not a known kind"),
        ("junk.py", "file.py:attribute"),
        ("junk.py:net", "SyntaxError"),
        ("junk.skops", "damaged"),
        ("junk.pkl", "cannot be opened"),
    ],
)
def test_a_mistake_is_named(folder, spec, complaint):
    for suffix in ("txt", "py", "skops", "pkl"):
        (folder / f"junk.{suffix}").write_text("not a model")
    with pytest.raises(sc.SpectracageError, match=complaint):
        load_model(spec, allow_pickle=True)
