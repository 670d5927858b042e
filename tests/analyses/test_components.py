import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import featmill


@pytest.mark.parametrize("standardize", [True, False])
def test_shares_and_losses_equal_scikit_learns(clouds, run_json, standardize):
    table = clouds(more={"wide": np.arange(150) ** 2})
    flags = [] if standardize else ["--no-standardize"]
    result = run_json("pca", table.path, "--components", 2, *flags)
    X = table.xy("training")[0]
    peer = make_pipeline(StandardScaler(with_std=standardize), PCA(2, svd_solver="full")).fit(X)
    assert result["explained_variance_ratio"] == pytest.approx(peer[1].explained_variance_ratio_)
    assert [result[key] for key in ("loss", "naive_loss", "naive_mean_loss")] == pytest.approx(
        [
            np.linalg.norm(X - peer.inverse_transform(peer.transform(X))),
            np.linalg.norm(X[:, 2:]),
            np.linalg.norm(X[:, 2:] - X[:, 2:].mean(axis=0)),
        ]
    )


@pytest.mark.parametrize(("components", "count"), [("1", 1), ("1.0", 4), ("0.1", 1), ("99%", 4)])
def test_components_are_a_count_or_a_share(clouds, components, count):
    assert featmill.pca(clouds(), components=components).n_components == count


def test_it_says_when_standardising_loses_to_keeping_columns(table_of):
    random = np.random.default_rng(0)
    wide = random.normal(0, 100, 200)
    table = table_of({"wide": wide, "narrow": wide / 200 + random.normal(size=200)})
    assert "--no-standardize" in featmill.pca(table, components=1).notes[0]
    assert featmill.pca(table, components=1, standardize=False).notes == []


def test_the_reduced_table_keeps_its_splits_and_suits_every_command(clouds, run, run_json):
    table = clouds(more={"site": [f"s{n // 10}" for n in range(150)]}, group="site")
    report = featmill.pca(table, components=3, output="out")
    reduced = featmill.load("out/reduced.parquet")
    assert np.allclose(reduced.xy()[0], report.projection[reduced.features])
    assert list(reduced.column("split")) == list(table.column("split"))
    assert "each site in one fold" in run("knn", reduced.path, "--cv", 3).stdout
    for command in ("nb", "kmeans", "pca", "describe"):
        assert run_json(command, reduced.path)["rows"] == report.rows


@pytest.mark.parametrize("standardize", [True, False])
def test_components_are_drawn_at_right_angles_on_equal_axes(standardize):
    table = featmill.build("gaussian", mean="0,3", covariance="3,0.8;0.8,1")
    report = featmill.pca(table, standardize=standardize)
    axes = report.figures["before_projection"].axes[0]
    (start, first), (_, second) = (line.get_xydata() for line in axes.lines[-2:])
    assert np.allclose(start, [0, 0] if standardize else report.mean)
    assert np.allclose((first - start) / np.linalg.norm(first - start), report.components.pc_1)
    assert (first - start) @ (second - start) == pytest.approx(0, abs=1e-9)
    assert axes.get_aspect() == 1
    cloud = axes.collections[0].get_offsets()
    assert np.allclose(cloud.std(axis=0), 1 if standardize else table.xy()[0].std(axis=0))
