"""The explainers' and the planner's targets, beside shap and captum.

The network has the PERTURB-c paper's shape and is trained here on simulated spectra. The soil
spectra are measured, and are read from ../shared/data if they are there.

Usage: python tests/benchmarks/explainers.py [overhead]

With "overhead", only the cost against bare forward passes is measured.
"""

import sys
import time
import tracemalloc
import warnings
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import pandas as pd
import shap
import spectracage as sc
import spectracage_perturb_c as pc
import torch
from captum.attr import Occlusion
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits

SOIL = Path(__file__).parents[3] / "shared" / "data" / "soil" / "soil.csv"
BINS, PRIORS, SPECIES = 100, 3, 10
AXIS = np.r_[np.geomspace(0.5, 8, BINS), [np.nan] * PRIORS]
SIGMA = np.r_[np.full(BINS, 0.05), [0.1] * PRIORS]


def simulate(rows, seed):
    """Spectra like transit depths, the log of summed opacities; three priors; eight targets."""
    fixed, rng = np.random.default_rng(0), np.random.default_rng(seed)
    centres, widths = fixed.uniform(0, BINS, (SPECIES, 3, 1)), fixed.uniform(1, 3, (SPECIES, 3, 1))
    opacity = np.exp(-0.5 * ((np.arange(BINS) - centres) / widths) ** 2).sum(axis=1)
    abundance, cloud = rng.uniform(-2, 2, (rows, SPECIES)), rng.uniform(-0.5, 0.5, (rows, 1))
    depth = np.log(10**abundance @ opacity + 10**cloud) * rng.uniform(0.8, 1.2, (rows, 1))
    X = np.c_[depth, abundance[:, :PRIORS]] + SIGMA * rng.normal(size=(rows, BINS + PRIORS))
    return X, np.c_[abundance[:, PRIORS:], cloud], opacity[PRIORS:]


def train(X, y, epochs=25):
    torch.manual_seed(0)
    sizes, layers = [BINS + PRIORS, 128, 256, 128], []
    for inputs, outputs in pairwise(sizes):
        layers += [torch.nn.Linear(inputs, outputs), torch.nn.LeakyReLU()]
    network = torch.nn.Sequential(*layers, torch.nn.Linear(sizes[-1], y.shape[1]))
    X, y = torch.tensor(X, dtype=torch.float32), torch.tensor(y, dtype=torch.float32)
    optimiser = torch.optim.Adam(network.parameters(), 2e-3)
    for _ in range(epochs):
        for batch in torch.randperm(len(X)).split(256):
            optimiser.zero_grad()
            torch.nn.functional.mse_loss(network(X[batch]), y[batch]).backward()
            optimiser.step()
    return network.eval()


def as_function(network):
    def predict(X):
        with torch.inference_mode():
            return network(torch.as_tensor(X, dtype=torch.float32)).numpy()

    return predict


def seconds(jobs, rounds=4, clock=time.perf_counter):
    """The best time of each job, after a warm-up. They take turns, so all meet the same load."""
    best = dict.fromkeys(jobs, np.inf)
    for turn in range(rounds + 1):
        for name, job in jobs.items():
            began = clock()
            while (start := clock()) - began < 0.2:
                job()
                if turn:
                    best[name] = min(best[name], clock() - start)
    return best


def table(title, header, rows):
    print(f"\n### {title}\n")
    for cells in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


def speed(network, background, x):
    f = as_function(network)
    kernel = shap.KernelExplainer(f, background[:100])
    permutation = shap.Explainer(f, background[:100])
    occlusion, tensor = Occlusion(network), torch.tensor(x[None], dtype=torch.float32)

    def ours(**options):
        return lambda: sc.explain(network, x, sigma=SIGMA, axis=AXIS, **options)

    def occlude():
        for output in range(8):
            occlusion.attribute(tensor, (3,), target=output, perturbations_per_eval=len(x))

    took = seconds(
        {
            "shap KernelExplainer": lambda: kernel.shap_values(x, silent=True),
            "shap permutation": lambda: permutation(x[None], silent=True),
            "captum occlusion, all outputs": occlude,
            "tier 1": ours(),
            "tier 2": ours(tier=2),
        }
    )
    rows = [(name, f"{1e3 * time:,.2f}") for name, time in took.items()]
    table("Time for one spectrum", ["Method", "ms"], rows)
    ratios = [
        ("shap KernelExplainer", "tier 1", "≥ 500"),
        ("shap permutation", "tier 1", "≥ 50"),
        ("shap KernelExplainer", "tier 2", "≥ 60"),
        ("captum occlusion, all outputs", "tier 1", "none"),
    ]
    rows = [(f"{a} / {b}", target, f"{took[a] / took[b]:,.2f}") for a, b, target in ratios]
    table("Ratios of time", ["Ratio", "Target", "Measured"], rows)


