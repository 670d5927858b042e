"""What every featurizer has, and the block: one file's rows, as the cache holds them.

A block is a line of text, the dtype and the layout of a row, followed by the raw numbers.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any, ClassVar

from featmill.errors import BadFile, UsageError
from featmill.fingerprints import code_digest, digest, library_versions
from featmill.options import values_of

if TYPE_CHECKING:
    import numpy as np

    from featmill.arrow import Columns


class Uncached(bytes):
    """A block that is right for this build but must not be kept."""

    reason: str


@dataclass(frozen=True)
class Featurizer:
    """Subclasses write `__call__` and `columns`. Their fields are their options."""

    name: ClassVar[str]  # the option that asks for it
    kind: ClassVar[str]  # of the datasets that it applies to
    libraries: ClassVar[tuple[str, ...]] = ("numpy",)  # those that decide its numbers
    holds_gil: ClassVar[bool] = False  # whether it needs processes to use several cores
    batch_files: ClassVar[int] = 250  # the most that one task takes

    # Not fields: only a user's function has them.
    title = ""
    why_uncached = ""

    def __call__(self, item: Any) -> np.ndarray:
        """One decoded file's rows. A row may have any shape; it is flattened into columns."""
        raise NotImplementedError

    def columns(self, layout: str) -> Sequence[str]:
        """The names of the columns, for rows of this layout, such as `28x28`."""
        raise NotImplementedError

    def shown(self, layout: str) -> Sequence[str]:
        """Those of the columns that go into the table."""
        return self.columns(layout)

    def compute(self, items: Sequence[Any]) -> list[bytes | BadFile]:
        """A block for each item, or why it has none. No block may depend on the other items."""
        blocks: list[bytes | BadFile] = []
        for item in items:
            try:
                blocks.append(self.block(item))
            except BadFile as error:
                blocks.append(error)
        return blocks

    def block(self, item: Any) -> bytes:
        return pack(self(item))

    def fingerprint(self) -> str | None:
        """A hash of all that decides its blocks, or None if that cannot be known."""
        return fingerprint_of(self)

    def recipe(self) -> dict[str, Any]:
        return values_of(self)

    def tag(self) -> str:
        """Its part of a table's file name."""
        return self.name

    def about(self) -> str:
        """What its blocks are, for messages and `featmill cache list`."""
        if self.title:
            return self.title
        recipe = self.recipe()
        recipe.pop(self.name, None)
        return " ".join([self.name, *(f"{key}={value}" for key, value in recipe.items())])

    def mismatch(self, layout: str, usual: str) -> str:
        """Why a file with this layout cannot join the others."""
        return f"its features are {layout}, but most files' are {usual}"

    def mismatches(self, blocks: Sequence[bytes]) -> dict[int, str]:
        """The blocks that have other columns than most do, by position, with the reason."""
        heads = [block[: block.index(10)] for block in blocks]
        if len(set(heads)) < 2:
            return {}
        layouts = list(map(layout_of, blocks))
        usual = Counter(layouts).most_common(1)[0][0]
        return {i: self.mismatch(each, usual) for i, each in enumerate(layouts) if each != usual}

    def gather(self, blocks: Sequence[bytes]) -> Columns:
        """The columns of all the files' rows."""
        import numpy as np

        values, layout = unpack(blocks)
        every, names = self.columns(layout), self.shown(layout)
        rows = values.reshape(-1, len(every))
        if len(names) < len(every):
            places = {name: place for place, name in enumerate(every)}
            rows = rows.take([places[name] for name in names], axis=1)
        columns = np.empty(rows.shape[::-1], rows.dtype)
        for start in range(0, len(rows), 256):  # in strips that stay in the processor's cache
            columns[:, start : start + 256] = rows[start : start + 256].T
        return dict(zip(names, columns, strict=True))


def joined_features(featurizers: Sequence[Featurizer], blocks: Sequence[list[bytes]]) -> Columns:
    """The columns of several featurizers side by side, from each one's blocks."""
    features: Columns = {}
    for featurizer, own in zip(featurizers, blocks, strict=False):
        columns = featurizer.gather(own)
        if clashes := sorted(features.keys() & columns.keys()):
            raise UsageError(f"Two featurizers give the column {clashes[0]}. Rename one.")
        features |= columns
    return features


def fingerprint_of(step: Any) -> str:
    """Of a decoder or a featurizer: its class, settings, code and libraries."""
    kind = type(step)
    code = code_digest(kind.__module__)
    return digest(kind.__name__, asdict(step), code, library_versions(step.libraries))


def pack(rows: np.ndarray, layout: str = "") -> bytes:
    """A block. The layout is one line of text, by default the shape of a row."""
    return head_of(rows, layout) + rows.tobytes()


def head_of(rows: np.ndarray, layout: str = "") -> bytes:
    return _head(rows.dtype, layout or rows.shape[1:])


@lru_cache(maxsize=64)
def _head(dtype: np.dtype, layout: str | tuple[int, ...]) -> bytes:
    words = layout if isinstance(layout, str) else "x".join(map(str, layout))
    return f"{dtype.str} {words}\n".encode()


def layout_of(block: bytes) -> str:
    return block[: block.index(10)].decode().partition(" ")[2]


def unpack(blocks: Sequence[bytes]) -> tuple[np.ndarray, str]:
    """All the numbers of blocks of one layout, flat and in their widest dtype, and that layout."""
    import numpy as np

    head = blocks[0][: blocks[0].index(10) + 1]
    dtype, _, layout = head[:-1].decode().partition(" ")
    if not all(block.startswith(head) for block in blocks):
        return np.concatenate([unpack([block])[0] for block in blocks]), layout
    start = len(head)
    return np.frombuffer(b"".join([memoryview(block)[start:] for block in blocks]), dtype), layout
