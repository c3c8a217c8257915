import csv
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import spectracage as sc
from numpy.testing import assert_array_equal
from spectracage_formats import _limits, read, read_chunks, write_table


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(_limits, "_BLOCK_CELLS", 1)


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.npy", "a.xlsx"])
@pytest.mark.parametrize("rows", [7, 60, 1000])
def test_chunks_add_up_to_the_whole(name, rows, table, save, small_blocks):
    long = pd.concat([table] * 15, ignore_index=True).drop(columns=["sample", "site"])
    long.loc[45:110, "fat"] = long.loc[170, "860"] = np.nan
    path = save(long.to_numpy() if name == "a.npy" else long, name)
    options = {"target": 0, "features": "2:"} if name == "a.npy" else {"target": "fat"}
    whole, chunks = read(path, **options), list(read_chunks(path, rows=rows, **options))
    assert_array_equal(whole.data.X, long.dropna(subset="fat").iloc[:, 2:])
    assert_array_equal(whole.data.ids, long.dropna(subset="fat").index)
    for part in ("X", "y", "ids"):
        joined = np.concatenate([getattr(chunk.data, part) for chunk in chunks])
        assert_array_equal(joined, getattr(whole.data, part))
    assert [len(chunk.data) for chunk in chunks[:-1]] == [rows] * (113 // rows)
    assert chunks[-1].summary == whole.summary


def test_another_file_is_joined_across_blocks(table, save, small_blocks):
    long = pd.concat([table] * 15, ignore_index=True).assign(sample=range(180), fat=range(180))
    spectra = save(long.drop(columns="fat"))
    for lab in (long[["sample", "fat"]][::-1], long[["fat"]]):
        data = read(spectra, target="fat", targets_from=save(lab, "lab.csv")).data
        assert_array_equal(data.y[:, 0], range(180))


@pytest.mark.parametrize("name", ["a.csv", "a.npy"])
def test_memory_does_not_grow_with_the_file(name, table, save, monkeypatch):
    monkeypatch.setattr(_limits, "_BLOCK_CELLS", 5000)

    def peak(repeats):
        long = pd.concat([table.iloc[:, 4:]] * repeats)
        path = save(long.to_numpy() if name == "a.npy" else long, name)
        tracemalloc.start()
        count = sum(len(chunk.data) for chunk in read_chunks(path, rows=200))
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert count == len(long)
        return used

    assert peak(1500) < 1.5 * peak(150)


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_stream_of_frames_is_one_table(name, tmp_path):
    whole = pd.DataFrame({"risk": [0.1, -0.25, np.nan], "reason": [None, None, "far, away"]})
    first = whole[:2].assign(reason=pd.Series([None, None], dtype=object))
    path = tmp_path / name
    assert write_table(iter([first, whole[2:]]), path) == 3
    back = pd.read_csv(path) if "csv" in name else pd.read_parquet(path)
    assert_array_equal(back["risk"], whole["risk"])
    assert back["reason"].fillna("").tolist() == ["", "", "far, away"]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_plain_columns_are_written_as_their_frame_is(suffix, tmp_path):
    columns = {
        "id": np.array(["=a", "b,c", ""]),
        "risk": np.array([[1.0, 0], [np.nan, 0], [1e-7, 0]])[:, 0],
        "probability": [1.0, 0.25, np.nan],
        "accepted": np.array([True, False, True]),
        "reason": ["far", None, ""],
        "count": pd.Series([-1, None, 3], [9, 9, 0], "Int64"),
    }
    frame = pd.DataFrame(columns | {"count": columns["count"].array})
    ours, theirs = tmp_path / f"columns.{suffix}", tmp_path / f"frame.{suffix}"
    assert write_table(columns, ours) == write_table(frame, theirs) == 3
    assert ours.read_bytes() == theirs.read_bytes()
    with pytest.raises(sc.DataError, match=r"lengths \[2, 3\]"):
        write_table(columns | {"short": [1, 2]}, ours)


def test_every_kind_of_gap_is_a_blank_cell(tmp_path):
    kinds = [
        "float32",
        "Float64",
        "Int64",
        "boolean",
        "string",
        "category",
        "datetime64[s]",
        object,
    ]
    write_table(
        pd.DataFrame(dict(enumerate(pd.array([None], one) for one in kinds))),
        path := tmp_path / "a.csv",
    )
    assert path.read_text().splitlines()[1] == ",,,,,,,"


def test_text_never_becomes_a_formula(tmp_path):
    texts = ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "\t=1", "a\r=1", "-5", "plain"]
    frame = pd.DataFrame({"=x": pd.Categorical(texts), "n": -1.5}, pd.Index(texts, name="id"))
    write_table(frame, path := tmp_path / "out.csv")
    with path.open(newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["id", "'=x", "n"]
    safe = [f"'{text}" for text in texts[:6]] + ["a\n=1", "-5", "plain"]
    assert rows == [[text, text, "-1.5"] for text in safe]
    assert list(frame["=x"]) == texts


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_failed_write_leaves_the_old_file(name, tmp_path):
    (path := tmp_path / name).write_text("old")
    with pytest.raises(sc.DataError, match="columns"):
        write_table([pd.DataFrame({"a": [1]}), pd.DataFrame({"b": [1]})], path)
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_two_writers_leave_the_whole_table_of_one(name, tmp_path):
    def slow():
        yield pd.DataFrame({"a": [1]})
        write_table(pd.DataFrame({"a": [7, 8, 9]}), tmp_path / name)
        yield pd.DataFrame({"a": [2]})

    write_table(slow(), tmp_path / name)
    assert list(getattr(pd, f"read_{name[4:]}")(tmp_path / name)["a"]) == [1, 2]
    assert len(list(tmp_path.iterdir())) == 1


def test_another_suffix_is_refused_before_any_work(tmp_path):
    with pytest.raises(sc.ConfigError, match=r"\.csv or \.parquet"):
        write_table(map(pytest.fail, ["a frame was computed"]), tmp_path / "out.xlsx")
