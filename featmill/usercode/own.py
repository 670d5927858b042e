"""A user's function as a featurizer."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from featmill.arrow import Columns
from featmill.blocks.rowtype import RowType
from featmill.blocks.step import Result
from featmill.errors import BadFile
from featmill.featurizers.base import Featurizer
from featmill.usercode import results
from featmill.usercode.program import Program


@dataclass(frozen=True)
class OwnFeaturizer(Featurizer):
    name: ClassVar[str] = "featurizer"
    holds_gil: ClassVar[bool] = True

    title: str = field()
    digest: str | None = field()
    why_uncached: str = field()
    identity: str = field()  # tells it from another function of the same name
    program: Program = field(repr=False)

    def compute(self, items: Sequence[Any]) -> list[Result]:
        return self.program.compute(items)

    def fingerprint(self) -> str | None:
        return self.digest

    def columns(self, rows: np.ndarray) -> Columns:
        return results.columns(rows)

    def mismatch(self, own: RowType, usual: RowType) -> BadFile:
        return results.mismatch(self.title, own.fields, usual.fields, "most files")


@dataclass(frozen=True)
class UnsendableFeaturizer(OwnFeaturizer):
    """Its function holds something, such as a lock, that cannot go to another process."""

    holds_gil: ClassVar[bool] = False
