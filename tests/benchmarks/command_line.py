"""The time to assess one file on the command line, against importing numpy and pandas.

    python tests/benchmarks/command_line.py

The cage is PLS with the standard preset, on the largest site of the soil set. The processes take
turns, and each figure is the median of their processor time, which a busy machine disturbs least.
"""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

SOIL = Path(__file__).parents[3] / "shared" / "data" / "soil" / "soil.csv"
COMMAND = [sys.executable, "-m", "spectracage_cli"]
HEAVY = ("matplotlib", "rich", "scipy.linalg", "scipy.sparse", "scipy.special", "sklearn")
TURNS = 11


def run(command, folder):
    """The processor time that a command takes, and what it writes to standard error."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, done.stderr


def main():
    if not SOIL.exists():
        sys.exit(f"This needs the soil spectra in {SOIL}")
    fit = ["fit", SOIL, "--target", "clay", "--where", "site=SSP.460", "--out", "soil.cage"]
    assess = ["assess", "soil.cage", "one.csv", "--out", "verdict.csv"]
    commands = [*COMMAND, *assess], [sys.executable, "-c", "import numpy, pandas"]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "one.csv").write_bytes(b"".join(SOIL.read_bytes().splitlines(True)[:2]))
        run([*COMMAND, *fit], folder)
        _, imports = run([sys.executable, "-X", "importtime", *COMMAND[1:], *assess], folder)
        turns = [[run(command, folder)[0] for command in commands] for _ in range(TURNS)]
    ours, bare = map(median, zip(*turns, strict=True))
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    print("| Work | Target | Measured |\n|---|---|---|")
    print(f"| One file | ≤ 2.5× | {ours / bare:.2f}× ({ours:.2f} s against {bare:.2f} s) |")
    heavy = (
        ", ".join(name for name in HEAVY if any(one.startswith(name) for one in loaded)) or "none"
    )
    print(f"| Loaded, of {', '.join(HEAVY)} | none | {heavy} |")


if __name__ == "__main__":
    main()
