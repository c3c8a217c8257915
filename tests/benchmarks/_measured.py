"""The measured sets, and a way to print figures."""

from functools import cache
from pathlib import Path

import pandas as pd
import spectracage as sc

DATA = Path(__file__).parents[3] / "shared" / "data"
HOMES = {"corn": "m5", "soil": "SSP.460"}


def table(header, rows):
    print("\n| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        cells = [f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row]
        print("| " + " | ".join(cells) + " |", flush=True)


@cache
def measured(name):
    """Meat, soil from all sites, corn on one spectrometer, or ocean colour."""
    if name == "meat":
        meat = pd.read_csv(DATA / "meat/tecator.csv")
        return sc.Dataset(meat.iloc[:, 4:], meat[["water", "fat", "protein"]], meat["sample"])
    if name == "ocean":
        ocean = pd.read_parquet(DATA / "ocean/chlorophyll.parquet").dropna(subset="log_chl")
        return sc.Dataset(ocean.filter(regex=r"pace_Rrs_\d+$"), ocean.log_chl, ocean.platform)
    data, source = _with_source(name)
    return data if name == "soil" else data[source == HOMES[name]]


def by_instrument(name):
    """The corn or soil of one instrument, and that of each other one."""
    data, source = _with_source(name)
    parts = {one: data[source == one] for one in dict.fromkeys(source)}
    return parts.pop(HOMES[name]), parts


def _with_source(name):
    rows = pd.read_csv(DATA / name / f"{name}.csv")
    if name == "corn":
        data = sc.Dataset(rows.iloc[:, 6:], rows.iloc[:, 2:6], rows["sample"])
        return data, rows.instrument.to_numpy()
    return sc.Dataset(rows.filter(like="wl_"), rows[["SOC", "pH", "clay"]]), rows.site.to_numpy()
