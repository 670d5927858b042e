"""The defaults that depend on the data: the label and its task, the speaker, and the split."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from featmill.arrow import Fields, is_numeric, to_numpy
from featmill.datasets.catalog import Catalog
from featmill.errors import FeatmillError, UsageError
from featmill.messages import listed
from featmill.options import field_named
from featmill.pipeline.plan import Plan
from featmill.splits.folds import numbered_folds
from featmill.splits.speakers import speaker_fields
from featmill.splits.splitting import USUAL_FRACTIONS, Splitting, too_many_for_classes


def task_of(plan: Plan, catalog: Catalog, fields: Fields, label: str | None) -> str | None:
    """Decide it on all the rows, since a subset has more values for its size."""
    asked = plan.splitting.task
    if asked and not label:
        raise UsageError("--task applies only to a table with a label. Name one with --label.")
    if asked == "regression" and label and not is_numeric(fields[label]):
        raise UsageError(f"--task regression needs a label of numbers, and {label} holds text.")
    if asked or not label:
        return asked
    if (
        not is_numeric(column := fields[label])
        or label in catalog.classes
        or speaker_fields([label])
    ):
        return "classification"
    values = len(column.drop_null().unique())
    is_quantity = too_many_for_classes(values, len(column) - column.null_count)
    return "regression" if is_quantity else "classification"


def splitting_of(plan: Plan, catalog: Catalog, fields: Fields, label: str | None) -> Splitting:
    """The plan's, with every default filled in for rows that have these fields."""
    asked = plan.splitting
    speaker = _speaker(asked, fields, label)
    split = asked.split or ("official" if asked.fold is not None else plan.dataset.defaults.split)
    split = split or ("source" if "split" in fields else None)
    may_fold = split in (None, "official") and label != "fold" and _has_folds(fields)
    folds = numbered_folds(fields["fold"])[1] if may_fold else []
    split = split or ("official" if folds[1:] else "speaker" if speaker else "random")
    _check(
        replace(asked, split=split), speaker, label, fields, bool(folds or catalog.official_split)
    )
    groups = [field_named(name, fields, "--group") for name in asked.group]
    if label in groups:
        raise UsageError(f"--group {label} is the label: no class could be in two splits.")
    first_fold = folds[0] if folds and not catalog.official_split else 0
    return replace(
        asked,
        split=split,
        speaker=speaker or "none",
        group=tuple(sorted(set(groups))),
        fractions=(asked.fractions or USUAL_FRACTIONS) if split in ("speaker", "random") else None,
        fold=(first_fold if asked.fold is None else asked.fold) if split == "official" else None,
    )


def groups_of(splitting: Splitting, fields: Fields) -> list[str]:
    """The fields whose values stay together, in a settled split and in cross-validation."""
    groups = set(splitting.group)
    if splitting.speaker_field and splitting.split != "random":
        groups.add(splitting.speaker_field)
    if splitting.split == "official" and "fold" in fields and numbered_folds(fields["fold"])[1][2:]:
        groups.add("fold")  # of two, the one that trains must be divided to choose k
    return sorted(groups)


def usable(
    splitting: Splitting, catalog: Catalog, fields: Fields, label: str | None, count: int
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The rows that can be in the table, and for each reason those that cannot."""
    needed = [label, {"source": "split", "official": "fold"}.get(splitting.split or "")]
    unusable = {
        f"no {name}": to_numpy(fields[name].is_null())
        for name in needed
        if name in fields and fields[name].null_count
    }
    if splitting.fold is not None and catalog.official_split:
        splits = catalog.official_split(fields, label, splitting.fold)
        unusable["in none of the official folds"] = splits < 0
    left = np.ones(count, bool)
    for reason, rows in unusable.items():
        unusable[reason], left = np.flatnonzero(rows & left), left & ~rows
    if not left.any():
        raise FeatmillError(f"No row is left: {listed(unusable) or 'the data has none'}.")
    return np.flatnonzero(left), unusable


def _has_folds(fields: Fields) -> bool:
    """Fractions under that name are a fold change."""
    return "fold" in fields and not pa.types.is_floating(fields["fold"].type)


def _speaker(asked: Splitting, fields: Fields, label: str | None) -> str | None:
    if asked.speaker is None:
        return next((name for name in speaker_fields(fields) if name != label), None)
    speaker = asked.speaker_field and field_named(asked.speaker, fields, "--speaker")
    if speaker and speaker == label:
        raise UsageError(f"--speaker {label} is the label: no class could be in two splits.")
    return speaker


def _check(
    splitting: Splitting, speaker: str | None, label: str | None, fields: Fields, has_folds: bool
) -> None:
    split = splitting.split
    if splitting.fractions and not splitting.is_drawn:
        raise UsageError(f"--fractions does not apply: the split is `{split}`. Add --split random.")
    if splitting.fold is not None and split != "official":
        raise UsageError("--fold applies only to --split official.")
    if split == "source" and "split" not in fields:
        raise UsageError("The source has no split of its own. Use --split random.")
    if split == "official" and not has_folds:
        raise UsageError(
            "The source has no official folds, nor a field `fold`. Use --split random."
        )
    by_speaker = split == "speaker" or (split == "official" and "fold" not in fields)
    if by_speaker and not speaker:
        why = (
            "the label is the speaker" if speaker_fields([label or ""]) else "there are no speakers"
        )
        raise UsageError(
            f"--split {split} does not apply: {why}. Use --split random, or --speaker."
        )
