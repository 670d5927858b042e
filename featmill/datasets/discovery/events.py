"""--events: labelled spans of recordings, from a table or from Audacity's label files."""

import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple
from unicodedata import normalize

from featmill import limits
from featmill.arrow import Fields, from_list
from featmill.datasets.catalog import Catalog
from featmill.datasets.discovery.folders import typed
from featmill.datasets.discovery.joining import rows_of_files
from featmill.datasets.spans import Span
from featmill.errors import BadFile, FeatmillError, Problem, UnreadableFiles, itemised
from featmill.formats.tables.cells import Cells, header_names
from featmill.formats.tables.delimited import read_sheet
from featmill.formats.text import decode
from featmill.messages import listed
from featmill.options import field_named
from featmill.sources.source import Source
from featmill.splits.names import split_names

_NUMBER = r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d{1,3})?"
_LABEL_FILE = re.compile(rf"\s*{_NUMBER}[ \t]+{_NUMBER}\s")
_UNIT = r"(time)?(s|secs?|seconds)?"
_COLUMNS = {
    "start": f"(start|begin|onset){_UNIT}|timestart",
    "end": f"(end|stop|offset){_UNIT}|timeend",
}


class Listed(NamedTuple):
    """Spans as their files spell them."""

    places: list[str]
    names: list[str | None]  # of their recordings
    key: str  # what the names are called
    starts: list[str | None]
    ends: list[str | None]
    fields: Fields


def with_events(
    catalog: Catalog,
    source: Source,
    path: str,
    join: str | None,
    encoding: str | None,
    excluded: list[str],
) -> Catalog:
    """The decoder's hint for a recording holds its spans' times, and so no label is in its key."""
    files, folder = source.outside_below(path), path if os.path.isdir(path) else ""
    if not os.path.exists(path):
        raise FeatmillError(f"--events {path}: no such file or folder.")
    if folder or _is_label_file(source, path, encoding):
        found = _from_label_files(catalog, source, files, folder or os.path.dirname(path), encoding)
    else:
        found = _from_table(catalog, source, path, join, encoding)
    matches = rows_of_files(catalog, found.key, found.names)
    left_out = rows_of_files(Catalog.of(excluded, excluded), "", found.names) if excluded else []
    named = {row for rows in (*matches, *left_out) for row in rows}
    labels_given = (
        found.fields["label"].to_pylist() if "label" in found.fields else [1] * len(found.names)
    )
    spans, bad = {}, []
    for row, place in enumerate(found.places):
        if row in named and not (found.starts[row] or found.ends[row] or labels_given[row]):
            continue  # as DCASE lists a recording without events
        try:
            if row not in named:
                raise BadFile(f"{found.names[row] or 'it'} names no recording")
            spans[row] = Span(*_times(found.starts[row], found.ends[row]), row, place)
        except BadFile as error:
            bad.append(Problem(place, str(error)))
    labels = {
        file: own
        for file, rows in zip(catalog.paths, matches, strict=True)
        if (own := sorted(spans[row] for row in rows if row in spans))
    }
    if not labels:
        raise UnreadableFiles(
            f"--events {path} has no span of a recording such as {catalog.ids[0]}."
            + (f"\n{itemised(bad, 5, '--json')}" if bad else " Label files end in .txt."),
            bad,
        )
    fields = {n: column for n, column in catalog.fields.items() if n not in found.fields}
    if "label" in catalog.fields and "label" in found.fields:
        fields["file_label"] = catalog.fields["label"]
    return replace(
        catalog,
        fields=fields,
        classes=[*catalog.classes, "label"] if folder else catalog.classes,
        hints={file: json.dumps([span[:2] for span in own]) for file, own in labels.items()},
        labels=labels,
        part_fields=found.fields,
        bad_parts=bad,
    )


def _times(start: str | None, end: str | None) -> tuple[float, float]:
    first, last = _seconds(start, "start"), _seconds(end, "end")
    if first < 0:
        raise BadFile(f"it starts at {first:g} s, before its recording does")
    if last <= first:
        fault = "has no length" if last == first else f"ends before that, at {last:g} s"
        raise BadFile(f"it starts at {first:g} s and {fault}")
    if last > limits.RECORDING_SECONDS:
        raise BadFile(f"it ends at {last:g} s, past the end of any recording; times are in seconds")
    return first, last


def _seconds(text: str | None, which: str) -> float:
    """`61.5`, `61,5` or `1:01.5`."""
    *larger, last = (text or "").strip().split(":")
    is_clock = all(map(str.isdecimal, [*larger, last[:1]])) and len(larger) < 3
    if not re.fullmatch(_NUMBER, last) or (larger and not is_clock):
        raise BadFile(f"its {which}, {text!r}, is not a time" if text else f"it has no {which}")
    whole = sum(int(each) * 60**power for power, each in enumerate(reversed(larger), 1))
    return whole + float(last.replace(",", "."))


def _text_of(source: Source, path: str, encoding: str | None) -> str:
    try:
        return decode(source.read(path), encoding)[0]
    except BadFile as error:
        raise FeatmillError(f"--events {path}: {error}.") from None


