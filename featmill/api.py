"""`featmill.build` and `featmill.load`."""

import os
from pathlib import Path
from typing import Any

from featmill import datasets
from featmill.cache.folder import cache_root
from featmill.errors import FeatmillError, UsageError
from featmill.messages import say
from featmill.pipeline import builder, history
from featmill.table.table import PathLike, Table


def build(dataset: Any, source: PathLike | None = None, **options: Any) -> Any:
    """Build a dataset's table, computing only what the cache lacks.

    Each option of `featmill build` is a keyword, and `-o` is `output`. The result is a Table; for
    several counts, as in `mfcc=[13, 40]`, it is `{13: table, 40: table}`; and with `dry_run=True`
    it is a dict of what would be computed.
    """
    built = builder.build(dataset, source, options)
    if not built.tables:
        say(built.report["summary"])
        return built.report
    return _opened(built.tables)


def load(table: PathLike | Table, cache_dir: PathLike | None = None, **options: Any) -> Table:
    """Open a table by its path, or by its dataset's name.

    A name means the table last built from this working folder with these `options`. It is brought
    up to date first if its source is still there.
    """
    opened = find(table, cache_dir, **options)
    if isinstance(table, str) and Path(table).expanduser() != opened.path:
        say(f"Opened {opened.path}")
    return opened


def find(table: PathLike | Table, cache_dir: PathLike | None = None, **options: Any) -> Table:
    """`load`, for callers that say themselves which table they have."""
    if isinstance(table, Table):
        return table
    if not isinstance(table, str | os.PathLike):
        raise UsageError(
            f"Expected a table, its path or a dataset's name; got {type(table).__name__}."
        )
    path = Path(table).expanduser()
    root = cache_root(cache_dir)
    if isinstance(table, str) and not path.is_file():
        if builds := history.builds_here(table, root):
            return _opened(history.tables_with(builds, root, options))
        if (name := datasets.canonical(table)) in datasets.NAMES:
            raise FeatmillError(
                f"No {name} table was built from {os.getcwd()}. Run `featmill build {name}` first, "
                "or give a table's path."
            )
    if options:
        raise UsageError(f"Options such as {min(options)} go with a dataset's name, not a path.")
    return Table(path)


def _opened(paths: dict[tuple[Any, ...], Path]) -> Any:
    """The one table, or each by the values of the options that came as lists."""
    if () in paths:
        return Table(paths[()])
    return {key if key[1:] else key[0]: Table(path) for key, path in paths.items()}
