"""Real installs by pip, used from outside the checkout."""

import csv
import json
import shutil
import zipfile

import numpy as np
import pytest

# Simulated spectra of two bands, and a model that is a plain function.
SPECTRA = """
import numpy as np
import spectracage as sc

rng = np.random.default_rng(0)
axis = np.arange(400.0, 460.0)
bands = np.exp(-0.5 * ((axis - np.array([[415], [440]])) / 3) ** 2)
amounts = rng.uniform(1, 2, (120, 2))
X = amounts @ bands + rng.normal(0, 0.005, (120, 60))
data = sc.Dataset(X, amounts[:, 0], axis=axis, sigma=0.005)
model = lambda X: X[:, 15]
"""
LIST_PLUGINS = """
import json
import spectracage as sc

print(json.dumps({f"{plugin.kind}/{plugin.name}": plugin.problem() for plugin in sc.plugins()}))
"""
KINDS = ("indicator", "explainer", "aggregator", "model")


@pytest.fixture(scope="module")
def wheel(environment, checkout):
    builder = environment(checkout / "core")
    builder.pip("wheel", "--no-deps", checkout)
    (path,) = builder.cwd.glob("*.whl")
    return path


@pytest.fixture(scope="module")
def complete(environment, checkout, wheel):
    made = environment(checkout)
    made.install(wheel)
    return made


@pytest.fixture(scope="module")
def with_examples(environment, checkout):
    """Core alone, and the manual's two example plugins."""
    made = environment(checkout / "core")
    for name in ("minimal", "raman"):
        shutil.copytree(checkout / "docs/examples" / name, made.cwd / name)
    made.install(checkout / "core", "./minimal", "./raman")
    remove_sources(made)
    return made


@pytest.fixture(scope="module")
def with_new_plugins(environment, checkout, wheel):
    made = environment(checkout)
    made.install(wheel)
    for kind in KINDS:
        made.spectracage(f"new-plugin my-{kind} --kind {kind}")
    made.install(*(f"./my-{kind}[test]" for kind in KINDS))
    remove_sources(made)
    return made


def remove_sources(environment):
    """Leave a package's tests only the installed copy to import."""
    for folder in environment.cwd.glob("*/src"):
        shutil.rmtree(folder)


def write_spectra(path):
    X = np.random.default_rng(0).normal(size=(80, 12))
    header = ",".join(["fat", *map(str, range(900, 912))])
    table = np.column_stack([10 + X[:, 3], X])
    np.savetxt(path, table, delimiter=",", header=header, comments="")


def test_a_fresh_environment_sees_neither_the_checkout_nor_undeclared_libraries(
    environment, checkout
):
    names = ["numpy", "pandas", "spectracage", "spectracage_cli"]
    code = f"from importlib.util import find_spec; print(*filter(find_spec, {names}))"
    assert environment(checkout / "core").python(code).split() == ["numpy"]


def test_the_wheel_holds_every_source_and_data_file(wheel, checkout):
    sources = {
        path.relative_to(folder).as_posix()
        for folder in (checkout / "core/src", *checkout.glob("plugins/*/src"))
        for path in folder.rglob("*")
        if path.is_file()
    }
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert held == sources
    assert {f"{name.split('/')[0]}/py.typed" for name in held} <= held
    assert "spectracage_report/_templates/report.html" in held


def test_every_plugin_in_the_wheel_loads_without_the_extras(complete):
    problems = json.loads(complete.python(LIST_PLUGINS))
    assert {"indicators/uq-cqr", "explainers/shap-baseline", "models/mlp"} <= set(problems)
    assert {name: problem for name, problem in problems.items() if problem} == {}