def small_networks(x):
    """One network of 52-64-64-5 in three forms, each with its bare forward pass."""
    X, y, _ = simulate(2000, seed=3)
    fitted = MLPRegressor(hidden_layer_sizes=(64, 64), max_iter=30, random_state=0)
    fitted.fit(X[:, : len(x)], y[:, :5])
    weights, layers = [*zip(fitted.coefs_, fitted.intercepts_, strict=True)], []
    for matrix, bias in weights:
        layers += [layer := torch.nn.Linear(*matrix.shape), torch.nn.ReLU()]
        layer.load_state_dict({"weight": torch.tensor(matrix.T), "bias": torch.tensor(bias)})
    network = torch.nn.Sequential(*layers[:-1]).eval()

    def function(X):
        for matrix, bias in weights[:-1]:
            X = np.maximum(X @ matrix + bias, 0)
        return X @ weights[-1][0] + weights[-1][1]

    return {
        "52-64-64-5, torch": (network, as_function(network), x),
        "52-64-64-5, NumPy": (function, function, x),
        "52-64-64-5, scikit-learn": (fitted, fitted.predict, x),
    }


def against_bare_passes(model, bare, x, **options):
    """The rows, and the seconds of the explanation and of the quickest way to predict as many."""
    given = {"sigma": SIGMA[: len(x)], "axis": AXIS[: len(x)], **options}
    count = sc.explain(model, x, **given).model_rows
    probes = x + given["sigma"] * np.random.default_rng(0).normal(size=(count, len(x)))
    jobs = {"ours": lambda: sc.explain(model, x, **given)}
    for batches in {1, -(-count // 2048), -(-count // 8192)}:
        parts = np.array_split(probes, batches)
        jobs[batches] = lambda parts=parts: [bare(part) for part in parts]
    with threadpool_limits(1):  # idle threads spin, and that would count as processor time
        took = seconds(jobs, clock=time.process_time)
    return count, took.pop("ours"), min(took.values())


def overhead(network, x):
    models = {"The paper's, torch": (network, as_function(network), x)} | small_networks(x[:52])
    rows = []
    for (name, case), tier, sampling in product(models.items(), (1, 2), ("quadrature", "random")):
        count, ours, bare = against_bare_passes(*case, tier=tier, sampling=sampling)
        times = f"{1e3 * ours:.2f}", f"{1e3 * bare:.2f}", f"{ours / bare:.2f}"
        rows.append((name, tier, sampling, f"{count:,}", *times))
    header = ["Network", "Tier", "Sampling", "Rows", "ms", "Bare, ms", "Ratio (target ≤ 1.25)"]
    table("`sc.explain` against as many bare forward passes", header, rows)


def accuracy(network, spectra):
    rows = []
    for factor in (1, 10):
        errors = []
        for seed, x in enumerate(spectra):
            given = {"sigma": factor * SIGMA, "axis": AXIS, "seed": seed}
            dense = sc.explain(
                network, x, tier=2, samples=401, span=6, refine=False, **given
            ).values
            default = sc.explain(network, x, **given)
            random = sc.explain(network, x, sampling="random", **given)
            found = (default.values - dense, random.values - dense, default.arrays["error"])
            errors.append([np.linalg.norm(one) / np.linalg.norm(dense) for one in found])
        default, random, estimate = np.mean(errors, axis=0)
        shares = (f"{one:.2%}" for one in (default, estimate, random))
        rows.append((f"{factor} × σ", *shares, "≤ 0.33", f"{default / random:.2f}"))
    header = ["Noise", "Default", "Its own estimate", "50 random draws", "Target ratio", "Measured"]
    table("Error of tier 1 against a dense grid", header, rows)

    weights, bins = np.random.default_rng(0).normal(size=BINS), np.arange(BINS)
    exact = 0.05 * np.exp(-16 * np.log(2) * (bins - bins[:, None]) ** 2 / 4**2) @ weights
    found = sc.explain(lambda X: X @ weights, spectra[0, :BINS], sigma=0.05).values[:, 0]
    error = np.abs(found - exact).max() / np.abs(exact).max()
    table("A linear model", ["Target", "Largest relative error"], [("exact", f"{error:.0e}")])


def planner(network, spectra, draws=100_000):
    f, rng, rows = as_function(network), np.random.default_rng(1), []
    for output, x in enumerate(spectra):
        sigma, base = SIGMA * np.isfinite(AXIS), f(x[None])[0, output]
        tolerance = {"tolerance": "+15%/-5%", "relative": "log10", "output": output}
        plan = pc.plan(network, x, sigma=sigma, axis=AXIS, **tolerance)
        shares = []
        for visits in (plan.visits, plan.visits - 1):
            noisy = x + sigma / np.sqrt(max(visits, 1)) * rng.normal(size=(draws, len(x)))
            ratio = 10 ** (np.vstack([f(part) for part in np.split(noisy, 20)])[:, output] - base)
            shares.append(f"{((ratio >= 0.95) & (ratio <= 1.15)).mean():.2%}" if visits else "-")
        rows.append((output, plan.visits, *shares))
    margin = 2 * np.sqrt(0.95 * 0.05 * (1 / draws + 1 / 20_000))
    header = ["Output", "Visits", "Within (target ≥ 95%)", "With one fewer (target < 95%)"]
    table(f"The planner on fresh noise; sampling error ±{margin:.2%}", header, rows)


def bands(network, background, X, y, opacity):
    frames = []
    for output in range(3):
        inside = np.r_[opacity[output] > opacity[output].max() / 5, [False] * PRIORS]
        chosen = {name: name for name in ("perturb-c", "perturb-c.contrast", "shap-baseline")}
        chosen["perturb-c.contrast"] = {"name": "perturb-c.contrast", "output": output}
        given = {"sigma": SIGMA, "axis": AXIS, "background": background, "bands": inside}
        strong = X[y[:, output] > 1.5][:3]
        found = pc.compare(network, strong, chosen, output=output, seeds=2, **given)
        frames.append(found.to_frame())
    mean = sum(frames) / len(frames)
    rows = [(name, *(f"{value:,.5g}" for value in row.round(3))) for name, row in mean.iterrows()]
    table("Explainers on nine simulated strong detections", ["Explainer", *mean.columns], rows)


def wide(bins=5000):
    rng, rows = np.random.default_rng(0), []
    weights, background = rng.normal(size=(bins, 8)) / bins**0.5, rng.normal(size=(200, bins))
    given = {"sigma": 0.05, "background": background}
    for label, explainer in {
        "tier 1": "perturb-c",
        "tier 2": {"name": "perturb-c", "tier": 2},
        "contrast": {"name": "perturb-c.contrast", "output": 0},
    }.items():
        tracemalloc.start()
        sc.explain(lambda X: np.tanh(X @ weights), 3 * background[0], explainer, **given)
        rows.append((label, f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f}"))
        tracemalloc.stop()
    table(f"Peak memory on {bins:,} bins", ["Explainer", "MB"], rows)


def soil_bumps(trials=30, explainer=None, model="pls", seed=0, **options):
    """The share of trials in which the largest value is within one bin of the bump."""
    frame, rng = pd.read_csv(SOIL), np.random.default_rng(seed)
    frame = frame[frame["site"] == "SSP.460"]
    X, y = frame.filter(like="wl_").to_numpy(), frame["SOC"].to_numpy()
    held, known = np.split(rng.permutation(len(X)), [len(X) // 5])
    cage = sc.Runner(model=model, gate=sc.Coverage()).fit(sc.Dataset(X[known], y[known]))
    hits = 0
    for row in rng.choice(held, trials):
        start = rng.integers(X.shape[1] - 2)
        x = X[row].copy()
        x[start : start + 3] += 5 * X[known, start : start + 3].std(axis=0)
        top = cage.explain(x, explainer, of="risk", **options).values.argmax()
        hits += start - 1 <= top <= start + 3
    return hits / trials


def main(only=None):
    warnings.simplefilter("ignore", UserWarning)
    background, y, opacity = simulate(10_000, seed=1)
    network = train(background, y)
    X, truth, _ = simulate(200, seed=2)
    overhead(network, X[0])
    if only == "overhead":
        return
    speed(network, background, X[0])
    accuracy(network, X[:6])
    planner(network, X[:5])
    bands(network, background[:2000], X, truth, opacity)
    wide()
    found = f"{soil_bumps():.0%} of 30 trials" if SOIL.exists() else "not run: no soil spectra"
    table("A bump in a soil spectrum", ["Target", "Top region of the risk"], [("≥ 90%", found)])


if __name__ == "__main__":
    main(*sys.argv[1:])
