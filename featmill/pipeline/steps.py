"""The steps of a build, each a function from the one before's result.

    source -> catalog -> subset -> extract, through the cache -> rows -> split -> fit -> write

`make_tables` takes them all. `--dry-run`, `validate` and `featurize` take some of the same ones.
"""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from featmill.arrow import Columns, Fields, take
from featmill.blocks.packed import Blocks
from featmill.blocks.rowtype import RowType
from featmill.cache.index import FileIndex
from featmill.datasets.catalog import Catalog
from featmill.datasets.discovery.passed_over import passed_over
from featmill.datasets.excluding import excluded
from featmill.datasets.rows import Rows
from featmill.errors import Problem, itemised
from featmill.featurizers.base import Featurizer
from featmill.messages import counted, listed, say
from featmill.options import configured
from featmill.pipeline import assemble, divide, settle
from featmill.pipeline.extract import extract, outputs_of
from featmill.pipeline.extracted import Extracted, mismatched
from featmill.pipeline.hashes import FileHashes
from featmill.pipeline.plan import Plan
from featmill.pipeline.rates import with_rate
from featmill.pipeline.remarks import Remarks
from featmill.pipeline.workers import Workers
from featmill.sources.source import Source
from featmill.splits.splitting import Splitting


def make_tables(
    plan: Plan, source: Source, root: Path, workers: Workers, remarks: Remarks
) -> tuple[Extracted, list[assemble.Written]]:
    """Write each of the plan's tables into the cache."""
    plan, catalog = catalog_of(plan, source, remarks)
    plan, catalog = with_rate(plan, catalog, source, root, remarks)
    catalog = subset_of_files(plan, catalog, remarks)
    extracted = extract_files(plan, hashes_of(plan, catalog, source, root), root, workers, remarks)
    remarks.check_files(len(extracted.catalog), plan.subset.skip_bad)
    rows = rows_of(plan, extracted, remarks)
    remarks.check_rows(len(rows), plan.subset.skip_bad)
    plan = with_task(plan, extracted.catalog, rows.fields)
    rows = subset_of_rows(plan, extracted, rows, remarks)
    split = divide.split(plan, extracted.catalog, rows)
    tables = []
    for variant in plan.variants.values():
        fitted = assemble.fit(split, variant, extracted)
        tables.append(assemble.write(fitted, source, root, remarks))
    for line in dict.fromkeys(remarks.news):
        say(line)
    return extracted, tables


def catalog_of(plan: Plan, source: Source, remarks: Remarks) -> tuple[Plan, Catalog]:
    """The plan comes back with the options that the files themselves settle."""
    catalog = plan.dataset.catalog(source)
    remarks.notes += [*passed_over(plan.dataset, catalog, source), *catalog.notes]
    left_out = excluded([each.id for each in source.faults], getattr(plan.dataset, "exclude", ()))
    remarks.bad_files += [
        *catalog.bad,
        *(each for each in source.faults if each.id not in left_out),
    ]
    if catalog.gaps:
        validate = "`featmill validate`"
        remarks.notes.append(f"Gaps in the metadata:\n{itemised(catalog.gaps, rest=validate)}")
    if catalog.found:
        splitting = configured(
            Splitting, {k: v for k, v in catalog.found.items() if v}, plan.splitting
        )
        plan = replace(plan, dataset=replace(plan.dataset, **catalog.found), splitting=splitting)
    has_labels = catalog.whole_files and not catalog.labels  # or they come with the files' parts
    if plan.dataset.decoder().cuts:
        catalog = replace(catalog, whole_files=False)
    return with_task(plan, catalog, catalog.fields) if has_labels else plan, catalog


def with_task(plan: Plan, catalog: Catalog, fields: Fields) -> Plan:
    task = settle.task_of(plan, catalog, fields, plan.dataset.label_among(fields))
    return replace(plan, splitting=replace(plan.splitting, task=task))


def subset_of_files(plan: Plan, catalog: Catalog, remarks: Remarks) -> Catalog:
    """As far as it is known before anything is read, which is wholly where a file is a row."""
    if catalog.whole_files:
        return catalog.take(_subset(plan, catalog, catalog, {}, remarks))
    if not plan.dataset.decoder().cuts:
        return catalog
    files, subset = np.arange(len(catalog)), plan.subset.within(catalog.fields)
    if not catalog.labels:
        groups = tuple(name for name in plan.splitting.group if name != "file")
        on_files = replace(plan, subset=subset, splitting=replace(plan.splitting, group=groups))
        return catalog.take(_subset(on_files, catalog, catalog, {}, remarks))
    has_spans = np.array([path in catalog.labels for path in catalog.paths])
    _leave_out(catalog, files[~has_spans], "no events", "recording", remarks)
    return catalog.take(subset.matching(catalog.fields, None, files[has_spans]))


