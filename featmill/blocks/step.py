"""What decoders and featurizers share: each makes a block of a decoded file, which is cached."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from featmill.codebase import code_digest
from featmill.errors import BadFile
from featmill.fingerprints import digest, library_versions

if TYPE_CHECKING:
    import numpy as np

    from featmill.blocks.rowtype import RowType


class Uncached(NamedTuple):
    """A block that is right for this build but must not be kept."""

    block: np.ndarray | list[np.ndarray]
    reason: str


class StaysHere(Exception):
    """Workers cannot be trusted with the step of this title, or with any of a user's if it is "".

    What they made of it does not count.
    """

    def __init__(self, title: str, reason: str) -> None:
        super().__init__(title, reason)
        self.title, self.reason = title, reason


type Result = np.ndarray | list[np.ndarray] | Uncached | BadFile


@dataclass(frozen=True)
class Step:
    """Its fields, its module's code and its `libraries` are its cache key."""

    name: ClassVar[str]
    libraries: ClassVar[tuple[str, ...]] = ("numpy",)  # those that decide its numbers
    holds_gil: ClassVar[bool] = False  # whether it needs processes to use several cores
    wants_threads: ClassVar[bool] = False  # even where the decoder alone would take processes
    batch_files: ClassVar[int] = 1000  # the most that one task takes

    why_uncached = "its code is not featmill's, so a change to it would go unseen."

    @property
    def fewest_files(self) -> int:
        """A task has a multiple of so many, if there are enough."""
        return 1

    @property
    def start_seconds(self) -> float:
        """If it holds the GIL, the work that repays starting processes."""
        return 0.6

    @property
    def can_be_sent(self) -> bool:
        """Whether it has done enough here for a worker's answers to be checked."""
        return True

    def for_workers(self) -> Step:
        """What another process runs in its place. It may raise StaysHere, now or there."""
        return self

    def decoding(self, decoder: Any) -> Any:
        """The decoder without the settings that it overrides, which are then not in its key."""
        return decoder

    def block(self, item: Any) -> np.ndarray:
        """One decoded file's rows."""
        raise NotImplementedError

    def compute(self, items: Sequence[Any]) -> list[Result]:
        """A block for each item, or why it has none. No block may depend on the other items."""
        results: list[Result] = []
        for item in items:
            try:
                results.append(self.block(item))
            except BadFile as error:
                results.append(error)
        return results

    def mismatch(self, own: RowType, usual: RowType) -> BadFile:
        """Why a file with such rows cannot join the others."""
        return BadFile(f"its features are {own.layout()}, but most files' are {usual.layout()}")

    def fingerprint(self) -> str | None:
        """A hash of all that decides its blocks, or None if that cannot be known."""
        kind = type(self)
        if not is_ours(kind):
            return None
        code = code_digest(kind.__module__)
        return digest(kind.__name__, asdict(self), code, library_versions(self.libraries))

    def about(self) -> str:
        """What its blocks are, for messages and `featmill cache list`."""
        return self.name


def is_ours(code: Any) -> bool:
    """Whether a class or a function is a part of featmill."""
    return code.__module__.startswith("featmill.")
