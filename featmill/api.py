"""`featmill.build`, `load`, `validate` and `fetch`."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Unpack, overload

from featmill import datasets
from featmill.cache.folder import cache_root
from featmill.datasets.base import Dataset
from featmill.errors import FeatmillError, UsageError, raising_as_typed
from featmill.keywords import (
    BuildKeywords,
    Counts,
    DatasetKeywords,
    PathLike,
    Pool,
    RecipeKeywords,
    Scale,
    TableKeywords,
    public,
)
from featmill.messages import quietly, say, similar_file, suggestion
from featmill.options import flag
from featmill.pipeline import builder, history
from featmill.table.table import Table

if TYPE_CHECKING:
    from featmill.pipeline.validation import Findings

DatasetOrName = str | Dataset | type[Dataset]
Pools = Pool | Sequence[Pool] | None
Scales = Scale | Sequence[Scale] | None


@overload
def build(
    dataset: DatasetOrName,
    source: PathLike | None = None,
    *,
    mfcc: int | None = None,
    pool: Pool | None = None,
    scale: Scale | None = None,
    dry_run: Literal[False] = False,
    **options: Unpack[BuildKeywords],
) -> Table: ...
@overload
def build(
    dataset: DatasetOrName,
    source: PathLike | None = None,
    *,
    mfcc: Counts | None = None,
    pool: Pools = None,
    scale: Scales = None,
    dry_run: Literal[True],
    **options: Unpack[BuildKeywords],
) -> dict[str, Any]: ...
@overload
def build(
    dataset: DatasetOrName,
    source: PathLike | None = None,
    *,
    mfcc: Counts | None = None,
    pool: Pools = None,
    scale: Scales = None,
    dry_run: Literal[False] = False,
    **options: Unpack[BuildKeywords],
) -> dict[Any, Table]: ...
@public
def build(
    dataset: DatasetOrName,
    source: PathLike | None = None,
    *,
    mfcc: Counts | None = None,
    pool: Pools = None,
    scale: Scales = None,
    dry_run: bool = False,
    **options: Unpack[BuildKeywords],
) -> Any:
    """Build a dataset's table, computing only what the cache lacks.

    Each option of `featmill build` is a keyword, and `-o` is `output`. The result is a Table. Lists
    give a table for each combination: `mfcc=[13, 40]` gives `{13: table, 40: table}`, and with a
    list for `pool` too, the keys are `(13, "mean")` and so on. With `dry_run=True` the result is a
    dict of what would be computed.
    """
    given = {**options, "mfcc": mfcc, "pool": pool, "scale": scale, "dry_run": dry_run}
    built = builder.build(dataset, source, given)
    if not built.tables:
        say(built.report["summary"])
        return built.report
    return _by_key({key: Table(path) for key, path in built.tables.items()})


@overload
def load(
    table: PathLike | Table,
    cache_dir: PathLike | None = None,
    *,
    mfcc: int | None = None,
    pool: Pool | None = None,
    scale: Scale | None = None,
    **options: Unpack[RecipeKeywords],
) -> Table: ...
@overload
def load(
    table: str, cache_dir: PathLike | None = None, **options: Unpack[TableKeywords]
) -> dict[Any, Table]: ...
@public
def load(
    table: PathLike | Table, cache_dir: PathLike | None = None, **options: Unpack[TableKeywords]
) -> Any:
    """Open a table by its path, or by its dataset's name.

    A name means the table last built from this working folder with these options. It is brought up
    to date first if its source is still there. Lists give a dict, as they do for `build`.
    """
    tables = find(table, cache_dir, options)
    for each in tables.values() if is_name(table) else ():
        say(f"Opened {each.path}")
    return _by_key(tables)


@public
def validate(
    dataset: DatasetOrName,
    source: PathLike | None = None,
    *,
    jobs: int | None = None,
    cache_dir: PathLike | None = None,
    **options: Unpack[DatasetKeywords],
) -> "Findings":
    """Every problem in a raw dataset. The result's `problems` is empty if there is none."""
    from featmill.pipeline import validation

    return validation.validate(dataset, source, {**options, "jobs": jobs, "cache_dir": cache_dir})


def fetch(
    dataset: str, mirror: str | None = None, *, force: bool = False, quiet: bool = False
) -> Path:
    """Download a dataset to where `build` looks for it, unless it is there. Gives the folder."""
    from featmill.datasets import downloading

    with quietly(quiet), raising_as_typed():
        return downloading.fetch(dataset, mirror, force).folder


def is_name(table: object) -> bool:
    """Whether it may be a dataset's name. A file of that name comes first."""
    return isinstance(table, str) and not os.path.isfile(os.path.expanduser(table))


def find(
    table: PathLike | Table, cache_dir: PathLike | None, options: Mapping[str, Any]
) -> dict[tuple[Any, ...], Table]:
    """`load`, for callers that say themselves which tables they have."""
    if not isinstance(table, Table | str | os.PathLike):
        raise UsageError(
            f"Give a table, its path or a dataset's name, not a {type(table).__name__}. "
            "For arrays and data frames, use the classes of featmill.algorithms."
        )
    if is_name(table):
        root, name = cache_root(cache_dir), datasets.canonical(str(table))
        if builds := history.builds_here(name, root):
            return {
                k: Table(path) for k, path in history.tables_with(builds, root, options).items()
            }
        if name in datasets.NAMES:
            raise FeatmillError(
                f"No {name} table was built from {os.getcwd()}. Run `featmill build {name}` first, "
                "or give a table's path."
            )
        if not os.path.lexists(path := os.path.expanduser(str(table))):
            hint = suggestion(name, [*history.names_here(root), *datasets.NAMES])
            raise FeatmillError(
                f"Cannot read the table {table}: no such file or directory, and no dataset has "
                f"that name.{hint or similar_file(path)}"
            )
    if given := [name for name, value in options.items() if value is not None]:
        raise UsageError(
            f"Options such as {flag(min(given))} go with a dataset's name, not a table or a path."
        )
    return {(): table if isinstance(table, Table) else Table(Path(table).expanduser())}


def find_one(
    table: PathLike | Table, cache_dir: PathLike | None, options: Mapping[str, Any]
) -> Table:
    first, *others = find(table, cache_dir, options).values()
    if others:
        raise UsageError(f"These options name {len(others) + 1} tables. Give each one value.")
    return first


def _by_key(tables: dict[tuple[Any, ...], Table]) -> Any:
    """The one table, or each by the values of the options that came as lists."""
    return tables[()] if () in tables else {k if k[1:] else k[0]: t for k, t in tables.items()}
