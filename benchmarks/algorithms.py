"""The algorithms against scikit-learn and faiss: fit and predict together, on the same cores.

python -m benchmarks.algorithms [--photograph FILE] [--only knn shapes ...]
"""

import argparse
import time
import tracemalloc
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import faiss
import numpy as np
from PIL import Image
from scipy.ndimage import zoom
from sklearn import cluster, decomposition, naive_bayes
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.timing import Job, heading, race, report
from featmill.algorithms import KNN, PCA, GaussianNB, KMeans, grid_search
from featmill.algorithms.kmeans import quantize


def table(rows: int, columns: int, spread: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
    """Ten classes of unit variance, whose centres have this standard deviation."""
    random = np.random.default_rng(0)
    labels = random.integers(10, size=rows)
    centres = spread * random.normal(size=(10, columns))
    return centres[labels] + random.normal(size=(rows, columns)), labels


def pixels_of(photograph: str | None, size: tuple[int, int] | None = None) -> np.ndarray:
    """The photograph's pixels, or those of a made-up one with smooth patches and grain."""
    if photograph:
        image = Image.open(photograph).convert("RGB")
    else:
        random = np.random.default_rng(0)
        patches = zoom(random.uniform(0, 255, (6, 8, 3)), (100, 100, 1), order=1)
        grainy = patches + random.normal(0, 6, patches.shape)
        image = Image.fromarray(grainy.clip(0, 255).astype(np.uint8))
    return np.asarray(image.resize(size) if size else image).reshape(-1, 3)


def compare(
    case: str,
    ours: Job,
    peers: Mapping[str, Job],
    agree: Callable[[Any, Any], Any],
    goal: float = 1,
    rounds: int = 3,
) -> None:
    """Times the jobs, and stops unless `agree(our answer, theirs)` for every peer."""
    answers = {}

    def run(name: str, job: Job) -> None:
        answers[name] = job()

    jobs = {name: partial(run, name, job) for name, job in {"ours": ours, **peers}.items()}
    # BLAS and OpenMP threads spin for a while after their work, on the cores of the next job.
    times = race(jobs, rounds, before=partial(time.sleep, 0.12))
    for name in peers:
        if not agree(answers["ours"], answers[name]):
            raise SystemExit(f"{case}: our answer is not that of {name}")
    report(case, times.pop("ours"), times, goal)


def knn_case(
    rows: int,
    queries: int,
    columns: int,
    metric: str = "euclidean",
    k: int = 3,
    spread: float = 1.0,
    goal: float = 1,
    rounds: int = 3,
) -> None:
    X, y = table(rows + queries, columns, spread)
    X, y, Q = X[:rows], y[:rows], X[rows:]

    def with_faiss() -> np.ndarray:
        kind = {"euclidean": faiss.METRIC_L2, "manhattan": faiss.METRIC_L1}[metric]
        index = faiss.IndexFlat(columns, kind)
        index.add(X.astype(np.float32))
        labels = y[index.search(Q.astype(np.float32), k)[1]]
        return (labels[:, :, None] == np.arange(10)).sum(axis=1).argmax(axis=1)

    def agree(ours: Any, theirs: Any) -> Any:  # float32 may cost faiss a few neighbours
        return np.mean((ours == theirs) | tied) > 0.999

    tied = KNN(k, metric).fit(X, y).tied(Q)
    peers = {"scikit-learn": lambda: KNeighborsClassifier(k, metric=metric).fit(X, y).predict(Q)}
    if columns > 10 and queries > 1:
        peers["faiss"] = with_faiss
    case = f"{rows:,} x {queries:,} rows, {columns} columns, {metric}, k={k}"
    case += "" if spread else ", no clusters"
    compare(case, lambda: KNN(k, metric).fit(X, y).predict(Q), peers, agree, goal, rounds)


def knn(_: str | None) -> None:
    heading("k-NN")
    for metric in ("euclidean", "manhattan"):
        knn_case(24_000, 6_000, 40, metric, goal=2)
        knn_case(24_000, 6_000, 2, metric)
        knn_case(6_000, 1_000, 784, metric)
    knn_case(24_000, 1, 40)


def shapes(_: str | None) -> None:
    heading("k-NN on other shapes")
    knn_case(460, 154, 8)
    knn_case(24_000, 20, 40)
    knn_case(24_000, 6_000, 6, k=9, spread=0)
    knn_case(24_000, 6_000, 13, k=19, spread=0)
    knn_case(24_000, 6_000, 2, k=50)
    knn_case(24_000, 3_000, 40, k=200, spread=0, rounds=2)
    knn_case(5_000, 1_000, 40, k=2_000, rounds=2)
    knn_case(300_000, 75_000, 3, k=5, rounds=2)
    knn_case(300_000, 2_000, 40, rounds=2)


def grid(_: str | None) -> None:
    heading("The grid of 19 k and 2 metrics")
    X, y = table(7_500, 40, spread=0.4)
    parameters = {"n_neighbors": range(1, 20), "metric": ["euclidean", "manhattan"]}
    split = PredefinedSplit(np.where(np.arange(len(X)) < 6_000, -1, 0))

    def theirs() -> Any:
        search = GridSearchCV(KNeighborsClassifier(), parameters, cv=split, refit=False)
        return search.fit(X, y).cv_results_["mean_test_score"]

    def agree(ours: Any, theirs: Any) -> Any:  # the tie rules differ, but k=1 cannot tie
        differences = np.abs(np.array(list(ours.values())) - theirs)
        return not differences[::19].any() and differences.max() < 0.05

    ours = partial(grid_search, X[:6_000], y[:6_000], X[6_000:], y[6_000:])
    compare("6,000 x 1,500 rows, 40 columns", ours, {"GridSearchCV": theirs}, agree, 10, rounds=2)


def kmeans_case(case: str, X: np.ndarray, k: int, goal: float = 1, **settings: Any) -> None:
    def fit(kind: type) -> float:
        return kind(k, random_state=0, **settings).fit(X).inertia_

    def agree(ours: Any, theirs: Any) -> Any:  # only the same centres must end alike
        return abs(ours / theirs - 1) < 1e-9 if "init" in settings else ours < 1.03 * theirs

    peers = {"scikit-learn": partial(fit, cluster.KMeans)}
    compare(f"{case}, k={k}", partial(fit, KMeans), peers, agree, goal)


def kmeans(photograph: str | None) -> None:
    heading("k-means, with equal settings")
    pixels = pixels_of(photograph)
    colours = pixels / 255
    kmeans_case("photograph, 1 start, 50 rounds", colours, 16, 3, n_init=1, max_iter=50, tol=0)
    X, _ = table(30_000, 40, spread=0.3)
    kmeans_case("30,000 x 40, 10 starts", X, 10, 2, n_init=10)
    kmeans_case("30,000 x 40, 1 start, 20 rounds", X, 10, 2, n_init=1, max_iter=20, tol=0)
    kmeans_case("30,000 x 40, the same centres", X, 10, 2, init=X[:10], n_init=1)
    kmeans_case("30,000 x 40, the same centres", X, 100, init=X[:100], n_init=1, max_iter=30)
    kmeans_case("30,000 x 40, far apart, 10 starts", table(30_000, 40, 3)[0], 10, 2, n_init=10)
    kmeans_case("5,000 x 784, 1 start", table(5_000, 784, 0.1)[0], 10, n_init=1, max_iter=10)
    kmeans_case("550 x 3, 10 starts", table(550, 3)[0], 8, n_init=10)

    def ours() -> Any:
        palette, places = quantize(pixels, 16, 50, 0)
        return np.linalg.norm(palette[places] - colours)

    def theirs() -> Any:
        return cluster.KMeans(16, max_iter=50, random_state=0).fit(pixels / 255).inertia_ ** 0.5

    compare("photograph, quantize", ours, {"scikit-learn": theirs}, lambda a, b: a < 1.02 * b, 3)


def naive_bayes_case(rows: int, columns: int) -> None:
    X, y = table(rows, columns, spread=0.3)

    def run(kind: type) -> np.ndarray:
        return kind().fit(X[: rows * 4 // 5], y[: rows * 4 // 5]).predict(X[rows * 4 // 5 :])

    peers = {"scikit-learn": partial(run, naive_bayes.GaussianNB)}
    compare(f"naive Bayes, {rows:,} x {columns}", partial(run, GaussianNB), peers, np.array_equal)


def pca_case(rows: int, columns: int, count: int, standardize: bool = True) -> None:
    X, _ = table(rows, columns)

    def theirs() -> Any:
        steps = [StandardScaler()] * standardize + [decomposition.PCA(count, random_state=0)]
        return make_pipeline(*steps).fit_transform(X)

    def agree(ours: Any, theirs: Any) -> Any:  # on wide tables theirs is an approximation
        return np.allclose(ours.var(axis=0), theirs.var(axis=0), rtol=0.01)

    case = f"PCA, {rows:,} x {columns:,} to {count}" + ("" if standardize else ", not standardised")
    ours = partial(PCA(count, standardize).fit_transform, X)
    compare(case, ours, {"scikit-learn": theirs}, agree)


def linear(_: str | None) -> None:
    heading("Naive Bayes and PCA")
    for shape in ((30_000, 40), (12_000, 2), (5_000, 784)):
        naive_bayes_case(*shape)
    pca_case(30_000, 40, 10)
    pca_case(30_000, 40, 10, standardize=False)
    pca_case(768, 8, 2)
    pca_case(5_000, 784, 9)
    pca_case(200, 10_000, 9)
    pca_case(2_000, 3_000, 9)


def memory(photograph: str | None) -> None:
    print("\n### Large inputs\n\n| case | input (MB) | further memory (MB) | seconds |")
    print("|---|---|---|---|")

    def measure(case: str, data: np.ndarray, job: Job) -> None:
        seconds = race({case: job}, rounds=1)[case]
        tracemalloc.start()
        job()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"| {case} | {data.nbytes / 1e6:.0f} | {peak / 1e6:.0f} | {seconds:.2f} |")

    X, y = table(330_000, 40)
    model = KNN().fit(X[:300_000], y[:300_000])
    measure("k-NN, 300,000 x 30,000 rows, 40 columns", X, partial(model.predict, X[300_000:]))
    pixels = pixels_of(photograph, (6_000, 4_000))
    measure("quantize, 24 megapixels", pixels, partial(quantize, pixels))
    noise = np.random.default_rng(0).integers(256, size=pixels.shape, dtype=np.uint8)
    measure("quantize, 24 megapixels of noise", noise, partial(quantize, noise))


SECTIONS = {each.__name__: each for each in (knn, shapes, grid, kmeans, linear, memory)}


def main(photograph: str | None = None, only: Iterable[str] = SECTIONS) -> None:
    for name in only:
        SECTIONS[name](photograph)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--photograph", help="an image for k-means; without it, one is made up")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    main(**vars(parser.parse_args()))
