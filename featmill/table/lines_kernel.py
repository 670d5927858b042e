"""Joining cells into lines of text.

Cell (column, row) is word `places[column, row]`, and word `w` is `letters[offsets[w]:offsets[w +
1]]`. Words are copied a vector at a time, so `letters` and `text` end in a vector of slack.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from featmill.kernels.compiler import compiled
from featmill.kernels.lanes import address

COMMA = ord(",")
STEP = 32


@intrinsic
def _copy_step(typing: Any, source: Any, start: Any, target: Any, place: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, given: Any) -> None:
        letters = builder.load(address(context, builder, source, given[0], given[1], STEP), align=1)
        builder.store(letters, address(context, builder, target, given[2], given[3], STEP), align=1)

    return types.void(source, types.intp, target, types.intp), generate


@compiled
def join_cells(
    before: np.ndarray,
    starts: np.ndarray,
    places: np.ndarray,
    offsets: np.ndarray,
    letters: np.ndarray,
    last: int,
    text: np.ndarray,
    ends: np.ndarray,
) -> None:
    """Line `r` of `text` is `before[starts[r]:starts[r + 1]]`, then row r's cells, then `last`."""
    at = 0
    for row in range(places.shape[1]):
        earlier, line = before[starts[row] : starts[row + 1]], text[at:]
        for n in range(len(earlier)):
            line[n] = earlier[n]
        at += len(earlier)
        for column in range(places.shape[0]):
            word = np.uint64(places[column, row])
            start = offsets[word]
            length = offsets[word + np.uint64(1)] - start
            _copy_step(letters, start, text, at)
            for done in range(STEP, length, STEP):
                _copy_step(letters, start + done, text, at + done)
            text[np.uint64(at + length)] = COMMA
            at += length + 1
        text[at - 1] = last
        ends[row + 1] = at
