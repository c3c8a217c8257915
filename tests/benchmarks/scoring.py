"""What a verdict costs, in Python and exported, and whether the exported one is the same.

    python tests/benchmarks/scoring.py [speed] [fit] [agreement]

Times are the processor's, on one thread, in predictions of scikit-learn's ``PLSRegression(10)``.
"""

import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import onnxruntime
import spectracage as sc
from _measured import by_instrument
from calibration import TUNED_PLS, splits
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import cross_val_predict
from spectracage_export import export
from threadpoolctl import threadpool_limits

CAGES = {"`pls`": ("pls", "standard"), "`auto`": ("auto", "standard"), "`fast`": ("pls", "fast")}
#: The scoring code was profiled on soil and the first two of these, and never on the others.
OTHER_SETS = ("forages", "wheat_kernels", "tablets_nir", "wheat_idrc2008")


def sets():
    yield "soil", by_instrument("soil")[0]
    for name in OTHER_SETS:
        yield name, splits(name)[0][0]


def ratios(peer, *works, repeats, clock=time.process_time):
    """Each job's best time over the peer's. They take turns."""
    times = np.empty((repeats, 1 + len(works)))
    for turn, column in np.ndindex(times.shape):
        work, started = (peer, *works)[column], clock()
        work()
        times[turn, column] = clock() - started
    best = times.min(axis=0)
    return best[1:] / best[0]


def exported(cage):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    with tempfile.TemporaryDirectory() as folder:
        export(cage, path := Path(folder, "cage.onnx"))
        return onnxruntime.InferenceSession(path, options)


def costs(cage, data):
    peer, graph = PLSRegression(10).fit(data.X, data.y), exported(cage)
    many = data.X[np.arange(10_000) % len(data)]
    bulk = ratios(lambda: peer.predict(many), lambda: cage.assess(many), repeats=5)

    def for_one(row):
        works = peer.predict, cage.assess, lambda X: graph.run(None, {"X": X})
        return ratios(
            *(lambda work=work: [work(row) for _ in range(20)] for work in works), repeats=5
        )

    # One row may be rejected or flagged, which takes longer. The bulk has its share of those.
    return [*bulk, *np.median([for_one(row[None].copy()) for row in data.X[:9]], axis=0)]


def speed():
    print("| Data | Around | 10,000 rows | One row | One row, exported |\n|---|---|---|---|---|")
    for name, data in sets():
        for label, settings in CAGES.items():
            with threadpool_limits(1):
                cells = [f"{one:.1f}" for one in costs(sc.Runner(*settings).fit(data), data)]
            print(f"| {name}, {data.X.shape[1]} bins | {label} |", " | ".join(cells), "|")


def fit_cost(data):
    def peer():
        cross_val_predict(PLSRegression(10), data.X, data.y, cv=5)
        PLSRegression(10).fit(data.X, data.y)

    runner = sc.Runner(PLSRegression(10))
    return ratios(peer, lambda: runner.fit(data), repeats=3, clock=time.perf_counter).item()


def fit():
    print("| Data | Fit, on one thread | On all |\n|---|---|---|")
    for name, data in sets():
        with threadpool_limits(1):
            alone = fit_cost(data)
        print(f"| {name} | {alone:.0f} | {fit_cost(data):.0f} |")


def agreement():
    """On the test rows of each set, as they are and with spikes, steps and noise of many sizes."""
    rows = differing = gap = 0
    for name in TUNED_PLS:
        (training, test), rng = splits(name)[0], np.random.default_rng(0)
        cage, bins = sc.Runner().fit(training), np.arange(test.X.shape[1])
        at = rng.integers(len(bins), size=(len(test), 1))
        size = training.X.std(axis=0) * 10 ** rng.uniform(-3, 1, at.shape)
        shapes = 0, bins == at, bins >= at, rng.normal(size=test.X.shape)
        X = np.vstack([test.X + size * shape for shape in shapes])
        accepted, prediction = exported(cage).run(["accepted", "prediction"], {"X": X})
        verdict = cage.assess(X)
        rows, differing = rows + len(X), differing + (accepted != verdict.accepted).sum()
        gap = max(gap, np.nanmax(np.abs(prediction - verdict.prediction) / cage.target_spread))
    print(f"{differing} of {rows:,} verdicts differ. Predictions: at most {gap:.0e} of the spread.")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    sections = {one.__name__: one for one in (speed, fit, agreement)}
    for section in sys.argv[1:] or sections:
        sections[section]()
