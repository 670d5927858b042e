"""k-NN on tables: score a grid, pick its best, and report that one on the testing rows."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Unpack

from featmill.analyses import advice
from featmill.analyses.grid import Grid, best_of, setting_in_words
from featmill.analyses.options import Knn, divided, refuse
from featmill.analyses.plots import classifier_plots, regression_plots, scatter
from featmill.analyses.reports.listing import Listing, distinct
from featmill.analyses.reports.report import Report
from featmill.analyses.row_predictions import predictions
from featmill.analyses.scores import NAMES, Result, confusion_listing, merit
from featmill.analyses.subject import TableOrName, all_opened, nicknames
from featmill.errors import FeatmillError, UsageError
from featmill.keywords import KnnKeywords, PathLike, public
from featmill.messages import counted, listed

_MOST_SHOWN = 40  # grid entries; a longer grid shows its best
_MOST_CONFUSIONS = 200


@public
def knn(
    table: TableOrName | Sequence[TableOrName] | Mapping[Any, TableOrName],
    *,
    output: PathLike | None = None,
    force: bool = False,
    cache_dir: PathLike | None = None,
    **options: Unpack[KnnKeywords],
) -> Report:
    """Choose k and a metric for k-nearest neighbours, and score them on the testing rows.

    `table` is a table, its path or a dataset's name; a list or dict of them is compared side by
    side. The options are those of `featmill knn`: `k`, `metric` (names, or functions of two
    points), `score`, `cv`, `seed`, `score_on`, `pca`, `standardize`, `vote`, `confusions` and
    `compare_sklearn`.
    """
    settings, choosing = divided(Knn, options)
    if settings.score_on == "testing":
        refuse(options, ["cv", "score", "seed"], "with --score-on testing, which picks nothing")
    if not settings.pca:
        refuse(options, ["standardize", "no_standardize"], "without --pca")
    subjects = all_opened(table, cache_dir, choosing)
    for subject in subjects:
        subject.require_labels("knn")
    report = Report("knn", "k-nearest neighbours", subjects, output, force)
    grids = [Grid(subject, settings) for subject in subjects]
    _check(report, grids, settings)
    entries = [entry for grid in grids for entry in _entries(grid)]
    _add_grid(report, grids, entries)

    names = distinct(re.sub(r"[^\w-]+", "_", name)[-60:] for name in nicknames(subjects))
    suffixes = [f"_{name}" for name in names] if len(subjects) > 1 else [""]
    outcomes = [_add_table(report, *each) for each in zip(grids, suffixes, strict=True)]
    winner = outcomes[0]
    score = grids[0].score
    if len(outcomes) > 1 and winner["best"]:
        bests = [outcome["best"] for outcome in outcomes]
        winner = outcomes[bests.index(best_of(bests, score))]
        report.add_listing("tables", partial(_side_by_side, outcomes, grids[0]), shown=True)
        report.show(f"Best of all: {winner['best']['table']}, {setting_in_words(winner['best'])}.")
    report.numbers = {"grid": entries, **winner, "score": score, "tables": outcomes}
    return report.finished()


def _check(report: Report, grids: list[Grid], settings: Knn) -> None:
    if len({grid.score for grid in grids}) > 1:
        raise UsageError("A table for regression cannot be compared with one of classes.")
    if settings.confusions and grids[0].subject.is_regression:
        raise UsageError("--confusions does not apply to a table for regression.")
    each = sum(len(grid.ks) * len(grid.metrics) * len(grid.components) for grid in grids)
    if settings.confusions and each > _MOST_CONFUSIONS:
        raise UsageError(f"--confusions takes at most {_MOST_CONFUSIONS} settings, not {each:,}.")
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
    first, *others = subjects = [grid.subject for grid in grids]
    notes = [advice.scale_advice(subject) for subject in subjects]
    if not any(subject.table.recipe.get("pool") == "segments" for subject in subjects):
        notes += map(advice.pooling_advice, subjects)
    notes += [advice.difference(first, other) for other in others]
    for note in filter(None, dict.fromkeys(notes)):
        report.note(note)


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
    settings, scores, score = grids[0].settings, grids[0].task.scores, grids[0].score
    keys = ["components", "metric", "k"] if settings.pca else ["metric", "k"]
    if len(grids) > 1:
        keys.insert(0, "table")
    spread = ["deviation"] if settings.cv == "folds" else []
    title = "Scores on " + ", or ".join(dict.fromkeys(grid.where for grid in grids))

    def listing(title: str, results: list[Result], peer: Sequence[str] = scores) -> Listing:
        columns = [(key, [result[key] for result in results]) for key in (*keys, *scores, *spread)]
        if settings.compare_sklearn:
            for key in (*peer, "differing", "tied"):
                name = f"sklearn_{key}" if key in scores else key
                columns.append((name, [result["sklearn"][key] for result in results]))
        return Listing(title, columns, ".4f", None)

    def shown() -> Listing:
        if len(entries) <= _MOST_SHOWN:
            return listing(title, entries, [score])
        top = sorted(entries, key=lambda result: (-merit(result, score), result["k"]))[:20]
        cut = f"{title}: the best 20 of {len(entries):,} (-o and --json give all)"
        return listing(cut, top, [score])

    report.add_listing("grid", partial(listing, title, entries))
    report.show(shown)
    if any(entry.get("confusion", 0) is None for entry in entries):
        report.note("There are too many classes to keep a confusion matrix for each grid entry.")
    if settings.compare_sklearn:
        from featmill.analyses.comparison import verdict

        report.show("In the grid, " + verdict([entry["sklearn"] for entry in entries]))
    for name in scores:
        report.add_plot(f"k_{name}", classifier_plots.curves, grids, name)


def _add_table(report: Report, grid: Grid, suffix: str) -> dict[str, Any]:
    """One table's best setting and its testing scores, in the report and as its JSON."""
    subject, settings = grid.subject, grid.settings
    heading = f"{subject.name}: " if suffix else ""
    best = None if grid.scored_on == "testing" else best_of(grid.results, grid.score)
    # The source's folds score every row, so none is left for a test of its own.
    has_test = best and len(subject.rows["testing"]) and settings.cv != "folds"
    testing = _tested(grid, best) if best and has_test else None
    report.show(heading + "\n".join(_outcome_in_words(grid, best, testing)))
    report.show_caveats(subject)

    featured = best or (grid.results[0] if len(grid.results) == 1 else None)
    part = f"testing {settings.vote or 'row'}s" if testing or not best else grid.scored_on
    if featured and subject.is_regression:
        title = f"{heading}{setting_in_words(featured)}, {part}"
        report.add_plot(f"fit{suffix}", regression_plots.fit, grid, featured, bool(testing), title)
    elif featured:
        _add_confusion(report, grid, suffix, featured, (testing or featured), part, not suffix)
    if testing and "sklearn" in testing and settings.confusions and best:
        _add_confusion(
            report, grid, f"{suffix}_sklearn", best, testing["sklearn"], f"{part}, scikit-learn"
        )
    for result in grid.results if settings.confusions else ():
        reduced = f"_pca{result['components']}" if result["components"] else ""
        name = re.sub(r"[^\w-]+", "_", f"{suffix}_{result['metric']}{reduced}_k{result['k']}")
        _add_confusion(report, grid, name, result, result, grid.scored_on)
        if peer := result.get("sklearn"):
            _add_confusion(
                report, grid, f"{name}_sklearn", result, peer, f"{grid.scored_on}, scikit-learn"
            )
    report.add_plot(f"classes{suffix}", scatter.classes_plot, subject, heading)
    report.add_listing(f"predictions{suffix}", partial(predictions, grid, featured))
    facts: dict[str, Any] = {
        "folds": len(grid.folds) if grid.scored_on == "cross-validation" else None
    }
    if best and settings.cv == "folds":
        facts = {"folds": best["folds"], "mean": best[grid.score], "deviation": best["deviation"]}
    return (
        subject.facts()
        | facts
        | {
            "name": subject.name,
            "classes": subject.classes,
            "scored_on": grid.scored_on,
            **({"vote": settings.vote} if settings.vote else {}),
            "baseline": grid.baseline,
            "best": best,
            "testing": testing,
        }
    )


