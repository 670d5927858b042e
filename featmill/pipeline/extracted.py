"""The good files of a catalog with their blocks, and the features that those hold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from xxhash import xxh3_128

from featmill.arrow import Columns, letters_of, offsets_of
from featmill.blocks.packed import Blocks
from featmill.blocks.rowtype import RowType, common_type
from featmill.blocks.spool import Spool
from featmill.blocks.step import Step
from featmill.datasets.catalog import Catalog
from featmill.datasets.rows import Rows
from featmill.errors import BadFile, UsageError
from featmill.featurizers.base import Featurizer
from featmill.frames import Frames
from featmill.pipeline.extract import Output
from featmill.transforms.features import Features


@dataclass(frozen=True)
class Extracted:
    catalog: Catalog
    hashes: np.ndarray
    parts: Blocks  # the decoder's, if it makes any
    computed: int  # how many of the files were not wholly in the cache
    outputs: Mapping[Step, Output]
    places: np.ndarray  # of the files in the outputs' spools

    @property
    def is_cached(self) -> bool:
        return all(output.cached for output in self.outputs.values())

    @property
    def shards(self) -> list[Path]:
        return list({path: 0 for each in self.outputs.values() for path in each.store.used})

    def digest(self) -> str:
        """Of the files' names and content."""
        ids, state = self.catalog.ids, xxh3_128()
        for values in (offsets_of(ids), letters_of(ids)[: offsets_of(ids)[-1]], self.hashes):
            state.update(values.ravel().data)
        return state.hexdigest()

    def row_type(self, featurizer: Featurizer) -> RowType:
        spool = self.outputs[featurizer].spool
        types = spool.types
        return common_type(
            [types[n] for n in np.flatnonzero(np.bincount(spool.typed[self.places]))]
        )

    def features(self, featurizers: Sequence[Featurizer], rows: Rows) -> Features:
        each = [(f, self.outputs[f].spool, self.row_type(f)) for f in featurizers]

        def computed(chosen: np.ndarray) -> Columns:
            found: Columns = {}
            for featurizer, spool, kind in each:
                files, parts = self.places[rows.files[chosen]], rows.parts[chosen]
                if kind.has_frames:
                    columns = featurizer.columns(_by_field(spool.each_row(files, parts), kind))
                else:
                    columns = featurizer.columns(spool.rows(files, parts, kind))
                if clashes := sorted(found.keys() & columns.keys()):
                    raise UsageError(f"Two featurizers give the column {clashes[0]}. Rename one.")
                found |= columns
            return found

        if not any(kind.has_frames for _, _, kind in each):
            return Features(rows.columns, computed)
        sizes = [spool.row_bytes(self.places[rows.files], rows.parts) for _, spool, _ in each]
        return Features(rows.columns, computed, np.sum(sizes, axis=0))


def _by_field(blocks: Blocks, common: RowType) -> dict[str, Any]:
    """Rows that hold frames, of any lengths, as a column for each field."""
    rows, columns = list(blocks), {}
    for name, shape in common.fields.items():
        cells = [row[name][0] for row in rows]
        columns[name] = Frames.of(cells) if shape[1:] else np.array(cells, common.dtype[name].base)
    return columns


def mismatched(
    featurizer: Featurizer, spool: Spool, files: np.ndarray, usual: RowType | None
) -> dict[int, BadFile]:
    """Those of `files` whose rows do not have the form of `usual`, or else that of most files'."""
    types, typed = spool.types, spool.typed[files]
    numbers: dict[object, int] = {}
    forms = np.array([numbers.setdefault(each.form, len(numbers)) for each in types])[typed]
    usual = usual or types[typed[np.bincount(forms)[forms].argmax()]]  # of equals, the first
    odd = np.flatnonzero(forms != numbers.get(usual.form, -1))
    return {int(files[place]): featurizer.mismatch(types[typed[place]], usual) for place in odd}
