"""`featmill.build` and `featmill.load`."""

import os
from pathlib import Path
from typing import Any

from featmill import datasets
from featmill.cache.folder import cache_root
from featmill.cache.records import Record, recent_builds
from featmill.errors import FeatmillError, NoData, UsageError
from featmill.messages import say
from featmill.options import options_of, parsed
from featmill.pipeline import builder
from featmill.pipeline.plan import options_in, plan, settings_of, with_preset
from featmill.sources.source import Source
from featmill.sources.stamps import stamp_at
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
    tables = [Table(path, data) for path, data in built.tables.items()]
    counts = options.get("mfcc")
    if len(tables) > 1 or (hasattr(counts, "__iter__") and not isinstance(counts, str)):
        return {table.recipe["mfcc"]: table for table in tables}
    return tables[0]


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
        name, here = datasets.canonical(table), os.getcwd()
        builds = [b for b in recent_builds(root) if b["folder"] == here]
        builds = [b for b in builds if datasets.canonical(b["recipe"]["dataset"]) == name]
        if builds:
            return _latest(builds, root, options)
        if name in datasets.NAMES:
            raise FeatmillError(
                f"No {name} table was built from {here}. Run `featmill build {name}` first, "
                "or give a table's path."
            )
    if options:
        raise UsageError(f"Options such as {min(options)} go with a dataset's name, not a path.")
    return Table(path)


def restore(path: Path) -> bool:
    """Build one of the cache's tables again, if its source and its code can still be found."""
    root = path.parent.parent
    builds = [each for each in recent_builds(root) if each["table"] == path.name]
    try:
        return bool(builds) and _latest(builds, root, {}).path == path
    except FeatmillError:
        return False


def _latest(builds: list[Record], root: Path, options: dict[str, Any]) -> Table:
    functions = options.pop("featurizer", None)
    options = with_preset(options)
    matching = [each for each in builds if _matches(each["recipe"], options)]
    chosen = (matching or builds)[0]
    recipe, source, path = chosen["recipe"], chosen["source"], root / "tables" / chosen["table"]
    name = recipe["dataset"]
    try:
        if name not in datasets.NAMES or ("featurizer" in recipe and not functions):
            return _without_its_code(chosen, path, bool(matching))
        keywords = options_in(chosen["asked"]) | {"meta": chosen["meta"], "featurizer": functions}
        keywords |= options | {"cache_dir": root}
        # Opening a table does not change which one the name stands for.
        dated = chosen["time"] + (1 if matching else -1)
        built = builder.build(name, None if recipe.get("demo") else source or None, keywords, dated)
        return Table(*list(built.tables.items())[-1])
    except NoData:
        if not matching:
            raise NoData(
                f"No {name} table was built with {options}, and {source} is gone."
            ) from None
        say(f"The data in {source} is gone; the table is as it was built.")
        return Table(path)


def _without_its_code(build: Record, path: Path, is_wanted: bool) -> Table:
    """A table that needs a user's code, which is never run on the word of the cache."""
    name = build["recipe"]["dataset"]
    # A user's own dataset lists the same files as the dataset that it extends.
    like = plan(name if name in datasets.NAMES else datasets.FOR_KIND[build["kind"]], {}).dataset
    if not os.path.exists(build["source"]):
        raise NoData
    listed = Source(build["source"], like.wants, list(filter(None, [build["meta"]])))
    same = all(stamp_at(script).hex() == was for script, was in build["scripts"].items())
    if not (is_wanted and same and listed.signature == build["signature"]):
        raise FeatmillError(
            f"The last {name} table needs your own code to be brought up to date. Build it again, "
            f"or open it as it is by its path: {path}"
        )
    say("The data is unchanged. Your own code, which made the table, is not run again.")
    return Table(path)


def _matches(recipe: dict[str, Any], options: dict[str, Any]) -> bool:
    if not options:
        return True
    kinds = settings_of(datasets.dataset_named(recipe["dataset"]))
    declared = {name: each for kind in kinds for name, each in options_of(kind).items()}
    for name, value in options.items():
        if name not in declared:
            raise UsageError(f"There is no option {name!r} for {recipe['dataset']}.")
        parse, built = declared[name].metadata["parse"], recipe.get(name)
        if built in (None, []) or parsed(name, parse, value) != parse(built):
            return False
    return True
