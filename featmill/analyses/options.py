"""The options of the analyses, for the command line and for Python."""

import numbers
import re
from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from featmill.errors import UsageError
from featmill.keywords import TableKeywords
from featmill.messages import listed
from featmill.options import (
    boolean,
    choice,
    configured,
    flag,
    option,
    options_of,
    parsed,
    real,
    several,
    switch,
    whole,
)

Metric = str | Callable[[Any, Any], float]

METRICS = ("euclidean", "manhattan")
SCORES = ("accuracy", "precision", "recall", "f1")
ERRORS = ("rmse", "mae", "r2")  # the scores of a regression
_LARGEST_COUNT = 10_000_000
_SEED = whole(0, 2**32 - 1)


def counts(value: Any) -> tuple[int, ...]:
    """`5`, `1,3,5`, `1-19`, a mix of these, or a sequence; sorted, without repeats."""
    one = whole(1, _LARGEST_COUNT)

    def span(part: Any) -> range:
        ends = re.fullmatch(r"(.+)-(.+)", part) if isinstance(part, str) else None
        first, last = map(one, ends.groups() if ends else (part, part))
        if last < first:
            raise ValueError
        return range(first, last + 1)

    try:
        return tuple(sorted(set().union(*several(span)(value))))
    except (TypeError, ValueError):
        raise ValueError("takes whole numbers of 1 or more, such as 5, 1,3,5 or 1-19") from None


def _counts_or_all(value: Any) -> tuple[int, ...] | str:
    return "all" if isinstance(value, str) and value.strip().lower() == "all" else counts(value)


def _folds(value: Any) -> int | str:
    try:
        return "folds" if str(value).strip().lower() == "folds" else whole(2)(value)
    except ValueError:
        raise ValueError("takes a whole number of 2 or more, or `folds`") from None


def _metric(value: Any) -> Metric:
    return value if callable(value) else choice(*METRICS)(value)


def _count_or_share(value: Any) -> int | float:
    """`2` is a count; `0.95`, `95%` and `1.0` are shares."""
    try:
        if isinstance(value, numbers.Integral) or str(value).strip().isdigit():
            return whole(1)(value)
        percent = isinstance(value, str) and value.endswith("%")
        if 0 < (share := real(value[:-1]) / 100 if percent else real(value)) <= 1:
            return share
    except ValueError:
        pass
    raise ValueError("takes a count, such as 2, or a share of the variance, such as 0.95")


@dataclass(frozen=True)
class Search:
    """How k and the metric are chosen."""

    k: tuple[int, ...] | str | None = option(
        None,
        _counts_or_all,
        "1-19|1,3,5|all",
        "Numbers of neighbours to try. Default: 1-19.",
        adds_up=True,
    )
    metric: tuple[Metric, ...] = option(
        METRICS,
        several(_metric),
        ",".join(METRICS),
        "Distances to try. Default: both.",
        adds_up=True,
    )
    score: str | None = option(
        None,
        choice(*SCORES, *ERRORS),
        "|".join((*SCORES, *ERRORS)),
        "What picks the best. Default: accuracy, or rmse.",
    )
    cv: int | str | None = option(
        None,
        _folds,
        "N|folds",
        "Cross-validate in N folds, or the source's own. Default: the development rows, else 5.",
    )
    seed: int = option(0, _SEED, "N", "Seed of the folds. Default: 0.")


@dataclass(frozen=True)
class Comparing:
    compare_sklearn: bool = switch("Add scikit-learn's results beside ours.")


@dataclass(frozen=True)
class Knn(Comparing, Search):
    score_on: str = option(
        "development",
        choice("development", "testing"),
        "development|testing",
        "With testing, draw the curves on the testing rows and pick nothing.",
    )
    pca: tuple[int, ...] = option(
        (),
        counts,
        "5,10,20",
        "Numbers of principal components to try, beside no PCA.",
        adds_up=True,
    )
    standardize: bool | None = option(
        None, boolean, "", "With --pca: scale every curve's features to unit variance. Default: no."
    )
    vote: str | None = option(
        None, choice("file"), "file", "Score whole recordings, by the vote of their windows."
    )
    confusions: bool = switch("Write every setting's confusion matrix, not only the best one's.")


@dataclass(frozen=True)
class Nb:
    priors: str = option(
        "equal",
        choice("equal", "empirical"),
        "equal|empirical",
        "Naive Bayes' priors: equal (default), or the classes' shares of the training rows.",
    )


@dataclass(frozen=True)
class Predict(Nb, Search):
    model: str = option("knn", choice("knn", "nb"), "knn|nb", "The classifier. Default: knn.")


@dataclass(frozen=True)
class Kmeans(Comparing):
    k: int | None = option(
        None, whole(1), "N", "Number of clusters. Default: the elbow's suggestion, else 8."
    )
    elbow: tuple[int, ...] = option(
        (), counts, "1-12", "Fit each of these k, and suggest one.", adds_up=True
    )
    restarts: int | None = option(
        None, whole(1, 100_000), "N", "Keep the best of N runs. Default: 10, or 20 on small tables."
    )
    seed: int = option(0, _SEED, "N", "Seed of the starting centroids. Default: 0.")


@dataclass(frozen=True)
class Pca:
    standardize: bool | None = option(
        None, boolean, "", "Scale the features to unit variance first. Default: yes."
    )
    components: int | float | None = option(
        None, _count_or_share, "N|SHARE", "A count, or a share of the variance. Default: 2."
    )


@dataclass(frozen=True)
class Compress:
    colors: int = option(16, whole(1, 65_536), "N", "Number of colours. Default: 16.")
    iterations: int = option(50, whole(1), "N", "Most k-means iterations. Default: 50.")
    seed: int = option(0, _SEED, "N", "Seed of the starting colours. Default: 0.")


def checked[T](settings: type[T], given: Mapping[str, Any], others: Container[str] = ()) -> T:
    """`given` as an instance of the dataclass. Any keyword but its and `others` is refused."""
    known = options_of(settings)
    if "no_standardize" in given and "standardize" in known:  # as the flag spells it
        given = dict(given)
        if (off := given.pop("no_standardize")) is not None:
            given["standardize"] = not parsed("no_standardize", boolean, off)
    if unknown := [name for name in given if name not in known and name not in others]:
        raise UsageError(f"There is no option {unknown[0]!r}. There are: {listed(known, 30)}.")
    return configured(settings, given)


def divided[T](settings: type[T], given: Mapping[str, Any]) -> tuple[T, dict[str, Any]]:
    """An analysis's own options, and those of `build` that choose its table. Its own come first."""
    of_build = TableKeywords.__annotations__.keys() - options_of(settings).keys()
    choosing = {name: value for name, value in given.items() if name in of_build}
    return checked(settings, given, of_build), choosing


def refuse(given: Mapping[str, Any], names: Iterable[str], why: str) -> None:
    """An option that would have no effect is a wrong call."""
    for name in names:
        if given.get(name) is not None:
            raise UsageError(f"{flag(name)} does not apply {why}.")
