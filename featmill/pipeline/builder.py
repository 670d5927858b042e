"""A build: answered from its receipt if nothing has changed, and otherwise by the flow.

The flow is imported only when it is needed, so an unchanged build never imports NumPy or Arrow.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from featmill import tablefile
from featmill.cache.folder import cache_root
from featmill.cache.records import Receipt, Record, remember
from featmill.fingerprints import digest, library_versions, package_digest
from featmill.messages import counted, say
from featmill.options import absolute_path, configured, options_of
from featmill.pipeline.execution import Execution
from featmill.pipeline.locate import open_source
from featmill.pipeline.plan import OwnCode, Plan, plan, with_preset
from featmill.sources.source import Source
from featmill.sources.stamps import stamp_at

if TYPE_CHECKING:
    from featmill.pipeline.assemble import Assembled

# Beside the decoder's and the featurizers' own, these decide a table's bytes.
_LIBRARIES = ("numpy", "pyarrow", "charset_normalizer")


class Built(NamedTuple):
    tables: dict[Path, bytes]
    report: dict[str, Any]  # what --json prints


def build(dataset: Any, place: Any, options: Mapping[str, Any], dated: int | None = None) -> Built:
    """Build each table that the options ask for.

    `dated` is for opening a table by name: the build is remembered as of that time, and says
    nothing if it finds nothing changed.
    """
    execution = configured(Execution, options)
    wanted = plan(dataset, {k: v for k, v in options.items() if k not in options_of(Execution)})
    execution.check_output(len(wanted.for_each_table()))
    root = cache_root(execution.cache_dir)
    source = open_source(wanted.dataset, place)
    if execution.dry_run:
        return Built({}, _forecast(wanted, source, root, execution))

    receipt = _receipt(wanted, source, root)
    redeemed = receipt.redeem(source.signature) if receipt else None
    answer, contents = redeemed or _work(wanted, source, root, execution, receipt)
    computed = 0 if redeemed else answer["computed"]
    reused = answer["files"] - computed
    about = wanted.dataset.about()
    if not (redeemed and dated):
        title = [f"{about['title']}."] if about["synthetic"] else []
        work = f" {counted(computed, 'file')} computed, {reused:,} reused." * bool(answer["files"])
        say("\n".join([*title, *answer["notes"], f"{counted(answer['rows'], 'row')}.{work}"]))
    for one, (name, recipe) in zip(wanted.for_each_table(), answer["recipes"].items(), strict=True):
        remember(root, name, _origin(one, source, options) | {"recipe": recipe}, dated)

    paths = [root / "tables" / name for name in answer["recipes"]]
    tables = execution.delivered(dict(zip(paths, contents, strict=True)))
    report = {
        "tables": list(map(str, tables)),
        "rows": answer["rows"],
        "computed": computed,
        "reused": reused,
        "skipped": answer["skipped"],
        "synthetic": about["synthetic"],
    }
    return Built(tables, report)


def _forecast(wanted: Plan, source: Source, root: Path, execution: Execution) -> dict[str, Any]:
    from featmill.pipeline.steps import Flow

    flow = Flow(wanted, source, root, read_only=True)
    return {"tables": [], "rows": None, **flow.forecast(execution.jobs), "skipped": flow.skipped}


def _work(
    wanted: Plan, source: Source, root: Path, execution: Execution, receipt: Receipt | None
) -> tuple[Record, list[bytes]]:
    from featmill.pipeline.steps import Flow

    flow = Flow(wanted, source, root)
    if execution.scheduler:
        from featmill.pipeline.cluster import cluster

        with cluster(execution.scheduler, source, _libraries(wanted)) as remote:
            flow.extract(None, remote)
    else:
        flow.extract(execution.jobs)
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
        shards = [path for store in flow.extraction.stores for path in store.used]
        receipt.issue(source.signature, answer, contents, shards)
    return answer, list(contents.values())


def _receipt(wanted: Plan, source: Source, root: Path) -> Receipt | None:
    """Keyed by all that decides the tables beside the files, if all of that can be hashed."""
    own_code = wanted.own_code()
    if None in own_code or not type(wanted.dataset).__module__.startswith("featmill."):
        return None
    recipes = [each.recipe() for each in wanted.for_each_table()]
    versions = library_versions(_libraries(wanted))
    return Receipt(root, digest(package_digest(), versions, own_code, recipes, source.location))


def _libraries(wanted: Plan) -> list[str]:
    steps: list[Any] = [wanted.dataset, wanted.dataset.decoder(), *wanted.featurizers]
    return sorted({*_LIBRARIES, *(name for step in steps for name in step.libraries)})


def _table_name(one: Plan, table: Assembled, source: Source) -> str:
    words = [one.dataset.name, *(["synthetic"] if table.recipe.get("demo") else [])]
    words += [featurizer.tag() for featurizer in one.featurizers]
    stem = re.sub(r"[^A-Za-z0-9_-]+", "_", "-".join(words))[:80]
    columns = table.features if one.own_code() else []  # functions may share a name, as lambdas do
    unique = digest(table.recipe, columns, source.location, one.dataset.outside_files())
    return f"{stem}-{unique[:10]}.parquet"


def _origin(one: Plan, source: Source, options: Mapping[str, Any]) -> Record:
    """What `load` needs to bring a table up to date, or to tell that it need not."""
    asked = {*with_preset(options), "mfcc"}  # defaults that the data settles are settled anew
    named = [each for each in configured(OwnCode, options).featurizer if isinstance(each, str)]
    scripts = [absolute_path(each.rpartition(":")[0]) for each in named]
    return {
        "source": source.location,
        "signature": source.signature,
        "kind": one.dataset.kind,
        "meta": next(iter(one.dataset.outside_files()), None),
        "asked": {name: value for name, value in one.recipe().items() if name in asked},
        "scripts": {path: stamp_at(path).hex() for path in scripts},
    }
