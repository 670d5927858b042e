"""Which text files among pictures are images themselves, and which only describe the pictures."""

import posixpath
import re
from collections import Counter, defaultdict

from featmill.formats.images.grids import is_numbers
from featmill.sources.source import Source

_FOLDER = re.compile(r"label|annot|box|ground_?truth|(?<![a-z])gt(?![a-z])", re.IGNORECASE)
_SAMPLES = 3  # of a folder's text files, which are taken to be of one kind
_HEAD_BYTES = 1 << 18
_LEAST_SIDE = 9  # a box's line has up to eight numbers


def without_annotations(paths: list[str], source: Source, suffixes: tuple[str, ...]) -> list[str]:
    """Of the text files, which have these suffixes, only those that may be images are left."""
    texts: defaultdict[str, list[str]] = defaultdict(list)
    for path in paths:
        if path.lower().endswith(suffixes):
            texts[posixpath.dirname(path)].append(path)
    if not texts:
        return paths
    pictures = {path for path in paths if not path.lower().endswith(suffixes)}
    counts = Counter(map(posixpath.dirname, pictures))
    described = pictures | set(map(_stem, pictures))  # by a.txt, or by a.png.txt
    names = set(map(posixpath.basename, described))
    depth = Counter(path.count("/") for path in paths).most_common(1)[0][0]
    kept = set(pictures)
    for folder, own in texts.items():
        if own[0].count("/") < depth:  # it lies above the images
            continue
        own = [path for path in own if described.isdisjoint(_namesakes(path))]
        if len(own) <= counts[folder]:
            kept.update(path for path in own if _is_square(_shape(source, path)))
        elif not pictures or _are_grids(source, own, names):
            kept.update(own)
    return [path for path in paths if path in kept]


def _are_grids(source: Source, paths: list[str], pictures: set[str]) -> bool:
    """Annotations are named as their pictures, and their folder says what they are.

    With just one of those signs, files are grids if they are too large to be boxes.
    """
    namesakes = sum(posixpath.basename(_stem(path)) in pictures for path in paths)
    signs = [2 * namesakes >= len(paths), _FOLDER.search(posixpath.dirname(paths[0]))]
    if all(signs):
        return False
    shapes = [shape for path in paths[:_SAMPLES] if (shape := _shape(source, path))]
    return any(min(shape) >= _LEAST_SIDE or not any(signs) for shape in shapes)


def _is_square(shape: tuple[int, int] | None) -> bool:
    return shape is not None and shape[0] == shape[1] >= _LEAST_SIDE


def _shape(source: Source, path: str) -> tuple[int, int] | None:
    """Its lines and the most numbers in one, or None if it is not numbers."""
    if not is_numbers(text := source.head(path, _HEAD_BYTES) or b""):
        return None
    lengths = [len(line.split()) for line in re.sub(rb"[,;|]", b" ", text).splitlines()]
    return len(lengths) - lengths.count(0), max(lengths)


def _namesakes(path: str) -> tuple[str, str]:
    """`a_box` and `a`, for `a_box.txt`."""
    return _stem(path), re.sub(r"[-_. ][A-Za-z]+$", "", _stem(path))


def _stem(path: str) -> str:
    return posixpath.splitext(path)[0]
