import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import featmill
from featmill import FeatmillError
from tests.making import invoke, put, spoken_digits


def contents(folder="out"):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def words(rows='x,y,label\n1.0,0.1,=cat\n-2,1e-300,"dog, big"\n30000000000,1e22,=cat'):
    return featmill.build("csv", put("words.csv", rows), split="none")


def test_numbers_are_short_and_text_labels_get_a_key():
    words().export("out")
    assert Path("out/training.txt").read_text().splitlines()[:2] == ["1,0.1,0", "-2,1e-300,1"]
    assert Path("out/training.txt").read_text().splitlines()[2].startswith("30000000000,")
    assert Path("out/labels.txt").read_text() == '0,=cat\n1,"dog, big"\n'


def test_every_number_reads_back_exactly(monkeypatch):
    monkeypatch.setattr("featmill.table.writers._BYTES_AT_ONCE", 400)
    monkeypatch.setattr("featmill.table.writers._WORTH_THREADS", 0)
    table = featmill.build("audio-mnist", spoken_digits(), split="random")
    for path in table.export("out"):
        assert np.array_equal(np.loadtxt(path, delimiter=","), np.column_stack(table.xy(path.stem)))


def test_csv_and_npz():
    table = words()
    (csv,), (npz,) = table.export("out", "csv"), table.export("out", "npz")
    frame = pd.read_csv(csv, converters=dict.fromkeys(table.features, float))
    assert np.array_equal(frame[table.features], table.xy()[0])
    assert frame["label"].tolist() == ["'=cat", "dog, big", "'=cat"]
    with np.load(npz, allow_pickle=False) as arrays:
        assert np.array_equal(arrays["X"], table.xy()[0])
        assert arrays["y"].tolist() == table.xy()[1].tolist()


def test_export_without_labels_says_so():
    done = invoke("export", featmill.build("gaussian").path, "out")
    assert done.stdout.split() == [str(Path("out/training.txt"))]
    assert "--label none" in done.stderr


def test_nothing_of_an_older_export_is_left():
    words("x,label\n" + "\n".join(f"{n},a" for n in range(9))).export("out")
    featmill.build("blobs").export("out")
    featmill.build("blobs", fractions="80,20").export("out")
    assert sorted(name for name in contents() if name[0] != ".") == ["testing.txt", "training.txt"]


@pytest.mark.parametrize("name", ["training.txt", "development.txt"])
def test_users_files_go_only_with_force(name):
    table = featmill.build("gaussian")
    table.export("out")
    put(f"out/{name}", "mine")
    before = contents()
    with pytest.raises(FeatmillError, match=f"{name}.*force=True"):
        table.export("out")
    assert contents() == before
    assert invoke("export", table.path, "out", "--force").exit_code == 0
    assert b"mine" not in contents().values()


def test_users_identical_file_stays_the_users():
    table = featmill.build("gaussian")
    put("out/training.txt", table.export("first")[0].read_bytes())
    table.export("out")
    with pytest.raises(FeatmillError, match="force=True"):
        featmill.build("gaussian", data_seed=1).export("out")


@pytest.mark.parametrize("failing", range(8))
def test_failure_leaves_the_old_set_whole(monkeypatch, failing):
    featmill.build("blobs").export("out")
    before, other, calls, rename = (
        contents(),
        featmill.build("blobs", seed=1),
        iter(range(99)),
        os.replace,
    )

    def replace(*paths):
        if next(calls) == failing:
            raise OSError(28, "No space left on device")
        rename(*paths)

    monkeypatch.setattr(os, "replace", replace)
    with pytest.raises(FeatmillError, match="no space left"):
        other.export("out")
    assert contents() == before


@pytest.mark.parametrize(
    "labels", [("01", "1", "2"), ("-1", "+1", "other"), (-1, 0, 1), ("=cat", "@dog", "NA")], ids=str
)
def test_export_with_a_header_keeps_groups_and_labels(labels):
    rows = [f"{n},{n // 4 % 9:02d},{n // 4 % 9 + 50},{labels[n % 3]}" for n in range(72)]
    put("t.csv", "\n".join(["x,actor,site,label", *rows]))
    table = featmill.build("csv", "t.csv", columns="x", group="site", split="none")
    table.export("out", "csv")
    again = featmill.build("csv", "out")
    assert (again.features, again.info["groups"]) == (["x"], ["actor", "site"])
    with np.load(table.export("out", "npz")[0]) as arrays:
        for name, key in (("label", "y"), ("actor", "actor"), ("site", "site")):
            assert (
                again.column(name).tolist() == table.column(name).tolist() == arrays[key].tolist()
            )
