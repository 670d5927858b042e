"""The blocks of files that are cut into parts. Each file is decoded once, for all the steps."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from featmill.blocks.rowtype import RowType
from featmill.blocks.step import Result, Step, Uncached
from featmill.errors import BadFile

_HELD_BYTES = 8 << 20  # of parts, which every step takes before more are decoded
_HELD_PARTS = 256

Wanted = dict[int, Any]  # decoded files, by their positions in the batch


def computed(steps: Sequence[Step], wanted: Sequence[Wanted]) -> list[dict[int, Result]]:
    """For each step, the results of the files that it is wanted for."""
    found: list[dict[int, list[Any]]] = [{place: [] for place in each} for each in wanted]
    items = {place: item for each in wanted for place, item in each.items()}
    faults: dict[int, BadFile] = {}
    for group in _groups(dict(sorted(items.items())), faults, max(s.fewest_files for s in steps)):
        for step, own in zip(steps, found, strict=True):
            if some := [each for each in group if each[0] in own and each[0] not in faults]:
                places, parts = zip(*some, strict=True)
                for place, part, result in zip(places, parts, step.compute(parts), strict=True):
                    own[place].append(result)
                    if isinstance(result, BadFile):
                        faults.setdefault(place, type(result)(f"{part}: {result}"))
    return [
        {place: faults.get(place) or _joined(step, rows) for place, rows in own.items()}
        for step, own in zip(steps, found, strict=True)
    ]


def _groups(
    items: Wanted, faults: dict[int, BadFile], unit: int
) -> Iterator[list[tuple[int, Any]]]:
    """Each is a multiple of `unit` parts, but for the last."""
    group, held = [], 0
    for place, item in items.items():
        try:
            for part in item.parts():
                group.append((place, part))
                held += part.nbytes
                if (held > _HELD_BYTES or len(group) >= _HELD_PARTS) and not len(group) % unit:
                    yield group
                    group, held = [], 0
                    if place in faults:
                        break
        except BadFile as error:
            faults[place] = error
    yield group


def _joined(step: Step, results: list[Any]) -> Result:
    if len(results) == 1:
        return results[0]
    why = next((each.reason for each in results if type(each) is Uncached), "")
    rows: Any = [each.block if type(each) is Uncached else each for each in results]
    first, *others = [RowType(*each) for each in {(r.dtype, r.shape[1:]): 0 for r in rows}]
    for other in others:
        if other.form != first.form:
            return BadFile(f"its parts differ: {step.mismatch(other, first)}")
    block = rows if others else np.concatenate(rows)
    return Uncached(block, why) if why else block
