"""A user's function as a featurizer."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from featmill.arrow import Columns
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
    program: Program = field(repr=False)

    def compute(self, items: Sequence[Any]) -> list[bytes | BadFile]:
        return self.program.compute(items)

    def block(self, item: Any) -> bytes:
        [block] = self.compute([item])
        if isinstance(block, BadFile):
            raise block
        return block

    def fingerprint(self) -> str | None:
        return self.digest

    def tag(self) -> str:
        return re.sub(r"\W", "", self.title.rpartition(":")[2], flags=re.ASCII)[:24] or "own"

    def columns(self, layout: str) -> Sequence[str]:
        return results.columns(layout)

    def mismatch(self, layout: str, usual: str) -> str:
        return f"{self.title} gave {results.difference(layout, usual)} most files"

    def mismatches(self, blocks: Sequence[bytes]) -> dict[int, str]:
        return super().mismatches(results.in_one_order(blocks))

    def gather(self, blocks: Sequence[bytes]) -> Columns:
        return super().gather(results.in_one_order(blocks))


@dataclass(frozen=True)
class UnsendableFeaturizer(OwnFeaturizer):
    """Its function holds something, such as a lock, that cannot go to another process."""

    holds_gil: ClassVar[bool] = False
