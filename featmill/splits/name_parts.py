"""A part of the files' names that recurs across splits, as a voice's or an original's name does."""

import posixpath
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

_SEPARATORS = "_-. "
_MOST_PARTS = 10
_NEARLY_ALL = 0.95  # of the names, which must have the part
_RECURRING = 0.1  # of the rows, whose part must be in another split too
_EVIDENT = 0.3  # how much more often than by chance a row's nearest neighbour shares the part


class Part(NamedTuple):
    pattern: str  # of a name, with `{}` for the part
    values: list[str]
    numbers: np.ndarray  # equal where the values are
    is_last: bool
    has_letters: bool


def recurring_part(
    ids: list[str], classes: np.ndarray, splits: np.ndarray, features: Callable[[], np.ndarray]
) -> Part | None:
    """The one whose rows are most alike, or else the one that looks least like a counter."""
    stems = [posixpath.splitext(posixpath.basename(name))[0] for name in ids]
    parts = [part for part in _parts(stems) if _recurs(part, classes, splits)]
    if not parts:
        return None
    asked, nearest = _neighbours(features())
    evidence = [
        np.mean(part.numbers[asked] == part.numbers[nearest]) - _chance(part.numbers, classes)
        for part in parts
    ]
    if max(evidence) > _EVIDENT:
        return parts[int(np.argmax(np.round(evidence, 2)))]
    likely = [part for part in parts if part.has_letters or not _may_count(part, classes)]
    return max(likely, key=lambda p: (not p.is_last, p.has_letters, p.numbers.max()), default=None)


def pattern_for(part: Part, field: str, ids: list[str], labels: list[str] | None) -> str:
    """With the class folder, if there is one at the same depth in every path."""
    name = part.pattern.format(f"{{{field}}}")
    folders = [each.casefold().split("/")[-2::-1] for each in ids]
    for depth in range(min(map(len, folders)) if labels else 0):
        if all(
            own[depth] == label.casefold() for own, label in zip(folders, labels or (), strict=True)
        ):
            return "{label}/" + "*/" * depth + name
    return name


def _parts(stems: list[str]) -> Iterator[Part]:
    for separator in _SEPARATORS:
        names = [stem.split(separator) for stem in stems]
        lengths = np.array(list(map(len, names)))
        bare = {name[0] for name in names if len(name) == 1}
        first, last = (sum(name[end] in bare for name in names) for end in (0, -1))
        if last > first:  # copies such as flip_12 of an original 12
            yield _part(f"[*{separator}]{{}}", [name[-1] for name in names], is_last=False)
            continue
        for place in range(min(lengths.max(), _MOST_PARTS) if lengths.max() > 1 else 0):
            if np.mean(lengths > place) < _NEARLY_ALL:
                break
            followed = lengths > place + 1
            rest = f"{separator}*" if followed.all() or separator == "." else f"[{separator}*]"
            is_last = not followed.any()
            rest = "" if is_last and separator != "." else rest
            values = [name[place] if place < len(name) else "" for name in names]
            yield _part(f"*{separator}" * place + "{}" + rest, values, is_last)


def _part(pattern: str, values: list[str], is_last: bool) -> Part:
    lettered = sum(bool(re.search(r"[^\W\d]", value)) for value in set(values))
    numbers = np.unique(values, return_inverse=True)[1]
    return Part(pattern, values, numbers, is_last, 2 * lettered > len(set(values)))


def _pairs(part: Part, classes: np.ndarray) -> int:
    return len(np.unique(part.numbers * (classes.max() + 1) + classes))


def _may_count(part: Part, classes: np.ndarray) -> bool:
    """A counter ends the name, or each class has each of its values once."""
    return part.is_last or _pairs(part, classes) == len(classes)


def _recurs(part: Part, classes: np.ndarray, splits: np.ndarray) -> bool:
    """Not if it only repeats the class."""
    count = part.numbers.max() + 1
    if count < 3 or _pairs(part, classes) == len(np.unique(classes)):
        return False
    seen = np.zeros((count, splits.max() + 1), bool)
    seen[part.numbers, splits] = True
    return bool(np.mean((seen.sum(axis=1) > 1)[part.numbers]) >= _RECURRING)


def _chance(numbers: np.ndarray, classes: np.ndarray) -> float:
    """That another row of a row's class shares its part."""
    _, pairs, sharing = np.unique(numbers * (classes.max() + 1) + classes, False, True, True)
    return float(np.mean((sharing[pairs] - 1) / np.maximum(np.bincount(classes)[classes] - 1, 1)))


def _neighbours(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Some rows, and the nearest other row to each."""
    features = features - features.mean(axis=0)
    spreads = features.std(axis=0)
    features /= np.maximum(spreads, spreads.mean() / 10) + 1e-300
    asked = np.arange(0, len(features), len(features) // 300 + 1)
    distances = (features**2).sum(axis=1) - 2 * features[asked] @ features.T
    distances[np.arange(len(asked)), asked] = np.inf
    return asked, distances.argmin(axis=1)
