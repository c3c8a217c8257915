"""What the presets are worth on measured spectra: ranking, expected error, steadiness and faults.

Usage: python tests/benchmarks/presets.py [pls] [elm] [steadiness] [faults]
"""

import sys
import warnings

import attrs
import numpy as np
import spectracage as sc
from _measured import by_instrument, measured, table
from scipy.ndimage import uniform_filter1d

SETS = ("meat", "soil", "corn", "ocean")
#: Cov-Opt of the ten indicators that were the standard preset at commit b5c208d.
BEFORE = {
    "pls": {"meat": 0.897, "soil": 0.853, "corn": 0.759, "ocean": 0.698},
    "elm": {"meat": 0.907, "soil": 0.839, "corn": 0.787, "ocean": 0.693},
}
#: The models that those figures were measured with.
MODELS = {"pls": {"name": "pls", "components": 10}, "elm": "elm"}
AIMS = {("pls", "meat"): 0.92, ("pls", "soil"): 0.86}


def honesty(domain):
    """Expected over true RMS error: the range over outputs, then over their thirds too."""
    details = next(one for one in domain.details.values() if "error_variance" in one)
    expected, true = details["error_variance"], np.square(domain.prediction - domain.data.y)
    thirds = [
        np.sqrt(expected[rows, output].mean() / true[rows, output].mean())
        for output in range(true.shape[1])
        for rows in np.array_split(expected[:, output].argsort(), 3)
    ]
    overall = np.sqrt(expected.mean(axis=0) / true.mean(axis=0))
    return [f"{min(ratios):.2f} to {max(ratios):.2f}" for ratios in (overall, thirds)]


def ranking(model):
    def rows():
        for name in SETS:
            data, before = measured(name), BEFORE[model][name]
            standard, fast = (
                sc.Runner(MODELS[model], one, gate=sc.Coverage()).evaluate(data)
                for one in ("standard", "fast")
            )
            yield [
                name,
                standard.score("cage").cov_opt,
                AIMS.get((model, name), before - 0.005),
                fast.score("cage").cov_opt,
                before - 0.02,
                *honesty(standard.domains["in-domain"]),
            ]

    errors = ["Expected over true error (0.85 to 1.15)", "In thirds (0.7 to 1.3)"]
    table([f"Cov-Opt with `{model}`", "`standard`", "Target", "`fast`", "Target", *errors], rows())


def pls():
    ranking("pls")


def elm():
    ranking("elm")


def split(data):
    held = np.arange(len(data)) % 3 == 0
    if data.groups is not None:
        held = np.unique(data.groups, return_inverse=True)[1] % 3 == 0
    return data[~held], data[held]


def steadiness():
    """The share of verdicts that differ under another seed, with the training rows shuffled."""
    rng, meat = np.random.default_rng(0), measured("meat")
    noisy = attrs.evolve(meat, y=meat.y + 3 * meat.y.std(axis=0) * rng.normal(size=meat.y.shape))
    sets = {name: measured(name) for name in SETS} | {"meat, labels 90% noise": noisy}

    def differing(model, train, test):
        first = sc.Runner(model, seed=0, gate=sc.Coverage()).fit(train).assess(test.X)
        second = (
            sc.Runner(model, seed=1, gate=sc.Coverage())
            .fit(train[rng.permutation(len(train))])
            .assess(test.X)
        )
        return f"{np.mean(first.accepted != second.accepted):.1%}"

    rows = (
        [name, *(differing(model, *split(data)) for model in MODELS.values())]
        for name, data in sets.items()
    )
    table(["Verdicts that differ (at most 5%)", *BEFORE], rows)


def spoiled(X, rng):
    """What each kind of fault adds to the spectra, at any size."""
    bins, at = np.arange(X.shape[1]), rng.integers(5, X.shape[1] - 5, (len(X), 1))
    return {
        "Spike": 1.0 * (bins == at),
        "Step": 1.0 * (bins >= at),
        "Baseline": np.linspace(-1, 1, len(bins)) ** rng.integers(1, 3, (len(X), 1)),
        "Noise": rng.normal(size=X.shape),
        "Shift": np.gradient(X, axis=1),
    }


def faults():
    """The share accepted. Each fault is sized to move the prediction by three times the RMSE."""
    columns = {}
    for name in SETS[:3]:
        home, others = (measured(name), {}) if name == "meat" else by_instrument(name)
        train, test = split(home)
        for preset in ("standard", "fast"):
            cage = sc.Runner(MODELS["pls"], preset, gate=sc.Coverage()).fit(train)
            clean, cases = cage.model.predict(test.X), {"Ordinary": test.X}
            rmse = np.sqrt(np.square(clean - test.y).mean(axis=0))
            for kind, change in spoiled(test.X, np.random.default_rng(0)).items():
                effect = np.square((cage.model.predict(test.X + change) - clean) / rmse)
                cases[kind] = test.X + 3 * change / np.sqrt(effect.mean(axis=1, keepdims=True))
            cases["Smoothed over 7 bins"] = uniform_filter1d(test.X, 7, mode="nearest")
            cases["Other units, or blank"] = np.vstack([test.X * one for one in (100, 0.01, 0)])
            shares = {kind: f"{cage.assess(X).accepted.mean():.0%}" for kind, X in cases.items()}
            away = [cage.assess(rows.X).accepted for rows in others.values()]
            shares["Another instrument"] = f"{np.hstack(away).mean():.0%}" if away else ""
            columns[f"{name}, `{preset}`"] = shares
    table(
        ["Accepted", *columns],
        ([kind, *(one[kind] for one in columns.values())] for kind in shares),
    )


def main():
    warnings.simplefilter("ignore")
    sections = {one.__name__: one for one in (pls, elm, steadiness, faults)}
    for name in sys.argv[1:] or sections:
        sections[name]()


if __name__ == "__main__":
    main()
