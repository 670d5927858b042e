"""What k-NN predicts for each row of a table."""

import numpy as np

from featmill.analyses.grid import Grid
from featmill.analyses.reports.listing import Listing
from featmill.analyses.scores import Result

_MOST_PREDICTION_COLUMNS = 200


def predictions(grid: Grid, setting: Result | None) -> Listing:
    subject = grid.subject
    if setting is None:
        return _each_prediction(grid)
    predicted, held_out = of_every_row(grid, setting)
    columns = [("prediction", subject.labels(predicted)), ("held_out", held_out)]
    if grid.settings.vote:
        of_files = grid.scored(predicted, np.arange(len(predicted)))
        columns.append(("file_prediction", subject.labels(of_files[grid.files])))
    return subject.listing("Predictions", columns)


def of_every_row(grid: Grid, setting: Result) -> tuple[np.ndarray, np.ndarray]:
    """The predictions, and whether each row was left out of the model that made its one.

    Rows that the grid scored keep that prediction. The training rows' model labels the rest.
    """
    subject = grid.subject
    predicted, scored = np.zeros_like(subject.targets), np.zeros(len(subject.table), bool)
    for fold, trial in zip(grid.folds, grid.trials([setting["components"]]), strict=True):
        predicted[fold.scoring], scored[fold.scoring] = grid.predict(setting, trial), True
    held_out = np.ones(len(predicted), bool)
    held_out[subject.training] = scored[subject.training]
    if len(rest := np.flatnonzero(~scored)):
        predicted[rest] = grid.predict(setting, grid.final_trial(setting, rest))
    return predicted, held_out


def _each_prediction(grid: Grid) -> Listing:
    """With nothing picked: the testing rows, and a column for each setting, smallest k first."""
    subject = grid.subject
    ks = grid.ks[: max(_MOST_PREDICTION_COLUMNS // len(grid.metrics) // len(grid.components), 1)]
    columns = []
    for trial in grid.trials():
        for name in grid.metrics:
            each = grid.model({"metric": name, "k": 1}, trial).predict_each(trial.queries, ks)
            stem = name + (f"_pca{trial.components}" if trial.components else "")
            columns += [(f"{stem}_k{k}", subject.labels(n)) for k, n in zip(ks, each, strict=True)]
    return subject.listing("Predictions", columns, subject.rows["testing"])
