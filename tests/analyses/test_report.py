"""What all the analyses have in common."""

import csv
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

import featmill
from featmill import UsageError, analyses
from featmill.analyses.options import counts
from featmill.tablefile.writer import write_table

COMMANDS = ["knn", "nb", "kmeans", "pca", "describe"]
ODD_TABLES = {
    "one feature": {"features": 1},
    "one class": {"classes": ["a"]},
    "fractional labels": {"classes": [0.5, 1.5], "features": 3},
    "many classes": {"task": "classification", "classes": range(50), "rows": 300},
    "no held-out rows": {"split": "none", "features": 2},
    "constant columns": {"features": 0, "more": {"c": [7] * 150, "n": range(150)}},
    "more features than rows": {"rows": 15, "features": 30},
}


@pytest.mark.parametrize("command", COMMANDS)
def test_it_names_its_table_and_split_and_python_gives_the_same(clouds, run, run_json, command):
    table = clouds(cache_dir="elsewhere")
    result = run(command, "csv", "--cache-dir", "elsewhere")
    assert table.path.name in result.stderr
    assert "Split at random: 90 training, 30 development, 30 testing rows." in result.stderr
    report = getattr(analyses, command)(table)
    assert result.stdout == f"{report}\n"
    assert run_json(command, table.path) == report.to_dict()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("odd", ODD_TABLES)
def test_every_analysis_takes_an_odd_table(clouds, run_json, odd):
    table = clouds(**ODD_TABLES[odd])
    for command in COMMANDS:
        assert sum(run_json(command, table.path)["rows"].values()) == len(table)
        report = getattr(analyses, command)(table)
        assert str(report)
        assert not any(frame.empty for frame in report.frames.values())
        for figure in report.figures.values():
            assert figure.get_suptitle()
            assert figure.axes[0].get_xlabel()
            assert figure.axes[0].get_ylabel()


@pytest.mark.filterwarnings("error")
def test_users_text_stays_text(table_of):
    labels = ["=1+1", "_hidden", r"$\bad$", "<b>\x1b[2J", "数"]
    columns = {r"$\no$": np.arange(50) % 7, "@cmd": np.arange(50) % 9, "label": labels * 10}
    report = featmill.nb(table_of(columns), output="out")
    for name in ("predictions", "confusion", "parameters"):
        with open(f"out/{name}.csv", newline="", encoding="utf-8") as file:
            cells = {cell for row in csv.reader(file) for cell in row}
        assert "'=1+1" in cells
        assert not any(cell.startswith(("=", "@")) for cell in cells)
    assert "_hidden" in [text.get_text() for text in report.figures["classes"].findobj(Text)]
    assert "<b>" not in report._repr_html_()
    assert "\x1b" not in str(report)
    assert set(report.predictions.label) == set(labels)


def test_plots_of_synthetic_data_say_so(clouds):
    made_up, real = featmill.pca(featmill.build("gaussian")), featmill.pca(clouds())
    assert {figure.get_supxlabel() for figure in made_up.figures.values()} == {"Synthetic data"}
    assert {figure.get_supxlabel() for figure in real.figures.values()} == {""}


def test_a_field_does_not_displace_a_result_of_its_name(clouds):
    frame = featmill.kmeans(clouds(more={"cluster": ["mine"] * 150}), k=2).clusters
    assert (set(frame.cluster), set(frame.cluster_field)) == ({0, 1}, {"mine"})


def test_neither_the_table_nor_its_source_is_replaced(clouds, run):
    clouds(output="reduced.parquet")
    Path("source0.csv").rename("clusters.csv")
    featmill.build("csv", "clusters.csv", label="label")
    before = {path: path.read_bytes() for path in Path().glob("*.*")}
    run("pca", "reduced.parquet", "-o", ".", "--force", status=1)
    run("kmeans", "csv", "-o", ".", "--force", status=1)
    run("nb", "csv", "-o", "clusters.csv", status=2)
    assert {path: path.read_bytes() for path in Path().glob("*.*")} == before


@pytest.mark.parametrize(
    "words",
    [
        "knn --k 0",
        "knn --k 5-3",
        "knn --k 1-99999999999",
        "knn --metric cosine",
        "knn --cv 1",
        "knn --score-on testing --cv 3",
        "knn --standardize",
        "nb --priors flat",
        "kmeans --k 1-3",
        "kmeans --elbow many",
        "pca --components 0",
        "pca --components 2.5",
        "compress --colors 0",
        "predict new.csv --model nb --k 3",
        "predict new.csv --priors equal",
    ],
)
def test_a_wrong_call_names_its_option_before_anything_is_read(run, words):
    command, *rest = words.split()
    option = [word for word in rest if word.startswith("--")][-1]
    assert option in run(command, "missing.parquet", *rest, status=2).stderr


def test_wrong_calls_from_python_are_refused():
    with pytest.raises(UsageError, match="no option 'neighbours'"):
        featmill.knn("missing.parquet", neighbours=3)
    with pytest.raises(UsageError, match="use the classes"):
        featmill.kmeans(pd.DataFrame({"x": [1, 2]}))


@pytest.mark.parametrize("value", ["3,1-2", " 1 - 3 ", range(1, 4), np.arange(1, 4), [3, "1-3"]])
def test_counts_are_spelt_in_many_ways(value):
    assert counts(value) == (1, 2, 3)


def test_bad_data_gets_a_way_on(clouds, table_of, run):
    pd.DataFrame({"x": [1]}).to_parquet("foreign.parquet")
    measured = table_of({"x": range(0, 120, 2), "label": np.arange(60) / 7}, split="none")
    for words, advice in [
        (["nb", "foreign.parquet"], "featmill build"),
        (["knn", table_of({"x": range(0, 60, 2)}).path], "--label FIELD"),
        (["nb", measured.path], "another --label"),
        (["knn", clouds(split="none").path, "--score-on", "testing"], "--split random"),
        (["knn", clouds().path, "--cv", 500], "fewer folds"),
        (["knn", clouds().path, "--pca", 5], "at most"),
        (["pca", clouds().path, "--components", 5], "at most 4"),
        (["kmeans", clouds().path, "--elbow", "1-91"], "at most 90"),
    ]:
        assert advice in run(*words, status=1).stderr


def test_a_missing_value_is_named_by_feature_and_row(clouds, run):
    table = clouds()
    columns = dict(zip(table.arrow.column_names, table.arrow.columns, strict=True))
    columns["x1"] = np.where(np.arange(150) == 7, np.nan, table.column("x1"))
    write_table(Path("gap.parquet"), len(table), lambda span: columns, lambda: table.info)
    assert "x1 is nan in row source0.csv:7" in run("kmeans", "gap.parquet", status=1).stderr


def test_libraries_load_only_when_needed_and_no_backend_is_chosen(clouds):
    script = f"""
import sys, featmill, featmill.cli.analyses
assert "numpy" not in sys.modules
reports = [getattr(featmill.analyses, name)({str(clouds().path)!r}) for name in {COMMANDS}]
for report in reports:
    str(report), report.to_dict()
assert not {{"pandas", "matplotlib", "sklearn"}} & set(sys.modules)
assert reports[0].figures["k_f1"]._repr_png_().startswith(b"\\x89PNG")
assert not {{"pandas", "matplotlib.pyplot", "sklearn"}} & set(sys.modules)
assert all(callable(getattr(featmill, name)) for name in ("knn", "nb", "kmeans", "pca"))
"""
    subprocess.run([sys.executable, "-c", script], check=True)
