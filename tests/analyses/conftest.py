import csv
import itertools
import json

import numpy as np
import pytest
from click.testing import CliRunner

import featmill
from featmill.cli.commands import featmill as command_line


@pytest.fixture
def run():
    """Runs a command, checks its exit status, and gives click's result."""

    def run(*words, status=0):
        result = CliRunner().invoke(command_line, [*map(str, words)], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def run_json(run):
    """Runs a command with --json, and parses its output as strictly as other languages do."""

    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return lambda *words: json.loads(run(*words, "--json").stdout, parse_constant=refuse)


@pytest.fixture
def table_of(tmp_path):
    """Builds a table from columns by way of a CSV file. One named `label` is the label."""
    numbers = itertools.count()

    def table_of(columns, /, **options):
        path = tmp_path / f"source{next(numbers)}.csv"
        with open(path, "w", newline="", encoding="utf-8") as file:
            rows = zip(*(np.asarray(each).tolist() for each in columns.values()), strict=True)
            csv.writer(file).writerows([list(columns), *rows])
        options.setdefault("label", "label" if "label" in columns else "none")
        return featmill.build("csv", path, **options)

    return table_of


@pytest.fixture
def clouds(table_of):
    """Builds a table of overlapping classes, which no classifier gets wholly right."""

    def clouds(rows=150, features=4, classes=("a", "b", "c"), more=None, **options):
        random = np.random.default_rng(0)
        numbers = np.arange(rows) % len(classes)
        points = random.normal(size=(len(classes), features))[numbers]
        points += random.normal(size=(rows, features))
        columns = {f"x{number}": column for number, column in enumerate(points.T)}
        return table_of(columns | (more or {}) | {"label": np.array(classes)[numbers]}, **options)

    return clouds
