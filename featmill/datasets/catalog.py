"""A dataset's files, and what is known of them before any is read."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from featmill.errors import Problem

if TYPE_CHECKING:
    import numpy as np
    import pyarrow as pa

    from featmill.arrow import Fields


@dataclass(frozen=True)
class Catalog:
    """The files in the order of their ids, with a value of each field for each file."""

    paths: list[str]  # in the source
    ids: pa.Array  # below the folder where the dataset was found
    fields: Fields = field(default_factory=dict)
    whole_files: bool = True  # whether each is one row, so that a subset needs no reading
    shown: Sequence[str] | None = None  # the fields that the table has, if not all but the label's
    classes: Sequence[str] = ()  # the fields whose numbers name classes, however many they are
    hints: dict[str, str] = field(default_factory=dict)  # for the decoder, by path
    labels: dict[str, Any] = field(default_factory=dict)  # of each file's parts, by path
    part_fields: Fields = field(default_factory=dict)  # of all those parts, if `labels` points here
    found: dict[str, Any] = field(default_factory=dict)  # options that the files themselves settle
    # From the fields, the label and a fold: each row's place in SPLITS, or -1 if it has none.
    official_split: Callable[[Fields, str | None, int], np.ndarray] | None = None

    bad: list[Problem] = field(default_factory=list)  # files that are known bad unread
    bad_parts: list[Problem] = field(default_factory=list)  # and parts of files
    gaps: list[Problem] = field(default_factory=list)  # faults in metadata, which builds survive
    missing: Callable[[], list[Problem]] = list  # what the known layout has and the source lacks
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, paths: list[str], ids: Sequence[str], **facts: Any) -> Catalog:
        from featmill.arrow import from_list

        return cls(paths, from_list(ids), **facts)

    def __len__(self) -> int:
        return len(self.paths)

    def keys(self) -> np.ndarray:
        """Of the files' names, which is all that is known of them before they are read."""
        from featmill.splits.keys import text_keys

        return text_keys(self.ids.to_pylist())

    def take(self, files: np.ndarray) -> Catalog:
        """The files at these ascending positions."""
        if len(files) == len(self):
            return self
        from featmill.arrow import take

        return replace(
            self,
            paths=[self.paths[place] for place in files],
            ids=take(self.ids, files),
            fields={name: take(column, files) for name, column in self.fields.items()},
        )
