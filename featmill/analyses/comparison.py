"""scikit-learn's k-NN beside ours, and whether ties explain where the two differ."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from featmill.analyses.grid import Grid, Trial
from featmill.analyses.scores import Result
from featmill.messages import counted, progress


def compared(grid: Grid, settings: Sequence[Result], trials: Iterable[Trial]) -> list[Result]:
    """For each setting: its scores, the rows it labels differently, and how many are ties."""
    rounds: dict[int, list[tuple[np.ndarray, np.ndarray, int, int]]] = defaultdict(list)
    for trial in trials:
        places = [n for n, each in enumerate(settings) if each["components"] == trial.components]
        with progress(len(places), "fit") as advance:
            for place in places:
                rounds[place].append(_round(grid, settings[place], trial))
                advance(1)
    results = []
    for place in range(len(settings)):
        true, theirs, differing, tied = zip(*rounds[place], strict=True)
        scores = grid.task.scored(np.concatenate(true), np.concatenate(theirs))
        results.append(scores | {"differing": sum(differing), "tied": sum(tied)})
    return results


def verdict(comparisons: Sequence[Result]) -> str:
    differing = sum(each["differing"] for each in comparisons)
    tied = sum(each["tied"] for each in comparisons)
    if not differing:
        return "scikit-learn agrees on every prediction."
    rules = (
        "on a tied vote it takes the lowest label, while featmill tries k - 1; "
        "of equally distant rows featmill takes the earlier."
    )
    start = f"scikit-learn differs on {counted(differing, 'prediction')}"
    if tied == differing:
        return f"{start}, and ties explain every one: {rules}"
    return (
        f"{start}. Ties explain {tied:,}: {rules} "
        f"The other {differing - tied:,} come from its rounding of distances."
    )


def _round(grid: Grid, setting: Result, trial: Trial) -> tuple[np.ndarray, np.ndarray, int, int]:
    metric: Any = grid.metrics[setting["metric"]]
    kind = KNeighborsRegressor if grid.subject.is_regression else KNeighborsClassifier
    peer = kind(setting["k"], metric=metric)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")
        theirs = peer.fit(trial.training, trial.labels).predict(trial.queries)
    ours = grid.model(setting, trial)
    differing = trial.queries[~np.isclose(theirs, ours.predict(trial.queries), rtol=1e-12)]
    tied = int(ours.tied(differing).sum()) if len(differing) else 0
    return trial.true, grid.scored(theirs, trial.rows), len(differing), tied