def _is_label_file(source: Source, path: str, encoding: str | None) -> bool:
    is_text = path.lower().endswith(".txt")
    return is_text and bool(_LABEL_FILE.match(_text_of(source, path, encoding) + "\n"))


def _from_label_files(
    catalog: Catalog, source: Source, paths: Sequence[str], folder: str, encoding: str | None
) -> Listed:
    """A text file that is neither named as a recording nor holds labels is passed over."""
    files = [os.path.relpath(path, folder).replace(os.sep, "/") for path in paths]
    # Among the recordings, its place there tells a/0.txt from b/0.txt, even if only `a` is given.
    is_beside = (folder + os.sep).startswith(source.location + os.sep)
    beside = (
        os.path.relpath(folder, source.location).replace(os.sep, "/") + "/" if is_beside else ""
    )
    beside = beside if any(path.startswith(beside) for path in catalog.paths) else ""
    stems: list[str | None] = [beside + file[:-4] for file in files]
    named = {row for rows in rows_of_files(catalog, "the file", stems) for row in rows}
    found, labels = Listed([], [], "the file", [], [], {}), []
    for number, (path, file) in enumerate(zip(paths, files, strict=True)):
        try:
            text = _text_of(source, path, encoding)
        except FeatmillError:
            if number in named:
                raise
            continue
        if number not in named and not _LABEL_FILE.match(text + "\n"):
            continue
        for line_number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
            if line.strip() and not line.startswith("\\"):  # such a line holds frequencies
                start, end, label = [*line.strip().split(maxsplit=2), "", ""][:3]
                found.places.append(f"{file}, line {line_number}")
                found.names.append(stems[number])
                found.starts.append(start)
                found.ends.append(end)
                labels.append(normalize("NFC", label) or None)
    return found._replace(fields={"label": from_list(typed(labels))} if any(labels) else {})


def _from_table(
    catalog: Catalog, source: Source, path: str, join: str | None, encoding: str | None
) -> Listed:
    file = os.path.basename(path)
    try:
        sheet = read_sheet(data := source.read(path), encoding, "yes").whole()
        names = header_names(sheet)
        if (
            not _column("start", names)
            and len(names) == 4
            and _holds_times((sheet.header or [])[1:3])
        ):
            sheet = read_sheet(data, encoding, "no").whole()
            names = {"file": 0, "start": 1, "end": 2, "label": 3}
    except BadFile as error:
        raise FeatmillError(f"--events {path}: {error}.") from None
    cells, start, end = Cells([file], [sheet], [names]), *(_column(n, names) for n in _COLUMNS)
    others = [name for name in cells.names if name not in (start, end)]
    if not (start and end and others):
        raise FeatmillError(
            f"--events {path} needs the columns file, start and end, in seconds. It has "
            f"{listed(names)}."
        )
    key = field_named(join, others, "--join") if join else _naming_column(catalog, cells, others)
    fields = {}
    for name in others:
        column = cells.text(name) if name == "speaker" else cells.field(name)
        is_label = name == "event_label" and "label" not in others
        fields["label" if is_label else "source_id" if name == "id" else name] = column
    del fields["source_id" if key == "id" else key]
    places = [f"{file}, {sheet.unit} {line}" for line in sheet.lines]
    if "split" in fields:
        fields["split"] = from_list(split_names(fields["split"].to_pylist(), places))
    texts = [cells.text(name).to_pylist() for name in (key, start, end)]
    return Listed(places, texts[0], key, texts[1], texts[2], fields)


def _column(which: str, names: Sequence[str] | dict[str, int]) -> str | None:
    letters = {name: re.sub("[^a-z]", "", name.lower()) for name in names}
    fitting = [name for name in names if re.fullmatch(_COLUMNS[which], letters[name])]
    if which in fitting or not fitting[1:]:
        return which if which in fitting else next(iter(fitting), None)
    raise FeatmillError(
        f"--events: {listed(fitting)} could each be the {which}. Name one `{which}`."
    )


def _holds_times(cells: Sequence[str]) -> bool:
    return all(re.fullmatch(rf"(\d+:)*{_NUMBER}", cell.strip()) for cell in cells)


def _naming_column(catalog: Catalog, cells: Cells, names: list[str]) -> str:
    """One that is named so, or else the one with most cells that name a recording."""
    if called := [name for name in names if re.fullmatch(r"file_?(name|path)?|path", name)]:
        return called[0]

    def fit(name: str) -> int:
        with suppress(FeatmillError):
            return sum(map(len, rows_of_files(catalog, name, cells.text(name).to_pylist())))
        return 0

    return max([name for name in names if name != "label"] or names, key=fit)


def check_together(catalog: Catalog) -> None:
    """A split or a fold that is given for each event must keep each recording on one side."""
    for name in {"split", "fold"} & catalog.part_fields.keys():
        values = catalog.part_fields[name].to_pylist()
        for first, *others in catalog.labels.values():
            if other := next((s for s in others if values[s.row] != values[first.row]), None):
                raise FeatmillError(
                    f"{first.place} and {other.place} give one recording two values of {name}, "
                    f"which would leak. Correct that, or add --drop {name}."
                )
