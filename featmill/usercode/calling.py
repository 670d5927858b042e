"""Calling a function under watch, and finding out whether its answers may be kept."""

import pickle
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from featmill.blocks.step import Result, Uncached
from featmill.errors import BadFile, FeaturizerFailed
from featmill.usercode import hazards
from featmill.usercode.declared import Declared
from featmill.usercode.introspection import global_generators
from featmill.usercode.memos import Memory
from featmill.usercode.modules import Modules
from featmill.usercode.output import printing_to_stderr
from featmill.usercode.reach import Reach
from featmill.usercode.results import Answer, Arguments, Form, agree
from featmill.usercode.tracebacks import users_traceback
from featmill.usercode.watch import Watch

Sample = tuple[Arguments, Mapping[str, Any]]  # what it was given, and what it answered


class Caller:
    """It lasts for one build, in one process."""

    def __init__(
        self,
        function: Any,
        form: Form,
        reach: Reach,
        declared: Declared,
        modules: Modules,
        memory: Memory | None = None,
    ) -> None:
        self.function, self.form, self.modules, self.declared = function, form, modules, declared
        self.watch = Watch(declared, reach)
        self.memory = memory  # a worker has none
        self.samples: list[Sample] = []  # the first row that it computed, and the latest
        self.in_order = any(hazards.CHANCE in doubt for doubt in reach.doubts)
        self._generators = [*global_generators(), *reach.generators]

    def compute(self, items: Sequence[Any]) -> list[Result]:
        with self._watched():
            blocks = self.form.blocks(self._sampled, items)
        why = self.watch.reason
        return [Uncached(b, why) if why and not isinstance(b, BadFile) else b for b in blocks]

    def repeats(self, samples: Sequence[Sample]) -> bool:
        """Whether it gives these answers now. The global random state is left as it is."""
        with _random_state_kept(), self._watched():
            return all(agree(self._answers([given])[0], row) for given, row in samples)

    @contextmanager
    def _watched(self) -> Iterator[None]:
        stamps, chance = self.declared.stamps(), list(map(_state, self._generators))
        with self.modules.importable(), printing_to_stderr(), self.watch.watching():
            yield
        if chance != list(map(_state, self._generators)):
            self.in_order, self.watch.reason = True, self.watch.reason or f"it {hazards.CHANCE}."
        if path := self.declared.changed(stamps):
            self.watch.reason = self.watch.reason or f"{path} changed during the build."

    def _sampled(self, group: Sequence[Arguments]) -> list[Answer]:
        answers = self._answers(group)
        for given, answer in zip(group, answers, strict=True):
            if not isinstance(answer, BadFile):
                self.samples[1:] = [(given, answer)]
        return answers

    def _answers(self, group: Sequence[Arguments]) -> list[Answer]:
        answers = self.form.answers(self._call, group)
        if self.memory:
            self.memory.check(self.form.title, self.watch.read)
        return answers

    def _call(self, *arguments: Any) -> Any:
        try:
            return self.watch.call(self.function, *arguments)
        except KeyboardInterrupt:
            raise
        except BadFile as error:  # the user's way to refuse one file
            raise BadFile(str(error)) from None
        except BaseException as error:
            trace = users_traceback(error)
            on = "the batch with this file" if self.form.batch and arguments[0][1:] else "this file"
            raise FeaturizerFailed(f"{self.form.title} failed on {on}.\n{trace}") from None


def _state(generator: Any) -> bytes:
    """Of a generator of Python's or NumPy's. One that asks the system for each number has none."""
    try:
        return pickle.dumps(generator)
    except Exception:
        return b""


@contextmanager
def _random_state_kept() -> Iterator[None]:
    numpys, pythons = global_generators()
    ways = [(numpys.get_state, numpys.set_state), (pythons.getstate, pythons.setstate)]
    if torch := sys.modules.get("torch"):
        ways.append((torch.get_rng_state, torch.set_rng_state))
        if torch.cuda.is_initialized():
            ways.append((torch.cuda.get_rng_state_all, torch.cuda.set_rng_state_all))
    states = [(put, get()) for get, put in ways]
    try:
        yield
    finally:
        for put, state in states:
            put(state)
