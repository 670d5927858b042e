"""A user's function as a featurizer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, ClassVar, NamedTuple

from featmill.arrow import Columns
from featmill.blocks.rowtype import RowType
from featmill.blocks.step import Result, Step, is_ours
from featmill.errors import BadFile
from featmill.featurizers.base import Featurizer
from featmill.usercode import results
from featmill.usercode.calling import Caller
from featmill.usercode.reach import Reach

_SLOW_TO_IMPORT = {"jax", "keras", "tensorflow", "torch", "transformers"}


class Description(NamedTuple):
    """What was found of a function before its first call."""

    code: str  # the hash of its code, its values, its declared files and its libraries
    memos: str  # of what its memos held
    doubt: str  # why those may not decide its results
    identity: str  # tells it from another function of the same name, wherever it lies
    order: tuple[str, ...] | None
    libraries: frozenset[str]


@dataclass(frozen=True, eq=False)
class OwnFeaturizer(Featurizer):
    name: ClassVar[str] = "featurizer"
    holds_gil: ClassVar[bool] = True
    __eq__, __hash__ = object.__eq__, object.__hash__  # type: ignore[assignment]

    title: str = field()
    found: Description = field()
    origin: dict[str, Any] = field(repr=False)  # its files, as `changed_in` takes them
    anchors: list[str] = field(repr=False)
    caller: Caller = field(repr=False)
    asked_again: list[bool] = field(default_factory=list)  # whether it repeated itself, each time

    @property
    def identity(self) -> str:
        return self.found.identity

    @property
    def why_uncached(self) -> str:  # type: ignore[override]
        return self.found.doubt

    def decoding(self, decoder: Any) -> Any:
        form = self.caller.form
        if is_ours(type(decoder)) and (form.sample_rate or form.color):
            return replace(decoder, **{"color": "grey"} if form.color else {"sample_rate": None})
        return decoder

    @property
    def keeps_frames(self) -> bool:
        return self.caller.form.keeps_frames

    @property
    def fewest_files(self) -> int:
        return self.caller.form.batch or 1

    @property
    def start_seconds(self) -> float:
        return 15 if self.found.libraries & _SLOW_TO_IMPORT else super().start_seconds

    @property
    def can_be_sent(self) -> bool:
        return bool(self.caller.samples)

    def fingerprint(self) -> str | None:
        return None if self.found.doubt else f"{self.found.code}-{self.found.memos}"

    def compute(self, items: Sequence[Any]) -> list[Result]:
        return self.caller.compute(items)

    def for_workers(self) -> Step:
        from featmill.usercode.sending import Copy

        return Copy.of(self.caller)

    def gives(self, rows: Sequence[tuple[Any, int, Mapping[str, Any]]]) -> bool:
        """Whether it still gives each row, which comes after its decoded file and its part."""
        arguments = self.caller.form.arguments
        samples = [(next(islice(arguments(item), part, None)), row) for item, part, row in rows]
        self.asked_again.append(self.caller.repeats(samples) and not self.caller.watch.reason)
        if self.asked_again[-1]:
            self.caller.samples = samples[:2]
        return self.asked_again[-1]

    def inconstancy(self, ask: bool) -> str:
        """After its last file: why none of its blocks can be kept, if its answers vary."""
        caller = self.caller
        if caller.in_order:
            return caller.watch.reason
        if not ask or any(self.asked_again) or caller.repeats(caller.samples):
            return ""
        batched = ", or when the rest of its batch differs" if caller.form.batch else ""
        caller.watch.reason = f"it answers differently when asked twice{batched}."
        return caller.watch.reason

    def finish(self) -> None:
        """Note what this build's calls have left in it."""
        caller, watch = self.caller, self.caller.watch
        if caller.memory:
            with caller.modules.importable():
                after = Reach(caller.function, self.anchors)
            caller.memory.note(after, None if watch.reason else self.found, bool(watch.read))

    def columns(self, rows: Any) -> Columns:
        return results.columns(rows)

    def mismatch(self, own: RowType, usual: RowType) -> BadFile:
        return results.mismatch(self.title, own.fields, usual.fields, "most files")