def test_the_wheel_fits_assesses_and_reports(complete):
    write_spectra(complete.cwd / "data.csv")
    recipe = "data.csv --target fat --model ridge --indicator applicability.q"
    complete.spectracage(f"fit {recipe} --out a.cage")
    complete.spectracage("assess a.cage data.csv --out verdicts.csv")
    with (complete.cwd / "verdicts.csv").open(encoding="utf-8") as file:
        assert len(list(csv.DictReader(file))) == 80
    complete.spectracage(f"evaluate {recipe} --folds 2 --no-search --out report")
    assert "<style" in (complete.cwd / "report/report.html").read_text(encoding="utf-8")


def test_an_install_from_a_git_url_runs(environment, checkout):
    made = environment(checkout)
    made.install(f"git+{checkout.as_uri()}")
    assert "assess" in made.spectracage("--help")
    code = "print(sc.Runner('ridge', ['applicability.q']).fit(data).assess(X[0, ::-1]).accepted)"
    assert made.python(SPECTRA + code).strip() == "[False]"


def test_core_and_one_plugin_run_with_no_other_library(environment, checkout):
    made = environment(checkout / "core")
    made.install(checkout / "core", checkout / "plugins/perturb-c")
    code = "print(np.abs(sc.explain(model, X[0], 'perturb-c', sigma=0.005).values).argmax())"
    assert made.python(SPECTRA + code).strip() == "15"
    installed = {path.parent.name for path in made.site.glob("*/py.typed")}
    assert installed == {"spectracage", "spectracage_perturb_c"}


def test_a_lean_command_line_fits_and_assesses_and_says_what_it_lacks(environment, checkout):
    names = ("cli", "formats", "models", "applicability")
    parts = [checkout / "core", *(checkout / "plugins" / name for name in names)]
    made = environment(*parts)
    made.install(*parts)
    write_spectra(made.cwd / "data.csv")
    made.spectracage("fit data.csv --target fat --out a.cage")
    assert " of 80 rows" in made.spectracage("assess a.cage data.csv --out verdicts.json")
    for line, status, advice in [
        ("evaluate data.csv --target fat --out study", 1, "./plugins/report"),
        ("explain a.cage data.csv --row 0 --out why", 1, "perturb-c"),
        ("plan a.cage data.csv", 2, "./plugins/perturb-c"),
        ("assess a.cage data.csv --out v.csv --scheduler nowhere", 2, "./plugins/dask"),
    ]:
        assert advice in made.spectracage(line, status)


def test_the_minimal_example_works_by_name(with_examples):
    code = """
cage = sc.Runner(model, ["roughness"], explainers=["occlusion"]).fit(None, calibration=data)
print(cage.assess(X[0] + rng.normal(0, 1, 60)).accepted[0])
print(np.abs(sc.explain(model, X[0], "occlusion").values).argmax())
"""
    assert with_examples.python(SPECTRA + code).split() == ["False", "15"]


def test_the_raman_example_works_by_name(with_examples):
    code = """
why = sc.explain(model, X[0], "raman-shift", sigma=0.005, axis=axis)
print(*np.round(why.arrays["position"]))
"""
    assert with_examples.python(SPECTRA + code).split() == ["415.0", "440.0"]


@pytest.mark.parametrize("name", ["minimal", "raman"])
def test_an_example_passes_its_own_tests(with_examples, name):
    assert " passed" in with_examples.run("python", "-m", "pytest", name)


@pytest.mark.parametrize("kind", KINDS)
def test_a_new_plugin_passes_its_own_tests(with_new_plugins, kind):
    assert " passed" in with_new_plugins.run("python", "-m", "pytest", f"my-{kind}")


def test_new_plugins_work_by_name_on_the_command_line(with_new_plugins):
    write_spectra(with_new_plugins.cwd / "data.csv")
    options = " ".join(f"--{kind} my-{kind}" for kind in KINDS)
    with_new_plugins.spectracage(f"fit data.csv --target fat {options} --out a.cage")
    manifest = with_new_plugins.spectracage("inspect a.cage --json")
    assert all(f'"my-{kind}"' in manifest for kind in KINDS)
