"""The analyses, predict and describe, beside what a user writes with pandas and scikit-learn.

    python -m benchmarks.analyses [CASE ...] [--size small|large] [--way python|command]

Both sides start from the table's file. A peer is one script, which runs as a process against our
command and inside this process against our function.
"""

import argparse
import contextlib
import io
import itertools
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

import featmill
from benchmarks import timing
from featmill import analyses
from featmill.options import flag

# Rows, features, classes and the photograph's height.
SIZES = {"small": (768, 8, 2, 300), "large": (30_000, 40, 10, 1_200)}

READ = """
import numpy as np, pandas as pd
frame = pd.read_parquet("table.parquet")
features = [name for name in frame if name.startswith("x")]
def xy(split):
    part = frame[frame.split == split]
    return part[features].to_numpy(), part.label.to_numpy()
X, y = xy("training")
"""
SCORE = """
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support
def scores(true, predicted):
    macro = precision_recall_fscore_support(true, predicted, average="macro", zero_division=0)
    return np.mean(true == predicted), macro, confusion_matrix(true, predicted)
"""
KNN = """
from sklearn.neighbors import KNeighborsClassifier
development, testing = xy("development"), xy("testing")
def run(k, metric, rows):
    model = KNeighborsClassifier(k, metric=metric, n_jobs=-1).fit(X, y)
    return scores(rows[1], model.predict(rows[0]))
grid = {(k, m): run(k, m, development) for k in (1, 5) for m in ("euclidean", "manhattan")}
print(run(*max(grid, key=lambda setting: grid[setting][0]), testing))
"""
NB = """
from sklearn.naive_bayes import GaussianNB
model = GaussianNB().fit(X, y)
queries, true = xy("testing")
print(model.theta_, model.var_, scores(true, model.predict(queries)))
"""
KMEANS = """
from sklearn.cluster import KMeans
model = KMeans(8, n_init=10, random_state=0).fit(X)
frame["cluster"] = model.predict(frame[features].to_numpy())
frame["distance"] = model.transform(frame[features].to_numpy()).min(axis=1)
typical = frame[["id", "cluster", "distance"]].sort_values("distance").groupby("cluster").head(3)
print(model.inertia_, model.cluster_centers_, frame.cluster.value_counts(), typical)
"""
KMEANS_FILES = """
from matplotlib.figure import Figure
from sklearn.decomposition import PCA
points = PCA(2).fit(X).transform(frame[features].to_numpy())
for name, colours in [("raw", None), ("clusters", frame.cluster)]:
    figure = Figure(layout="constrained")
    axes = figure.add_subplot(title=name, xlabel="first", ylabel="second")
    drawn = axes.scatter(*points.T, c=colours, s=9)
    if colours is not None:
        axes.legend(*drawn.legend_elements())
    figure.savefig(f"peer_{name}.png")
frame[["id", "split", "label", "cluster"]].to_csv("peer_clusters.csv", index=False)
"""
PCA = """
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
model = make_pipeline(StandardScaler(), PCA(5)).fit(X)
errors = X - model.inverse_transform(model.transform(X)), X[:, 5:], X[:, 5:] - X[:, 5:].mean(0)
print(model[1].explained_variance_ratio_, [np.linalg.norm(error) for error in errors])
"""
PREDICT = """
from sklearn.neighbors import KNeighborsClassifier
print(KNeighborsClassifier(5).fit(X, y).predict(pd.read_csv("new.csv")[features].to_numpy()))
"""
DESCRIBE = """
import pandas as pd
frame = pd.read_parquet("table.parquet")
features = frame[[name for name in frame if name.startswith("x")]]
print(pd.crosstab(frame.label, frame.split))
print(features.min(), features.max(), features.mean(), features.std())
"""
COMPRESS = """
import numpy as np
from PIL import Image
from sklearn.cluster import KMeans
image = np.asarray(Image.open("photo.jpg"))
pixels = image.reshape(-1, 3) / 255
model = KMeans(16, max_iter=50, random_state=0).fit(pixels)
redrawn = model.cluster_centers_[model.labels_]
print(np.linalg.norm(pixels - redrawn))
np.savetxt("peer_centroids.txt", model.cluster_centers_)
Image.fromarray((redrawn * 255).round().astype("u1").reshape(image.shape)).save("peer.jpg")
"""

