import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

import featmill
from featmill.analyses import describe


def test_counts_and_ranges_equal_pandas(clouds):
    table = clouds(101)
    report, frame = describe(table), table.to_pandas()
    counts = pd.crosstab(frame.label, frame.split)
    assert (report.counts.loc[counts.index, counts.columns] == counts).all(axis=None)
    assert report.counts.loc["(all)", "total"] == 101
    features = frame[table.features]
    wanted = [features.min(), features.max(), features.mean(), features.std(ddof=0)]
    assert np.allclose(report.ranges, np.transpose(wanted))


def test_a_table_without_labels_has_only_totals(table_of):
    report = describe(table_of({"x": range(10)}, split="random"))
    assert report.counts.to_numpy().tolist() == [[6, 2, 2, 10]]
    assert report.to_html().count("<img") == 2


def test_speakers_in_two_splits_are_named(shared):
    source = shared / "fsdd.zip"
    options = {"limit": 120, "sample_rate": 8000}
    mixed = describe(featmill.build("audio-mnist", source, split="random", **options))
    assert "6 of 6 speakers (george, jackson" in str(mixed)
    apart = describe(featmill.build("audio-mnist", source, **options))
    assert apart.shared["fields"] == {"speaker": []}


def test_skipped_files_and_identical_rows_in_two_splits_are_named():
    levels = {"train/a/1": 1, "train/a/2": 1, "train/b/3": 3, "test/a/4": 4, "test/b/5": 3}
    for name, level in levels.items():
        Path("source", name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (2, 2), level).save(f"source/{name}.png")
    Path("source/test/a/cut.png").write_bytes(b"")
    report = describe(featmill.build("images", "source", skip_bad=True))
    assert report.shared["identical"] == [["test/b/5.png", "train/b/3.png"]]
    assert "1 of 2 sets of identical rows" in str(report)
    assert "test/a/cut.png" in str(report)


def test_the_commands_rebuild_a_twice_reduced_table(clouds, run):
    table = clouds(more={"it's $HOME": np.arange(150)}, columns=["x0", "x1", "it's $HOME"], seed=3)
    featmill.pca(table, components=0.8, output="one")
    featmill.pca("one/reduced.parquet", components=1, standardize=False, output="two")
    for line in describe("two/reduced.parquet").command.splitlines():
        run(*shlex.split(line.replace("SOURCE", "source0.csv"))[1:])
    assert Path("pca2/reduced.parquet").read_bytes() == Path("two/reduced.parquet").read_bytes()


def test_the_card_stands_alone_and_holds_no_folder(clouds, run, tmp_path):
    table = clouds(classes=("<script>alert(1)</script>", "b & c"))
    run("describe", table.path, "-o", "deep/card.html")
    page = Path("deep/card.html").read_text(encoding="utf-8")
    assert re.findall(r'(?:src|href)="(.{14})', page) == ["data:image/png"] * 3
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    assert str(tmp_path) not in page


def test_the_card_replaces_neither_data_nor_its_table(clouds, run):
    clouds().path.rename("table.html")
    run("describe", "table.html", "-o", "table.html", "--force", status=1)
    run("describe", "table.html", "-o", "source0.csv", status=2)
    assert len(featmill.load("table.html")) == len(pd.read_csv("source0.csv")) == 150


def test_the_demo_is_called_synthetic():
    assert "synthetic" in str(describe(featmill.build("audio-mnist", demo=True))).lower()
