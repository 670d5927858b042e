"""A build: answered from its receipt if nothing has changed, and otherwise by the steps.

They are imported only when they are needed, so an unchanged build never imports NumPy or Arrow.
"""

import time
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from featmill.blocks.step import is_ours
from featmill.cache.folder import cache_root
from featmill.cache.records import Receipt, Record, remember
from featmill.codebase import package_digest
from featmill.fingerprints import digest, library_versions, this_machine
from featmill.messages import counted, say
from featmill.options import configured, options_of
from featmill.pipeline.execution import Execution
from featmill.pipeline.locate import open_source
from featmill.pipeline.plan import Plan, Variant, plan
from featmill.sources.source import Source

# Beside the decoder's and the featurizers' own, these decide a table's bytes.
_LIBRARIES = ("numpy", "pyarrow", "charset_normalizer")


class Built(NamedTuple):
    tables: dict[tuple[Any, ...], Path]  # by the values of the options that came as lists
    report: dict[str, Any]  # what --json prints
    records: list[Record]  # what opening each table by name will need


def build(dataset: Any, place: Any, options: Mapping[str, Any]) -> Built:
    """Build each table that the options ask for, and remember that this working folder has."""
    built = run(dataset, place, options)
    for record in built.records:
        remember(cache_root(options.get("cache_dir")), record, time.time_ns())
    return built


def run(dataset: Any, place: Any, options: Mapping[str, Any], only_news: bool = False) -> Built:
    """With `only_news`, it says nothing if it finds nothing changed."""
    execution = configured(Execution, options)
    wanted = plan(dataset, {k: v for k, v in options.items() if k not in options_of(Execution)})
    execution.check_output(len(wanted.variants))
    root = cache_root(execution.cache_dir)
    source = open_source(wanted.dataset, place)
    if execution.dry_run:
        from featmill.pipeline.forecast import forecast
        from featmill.pipeline.workers import Workers

        return Built({}, forecast(wanted, source, root, Workers(execution.jobs)), [])

    receipt = _receipt(wanted, source, root)
    redeemed = receipt.redeem(source.signature) if receipt else None
    if redeemed and wanted.own_featurizers:
        from featmill.pipeline.spot_check import confirms

        redeemed = redeemed if confirms(wanted, source, root, redeemed) else None
    answer = redeemed or _work(wanted, source, root, execution, receipt)
    tables, inputs = answer["tables"], [source.location, *wanted.dataset.outside_files()]
    report = {
        "tables": list(map(str, execution.delivered(root / "tables", tables, inputs))),
        "rows": max(table["rows"] for table in tables),
        "features": max(table["features"] for table in tables),
        "caveats": list(dict.fromkeys(each for table in tables for each in table["caveats"])),
        "computed": (computed := 0 if redeemed else answer["computed"]),
        "reused": answer["files"] - computed,
        "skipped": answer["skipped"],
        "synthetic": wanted.dataset.about()["synthetic"],
    }
    if not (redeemed and only_news):
        say(_in_words(wanted, answer["notes"], report))
    records = [
        {
            "table": table["name"],
            "recipe": table["recipe"],
            "chosen": table["chosen"],
            "stores": answer["stores"],
            **_origin(wanted, each, source),
        }
        for each, table in zip(wanted.variants.values(), tables, strict=True)
    ]
    paths = map(Path, report["tables"])
    return Built(dict(zip(wanted.variants, paths, strict=True)), report, records)


def _work(
    wanted: Plan, source: Source, root: Path, execution: Execution, receipt: Receipt | None
) -> Record:
    from featmill.pipeline.remarks import Remarks
    from featmill.pipeline.steps import make_tables
    from featmill.pipeline.workers import Workers

    remarks, workers = Remarks(), Workers(execution.jobs)
    with ExitStack() as stack:
        if execution.scheduler:
            from featmill.pipeline.cluster import cluster

            workers = stack.enter_context(cluster(execution.scheduler, source, _libraries(wanted)))
        extracted, tables = make_tables(wanted, source, root, workers, remarks)
    own = [extracted.outputs[each] for each in wanted.own_featurizers]
    answer = {
        "tables": [table._asdict() for table in tables],
        "stores": [each.store.folder and each.store.folder.name for each in own],
        "samples": [each.samples for each in own],
        "found": extracted.catalog.found if own else {},
        "files": len(extracted.catalog),
        "computed": extracted.computed,
        "skipped": remarks.skipped,
        "notes": list(dict.fromkeys(remarks.notes)),
    }
    if receipt and source.steady and extracted.is_cached and not workers.unlike:
        receipt.issue(source.signature, answer, extracted.shards)
    return answer


def _receipt(wanted: Plan, source: Source, root: Path) -> Receipt | None:
    """Keyed by all that decides the tables beside the files, if all of that can be hashed."""
    own_code = [each.fingerprint() for each in wanted.own_featurizers]
    if None in own_code or not is_ours(type(wanted.dataset)):
        return None
    recipes = list(map(wanted.recipe, wanted.variants.values()))
    places = source.location, wanted.dataset.outside_files()
    versions = library_versions(_libraries(wanted))
    request = package_digest(), versions, this_machine(), own_code, recipes, places
    return Receipt(root, digest(*request))


def _libraries(wanted: Plan) -> list[str]:
    steps: list[Any] = [wanted.dataset, wanted.dataset.decoder(), *wanted.featurizers]
    return sorted({*_LIBRARIES, *(name for step in steps for name in step.libraries)})


def _in_words(wanted: Plan, notes: list[str], report: dict[str, Any]) -> str:
    title = [f"{wanted.dataset.about()['title']}."] if report["synthetic"] else []
    summary = f"{counted(report['rows'], 'row')}."
    if report["computed"] or report["reused"]:
        summary += f" {counted(report['computed'], 'file')} computed, {report['reused']:,} reused."
    return "\n".join([*title, *notes, summary])


def _origin(wanted: Plan, variant: Variant, source: Source) -> Record:
    """What `load` needs to bring a table up to date, or to tell that it need not."""
    recipe = wanted.recipe(variant)
    return {
        "source": source.location,
        "signature": source.signature,
        "kind": wanted.dataset.kind,
        "own_dataset": not is_ours(type(wanted.dataset)),
        "meta": list(getattr(wanted.dataset, "meta", ())),
        "events": getattr(wanted.dataset, "events", None),
        "embed": next((each.embed for each in variant.featurizers if hasattr(each, "embed")), None),
        "asked": {name: recipe[name] for name in wanted.chosen(variant)},
        "origins": [each.origin for each in wanted.own_featurizers],
    }
