"""Gaussian naive Bayes on a table: each class's parameters, and how well they classify."""

from functools import partial
from typing import Any, Unpack

import numpy as np

from featmill.algorithms import GaussianNB
from featmill.analyses.options import Nb, divided
from featmill.analyses.plots import classifier_plots
from featmill.analyses.reports.listing import Listing, NamedColumns
from featmill.analyses.reports.report import Report, Verbatim
from featmill.analyses.scores import Classification, confusion_listing
from featmill.analyses.subject import Subject, TableOrName, opened
from featmill.keywords import NbKeywords, PathLike, public
from featmill.messages import counted

_MOST_SCORES = 4_000_000


@public
def nb(
    table: TableOrName,
    *,
    output: PathLike | None = None,
    force: bool = False,
    cache_dir: PathLike | None = None,
    **options: Unpack[NbKeywords],
) -> Report:
    """Fit Gaussian naive Bayes on the training rows, and score it on the testing rows.

    `table` is a table, its path or a dataset's name. `priors` is "equal" or "empirical".
    """
    settings, choosing = divided(Nb, options)
    subject = opened(table, cache_dir, choosing)
    subject.require_labels("nb")
    report = Report("nb", "Gaussian naive Bayes", [subject], output, force)
    model = fitted(subject, settings)
    part = next(name for name in ("testing", "development", "training") if len(subject.rows[name]))
    if part != "testing":
        flattering = ", which flatter the model" if part == "training" else ""
        report.note(f"There are no testing rows. The scores are of the {part} rows{flattering}.")
    rows, classes = subject.rows[part], subject.classes
    true = subject.numbers[rows]
    predicted = np.concatenate([*map(model.predict, _batches(model, subject.features_of(rows)))])
    task = Classification(len(classes))
    result = task.scored(true, predicted)
    majority = task.baseline([(subject.numbers[subject.training], true)])
    sizes = {name: subject.class_sizes(subject.rows[name]) for name in ("training", part)}
    with np.errstate(invalid="ignore"):
        accuracies = subject.class_sizes(rows[true == predicted]) / sizes[part]
    priors = np.zeros(len(classes))
    priors[model.classes_] = model.class_prior_

    columns: NamedColumns = [
        ("class", classes),
        *((f"{name}_rows", size) for name, size in sizes.items()),
    ]
    columns += [("prior", priors), (f"{part}_accuracy", accuracies)]
    title = f"Classes, with {settings.priors} priors"
    report.add_listing(
        "by_class", partial(Listing, title, columns, ".6f", indexed=True), shown=True
    )
    report.add_listing("parameters", partial(_parameters, subject, model), shown=True)
    report.show(
        f"On the {counted(len(rows), f'{part} row')}: {task.in_words(result)}.\n"
        + task.baseline_in_words(majority)
    )
    report.show_caveats(subject)
    report.add_plot("densities", classifier_plots.densities, subject, model)
    if len(subject.features) == 2:
        report.add_plot("classes", classifier_plots.contours, subject, model)
    if result["confusion"] is None:
        report.note("There are too many classes to keep a confusion matrix.")
    else:
        arguments = f"Confusion matrix, {part} rows", result["confusion"], classes
        report.add_listing("confusion", partial(confusion_listing, *arguments), shown=True)
        report.add_plot("confusion", classifier_plots.confusion, *arguments)
    report.add_listing("predictions", partial(_predictions, subject, model))

    student = subject.table.recipe.get("student_id")
    report.numbers = subject.facts() | {
        "answer": _add_answer(report, subject, model, accuracies, student),
        **result,
        "scored_on": part,
        "baseline": majority,
        "student_id": student,
        "features": subject.features,
        "classes": classes,
        "class_rows": sizes,
        "class_accuracy": accuracies,
        "priors": priors,
        "means": _for_every_class(model.theta_, model, len(classes)),
        "variances": _for_every_class(model.var_, model, len(classes)),
    }
    return report.finished()


def fitted(subject: Subject, settings: Nb) -> GaussianNB:
    """The model of the training rows. Its classes are the subject's class numbers."""
    model = GaussianNB("equal" if settings.priors == "equal" else None)
    return model.fit(subject.features_of(subject.training), subject.numbers[subject.training])


def _add_answer(
    report: Report, subject: Subject, model: GaussianNB, accuracies: np.ndarray, student: int | None
) -> list[float] | None:
    """The ten numbers that exercises ask for, if there are two classes and two features."""
    if student is not None:
        report.show(f"Student ID: {student}")
    answer = None
    if model.theta_.shape == (2, 2) and len(subject.classes) == 2:
        answer = [*np.stack([model.theta_, model.var_], axis=-1).ravel(), *accuracies]
        (first, second), (one, other) = subject.classes, subject.features
        report.show(
            f"Answer: class {first}'s mean and variance of {one}, then of {other}; the same for "
            f"class {second}; accuracy on class {first}; accuracy on class {second}."
        )
        report.show(Verbatim(f"[{', '.join(map(_six_places, answer))}]"))
    elif len(subject.classes) > 2 and "digits" in subject.table.recipe:
        two = "" if len(subject.features) == 2 else " --brightness"
        report.note(
            f"This table has {len(subject.classes)} digits. For the answer vector of two classes, "
            f"build it with --digits 0,1{two}."
        )
    return answer


def _six_places(number: float) -> str:
    return f"{number:.6g}" if 0 < abs(number) < 0.01 else f"{number:.6f}"


def _parameters(subject: Subject, model: GaussianNB) -> Listing:
    classes, features = model.theta_.shape
    columns = [
        ("class", subject.labels(np.repeat(model.classes_, features))),
        ("feature", subject.features * classes),
        ("mean", model.theta_.ravel()),
        ("variance", model.var_.ravel()),
    ]
    return Listing("Fitted parameters", columns, ".8g", most=40)


def _predictions(subject: Subject, model: GaussianNB) -> Listing:
    numbers, shares = most_probable(model, subject.matrix)
    columns = [("prediction", subject.labels(numbers)), ("probability", shares)]
    return subject.listing("Predictions", columns)


def most_probable(model: Any, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's class and its probability."""
    each = map(model.predict_proba, _batches(model, rows))
    places, shares = zip(*((some.argmax(axis=1), some.max(axis=1)) for some in each), strict=True)
    return model.classes_[np.concatenate(places)], np.concatenate(shares)


def _batches(model: Any, rows: np.ndarray) -> list[np.ndarray]:
    """Few enough rows at a time that a score for each row and class fits in memory."""
    step = _MOST_SCORES // len(model.classes_) + 1
    return [rows[start : start + step] for start in range(0, len(rows), step)]


def _for_every_class(values: np.ndarray, model: GaussianNB, classes: int) -> np.ndarray:
    """With a row of NaN for each class that no training row has."""
    complete = np.full((classes, values.shape[1]), np.nan)
    complete[model.classes_] = values
    return complete
