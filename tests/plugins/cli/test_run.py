import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import spectracage as sc
from spectracage_cli._assess import excerpt

RUN = """
model = "ridge"
indicators = ["applicability.q", { name = "applicability.t2", components = 3 }]
gate = { name = "coverage", coverage = 0.9 }

[data]
path = "../train.csv"
target = "fat"

[assess]
path = "../new.csv"

[explain]
rows = [1]

[evaluate]
folds = 3
search = false
shifted = { other = "../new.csv" }
"""


def write(path, text):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(text)


@pytest.mark.slow
def test_run_does_what_each_table_asks(cli):
    write("jobs/run.toml", RUN)
    cli("run jobs/run.toml --out result")
    cage, new = sc.Cage.load("result/model.cage"), pd.read_csv("new.csv")
    assert cage.gate == sc.Coverage(0.9)
    np.testing.assert_allclose(pd.read_csv("result/verdicts.csv")["risk"], cage.assess(new).risk)
    values = cage.explain(new[1:2]).values[:, 0]
    np.testing.assert_allclose(pd.read_csv("result/values.csv")["fat"], values)
    assert pd.read_csv("result/summary.csv")["domain"].tolist() == ["in-domain", "other"]
    assert "spectracage run jobs/run.toml" in Path("result/report.html").read_text()


@pytest.mark.slow
def test_assess_takes_the_group_of_the_data_where_its_file_has_one(cli):
    tables = RUN.partition("[explain]")[0].replace('"fat"', '"fat"\ngroup = "batch"')
    write("jobs/run.toml", tables + "by_sample = true\n")
    for name in ("train.csv", "new.csv"):
        frame = pd.read_csv(name)
        frame.assign(batch=frame.index // 5).to_csv(name, index=False)
    cli("run jobs/run.toml --out result")
    assert pd.read_csv("result/verdicts.csv")["id"].tolist() == [*range(10)]

    frame.to_csv("new.csv", index=False)
    assert "no group column" in cli("run jobs/run.toml --out result").err
    assert len(pd.read_csv("result/verdicts.csv")) == 50
    write("jobs/run.toml", tables + 'group = "batch"\n')
    assert "no such column" in cli("run jobs/run.toml --out result", status=1).err


@pytest.mark.slow
def test_run_streams_and_reports_on_a_random_part(cli, monkeypatch):
    monkeypatch.setattr(excerpt, "_MOST_ROWS", 12)
    tables = "part_rows = 10\n[save]\nkeep_rows = true\n"
    write("jobs/run.toml", RUN.partition("[explain]")[0] + tables)
    cli("run jobs/run.toml --out result")
    cage, new = sc.Cage.load("result/model.cage"), pd.read_csv("new.csv")
    np.testing.assert_allclose(pd.read_csv("result/verdicts.csv")["risk"], cage.assess(new).risk)
    assert "a random 12 of the 50" in Path("result/report.html").read_text(encoding="utf-8")
    assert np.isclose(cage.background[:, 0], pd.read_csv("train.csv")["400"][0]).any()


@pytest.mark.slow
def test_the_search_ends_with_a_file_that_runs_from_anywhere(cli, table, monkeypatch):
    table(rows=40, seed=3, offset=0.3).drop(columns="fat").to_csv("far.csv", index=False)
    write("mine.py", "from sklearn.linear_model import Ridge\nmodel = Ridge(0.01)\n")
    done = cli(
        "evaluate train.csv --target fat --model mine.py:model --folds 3 --shifted far.csv "
        "--indicator applicability.q,applicability.t2 --metric rmse --metric mae --out study "
        "--workers 2 --coverage 0.8"
    )
    assert "far.csv has no target column" in done.err
    summary = pd.read_csv("study/summary.csv").set_index(["domain", "metric"])
    assert len(summary) == 4
    assert "What the risk of s0-" in Path("study/report.html").read_text(encoding="utf-8")
    assert summary["accepted"]["far", "mae"] == 0
    best = tomllib.loads(Path("study/best.toml").read_text())
    assert (best["model"], best["data"]["path"]) == ("../mine.py:model", "../train.csv")
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    cli("run ../study/best.toml --out .")
    cage = sc.Cage.load("model.cage")
    assert ([*cage.indicators], cage.metric) == (best["indicators"], "rmse")


@pytest.mark.slow
def test_a_model_that_cannot_learn_is_calibrated_on_the_evaluated_rows(cli):
    write("fixed.py", "def predict(X):\n    return 3 + X[:, 4]\n")
    cli(
        "evaluate train.csv --target fat --model fixed.py:predict --folds 2 "
        "--indicator applicability.q --out study"
    )
    cli("run study/best.toml --out again")
    cage = sc.Cage.load("again/model.cage", model=lambda X: 3 + X[:, 4])
    train = pd.read_csv("train.csv")
    error = np.sqrt(((3 + train["500"] - train["fat"]) ** 2).mean())
    assert cage.held_out_error[0] == pytest.approx(error)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("model =", "modle =", "Did you mean 'model'"),
        ("target =", "targte =", "Did you mean 'target'"),
        ("folds = 3", 'folds = "3"', "must be a whole number"),
        ("folds = 3", "seed = 1", "above the first table"),
        ('path = "../train.csv"', "", "needs a table [data]"),
        ('other = "../new.csv"', 'other = "nowhere.csv"', "does not exist"),
        ("rows = [1]", "rows = [99]", "from 0 to 49"),
        ("[assess]", "[assess", "cannot be read as TOML"),
    ],
)
def test_a_slip_is_named_before_any_fitting(cli, old, new, words):
    write("jobs/run.toml", RUN.replace(old, new))
    assert words in cli("run jobs/run.toml --out result", 1).err
    assert not Path("result").exists()
