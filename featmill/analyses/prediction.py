"""Labels for new files, from a classifier fitted on a table's training rows."""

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
from featmill.analyses.window_labels import add_windows
from featmill.api import is_name
from featmill.errors import FeatmillError
from featmill.frames import EQUAL_LENGTHS, side_by_side
from featmill.keywords import New, PathLike, PredictKeywords, public
from featmill.messages import counted, listed
from featmill.options import options_of
from featmill.pipeline.new_files import listed_inputs
from featmill.sources.signals import is_signal
from featmill.table.arrays import row_shape

_HINTS = {
    "audio": "Is it much louder, quieter or noisier than the table's recordings?",
    "image": "Is it dark on light where the table's images are light on dark, or on another scale?",
    "table": "Are its columns in the same units as the table's?",
}


@public
def predict(
    table: TableOrName,
    paths: New | Iterable[New],
    *,
    output: PathLike | None = None,
    force: bool = False,
    cache_dir: PathLike | None = None,
    **options: Unpack[PredictKeywords],
) -> Report:
    """Label recordings, images or the rows of a CSV file.

    `model` is "knn" or "nb". k-NN takes `k` and `metric`, and chooses among several, or among the
    usual ones, as `knn` does, with `score`, `cv` and `seed`. Naive Bayes takes `priors`. If the
    table's recipe names a `featurizer`, pass it again. A table of windows labels each window, and
    each recording by their vote.
    """
    settings, choosing = divided(Predict, options)
    other = Search if settings.model == "nb" else Nb
    refuse(options, options_of(other), f"to --model {settings.model}")
    files = listed_inputs(paths)
    again = choosing.get if is_name(table) else lambda name: choosing.pop(name, None)
    featurizer, embed = again("featurizer"), again("embed")
    subject = opened(table, cache_dir, choosing)
    subject.require_labels("nb" if settings.model == "nb" else "predict")
    report = Report("predict", "Predictions", [subject], output, force)
    report.files_read += [Path(file).expanduser() for file in files if not is_signal(file)]
    new, features = subject.table.new_rows(files, featurizer, embed, cache_dir)
    if not (names := new.ids.to_pylist()):
        raise FeatmillError("The files hold no rows to label.")
    rows = _matrix(subject, names, features)

    model: Any
    if settings.model == "nb":
        model, used = fitted(subject, settings), {"priors": settings.priors}
        words, share = f"naive Bayes with {settings.priors} priors", "probability"
    else:
        model, used, words = _neighbours(subject, settings)
        share = "votes"
    report.note(f"Using {words}, fitted on {counted(len(subject.training), 'training row')}.")
    if subject.is_regression:
        found = {"labels": (numbers := model.predict(rows))}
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
    recipe, of_windows = subject.table.recipe, {}
    window, seconds = recipe.get("window") or 0, recipe.get("duration") or 0
    if seconds > window and not (window and recipe.get("events")):
        report.note(f"As for the table, each recording is cut or padded to {seconds:g} s.")
    if "start" in new.fields and subject.is_cut:
        of_windows = add_windows(report, subject, new, numbers, columns[1:], style)
    else:
        report.add_listing("predictions", partial(Listing, "Labels", columns, style, None), True)
    report.show_caveats(subject)
    report.numbers = subject.facts() | {"model": settings.model, **used}
    report.numbers |= {"names": names, **found, "far_outside": far, **of_windows}
    return report.finished()


def _matrix(subject: Subject, names: list[str], features: list[Any]) -> np.ndarray:
    """Frames are flattened, so each row must have as many as the table's."""
    shapes = subject.table.file.shapes.values()
    row_shape(subject.table.file, subject.table.file.shapes)  # which refuses rows of any length
    for column, shape in zip(features, shapes, strict=True):
        if shape and len(odd := np.flatnonzero(column.lengths != shape[0])):
            raise FeatmillError(
                f"{names[odd[0]]} has {column.lengths[odd[0]]:,} frames, and the table's rows have "
                f"{shape[0]:,}. {EQUAL_LENGTHS}"
            )
    return side_by_side(features)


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
