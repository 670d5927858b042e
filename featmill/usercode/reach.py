"""Everything that a function reaches, hashed by value: code, data, own modules and libraries."""

import builtins
import dataclasses
import enum
import os
import sys
from importlib import import_module
from importlib.util import find_spec, resolve_name
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from xxhash import xxh3_128

from featmill.usercode import hazards, introspection
from featmill.usercode.bytecode import Import, Use, mentions
from featmill.usercode.declared import DEPENDS
from featmill.usercode.installed import installed_name, is_own
from featmill.usercode.modules import is_own_spec, source_of

_ATOMS = (type(None), bool, float, complex, bytes, bytearray, range, type(...))


class Reach:
    """Paths below `anchors` are hashed as relative ones, and listed in `paths` as they are."""

    def __init__(self, function: Any, title: str, anchors: list[str]) -> None:
        self.doubts: list[str] = []  # why the hash may not decide the results
        self.unwatched: list[str] = []  # what it uses that can open files unseen
        self.depends: list[tuple[str, str]] = []
        self.paths: list[str] = []
        self.libraries = {"numpy"}
        self.modules: dict[str, ModuleType] = {}  # the own ones that it holds or imports
        self.scopes: dict[int, dict[str, Any]] = {}  # the globals of all the own code
        self.files: set[str] = set()  # that its code was compiled from
        self.names: set[str] = set()
        self.failure: Exception | None = None  # what ended the walk early
        self._home = anchors[0]
        self._anchors = [os.path.join(anchor, "") for anchor in anchors]
        self._state = xxh3_128()
        self._seen: dict[int, tuple[int, Any]] = {}
        self._label = title
        try:
            self._visit(function)
            self._visit_attributes()
        except Exception as error:  # an object's own hooks can raise anything
            self.doubts.append(f"it uses `{self._label}`, which cannot be examined: {error}.")
            self.failure = error
        self.digest = self._state.hexdigest()

    def attributes(self, module: ModuleType) -> dict[str, Any]:
        """What the code can get from one of the own modules."""
        scope = vars(module)
        unnamed = self.names & hazards.REFLECTION or self.libraries & hazards.UNPICKLERS
        if unnamed or "__getattr__" in self.names:
            return introspection.whole(scope)
        return {
            name: value for name, value in introspection.whole(scope).items() if name in self.names
        }

    def anchored(self, text: str) -> str:
        for number, anchor in enumerate(self._anchors):
            if len(anchor) > 1 and (text + os.sep).startswith(anchor):
                return f"\0{number}{text[len(anchor) :]}"
        return text

    def _put(self, *parts: object) -> None:
        self._state.update(ascii(parts).encode())

    def _visit_named(self, values: dict[str, Any]) -> None:
        outer = self._label
        self._put(len(values))
        for name in sorted(values):
            self._label = outer if name.startswith("__") else name
            self._put(name)
            self._visit(values[name])
        self._label = outer

    def _visit_attributes(self) -> None:
        """Until no more turn up: an attribute's code can name further attributes."""
        done: set[tuple[str, str]] = set()
        while waiting := {
            f"{name}.{attribute}": (name, attribute, value)
            for name, module in list(self.modules.items())
            for attribute, value in self.attributes(module).items()
            if (name, attribute) not in done
        }:
            done.update(each[:2] for each in waiting.values())
            self._visit_named({label: each[2] for label, each in waiting.items()})

    def _visit(self, value: Any) -> None:
        kind = type(value)
        if kind in _ATOMS:
            self._put(value)
        elif kind is int:
            self._put("int", hex(value))
        elif kind is str or isinstance(value, PurePath):
            if (text := self.anchored(str(value))) != str(value):
                self.paths.append(str(value))
            self._put(kind.__name__, text)
        elif kind is tuple or kind is frozenset:
            self._visit_items(value)
        elif kind is CodeType:
            self._visit(introspection.of_code(value))
        elif id(value) in self._seen:
            self._put("again", self._seen[id(value)][0])
        else:
            self._seen[id(value)] = len(self._seen), value  # held, so that its id is not reused
            self._visit_object(value)

    def _visit_items(self, values: Any) -> None:
        self._put(type(values).__name__, len(values))
        if isinstance(values, set | frozenset):
            values = sorted(values, key=_order)
        for value in values:
            self._visit(value)

    def _visit_object(self, value: Any) -> None:
        import numpy as np

        kind = type(value)
        if kind in (list, set):
            self._visit_items(value)
        elif kind is dict:
            self._visit_items(list(value.items()))
        elif kind in (np.ndarray, np.memmap):
            self._put("array", value.dtype.descr, value.shape, value.flags.f_contiguous)
            if value.dtype.hasobject:
                self._visit(value.tolist())
            else:
                self._state.update(value.tobytes())
        elif isinstance(value, ModuleType):
            self._visit_module(value)
        elif isinstance(value, type):
            self._visit_class(value)
        elif kind is FunctionType and is_own(value.__globals__):
            self._visit_function(value)
        elif (owner := introspection.owner_of(value)) is not None:
            self._put("method", value.__name__)
            self._visit((owner, value.__func__ if kind is MethodType else None))
        elif name := installed_name(value):
            self._visit_installed(*name)
        elif kind is FunctionType and not introspection.of_wrapper(value):
            self._visit_function(value)
        elif (parts := introspection.of_wrapper(value) or self._reduced(value)) is not None:
            self._put(kind.__name__)
            self._note_depends(value, self._home)
            self._visit(parts)
        else:
            self.doubts.append(
                f"it uses `{self._label}`, a {kind.__name__} object. Only functions, modules, "
                "plain values and arrays can be fingerprinted."
            )
            self._visit(introspection.contents(value))  # the snapshot still needs the code in it

    def _reduced(self, value: Any) -> tuple[Any, ...] | None:
        """What pickle would rebuild a plain object from."""
        kind = type(value)
        if introspection.is_own_class(kind):
            record = dataclasses.is_dataclass(kind) or isinstance(value, tuple | enum.Enum)
            plain = record or kind.__module__ != "__main__"
        else:
            plain = introspection.is_plain_class(kind)
        return introspection.reduced(value) if plain else None

    def _visit_installed(self, module: str, name: str) -> None:
        self._put("installed", module, name)
        self._use_library(module)
        self._check(Use(module.rpartition(".")[2], name, False))
        if name in hazards.REFLECTION:
            self.names.add(name)

    def _use_library(self, module: str) -> None:
        self.libraries.add(package := module.partition(".")[0])
        if package in hazards.UNWATCHED:
            self.unwatched.append(package)

    def _visit_module(self, module: ModuleType) -> None:
        name, scope = module.__name__, vars(module)
        if not is_own(scope):
            # The version that is loaded, which an upgrade under a running notebook leaves behind.
            self._put("library", name, str(scope.get("__version__")))
            self._use_library(name)
        elif introspection.is_compiled(module):
            self.doubts.append(f"it uses `{name}`, a compiled module that has no version.")
        else:
            self.modules[name] = module
            self.names |= scope.keys() & {"__getattr__"}  # it may load modules that need any name
            self._visit_scope(scope)
            if (parent := sys.modules.get(name.rpartition(".")[0])) is not None:
                self._visit(parent)

    def _visit_scope(self, scope: dict[str, Any]) -> None:
        self._put("scope", scope.get("__name__"))
        if id(scope) not in self.scopes:
            self.scopes[id(scope)] = scope
            self._put(source_of(scope))

    def _visit_class(self, kind: type) -> None:
        if not introspection.is_own_class(kind):
            self._visit_installed(kind.__module__, kind.__qualname__)
            return
        self._put("class", kind.__qualname__)
        if (module := sys.modules.get(kind.__module__)) and is_own(vars(module)):
            self._visit_scope(vars(module))
        self._visit((type(kind), kind.__bases__))
        self._visit_named(introspection.of_class(kind))

    def _visit_function(self, function: FunctionType) -> None:
        scope, code = function.__globals__, function.__code__
        self._put("function", function.__name__)
        self._visit((code, function.__defaults__, function.__kwdefaults__))
        self._visit_named(cells := introspection.closure_of(function))
        self._visit_named({k: v for k, v in vars(function).items() if k != DEPENDS})
        self._note_depends(function, introspection.folder_of(scope) or self._home)
        if not is_own(scope):  # a library's decorator made it
            self._use_library(scope["__name__"])
            return
        self.files.add(code.co_filename)
        self._visit_scope(scope)
        found = mentions(code)
        self.names |= found.names
        used = introspection.globals_of(function)
        for use in sorted(found.uses):
            self._check(hazards.spelt_out(use, used | cells, found))
        self._visit_named(used)
        for each in sorted(found.imports):
            self._visit_import(each, scope.get("__package__"))

    def _note_depends(self, function: Any, folder: str) -> None:
        paths = getattr(function, "__dict__", {}).get(DEPENDS, ())
        self.depends += [(path, folder) for path in paths]

    def _visit_import(self, statement: Import, package: str | None) -> None:
        try:
            name = resolve_name(statement.module, package)
            top = name.partition(".")[0]
            if (loaded := sys.modules.get(top)) is not None:
                own = is_own(vars(loaded))
            elif (spec := find_spec(top)) is not None:
                own = is_own_spec(spec)
            else:
                self._put("absent", name)
                return
            if not own:
                self._use_library(name)
                return
            self.names.update(name.split("."))
            builtins.__import__(name, fromlist=statement.names)
            self._visit(import_module(name))
        except (Exception, SystemExit) as error:  # the function will meet it too, or handle it
            self.doubts.append(f"it imports `{statement.module}`, which fails: {error}.")

    def _check(self, use: Use) -> None:
        if use.name in hazards.UNWATCHED_NAMES:
            self.unwatched.append(use.name)
        if danger := hazards.hazard(use):
            name = use.name if use.owner in ("", "?", "builtins") else f"{use.owner}.{use.name}"
            self.doubts.append(f"it uses `{name}`, which {danger}.")


def _order(member: Any) -> str:
    """A key for a set's members that does not depend on the hash seed."""
    if isinstance(member, frozenset | tuple):
        keys = [_order(each) for each in member]
        return str(keys if isinstance(member, tuple) else sorted(keys))
    return repr(member)
