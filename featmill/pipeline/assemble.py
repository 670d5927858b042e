"""Rows to a table: split them, fit on the training rows, and write them a few at a time."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from featmill import limits
from featmill.arrow import Columns, Fields, codes, from_list, is_numeric, take, to_numpy
from featmill.blocks.step import is_ours
from featmill.datasets.catalog import Catalog
from featmill.datasets.rows import Rows
from featmill.errors import FeatmillError, Problem, UsageError
from featmill.fingerprints import digest
from featmill.messages import counted, listed
from featmill.pipeline import naming
from featmill.pipeline.extracted import Extracted
from featmill.pipeline.plan import Plan, Variant, environment_digest
from featmill.pipeline.remarks import Remarks
from featmill.splits.names import SPLITS, parts_of
from featmill.splits.splitting import USUAL_FRACTIONS, Splitting, summary
from featmill.splits.units import crossing, duplicate_sets, in_several_parts
from featmill.tablefile.writer import write_table
from featmill.transforms import columns as transforms
from featmill.transforms.fitting import Fitting


class Split(NamedTuple):
    plan: Plan  # with the defaults that depend on the data
    label: str | None  # the label's field
    rows: Rows
    splits: np.ndarray  # each row's place in SPLITS
    duplicates: list[list[int]]


class Fitted(NamedTuple):
    split: Split  # without the outliers
    variant: Variant
    extracted: Extracted
    learnt: transforms.Fitted
    outliers: list[str]


class Written(NamedTuple):
    name: str  # of its file in the cache
    name_of_copy: str
    hash: str
    recipe: dict[str, Any]
    chosen: list[str]
    rows: int


def with_defaults(plan: Plan, catalog: Catalog, fields: Fields) -> tuple[Plan, str | None]:
    """The plan with the defaults that depend on the data filled in, and the label's field."""
    label = plan.dataset.label_among(fields)
    splitting = plan.splitting.with_defaults(fields, label, plan.dataset.defaults.split)
    if splitting.split == "official" and not catalog.official_split:
        raise UsageError(
            f"{plan.dataset.name} has no official folds. Use --split source or random."
        )
    return replace(plan, splitting=splitting), label


