"""Split rows to a table: fit on the training rows, and write all of them a few at a time."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from featmill import limits
from featmill.arrow import Columns, Fields, from_list, take
from featmill.blocks.step import is_ours
from featmill.datasets.catalog import Catalog
from featmill.datasets.spans import SPAN_FIELDS
from featmill.errors import FeatmillError, Problem
from featmill.fingerprints import digest
from featmill.frames import Frames
from featmill.messages import counted, listed
from featmill.pipeline import naming, notes, settle
from featmill.pipeline.divide import OUTLIER, Split
from featmill.pipeline.extracted import Extracted
from featmill.pipeline.plan import Plan, Variant, environment_digest
from featmill.pipeline.remarks import Remarks
from featmill.sources.source import Source
from featmill.splits.caveats import equal_features
from featmill.splits.keys import shuffled
from featmill.splits.names import SPLITS
from featmill.splits.splitting import USUAL_FRACTIONS, Splitting
from featmill.tablefile.writer import write_table
from featmill.transforms import columns as transforms
from featmill.transforms.fitting import Fitting


class Fitted(NamedTuple):
    split: Split  # without the outliers
    variant: Variant
    extracted: Extracted
    learnt: transforms.Fitted
    outliers: list[Problem]


class Written(NamedTuple):
    name: str  # of its file in the cache
    name_of_copy: str
    hash: str
    recipe: dict[str, Any]
    chosen: list[str]
    rows: int
    features: int
    caveats: list[str]


def fit(split: Split, variant: Variant, extracted: Extracted) -> Fitted:
    rows, training = split.rows, split.splits == 0
    if not training.any() and variant.fitting != Fitting():
        raise FeatmillError("There are no training rows to fit on. Use --split random or none.")
    features = extracted.features(variant.featurizers, rows)
    kept, learnt = transforms.fit(features, training, variant.fitting)
    outliers = []
    if len(kept) < len(rows):
        reason = f"{OUTLIER}: |z| of {variant.fitting.outliers:g} or more"
        outliers = [
            Problem(name, reason) for name in rows.named(np.delete(np.arange(len(rows)), kept))
        ]
        split = split.take(kept)
    return Fitted(split, variant, extracted, learnt | rows.learnt, outliers)


def write(fitted: Fitted, source: Source, root: Path, remarks: Remarks) -> Written:
    split, variant, extracted, learnt, outliers = fitted
    features = extracted.features(variant.featurizers, split.rows)
    before, after = _descriptive(split, extracted.catalog)
    names = list(transforms.transformed(features.at(np.arange(1)), learnt))
    if len({name.lower() for name in (*before, "label", *names)}) <= len(before) + len(names):
        spelt = Counter(name.lower() for name in (*before, "label", *names))
        clashes = sorted({name for name in (*before, *names) if spelt[name.lower()] > 1})
        raise FeatmillError(
            f"A feature may not be named {listed(clashes)}: a field or another feature is, "
            "whatever the letter case. Rename one."
        )
    if len(names) > limits.COLUMNS:
        raise FeatmillError(f"{len(names):,} features are past the limit of {limits.COLUMNS:,}.")
    info = _info(fitted, names, source, remarks)
    unknown, caveats = notes.unknown_speakers(split, features, extracted.catalog)
    caveats += notes.caveats(split)
    sums, weights = np.zeros(len(split.rows)), shuffled(np.arange(len(names)), 0) / 2.0**80
    shapes: dict[str, set[tuple[int, int]]] = {}

    def columns_at(span: slice) -> Columns:
        numbers = transforms.transformed(features.at(np.arange(span.start, span.stop)), learnt)
        if split.splits.any():  # equal sums will show the rows whose features are equal
            sums[span] = sum(map(np.multiply, map(_as_numbers, numbers.values()), weights))
        for name, column in numbers.items() if features.row_bytes is not None else ():
            if isinstance(column, Frames):
                shapes.setdefault(name, set()).update(row.shape for row in column)
        described, labels = ({n: c[span] for n, c in each.items()} for each in (before, after))
        return described | numbers | labels

    def final_info() -> dict[str, Any]:
        frames = {
            name: [min(own)[0] * (len(own) == 1), min(own)[1]] for name, own in shapes.items()
        }
        found = {"caveats": caveats + equal_features(sums, split.splits, split.duplicates)}
        return info | found | ({"frames": frames} if frames else {})

    name = naming.name_in_cache(info, [source.location, split.plan.dataset.outside_files()])
    earlier = notes.earlier_table(root / "tables" / name, info["recipe"], source.location)
    keys = None if split.keys is None else split.keys.astype("<u8").tobytes()
    hashed, info = write_table(
        root / "tables" / name, len(sums), columns_at, final_info, keys, features.row_bytes
    )
    if earlier and (movement := notes.movement(split, earlier)):
        remarks.news.append(movement)
    if outliers:
        remarks.notes.append(
            f"Removed {counted(len(outliers), 'training row')} ({outliers[0][1]})."
        )
    remarks.notes += [*notes.taken_for(split, info["recipe"]), *unknown, *info["caveats"]]
    facts = info["recipe"], info["chosen"], len(sums), len(names), info["caveats"]
    return Written(name, naming.name_of_copy(info), hashed, *facts)


def _as_numbers(column: Any) -> np.ndarray:
    """Equal where the cells are."""
    if isinstance(column, Frames):
        return np.array([xxh3_64_intdigest(row.data) for row in column], np.float64)
    return column


def _descriptive(split: Split, catalog: Catalog) -> tuple[Fields, Fields]:
    """The columns before the features, and the one after."""
    fields, label = split.rows.fields, split.label
    shown = catalog.shown or [name for name in fields if name not in ("split", label)]
    before = {"id": split.rows.ids, "split": take(from_list(SPLITS), split.splits)}
    for name in (
        *(SPAN_FIELDS if split.is_cut else ()),
        *shown,
        *split.groups,
        split.plan.splitting.speaker_field or "",
    ):
        if name in fields:
            before["source_label" if name == "label" else name] = fields[name]
    return before, {"label": fields[label]} if label else {}


def _info(fitted: Fitted, names: list[str], source: Source, remarks: Remarks) -> dict[str, Any]:
    split, variant, extracted, learnt, outliers = fitted
    plan, catalog = split.plan, extracted.catalog
    recipe = plan.recipe(variant) | {"label": split.label or "none"}
    if plan.splitting.keep_split:
        recipe["keep_split"] = split.digest()
    usual = _usual(split, catalog)
    for featurizer in variant.featurizers:
        usual |= featurizer.usual()
    # Such files are few, and a command could be told to write over one.
    are_few = not (catalog.whole_files or split.is_cut)
    sheets = [hashed.tobytes().hex() for hashed in extracted.hashes] if are_few else []
    info = {
        "recipe": recipe,
        "chosen": [name for name in plan.chosen(variant) if recipe[name] != usual.get(name)],
        "kind": plan.dataset.kind,
        "about": plan.dataset.about(),
        "features": names,
        "layouts": [extracted.row_type(each).layout() for each in variant.featurizers],
        "inputs": digest(extracted.digest(), sorted(source.consulted.values())),
        "sources": sorted({*sheets, *source.consulted.values()}),
        "groups": list(split.groups),
        "fitted": learnt,
        "duplicates": split.duplicates,
        "skipped": remarks.skipped,
        "removed": [problem._asdict() for problem in (*remarks.removed, *outliers)],
    }
    return info | ({"own_code": own} if (own := _own_code(plan)) else {})


def _usual(split: Split, catalog: Catalog) -> dict[str, Any]:
    """The defaults that depend on the data."""
    bare, fields = replace(split.plan, splitting=Splitting()), split.rows.fields
    usual = settle.splitting_of(bare, catalog, fields, split.label)
    label = bare.dataset.defaults.label
    return {
        "label": label if label in fields else "none",
        "task": settle.task_of(bare, catalog, fields, split.label),
        "speaker": usual.speaker,
        "split": usual.split,
        "fractions": list(USUAL_FRACTIONS),
        "fold": usual.fold or 0,
    }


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
