"""Running a snapshot of the user's function, in whichever process the files are."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, chdir, contextmanager, redirect_stdout, suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from featmill.blocks.step import Result, Uncached
from featmill.errors import BadFile, FeaturizerFailed, UsageError
from featmill.usercode import results
from featmill.usercode.declared import Declared
from featmill.usercode.modules import Modules
from featmill.usercode.reach import Reach
from featmill.usercode.snapshot import restored
from featmill.usercode.tracebacks import Lines, users_traceback
from featmill.usercode.watch import Watch

_CHECKED_BATCHES = 2  # the first may be a single file, after which there is nothing to remember


@dataclass(frozen=True)
class Original:
    """A function that cannot be copied, so that it runs as it is and only in this process."""

    function: Any
    modules: dict[str, Any]
    reason: str

    def __reduce__(self) -> Any:
        raise UsageError(self.reason)


@dataclass(frozen=True, eq=False)
class Program:
    """All that a process needs to run one build's function."""

    token: bytes  # tells this build's copy from any other in a reused worker
    title: str
    kind: str
    snapshot: bytes | Original
    folders: list[str]  # importable
    working_folder: str
    declared: Declared
    lines: Lines
    doubted: bool  # already known to run uncached

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Program) and other.token == self.token

    def __hash__(self) -> int:
        return hash(self.token)

    def compute(self, items: Sequence[Any]) -> list[Result]:
        return _copy_in_this_process(self).compute(items)


@contextmanager
def printing_to_stderr() -> Iterator[None]:
    """Standard output carries only results."""
    with ExitStack() as stack:
        with suppress(OSError, AttributeError):
            sys.stdout.flush()
            stack.callback(os.close, saved := os.dup(1))
            stack.callback(os.dup2, saved, 1)
            os.dup2(2, 1)
        stack.enter_context(redirect_stdout(sys.stderr))
        yield


class _Copy:
    """It lasts for the build, so that what the function memoises or compiles is made once."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._function: Any = None
        self._modules = Modules(program.folders)
        self._watch = Watch(program.declared, program.lines)
        self._known: set[str] = set()  # the modules that came with the snapshot
        self._batches = 0
        self._first: tuple[Any, np.ndarray] | None = None

    def compute(self, items: Sequence[Any]) -> list[Result]:
        program, watch = self._program, self._watch
        try:
            if self._function is None:
                with self._surroundings():
                    self._restore()
        except Exception as error:
            failure = f"{program.title} cannot be loaded in the process that is to run it:"
            return [FeaturizerFailed(f"{failure}\n{users_traceback(error)}") for _ in items]
        with self._surroundings():
            stamps = program.declared.stamps()
            with watch.watching():
                blocks = self._blocks(items)
            if path := program.declared.changed(stamps):
                watch.reason = watch.reason or f"{path} changed during the build."
        if late := sorted(set(self._modules.by_name) - self._known):
            watch.reason = watch.reason or f"it loads `{late[0]}` without an import statement."
        return [_unkept(block, watch.reason) for block in blocks] if watch.reason else blocks

    @contextmanager
    def _surroundings(self) -> Iterator[None]:
        folder = self._program.working_folder  # a reused worker is still in an earlier build's
        # Alone, a copy cannot reach one of the process's own modules without that being noticed.
        alone = isinstance(self._program.snapshot, bytes)
        with self._modules.visible(alone=alone), printing_to_stderr(), ExitStack() as stack:
            if _working_folder() is None and os.path.isdir(folder):
                os.chdir(folder)
            elif _working_folder() != folder and os.path.isdir(folder):
                stack.enter_context(chdir(folder))
            yield

    def _restore(self) -> None:
        if self._function is None:  # another thread may have been quicker
            snapshot = self._program.snapshot
            if isinstance(snapshot, Original):
                function, modules = snapshot.function, snapshot.modules
            else:
                function, modules = restored(snapshot)
            self._modules.by_name.update(modules)
            self._function, self._known = function, set(modules)

    def _blocks(self, items: Sequence[Any]) -> list[Result]:
        self._batches += 1
        checking = self._batches <= _CHECKED_BATCHES and not self._program.doubted
        before = self._state() if checking else ""
        blocks = [self._block(item) for item in items]
        if checking:
            good = ((i, b) for i, b in zip(items, blocks, strict=True) if isinstance(b, np.ndarray))
            self._first = self._first or next(good, None)
            # A memo changes the state too, but not the answer.
            changed = self._first and self._state() != before
            if self._first and changed and not self._gives(*self._first):
                self._watch.reason = self._watch.reason or (
                    "it keeps something from one call to the next that changes its result."
                )
        if self._batches >= _CHECKED_BATCHES:
            self._first = None
        return blocks

    def _gives(self, item: Any, block: np.ndarray) -> bool:
        again = self._block(item)
        return isinstance(again, np.ndarray) and (again.dtype, again.tobytes()) == (
            block.dtype,
            block.tobytes(),
        )

    def _state(self) -> str:
        return Reach(self._function, "", [self._program.working_folder]).digest

    def _block(self, item: Any) -> Result:
        try:
            return results.block_of(self._call, item, self._program.kind, self._program.title)
        except BadFile as error:
            return error

    def _call(self, *arguments: Any) -> Any:
        title = self._program.title
        try:
            return self._watch.call(self._function, *arguments)
        except KeyboardInterrupt:
            raise
        except BadFile as error:  # the user's way to refuse one file
            raise BadFile(str(error)) from None
        except BaseException as error:
            trace = users_traceback(error, self._program.lines)
            raise FeaturizerFailed(f"{title} failed on this file.\n{trace}") from None


_copy_in_this_process = lru_cache(maxsize=16)(_Copy)


def _working_folder() -> str | None:
    try:
        return os.getcwd()
    except OSError:  # it was deleted
        return None


def _unkept(result: Result, reason: str) -> Result:
    return Uncached(result, reason) if isinstance(result, np.ndarray) else result
