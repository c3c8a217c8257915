"""``run``."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import Annotated, Any

import spectracage as sc
from typer import Argument

from spectracage_cli._commands.assess import Tally
from spectracage_cli._commands.explain import OutFolder, Plots, write_explanation
from spectracage_cli._commands.fit import keeping_the_work, read_sets
from spectracage_cli._console import say
from spectracage_cli._outputs import Folder
from spectracage_cli._recipe import AllowPickle, describe_cage
from spectracage_cli._resources import Resources
from spectracage_cli._runfile import RunFile, as_table, best_run_file
from spectracage_cli._study import can_learn

_CAGE = "model.cage"


def run(
    *,
    file: Annotated[Path, Argument(metavar="TOML", help="The configuration and its data.")],
    out: OutFolder,
    allow_pickle: AllowPickle = False,
    resources: Resources,
    command_line: str,
) -> None:
    """Fit the cage that a TOML file describes, do what its tables ask for, and write a report.

    Its top-level keys are those of spectracage.Runner. [data] is needed; [assess], [explain] and
    [evaluate] are optional. Paths are relative to the file.
    """
    job, file, out = RunFile.read(file), file.absolute(), out.absolute()
    with resources.open() as workers, contextlib.chdir(file.parent):
        folder, runner = Folder(out, file, job.settings), job.runner(allow_pickle)
        # Every file is read first, so that a slip in the last does not waste the fit.
        data, calibration = read_sets(runner, job.data, job.calibration)
        known = data or calibration
        assert known is not None
        features = known.feature_names
        new = job.assess.read("the spectra to assess", features) if job.assess else None
        asked = dict(job.settings.get("explain", {}))
        if job.explain:
            rows = asked.get("rows", [0])
            rows = rows if isinstance(rows, list) else [rows]
            x, numbers = job.explain.pick(rows, features, "the spectra to explain")
        sets = job.study.read(known) if job.study else {}

        with keeping_the_work(folder, _CAGE, allow_pickle):
            cage = runner.fit(data, calibration)
        describe_cage(cage)
        folder.save(cage, _CAGE, allow_pickle=allow_pickle)
        results: dict[str, Any] = {"cage": cage, "runner": runner}
        if new is not None:
            results |= {"data": new, "verdict": _assess(cage, new, folder, workers)}
        if job.explain:
            options = {key: asked[key] for key in asked.keys() & {"of", "explainer"}}
            explanation = cage.explain(x, workers=workers, **options)
            write_explanation(explanation, numbers, folder, Plots())
            results["explanations"] = [explanation]
        if job.study:
            if calibration is not None and not can_learn(runner.model):
                known, sets["training"] = calibration, data
            evaluation, search = job.study.conduct(runner, known, sets, workers)
            results |= {"evaluation": evaluation, "search": search}
            if search is not None:
                folder.text(_best(job, search, out), "best.toml")
        folder.report(title=file.name, command=command_line, **results)


def _assess(cage: sc.Cage, data: sc.Dataset, folder: Folder, workers: Any) -> sc.Verdict:
    verdict, tally = cage.assess(data, workers=workers), Tally()
    folder.table(tally.frames([verdict]), "verdicts.csv")
    say(tally)
    return verdict


def _best(job: RunFile, search: sc.Search, out: Path) -> str:
    typed = {key: job.settings[key] for key in ("model", "metric") if key in job.settings}
    if job.study and job.study.metrics:
        typed["metric"] = job.study.metrics[0]
    data = (as_table(job.data) or {}) | {"calibration": as_table(job.calibration)}
    return best_run_file(search, typed, {"data": data}, out)
