"""What featmill says while it works. All of it goes to standard error."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice

from featmill.spelling import as_typed

_quiet = ContextVar("quiet", default=False)
# With those that break or reverse a line, and those that no encoding holds.
_CONTROLS = "\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff"


@contextmanager
def quietly(quiet: bool = True) -> Iterator[None]:
    """Say nothing, and show no progress. Errors are raised, not said, so they still show."""
    token = _quiet.set(quiet or _quiet.get())
    try:
        yield
    finally:
        _quiet.reset(token)


def is_quiet() -> bool:
    return _quiet.get()


def say(message: str) -> None:
    if not _quiet.get():
        print(printable(as_typed(message)), file=sys.stderr, flush=True)


def printable(text: str) -> str:
    """Lines in which no character can steer a terminal."""
    return re.sub(f"[{_CONTROLS}]", _escaped, text)


def in_one_line(name: object) -> str:
    """A user's name or value, within one line."""
    text = str(name)
    return text if text.isprintable() else re.sub(f"[\t\n{_CONTROLS}]", _escaped, text)


def _escaped(character: re.Match[str]) -> str:
    return ascii(character[0])[1:-1]


def counted(number: int, noun: str, plural: str = "") -> str:
    """`1 file`, `30,000 files`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listed(names: Iterable[object], most: int = 8) -> str:
    """`a, b, c and 4 more`."""
    words = list(names)
    more = f" and {len(words) - most:,} more" if len(words) > most else ""
    return ", ".join(map(in_one_line, words[:most])) + more


def suggestion(typed: object, names: Iterable[str]) -> str:
    """` Did you mean knn?`, if any of the names is close."""
    from difflib import get_close_matches

    lowered = {name.lower(): name for name in names}
    close = get_close_matches(str(typed).lower(), lowered, 1, 0.65)
    return f" Did you mean {in_one_line(lowered[close[0]])}?" if close else ""


def similar_file(path: str | os.PathLike[str]) -> str:
    """The same for a path that does not exist, among the names beside it."""
    folder, name = os.path.split(path)
    try:
        with os.scandir(folder or ".") as entries:
            return suggestion(name, [entry.name for entry in islice(entries, 2000)])
    except (OSError, ValueError):
        return ""


def sized(size: float) -> str:
    """`1.9 GB`."""
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= scale:
            return f"{size / scale:,.1f} {unit}"
    return f"{size:.0f} B"


@contextmanager
def progress(total: int, unit: str) -> Iterator[Callable[[int], object]]:
    """A function that advances a bar, which shows on a terminal and in a notebook."""
    if not total or _quiet.get() or not (sys.stderr.isatty() or "ipykernel" in sys.modules):
        yield lambda done: None
        return
    from tqdm import tqdm

    with tqdm(total=total, unit=unit, leave=False) as bar:
        yield bar.update


def inert(text: str) -> str:
    """Text for a CSV cell, which a spreadsheet will not take for a formula. A number is none."""
    risky = text.startswith(("=", "+", "-", "@", "\t", "\r", "\n"))
    return "'" + text if risky and not re.fullmatch(r"[+-]\d+(\.\d+)?", text) else text


def for_shell(*words: str) -> str:
    """Words as one types them in this system's shell."""
    if sys.platform != "win32":
        import shlex

        return shlex.join(words)
    return " ".join(map(_for_windows, words))


def _for_windows(word: str) -> str:
    """Double quotes serve both cmd and PowerShell, unless one would expand what is in them."""
    if re.fullmatch(r"[\w+=:./\\-]+", word):
        return word
    if word and not re.search(r'[$`%!"\u201c-\u201e]|\\$', word):
        return f'"{word}"'
    return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"
