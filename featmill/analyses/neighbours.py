"""k-NN on tables: score a grid, pick its best, and report that one on the testing rows."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Unpack

import numpy as np

from featmill.analyses.grid import Grid, Result, best_of, setting_in_words
from featmill.analyses.options import SCORES, Knn, divided, refuse
from featmill.analyses.plots import classifier_plots, scatter
from featmill.analyses.reports.listing import Listing, distinct
from featmill.analyses.reports.report import Report
from featmill.analyses.scores import baseline, confusion_listing, in_words, scored
from featmill.analyses.subject import Subject, TableOrName, all_opened, nicknames
from featmill.errors import FeatmillError
from featmill.keywords import KnnKeywords, PathLike, public
from featmill.messages import counted, listed

_MOST_SHOWN = 160  # grid entries; a longer grid shows its best
_MOST_PREDICTION_COLUMNS = 200
_UNEVEN_RANGES = 10


@public
def knn(
    table: TableOrName | Sequence[TableOrName] | Mapping[Any, TableOrName],
    *,
    output: PathLike | None = None,
    cache_dir: PathLike | None = None,
    **options: Unpack[KnnKeywords],
) -> Report:
    """Choose k and a metric for k-nearest neighbours, and score them on the testing rows.

    `table` is a table, its path or a dataset's name; a list or dict of them is compared side by
    side. The options are those of `featmill knn`: `k`, `metric` (names, or functions of two
    points), `score`, `cv`, `seed`, `score_on`, `pca`, `standardize` and `compare_sklearn`.
    """
    settings, choosing = divided(Knn, options)
    if settings.score_on == "testing":
        refuse(options, ["cv", "score", "seed"], "with --score-on testing, which picks nothing")
    if not settings.pca:
        refuse(options, ["standardize", "no_standardize"], "without --pca")
    subjects = all_opened(table, cache_dir, choosing)
    for subject in subjects:
        subject.require_classes("knn")
    report = Report("knn", "k-nearest neighbours", subjects, output)
    grids = [Grid(subject, settings) for subject in subjects]
    _check(report, grids, settings)
    entries = [entry for grid in grids for entry in _entries(grid)]
    _add_grid(report, grids, entries)

    names = distinct(re.sub(r"[^\w-]+", "_", name)[-60:] for name in nicknames(subjects))
    suffixes = [f"_{name}" for name in names] if len(subjects) > 1 else [""]
    outcomes = [_add_table(report, *each) for each in zip(grids, suffixes, strict=True)]
    winner = outcomes[0]
    if len(outcomes) > 1 and winner["best"]:
        bests = [outcome["best"] for outcome in outcomes]
        winner = outcomes[bests.index(best_of(bests, settings.score))]
        report.add_listing("tables", partial(_side_by_side, outcomes, settings.score), shown=True)
        report.show(f"Best of all: {winner['best']['table']}, {setting_in_words(winner['best'])}.")
    report.numbers = {"grid": entries, **winner, "score": settings.score, "tables": outcomes}
    return report.finished()


def _check(report: Report, grids: list[Grid], settings: Knn) -> None:
    most = max(grid.most_components for grid in grids)
    if settings.pca and settings.pca[-1] > most:
        raise FeatmillError(
            f"--pca asks for {counted(settings.pca[-1], 'component')}, but the features and the "
            f"training rows allow only {most:,}. Choose at most that."
        )
    for grid in grids:
        subject = grid.subject
        if beyond := [count for count in settings.pca if count not in grid.components]:
            report.note(f"{subject.name} is too small for --pca {listed(beyond)}: left out.")
        if (
            grid.scored_on == "cross-validation"
            and "projections" in subject.table.file.info["fitted"]
        ):
            report.note(
                f"The components of {subject.name} were fitted on all its training rows. "
                "To fit them in each fold, run knn --pca on the table that it came from."
            )
        if advice := scale_advice(subject):
            report.note(advice)
    first, *others = (grid.subject for grid in grids)
    keys = ("id", "split", "label")
    if not all(
        first.table.file.column(k).equals(s.table.file.column(k)) for s in others for k in keys
    ):
        report.note("The tables differ in rows, splits or labels, not only in features.")


def scale_advice(subject: Subject) -> str | None:
    """A suggestion, if some features would outweigh others in a distance."""
    table = subject.table
    if table.recipe["scale"] != "none" or "projections" in table.file.info["fitted"]:
        return None
    rows = subject.training
    ranges = np.ptp(subject.matrix[rows[:: len(rows) // 2000 + 1]], axis=0)
    varying = np.flatnonzero(ranges)
    if not len(varying):
        return None
    order = varying[np.argsort(ranges[varying])]
    # Not the very narrowest of many: an image's corner pixels vary little, yet share its unit.
    narrow, wide = order[len(order) // 8 if len(order) > 50 else 0], order[-1]
    if ranges[wide] < _UNEVEN_RANGES * ranges[narrow]:
        return None
    spans = np.ptp(subject.matrix[:, [wide, narrow]][rows], axis=0)
    return (
        f"In {subject.name}, {subject.features[wide]} spans {spans[0]:.3g} and "
        f"{subject.features[narrow]} only {spans[1]:.3g}, so the wide features decide the "
        "distances. Try building it with --scale minmax or --scale standard."
    )


def _entries(grid: Grid) -> list[Result]:
    for result in grid.results:
        result["table"] = grid.subject.name
    if grid.settings.compare_sklearn:
        from featmill.analyses.comparison import compared

        comparisons = compared(grid, grid.results, grid.trials())
        for result, comparison in zip(grid.results, comparisons, strict=True):
            result["sklearn"] = comparison
    return grid.results


def _add_grid(report: Report, grids: list[Grid], entries: list[Result]) -> None:
    settings = grids[0].settings
    keys = ["components", "metric", "k"] if settings.pca else ["metric", "k"]
    if len(grids) > 1:
        keys.insert(0, "table")
    title = "Scores on " + ", or ".join(dict.fromkeys(grid.where for grid in grids))

    def listing(title: str, results: list[Result], peer: Sequence[str] = SCORES) -> Listing:
        columns = [(key, [result[key] for result in results]) for key in (*keys, *SCORES)]
        if settings.compare_sklearn:
            for key in (*peer, "differing", "tied"):
                name = f"sklearn_{key}" if key in SCORES else key
                columns.append((name, [result["sklearn"][key] for result in results]))
        return Listing(title, columns, ".4f", None)

    def shown() -> Listing:
        if len(entries) <= _MOST_SHOWN:
            return listing(title, entries, [settings.score])
        top = sorted(entries, key=lambda result: (-result[settings.score], result["k"]))[:20]
        cut = f"{title}: the best 20 of {len(entries):,} (-o and --json give all)"
        return listing(cut, top, [settings.score])

    report.add_listing("grid", partial(listing, title, entries))
    report.show(shown)
    if any(entry["confusion"] is None for entry in entries):
        report.note("There are too many classes to keep a confusion matrix for each grid entry.")
    if settings.compare_sklearn:
        from featmill.analyses.comparison import verdict

        report.show("In the grid, " + verdict([entry["sklearn"] for entry in entries]))
    for score in SCORES:
        report.add_plot(f"k_{score}", classifier_plots.curves, grids, score)


def _add_table(report: Report, grid: Grid, suffix: str) -> dict[str, Any]:
    """One table's best setting and its testing scores, in the report and as its JSON."""
    subject, settings = grid.subject, grid.settings
    heading = f"{subject.name}: " if suffix else ""
    best = testing = None
    if grid.scored_on == "testing":
        report.show(
            f"{heading}Nothing is picked, since these are the testing rows. "
            f"Majority-class baseline: accuracy {grid.baseline:.4f}."
        )
        featured = grid.results[0] if len(grid.results) == 1 else None
    else:
        featured = best = best_of(grid.results, settings.score)
        lines = [
            f"{heading}Best by {settings.score}: {setting_in_words(best)}, "
            f"with {best[settings.score]:.4f} (majority-class accuracy {grid.baseline:.4f})."
        ]
        if len(rows := subject.rows["testing"]):
            testing = _tested(grid, best)
            lines.append(f"On the {counted(len(rows), 'testing row')}: {in_words(testing)}.")
            lines.append(f"Majority-class baseline: accuracy {testing['baseline']:.4f}.")
            if settings.compare_sklearn:
                from featmill.analyses.comparison import verdict

                lines.append(f"scikit-learn: {in_words(testing['sklearn'])}.")
                lines.append(verdict([testing["sklearn"]]))
        else:
            lines.append("There are no testing rows. The best of a grid scores a little too well.")
        report.show("\n".join(lines))
    if featured and (confusion := (testing or featured)["confusion"]) is not None:
        part = "testing rows" if testing or not best else grid.scored_on
        title = f"Confusion matrix, {part}: {setting_in_words(featured)}"
        title += f", {subject.name}" if suffix else ""
        arguments = title, confusion, subject.classes
        report.add_listing(f"confusion{suffix}", partial(confusion_listing, *arguments), not suffix)
        report.add_plot(f"confusion{suffix}", classifier_plots.confusion, *arguments)
    report.add_plot(f"classes{suffix}", scatter.classes_plot, subject, heading)
    report.add_listing(f"predictions{suffix}", partial(_predictions, grid, featured))
    return subject.facts() | {
        "name": subject.name,
        "classes": subject.classes,
        "scored_on": grid.scored_on,
        "folds": len(grid.folds) if grid.scored_on == "cross-validation" else None,
        "baseline": grid.baseline,
        "best": best,
        "testing": testing,
    }


