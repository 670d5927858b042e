"""audioMNIST_meta.txt: JSON of each speaker's fields, with the flaws that it was published with."""

import json
from collections.abc import Callable
from datetime import datetime
from typing import Any

import pyarrow as pa

from featmill.arrow import Fields, codes, from_list, take
from featmill.errors import BadFile, Problem
from featmill.formats.text import decode
from featmill.options import plain_name


def speaker_fields(data: bytes, speakers: pa.Array) -> tuple[Fields, list[Problem]]:
    """A column for each field, with a row for each of `speakers`, and what had to be left null."""
    try:
        entries = json.loads(decode(data)[0])
    except json.JSONDecodeError as error:
        raise BadFile(
            f"line {error.lineno}, column {error.colno}: not JSON ({error.msg})"
        ) from None
    except (ValueError, RecursionError):
        raise BadFile("not JSON that can be read") from None
    if not isinstance(entries, dict) or not all(isinstance(e, dict) for e in entries.values()):
        raise BadFile('not the expected JSON, such as {"01": {"gender": "male"}}')
    entries = {
        _same_speaker(speaker): {plain_name(name): value for name, value in entry.items()}
        for speaker, entry in entries.items()
    }
    names = sorted(
        {name for entry in entries.values() for name in entry} - {"id", "split", "label"}
    )
    numbers, present = codes(speakers)
    values: dict[str, list[Any]] = {name: [] for name in names}
    gaps = []
    for speaker in present:
        if (entry := entries.get(_same_speaker(speaker))) is None:
            gaps.append(Problem(f"speaker {speaker}", "not in the metadata; its fields are null"))
        for name in names:
            given = (entry or {}).get(name)
            text = "" if given is None else " ".join(str(given).lower().split())
            try:
                values[name].append(_READERS.get(name, str)(text) if text else None)
            except ValueError:
                values[name].append(None)
                gaps.append(Problem(f"speaker {speaker}", f"impossible {name} {text}; it is null"))
            if entry is not None and not text:
                gaps.append(Problem(f"speaker {speaker}", f"no {name}; it is null"))
    return {name: take(from_list(column), numbers) for name, column in values.items()}, gaps


def _same_speaker(name: str) -> str:
    return name.strip().lower().lstrip("0")


def _age(text: str) -> int:
    if not 0 < float(text) <= 120:
        raise ValueError(text)
    return int(float(text))


def _moment(text: str) -> datetime:
    try:
        return datetime.strptime(text, "%y-%m-%d-%H-%M-%S")
    except ValueError:
        return datetime.fromisoformat(text.upper()).replace(tzinfo=None)


_READERS: dict[str, Callable[[str], Any]] = {"age": _age, "recordingdate": _moment}
