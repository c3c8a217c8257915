"""The exoplanet plugin's targets: speed, and where explanations of detections put their weight.

The agreement with batman, TauREx, ExoMol and the real noise is held by the plugin's tests, which
print their figures under ``pytest -s``. With ``--studies`` both full studies are timed too.
"""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
import spectracage as sc
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors
from spectracage_exoplanets import LightCurveSimulator, TransmissionSimulator, extract_features
from spectracage_exoplanets._studies._network import NOISE, PRIORS, Size, train

COMMAND = [sys.executable, "-m", "spectracage_cli"]
MOLECULES = ("NH3", "PH3", "SO2", "SiO")
DETECTIONS = 12  # of each
PROBES_JUDGED = 300  # a random sample from each explanation


def table(header, rows):
    for cells in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(cells), "|")
    print()


def seconds(function, repeats=3):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def peak_megabytes(function):
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def speed():
    simulating = seconds(lambda: TransmissionSimulator().simulate(50_000), 1)
    rows = [["Simulate 50,000 spectra", "< 60 s", f"{simulating:.1f} s"]]
    with tempfile.TemporaryDirectory() as scratch:
        small, large = Path(scratch, "small"), Path(scratch, "large")
        LightCurveSimulator(2).write(small)
        for path in small.rglob("*.txt"):
            (large / path.parent.name).mkdir(parents=True, exist_ok=True)
            for copy in range(8):
                (large / path.parent.name / f"{copy}{path.name}").hardlink_to(path)
        files = sorted(small.glob("noisy_train/*"))
        reading = seconds(lambda: [np.loadtxt(path) for path in files]) / len(files)
        for workers in (1, 2):
            each = seconds(lambda n=workers: extract_features(large, workers=n), 2) / 8 / len(files)
            measured = (
                f"{reading / each:.1f}× ({1e3 * each:.2f} against {1e3 * reading:.2f} ms a file)"
            )
            rows.append(
                [f"Features against `numpy.loadtxt`, {workers} worker(s)", "≥ 2×", measured]
            )
        peaks = [peak_megabytes(lambda f=folder: extract_features(f)) for folder in (small, large)]
        measured = f"{peaks[0]:.1f} and {peaks[1]:.1f} MB"
        rows.append(["Peak memory of features, 200 and 1,600 files", "flat", measured])
    table(["Work", "Target", "Measured"], rows)


def studies():
    rows = []
    for name in ("cage", "wasp107b"):
        with tempfile.TemporaryDirectory() as out:
            start = time.perf_counter()
            command = [*COMMAND, "exo", "study", name, "--workers", "2", "--out", out]
            with subprocess.Popen(command, stdout=sys.stderr) as process:
                _, status, usage = os.wait4(process.pid, 0)
            assert status == 0, command
        measured = f"{(time.perf_counter() - start) / 60:.1f} min, {usage.ru_maxrss / 1e6:.1f} GB"
        rows.append([f"`exo study {name}`", "< 20 min, < 6 GB", measured])
    table(["Study", "Target", "Measured"], rows)


class Recorder:
    def __init__(self, model):
        self.model, self.probes = model, []

    def predict(self, X):
        self.probes.append(np.array(X, np.float32))
        return self.model.predict(X)


class Familiarity:
    """Q of 25 components, and the distance to the nearest training row, on standardised inputs."""

    def __init__(self, training, held_out):
        self.mean, self.scale = training.mean(axis=0), training.std(axis=0)
        standard = (training - self.mean) / self.scale
        self.pca, self.rows = PCA(25).fit(standard), NearestNeighbors(n_neighbors=1).fit(standard)
        self.limits = np.percentile(self.measure(held_out), 99, axis=0)

    def measure(self, X):
        standard = (X - self.mean) / self.scale
        residual = standard - self.pca.inverse_transform(self.pca.transform(standard))
        return np.c_[np.square(residual).sum(axis=1), self.rows.kneighbors(standard)[0]]


