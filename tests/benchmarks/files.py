"""Reading files: a plain CSV against pandas, a large folder, and the first read of a process."""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow
from spectracage_formats import read

DATA = Path(__file__).parents[3] / "shared" / "data"


def seconds(*jobs, rounds=7):
    """The least processor time of each job, taken in turns."""
    times = np.empty((rounds, len(jobs)))
    for row in times:
        for place, job in enumerate(jobs):
            start = time.process_time()
            job()
            row[place] = time.process_time() - start
    return times.min(axis=0)


def simulated_table(path, rows, bins):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((rows, bins)).round(6), columns=400 + 2 * np.arange(bins))
    frame.insert(0, "y", rng.random(rows).round(2))
    frame.insert(0, "sample", [f"s{row}" for row in range(rows)])
    frame.to_csv(path, index=False)
    return path


def against_pandas(name, path, target):
    theirs, ours = seconds(lambda: pd.read_csv(path), lambda: read(path, target=target))
    rows, bins = read(path, target=target).data.X.shape
    print(f"| {name} | {rows:,} × {bins:,} | {1e3 * theirs:.0f} ms | {ours / theirs:.2f}× |")


def folder_seconds(folder, count):
    """To read and join that many files of 200 bins."""
    folder.mkdir()
    values = np.random.default_rng(0).random(200)
    text = "".join(f"{900 + 2 * place},{value:.5f}\n" for place, value in enumerate(values))
    for number in range(count):
        (folder / f"s{number}.dpt").write_text(text)
    pd.DataFrame({"file": [f"s{n}" for n in range(count)], "y": 1}).to_csv(
        lab := folder / "lab.csv"
    )
    start = time.process_time()
    assert len(read(folder, target="y", targets_from=lab).data) == count
    return time.process_time() - start


def process_seconds(code):
    def used():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    times = []
    for _ in range(3):
        start = used()
        subprocess.run([sys.executable, "-c", code], check=True)
        times.append(used() - start)
    return min(times)


def main():
    pyarrow.set_cpu_count(1)  # as pandas has
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        print("| Plain CSV (target: 1.5×) | Shape | pandas | Ours |\n|---|---|---|---|")
        against_pandas("Soil", DATA / "soil" / "soil.csv", "clay")
        against_pandas("Corn", DATA / "corn" / "corn.csv", "oil")
        against_pandas("Meat", DATA / "meat" / "tecator.csv", "fat")
        for shape in ((20_000, 200), (500, 4000), (100_000, 12)):
            against_pandas("Simulated", simulated_table(scratch / "a.csv", *shape), "y")
        small, large = (folder_seconds(scratch / str(n), n) / n for n in (1000, 10_000))
        print(
            f"\nA file in a folder (target: linear time): {1e3 * small:.1f} ms among 1,000 and "
            f"{1e3 * large:.1f} ms among 10,000, {large / small:.2f}×"
        )
        one = str(simulated_table(scratch / "one.csv", 1, 400))
        ours = process_seconds(f"import spectracage_formats as f; f.read({one!r})")
        ratio = ours / process_seconds("import numpy, pandas")
        print(f"A new process that reads one row: {ratio:.2f}× one that imports numpy and pandas")


if __name__ == "__main__":
    main()
