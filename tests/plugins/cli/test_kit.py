"""What another plugin can do with the kit."""

import dataclasses
import json
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated

import attrs
import numpy as np
import pandas as pd
import pytest
import spectracage as sc
import spectracage_cli as kit
from spectracage_report import Section
from typer import Option

RUN = """
model = "ridge"
indicators = ["applicability.q"]
data = { path = "train.csv", target = "fat" }
assess = { path = "new.csv", %s }
"""


@kit.command
def count(*, data: kit.Spectra, out: kit.OutFolder, reading: kit.Unlabelled):
    """Count the rows."""
    out.text(f"{len(kit.Source(data, reading).read())} by {kit.command_line()}", "new.csv")


tools = kit.group("Tools.", {"count": ("Count the rows.", count)})


@dataclasses.dataclass
class Brightest(kit.AssessOptions):
    brightest: Annotated[bool, Option("--brightest")] = False
    alone: Annotated[bool, Option("--alone")] = False

    def take_over(self, job):
        return iter([job.cage.assess(job.source.read(job.cage)[:7])]) if self.alone else None

    def extend(self, job, data, verdict):
        frame = pd.DataFrame({"peak": data.X.max(axis=1)})
        more = SimpleNamespace(to_frame=lambda: frame, to_records=lambda: frame.to_dict("records"))
        return more if self.brightest else None

    def finish(self, job):
        if self.brightest:
            job.folder.text("done", "peaks.txt")

    def sections(self, job):
        return [Section("The brightest bins")] * self.brightest


@dataclasses.dataclass(frozen=True)
class Gain(kit.ReadingOptions):
    gain: Annotated[float, Option()] = 1.0

    def adapt(self, reading, like):
        data = attrs.evolve(reading.data, X=self.gain * reading.data.X)
        return attrs.evolve(reading, data=data, summary=(*reading.summary, f"gain: {self.gain}"))


@dataclasses.dataclass
class Clashing(kit.AssessOptions):
    monitor: Annotated[int, Option()] = 0


@pytest.fixture
def install(monkeypatch):
    """Register a plugin with these hooks' results, whose targets are in the module acme."""
    monkeypatch.setitem(sys.modules, "acme", sys.modules[__name__])
    names = []

    def register(commands=None, **options):
        class Plugin:
            spectracage_commands = sc.hookimpl(lambda self: commands)
            spectracage_options = sc.hookimpl(lambda self: options)

        names.append(sc.hooks().register(Plugin()))

    yield register
    for name in names:
        sc.hooks().unregister(name=name)


def test_a_subcommand_reads_as_all_do_and_spares_its_input(cli, install):
    install({"tools": ("Tools.", "acme:tools")})
    assert cli("tools count --help").out.startswith("Usage: spectracage tools count")
    line = "tools count new.csv --where sample=s1-3 --out ."
    assert "is an input" in cli(line).err
    assert Path("new-2.csv").read_text() == f"1 by spectracage {line}"


@pytest.mark.parametrize("out", ["v.csv", "v.json"])
def test_an_added_option_adds_columns(cli, install, out):
    install(assess="acme:Brightest")
    cli(f"assess fat.cage new.csv --brightest --part-rows 20 --out {out}")
    written = (
        pd.read_csv(out) if out == "v.csv" else pd.DataFrame(json.loads(Path(out).read_text()))
    )
    np.testing.assert_allclose(written["peak"], pd.read_csv("new.csv").iloc[:, 3:].max(axis=1))
    assert Path("peaks.txt").exists()


def test_rows_that_a_plugin_takes_over_are_counted_and_watched(cli, install):
    install(assess="acme:Brightest")
    assert " of 7 rows" in cli("assess fat.cage new.csv --alone --monitor state --out v.nc").out
    assert sc.DriftMonitor.load("state").samples == 7


def test_a_reading_option_reaches_every_command(cli, install):
    install(reading="acme:Gain")
    assert "gain: 9" in cli("assess fat.cage new.csv --gain 9 --out v.csv").out
    assert not pd.read_csv("v.csv")["accepted"].any()
    for command in ("fit", "explain", "evaluate", "recalibrate", "plan"):
        assert "--gain" in cli(f"{command} --help").out


def test_added_options_are_keys_in_toml(cli, install):
    install(assess="acme:Brightest", reading="acme:Gain")
    Path("run.toml").write_text(RUN % 'brightest = "yes"')
    assert "must be true or false" in cli("run run.toml --out result", 1).err
    Path("run.toml").write_text(RUN % "brightest = true, gain = 1.001")
    cli("run run.toml --out result")
    peaks = 1.001 * pd.read_csv("new.csv").iloc[:, 3:].max(axis=1)
    np.testing.assert_allclose(pd.read_csv("result/verdicts.csv")["peak"], peaks)
    assert "The brightest bins" in Path("result/report.html").read_text(encoding="utf-8")


def test_a_broken_option_costs_only_itself(cli, install):
    install(assess="acme:Missing")
    assert "cannot be imported" in cli("assess fat.cage new.csv --out v.csv").err


def test_a_name_that_is_taken_is_an_error(cli, install):
    install({"inspect": ("Mine.", "acme:count")}, assess="acme:Clashing")
    assert "both add 'inspect'" in cli("inspect fat.cage", 1).err
    assert "options called --monitor" in cli("assess fat.cage new.csv --out v.csv", 1).err
