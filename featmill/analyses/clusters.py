"""k-means on a table: the clusters, their most typical rows, and a k from the elbow."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple, Unpack

import numpy as np

from featmill.algorithms import KMeans
from featmill.analyses.options import Kmeans, divided
from featmill.analyses.plots import cluster_plots
from featmill.analyses.reports.listing import Listing, NamedColumns
from featmill.analyses.reports.report import Report, as_json
from featmill.analyses.subject import Subject, TableOrName, opened
from featmill.arrow import take
from featmill.keywords import KmeansKeywords, PathLike, public
from featmill.messages import counted, progress

_USUAL_K = 8
_TYPICAL_ROWS = 3
_MOST_FIELDS = 4


class Clustering(NamedTuple):
    centroids: np.ndarray
    indices: np.ndarray  # of every row
    inertia: float  # of the training rows


@public
def kmeans(
    table: TableOrName,
    *,
    output: PathLike | None = None,
    force: bool = False,
    cache_dir: PathLike | None = None,
    **options: Unpack[KmeansKeywords],
) -> Report:
    """Fit k-means on the training rows, and give every row a cluster.

    `table` is a table, its path or a dataset's name. The options are those of `featmill kmeans`:
    `k`, `elbow`, `restarts`, `seed` and `compare_sklearn`.
    """
    settings, choosing = divided(Kmeans, options)
    subject = opened(table, cache_dir, choosing)
    report = Report("kmeans", "k-means", [subject], output, force)
    training = subject.features_of(subject.training)
    unfitted = partial(KMeans, n_init=settings.restarts or "auto", random_state=settings.seed)
    models = {}
    with progress(len(settings.elbow), "fit") as advance:
        for k in reversed(settings.elbow):  # a k that is too large fails at once
            models[k] = unfitted(k).fit(training)
            advance(1)
    inertias = [models[k].inertia_ for k in settings.elbow]
    suggested = elbow_of(settings.elbow, inertias)
    k = settings.k or suggested or _usual_k(training)
    model = models.get(k) or unfitted(k).fit(training)
    ours = _clustering(subject, model)

    report.show(
        f"{counted(k, 'cluster')}: inertia {ours.inertia:.6g} "
        f"on the {counted(len(training), 'training row')}."
    )
    report.add_listing("centroids", partial(_centroids, subject, ours), shown=True)
    report.add_listing("typical", partial(_typical, subject, ours), shown=True)
    columns = [("cluster", ours.indices)]
    report.add_listing("clusters", partial(subject.listing, "Clusters", columns))
    report.add_plot("data_raw", cluster_plots.raw, subject)
    report.add_plot("data_clusters", cluster_plots.clusters, subject, *ours, "k-means")
    saved = {"centroids": ours.centroids, "indices": ours.indices}
    report.numbers = subject.facts() | {
        "k": k,
        "inertia": ours.inertia,
        "features": subject.features,
        "centroids": ours.centroids,
        "sizes": np.bincount(ours.indices, minlength=k),
        "elbow": [{"k": k, "inertia": models[k].inertia_} for k in settings.elbow],
        "suggested_k": suggested,
    }
    if settings.compare_sklearn:
        theirs = _add_sklearn(report, subject, training, ours, settings)
        columns.append(("cluster_sklearn", theirs.indices))
        saved |= {"centroids_sklearn": theirs.centroids, "indices_sklearn": theirs.indices}
    if settings.elbow:
        curve = partial(Listing.of, "Elbow", report.numbers["elbow"])
        report.add_listing("elbow", curve, shown=True)
        report.add_plot("elbow_plot", cluster_plots.elbow, settings.elbow, inertias, suggested)
        report.show(f"Suggested k: {suggested or 'none, since the curve has no bend'}.")
    songs = subject.table.recipe["dataset"] == "spotify"
    report.files["song_clusters.json" if songs else "clusters.json"] = partial(as_json, saved)
    return report.finished()


def elbow_of(ks: Sequence[int], inertias: Sequence[float]) -> int | None:
    """The k whose inertia lies farthest below the straight line between the curve's ends."""
    if len(ks) < 3:
        return None
    below = np.interp(ks, [ks[0], ks[-1]], [inertias[0], inertias[-1]]) - inertias
    return ks[int(below.argmax())] if below.max() > 1e-9 * inertias[0] else None


def _usual_k(training: np.ndarray) -> int:
    """8, or as many as there are distinct rows. The first few nearly always settle it."""
    if len(np.unique(training[: 2 * _USUAL_K], axis=0)) >= _USUAL_K:
        return _USUAL_K
    return min(len(np.unique(training, axis=0)), _USUAL_K)


def _clustering(subject: Subject, model: Any) -> Clustering:
    everything = len(subject.training) == len(subject.table)
    indices = model.labels_ if everything else model.predict(subject.matrix)
    return Clustering(model.cluster_centers_, indices, float(model.inertia_))


def _add_sklearn(
    report: Report, subject: Subject, training: np.ndarray, ours: Clustering, settings: Kmeans
) -> Clustering:
    from scipy.optimize import linear_sum_assignment
    from sklearn.cluster import KMeans as Peer

    k, starts = len(ours.centroids), settings.restarts or 10
    found = _clustering(subject, Peer(k, n_init=starts, random_state=settings.seed).fit(training))
    # Clusters are numbered by chance. Matched to ours, they get the same colours in the plots.
    overlap = np.bincount(ours.indices.astype(int) * k + found.indices, minlength=k * k)
    order = linear_sum_assignment(overlap.reshape(k, k), maximize=True)[1]
    theirs = Clustering(found.centroids[order], np.argsort(order)[found.indices], found.inertia)
    agreement = float(np.mean(theirs.indices == ours.indices))
    report.show(
        f"scikit-learn, best of {counted(starts, 'run')}: inertia {theirs.inertia:.6g}, "
        f"with {agreement:.1%} of the rows in the same clusters."
    )
    report.add_plot(
        "data_clusters_sklearn", cluster_plots.clusters, subject, *theirs, "scikit-learn's k-means"
    )
    report.numbers |= {
        "inertia_sklearn": theirs.inertia,
        "centroids_sklearn": theirs.centroids,
        "agreement": agreement,
    }
    return theirs


def _centroids(subject: Subject, clustering: Clustering) -> Listing:
    k = len(clustering.centroids)
    columns = [
        ("cluster", np.arange(k)),
        ("size", np.bincount(clustering.indices, minlength=k)),
        *zip(subject.features, clustering.centroids.T, strict=True),
    ]
    return Listing("Sizes and centroids", columns, ".4g", indexed=True, widest=10)


def _typical(subject: Subject, clustering: Clustering) -> Listing:
    centroids, indices, _ = clustering
    distances = np.empty(len(indices))
    for part in subject.parts(len(indices)):
        gaps = subject.matrix[part] - centroids[indices[part]]
        distances[part] = np.sqrt(np.einsum("ij,ij->i", gaps, gaps))
    nearest = np.argsort(distances, kind="stable")
    order = nearest[np.argsort(indices[nearest], kind="stable")]
    ranks = np.arange(len(order)) - np.searchsorted(indices[order], indices[order])
    rows = order[ranks < _TYPICAL_ROWS]
    table = subject.table
    names = ["id", *table.fields[:_MOST_FIELDS]]
    if table.has_labels:
        names.append("label")
    columns: NamedColumns = [("cluster", indices[rows]), ("distance", distances[rows])]
    columns += [(name, take(table.file.column(name), rows).to_pylist()) for name in names]
    return Listing("Most typical rows: the nearest to each centroid", columns, ".4g")
