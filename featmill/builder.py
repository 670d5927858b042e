"""A build: answered from its receipt if nothing has changed, and otherwise by the flow.

Nothing here imports NumPy, Arrow or numba, so that an unchanged build never does.
"""

import os
import re
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from featmill import tablefile
from featmill.cache import cache_root
from featmill.cache.records import Receipt, remember
from featmill.errors import UsageError
from featmill.locating import open_source
from featmill.messages import counted, say
from featmill.plan import OwnCode, Plan, plan, with_preset
from featmill.settings import (
    absolute_path,
    configured,
    option,
    options_of,
    path_text,
    switch,
    text,
    whole,
)
from featmill.sources import Source
from featmill.sources.stamps import stamp_at
from featmill.versions import digest, library_versions, package_digest

# Beside the decoder's and the featurizers' own, these decide a table's bytes.
_LIBRARIES = ("numpy", "pyarrow", "charset_normalizer")


@dataclass(frozen=True)
class Running:
    """How and where a build runs. None of it changes the table."""

    output: str | None = option(
        None, path_text, "PATH", "Copy the table here; a folder when there are several."
    )
    cache_dir: str | None = option(
        None, path_text, "DIR", "The cache. Default: $FEATMILL_CACHE, else your user cache."
    )
    jobs: int | None = option(None, whole(1, 4096), "N", "Cores to use. Default: all.")
    scheduler: str | None = option(None, text, "ADDRESS", "Compute on this Dask cluster.")
    dry_run: bool = switch("Say what would be computed, and why.")


class Built(NamedTuple):
    tables: dict[Path, bytes]
    report: dict[str, Any]  # what --json prints


def build(dataset: Any, source: Any, options: Mapping[str, Any], dated: int | None = None) -> Built:
    """`dated` is for opening a table by name: the build is remembered as of that time, and says
    nothing if it finds nothing changed.
    """
    quiet = dated is not None
    running = configured(Running, options)
    wanted = plan(dataset, {k: v for k, v in options.items() if k not in options_of(Running)})
    if running.jobs and running.scheduler:
        raise UsageError("--jobs does not apply with --scheduler: the cluster sets its workers.")
    root = cache_root(running.cache_dir)
    copy = _copy_target(running.output, len(wanted.for_each_table()))
    listed = open_source(wanted.dataset, source)
    if running.dry_run:
        from featmill.flow import Flow

        flow = Flow(wanted, listed, root, read_only=True)
        forecast = flow.forecast(running.jobs)
        return Built({}, {"tables": [], "rows": None, **forecast, "skipped": flow.skipped})

    request = _request(wanted, listed)
    receipt = Receipt(root, request) if request else None
    if receipt and (redeemed := receipt.redeem(listed.signature)):
        answer, contents = redeemed
        answer["computed"] = 0
    else:
        answer, contents = _work(wanted, listed, root, running, receipt)
        quiet = False

    about = wanted.dataset.about()
    computed, reused = answer["computed"], answer["files"] - answer["computed"]
    work = f" {counted(computed, 'file')} computed, {reused:,} reused." if answer["files"] else ""
    if not quiet:
        title = [f"{about['title']}."] * about["synthetic"]
        say("\n".join([*title, *answer["notes"], f"{counted(answer['rows'], 'row')}.{work}"]))
    origin: dict[str, Any] = {
        "source": listed.location,
        "signature": listed.signature,
        "kind": wanted.dataset.kind,
    }
    origin["meta"] = getattr(wanted.dataset, "meta", None)
    origin["scripts"] = {path: stamp_at(path).hex() for path in _scripts(options)}
    tables = {}
    made = zip(wanted.for_each_table(), answer["recipes"].items(), contents, strict=True)
    for one, (name, recipe), data in made:
        asked = {k: v for k, v in one.recipe().items() if k in with_preset(options) or k == "mfcc"}
        remember(root, name, origin | {"recipe": recipe, "asked": asked}, dated)
        path = root / "tables" / name
        if copy:
            path = (
                copy / name if copy.is_dir() or _is_folder(running.output, len(contents)) else copy
            )
            tablefile.check_replaceable(path)
            tablefile.save(path, data)
        tables[path] = data
    report = {"tables": list(map(str, tables)), "rows": answer["rows"], "computed": computed}
    report |= {"reused": reused, "skipped": answer["skipped"], "synthetic": about["synthetic"]}
    return Built(tables, report)


