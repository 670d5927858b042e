"""Labels for new files, from a classifier fitted on a table's training rows."""

import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any, Unpack

from featmill.algorithms import KNN
from featmill.analyses.bayes import fitted, most_probable
from featmill.analyses.grid import Grid, best_of, setting_in_words
from featmill.analyses.options import Knn, Nb, Predict, Search, divided, refuse
from featmill.analyses.reports.listing import Listing, NamedColumns
from featmill.analyses.reports.report import Report
from featmill.analyses.subject import Subject, TableOrName, opened
from featmill.api import is_name
from featmill.errors import FeatmillError, UsageError
from featmill.keywords import PathLike, PredictKeywords, public
from featmill.messages import counted
from featmill.options import options_of


@public
def predict(
    table: TableOrName,
    paths: PathLike | Iterable[PathLike],
    *,
    output: PathLike | None = None,
    cache_dir: PathLike | None = None,
    **options: Unpack[PredictKeywords],
) -> Report:
    """Label recordings, images or the rows of a CSV file.

    `model` is "knn" or "nb". k-NN takes `k` and `metric`, and chooses among several, or among the
    usual ones, as `knn` does, with `score`, `cv` and `seed`. Naive Bayes takes `priors`. If the
    table's recipe names a `featurizer`, pass it again.
    """
    settings, choosing = divided(Predict, options)
    other = Search if settings.model == "nb" else Nb
    refuse(options, options_of(other), f"to --model {settings.model}")
    files = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not files:
        raise UsageError("Give at least one file to label.")
    featurizer = choosing.get("featurizer") if is_name(table) else choosing.pop("featurizer", None)
    subject = opened(table, cache_dir, choosing)
    subject.require_classes("predict")
    report = Report("predict", "Predictions", [subject], output)
    report.inputs += [Path(file).expanduser() for file in files]
    names, rows = subject.table.featurize_named(files, featurizer)
    if not names:
        raise FeatmillError("The files hold no rows to label.")

    model: Any
    if settings.model == "nb":
        model, used = fitted(subject, settings), {"priors": settings.priors}
        words, share = f"naive Bayes with {settings.priors} priors", "probability"
    else:
        model, used, words = _neighbours(subject, settings)
        share = "votes"
    report.note(f"Using {words}, fitted on {counted(len(subject.training), 'training row')}.")
    numbers, shares = most_probable(model, rows)
    labels = subject.labels(numbers)
    columns: NamedColumns = [("file", names), ("label", labels), (share, shares)]
    report.add_listing("predictions", partial(Listing, "Labels", columns, ".3f", None), shown=True)
    report.numbers = subject.facts() | {"model": settings.model, **used}
    report.numbers |= {"names": names, "labels": labels, share: shares}
    return report.finished()


def _neighbours(subject: Subject, settings: Predict) -> tuple[KNN, dict[str, Any], str]:
    """The fitted model, its settings, and those in words."""
    grid = Grid(subject, Knn(**{name: getattr(settings, name) for name in options_of(Search)}))
    best: dict[str, Any]
    if (
        isinstance(settings.k, tuple)
        and len(settings.k) == len(grid.metrics) == 1
        and not settings.cv
    ):
        best = {"k": settings.k[0], "metric": next(iter(grid.metrics)), "components": None}
        why = ""
    else:
        best = best_of(grid.results, settings.score)
        why = f" (the best {settings.score}, {best[settings.score]:.4f}, on {grid.where})"
    model = KNN(best["k"], grid.metrics[best["metric"]])
    model.fit(subject.features_of(subject.training), subject.numbers[subject.training])
    used = {"k": best["k"], "metric": best["metric"]}
    return model, used, f"k-NN with {setting_in_words(best)}{why}"