def strong_detections(trained, simulator, molecule):
    """The first test rows with an abundance over 1 ppm that stands 10 σ high and is retrieved.

    Their bands, the bins above a fifth of the peak contribution, come in two readings: what the
    molecule adds to the whole atmosphere, and what it would add alone.
    """
    test, air = trained.test, trained.test_atmospheres
    output = test.target_names.index(molecule)
    added, alone = (simulator.contributions(air, alone=way)[molecule] for way in (False, True))
    high = (test.y[:, output] > -6) & (added.max(axis=1) > 10 * NOISE * simulator.depth(air).std(1))
    retrieved = np.abs(trained.network.predict(test.X)[:, output] - test.y[:, output]) < 0.5
    rows = np.flatnonzero(high & retrieved)[:DETECTIONS]
    signals = np.stack([added[rows], alone[rows]], axis=1)
    bands = signals > signals.max(axis=2, keepdims=True) / 5
    return output, rows, np.pad(bands, [(0, 0), (0, 0), (0, len(PRIORS))])


def explanations(trained, row, output):
    """Each method's values and probes for one spectrum."""

    def run(name, background, **options):
        model = Recorder(trained.network)
        x = trained.test[row]
        explanation = sc.explain(model, x, name, background=background, seed=row, **options)
        return explanation, np.vstack(model.probes)

    training = trained.training.X
    contrast = run("perturb-c.contrast", training, output=output)
    references = contrast[0].arrays["references"]
    runs = {
        "Tier 1 slope": run("perturb-c", None),
        "SHAP, 100 random background rows": run("shap-baseline", training),
        "SHAP, the same 16 references": run("shap-baseline", references),
        "Contrast": contrast,
    }
    found = {name: (one.values[:, output], probes) for name, (one, probes) in runs.items()}
    return found | {
        "abs(x − b), no model": (np.abs(trained.test.X[row] - references).mean(0), None)
    }


def contrast():
    simulator, size = TransmissionSimulator(), Size.of(quick=False)
    trained = train(simulator, size, threads=2)
    familiarity, rng = Familiarity(trained.training.X, trained.test.X), np.random.default_rng(0)
    inside, probed, widths = {}, {}, []
    for molecule in MOLECULES:
        output, rows, bands = strong_detections(trained, simulator, molecule)
        widths += list(bands.mean(axis=2))
        for row, band in zip(rows.tolist(), bands, strict=True):
            for name, (values, probes) in explanations(trained, row, output).items():
                weight = np.maximum(values, 0)
                share = band @ weight / weight.sum()
                inside.setdefault(name, {}).setdefault(molecule, []).append(share)
                if probes is not None:
                    measures = familiarity.measure(rng.choice(probes, PROBES_JUDGED))
                    shares = (measures <= familiarity.limits).mean(axis=0)
                    probed.setdefault(name, []).append([*shares, len(probes)])
    narrow, wide = np.mean(widths, axis=0)
    print(
        f"{len(widths)} strong detections in simulated spectra; their bands cover "
        f"{narrow:.0%} of the inputs, or {wide:.0%} for a "
        "molecule alone. Targets for contrast: 60% in bands, 95% in distribution.\n"
    )
    rows = []
    for name, by_molecule in inside.items():
        added, alone = np.concatenate(list(by_molecule.values())).T
        shares = [added, *(np.array(one)[:, 0] for one in by_molecule.values()), alone]
        cells = ["–"] * 3
        if name in probed:
            by_q, by_distance, count = np.mean(probed[name], axis=0)
            cells = [f"{by_q:.1%}", f"{by_distance:.1%}", f"{count:,.0f}"]
        rows.append([name, *(f"{np.mean(share):.0%}" for share in shares), *cells])
    header = [
        "In the bands of the molecule alone",
        "In distribution by Q",
        "By nearest training row",
        "Model rows",
    ]
    table(["Method", "Positive weight in bands", *MOLECULES, *header], rows)


def main():
    speed()
    contrast()
    if "--studies" in sys.argv:
        studies()


if __name__ == "__main__":
    main()