def _work(
    wanted: Plan, source: Source, root: Path, running: Running, receipt: Receipt | None
) -> tuple[dict[str, Any], list[bytes]]:
    from featmill.flow import Flow

    flow = Flow(wanted, source, root)
    if running.scheduler:
        from featmill.extraction.cluster import cluster

    with (
        cluster(running.scheduler, source, _libraries(wanted))
        if running.scheduler
        else nullcontext() as remote
    ):
        flow.extract(running.jobs, remote)
    tables = {
        _table_name(each, table, source): table
        for each, table in zip(wanted.for_each_table(), flow.tables(), strict=True)
    }
    contents = {name: table.data for name, table in tables.items()}
    for name, data in contents.items():
        tablefile.save(root / "tables" / name, data)
    answer = {
        "recipes": {name: table.recipe for name, table in tables.items()},
        "rows": max(table.rows for table in tables.values()),
        "files": len(flow.catalog.paths),
        "computed": flow.extraction.count_computed(flow.catalog.paths),
        "skipped": flow.skipped,
        "notes": list(dict.fromkeys(flow.notes)),
    }
    if receipt and source.steady and flow.extraction.cacheable:
        shards = [path for shelf in flow.extraction.shelves for path in shelf.used]
        receipt.issue(source.signature, answer, contents, shards)
    return answer, list(contents.values())


def _request(wanted: Plan, source: Source) -> str | None:
    """A hash of all that decides the tables beside the files, if all of it can be hashed."""
    own_code = wanted.own_code()
    if None in own_code or not type(wanted.dataset).__module__.startswith("featmill."):
        return None
    recipes = [each.recipe() for each in wanted.for_each_table()]
    versions = library_versions(_libraries(wanted))
    return digest(package_digest(), versions, own_code, recipes, source.location)


def _libraries(wanted: Plan) -> list[str]:
    steps: list[Any] = [wanted.dataset, wanted.dataset.decoder(), *wanted.featurizers]
    return sorted({*_LIBRARIES, *(name for step in steps for name in step.libraries)})


def _table_name(one: Plan, table: Any, source: Source) -> str:
    recipe = table.recipe
    # Two functions may have one name, as lambdas do.
    columns = table.features if one.own_code() else []
    words = [one.dataset.name, *(["synthetic"] if recipe.get("demo") else [])]
    words += [featurizer.tag() for featurizer in one.featurizers]
    stem = re.sub(r"[^A-Za-z0-9_-]+", "_", "-".join(words))[:80]
    unique = digest(recipe, columns, source.location, one.dataset.outside_files())
    return f"{stem}-{unique[:10]}.parquet"


def _scripts(options: Mapping[str, Any]) -> list[str]:
    """The files of the featurizers that were given as FILE.py:NAME."""
    named = [each for each in configured(OwnCode, options).featurizer if isinstance(each, str)]
    return [absolute_path(each.rpartition(":")[0]) for each in named]


def _is_folder(output: str | None, tables: int) -> bool:
    return tables > 1 or str(output).endswith(("/", os.sep))


def _copy_target(output: str | None, tables: int) -> Path | None:
    """Check -o before any work is done."""
    if output is None:
        return None
    path = Path(output).expanduser()
    if not path.is_dir():
        if not _is_folder(output, tables):
            tablefile.check_replaceable(path)
        elif path.exists() or path.suffix == ".parquet":
            raise UsageError(f"-o {output} must be a folder, to hold {counted(tables, 'table')}.")
    return path
