"""The split of a table's rows: drawn, the source's own, or kept from an earlier table."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64

from featmill.arrow import Coded, Fields, codes, from_list, letters_of, offsets_of
from featmill.datasets.catalog import Catalog
from featmill.datasets.rows import Rows
from featmill.errors import FeatmillError, UsageError
from featmill.messages import counted, listed
from featmill.pipeline import settle
from featmill.pipeline.plan import Plan
from featmill.splits.assignment import assign
from featmill.splits.folds import split_by_fold
from featmill.splits.matching import Placed, matched
from featmill.splits.names import parts_of
from featmill.splits.units import group_codes, unit_keys, units_of
from featmill.tablefile.reader import TableFile

OUTLIER = "outlier"  # how the reason for removing one begins


class Split(NamedTuple):
    plan: Plan  # with the defaults that depend on the data
    label: str | None  # the label's field
    rows: Rows
    labels: Coded | None  # unless there are none, or they are a quantity
    keys: np.ndarray | None  # the rows' own, if the split was drawn or kept
    splits: np.ndarray  # each row's place in SPLITS
    duplicates: list[list[int]]
    is_guess: bool  # whether the speaker's field was only guessed from its name

    @property
    def is_cut(self) -> bool:
        """Whether the rows are windows or spans, of which each recording's stay together."""
        return self.rows.is_cut

    @property
    def groups(self) -> Fields:
        fields = self.rows.fields
        names = {*settle.groups_of(self.plan.splitting, fields), *(["file"] if self.is_cut else [])}
        return {name: fields[name] for name in sorted(names)}

    @property
    def classes(self) -> np.ndarray:
        """Each row's class as a number, or zeros if the label is none or a quantity."""
        return self.labels[0] if self.labels else np.zeros(len(self.rows), np.int64)

    def take(self, kept: np.ndarray) -> "Split":
        rows = self.rows.take(kept)
        return self._replace(
            rows=rows,
            labels=self.labels and codes(rows.fields[str(self.label)]),
            keys=None if self.keys is None else self.keys[kept],
            splits=self.splits[kept],
            duplicates=self.duplicates and rows.duplicates(),
        )

    def digest(self) -> str:
        """Of which rows are in which split."""
        ends, state = offsets_of(self.rows.ids), xxh3_64(self.splits.astype(np.uint8).data)
        state.update(np.diff(ends).data)
        state.update(letters_of(self.rows.ids)[ends[0] : ends[-1]].data)
        return state.hexdigest()


def split(plan: Plan, catalog: Catalog, rows: Rows) -> Split:
    asked, label = plan.splitting, plan.dataset.label_among(rows.fields)
    splitting = settle.splitting_of(plan, catalog, rows.fields, label)
    earlier = TableFile(Path(asked.keep_split)) if asked.keep_split else None
    if earlier is not None and splitting.is_drawn and not asked.fractions:
        fractions = earlier.info["recipe"]["fractions"] or splitting.fractions
        splitting = replace(splitting, fractions=tuple(fractions or ()))
    is_guess = not asked.speaker and splitting.speaker not in (
        "none",
        plan.dataset.defaults.speaker,
    )
    keys = rows.keys() if splitting.is_drawn or earlier is not None else None
    plan, splits = replace(plan, splitting=splitting), np.zeros(len(rows), np.int64)
    labels = codes(rows.fields[label]) if label and splitting.task == "classification" else None
    found = Split(plan, label, rows, labels, keys, splits, rows.duplicates(), is_guess)
    if label == "file" and found.is_cut:
        raise UsageError("--label file: a recording's rows stay together, so none could be tested.")
    kept = None if earlier is None else _kept(found, earlier)
    if splitting.is_drawn:
        return found._replace(splits=_drawn(found, kept, is_guess and not asked.split))
    if splitting.split == "source":
        splits = parts_of(rows.fields["split"])
    elif splitting.fold is not None and catalog.official_split:
        splits = catalog.official_split(rows.fields, label, splitting.fold)
    elif splitting.fold is not None:
        splits = split_by_fold(rows.fields["fold"], splitting.fold)
    return found._replace(splits=splits if kept is None else np.where(kept >= 0, kept, splits))