def usable(
    plan: Plan, catalog: Catalog, label: str | None, fields: Fields, count: int
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The rows that can be in the table, and for each reason those that cannot."""
    unusable = {}
    if label and fields[label].null_count:
        unusable[f"no {label}"] = to_numpy(fields[label].is_null())
    if plan.splitting.split == "source" and fields["split"].null_count:
        unusable["no split"] = to_numpy(fields["split"].is_null())
    if plan.splitting.fold is not None and catalog.official_split:
        parts = catalog.official_split(fields, label, plan.splitting.fold)
        unusable["in none of the official folds"] = parts < 0
    left = np.ones(count, bool)
    for reason, rows in unusable.items():
        unusable[reason], left = np.flatnonzero(rows & left), left & ~rows
    if not left.any():
        raise FeatmillError(f"No row is left: {listed(unusable) or 'the data has none'}.")
    return np.flatnonzero(left), unusable


def split(plan: Plan, catalog: Catalog, rows: Rows) -> Split:
    plan, label = with_defaults(plan, catalog, rows.fields)
    splitting, duplicates = plan.splitting, duplicate_sets(rows.content)
    if splitting.split == "none":
        splits = np.zeros(len(rows), np.int64)
    elif splitting.split == "source":
        splits = parts_of(rows.fields["split"])
    elif splitting.fold is not None and catalog.official_split:
        splits = catalog.official_split(rows.fields, label, splitting.fold)
    else:
        splits = splitting.draw(rows.fields, label, duplicates, len(rows))
    return Split(plan, label, rows, splits, duplicates)


def fit(split: Split, variant: Variant, extracted: Extracted) -> Fitted:
    rows, training = split.rows, split.splits == 0
    if not training.any() and variant.fitting != Fitting():
        raise FeatmillError("There are no training rows to fit on. Use --split random or none.")
    features = extracted.features(variant.featurizers, rows)
    kept, learnt = transforms.fit(features, training, variant.fitting)
    outliers = []
    if len(kept) < len(rows):
        outliers = rows.named(np.delete(np.arange(len(rows)), kept))
        rows = rows.take(kept)
        duplicates = duplicate_sets(rows.content)
        split = split._replace(rows=rows, splits=split.splits[kept], duplicates=duplicates)
    return Fitted(split, variant, extracted, learnt | rows.learnt, outliers)


def write(fitted: Fitted, inputs: str, source: str, root: Path, remarks: Remarks) -> Written:
    """`inputs` is a digest of the files, and `source` their place."""
    (plan, label, rows, splits, duplicates), variant, extracted, learnt, outliers = fitted
    features = extracted.features(variant.featurizers, rows)
    groups = plan.splitting.groups(rows.fields, label)
    shown = extracted.catalog.shown or [
        name for name in rows.fields if name not in ("split", label)
    ]
    before = {"id": rows.ids, "split": take(from_list(SPLITS), splits)}
    for name in (*shown, *groups):
        if name in rows.fields:
            before["source_label" if name == "label" else name] = rows.fields[name]
    after = {"label": rows.fields[label]} if label else {}
    names = list(transforms.transformed(features.at(np.arange(1)), learnt))
    if clashes := {*before, "label"}.intersection(names):
        raise FeatmillError(f"A feature may not be named {listed(sorted(clashes))}: a field is.")
    if len(names) > limits.COLUMNS:
        raise FeatmillError(f"{len(names):,} features are past the limit of {limits.COLUMNS:,}.")

    def columns_at(span: slice) -> Columns:
        numbers = transforms.transformed(features.at(np.arange(span.start, span.stop)), learnt)
        described, labels = ({n: c[span] for n, c in each.items()} for each in (before, after))
        return described | numbers | labels

    removed = list(remarks.removed)
    if outliers:
        reason = f"outlier: |z| of {variant.fitting.outliers:g} or more"
        removed += [Problem(name, reason) for name in outliers]
        remarks.notes.append(f"Removed {counted(len(outliers), 'training row')} ({reason}).")
    remarks.notes += _notes(fitted.split, groups)
    recipe, usual = plan.recipe(variant) | {"label": label or "none"}, _usual(fitted.split)
    info: dict[str, Any] = {
        "recipe": recipe,
        "chosen": [name for name in plan.chosen(variant) if recipe[name] != usual.get(name)],
        "kind": plan.dataset.kind,
        "about": plan.dataset.about(),
        "features": names,
        "layouts": [extracted.row_type(each).layout() for each in variant.featurizers],
        "inputs": inputs,
        "groups": groups,
        "fitted": learnt,
        "duplicates": duplicates,
        "skipped": remarks.skipped,
        "removed": [problem._asdict() for problem in removed],
    }
    if own := _own_code(plan):
        info["own_code"] = own
    name = naming.name_in_cache(info, [source, plan.dataset.outside_files()])
    hashed = write_table(root / "tables" / name, len(rows), columns_at, info)
    return Written(name, naming.name_of_copy(info), hashed, recipe, info["chosen"], len(rows))


def _usual(split: Split) -> dict[str, Any]:
    """The defaults that depend on the data."""
    defaults, fields = split.plan.dataset.defaults, split.rows.fields
    method = Splitting().with_defaults(fields, split.label, defaults.split).split
    label = defaults.label if defaults.label in fields else "none"
    return {"label": label, "split": method, "fractions": list(USUAL_FRACTIONS), "fold": 0}


def _own_code(plan: Plan) -> dict[str, Any]:
    """What a table records of the user's functions and dataset."""
    dataset, own = plan.dataset, plan.own_featurizers
    if is_ours(type(dataset)) and not own:
        return {}
    identities = [each.identity for each in own]
    if not is_ours(type(dataset)):
        from featmill.usercode import identity_of

        identities.append(identity_of(dataset))
    return {
        "fingerprints": [each.fingerprint() for each in own],
        "under": environment_digest(),
        "identity": digest(identities),
        "decoder": not is_ours(type(dataset).decoder),
    }


def _notes(split: Split, groups: list[str]) -> list[str]:
    plan, label, rows, splits, duplicates = split
    notes = []
    if plan.splitting.split in ("source", "official"):
        notes += _leaks(rows, splits, duplicates, groups)
    if label and not is_numeric(rows.fields[label]):
        notes += _lookalikes(rows.fields[label].unique().to_pylist())
    counts = np.bincount(splits, minlength=len(SPLITS)).tolist()
    notes.append(summary(plan.splitting.split or "", plan.splitting.fold, counts))
    if not counts[0]:
        notes.append("There are no training rows. To analyse the table, add --split random.")
    return notes


def _leaks(
    rows: Rows, parts: np.ndarray, identical: list[list[int]], groups: list[str]
) -> list[str]:
    """What a split that we did not draw has on both sides."""
    found = []
    if across := crossing(identical, parts):
        example = " = ".join(rows.named(across[0][:3]))
        sets = counted(len(across), "set")
        found.append(f"Duplicates: {sets} of identical rows in more than one split ({example}).")
    for group in groups:
        numbers, values = codes(rows.fields[group])
        if shared := [values[number] for number in in_several_parts(numbers, parts)]:
            found.append(f"In more than one of the source's splits: {group} {listed(shared)}.")
    return found


def _lookalikes(labels: list[Any]) -> list[str]:
    """`a` and `A` may be two letters or one class typed twice, so they are kept and named."""
    spellings = Counter(str(label).casefold() for label in labels)
    alike = sorted(str(label) for label in labels if spellings[str(label).casefold()] > 1)
    return [f"These labels differ only in case, and stay apart: {listed(alike)}."] if alike else []
