"""Anyone's recordings: a folder per class, or any layout through a pattern."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from featmill.datasets.base import Dataset, Defaults, Origin
from featmill.datasets.discovery.folders import Folders
from featmill.datasets.discovery.suffixes import is_candidate, is_recognised
from featmill.datasets.excluding import excluded
from featmill.formats.audio.decoder import SUFFIXES, AudioDecoder, Cutting, Sampling
from featmill.messages import listed
from featmill.options import absolute_path, option
from featmill.splits.names import split_of_list

if TYPE_CHECKING:
    import numpy as np

    from featmill.blocks.packed import Blocks
    from featmill.datasets.catalog import Catalog
    from featmill.datasets.rows import Rows
    from featmill.sources.source import Source


@dataclass(frozen=True)
class Recordings(Dataset, Cutting, Sampling):
    kind = "audio"
    defaults = Defaults(featurizer="mfcc")

    def __post_init__(self) -> None:
        self.check_cutting()

    def wants(self, name: str) -> bool:
        return is_candidate(name, SUFFIXES)

    def recognises(self, path: str, source: Source) -> bool:
        return is_recognised(path, source, SUFFIXES, "audio")

    def decoder(self) -> AudioDecoder:
        return AudioDecoder(self.sample_rate, self.window, self.hop, self.duration)

    def rows(self, catalog: Catalog, hashes: np.ndarray, parts: Blocks) -> Rows:
        if not self.decoder().cuts:
            return super().rows(catalog, hashes, parts)
        from featmill.datasets.spans import rows_of_spans

        return rows_of_spans(catalog, hashes, parts)


@dataclass(frozen=True)
class Audio(Recordings, Folders):
    name = "audio"
    title = "Recordings of your own"
    origin = Origin("recordings, such as WAV, FLAC, OGG, MP3 or M4A files")

    events: str | None = option(
        None,
        absolute_path,
        "PATH",
        "A row for each labelled span: a table of file, start, end and label, or a folder of "
        "Audacity label files.",
    )

    def __post_init__(self) -> None:
        Recordings.__post_init__(self)
        Folders.__post_init__(self)

    def wants(self, name: str) -> bool:
        return is_candidate(name, SUFFIXES) or bool(split_of_list(name))

    def outside_files(self) -> Sequence[str]:
        return (*self.meta, self.events) if self.events else self.meta

    def with_parts(self, catalog: Catalog, source: Source) -> Catalog:
        if not self.events:
            return catalog
        from featmill.datasets.discovery.events import with_events

        join, left_out = None if self.meta else self.join, excluded(source.paths, self.exclude)
        return with_events(catalog, source, self.events, join, self.encoding, sorted(left_out))

    def catalog(self, source: Source) -> Catalog:
        catalog = super().catalog(source)
        if not self.events:
            return catalog
        from featmill.datasets.discovery.events import check_together

        check_together(catalog)
        if not self.label and "label" not in catalog.part_fields:
            whose = "each has its recording's" if "label" in catalog.fields else "nor has the table"
            others = listed(catalog.part_fields)
            catalog.notes.append(
                f"The events have no labels, and {whose}."
                + (f" --label can name one of their columns: {others}." if others else "")
            )
        return catalog

    def decoder(self) -> AudioDecoder:
        return replace(super().decoder(), has_spans=bool(self.events))

    def recipe(self) -> dict[str, Any]:
        return super().recipe() | {"events": self.events and os.path.basename(self.events)}
