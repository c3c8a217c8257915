"""Updates and transfers on the corn instruments and the soil sites, and slips in lab values.

Usage: python tests/benchmarks/upkeep.py [updates] [transfers] [slips] [DRAWS]
"""

import sys
import warnings
from pathlib import Path

import attrs
import numpy as np
import pandas as pd
import spectracage as sc
from spectracage_upkeep import choose, transfer, update, validate

DATA = Path(__file__).parents[3] / "shared" / "data"
DRAWS = next((int(word) for word in sys.argv[1:] if word.isdigit()), 20)
CORN, SOIL = ["moisture", "oil", "protein", "starch"], ["SOC", "pH", "clay"]


def corn():
    table = pd.read_csv(DATA / "corn/corn.csv").groupby("instrument")
    return {
        name: sc.Dataset(rows.iloc[:, 6:], rows[CORN], ids=rows["sample"]) for name, rows in table
    }


def soil():
    table = pd.read_csv(DATA / "soil/soil.csv")
    axis = [float(name[3:]) for name in table.filter(like="wl_")]
    return {
        site: sc.Dataset(rows.filter(like="wl_"), rows[SOIL], axis=axis)
        for site, rows in table.groupby("site")
    }


def rmse(prediction, y):
    return np.sqrt(np.square(prediction - y).mean(axis=0))


def conduct(cage, test, rng):
    """The share accepted, the intervals' cover, and the share of spikes that are rejected.

    A spike moves the first target by three times the RMSE, at one of the bins that matter most.
    """
    verdict, x = cage.assess(test), test.X[:1]
    cover = (verdict.intervals["lower"] <= test.y) & (test.y <= verdict.intervals["upper"])
    step = 1e-3 * test.X.std()
    slopes = (cage.model.predict(x + step * np.eye(x.size)) - cage.model.predict(x))[:, 0] / step
    bins = rng.choice(np.abs(slopes).argsort()[-x.size // 4 :], len(test))
    spiked = test.X.copy()
    spiked[np.arange(len(test)), bins] += 3 * rmse(verdict.prediction, test.y)[0] / slopes[bins]
    return {
        "accepted": verdict.accepted.mean(),
        "cover": cover.mean(),
        "spikes rejected": 1 - cage.assess(spiked).accepted.mean(),
    }


def shifts():
    """The cage, the unlabelled spectra of new conditions, and other samples to test on."""
    sites, instruments = soil(), corn()
    cage = sc.Runner("pls").fit(sites.pop("SSP.460"))
    for draw in range(DRAWS):
        rng = np.random.default_rng(draw)
        for site, rows in sites.items():
            order, cut = rng.permutation(len(rows)), int(0.6 * len(rows))
            yield site, cage, rows[order[:cut]], rows[order[cut:]], rng
        order = rng.permutation(80)
        at_home = sc.Runner("pls").fit(instruments["m5"][order[:30]])
        for name in ("mp5", "mp6"):
            yield name, at_home, instruments[name][order[30:65]], instruments[name][order[65:]], rng


def updates():
    lines = []
    for name, cage, pool, test, rng in shifts():
        chosen, old, later = (
            choose(cage, pool, 20),
            cage.model.predict(pool.X),
            cage.model.predict(test.X),
        )
        for count in (10, 20):
            new, rows = (
                update(cage, pool[chosen[:count]], pool.X),
                rng.permutation(len(pool))[:count],
            )
            lines_of = (np.polyfit(old[rows, j], pool.y[rows, j], 1) for j in range(old.shape[1]))
            peer = np.transpose(
                [np.polyval(line, one) for line, one in zip(lines_of, later.T, strict=True)]
            )
            ratio = np.log(rmse(new.model.predict(test.X), test.y) / rmse(peer, test.y)).mean()
            lines.append({"values": count, "shift": name, "ratio": ratio} | conduct(new, test, rng))
    show(
        "Update: error against slope and bias on random rows (targets 0.82 and 0.72)",
        lines,
        ["values", "shift"],
    )


def transfers():
    from chemotools.adaptation import PiecewiseDirectStandardization as PDS

    instruments, lines, peers = corn(), [], {}
    home = instruments.pop("m5")
    for draw in range(DRAWS):
        rng = np.random.default_rng(draw)
        order = rng.permutation(80)
        cage, standards, test = sc.Runner("pls").fit(home[order[:50]]), order[:10], order[50:]
        for name, away in instruments.items():
            new = transfer(cage, home[standards], away[standards])
            error = np.log(rmse(new.model.predict(away.X[test]), away.y[test])).mean()
            lines.append(
                {"standards": 10, "shift": name, "ratio": error} | conduct(new, away[test], rng)
            )
            for setting in ((1, 1), (5, 1), (25, 1), (5, 2)):
                moved = (
                    PDS(*setting)
                    .fit(away.X[standards], X_source=home.X[standards])
                    .transform(away.X[test])
                )
                peers.setdefault(setting, []).append(
                    np.log(rmse(cage.model.predict(moved), away.y[test])).mean()
                )
    best = min(peers, key=lambda setting: np.mean(peers[setting]))
    for line, peer in zip(lines, peers[best], strict=True):
        line["ratio"] -= peer
    show(
        f"Transfer: error against chemotools' best window and components, {best} (target 1)",
        lines,
        ["standards", "shift"],
    )


def slips():
    meat, sites = pd.read_csv(DATA / "meat/tecator.csv"), pd.read_csv(DATA / "soil/soil.csv")
    sets = {
        "corn": corn()["m5"],
        "meat": sc.Dataset(meat.iloc[:, 4:], meat[["water", "fat", "protein"]]),
        "soil": sc.Dataset(sites.filter(like="wl_"), sites[SOIL]),
    }
    print("\nDecimal slips in 2% of the rows: named (target 90%), and sound values named (1%)")
    for name, data in sets.items():
        counts = {"validate": np.zeros(4), "fit": np.zeros(4)}
        data, cut = attrs.evolve(data, ids=None), 2 * len(data) // 3
        for draw in range(DRAWS):
            rng = np.random.default_rng(draw)
            rows = data[rng.permutation(len(data))]
            if draw % 5 == 0:
                cage, test = sc.Runner("pls").fit(rows[:cut]), rows[cut:]
            for way, sound in {"validate": test, "fit": rows}.items():
                if way == "fit" and draw % 2:
                    continue
                wrong, y = (
                    rng.choice(len(sound), -(-len(sound) // 50), replace=False),
                    sound.y.copy(),
                )
                y[wrong, rng.integers(y.shape[1], size=len(wrong))] *= rng.choice(
                    [0.1, 10], len(wrong)
                )
                spoilt = attrs.evolve(sound, y=y)
                if way == "fit":
                    found = [
                        at
                        for one in sc.Runner("pls").fit(spoilt).findings
                        for at in one.fields.get("ids", ())
                    ]
                else:
                    found = validate(cage, spoilt).suspect_ids
                hits = np.isin(wrong, found).sum()
                counts[way] += hits, len(wrong), len({*found}) - hits, y.size - len(wrong)
        print(
            name,
            *(
                f"{way}: {a / b:.0%} of {b:.0f}, {c / d:.2%};"
                for way, (a, b, c, d) in counts.items()
            ),
        )


def show(title, lines, keys):
    table = pd.DataFrame(lines)
    every = table.assign(shift="all")
    means = pd.concat([table, every]).groupby(keys).mean()
    print(f"\n{title}\n{means.assign(ratio=np.exp(means.ratio)).round(3)}", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {part.__name__: part for part in (updates, transfers, slips)}
    for word in [word for word in sys.argv[1:] if word in parts] or parts:
        parts[word]()
