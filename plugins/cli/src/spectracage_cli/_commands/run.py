"""``run``."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import spectracage as sc
from typer import Argument

from spectracage_cli._assess.sample import Sample
from spectracage_cli._assess.stream import assess_stream
from spectracage_cli._assess.tally import Tally
from spectracage_cli._commands.fit import keeping_the_work, read_sets
from spectracage_cli._kit.assessing import AssessJob, AssessOptions
from spectracage_cli._kit.cages import AllowPickle, describe_cage
from spectracage_cli._kit.command import command
from spectracage_cli._kit.explaining import Plots, write_explanation
from spectracage_cli._kit.inputs import files_in
from spectracage_cli._kit.invocation import invocation
from spectracage_cli._kit.outputs import Folder, OutFolder, require_report
from spectracage_cli._kit.resources import Resources
from spectracage_cli._runfile import RunFile, as_table, best_run_file
from spectracage_cli._study import can_learn

_CAGE, _VERDICTS = "model.cage", "verdicts.csv"


@command
def run(
    *,
    file: Annotated[Path, Argument(metavar="TOML", help="The configuration and its data.")],
    out: OutFolder,
    allow_pickle: AllowPickle = False,
    resources: Resources,
) -> None:
    """Fit the cage that a TOML file describes, do what its tables ask for, and write a report.

    Its top-level keys are those of spectracage.Runner. [data] is needed; [assess], [explain] and
    [evaluate] are optional. Paths are relative to the file.
    """
    require_report()
    job, file, folder = RunFile.read(file), file.absolute(), Folder(out.root.absolute())
    with resources.open() as workers, contextlib.chdir(file.parent):
        invocation().inputs.add(job)
        runner = job.runner(allow_pickle)
        # Every file is tried first, so that a slip in the last does not waste the fit.
        data, calibration = read_sets(runner, job.data, job.calibration)
        known = data or calibration
        assert known is not None
        if job.assess:
            job.assess.require()
        asked = dict(job.settings.get("explain", {}))
        if job.explain:
            rows = asked.get("rows", [0])
            rows = rows if isinstance(rows, list) else [rows]
            x, numbers = job.explain.pick(rows, known, "the spectra to explain")
        sets = job.study.read(known) if job.study else {}

        with keeping_the_work(folder, _CAGE, allow_pickle):
            cage = runner.fit(data, calibration)
        describe_cage(cage)
        saved = folder.save(cage, _CAGE, allow_pickle=allow_pickle)
        results: dict[str, Any] = {"title": file.name, "cage": cage, "runner": runner}
        if job.assess:
            work = AssessJob(cage, job.assess, folder.path(_VERDICTS), workers)
            makers = [saved, *files_in(job.settings.get("model"))]
            results |= _assess(work, job.assess_options(), makers, file.name, runner.seed)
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
                folder.text(_best(job, search, folder.root), "best.toml")
        folder.report(keep=[_VERDICTS], **results)


def _assess(
    job: AssessJob, options: Sequence[AssessOptions], makers: list[Path], title: str, seed: int
) -> dict[str, Any]:
    """Write the verdicts, and return what the report is to show of them."""
    tally, sample = Tally(), Sample(seed)
    assess_stream(job, options, tally, makers=makers, watch=sample.add)
    if sample.data is not None and len(sample.data) < tally.rows:
        title += f": a random {len(sample.data):,} of the {tally.rows:,} spectra assessed"
    sections = [section for one in options for section in one.sections(job)]
    verdict = sample.verdict(job.cage)
    return {"title": title, "data": sample.data, "verdict": verdict, "sections": sections}


def _best(job: RunFile, search: sc.Search, out: Path) -> str:
    typed = {key: job.settings[key] for key in ("model", "metric") if key in job.settings}
    if job.study and job.study.metrics:
        typed["metric"] = job.study.metrics[0]
    data = (as_table(job.data) or {}) | {"calibration": as_table(job.calibration)}
    return best_run_file(search, typed, {"data": data}, out)
