"""Every command replaces only what featmill wrote and nobody changed, and never an input."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

import featmill
from tests.making import invoke, link, put, spoken_digits

COMMANDS = {
    "build blobs --seed {n} -o t.parquet": "t.parquet",
    "build blobs --samples 30 -o out/": "out/blobs-samples30.parquet",
    "knn blobs --k {n} -o out": "out/grid.csv",
    "nb blobs -o out": "out/predictions.csv",
    "kmeans blobs --k {n} -o out": "out/clusters.json",
    "pca blobs --components {n} -o out": "out/reduced.parquet",
    "predict blobs new.csv --k {n} -o out": "out/predictions.csv",
    "describe blobs -o card.html": "card.html",
    "describe blobs -o out": "out/card.html",
    "compress picture.png --colors {n} -o out": "out/centroids.txt",
    "export blobs out": "out/testing.txt",
}


def files(folder="."):
    found = (path for path in Path(folder).rglob("*") if "cache" not in path.parts)
    return {path.as_posix(): path.read_bytes() for path in found if path.is_file()}


@pytest.mark.parametrize("command", COMMANDS)
def test_own_file_is_replaced_and_a_changed_one_only_with_force(command):
    featmill.build("blobs", samples=40, dimensions=4)
    put("new.csv", "1,2,3,4\n")
    Image.fromarray(np.arange(48, dtype="u1").reshape(4, 4, 3)).save("picture.png")
    for number in (1, 2):
        assert invoke(*command.format(n=number).split()).exit_code == 0
    words, target = command.format(n=3).split(), Path(COMMANDS[command])
    target.write_bytes(b"mine " + target.read_bytes())
    before, refused = files(), invoke(*words)
    assert (refused.exit_code, files()) == (1, before)
    assert f"{target} is in the way" in refused.stderr
    assert "--force" in refused.stderr
    assert invoke(*words, "--force").exit_code == 0
    assert not target.read_bytes().startswith(b"mine")


def test_table_that_the_user_extended_is_not_replaced():
    table = pq.read_table(featmill.build("gaussian", samples=5).path)
    pq.write_table(table.append_column("notes", pa.array(["x"] * 5)), "mine.parquet")
    with pytest.raises(featmill.FeatmillError, match="force=True"):
        featmill.build("gaussian", output="mine.parquet")
    assert len(featmill.build("gaussian", output="mine.parquet", force=True)) == 1000


def test_metadata_and_a_linked_source_are_inputs_even_with_force():
    rows = "".join(
        f"{path.name},{n % 2}\n" for n, path in enumerate(spoken_digits().rglob("*.wav"))
    )
    with_meta = featmill.build("audio", "corpus", meta=put("o/clusters.csv", "file,label\n" + rows))
    put("o/predictions.csv", "a,label\n" + "".join(f"{n * n},{n % 2}\n" for n in range(20)))
    link("link.csv", "o/predictions.csv")
    linked, before = featmill.build("csv", "link.csv"), files()
    for command, table in (("kmeans", with_meta), ("nb", linked)):
        refused = invoke(command, table.path, "-o", "o", "--force")
        assert (refused.exit_code, files()) == (1, before)
        assert "is an input" in refused.stderr


def test_export_does_not_replace_the_files_that_its_table_was_built_from():
    featmill.build("blobs").export("out")
    before = files()
    with pytest.raises(featmill.FeatmillError, match="is an input"):
        featmill.build("txt", "out", scale="minmax").export("out", force=True)
    assert files() == before


def test_command_removes_its_own_earlier_files_and_no_others():
    table = featmill.build("blobs", samples=60)
    table.export("out")
    featmill.nb(table, output="out")
    featmill.kmeans(table, elbow="1-4", compare_sklearn=True, output="out")
    put("out/elbow.csv", "edited")
    before = files("out")
    featmill.kmeans(table, k=2, output="out")
    assert before.keys() - files("out").keys() == {
        "out/elbow_plot.png",
        "out/data_clusters_sklearn.png",
    }


@pytest.mark.parametrize("dataset", ["images", "csv"])
def test_reports_inside_a_source_never_become_data(dataset):
    for number in range(12):
        put(f"in/{'ab'[number % 2]}/{number}.pgm", b"P5 2 1 255\n%c%c" % (number, 9))
    featmill.build("images", "in").export("in/exported", "csv")
    before = featmill.build(dataset, "in").path.read_bytes()
    for folder in ("in/results", "in"):
        featmill.knn(dataset, k=1, output=folder)
        assert featmill.build(dataset, "in").path.read_bytes() == before


@pytest.mark.parametrize(
    "words",
    [
        "build blobs -o features.csv",
        "build blobs -o features.npz",
        "compress picture.png -o small.jpg",
        "knn blobs -o scores.csv",
        "describe blobs -o card.pdf",
        "export blobs rows.csv",
    ],
)
def test_name_whose_suffix_would_mislead_is_a_wrong_call(words):
    featmill.build("blobs", samples=30)
    Image.new("RGB", (2, 2)).save("picture.png")
    assert invoke(*words.split()).exit_code == 2
    assert not Path(words.split()[-1]).exists()


def test_build_never_copies_its_table_onto_its_source():
    put("rows", "a,label\n" + "".join(f"{n * n},{n % 2}\n" for n in range(20)))
    link("rows.csv", "rows")
    before = files()
    refused = invoke("build", "csv", "rows.csv", "-o", "rows", "--force")
    assert (refused.exit_code, files()) == (1, before)
    assert "is an input" in refused.stderr
