from pathlib import Path

import numpy as np
import pytest
import soundfile
from PIL import Image, ImageOps

import featmill
from benchmarks import inputs
from featmill.analyses import predict


def tone(path, pitch):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, 0.3 * np.sin(np.arange(2000) * pitch * 2 * np.pi / 8000), 8000)
    return path


def shade(path, level):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.new("L", (4, 4), level).save(path)
    return path


@pytest.mark.parametrize(
    ("dataset", "make", "suffix", "low", "high"),
    [("audio", tone, "wav", 300, 2000), ("images", shade, "png", 20, 200)],
)
def test_files_are_labelled_in_the_order_given(run_json, dataset, make, suffix, low, high):
    for take in range(0, 20, 2):
        make(f"source/low/{take}.{suffix}", low + take)
        make(f"source/high/{take}.{suffix}", high + take)
    table = featmill.build(dataset, "source", scale="standard")
    new = [make(f"z.{suffix}", low + 9), make(f"a.{suffix}", high + 9), f"z.{suffix}"]
    for model in ("knn", "nb"):
        result = run_json("predict", table.path, *new, "--model", model)
        assert (result["labels"], result["names"]) == (["low", "high", "low"], new)


@pytest.mark.parametrize("model", ["knn", "nb"])
def test_a_tables_own_rows_get_the_labels_that_the_analysis_gives(clouds, model):
    table = clouds(scale="minmax")
    analysis = getattr(featmill, model)(table)
    report = predict(table, "source0.csv", model=model)
    assert report.labels == list(analysis.predictions.prediction)
    if model == "knn":
        assert (report.k, report.metric) == (analysis.best["k"], analysis.best["metric"])


def test_it_says_what_it_used_and_prints_every_row(clouds, run):
    result = run("predict", clouds().path, "source0.csv", "--k", 7, "--metric", "manhattan")
    assert "Using k-NN with k = 7, manhattan, fitted on 90 training rows" in result.stderr
    assert result.stdout.count("source0.csv:") == 150


def test_a_reduced_table_projects_new_rows(clouds):
    featmill.pca(clouds(), output="out")
    wanted = featmill.nb("out/reduced.parquet").predictions.prediction
    assert predict("out/reduced.parquet", "source0.csv", model="nb").labels == list(wanted)


def test_a_users_featurizer_must_be_passed_again(run, run_json):
    Path("own.py").write_text(
        "import featmill\n\n@featmill.featurizer\n"
        "def peak(image):\n    return {'peak': float(image.max())}\n"
    )
    for level in (10, 20, 30, 210, 220, 230):
        shade(f"source/{'dark' if level < 99 else 'light'}/{level}.png", level)
    table = featmill.build("images", "source", featurizer="own.py:peak", split="none")
    words = "predict", table.path, shade("new.png", 190), "--model", "nb"
    assert "--featurizer" in run(*words, status=2).stderr
    assert run_json(*words, "--featurizer", "own.py:peak")["labels"] == ["light"]


def test_the_file_to_label_is_not_replaced(clouds, run):
    table = clouds()
    Path("predictions.csv").write_bytes(before := Path("source0.csv").read_bytes())
    run("predict", table.path, "predictions.csv", "-o", ".", "--force", status=1)
    assert Path("predictions.csv").read_bytes() == before


def test_file_far_outside_the_training_rows_is_called_so():
    inputs.digit_folders(Path("in"), 140, "png")
    table, held_out = featmill.build("mnist1100", "in"), sorted(Path("in/testing").rglob("*.png"))
    ImageOps.invert(Image.open(held_out[0])).save("inverted.png")
    report = featmill.predict(table, ["inverted.png", *held_out], k=1, metric="euclidean")
    assert report.far_outside == [True] + [False] * len(held_out)
    assert (
        "Far outside the training rows, so the answer means little: inverted.png."
        in report.notes[-1]
    )
