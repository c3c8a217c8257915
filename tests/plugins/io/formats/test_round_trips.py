"""What is written reads back, and a lab value that finds no spectrum is named."""

import warnings

import numpy as np
import pandas as pd
import pytest
import spectracage as sc
from hypothesis import example, given, settings
from hypothesis import strategies as st
from spectracage_formats import read, read_table, write_table

AWKWARD = ["-2+3", "=x", "@a", "+1", "-5", "'=x", "'-5", "'a", "#7", "a,b", 'a"b', "1e3", "NA"]
TEXT = st.text("ab1-+=@'\",;#|. ", min_size=1, max_size=4).map(str.strip).filter(bool)


def spectra(ids, **columns):
    X = np.random.default_rng(0).uniform(size=(len(ids), 12))
    frame = pd.DataFrame(X, pd.Index(ids, name="id"), [f"{900 + 2 * i}" for i in range(12)])
    return frame.assign(**columns)


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
@pytest.mark.parametrize("repeats", [1, 30])  # Long text is parsed in another way.
def test_ids_headings_and_text_read_back(tmp_path, name, repeats):
    ids = AWKWARD * repeats
    write_table(spectra(ids, **{"=batch": ids, "-fat": 1.5}), path := tmp_path / name)
    data = read(path, target="-fat", group="=batch").data
    assert data.ids.tolist() == data.groups.tolist() == ids
    assert read_table(path).texts(13) == ids


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(TEXT, min_size=1, max_size=5, unique=True))
@example(["#1", "1", "2", "!", "3"])
def test_any_ids_read_back(tmp_path_factory, ids):
    write_table(spectra(ids), path := tmp_path_factory.getbasetemp() / "ids.csv")
    assert read(path).data.ids.tolist() == ids


@pytest.mark.parametrize("lab", ["typed.csv", "written.csv", "saved.xlsx"])
def test_lab_values_find_escaped_ids(tmp_path, lab):
    ids, fat = ["-2+3", "=x", "@a", "+1", "plain"], [1.0, 2, 3, 4, 5]
    write_table(spectra(ids), tmp_path / "chosen.csv")
    values = pd.DataFrame({"id": ids, "fat": fat})[::-1]
    values.to_csv(tmp_path / "typed.csv", index=False)
    write_table(values, tmp_path / "written.csv")
    pd.read_csv(tmp_path / "written.csv").to_excel(tmp_path / "saved.xlsx", index=False)
    data = read(tmp_path / "chosen.csv", target="fat", targets_from=tmp_path / lab).data
    assert (data.ids.tolist(), data.y[:, 0].tolist()) == (ids, fat)


def test_lab_values_that_match_no_spectrum_are_named(tmp_path):
    write_table(spectra(["a", "b", "c"]), path := tmp_path / "a.csv")
    (lab := tmp_path / "lab.csv").write_text("id,fat\na,1\nb,2\nc_,3\nd,\n")
    with pytest.warns(sc.SpectracageWarning, match=r"1 of the ids in lab\.csv match no .*'c_'"):
        read(path, target="fat", targets_from=lab)
    lab.write_text("id,fat\na,1\nb,2\nc,3\nd,4\n")
    with warnings.catch_warnings(action="error"):  # Every spectrum has its value.
        summary = read(path, target="fat", targets_from=lab).summary
    assert "ids in lab.csv with no spectrum: 1 ('d')" in summary


def test_an_array_of_times_is_written_as_times(tmp_path):
    write_table({"at": np.array(["2026-03-01T08:00", "NaT"], "M8[ns]")}, path := tmp_path / "t.csv")
    assert path.read_text().splitlines() == ["at", "2026-03-01 08:00:00", '""']
