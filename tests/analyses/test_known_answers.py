"""The published and independently computed answers, from the raw files through the commands."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import featmill

KS = [1, 2, 3, 4, 5, 7, 9]
STUDENT = [44.203894, 116.700951, 87.419077, 102.464909, 19.439622, 31.988901, 61.447707, 83.545551]
EVERY = [44.216828, 115.265788, 87.437299, 101.480189, 19.379654, 31.446860, 61.368797, 82.690631]
ACCURACIES = [0.917347, 0.923348]


def right(grid, metric, rows):
    return [round(entry["accuracy"] * rows) for entry in grid if entry["metric"] == metric]


@pytest.mark.parametrize(
    ("folder", "student", "parameters"),
    [
        ("mat-digits", 5486, STUDENT),
        ("mat-digits-5486", 5486, STUDENT),
        ("mat-digits", None, EVERY),
    ],
)
def test_naive_bayes_gives_the_answer_vector(shared, run, run_json, folder, student, parameters):
    table = featmill.build("mat-digits", shared / folder, student_id=student)
    result = run_json("nb", table.path)
    assert result["answer"] == pytest.approx(parameters + ACCURACIES, abs=6e-7)
    printed = run("nb", "mat-digits").stdout
    assert ", ".join(f"{number:.6f}" for number in parameters + ACCURACIES) in printed
    assert ("Student ID: 5486" in printed) == bool(student)
    assert result["class_rows"]["testing"] == [980, 1135]


@pytest.mark.parametrize(
    ("scale", "euclidean", "manhattan"),
    [
        ("none", [113, 113, 115, 115, 119, 122, 123], [116, 116, 120, 120, 120, 119, 123]),
        ("minmax", [110, 110, 124, 124, 116, 118, 118], [107, 107, 118, 118, 125, 122, 119]),
    ],
)
def test_pima_grid(shared, run_json, scale, euclidean, manhattan):
    table = featmill.build("pima", shared / "pimadiabetes", scale=scale)
    result = run_json("knn", table.path, "--k", "1-5,7,9", "--metric", "euclidean,manhattan")
    assert right(result["grid"], "euclidean", 154) == euclidean
    assert right(result["grid"], "manhattan", 154) == manhattan
    assert any("--scale" in note for note in result["notes"]) == (scale == "none")


def test_digit_folders_grid(shared):
    def read(name, header):
        data = gzip.decompress((shared / "mnist-idx" / name).read_bytes())
        return np.frombuffer(data, np.uint8, offset=header)

    images = read("t10k-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28)
    labels = read("t10k-labels-idx1-ubyte.gz", 8)
    for number, split in enumerate(
        np.repeat(["training", "development", "testing"], [800, 150, 150])
    ):
        folder = Path("digits", split, str(labels[number]))
        folder.mkdir(parents=True, exist_ok=True)
        np.save(folder / f"{number}.npy", images[number])
    table = featmill.build("mnist1100", "digits")
    result = featmill.knn(table, k=KS).to_dict()
    assert right(result["grid"], "euclidean", 150) == [130, 130, 128, 128, 127, 126, 124]
    assert right(result["grid"], "manhattan", 150) == [125, 125, 127, 128, 126, 121, 120]
    assert result["notes"] == []


def test_ten_digits_get_a_suggestion_of_two(shared, run):
    table = featmill.build("mat-digits", shared / "mnist-idx", split="random")
    assert "--digits 0,1" in run("nb", table.path).stderr


def test_two_blobs_on_the_testing_rows(run_json):
    points = {"centers": [(0, 0), (1, 2)], "samples": 200, "data_seed": 2019}
    featmill.build("blobs", **points, test_samples=200, test_seed=2020)
    ks = ",".join(map(str, range(1, 20, 2)))
    result = run_json("knn", "blobs", "--k", ks, "--metric", "euclidean", "--score-on", "testing")
    expected = [0.75, 0.825, 0.83, 0.83, 0.83, 0.835, 0.845, 0.86, 0.855, 0.855]
    assert [entry["accuracy"] for entry in result["grid"]] == pytest.approx(expected)


@pytest.mark.parametrize("file", ["spotify.csv", "top10s-cp1252.csv"])
def test_song_inertias_are_within_a_hundredth_of_the_best(shared, run_json, file):
    table = featmill.build("spotify", shared / "spotify" / file)
    result = run_json("kmeans", table.path, "--k", 8, "--elbow", "1-5,8")
    best = [61.5627, 43.9941, 29.1031, 19.8554, 17.3859, 11.8705]
    assert [entry["inertia"] for entry in result["elbow"]] == pytest.approx(best, rel=0.01)
    assert result["inertia"] == result["elbow"][-1]["inertia"]
    assert result["suggested_k"] == 4


def test_songs_get_the_files_that_the_exercise_names(shared, run):
    table = featmill.build("spotify", shared / "spotify" / "spotify.csv")
    printed = run(
        "kmeans", table.path, "--k", 8, "--elbow", "1-4", "--compare-sklearn", "-o", "out"
    )
    for name in ("data_raw", "data_clusters", "data_clusters_sklearn", "elbow_plot"):
        assert Image.open(f"out/{name}.png").format == "PNG"
    saved = json.loads(Path("out/song_clusters.json").read_text())
    assert {key: np.shape(value) for key, value in saved.items()} == {
        "centroids": (8, 3),
        "indices": (549,),
        "centroids_sklearn": (8, 3),
        "indices_sklearn": (549,),
    }
    assert sum(title in printed.stdout for title in set(table.column("title"))) >= 20


def test_songs_are_described_without_their_outliers(shared, run_json):
    table = featmill.build("spotify", shared / "spotify" / "spotify.csv", scale="none")
    result = run_json("describe", table.path)
    assert (result["rows"]["training"], len(result["removed"])) == (549, 54)
    ranges = {each["feature"]: (each["min"], each["max"]) for each in result["features"]}
    assert ranges == {"acousticness": (0, 75), "speechiness": (0, 29), "liveness": (0, 56)}


def test_tiger_is_within_sixty(shared, run_json):
    tiger = shared / "tiger.jpg"
    result = run_json("compress", tiger, "--colors", 16, "--iterations", 50, "-o", "out")
    pixels = np.asarray(Image.open(tiger)).reshape(-1, 3) / 255
    squares = [((pixels - colour) ** 2).sum(axis=1) for colour in np.loadtxt("out/centroids.txt")]
    assert len(squares) == 16
    assert result["distance"] == pytest.approx(np.sqrt(np.min(squares, axis=0).sum()))
    assert result["distance"] <= 60
    with Image.open("out/tiger.jpg") as written:
        assert (written.format, written.size) == ("JPEG", (800, 600))


@pytest.mark.parametrize("folder", ["mat-digits", "mat-digits-5486"])
def test_whole_student_id_stands_for_its_last_four_digits(shared, folder):
    table = featmill.build("mat-digits", shared / folder, student_id=1219875486)
    assert featmill.nb(table).answer[:2] == pytest.approx([44.203894, 116.700951], abs=1e-6)
