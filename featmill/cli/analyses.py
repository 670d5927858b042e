"""The commands that take a table, or an image, and give a report."""

import os
from glob import glob
from typing import Any

import click

from featmill import analyses
from featmill.analyses import options
from featmill.cli.shared import (
    Command,
    TableCommand,
    cache_option,
    declared,
    force_option,
    printing_options,
    show,
)

table_argument = click.argument("table")
folder_option = click.option(
    "-o", "--output", metavar="DIR", help="Write the plots, the numbers and each row's result here."
)


@click.command(cls=TableCommand)
@click.argument("table", nargs=-1, required=True)
@declared(options.Knn)
@folder_option
@force_option
@cache_option
@printing_options
def knn(as_json: bool, **given: Any) -> None:
    """Choose k and a metric, and score k-nearest neighbours.

    The grid is scored on the development rows, or by cross-validation, and its best on the testing
    rows. TABLE is a path or a dataset's name. Several are compared side by side.
    """
    _print(analyses.knn(**given), as_json)


@click.command(cls=TableCommand)
@table_argument
@declared(options.Nb)
@folder_option
@force_option
@cache_option
@printing_options
def nb(as_json: bool, **given: Any) -> None:
    """Fit Gaussian naive Bayes on the training rows, and score it on the testing rows.

    TABLE is a path or a dataset's name.
    """
    _print(analyses.nb(**given), as_json)


@click.command(cls=TableCommand)
@table_argument
@declared(options.Kmeans)
@folder_option
@force_option
@cache_option
@printing_options
def kmeans(as_json: bool, **given: Any) -> None:
    """Fit k-means on the training rows, and give every row a cluster.

    TABLE is a path or a dataset's name.
    """
    _print(analyses.kmeans(**given), as_json)


@click.command(cls=TableCommand)
@table_argument
@declared(options.Pca)
@click.option("-o", "--output", metavar="DIR", help="Write reduced.parquet and the plots here.")
@force_option
@cache_option
@printing_options
def pca(as_json: bool, **given: Any) -> None:
    """Reduce a table to principal components, fitted on its training rows.

    TABLE is a path or a dataset's name.
    """
    _print(analyses.pca(**given), as_json)


@click.command(cls=Command)
@click.argument("image")
@declared(options.Compress)
@click.option("-o", "--output", metavar="DIR", help="Write the image and centroids.txt here.")
@force_option
@cache_option
@printing_options
def compress(as_json: bool, cache_dir: str | None, **given: Any) -> None:
    """Redraw IMAGE in a few colours, which k-means chooses. Nothing is cached."""
    _print(analyses.compress(**given), as_json)


@click.command(cls=TableCommand)
@table_argument
@click.argument("paths", metavar="FILE...", nargs=-1, required=True)
@declared(options.Predict)
@click.option(
    "--featurizer",
    metavar="FILE.py:NAME",
    multiple=True,
    help="Your own featurizer, if the table was built with one.",
)
@click.option(
    "-o", "--output", metavar="DIR", help="Write predictions.csv here, and Audacity's labels."
)
@force_option
@cache_option
@printing_options
def predict(as_json: bool, featurizer: tuple[str, ...], **given: Any) -> None:
    """Label new recordings, images or CSV rows from a table's training rows.

    TABLE is a path or a dataset's name. Unless --k and --metric name one each, they are chosen as
    knn chooses them.
    """
    if os.name == "nt":  # whose shells leave *.wav as it is
        given["paths"] = [path for each in given["paths"] for path in _matching(each)]
    _print(analyses.predict(featurizer=list(featurizer) or None, **given), as_json)


@click.command(cls=TableCommand)
@table_argument
@click.option("-o", "--output", metavar="FILE.html", help="Write it as one page, with plots.")
@force_option
@cache_option
@printing_options
def describe(as_json: bool, **given: Any) -> None:
    """Show what is in a table and how it was made.

    TABLE is a path or a dataset's name.
    """
    _print(analyses.describe(**given), as_json)


@click.command(cls=TableCommand)
@click.argument("first", metavar="A")
@click.argument("second", metavar="B")
@cache_option
@printing_options
def diff(as_json: bool, **given: Any) -> None:
    """Show where table B departs from table A. The exit status is 1 if it does.

    Each is a path or a dataset's name.
    """
    _print(report := analyses.diff(**given), as_json)
    if not report.same:
        raise click.exceptions.Exit(1)


def _print(report: "analyses.Report", as_json: bool) -> None:
    show(as_json, report.to_dict, report.__repr__)


def _matching(pattern: str) -> list[str]:
    return [pattern] if os.path.exists(pattern) else sorted(glob(pattern)) or [pattern]
