"""A table's features as arrays: whole, or in shuffled batches."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from featmill.errors import FeatmillError, UsageError
from featmill.frames import EQUAL_LENGTHS, Frames, Shapes, differ_in_length, side_by_side
from featmill.messages import listed
from featmill.parallel import in_order
from featmill.tablefile.reader import TableFile

LOAD_BYTES = 256 << 20  # of the rows that are shuffled together
_LEAST_STRETCHES, _MOST_VISITS = 32, 4  # of the table in one load; and to one row group


def chosen(table: TableFile, feature: str | None) -> Shapes:
    """All the features, or the one that is named."""
    if feature is None:
        return table.shapes
    if feature not in table.shapes:
        raise UsageError(f"There is no feature {feature!r}. There are: {listed(table.shapes)}.")
    return {feature: table.shapes[feature]}


def row_shape(table: TableFile, shapes: Shapes) -> tuple[int, ...]:
    """A lone column of frames keeps its shape. Several features lie side by side, flattened."""
    if differ_in_length(shapes):
        raise FeatmillError(
            f"The rows of {table.path} differ in length. {EQUAL_LENGTHS} Or take them as they are, "
            "from `frames`."
        )
    first, *others = shapes.values()
    return first if first and not others else (sum(map(math.prod, shapes.values())),)


def whole(table: TableFile, shapes: Shapes, rows: np.ndarray | None) -> np.ndarray:
    shape, dtype = row_shape(table, shapes), "f4" if any(table.shapes.values()) else "f8"
    return table.matrix(rows, dtype, list(shapes)).reshape(-1, *shape)


def of_new_rows(table: TableFile, columns: Sequence[Any]) -> Any:
    """As `whole` gives them, or as a list of frames if their lengths differ."""
    if not any(table.shapes.values()):
        return side_by_side(columns)
    uneven = any(np.ptp(each.lengths) for each in columns if isinstance(each, Frames))
    if len(columns) == 1:
        return list(columns[0]) if uneven else columns[0].stacked()
    if uneven:
        raise FeatmillError(f"The files differ in length. {EQUAL_LENGTHS}")
    return side_by_side(columns, "f4")


def batches(
    table: TableFile, shapes: Shapes, rows: np.ndarray, size: int, seed: int | None
) -> Iterator[tuple[np.ndarray | list[np.ndarray], np.ndarray]]:
    """The rows' features and their positions. Without a seed, they come in the table's order."""
    first, *others = shapes.values()
    is_uneven = not others and differ_in_length(shapes)
    shape = () if is_uneven else row_shape(table, shapes)
    random = None if seed is None else np.random.default_rng(seed)

    def read(own: np.ndarray) -> list[np.ndarray]:
        (columns,) = table.chunks(list(shapes), own)
        return list(columns[0] if first and not others else side_by_side(columns, "f4"))

    def batch(cells: list[Any], places: np.ndarray) -> tuple[Any, np.ndarray]:
        if is_uneven:
            return [cell.copy() for cell in cells], places
        return np.concatenate(cells).reshape(-1, *shape), places

    cells: list[np.ndarray] = []
    places = np.zeros(0, np.int64)
    for load in _loads(table, shapes, rows, random):
        cells = [cell.copy() for cell in cells]  # those left over must not hold the last load
        cells += [cell for some in in_order(read, load) for cell in some]
        places = np.concatenate([places, *load])
        order = np.arange(len(cells)) if random is None else random.permutation(len(cells))
        even = len(order) - len(order) % size
        for own in order[:even].reshape(-1, size):
            yield batch([cells[place] for place in own.tolist()], places[own])
        cells, places = [cells[place] for place in order[even:]], places[order[even:]]
    if cells:
        yield batch(cells, places)


def _loads(
    table: TableFile, shapes: Shapes, rows: np.ndarray, random: np.random.Generator | None
) -> list[list[np.ndarray]]:
    """The rows to hold at once, as pieces of row groups.

    Rows lie in path order, so a class is a stretch of the table. Each load takes one of every so
    many successive pieces, and so some of every stretch. Large groups are taken in several visits.
    """
    groups = [
        own for own in np.split(rows, rows.searchsorted(table.group_starts[1:-1])) if len(own)
    ]
    row_bytes = max(table.size / len(table), 4 * sum(map(math.prod, shapes.values()))) + 150
    count = math.ceil(len(rows) * row_bytes / LOAD_BYTES)
    if random is None:
        return [[own] for own in groups]
    visits = min(math.ceil(_LEAST_STRETCHES * count / max(len(groups), 1)), _MOST_VISITS, count)
    pieces = [own[start::visits] for own in groups for start in range(min(visits, len(own)))]
    loads: list[list[np.ndarray]] = [[] for _ in range(count)]
    for start in range(0, len(pieces), count or 1):
        for piece, load in zip(
            pieces[start : start + count], random.permutation(count), strict=False
        ):
            loads[load].append(piece)
    return loads
