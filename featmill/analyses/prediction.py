"""Labels for new files, from a classifier fitted on a table's training rows."""

import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from featmill.algorithms import KNN
from featmill.analyses.advice import far_outside
from featmill.analyses.bayes import fitted, most_probable
from featmill.analyses.grid import Grid, best_of, setting_in_words
from featmill.analyses.options import Knn, Nb, Predict, Search, divided, refuse
from featmill.analyses.reports.listing import Listing, NamedColumns
from featmill.analyses.reports.report import Report
from featmill.analyses.subject import Subject, TableOrName, opened
from featmill.api import is_name
from featmill.errors import FeatmillError, UsageError
from featmill.keywords import PathLike, PredictKeywords, public
from featmill.messages import counted, listed
from featmill.options import options_of

_HINTS = {
    "audio": "Is it much louder, quieter or noisier than the table's recordings?",
    "image": "Is it dark on light where the table's images are light on dark, or on another scale?",
    "table": "Are its columns in the same units as the table's?",
}


@public
def predict(
    table: TableOrName,
    paths: PathLike | Iterable[PathLike],
    *,
    output: PathLike | None = None,
    force: bool = False,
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
    subject.require_labels("nb" if settings.model == "nb" else "predict")
    report = Report("predict", "Predictions", [subject], output, force)
    report.files_read += [Path(file).expanduser() for file in files]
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
    if subject.is_regression:
        found = {"labels": model.predict(rows)}
        columns: NamedColumns = [("file", names), ("prediction", found["labels"])]
    else:
        numbers, shares = most_probable(model, rows)
        found = {"labels": subject.labels(numbers), share: shares}
        columns = [("file", names), ("label", found["labels"]), (share, shares)]
    if (far := far_outside(subject, rows)).any():
        columns.append(("far_outside", far))
        report.note(
            f"Far outside the training rows, so the answer means little: "
            f"{listed(np.array(names)[far], 5)}. {_HINTS[subject.table.file.info['kind']]}"
        )
    style = ".6g" if subject.is_regression else ".3f"
    report.add_listing("predictions", partial(Listing, "Labels", columns, style, None), shown=True)
    report.show_caveats(subject)
    report.numbers = subject.facts() | {"model": settings.model, **used}
    report.numbers |= {"names": names, **found, "far_outside": far}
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
        best = best_of(grid.results, grid.score)
        why = f" (the best {grid.score}, {best[grid.score]:.4f}, on {grid.where})"
    model = grid.task.estimator(best["k"], grid.metrics[best["metric"]])
    model.fit(subject.features_of(subject.training), subject.targets[subject.training])
    used = {"k": best["k"], "metric": best["metric"]}
    return model, used, f"k-NN with {setting_in_words(best)}{why}"
