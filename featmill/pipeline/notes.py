"""What a build says of a table: what it took the data for, its caveats, and the rows that moved."""

import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from featmill.arrow import Coded, is_numeric, take
from featmill.blocks.step import is_ours
from featmill.cache.records import recent_builds
from featmill.datasets.catalog import Catalog
from featmill.errors import FeatmillError
from featmill.frames import with_means
from featmill.messages import counted, for_shell, listed
from featmill.pipeline.divide import Split
from featmill.pipeline.recipes import differences
from featmill.splits.caveats import Sides, caveats_of
from featmill.splits.matching import Placed, matched, moved
from featmill.splits.name_parts import pattern_for, recurring_part
from featmill.splits.names import SPLITS
from featmill.splits.speakers import speaker_fields
from featmill.splits.splitting import summary
from featmill.tablefile.reader import TableFile
from featmill.transforms.features import Features

_STRETCHES, _STRETCH_ROWS, _MOST_COLUMNS = 6, 400, 256  # that the names are judged on
_LARGE_CLASS = 8  # rows


def taken_for(split: Split, recipe: Mapping[str, Any]) -> list[str]:
    """The speaker, the task and the split."""
    splitting, label, notes = split.plan.splitting, split.label, []
    if split.is_guess and splitting.speaker in split.groups:
        notes.append(
            f"The field {splitting.speaker} is taken for the speaker, so each one's rows stay "
            "together. --speaker FIELD or --speaker none says otherwise."
        )
    if label and not is_numeric(column := split.rows.fields[label]):
        notes += _lookalikes(column.unique().to_pylist())
    elif label and splitting.task == "regression":
        notes.append(f"Task: regression, of the number in {label}. --task chooses the other.")
    elif split.labels and (
        split.plan.dataset.kind == "table" or label != split.plan.dataset.defaults.label
    ):
        values = counted(len(split.labels[1]), "class", "classes")
        notes.append(
            f"Task: classification, into the {values} of {label}. --task chooses the other."
        )
    if split.labels:
        notes += _tiny_classes(split.labels)
    counts = np.bincount(split.splits, minlength=len(SPLITS)).tolist()
    notes.append(summary(recipe, counts))
    if not counts[0]:
        notes.append("There are no training rows. To analyse the table, add --split random.")
    return notes


def caveats(split: Split) -> list[str]:
    rows, splitting = split.rows, split.plan.splitting
    speaker = splitting.speaker_field
    passed_over = [name for name in speaker_fields(rows.fields) if name != split.label][:1]
    groups = {name: rows.fields[name] for name in ([speaker] if speaker else passed_over)}
    groups |= split.groups
    sides = Sides(rows.ids, split.splits, split.duplicates, groups, speaker, split.labels)
    return caveats_of(sides)


def unknown_speakers(
    split: Split, features: Features, catalog: Catalog
) -> tuple[list[str], list[str]]:
    """Notes and caveats on files of which nothing tells which belong together."""
    dataset, splitting, rows = split.plan.dataset, split.plan.splitting, split.rows
    is_known = len(split.groups) > split.is_cut or splitting.speaker_field
    if is_known or speaker_fields(rows.fields) or not (catalog.whole_files or split.is_cut):
        return [], []
    firsts = np.flatnonzero(np.diff(rows.files, prepend=-1))  # a row of each file
    starts = np.linspace(0, max(len(firsts) - _STRETCH_ROWS, 0), _STRETCHES).astype(int)
    some = firsts[np.unique((starts[:, None] + np.arange(_STRETCH_ROWS)).clip(max=len(firsts) - 1))]
    ids, classes = take(catalog.ids, rows.files[some]).to_pylist(), split.classes[some]
    splits = split.splits[some] if split.splits.any() else some % 2  # as folds will divide them

    def numbers() -> np.ndarray:
        step = len(features.names) // _MOST_COLUMNS + 1
        chunks = (list(chunk.values())[::step] for chunk in features.in_chunks(some))
        return np.vstack(list(map(with_means, chunks)), dtype=np.float64)

    noun = "speaker" if dataset.kind == "audio" else "subject"
    start = f"The {noun}s are not known, so one may be in more than one split"
    if not (part := recurring_part(ids, classes, splits, numbers)):
        way_on = "If a field or a part of the names says who it is, use --speaker or --pattern."
        return [f"{start}. {way_on}"] if dataset.kind == "audio" else [], []
    if getattr(dataset, "pattern", None) or not is_ours(type(dataset)):
        way_on = f"make that part the field {{{noun}}}"
    else:
        labels = split.label and list(map(str, take(rows.fields[split.label], some).to_pylist()))
        way_on = f"add --pattern {for_shell(pattern_for(part, noun, ids, labels or None))}"
    values = listed([value for value, _ in Counter(part.values).most_common(3)])
    return [], [
        f"{start}, and a part of the names does recur there ({values}). If it names a {noun} or "
        f"an original, the scores are too high. To keep its files together, {way_on}"
    ]


def earlier_table(path: Path, recipe: Mapping[str, Any], source: str) -> Placed | None:
    """The table that this one replaces, or the last of its recipe and source by another name."""
    paths = [path]
    if not path.exists():
        builds = [each for each in recent_builds(path.parent.parent) if each["source"] == source]
        paths = [path.with_name(b["table"]) for b in builds if not differences(b["recipe"], recipe)]
    for each in paths[:1]:
        with suppress(FeatmillError):
            return Placed.of(TableFile(each))
    return None


def movement(split: Split, earlier: Placed) -> str | None:
    """How the rows differ from those of the last build, if they do."""
    places = matched(split.rows.ids, split.keys, earlier)
    rows, same = moved(places, split.splits, earlier), int(np.count_nonzero(places >= 0))
    added, removed = len(places) - same, len(earlier.ids) - same
    if not (len(rows) or added or removed):
        return None
    words = f"Since the last build: {counted(added, 'row')} added, {removed:,} removed, "
    words += f"{len(rows):,} moved to another split"
    if not len(rows):
        return f"{words}."
    return f"{words} ({listed(split.rows.named(rows), 3)}). --keep-split TABLE moves none."


def _lookalikes(labels: list[Any]) -> list[str]:
    """`a` and `A` may be two letters or one class typed twice, so they are kept and named."""
    plain = {
        str(label): re.sub(r"[\s_]|(?<!\d)[-.,;:!?]|[.,;:!?]$", "", str(label)) for label in labels
    }
    notes = []
    for how, fold in (("case", str.casefold), ("a stop or a space", lambda n: plain[n].casefold())):
        forms: dict[str, set[str]] = {}
        for name in plain:
            forms.setdefault(fold(name), set()).add(name if how == "case" else name.casefold())
        if alike := sorted(name for name in plain if fold(name) and len(forms[fold(name)]) > 1):
            names = listed(name if how == "case" else repr(name) for name in alike)
            notes.append(f"These labels differ only in {how}, and stay apart: {names}.")
    return notes


def _tiny_classes(labels: Coded) -> list[str]:
    """Beside large classes, one of a row or two is often a slip of the hand."""
    numbers, names = labels
    sizes = np.bincount(numbers, minlength=len(names))
    typical = np.median(sizes[numbers]) if sizes.min() <= 2 else 0
    if typical < _LARGE_CLASS:
        return []
    tiny = [f"{names[n]} ({sizes[n]})" for n in np.flatnonzero(sizes <= 2)]
    return [
        f"Classes of only one or two rows, beside others of {sizes.max():,}: {listed(tiny)}. "
        "If they are slips, correct them."
    ]
