"""What every dataset has: which files are its own, and what their names mean."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from featmill.datasets.rows import Rows
from featmill.errors import FeatmillError, NoData, Problem, UsageError
from featmill.messages import listed
from featmill.options import field_named, option, text, values_of

if TYPE_CHECKING:
    import numpy as np

    from featmill.arrow import Columns, Fields
    from featmill.featurizers.base import Featurizer
    from featmill.formats.base import Decoder
    from featmill.sources.source import Source


@dataclass(frozen=True)
class Catalog:
    """A dataset's files in the order of their ids, with a value of each field for each file."""

    paths: list[str]  # in the source
    ids: list[str]  # below the folder where the dataset was found
    fields: Fields = field(default_factory=dict)
    hints: dict[str, str] = field(default_factory=dict)  # for the decoder, by path
    bad: list[Problem] = field(default_factory=list)  # files that are known bad unread
    gaps: list[Problem] = field(default_factory=list)  # faults in metadata, which builds survive
    labels: dict[str, Any] = field(default_factory=dict)  # of the rows of each many-row file
    found: dict[str, Any] = field(default_factory=dict)  # options that the files themselves settle
    notes: list[str] = field(default_factory=list)

    def take(self, rows: np.ndarray) -> Catalog:
        """The files at these ascending positions."""
        if len(rows) == len(self.paths):
            return self
        from featmill.arrow import take

        places = rows.tolist()
        return replace(
            self,
            paths=[self.paths[place] for place in places],
            ids=[self.ids[place] for place in places],
            fields={name: take(column, rows) for name, column in self.fields.items()},
        )


class Extracted(NamedTuple):
    """What came of a catalog's files."""

    hashes: list[bytes]
    features: Columns  # the featurizers' columns, a row for each row of each file
    own: list[bytes]  # each file's block from the dataset's own featurizer, if it has one
    notes: list[str]  # for the dataset to add to
    bad_rows: list[Problem]  # likewise: the rows that it could not read, and left out


def _field_or_none(value: Any) -> str:
    return "none" if text(value).lower() == "none" else text(value)


@dataclass(frozen=True)
class Dataset:
    """A dataset's dataclass fields are its options."""

    name: ClassVar[str]
    kind: ClassVar[str]  # "audio", "image" or "table": which featurizers apply
    title: ClassVar[str] = ""
    citation: ClassVar[str] = ""
    licence: ClassVar[str] = ""
    expects: ClassVar[str] = ""  # its files, for the message when there are none
    obtain: ClassVar[str] = "It is your own data: give its place as SOURCE."
    homes: ClassVar[tuple[str, ...]] = ()  # where courses put it, below the data folder
    defaults: ClassVar[Mapping[str, Any]] = {}  # for options that are not its own
    usual_split: ClassVar[str | None] = None
    usual_label: ClassVar[str] = "label"
    usual_featurizer: ClassVar[str] = ""
    libraries: ClassVar[tuple[str, ...]] = ()  # those beside its decoder's that decide its rows
    one_row_per_file: ClassVar[bool] = True
    generated: ClassVar[bool] = False
    reads_exports: ClassVar[bool] = False  # whether a folder of exports can be its usual place

    label: str | None = option(
        None, _field_or_none, "FIELD", "The field that is the label, or none."
    )

    def wants(self, name: str) -> object:
        """Whether a file of this name may be one of the dataset's. The rest are never looked at."""
        raise NotImplementedError

    def own_source(self) -> str | None:
        """Where its data is if users give none: a path, or "" for a generated dataset."""
        return "" if self.generated else None

    def outside_files(self) -> Sequence[str]:
        """The absolute paths of files beside the source that `catalog` reads."""
        return ()

    def catalog(self, source: Source) -> Catalog:
        raise NotImplementedError

    def decoder(self) -> Decoder:
        raise NotImplementedError

    def own_featurizer(self) -> Featurizer | None:
        """One that always runs, to tell `rows` what is inside each file."""
        return None

    def rows(self, catalog: Catalog, extracted: Extracted) -> Rows:
        import numpy as np

        from featmill.arrow import from_list

        content = np.frombuffer(b"".join(extracted.hashes), np.uint64)[::2]
        return Rows(from_list(catalog.ids), catalog.fields, extracted.features, content)

    def reader_of_new_files(self) -> Dataset:
        """The dataset that decodes files given to `Table.featurize`."""
        return self

    def new_rows(self, paths: list[str], extracted: Extracted, info: Mapping[str, Any]) -> Columns:
        """The features of files from outside the dataset, for the table that `info` describes."""
        return extracted.features

    def label_among(self, fields: Fields) -> str | None:
        """The field that is the label."""
        if self.label is None:
            return self.usual_label if self.usual_label in fields else None
        if self.label == "none":
            return None
        return field_named(self.label, [name for name in fields if name != "split"], "--label")

    def shown_fields(self, fields: Fields, label: str | None) -> list[str]:
        """The descriptive columns. The label's field is not repeated."""
        return [name for name in fields if name not in ("split", label)]

    def official_split(self, fields: Fields, label: str | None, fold: int) -> np.ndarray:
        """Each row's place in SPLITS, or -1 if the fold leaves the row out."""
        raise UsageError(f"{self.name} has no official folds. Use --split source or random.")

    def missing(self, catalog: Catalog) -> list[Problem]:
        """What the dataset's known layout has and this source lacks."""
        return []

    def recipe(self) -> dict[str, Any]:
        return values_of(self)

    def about(self) -> dict[str, Any]:
        facts = {"title": self.title or self.name, "citation": self.citation}
        return facts | {"licence": self.licence, "synthetic": self.generated}

    def nothing_in(self, source: Source) -> NoData:
        return NoData(
            f"Found no {self.name} data in {source.location}: looked at every depth for "
            f"{self.expects}. {self.obtain}"
        )

    def only(self, candidates: Iterable[str], source: Source) -> str:
        """The one place where the dataset was found."""
        found = sorted(candidates)
        if not found:
            raise self.nothing_in(source)
        if len(found) > 1:
            raise FeatmillError(
                f"Found {len(found)} candidates for {self.name} in {source.location}: "
                f"{listed(place or '.' for place in found)}. "
                + ("Unpack the zip, and give" if source.is_zip else "Give")
                + " one of them as SOURCE, or move the others away."
            )
        return found[0]


def below(root: str, paths: Iterable[str]) -> list[str]:
    """Paths without `root`, which is "" or a folder that they are all in."""
    start = len(root) + 1 if root else 0
    return [path[start:] for path in paths]


def is_below(root: str, path: str) -> bool:
    return not root or path.startswith(root + "/")


def row_ids(files: Sequence[str], counts: Sequence[int]) -> Any:
    """`file:0`, `file:1` and so on, for files that hold this many rows each."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.compute as pc

    from featmill.arrow import from_numpy

    numbers = [from_numpy(np.arange(count)).cast(pa.string()) for count in counts]
    prefixes = [f"{file}:".encode(errors="backslashreplace") for file in files]
    return pa.concat_arrays(
        [pc.binary_replace_slice(n, 0, 0, p) for n, p in zip(numbers, prefixes, strict=True)]
    )
