"""What every featurizer has."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

from featmill.blocks.step import Step
from featmill.options import values_of

if TYPE_CHECKING:
    import numpy as np

    from featmill.arrow import Columns


@dataclass(frozen=True)
class Featurizer(Step):
    """A subclass writes `block` and `columns`. Its fields are its options; `name` asks for it."""

    kind: ClassVar[str]  # of the datasets that it applies to

    title = ""  # not a field: only a user's function has one

    def settled(self) -> Self:
        """With whatever it must look up, such as a model, found."""
        return self

    def prepare(self) -> None:
        """Fetch what it will need, before any thread waits for that."""

    def recipe(self) -> dict[str, Any]:
        return values_of(self)

    def usual(self) -> dict[str, Any]:
        """Those of its recipe's values that it would have found by itself."""
        return {}

    def notes(self) -> list[str]:
        return []

    def columns(self, rows: Any) -> Columns:
        """The table's columns, from rows of its blocks: an array, or a dict if they have frames."""
        raise NotImplementedError

    def at_rate(self, rate: int) -> Featurizer:
        """The same, for a build whose sample rate has been settled."""
        return self

    def about(self) -> str:
        settings = [f"{key}={value}" for key, value in values_of(self).items() if key != self.name]
        return self.title or " ".join([self.name, *settings])


def named_columns(names: Sequence[str], rows: np.ndarray) -> Columns:
    """Rows of any shape, flattened, as a contiguous column for each name."""
    import numpy as np

    flat = rows.reshape(len(rows), len(names))
    columns = np.empty(flat.shape[::-1], flat.dtype)
    for start in range(0, len(flat), 256):  # in strips that stay in the processor's cache
        columns[:, start : start + 256] = flat[start : start + 256].T
    return dict(zip(names, columns, strict=True))
