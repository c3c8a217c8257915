"""Every other command and public function, on a small input and on one 16 times as large.

    python tests/benchmarks/everything.py                  # all jobs
    python tests/benchmarks/everything.py repair "$ look"  # those whose names start so

Each job is set against a floor, which is work that it cannot do without, on the same input. The
floor of a command also has the start of a Python that imports numpy and pandas. Times are the
processor's, on one thread, and the least of up to three turns. All spectra are simulated.
"""

import inspect
import os
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import chdir
from functools import cache, cached_property
from pathlib import Path
from resource import RUSAGE_CHILDREN, getrusage
from string import Formatter

import attrs
import numpy as np
import pandas as pd
import spectracage as sc
from spectracage_conformity import decide
from spectracage_diagnosis import repair
from spectracage_exoplanets import TransmissionSimulator, fit_retrieval, read_spectrum
from spectracage_formats import read, write_table, write_verdicts
from spectracage_instruments import assess_cube, resample
from spectracage_perturb_c import write_probes
from spectracage_report import save_plot, write_report
from spectracage_screening import screen
from spectracage_upkeep import choose, transfer, update, validate
from threadpoolctl import threadpool_limits

SMALL, LARGE = 100, 1600
AXIS = np.linspace(1000, 2495, 300)
RUNNER = sc.Runner("pls")
TURNS, ENOUGH_SECONDS = 3, 1.0


