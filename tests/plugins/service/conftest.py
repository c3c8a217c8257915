import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
import spectracage as sc

AXIS = np.arange(1100.0, 1700, 6)
INDICATORS = ["applicability.t2", "applicability.q", "influence", "diagnosis"]


def simulate(rows, seed):
    rng = np.random.default_rng(seed)
    amounts = rng.normal(1, 0.2, (rows, 3))
    X = rng.normal(amounts @ np.exp(-(((AXIS - [[1250], [1400], [1520]]) / 60) ** 2)), 0.01)
    y = 10 * amounts[:, 1:] + rng.normal(0, 0.1, (rows, 2))
    return sc.Dataset(X, y, axis=AXIS, axis_unit="nm", target_names=["fat", "<i>water</i>"])


@pytest.fixture(scope="session")
def cage_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("service") / "fat.cage"
    sc.Runner("pls", INDICATORS, gate=sc.Screen(0.02)).fit(simulate(150, 0)).save(path)
    return path


@pytest.fixture(scope="session")
def cage(cage_file):
    return sc.Cage.load(cage_file)


@pytest.fixture
def new(cage):
    """Simulated spectra that the cage accepts."""
    X = simulate(120, 1).X
    return X[cage.assess(X).accepted]


@pytest.fixture(scope="session")
def exported():
    """One spectrum as an instrument exports it."""
    return lambda x, axis=AXIS: "".join(f"{a},{v}\n" for a, v in zip(axis, x, strict=True)).encode()


@pytest.fixture(scope="session")
def logged():
    def rows(log, columns="*"):
        with closing(sqlite3.connect(log)) as db:
            return db.execute(f"SELECT {columns} FROM verdicts ORDER BY number").fetchall()

    return rows


@pytest.fixture
def started():
    """Start a command, and give it with what follows the words that say it is ready."""
    running = []

    def start(*arguments):
        command = [sys.executable, "-m", "spectracage_cli", *map(str, arguments)]
        running.append(process := subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        for line in process.stdout:
            if ready := re.match(r"(?:Serving at|Watching) (\S+)", line):
                return process, ready[1]
        pytest.fail(f"It ended with status {process.wait()}.")

    yield start
    for process in running:
        process.kill()
        process.communicate()