def hashes_of(
    plan: Plan, catalog: Catalog, source: Source, root: Path | None, command: str = "build"
) -> FileHashes:
    """Each command has its own index, so that --dry-run counts changes since the last build."""
    user = f"{command} {getattr(plan.dataset, 'name', '')}"
    return FileHashes(catalog, source, FileIndex(root, source, user))


def extract_files(
    plan: Plan,
    hashes: FileHashes,
    root: Path | None,
    workers: Workers,
    remarks: Remarks,
    usual: Mapping[Featurizer, RowType] | None = None,
) -> Extracted:
    """Only the good files are left. Their rows must be like `usual`, or else like most files'."""
    for featurizer in () if workers.remote else plan.featurizers:
        featurizer.prepare()
    decoder = plan.dataset.decoder()
    outputs = outputs_of(decoder, plan.featurizers, len(hashes.catalog), root, workers)
    computed = extract(hashes, decoder, list(dict.fromkeys(outputs.values())), workers)
    read, parts = np.flatnonzero(hashes.good), Blocks.of([])
    for each in plan.featurizers if len(read) else ():
        odd = mismatched(each, outputs[each].spool, read, (usual or {}).get(each))
        hashes.bad |= {file: str(error) for file, error in odd.items()}
    if len(read) and decoder in outputs:
        odd = decoder.mismatched(parts := outputs[decoder].spool.blocks(read))
        hashes.bad |= {int(read[place]): str(error) for place, error in odd.items()}
        parts = parts.take(np.flatnonzero(hashes.good[read]))
    good = without_bad_files(hashes, remarks)
    catalog = hashes.catalog.take(good)
    return Extracted(catalog, hashes.hashes[good], parts, int(computed[good].sum()), outputs, good)


def without_bad_files(hashes: FileHashes, remarks: Remarks) -> np.ndarray:
    """The positions of the good ones."""
    ids = hashes.catalog.ids
    remarks.bad_files += [
        Problem(ids[file].as_py(), why) for file, why in sorted(hashes.bad.items())
    ]
    return np.flatnonzero(hashes.good)


def rows_of(plan: Plan, extracted: Extracted, remarks: Remarks) -> Rows:
    parts, decoder = extracted.parts, plan.dataset.decoder()
    rows = plan.dataset.rows(extracted.catalog, extracted.hashes, parts)
    remarks.notes += decoder.notes(parts, extracted.catalog.ids, plan.takes_as_decoded)
    remarks.notes += [*(note for each in plan.featurizers for note in each.notes()), *rows.notes]
    remarks.bad_rows += rows.bad
    return rows


def subset_of_rows(plan: Plan, extracted: Extracted, rows: Rows, remarks: Remarks) -> Rows:
    if extracted.catalog.whole_files:
        return rows
    columns = rows.columns
    if plan.subset.asks_beyond({*rows.fields, *columns}):
        columns = extracted.features(plan.featurizers, rows).at(np.arange(len(rows)))
    return rows.take(_subset(plan, extracted.catalog, rows, columns, remarks))


def _subset(plan: Plan, catalog: Catalog, rows: Any, columns: Columns, remarks: Remarks) -> Any:
    """The positions that are kept among `rows`, which are files or their parts."""
    label = plan.dataset.label_among(rows.fields)
    splitting = settle.splitting_of(plan, catalog, rows.fields, label)
    usable, unusable = settle.usable(splitting, catalog, rows.fields, label, len(rows))
    for reason, places in unusable.items():
        _leave_out(rows, places, reason, "row", remarks)
    chosen = plan.subset.matching({**columns, **rows.fields}, label, usable)
    strata = ["split", *([label] if label and splitting.task == "classification" else [])]
    by = [rows.fields[name] for name in strata if name in rows.fields]
    return plan.subset.limited(chosen, by, rows.keys, splitting.seed)


def _leave_out(rows: Any, places: np.ndarray, reason: str, noun: str, remarks: Remarks) -> None:
    if names := take(rows.ids, places).to_pylist():
        remarks.removed += [Problem(name, reason) for name in names]
        remarks.notes.append(
            f"Left out {counted(len(names), noun)} ({reason}): {listed(names, 3)}."
        )