def spectra(rows, seed, faulty=0.0):
    """Mixtures of twelve bands, two to a sample. The share ``faulty`` has a spike or a step."""
    rng = np.random.default_rng(seed)
    bands = np.exp(-0.5 * ((AXIS - np.linspace(1050, 2450, 12)[:, None]) / 60) ** 2)
    amounts = rng.uniform(0.1, 0.5, (rows, 12))
    amounts[1::2] = amounts[:-1:2] + rng.normal(0, 0.002, (rows // 2, 12))
    X = rng.normal(amounts @ bands + rng.normal(0.2, 0.02, (rows, 1)), 0.002)
    for row in np.flatnonzero(rng.random(rows) < faulty):
        start = rng.integers(20, 280)
        X[row, start : start + 1 if row % 2 else None] += 0.1
    fat = 40 * amounts[:, 3] + 10 * amounts[:, 7] ** 2 + rng.normal(0, 0.2, rows)
    samples = [f"s{seed}-{row // 2}" for row in range(rows)]
    ids = [f"{sample}_{row % 2}" for row, sample in enumerate(samples)]
    names = {"ids": ids, "target_names": ["fat"], "feature_names": [f"{at:g}" for at in AXIS]}
    return sc.Dataset(X.round(5), fat.round(3), samples, AXIS, axis_unit="nm", **names)


def table(data):
    frame = pd.DataFrame(data.X, pd.Index(data.ids, name="id"), list(data.feature_names))
    return frame.assign(fat=data.y[:, 0], sample=data.groups)


@cache
def fitted():
    return RUNNER.fit(spectra(200, 0))


def made(make):
    """An input that is made when a job first names it. It names what it is made from, too."""
    return cached_property(lambda self: make(**self.given_to(make)))


def written(name, write):
    """The same, for a file. ``write`` takes its path first."""

    def make(self):
        write(path := self.folder / name, **self.given_to(write, skip=1))
        return path

    return cached_property(make)


def write_scans(folder, new):
    """A file for each spectrum, as an instrument saves them."""
    folder.mkdir()
    for name, x in zip(new.ids, new.X, strict=True):
        np.savetxt(folder / f"{name}.csv", np.c_[AXIS, x], "%g", ",")


def write_cube(header, new):
    """An ENVI cube, with ten pixels for each spectrum."""
    np.tile(new.X, (10, 1)).astype("<f4").tofile(header.with_suffix(".raw"))
    header.write_text(
        f"ENVI\nsamples = 100\nlines = {len(new) // 10}\nbands = {len(AXIS)}\ndata type = 4\n"
        f"interleave = bip\nbyte order = 0\nwavelength = {{{', '.join(new.feature_names)}}}\n"
    )


def write_study(path, training_csv, new_csv):
    path.write_text(
        f'model = "pls"\n[data]\npath = "{training_csv}"\ntarget = "fat"\ngroup = "sample"\n'
        f'[assess]\npath = "{new_csv}"\n'
    )


def write_light_curves(folder, few):
    run(spectracage(f"exo simulate light-curves --planets {few} --spots 1 --out {folder}"))


def write_retrieval(path, published):
    fit_retrieval(read_spectrum(published), model="ridge", simulations=1000).save(path)


def write_transit(path, published):
    spectrum = read_spectrum(published)
    np.savez(path, X=[spectrum.depth], sigma=[spectrum.sigma], wavelength=spectrum.wavelength)


def write_star(path, rows):
    """Two long spectra, with an error bar for each of their bins."""
    axis = np.linspace(3800, 9200, 20 * rows)
    np.savez(
        path, X=[np.sin(axis), np.cos(axis)], sigma=np.full((2, len(axis)), 0.1), wavelength=axis
    )


def write_log(path, cage_file, new_csv):
    run(spectracage(f"watch {cage_file} {new_csv}* --out {path}.csv --log {path} --once"))


def write_questions(folder, standards, few):
    write_probes(standards[:few], folder, sigma=0.01)


def write_answers(path, questions):
    pd.read_csv(questions / "probes.csv", index_col=0).mean(axis=1).rename("fat").to_csv(path)


def write_published(path, rows):
    """A transmission spectrum of a warm Saturn, with error bars."""
    wavelength = np.geomspace(0.8, 10, rows // 4)
    air = {"planet_radius": 10, "planet_mass": 45, "planet_temp": 800, "star_rad": 0.7, "H2O": -4}
    depth = np.random.default_rng(0).normal(TransmissionSimulator(wavelength).depth(air)[0], 5e-5)
    columns = {"wavelength (um)": wavelength, "depth (ppm)": 1e6 * depth, "error (ppm)": 50}
    pd.DataFrame(columns).to_csv(path, index=False)


class Inputs:
    """What the jobs take, at one size. A job gets an input by naming it as an argument."""

    def __init__(self, rows, folder):
        self.rows, self.folder = rows, folder
        self.few = rows // SMALL  # for jobs that take seconds for each row
        folder.mkdir()

    def given_to(self, function, skip=0):
        return {
            name: getattr(self, name) for name in [*inspect.signature(function).parameters][skip:]
        }

    cage = made(lambda: fitted())
    training = made(lambda rows: spectra(rows, 1))
    new = made(lambda rows: spectra(rows, 2, faulty=0.1))
    drifted = made(lambda new: attrs.evolve(new, X=new.X * np.linspace(1, 1.05, len(AXIS))))
    standards = made(lambda rows: spectra(rows // 10, 3))
    away = made(lambda standards: attrs.evolve(standards, X=1.05 * standards.X + 0.01))
    shifted = made(lambda new: sc.Dataset(new.X, axis=AXIS + 0.5, axis_unit="nm"))
    frame = made(lambda new: table(new))
    verdict = made(lambda cage, new: cage.assess(new))
    verdict_frame = made(lambda verdict: verdict.to_frame())
    own_cage = made(lambda training: RUNNER.fit(training))
    evaluation = made(lambda training: RUNNER.evaluate(training))
    cage_file = written("fat.cage", lambda path, cage: cage.save(path))
    own_file = written("own.cage", lambda path, own_cage: own_cage.save(path))
    training_csv = written("training.csv", lambda path, training: table(training).to_csv(path))
    new_csv = written("new.csv", lambda path, frame: frame.to_csv(path))
    lab_csv = written("lab.csv", lambda path, frame: frame["fat"].to_csv(path))
    new_xlsx = written("new.xlsx", lambda path, frame: frame.to_excel(path))
    drifted_csv = written("drifted.csv", lambda path, drifted: table(drifted).to_csv(path))
    home_csv = written("home.csv", lambda path, standards: table(standards).to_csv(path))
    away_csv = written("away.csv", lambda path, away: table(away).to_csv(path))
    scans = written("scans", write_scans)
    cube = written("cube.hdr", write_cube)
    study = written("run.toml", write_study)
    published = written("published.csv", write_published)
    retrieval = written("retrieval.cage", write_retrieval)
    transit = written("transit.npz", write_transit)
    star = written("star.npz", write_star)
    log = written("log.sqlite", write_log)
    questions = written("questions", write_questions)
    answers = written("answers.csv", write_answers)
    light_curves = written("light-curves", write_light_curves)


FLOORS = {
    "start": lambda: run([sys.executable, "-c", "import numpy, pandas"]),
    "assess": lambda cage, new: cage.assess(new),
    "assess pixels": lambda cage, new: cage.assess(np.tile(new.X, (10, 1))),
    "fit": lambda training: RUNNER.fit(training),
    "read_csv": lambda new_csv: pd.read_csv(new_csv),
    "read_excel": lambda new_xlsx: pd.read_excel(new_xlsx, engine="calamine"),
    "loadtxt": lambda scans: [np.loadtxt(path, delimiter=",") for path in scans.iterdir()],
    "numpy.load": lambda star: dict(np.load(star)),
    "to_csv": lambda frame: frame.to_csv("out.csv"),
    "copy": lambda own_file: shutil.copy(own_file, "out.cage"),
}

#: name: (floor, job)
FUNCTIONS = {
    "Cage.save": ("copy", lambda own_cage: own_cage.save("out.cage")),
    "Cage.load": ("copy", lambda own_file: sc.Cage.load(own_file)),
    "inspect": ("copy", lambda own_file: sc.inspect(own_file)),
    "read a table": ("read_csv", lambda new_csv: read(new_csv)),
    "read a workbook": ("read_excel", lambda new_xlsx: read(new_xlsx)),
    "read a folder": ("loadtxt", lambda scans: read(scans)),
    "read error bars": ("numpy.load", lambda star: read(star)),
    "write_table": ("to_csv", lambda frame: write_table(frame, "out.csv")),
    "write_verdicts": ("assess", lambda verdict_frame: write_verdicts(verdict_frame, "out.csv")),
    "to_frame": ("assess", lambda verdict: verdict.to_frame()),
    "to_records": ("assess", lambda verdict: verdict.to_records()),
    "by_sample": ("assess", lambda verdict: verdict.by_sample()),
    "monitor": ("assess", lambda cage, verdict: cage.monitor().update(verdict)),
    "decide": ("assess", lambda cage, new: decide(cage, new, {"fat": (None, 15)})),
    "repair": ("assess", lambda cage, new: repair(cage, new)),
    "resample": ("assess", lambda cage, shifted: resample(cage, shifted)),
    "assess_cube": ("assess pixels", lambda cage, cube: assess_cube(cage, cube, "maps.hdr")),
    "recalibrate": ("assess", lambda cage, training: cage.recalibrate(training)),
    "validate": ("assess", lambda cage, new: validate(cage, new)),
    "choose": ("assess", lambda cage, drifted: choose(cage, drifted, 10)),
    "update": ("fit", lambda cage, drifted: update(cage, drifted)),
    "transfer": ("fit", lambda cage, standards, away: transfer(cage, standards, away)),
    "screen": ("fit", lambda training: screen(training)),
    "evaluate": ("fit", lambda training: RUNNER.evaluate(training)),
    "search": ("fit", lambda evaluation: evaluation.search()),
    "save_plot": ("assess", lambda verdict: save_plot(verdict, "out.png")),
    "write_report": (
        "assess",
        lambda cage, new, verdict: write_report(
            "out", title="Fat", cage=cage, data=new, verdict=verdict
        ),
    ),
}

LABELLED = "--target fat --group sample"
PLANET = "--planet-mass 45 --planet-radius 10 --star-radius 0.7 --planet-temp 800"
#: name: (floor besides the start, words). Words with no input in braces are run at one size.
COMMANDS = {
    "--help": (None, "--help"),
    "plugins": (None, "plugins"),
    "new-plugin": (None, "new-plugin mine"),
    "inspect": (None, "inspect {own_file}"),
    "fit": ("fit", "fit {training_csv} --model pls --out out.cage " + LABELLED),
    "assess to CSV": ("assess", "assess {cage_file} {new_csv} --out out.csv"),
    "assess to JSON": ("assess", "assess {cage_file} {new_csv} --out out.json"),
    "assess a folder": ("assess", "assess {cage_file} {scans} --out out.csv"),
    "assess and decide": (
        "assess",
        "assess {cage_file} {new_csv} --out out.csv --repair --spec fat=:15 --monitor state",
    ),
    "watch": ("assess", "watch {cage_file} {scans} --out out.csv --once --settle 0.01"),
    "lab-values": ("assess", "lab-values {cage_file} {log} --sheet {lab_csv}"),
    "look": ("fit", "look {training_csv} --out out " + LABELLED),
    "run": ("fit", "run {study} --out out"),
    "evaluate": ("fit", "evaluate {training_csv} --model pls --out out " + LABELLED),
    "recalibrate": (
        "assess",
        "recalibrate {cage_file} --calibration {training_csv} --out out.cage",
    ),
    "validate": ("assess", "validate {cage_file} {new_csv} --out out"),
    "choose": ("assess", "choose {cage_file} {drifted_csv} --out out.csv"),
    "update": ("fit", "update {cage_file} {drifted_csv} --out out.cage"),
    "transfer": ("fit", "transfer {cage_file} {home_csv} {away_csv} --out out.cage"),
    "plan": (None, "plan {cage_file} {home_csv} --row 1-{few} --sigma 0.01 --tolerance 1"),
    "compare": (None, "compare {cage_file} {home_csv} --row 1-{few} --out out"),
    "probes": (None, "probes {home_csv} --row 1-{few} --sigma 0.01 --out out"),
    "answers": (None, "answers {questions} {answers} --out out"),
    "resimulate": (None, "resimulate {retrieval} {transit} --out out"),
    "posterior": (None, "posterior {retrieval} {transit} --draws 200 --out out"),
    "demo": (None, "demo"),
    "exo spectrum": (None, "exo spectrum {published}"),
    "exo simulate spectra": (None, "exo simulate spectra --count {rows}0"),
    "exo simulate light-curves": (None, "exo simulate light-curves --planets {few} --spots 1"),
    "exo features": (None, "exo features {light_curves}"),
    "exo radii": (None, "exo radii {light_curves} --quick"),
    "exo retrieve": (None, "exo retrieve {published} --quick " + PLANET),
    "exo study cage": (None, "exo study cage --quick"),
    "exo study wasp107b": (None, "exo study wasp107b --quick"),
}
RESULTS = (0, 3)  # the exit statuses of work that is done; 3 is an alarm


def clock():
    children = getrusage(RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def spectracage(line):
    return [sys.executable, "-m", "spectracage_cli", *line.split()]


def run(words):
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    if done.returncode not in RESULTS:
        sys.exit(f"{' '.join(words)} failed:\n{done.stderr}")


def prepared(job, inputs):
    """The job as a call without arguments, with its inputs made."""
    if callable(job):
        given = inputs.given_to(job)
        return lambda: job(**given)
    given = {name: getattr(inputs, name) for _, name, *_ in Formatter().parse(job) if name}
    return lambda: run(spectracage(job.format(**given)))


def seconds(job, inputs):
    call, turns = prepared(job, inputs), []
    while len(turns) < TURNS and sum(turns) < ENOUGH_SECONDS:
        with tempfile.TemporaryDirectory() as empty, chdir(empty):
            start = clock()
            call()
            turns.append(clock() - start)
    return min(turns)


@cache
def floor_seconds(name, inputs):
    return seconds(FLOORS[name], inputs)


def jobs():
    for name, (floor, function) in FUNCTIONS.items():
        yield name, [floor], function
    for name, (floor, words) in COMMANDS.items():
        yield f"$ {name}", ["start", floor] if floor else ["start"], words


def main(asked):
    print("| Job | Small | Large | Growth | Floor | In floors |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        both = [Inputs(rows, Path(scratch, str(rows))) for rows in (SMALL, LARGE)]
        for name, floors, job in jobs():
            if asked and not name.startswith(tuple(asked)):
                continue
            sizes = both if callable(job) or "{" in job else both[:1]
            times = [seconds(job, inputs) for inputs in sizes]
            least = [sum(floor_seconds(floor, inputs) for floor in floors) for inputs in sizes]
            ratios = ", ".join(f"{ratio:.3g}" for ratio in np.divide(times, least))
            small, *large = times
            more = f"{large[0]:.3f} s | {large[0] / small:.1f}" if large else " | "
            print(
                f"| {name} | {small:.3f} s | {more} | {' + '.join(floors)} | {ratios} |", flush=True
            )


if __name__ == "__main__":
    os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MPLBACKEND": "Agg"}
    warnings.simplefilter("ignore", sc.SpectracageWarning)
    with threadpool_limits(1):
        main(sys.argv[1:])