def _outcome_in_words(grid: Grid, best: Result | None, testing: Result | None) -> list[str]:
    task, baseline = grid.task, grid.task.baseline_in_words(grid.baseline)
    if not best:
        return [f"Nothing is picked, since these are the testing rows. {baseline}"]
    name = NAMES.get(grid.score, grid.score) if grid.subject.is_regression else grid.score
    lines = [f"Best by {name}: {setting_in_words(best)}, with {best[grid.score]:.4f}. {baseline}"]
    if grid.settings.cv == "folds":
        each = zip(grid.own_folds[1], best["folds"], strict=True)
        lines.append(f"By fold: {', '.join(f'{fold}: {score:.4f}' for fold, score in each)}.")
        lines.append(f"Mean {best[grid.score]:.4f}, standard deviation {best['deviation']:.4f}.")
    if not testing:
        untested = (
            "Every row was scored." if grid.settings.cv == "folds" else "There are no testing rows."
        )
        flattered = " The best of a grid scores a little too well." if grid.results[1:] else ""
        return [*lines, untested + flattered]
    rows = grid.counted(grid.subject.rows["testing"], "testing")
    lines += [
        f"On the {rows}: {task.in_words(testing)}.",
        task.baseline_in_words(testing["baseline"]),
    ]
    if peer := testing.get("sklearn"):
        from featmill.analyses.comparison import verdict

        lines += [f"scikit-learn: {task.in_words(peer)}.", verdict([peer])]
    return lines


def _add_confusion(
    report: Report,
    grid: Grid,
    suffix: str,
    setting: Result,
    scores: Result,
    rows: str,
    shown: bool = False,
) -> None:
    if scores["confusion"] is not None:
        title = f"Confusion matrix, {rows}: {setting_in_words(setting)}"
        title += f", {grid.subject.name}" if len(report.subjects) > 1 else ""
        arguments = title, scores["confusion"], grid.subject.classes
        report.add_listing(f"confusion{suffix}", partial(confusion_listing, *arguments), shown)
        report.add_plot(f"confusion{suffix}", classifier_plots.confusion, *arguments)


def _tested(grid: Grid, best: Result) -> Result:
    trial = grid.final_trial(best, grid.subject.rows["testing"])
    result = grid.task.scored(trial.true, grid.scored(grid.predict(best, trial), trial.rows))
    result["baseline"] = grid.task.baseline([(grid.true(grid.subject.training), trial.true)])
    if grid.settings.compare_sklearn:
        from featmill.analyses.comparison import compared

        result["sklearn"] = compared(grid, [best], [trial])[0]
    return result


def _side_by_side(outcomes: list[dict[str, Any]], grid: Grid) -> Listing:
    keys = ["table", "metric", "k", grid.score]
    if any(outcome["best"]["components"] for outcome in outcomes):
        keys.insert(1, "components")
    records = [
        {key: outcome["best"][key] for key in keys}
        | {f"testing_{key}": (outcome["testing"] or {}).get(key) for key in grid.task.scores}
        for outcome in outcomes
    ]
    return Listing.of("Each table's best", records, style=".4f")
