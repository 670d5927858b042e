import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import featmill
from featmill.analyses.clusters import elbow_of


def test_it_fits_on_training_rows_and_assigns_every_row(clouds, run_json):
    table = clouds()
    result = run_json("kmeans", table.path, "--k", 3, "--compare-sklearn", "-o", "out")
    saved = json.loads(Path("out/clusters.json").read_text())
    for suffix in ("", "_sklearn"):
        squares = cdist(table.xy()[0], saved[f"centroids{suffix}"], "sqeuclidean")
        assert saved[f"indices{suffix}"] == squares.argmin(axis=1).tolist()
        assert saved[f"indices{suffix}"] == list(
            pd.read_csv("out/clusters.csv")[f"cluster{suffix}"]
        )
        inertia = squares.min(axis=1)[table.rows("training")].sum()
        assert result[f"inertia{suffix}"] == pytest.approx(inertia)
    assert result["inertia"] <= 1.01 * result["inertia_sklearn"]
    assert result["sizes"] == np.bincount(saved["indices"]).tolist()


def test_the_elbow_finds_separate_clouds_and_scikit_learn_gets_our_numbers(table_of):
    corners = np.repeat(20 * np.eye(5), 30, axis=0) + np.random.default_rng(0).normal(size=(150, 5))
    table = table_of({f"x{n}": column for n, column in enumerate(corners.T)})
    report = featmill.kmeans(table, elbow="1-12", compare_sklearn=True)
    assert (report.suggested_k, report.k, report.agreement) == (5, 5, 1)


@pytest.mark.parametrize("inertias", [[3, 2], [3, 2, 1], [3, 2.9, 0], [0, 0, 0]])
def test_a_curve_without_a_bend_suggests_nothing(inertias):
    assert elbow_of(range(1, len(inertias) + 1), inertias) is None


def test_more_restarts_find_a_lower_inertia(clouds):
    table = clouds(300)
    once, often = (featmill.kmeans(table, k=12, restarts=count).inertia for count in (1, 40))
    assert often < once


def test_typical_rows_are_the_nearest_to_their_centroid(clouds):
    table = clouds()
    report = featmill.kmeans(table, k=2)
    distances = cdist(table.xy()[0], report.to_dict()["centroids"])
    for cluster, rows in report.typical.groupby("cluster"):
        assert list(rows.id) == list(table.column("id")[distances[:, cluster].argsort()[:3]])


@pytest.mark.parametrize(
    ("features", "kind", "x"),
    [(2, "rectilinear", "x0"), (3, "3d", "x0"), (4, "rectilinear", "pc_1")],
)
def test_the_plot_suits_the_number_of_features(clouds, features, kind, x):
    axes = featmill.kmeans(clouds(features=features), k=2).figures["data_clusters"].axes[0]
    assert (axes.name, axes.get_xlabel().split()[0]) == (kind, x)


def test_the_usual_k_stops_at_the_distinct_rows_but_a_given_one_is_refused(table_of, run):
    table = table_of({"x": [1, 2, 3] * 10}, split="none")
    assert featmill.kmeans(table).k == 3
    assert "at most 3" in run("kmeans", table.path, "--k", 4, status=1).stderr
