"""What explaining one rejection costs, and whether it finds faults that were put into spectra.

The spectra are measured, and are read from ../shared/data. The peer is contrast by windows.
"""

import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import spectracage as sc
from threadpoolctl import threadpool_limits

DATA = Path(__file__).parents[3] / "shared" / "data"
FAULTS = ("spike", "band", "noise", "step")
SPLITS = ("patterns", "windows")


def fitted(name):
    if name == "soil":
        table = pd.read_csv(DATA / "soil/soil.csv").query("site == 'SSP.460'")
    else:
        table = pd.read_csv(DATA / "meat/tecator.csv").drop_duplicates("sample")
    X, y = table.iloc[:, 4:], table["SOC" if name == "soil" else "fat"]
    new = np.arange(len(X)) % 4 == 0
    return (
        sc.Runner("pls", gate=sc.Coverage()).fit(sc.Dataset(X[~new], y[~new])),
        X[new].to_numpy(),
        X[~new].to_numpy(),
    )


def seconds(function, repeats=5):
    times = []
    for _ in range(repeats):
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return min(times)


def fault(kind, x, training, rng):
    """A change of the size of the training spread, and the bins in which it lies."""
    bins, spread = np.arange(len(x)), training.std(axis=0)
    start, width = rng.integers(len(x) // 10, len(x) * 8 // 10), max(4, len(x) // 20)
    inside = (start <= bins) & (bins < start + width)
    if kind == "whole":
        away = x - training.mean(axis=0)
        return away / np.abs(away / spread).mean(), bins >= 0
    if kind == "step":  # it shows at its edge
        return spread[start] * (bins >= start), np.abs(bins - start) <= width / 2
    shapes = {"spike": bins == start, "noise": rng.normal(size=len(x))}
    shape = shapes.get(kind, np.sin(np.pi * (bins - start + 1) / (width + 1)) ** 2) * inside
    return spread[start] * shape, shape != 0


def spoilt(cage, x, change):
    """With twice as much of the change as it takes to be rejected."""
    sizes = 2.0 ** np.arange(-10, 5, 0.5)
    rejected = ~cage.assess(x + sizes[:, None] * change).accepted
    return x + 2 * sizes[rejected.argmax()] * change


def main():
    print("| Set | Split | Cost in verdicts of a batch of 1,000 (target 2,000) | Rows |", end="")
    print(" Peak in the fault | Positive weight in it | Size over sum, extreme spectra |")
    print("|---" * 7 + "|")
    for name in ("soil", "meat"):
        (cage, new, training), rng = fitted(name), np.random.default_rng(1)
        accepted, cases = new[cage.assess(new).accepted], []
        for kind in (*FAULTS, "whole") * 2:
            x = rng.choice(accepted)
            change, bins = fault(kind, x, training, rng)
            cases.append((kind, spoilt(cage, x, change), bins))
        thousand = new[np.arange(1000) % len(new)]
        unit = seconds(lambda: cage.assess(thousand))  # noqa: B023
        for split in SPLITS:
            peaks, weights, sizes, times = [], [], [], []
            for kind, x, bins in cases:
                start = time.process_time()
                found = cage.explain(x, of="risk", split=split)
                times.append(time.process_time() - start)
                values = found.values[:, 0]
                if kind == "whole":
                    sizes.append(np.abs(values).sum() / abs(values.sum()))
                else:
                    peaks.append(bins[values.argmax()])
                    weights.append(values.clip(0)[bins].sum() / values.clip(0).sum())
            cost = 1000 * np.median(times) / unit
            print(
                f"| {name} | {split} | {cost:,.0f} | {found.model_rows:,} | "
                f"{sum(peaks)} of {len(peaks)} | {np.mean(weights):.0%} | {np.mean(sizes):.1f} |"
            )


if __name__ == "__main__":
    warnings.simplefilter("ignore", sc.SpectracageWarning)
    threadpool_limits(1)  # idle threads spin, and that would count as processor time
    main()
