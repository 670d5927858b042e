"""What every dataset must do."""

import json
import shlex
import shutil
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import featmill
from benchmarks import inputs
from featmill import datasets
from featmill.pipeline.recipes import rebuild_command
from tests.making import built_bytes, fresh_bytes, invoke, put, report, settle, spoken_digits


def _one_file(make):
    return lambda folder: make(put(folder / "songs.csv", ""), 90)


MAKERS = {
    "audio-mnist": spoken_digits,
    "audio": spoken_digits,
    "mat-digits": lambda folder: inputs.mat_files(folder, 40),
    "mnist1100": lambda folder: inputs.digit_folders(folder, 70, "txt"),
    "images": lambda folder: inputs.digit_folders(folder, 30, "png"),
    "pima": lambda folder: inputs.split_files(folder, 50),
    "txt": lambda folder: inputs.split_files(folder, 50),
    "csv": _one_file(inputs.csv_file),
    "spotify": _one_file(inputs.songs),
}


class Case(NamedTuple):
    name: str
    source: Path | None


def made(name):
    if name not in MAKERS:
        return Case(name, None)
    MAKERS[name](source := Path("raw dätä").resolve())
    return Case(name, source)


@pytest.fixture(params=datasets.NAMES)
def case(request):
    return made(request.param)


@pytest.fixture(params=MAKERS)
def files(request):
    return made(request.param)


def test_table_is_plain_parquet_in_the_fixed_order(case):
    table = featmill.build(*case)
    frame = pd.read_parquet(table.path)
    label = ["label"] * table.has_labels
    assert list(frame.columns) == ["id", "split", *table.fields, *table.features, *label]
    assert frame["id"].is_unique
    assert set(frame["split"]) <= {"training", "development", "testing"}
    X, y = table.xy()
    assert np.isfinite(X).all()
    assert np.array_equal(X, frame[table.features])
    assert y is None or list(y) == list(frame["label"])
    assert str(Path.cwd()).encode() not in table.path.read_bytes()


def test_second_build_computes_nothing_and_gives_the_same_bytes(case):
    settle()
    first = report(*case)
    for _ in range(2):
        again = report(*case)
        assert (again["computed"], again["reused"]) == (0, first["computed"])
    assert built_bytes(*case) == fresh_bytes(*case, jobs=1)


def test_other_split_and_scaling_compute_nothing(case):
    report(*case)
    options = {
        "split": "random",
        "scale": "standard",
        "outliers": 4,
        "impute": "median",
        "limit": 18,
    }
    assert report(*case, **options)["computed"] == 0
    assert built_bytes(*case, **options) == fresh_bytes(*case, **options)


def test_recipe_rebuilds_the_table(case):
    table = featmill.build(*case, scale="minmax", seed=3, split="random")
    command = rebuild_command(table.recipe).replace("SOURCE", shlex.quote(str(case.source)))
    assert (
        invoke(*shlex.split(command)[1:], "--cache-dir", "other", "-o", "again.parquet").exit_code
        == 0
    )
    assert Path("again.parquet").read_bytes() == table.path.read_bytes()
    assert featmill.load(case.name).path == table.path


def test_export_reads_back(case):
    table = featmill.build(*case, scale="standard")
    table.export("out")
    again = featmill.build("txt", "out", label=None if table.has_labels else "none")
    for split in set(table.column("split")):
        assert np.array_equal(again.xy(split)[0], table.xy(split)[0])


def test_option_of_another_dataset_is_a_wrong_call(case):
    done = invoke(
        "build", case.name, *(["--digits", "0"] if case.name != "mat-digits" else ["--mfcc", "3"])
    )
    assert (done.exit_code, done.stdout) == (2, "")
    assert f"does not apply to {case.name}" in done.stderr


def test_moved_nested_and_zipped_sources_give_the_same_table(files):
    expected = built_bytes(*files)
    moved = Path("elsewhere/deep/er")
    shutil.move(files.source, moved)
    shutil.make_archive("packed", "zip", "elsewhere")
    with zipfile.ZipFile("packed.zip", "a") as archive:
        archive.writestr("__MACOSX/deep/er/._0_01_0.wav", "junk")
    put("downloads/master.zip", Path("packed.zip").read_bytes())
    for source in (moved, "elsewhere", "packed.zip", "downloads"):
        assert report(files.name, source)["computed"] == 0
        assert built_bytes(files.name, source) == expected


def test_default_source_is_below_the_data_folder(files, monkeypatch):
    expected = built_bytes(*files)
    shutil.move(files.source, Path("data", files.name))
    assert built_bytes(files.name) == expected
    Path("data", files.name).rename(Path("data", "some other name"))
    Path("data").rename("stock")
    monkeypatch.setenv("FEATMILL_DATA", "stock")
    assert built_bytes(files.name) == expected


def test_strays_tables_and_exports_in_the_source_change_nothing(files):
    table = featmill.build(*files, output=files.source / "table.parquet")
    for folder in {path.parent for path in files.source.rglob("*")}:
        for stray in (".DS_Store", "._0_01_0.wav", "notes.txt", "Thumbs.db"):
            put(folder / stray, "stray")
    table.export(files.source / "out")
    table.export(files.source / "out", "csv")
    assert built_bytes(*files) == table.path.read_bytes()


def test_two_copies_are_both_named(files):
    for copy in ("first", "second"):
        shutil.copytree(files.source, Path("both", copy))
    with pytest.raises(featmill.FeatmillError, match=r"first.*second"):
        featmill.build(files.name, "both")


def test_no_data_says_where_it_looked(files):
    done = invoke("build", files.name)
    assert done.exit_code == 1
    assert f"data/{files.name}" in done.stderr
    put("data/notes.md", "nothing here")
    assert "Found no" in invoke("build", files.name).stderr


def test_bad_file_is_named_and_can_be_skipped(files):
    victim = max(path for path in files.source.rglob("*.*") if "label" not in path.name)
    victim.write_bytes(b"")
    done = invoke("build", *files)
    assert (done.exit_code, done.stdout) == (1, "")
    assert "empty file" in done.stderr.partition(f"{victim.name}: ")[2]
    problems = json.loads(invoke("validate", *files, "--json").stdout)["problems"]
    assert [p["id"].split("/")[-1] for p in problems if p["kind"] == "unreadable"] == [victim.name]
    if files.name not in ("csv", "spotify"):
        skipping = report(*files, skip_bad=True)
        assert skipping["computed"] == 0
        assert featmill.load(skipping["tables"][0]).info["skipped"] == skipping["skipped"] != []
