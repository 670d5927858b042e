"""What every dataset has: which files are its own, and what their names and parts mean."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from featmill.datasets.excluding import excluded
from featmill.options import field_named, field_or_none, option, values_of

if TYPE_CHECKING:
    import numpy as np

    from featmill.arrow import Fields
    from featmill.blocks.packed import Blocks
    from featmill.datasets.catalog import Catalog
    from featmill.datasets.rows import Rows
    from featmill.formats.base import Decoder
    from featmill.sources.source import Source


class Origin(NamedTuple):
    """Where a dataset's files come from."""

    expects: str = ""  # its files, for the message when there are none
    obtain: str = "It is your own data: give its place as SOURCE."
    homes: tuple[str, ...] = ()  # where courses put it, below the data folder
    reads_exports: bool = False  # whether a folder of exports can be its usual place
    generated: bool = False


class Defaults(NamedTuple):
    """What a build of it takes where users say nothing."""

    featurizer: str = ""
    label: str = "label"
    split: str | None = None
    speaker: str | None = None  # the field that is known to be the speaker, and not just guessed
    options: Mapping[str, Any] = {}  # for those that are not its own


@dataclass(frozen=True)
class Dataset:
    """A dataset's dataclass fields are its options."""

    name: ClassVar[str]
    kind: ClassVar[str]  # "audio", "image" or "table": which featurizers apply
    title: ClassVar[str] = ""
    citation: ClassVar[str] = ""
    licence: ClassVar[str] = ""
    origin: ClassVar[Origin] = Origin()
    defaults: ClassVar[Defaults] = Defaults()
    libraries: ClassVar[tuple[str, ...]] = ()  # those beside its decoder's that decide its rows

    label: str | None = option(
        None, field_or_none, "FIELD", "The field that is the label, or none."
    )

    def wants(self, name: str) -> object:
        """Whether a file of this name may be one of the dataset's. The rest are never looked at."""
        raise NotImplementedError

    def recognises(self, path: str, source: Source) -> bool:
        """Whether a listed file may be data, by its suffix or else by its content."""
        return True

    def own_source(self) -> str | None:
        """Where its data is if users give none: a path, or "" for a generated dataset."""
        return "" if self.origin.generated else None

    def outside_files(self) -> Sequence[str]:
        """The absolute paths of files and folders beside the source that `catalog` reads."""
        return ()

    def own_files(self, source: Source) -> list[str]:
        """The listed files, without featmill's own and those that users leave out."""
        left_out = excluded(source.paths, getattr(self, "exclude", ())) | source.exported.keys()
        return [path for path in source.paths if path not in left_out]

    def catalog(self, source: Source) -> Catalog:
        raise NotImplementedError

    def decoder(self) -> Decoder:
        raise NotImplementedError

    def rows(self, catalog: Catalog, hashes: np.ndarray, parts: Blocks) -> Rows:
        """From each file's hash, and its decoder's block if that makes one."""
        import numpy as np

        from featmill.datasets.rows import Rows

        # The keys are of the bytes: what a lossy file decodes to depends on the libraries.
        content = np.frombuffer(parts.data, np.uint64).reshape(len(parts), -1) if parts else hashes
        return Rows.of_files(catalog, content[:, 0], hashes[:, 0])

    def label_among(self, fields: Fields) -> str | None:
        """The field that is the label."""
        if self.label is None:
            return self.defaults.label if self.defaults.label in fields else None
        if self.label == "none":
            return None
        return field_named(self.label, [name for name in fields if name != "split"], "--label")

    def for_new_files(self, fitted: Mapping[str, Any]) -> Dataset:
        """The dataset that reads files from elsewhere for a table which has learnt `fitted`."""
        return self

    def recipe(self) -> dict[str, Any]:
        return values_of(self)

    def about(self) -> dict[str, Any]:
        facts = {"title": self.title or self.name, "citation": self.citation}
        return facts | {"licence": self.licence, "synthetic": self.origin.generated}
