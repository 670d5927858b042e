"""Which field is the speaker, and which of its values are the same one."""

import re
import unicodedata
from collections.abc import Container, Iterable, Mapping
from typing import Any

_WORDS = ("speaker", "actor", "client", "subject", "participant", "patient")
_NAME = re.compile(rf"({'|'.join(_WORDS)})([-_ .]?id)?", re.IGNORECASE)


def speaker_fields(names: Iterable[str]) -> list[str]:
    """Those that are named as a speaker's is, the likeliest first."""
    found = {name: match for name in names if (match := _NAME.fullmatch(name))}
    return sorted(found, key=lambda name: (_WORDS.index(found[name][1].lower()), len(name)))


def one_spelling(value: Any) -> str:
    """The same for `Ann` and `ann`, for `01`, `1` and `1.0`, and for either way to store an é."""
    text = " ".join(unicodedata.normalize("NFKC", str(value)).casefold().split())
    return re.sub(r"(?<![\d.])0+(?=\d)|(?<=\d)\.0$", "", text)


def speaker_of(recipe: Mapping[str, Any], columns: Container[str]) -> str | None:
    """A table's field for the speaker. In format 1 it could only be `speaker`."""
    name = recipe.get("speaker", "speaker")
    return name if name in columns and name not in ("none", recipe["label"]) else None