def _tested(grid: Grid, best: Result) -> Result:
    trial = grid.final_trial(best, grid.subject.rows["testing"])
    result = scored(trial.true, grid.predict(best, trial), len(grid.subject.classes))
    result["baseline"] = baseline(trial.labels, trial.true)
    if grid.settings.compare_sklearn:
        from featmill.analyses.comparison import compared

        result["sklearn"] = compared(grid, [best], [trial])[0]
    return result


def _side_by_side(outcomes: list[dict[str, Any]], score: str) -> Listing:
    keys = ["table", "metric", "k", score]
    if any(outcome["best"]["components"] for outcome in outcomes):
        keys.insert(1, "components")
    records = [
        {key: outcome["best"][key] for key in keys}
        | {f"testing_{key}": (outcome["testing"] or {}).get(key) for key in SCORES}
        for outcome in outcomes
    ]
    return Listing.of("Each table's best", records, style=".4f")


def _predictions(grid: Grid, setting: Result | None) -> Listing:
    """Rows that the grid scored keep that prediction; the training rows' model labels the rest."""
    subject = grid.subject
    if setting is None:
        return _each_prediction(grid)
    predicted = np.full(len(subject.table), -1)
    trials = grid.trials([setting["components"]])
    for fold, trial in zip(grid.folds, trials, strict=True):
        predicted[fold.scoring] = grid.predict(setting, trial)
    held_out = np.ones(len(predicted), bool)
    held_out[subject.training] = predicted[subject.training] >= 0
    if len(rest := np.flatnonzero(predicted < 0)):
        predicted[rest] = grid.predict(setting, grid.final_trial(setting, rest))
    columns = [("prediction", subject.labels(predicted)), ("held_out", held_out)]
    return subject.listing("Predictions", columns)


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