def _drawn(split: Split, kept: np.ndarray | None, by_guess: bool) -> np.ndarray:
    """A guess at the speaker that makes a useless split is no ground to go on."""
    splitting, groups, classes = split.plan.splitting, split.groups, split.classes
    assert splitting.fractions
    assert split.keys is not None
    units = units_of(np.arange(len(split.rows)), groups.values(), split.duplicates)
    found, parts = np.count_nonzero(np.bincount(units)), np.count_nonzero(splitting.fractions)
    if found < parts and kept is None:
        tied = " or ".join([*(f"one {name}" for name in groups), "identical content"])
        advice = "Use --split none" + (" or --split random" if splitting.split == "speaker" else "")
        if by_guess:
            advice += f". If {splitting.speaker} is not the speaker, say --speaker FIELD"
            advice += " or --speaker none"
        raise FeatmillError(
            f"Too few units for {parts} parts: {counted(len(units), 'row')} in "
            f"{counted(int(found), 'unit')}, since rows of {tied} stay together. {advice}."
        )
    # A recording's own key, unlike its name, survives renaming.
    named = [column for name, column in groups.items() if name != "file" or not split.is_cut]
    own = split.keys - split.rows.parts.astype(np.uint64) if split.is_cut else split.keys
    keys = unit_keys(units, own, named)
    splits = assign(units, keys, classes, splitting.fractions, splitting.seed, kept)
    unseen = np.setdiff1d(classes, classes[splits == 0]) if by_guess and kept is None else ()
    if len(unseen) and split.labels:
        names = split.labels[1]
        raise FeatmillError(
            f"Keeping the rows of each {splitting.speaker} together leaves no training row of the "
            f"class {listed(names[number] for number in unseen)}. Say which field is the speaker, "
            "with --speaker FIELD, or that none is, with --speaker none."
        )
    return splits


def _kept(split: Split, table: TableFile) -> np.ndarray:
    """The split in which the table has each row, or else its speaker or group; -1 if it is new."""
    earlier = Placed.of(table)
    places = matched(split.rows.ids, split.keys, earlier)
    _check_same_rows(split, table, places)
    kept = np.where(places < 0, -1, earlier.splits[places])
    if gone := [row["id"] for row in table.info["removed"] if row["reason"].startswith(OUTLIER)]:
        outliers = Placed(from_list(gone), None, np.zeros(len(gone), np.int64))
        kept[(kept < 0) & (matched(split.rows.ids, None, outliers) >= 0)] = 0
    for name, column in split.groups.items():
        if name in table.names and name not in table.info["features"]:
            numbers, values = group_codes(table.column(name))
            first = np.full(len(values) + 1, 2)
            np.minimum.at(first, numbers, earlier.splits)
            known = dict(zip(values, first.tolist(), strict=False))
            numbers, values = group_codes(column)
            theirs = np.array([*(known.get(value, -1) for value in values), -1])
            kept = np.where(kept < 0, theirs[numbers], kept)
    if (kept < 0).all():
        raise FeatmillError(
            f"--keep-split: {table.path} has none of these rows. Its ids are like "
            f"{earlier.ids[0].as_py()}, and these like {split.rows.ids[0].as_py()}."
        )
    return kept


def _check_same_rows(split: Split, table: TableFile, places: np.ndarray) -> None:
    """Rows of a CSV that gained a column go by their lines, unless it was also sorted."""
    is_comparable = split.label and split.label == table.info["recipe"]["label"]
    if table.info["kind"] != "table" or not is_comparable or (places < 0).all():
        return
    old, new = codes(table.column("label"))[0][places[places >= 0]], split.classes[places >= 0]
    pairs, sizes = np.unique(old * (new.max() + 1) + new, return_counts=True)
    agreeing = np.zeros(old.max() + 1, np.int64)  # a class may have been renamed
    np.maximum.at(agreeing, pairs // (new.max() + 1), sizes)
    if (unlike := len(old) - agreeing.sum()) > len(old) / 5:
        raise FeatmillError(
            f"--keep-split: {unlike:,} of {counted(len(old), 'row')} have another label in "
            f"{table.path}, so they cannot be the same rows. Put them back in their old order."
        )
