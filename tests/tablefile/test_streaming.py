"""Format 2: row groups, a small footer, and a table that stays on disk."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import featmill
from featmill import FeatmillError
from tests.making import encoded, put, settle, sound, spoken_digits


@pytest.fixture
def streaming(monkeypatch):
    """Everything happens a few rows at a time, and no table or block is held in memory."""

    def start():
        monkeypatch.setattr("featmill.tablefile.writer.GROUP_ROWS", 7)
        monkeypatch.setattr("featmill.tablefile.writer._SAMPLE_ROWS", 3)
        monkeypatch.setattr("featmill.tablefile.reader.HELD_BYTES", 0)
        monkeypatch.setattr("featmill.blocks.spool.MEMORY_BYTES", 0)
        monkeypatch.setattr("featmill.transforms.features._LEAST_ROWS", 5)
        monkeypatch.setattr("featmill.transforms.features._CELLS_AT_ONCE", 0)

    return start


def gappy(rows):
    lines = (f"{n % 50},{n % 7 if n % 3 else ''},{'xyz'[n % 3]},{n % 2}" for n in range(rows))
    return put(f"{rows}.csv", "a,b,c,label\n" + "\n".join(lines))


BUILDS = {
    "recordings": lambda **more: featmill.build(
        "audio-mnist",
        spoken_digits(takes=4),
        split="random",
        outliers=2.5,
        scale="standard",
        **more,
    ),
    "cells": lambda **more: featmill.build(
        "csv", gappy(40), columns="a,b,c", impute="median", scale="minmax", **more
    ),
}


@pytest.mark.parametrize("build", BUILDS.values(), ids=BUILDS)
def test_few_rows_at_a_time_give_what_all_at_once_do(streaming, build):
    whole = build(cache_dir="other")
    streaming()
    table = build()
    assert pq.ParquetFile(table.path).num_row_groups > 3
    pd.testing.assert_frame_equal(pd.read_parquet(table.path), whole.to_pandas(), atol=1e-12)
    frame = table.to_pandas()
    for split in ("training", "testing"):
        own = frame[frame["split"] == split]
        assert np.array_equal(table.xy(split)[0], own[table.features])
        assert table.xy(split)[1].tolist() == own["label"].tolist()
    for ours, theirs in zip(*(featmill.describe(t).features for t in (table, whole)), strict=True):
        assert ours == pytest.approx(theirs)
    reduced = [featmill.pca(t, output=name) for t, name in ((table, "a"), (whole, "b"))]
    assert reduced[0].loss == pytest.approx(reduced[1].loss)
    np.testing.assert_allclose(
        *(featmill.load(f"{n}/reduced.parquet").xy()[0] for n in "ab"), atol=1e-9
    )


def test_exports_cross_row_groups(streaming):
    streaming()
    table = BUILDS["cells"]()
    for txt, csv, npz in zip(*(table.export("out", f) for f in ("txt", "csv", "npz")), strict=True):
        X, y = table.xy(txt.stem)
        ids = table.column("id")[table.rows(txt.stem)].tolist()
        assert np.array_equal(np.loadtxt(txt, delimiter=","), np.column_stack([X, y]))
        assert pd.read_csv(csv)["id"].tolist() == ids
        with np.load(npz) as arrays:
            assert [arrays[key].tolist() for key in ("X", "y", "id")] == [
                X.tolist(),
                y.tolist(),
                ids,
            ]


def test_footer_does_not_grow_with_the_rows_or_with_a_projection():
    def footer(table):
        return len(pq.read_metadata(table.path).metadata[b"featmill"])

    for options in ({"impute": "median"}, {"skip_bad": True}):
        small, large = (featmill.build("csv", gappy(n), **options) for n in (300, 30_000))
        assert len(json.dumps(large.info)) > 50_000
        assert footer(large) < footer(small) + 300
    wide = featmill.build("gaussian", mean=[0] * 300, samples=50)
    featmill.pca(wide, components=40, output="out")
    assert footer(featmill.load("out/reduced.parquet")) < footer(wide)


def test_appendix_is_json_at_the_offsets_that_the_footer_gives():
    table = featmill.build("csv", gappy(9), skip_bad=True, split="none")
    footer = json.loads(pq.read_metadata(table.path).metadata[b"featmill"])
    start, length = footer["appendix"]["skipped"]
    assert footer["format"] == 2
    assert (
        json.loads(table.path.read_bytes()[start : start + length]) == table.info["skipped"] != []
    )


@pytest.mark.parametrize("large", [False, True])
def test_open_table_and_its_pickle_are_unchanged_by_a_later_build(streaming, large):
    if large:
        streaming()
    corpus = spoken_digits()
    expected = featmill.build("audio-mnist", corpus).xy()[0]
    unused, used = featmill.load("audio-mnist"), featmill.load("audio-mnist")
    featmill.knn(used)
    pickled = pickle.dumps(used)
    put(corpus / "01/9_01_0.wav", encoded(sound(77)))
    assert featmill.build("audio-mnist", corpus).path == used.path
    for table in (unused, used, pickle.loads(pickled), pickle.loads(pickle.dumps(unused))):
        assert np.array_equal(table.xy()[0], expected)
        assert table.info["skipped"] == []


@pytest.mark.parametrize("damage", ["flip", "cut", "another table"])
def test_large_table_that_is_written_into_is_refused(streaming, damage):
    streaming()
    table = featmill.build("gaussian", samples=50)
    data = table.path.read_bytes()
    other = featmill.build("gaussian", samples=60).path.read_bytes()
    flipped = data[:200] + bytes([data[200] ^ 1]) + data[201:]
    assert len(table) == 50
    settle()
    Path(table.path).write_bytes({"flip": flipped, "cut": data[:300]}.get(damage, other))
    with pytest.raises(FeatmillError, match=r"damaged|overwritten"):
        table.xy()
