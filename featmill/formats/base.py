"""What every decoder has."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from featmill import limits
from featmill.blocks.step import Step
from featmill.errors import BadFile

if TYPE_CHECKING:
    import pyarrow as pa

    from featmill.blocks.packed import Blocks


@dataclass(frozen=True)
class Decoder(Step):
    """A file's bytes to what featurizers take. Its fingerprint is a part of theirs.

    Its own `block` tells the dataset what the file's parts are. For a recording or an image, a row
    begins with a hash of the samples or pixels, which is how duplicates are found.
    """

    name = "parts"
    has_parts: ClassVar[bool] = False  # whether it makes a block
    most_bytes: ClassVar[int] = limits.FILE_BYTES
    whole_bytes: ClassVar[float] = math.inf  # it takes a larger file as a LargeFile
    batch_bytes: ClassVar[int] = 6 << 20  # of files, for a small part of a second's work
    reads_ahead: ClassVar[bool] = False  # which takes a kernel, and repays it if others are loaded
    threads_from_bytes: ClassVar[int] = 0  # on smaller files, it mostly holds the GIL

    @property
    def cuts(self) -> bool:
        """Whether featurizers take each of an item's `parts()`, which are never all held."""
        return False

    def __call__(self, content: Any, hint: str) -> Any:
        """`hint` is what the dataset knows of this file, if anything."""
        raise NotImplementedError

    def mismatched(self, parts: Blocks) -> dict[int, BadFile]:
        """The files that cannot be in one table with the others, by position."""
        return {}

    def notes(self, parts: Blocks, ids: pa.Array, as_decoded: bool) -> list[str]:
        """What a build says of how these files were read, from their blocks and their ids.

        `as_decoded` is whether any featurizer takes them so, and not in a form of its own.
        """
        return []
