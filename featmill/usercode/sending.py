"""A function's copy in a worker, which must show that it is like the original before it counts.

Pickles go from a build to its workers only: none is ever stored.
"""

import functools
import io
import os
import pickle
import socket
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, chdir, contextmanager
from dataclasses import dataclass
from types import ModuleType
from typing import Any, TypeAliasType

import cloudpickle
import numpy as np

from featmill.atomic import identity_of
from featmill.blocks.step import Result, StaysHere, Step
from featmill.usercode.calling import Caller, Sample
from featmill.usercode.declared import Declared
from featmill.usercode.installed import installed_name, is_installed, is_own
from featmill.usercode.introspection import MEMO, global_generators, is_compiled
from featmill.usercode.modules import Modules
from featmill.usercode.output import printing_to_stderr
from featmill.usercode.reach import Reach
from featmill.usercode.results import Form

_TURN = threading.RLock()  # cloudpickle's registry and the working folder are the whole process's


@dataclass(frozen=True, eq=False)
class Copy(Step):
    __eq__, __hash__ = object.__eq__, object.__hash__  # type: ignore[assignment]

    form: Form
    pickled: bytes
    digest: str  # these three are as the original's Reach has them
    variables: dict[tuple[str, str], None]
    memos: dict[str, str]
    samples: list[Sample]
    declared: Declared
    folders: list[str]  # the working one, and then those to import from
    sender: tuple[str, int]

    @classmethod
    def of(cls, caller: Caller) -> "Copy":
        if caller.in_order:
            raise StaysHere(caller.form.title, "")
        with _TURN, caller.modules.importable(), ExitStack() as stack:
            reach, file = Reach(caller.function), io.BytesIO()
            for name in {scope.get("__name__") for scope in reach.scopes.values()}:
                if name in sys.modules and name not in cloudpickle.list_registry_pickle_by_value():
                    cloudpickle.register_pickle_by_value(sys.modules[name])
                    stack.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
            try:
                _Pickler(file, reach).dump((caller.function, reach.modules))
            except Exception as error:
                raise StaysHere(caller.form.title, f"it cannot be pickled ({error}).") from None
            folders = [each for each in map(os.path.abspath, sys.path) if not is_installed(each)]
        original = caller.form, file.getvalue(), reach.digest, reach.variables, reach.memos
        places = [os.getcwd(), *folders]
        return cls(*original, caller.samples, caller.declared, places, _this_process())

    def compute(self, items: Sequence[Any]) -> list[Result]:
        if self.sender == _this_process():  # unpickling here would overwrite the user's classes
            raise StaysHere(self.form.title, "the workers are threads of this process.")
        with _TURN, _working_in(self.folders[0]):
            return _unpickled(self).compute(items)


class _Unpickled:
    def __init__(self, copy: Copy) -> None:
        self._copy, self._batches = copy, 0
        self._unmatched = set(copy.memos)  # the original's entries that its memos have yet to make
        self._modules = modules = Modules(copy.folders[1:] or copy.folders)
        try:
            with modules.importable(), printing_to_stderr():
                self._function, loaded = pickle.loads(copy.pickled)
        except (Exception, SystemExit) as error:
            raise self._refusal(f"a worker cannot unpickle it ({error!r}).") from None
        modules.loaded |= loaded
        if (reach := self._reach()).digest != copy.digest:
            lost = [
                name for name, hashed in copy.variables if (name, hashed) not in reach.variables
            ]
            raise self._refusal(f"pickling changes `{lost[0] if lost else copy.form.title}`.")
        self._caller = Caller(self._function, copy.form, reach, copy.declared, modules)
        self._check_answers()

    def compute(self, items: Sequence[Any]) -> list[Result]:
        blocks = self._caller.compute(items)
        self._batches += 1
        if self._caller.in_order:
            raise self._refusal("")
        due = self._batches.bit_count() == 1  # ever more rarely
        if due or self._unmatched:
            reach = self._reach()
            for key in self._unmatched & reach.memos.keys():
                if reach.memos[key] != self._copy.memos[key]:
                    raise self._refusal(f"`{key.split()[0]}` holds other values in a worker.")
                self._unmatched.remove(key)
            if due and reach.digest != self._copy.digest:  # it keeps something from call to call
                self._check_answers()
        return blocks

    def _reach(self) -> Reach:
        with self._modules.importable(), printing_to_stderr():
            return Reach(self._function)

    def _check_answers(self) -> None:
        if not self._caller.repeats(self._copy.samples):
            raise self._refusal("its copy in a worker gives other answers.")

    def _refusal(self, reason: str) -> StaysHere:
        return StaysHere(self._copy.form.title, reason)


_unpickled = functools.lru_cache(maxsize=4)(_Unpickled)


class _Pickler(cloudpickle.Pickler):
    """The user's modules, memos and aliases go by value too: a worker may not have their files."""

    def __init__(self, file: io.BytesIO, reach: Reach) -> None:
        super().__init__(file)
        self._reach = reach

    def reducer_override(self, value: Any) -> Any:
        if (
            isinstance(value, ModuleType)
            and is_own(scope := vars(value))
            and not is_compiled(value)
        ):
            place: Any = {
                name: scope[name] for name in ("__file__", "__package__") if name in scope
            }
            place |= {"__path__": list(scope["__path__"])} if "__path__" in scope else {}
            return ModuleType, (value.__name__,), self._reach.attributes(value) | place
        if type(value) is MEMO and not installed_name(value):
            return _memoised, (value.__wrapped__, value.cache_parameters())
        if type(value) is TypeAliasType and not installed_name(value):
            alias = functools.partial(TypeAliasType, type_params=value.__type_params__)
            return alias, (value.__name__, value.__value__)
        if value is global_generators()[0]:  # as an estimator without a random_state holds it
            return _numpys_generator, ()
        if type(value) is np.vectorize:  # once called, it holds a ufunc that has no name
            fresh = value.pyfunc, value.otypes, "", value.excluded, value.cache, value.signature
            return np.vectorize, fresh
        return super().reducer_override(value)


def _memoised(function: Any, options: dict[str, Any]) -> Any:
    return functools.lru_cache(**options)(function)


def _numpys_generator() -> Any:
    return global_generators()[0]


def _this_process() -> tuple[str, int]:
    return socket.gethostname(), os.getpid()


@contextmanager
def _working_in(folder: str) -> Iterator[None]:
    """A cluster's worker was started somewhere else."""
    with ExitStack() as stack:
        if os.path.isdir(folder) and identity_of(folder) != identity_of(os.curdir):
            stack.enter_context(chdir(folder))
        yield
