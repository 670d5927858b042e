"""The top Spotify songs of 2010 to 2019."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from featmill.datasets.base import Defaults, Origin
from featmill.datasets.tabular import Tabular
from featmill.errors import FeatmillError
from featmill.formats.tables.decoder import SheetDecoder
from featmill.messages import listed
from featmill.options import plain_name

if TYPE_CHECKING:
    from featmill.arrow import Fields
    from featmill.datasets.catalog import Catalog
    from featmill.formats.tables.cells import Cells
    from featmill.sources.source import Source

_FEATURES = ["acousticness", "speechiness", "liveness"]
_DESCRIPTIVE = ("title", "artist", "genre", "year")
_OTHER_NAMES = {
    "top_genre": "genre",
    "nrgy": "energy",
    "dnce": "danceability",
    "live": "liveness",
    "val": "valence",
    "dur": "duration_ms",
    "acous": "acousticness",
    "spch": "speechiness",
    "pop": "popularity",
}


@dataclass(frozen=True)
class Spotify(Tabular):
    name = "spotify"
    title = "Top Spotify songs, 2010 to 2019"
    citation = '"Top Spotify songs from 2010-2019", on Kaggle.'
    licence = "As given on its Kaggle page."
    origin = Origin(
        "spotify.csv, or Kaggle's top10s.csv",
        "Take spotify.csv from your course, or top10s.csv from Kaggle's \"Top Spotify songs from "
        '2010-2019", and put it in data/spotify/.',
        homes=("ml/spotify.csv", "spotify.csv", "top10s.csv"),
    )
    defaults = Defaults(split="none", options={"outliers": 3, "scale": "minmax"})
    telling = "spotify|top10s|song"
    other_names = _OTHER_NAMES
    text_fields = ("title", "artist", "genre")

    def decoder(self) -> SheetDecoder:
        return SheetDecoder(self.encoding, "yes", self.sheet)

    def usual_features(self, cells: Cells, candidates: list[str]) -> list[str]:
        if absent := [name for name in _FEATURES if name not in cells.names]:
            raise FeatmillError(
                f"The songs have no column {listed(absent)}. Their columns are "
                f"{listed(cells.names, 20)}; choose among them with --columns."
            )
        return super().usual_features(cells, [name for name in _FEATURES if name in candidates])

    def is_numeric(self, cells: Cells, name: str) -> bool:
        is_known = name in _OTHER_NAMES.values() and name not in self.text_fields
        return is_known or cells.holds_numbers(name)

    def label_among(self, fields: Fields) -> str | None:
        label = self.label and self.column_named(plain_name(self.label))
        return Tabular.label_among(replace(self, label=label), fields)

    def catalog(self, source: Source) -> Catalog:
        return replace(super().catalog(source), shown=_DESCRIPTIVE)
