import os
import runpy
import sys
import tomllib
from pathlib import Path

import pytest
import spectracage as sc

HEAVY = {"numpy", "scipy", "pandas", "torch", "shap", "lightgbm", "matplotlib"}
OPEN_KINDS = [one.name[:-1] for one in sc.plugins("kinds") if one.load().scaffold]
COMMANDS = """
import spectracage as sc

@sc.hookimpl
def spectracage_commands():
    return {"hello": ("Greet.", "greeter:main"), "gone": ("Broken.", "no_such_module:main")}
"""


@pytest.fixture
def third_party(tmp_path):
    """The environment of a process that sees a package with commands and a broken indicator."""
    about = tmp_path / "site" / "acme-1.0.dist-info"
    about.mkdir(parents=True)
    (about / "METADATA").write_text("Name: acme\nVersion: 1.0\n")
    (about / "entry_points.txt").write_text(
        "[spectracage.hooks]\nacme = acme_hooks\n[spectracage.indicators]\nbent = acme_bent:Bent\n"
    )
    (about.parent / "acme_hooks.py").write_text(COMMANDS)
    (about.parent / "greeter.py").write_text("def main(words):\n    print(words)\n    return 7\n")
    return os.environ | {"PYTHONPATH": os.pathsep.join([str(about.parent), *sys.path])}


@pytest.mark.parametrize(("line", "shown"), [("--help", "Greet."), ("plugins", "acme 1.0")])
def test_listing_imports_nothing_heavy(spawn, third_party, line, shown):
    out, err = spawn(line, ["-X", "importtime"], env=third_party).communicate()
    imported = {line.rpartition("|")[2].strip() for line in err.splitlines()}
    assert shown in out
    assert "spectracage" in imported
    assert not imported & (HEAVY | {"greeter"})


@pytest.mark.slow
def test_assessing_imports_nothing_that_it_does_not_use(spawn):
    _, err = spawn("assess fat.cage new.csv --out v.csv", ["-X", "importtime"]).communicate()
    imported = {line.rpartition("|")[2].strip() for line in err.splitlines()}
    assert Path("v.csv").exists()
    heavy = ("matplotlib", "rich.", "sklearn", "scipy.linalg", "scipy.sparse", "scipy.special")
    assert not [name for name in imported if name.startswith(heavy)]
    assert "pandas" not in imported


def test_another_plugin_s_command_runs(spawn, third_party):
    hello, gone = (spawn(line, env=third_party) for line in ("hello a --help", "gone"))
    assert (hello.communicate()[0], hello.returncode) == ("['a', '--help']\n", 7)
    assert gone.communicate()[1].startswith("Error: The command 'gone' cannot be imported")


def test_check_names_a_broken_plugin(spawn, third_party):
    check = spawn("plugins bent --check", env=third_party)
    assert "'bent' from acme 1.0 cannot be imported" in check.communicate()[1]
    assert check.returncode == 1


def test_one_plugin_is_described(cli):
    out = cli("plugins apm").out
    assert "components = " in out
    assert "Needs: activations" in out
    assert "arXiv" in out
    assert "Did you mean 'apm'" in cli("plugins appm", 1).err


@pytest.mark.parametrize("kind", ["indicator", "explainer", "aggregator", "model", *OPEN_KINDS])
def test_a_new_plugin_conforms_at_once(cli, monkeypatch, kind):
    cli(f"new-plugin 'My {kind}' --kind {kind} --out mine")
    project = tomllib.loads(Path("mine/pyproject.toml").read_text())["project"]
    target = project["entry-points"][f"spectracage.{kind}s"][f"my-{kind}"]
    monkeypatch.syspath_prepend("mine/src")
    tests = runpy.run_path(f"mine/tests/test_my_{kind}.py")
    plugin, checks = tests[target.partition(":")[2]], tests.get(f"{kind.upper()}_CHECKS")
    assert target == f"{plugin.__module__}:{plugin.__name__}"
    for arguments in zip(checks) if checks else [()]:
        tests["test_conforms"](*arguments)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("3d", "a letter"),
        ("apm", "already has that name"),
        ("fine --out .", "already there"),
        ("fine --kind hook", "explainer"),
    ],
)
def test_a_new_plugin_displaces_nothing(cli, arguments, words):
    assert words in cli(f"new-plugin {arguments}", 1).err