TABLE = ["table.parquet"]
# Each case's command, arguments, options and peer.
CASES: dict[str, tuple[str, list[str], dict[str, Any], str]] = {
    "knn": ("knn", TABLE, {"k": "1,5"}, READ + SCORE + KNN),
    "nb": ("nb", TABLE, {"priors": "empirical"}, READ + SCORE + NB),
    "kmeans": ("kmeans", TABLE, {"k": 8}, READ + KMEANS),
    "kmeans-plots": ("kmeans", TABLE, {"k": 8, "output": "out"}, READ + KMEANS + KMEANS_FILES),
    "pca": ("pca", TABLE, {"components": 5}, READ + PCA),
    "compress": ("compress", ["photo.jpg"], {"output": "out"}, COMPRESS),
    "predict": ("predict", [*TABLE, "new.csv"], {"k": 5, "metric": "euclidean"}, READ + PREDICT),
    "describe": ("describe", TABLE, {}, DESCRIBE),
}


@contextlib.contextmanager
def inputs(size: str) -> Iterator[None]:
    """Work in a folder that holds a synthetic table, new rows for it, and a synthetic picture."""
    rows, features, classes, height = SIZES[size]
    random = np.random.default_rng(0)
    labels = random.integers(classes, size=rows)
    points = random.normal(0, 0.5, (classes, features))[labels]
    points += random.normal(size=points.shape)
    frame = pd.DataFrame(points.round(5)).add_prefix("x")
    patches = Image.fromarray(random.integers(0, 256, (9, 12, 3), np.uint8))
    smooth = np.asarray(patches.resize((height * 4 // 3, height), Image.Resampling.BICUBIC))
    grainy = (smooth + random.normal(0, 4, smooth.shape)).clip(0, 255).astype(np.uint8)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        frame.assign(label=labels).to_csv("rows.csv", index=False)
        frame[: rows // 20].to_csv("new.csv", index=False)
        Image.fromarray(grainy).save("photo.jpg")
        with contextlib.redirect_stderr(io.StringIO()):
            featmill.build("csv", "rows.csv", label="label", cache_dir="cache", output=TABLE[0])
        yield


def race(case: str, way: str) -> dict[str, float]:
    command, arguments, options, script = CASES[case]
    if way == "command":
        flags = itertools.chain(*((flag(name), value) for name, value in options.items()))
        ours = timing.process(sys.executable, "-m", "featmill", command, *arguments, *flags)
        return timing.race({"ours": ours, "peer": timing.process(sys.executable, "-c", script)}, 2)
    code = compile(script, case, "exec")
    jobs = {
        "ours": lambda: print(getattr(analyses, command)(*arguments, **options)),
        "peer": lambda: exec(code, {}),
    }
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        first = timing.race(jobs, 2)  # the first round pays for imports
        return timing.race(jobs, 5) if first["peer"] < 0.3 else first


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the analyses beside scikit-learn.")
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--size", choices=list(SIZES))
    parser.add_argument("--way", choices=["python", "command"])
    given = parser.parse_args(sys.argv[1:] if __name__ == "__main__" else [])
    if unknown := set(given.cases) - set(CASES):
        parser.error(f"there is no case {min(unknown)}")
    timing.heading("Analyses, from a table's file to printed results")
    for size in [given.size] if given.size else SIZES:
        rows, features, _, height = SIZES[size]
        with inputs(size):
            for case in given.cases or CASES:
                shape = f"{rows:,} x {features}"
                if case == "compress":
                    shape = f"{height * 4 // 3} x {height} pixels"
                for way in [given.way] if given.way else ["python", "command"]:
                    times = race(case, way)
                    peer = "pandas" if case == "describe" else "scikit-learn"
                    timing.report(f"{case}, {shape}, {way}", times["ours"], {peer: times["peer"]})


if __name__ == "__main__":
    main()
