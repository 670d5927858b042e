"""The k-NN grid: which settings are tried, on which rows, and which one wins."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from featmill.algorithms import KNN
from featmill.algorithms.knn import tally_each
from featmill.analyses.options import Knn, Metric
from featmill.analyses.reports.listing import distinct
from featmill.analyses.scores import MOST_CELLS, Result, Task, merit, task_of
from featmill.analyses.subject import Subject, fitted_pca
from featmill.analyses.votes import files_of, voted
from featmill.errors import FeatmillError, UsageError
from featmill.messages import counted, progress, say
from featmill.splits.folds import checked_folds

_USUAL_K = 19
_USUAL_FOLDS = 5
_SLOW_LABELS = 100_000_000


class Fold(NamedTuple):
    """The positions of the rows to fit on and of those to score."""

    fitting: np.ndarray
    scoring: np.ndarray


class Trial(NamedTuple):
    """A fold's features, after PCA if `components` is not None, and its targets."""

    components: int | None
    training: np.ndarray
    labels: np.ndarray
    queries: np.ndarray
    true: np.ndarray  # of the rows, or with --vote of their files
    rows: np.ndarray  # the queries' positions


@dataclass
class Grid:
    """Every k, metric and number of components on one table."""

    subject: Subject
    settings: Knn

    @cached_property
    def task(self) -> Task:
        return task_of(self.subject)

    @cached_property
    def score(self) -> str:
        """The one that picks the best."""
        if (score := self.settings.score or self.task.scores[0]) not in self.task.scores:
            raise UsageError(
                f"--score {score} does not apply: {self.subject.name} is a table for "
                f"{self.subject.table.task}. Choose from {', '.join(self.task.scores)}."
            )
        return score

    @cached_property
    def own_folds(self) -> tuple[np.ndarray, list[int]]:
        """For --cv folds: each row's place among the source's folds, and their numbers."""
        table = self.subject.table
        found = checked_folds(table.file.column("fold")) if "fold" in table.fields else None
        if not found or len(found[1]) < 2:
            raise FeatmillError(
                f"--cv folds needs a field `fold` with two values or more, and {self.subject.name} "
                "has none. Build it with one, from --meta or --pattern, or give --cv a number."
            )
        return found

    @cached_property
    def scored_on(self) -> str:
        if self.settings.score_on == "testing":
            return "testing"
        held_out = len(self.subject.rows["development"]) and not self.settings.cv
        return "development" if held_out else "cross-validation"

    @cached_property
    def folds(self) -> list[Fold]:
        subject, table = self.subject, self.subject.table
        if self.scored_on != "cross-validation":
            if not len(subject.rows[self.scored_on]):
                raise FeatmillError(
                    f"{subject.name} has no testing rows to score on. "
                    "Leave out --score-on, or build it with --split random."
                )
            return [Fold(subject.training, subject.rows[self.scored_on])]
        if self.settings.cv == "folds":
            places, numbers = self.own_folds
            each = (places == place for place in range(len(numbers)))
            return [Fold(np.flatnonzero(~own & (places >= 0)), np.flatnonzero(own)) for own in each]
        count = int(self.settings.cv or 0) or min(_USUAL_FOLDS, table.count_units())
        if count < 2:
            raise FeatmillError(
                f"{subject.name} has no development rows, and its training rows cannot be divided "
                "into folds: they are one speaker, one group or one row. "
                "Build it with more rows or with --split random, "
                "or give predict a --k and a --metric."
            )
        return [Fold(*fold) for fold in table.folds(count, self.settings.seed)]

    @property
    def where(self) -> str:
        """`the 154 development rows`."""
        rows = np.concatenate([fold.scoring for fold in self.folds])
        if self.scored_on != "cross-validation":
            return f"the {self.counted(rows, self.scored_on)}"
        if self.settings.cv == "folds":
            return f"all {self.counted(rows)}, as the mean of the source's {len(self.folds)} folds"
        groups = " and ".join(self.subject.table.file.info["groups"])
        together = f", each {groups} in one fold" if groups else ""
        return f"{self.counted(rows)} in {len(self.folds)}-fold cross-validation{together}"

    def counted(self, rows: np.ndarray, split: str = "") -> str:
        """What is scored of these rows: `154 testing rows`, or `20 testing files`."""
        noun = f"{split} {self.settings.vote or 'row'}".strip()
        return counted(len(self.true(rows)), noun)

    def scored(self, answers: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """These rows' answers as they are scored: one by one, or by each file's vote."""
        if not self.settings.vote:
            return answers
        return voted(answers, self.files[rows], self.subject.is_regression)

    def true(self, rows: np.ndarray) -> np.ndarray:
        return self.scored(self.subject.targets[rows], rows)

    @cached_property
    def files(self) -> np.ndarray:
        return files_of(self.subject)

    @cached_property
    def ks(self) -> Sequence[int]:
        wanted = self.settings.k
        most = self._fewest_rows
        if wanted is None or isinstance(wanted, str):
            return range(1, 1 + (most if wanted else min(_USUAL_K, most)))
        if wanted[-1] > most:
            fold = "" if most == len(self.subject.training) else " in its smallest fold"
            raise FeatmillError(
                f"k is {wanted[-1]:,}, but {self.subject.name} has only "
                f"{counted(most, 'training row')}{fold}. Choose at most {most:,}, or --k all."
            )
        return wanted

    @cached_property
    def metrics(self) -> dict[str, Metric]:
        given = self.settings.metric
        names = (m if isinstance(m, str) else getattr(m, "__name__", "function") for m in given)
        return dict(zip(distinct(names), given, strict=True))

    @property
    def most_components(self) -> int:
        return min(len(self.subject.features), self._fewest_rows)

    @cached_property
    def components(self) -> list[int | None]:
        return [None, *(count for count in self.settings.pca if count <= self.most_components)]

    @cached_property
    def results(self) -> list[Result]:
        """Each setting with its scores.

        Cross-validation pools the folds' predictions. The source's own folds are scored one by one
        and averaged, as papers do.
        """
        classes, queries = len(self.subject.classes), sum(len(f.scoring) for f in self.folds)
        if len(self.ks) * classes > 2 * MOST_CELLS:
            raise FeatmillError(
                f"{len(self.ks):,} values of k are too many to score for {classes:,} classes. "
                "Choose fewer, such as --k 1-99."
            )
        if len(self.ks) * queries > _SLOW_LABELS:
            say(f"Trying {len(self.ks):,} values of k on {queries:,} rows is slow; 1-99 is quick.")
        lines = [(count, metric) for count in self.components for metric in self.metrics]
        apart = self.settings.cv == "folds"
        pooled = {line: self.task.tally(len(self.ks)) for line in lines}
        of_folds: dict[Any, list[list[Result]]] = {line: [] for line in lines}
        with progress(queries * len(lines), "row") as advance:
            for trial in self.trials():
                for name in self.metrics:
                    line = trial.components, name
                    tally = self.task.tally(len(self.ks)) if apart else pooled[line]
                    self._tally(self.model({"k": 1, "metric": name}, trial), trial, tally, advance)
                    of_folds[line] += [tally.results()] if apart else []
        found = []
        for count, metric in lines:
            each = zip(*of_folds[count, metric], strict=True)
            scores = list(map(self._averaged, each)) if apart else pooled[count, metric].results()
            for k, own in zip(self.ks, scores, strict=True):
                found.append({"metric": metric, "k": k, "components": count, **own})
        return found

    @property
    def baseline(self) -> Any:
        """On the rows that the grid is scored on."""
        return self.task.baseline(
            [(self.true(f.fitting), self.true(f.scoring)) for f in self.folds]
        )

    def trials(self, components: Sequence[int | None] | None = None) -> Iterator[Trial]:
        """Each fold, with each number of components."""
        for fold in self.folds:
            matrix = self.subject.matrix
            if self.scored_on == "cross-validation":
                matrix = self.subject.table.refitted(matrix, fold.fitting)
            yield from self._reduced(matrix, fold, components or self.components)

    def final_trial(self, setting: Result, rows: np.ndarray) -> Trial:
        """The training rows against `rows`."""
        fold = Fold(self.subject.training, rows)
        return next(self._reduced(self.subject.matrix, fold, [setting["components"]]))

    def model(self, setting: Result, trial: Trial) -> KNN:
        unfitted = self.task.estimator(setting["k"], self.metrics[setting["metric"]])
        return unfitted.fit(trial.training, trial.labels)

    def predict(self, setting: Result, trial: Trial) -> np.ndarray:
        return self.model(setting, trial).predict(trial.queries)

    @property
    def _fewest_rows(self) -> int:
        return min(len(self.subject.training), *(len(fold.fitting) for fold in self.folds))

    def _tally(
        self, model: KNN, trial: Trial, tally: Any, advance: Callable[[int], object]
    ) -> None:
        if not self.settings.vote:
            tally_each(model, trial.queries, trial.true, self.ks, tally, advance)
            return
        each = model.predict_each(trial.queries, self.ks)
        tally.add(trial.true, np.array([self.scored(answers, trial.rows) for answers in each]))
        advance(len(trial.rows))

    def _averaged(self, folds: Sequence[Result]) -> Result:
        result: Result = {
            name: np.mean([f[name] for f in folds]).item() for name in self.task.scores
        }
        if "confusion" in folds[0]:
            each = [fold["confusion"] for fold in folds]
            result["confusion"] = None if each[0] is None else sum(each)
        scores = [fold[self.score] for fold in folds]
        return result | {"folds": scores, "deviation": float(np.std(scores))}

    def _reduced(
        self, matrix: np.ndarray, fold: Fold, components: Sequence[int | None]
    ) -> Iterator[Trial]:
        training, queries = matrix[fold.fitting], matrix[fold.scoring]
        labels, true = self.subject.targets[fold.fitting], self.true(fold.scoring)
        if self.settings.standardize:  # for every curve, so that they differ by PCA alone
            spreads = np.where(np.ptp(training, axis=0), training.std(axis=0), np.inf)
            training, queries = training / spreads, queries / spreads
        if None in components:
            yield Trial(None, training, labels, queries, true, fold.scoring)
        if counts := [count for count in components if count]:
            # Always the grid's largest count, so that every later use rounds as the search did.
            model = fitted_pca(training, self.components[-1], standardize=False)
            training, queries = model.transform(training), model.transform(queries)
            for count in counts:
                yield Trial(
                    count, training[:, :count], labels, queries[:, :count], true, fold.scoring
                )


def best_of(results: Sequence[Result], score: str) -> Result:
    """Ties go to the smaller k, then to the earlier entry."""
    return min(results, key=lambda result: (-merit(result, score), result["k"]))


def setting_in_words(setting: Result) -> str:
    reduced = f", {counted(count, 'component')}" if (count := setting["components"]) else ""
    return f"k = {setting['k']}, {setting['metric']}{reduced}"
