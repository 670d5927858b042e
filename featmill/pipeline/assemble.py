"""Rows to a table's bytes: split them, fit on the training rows, and lay the columns out."""

from collections import Counter
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from featmill import limits, tablefile
from featmill.arrow import Fields, codes, from_list, is_numeric, take, to_numpy
from featmill.datasets.rows import Rows
from featmill.errors import FeatmillError
from featmill.messages import counted, listed
from featmill.pipeline.plan import Plan, environment_digest
from featmill.splits.names import SPLITS, parts_of
from featmill.splits.splitting import summary
from featmill.splits.units import crossing, duplicate_sets, in_several_parts
from featmill.transforms import columns as transforms
from featmill.transforms.fitting import Fitting


class Assembled(NamedTuple):
    data: bytes
    recipe: dict[str, Any]
    rows: int
    features: list[str]


def with_defaults(plan: Plan, fields: Fields) -> tuple[Plan, str | None]:
    """The plan with the defaults that depend on the data filled in, and the label's field."""
    label = plan.dataset.label_among(fields)
    splitting = plan.splitting.with_defaults(fields, label, plan.dataset.usual_split)
    return replace(plan, splitting=splitting), label


def usable(
    plan: Plan, label: str | None, fields: Fields, count: int
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The rows that can be in the table, and for each reason those that cannot."""
    unusable = {}
    if label and fields[label].null_count:
        unusable[f"no {label}"] = to_numpy(fields[label].is_null())
    if plan.splitting.split == "source" and fields["split"].null_count:
        unusable["no split"] = to_numpy(fields["split"].is_null())
    if plan.splitting.fold is not None:
        parts = plan.dataset.official_split(fields, label, plan.splitting.fold)
        unusable["in none of the official folds"] = parts < 0
    fit = np.ones(count, bool)
    for reason, rows in unusable.items():
        unusable[reason], fit = np.flatnonzero(rows & fit), fit & ~rows
    if not fit.any():
        raise FeatmillError(f"No row is left: {listed(unusable) or 'the data has none'}.")
    return np.flatnonzero(fit), unusable


def assemble(
    plan: Plan, label: str | None, rows: Rows, info: dict[str, Any], notes: list[str]
) -> Assembled:
    """`info` is what is known of the inputs. What should be said of the table goes to `notes`."""
    identical = duplicate_sets(rows.content)
    parts = _parts(plan, label, rows, identical)
    if not (parts == 0).any() and plan.fitting != Fitting():
        raise FeatmillError("There are no training rows to fit on. Use --split random or none.")
    features, kept, fitted = transforms.fit(rows.features, parts == 0, plan.fitting)
    removed = info["removed"]
    if len(kept) < len(rows):
        gone = take(rows.ids, np.delete(np.arange(len(rows)), kept)).to_pylist()
        reason = f"outlier: |z| of {plan.fitting.outliers:g} or more"
        removed = removed + [{"id": name, "reason": reason} for name in gone]
        notes.append(f"Removed {counted(len(gone), 'training row')} ({reason}).")
        rows, parts = replace(rows, features={}).take(kept), parts[kept]
        identical = duplicate_sets(rows.content)
    groups = plan.splitting.groups(rows.fields, label)
    if plan.splitting.split in ("source", "official"):
        notes += _leaks(rows, parts, identical, groups)
    if label and not is_numeric(rows.fields[label]):
        notes += _lookalikes(rows.fields[label].unique().to_pylist())
    counts = np.bincount(parts, minlength=len(SPLITS)).tolist()
    notes.append(summary(plan.splitting.split or "", plan.splitting.fold, counts))

    if not counts[0]:
        notes.append("There are no training rows. To analyse the table, add --split random.")

    shown = [*plan.dataset.shown_fields(rows.fields, label), *groups]
    columns = {"id": rows.ids, "split": take(from_list(SPLITS), parts)}
    columns |= {"source_label" if name == "label" else name: rows.fields[name] for name in shown}
    if clashes := features.keys() & {*columns, "label"}:
        raise FeatmillError(f"A feature may not be named {listed(sorted(clashes))}: a field is.")
    if len(features) > limits.COLUMNS:
        raise FeatmillError(f"{len(features):,} features are past the limit of {limits.COLUMNS:,}.")
    columns |= features | ({"label": rows.fields[label]} if label else {})
    recipe = plan.recipe() | {"label": label or "none"}
    metadata = info | {
        "recipe": recipe,
        "kind": plan.dataset.kind,
        "about": plan.dataset.about(),
        "features": list(features),
        "fitted": fitted,
        "groups": groups,
        "duplicates": identical,
        "removed": removed,
    }
    if fingerprints := plan.own_code():
        metadata["own_code"] = {"fingerprints": fingerprints, "under": environment_digest()}
    return Assembled(tablefile.encode(columns, metadata), recipe, len(rows), list(features))


def _leaks(
    rows: Rows, parts: np.ndarray, identical: list[list[int]], groups: list[str]
) -> list[str]:
    """What a split that we did not draw has on both sides."""
    found = []
    if across := crossing(identical, parts):
        example = " = ".join(take(rows.ids, np.array(across[0][:3])).to_pylist())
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


def _parts(plan: Plan, label: str | None, rows: Rows, identical: list[list[int]]) -> np.ndarray:
    """Each row's place in SPLITS."""
    splitting = plan.splitting
    if splitting.split == "none":
        return np.zeros(len(rows), np.int64)
    if splitting.split == "source":
        return parts_of(rows.fields["split"])
    if splitting.fold is not None:
        return plan.dataset.official_split(rows.fields, label, splitting.fold)
    return splitting.draw(rows.fields, label, identical, len(rows))
