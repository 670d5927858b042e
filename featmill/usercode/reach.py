"""Everything that a function reaches, hashed by value: code, data, own modules and libraries."""

import builtins
import os
import re
import sys
from collections.abc import Sequence
from importlib.util import find_spec, resolve_name
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from xxhash import xxh3_128_hexdigest

from featmill.usercode import hazards, introspection
from featmill.usercode.bytecode import Import, Use, mentions, nested, of_code
from featmill.usercode.installed import installed_name, is_own, is_own_spec
from featmill.usercode.needs import NEEDS

_ATOMS = {type(None), bool, float, complex, range, type(...)}


class Reach:
    """Paths below `anchors` are hashed as relative ones, and listed in `paths` as they are."""

    def __init__(self, function: Any, anchors: Sequence[str] = ()) -> None:
        self.doubts: list[str] = []  # why the hash may not decide the results
        self.unwatched: list[str] = []  # what it uses that can open files unseen
        self.depends: list[tuple[str, str]] = []
        self.rates: set[int] = set()  # that the functions in it ask for
        self.paths: list[str] = []
        self.libraries = {"numpy"}
        self.modules: dict[str, ModuleType] = {}  # the own ones that it holds or imports
        self.scopes: dict[int, dict[str, Any]] = {}  # the globals of all the own code
        self.classes: list[type] = []
        self.code: set[CodeType] = set()
        self.names: set[str] = set()  # that the code mentions
        self.texts: list[str] = []  # the strings in the code
        self.uses_set = False
        self.generators: list[Any] = []  # of random numbers
        self.variables: dict[tuple[str, str], None] = {}  # names and hashes, the innermost first
        self._anchors = list(anchors)
        self._seen: dict[int, tuple[str, Any]] = {}  # the object is held, so its id is not reused
        self._memos: list[Any] = []
        self._label, self._in_library = "the function", False
        self.digest, self.memos = "", {}
        try:
            self.digest = _digest(self._hash(function), self._attributes())
            self.memos = self._memo_entries()
        except Exception as error:  # an object's own hooks can raise anything
            self.doubts.append(f"it uses `{self._label}`, which cannot be examined: {error!r}.")
            self.digest = _digest(list(self.variables))
        self._seen.clear()  # it may hold a copy of each of a model's weights

    def attributes(self, module: ModuleType) -> dict[str, Any]:
        """What the code can get from one of the own modules."""
        unnamed, waiting = self.names & hazards.REFLECTION, introspection.lazy_submodules(module)
        for name in sorted(waiting if unnamed else waiting & self.names):
            getattr(module, name, None)
        names = [name for name in introspection.attributes(module) if unnamed or name in self.names]
        return introspection.variables(vars(module), names)

    def anchored(self, text: str) -> str:
        for number, anchor in enumerate(self._anchors):
            if len(folder := os.path.join(anchor, "")) > 1 and (text + os.sep).startswith(folder):
                return f"\0{number}{text[len(folder) :]}"
        return text

    def _attributes(self) -> list[Any]:
        """Of modules, and classes' subclasses, until their code names no further ones."""
        done: dict[tuple[str, str], Any] = {}
        while True:
            found = {
                (name, attribute): value
                for name, module in list(self.modules.items())
                for attribute, value in self.attributes(module).items()
            }
            for number, kind in enumerate(self.classes if "__subclasses__" in self.names else ()):
                found[str(number), f"{kind.__name__}.__subclasses__"] = type.__subclasses__(kind)
            if not (waiting := sorted(found.keys() - done.keys())):
                return sorted(done.items())
            done |= {key: self._named({key[1]: found[key]}) for key in waiting}

    def _memo_entries(self) -> dict[str, str]:
        """Apart from the rest, since a worker's memos start empty. They may hold anything."""
        found, kept = {}, (self.doubts, self.libraries)
        self.doubts, self.libraries, self._in_library = [], set(), True
        for memo in self._memos:
            for key, value in introspection.remembered(memo):
                name = getattr(memo, "__name__", "memo")
                found[f"{name} {_digest(self._hash((memo, key)))}"] = self._hash(value)
        self.doubts, self.libraries = kept
        return found

    def _named(self, values: dict[str, Any]) -> list[tuple[str, str]]:
        outer, hashes = self._label, []
        for name in sorted(values, key=str):
            self._label = outer if str(name).startswith("__") else name
            hashes.append((name, self._hash(values[name])))
            self.variables[self._label, hashes[-1][1]] = None
        self._label = outer
        return hashes

    def _hash(self, value: Any) -> str:
        kind = type(value)
        if kind in _ATOMS or kind is int:
            return hex(value) if kind is int else repr(value)
        if kind is str or isinstance(value, PurePath):
            if (text := self.anchored(str(value))) != str(value):
                self.paths.append(str(value))
            return ascii((kind is str, text))
        if id(value) not in self._seen:
            self._seen[id(value)] = f"within {self._label}", value
            self._seen[id(value)] = _digest(self._parts(value)), value
        return self._seen[id(value)][0]

    def _parts(self, value: Any) -> Any:
        kind = type(value)
        if kind in (bytes, bytearray):
            return kind.__name__, xxh3_128_hexdigest(value)
        if kind in (list, tuple):
            return kind.__name__, list(map(self._hash, value))
        if kind in (set, frozenset):
            self.uses_set |= len(value) > 1 and not self._in_library
            return kind.__name__, sorted(map(self._hash, sorted(value, key=_order)))
        if kind is dict:
            items = [item for item in list(value.items()) if not introspection.is_noise(item[0])]
            return [(self._hash(key), self._hash(held)) for key, held in items]
        if kind in (np.ndarray, np.memmap):
            return "array", self._inside(introspection.of_array(value))
        if kind is CodeType:
            return self._inside(of_code(value))
        if isinstance(value, ModuleType):
            return self._module(value)
        if isinstance(value, type):
            return self._class(value)
        if kind is FunctionType and is_own(value.__globals__):
            return self._function(value)
        if name := installed_name(value):
            return self._installed(*name)
        return self._object(value)

    def _inside(self, parts: Any, in_library: bool = True) -> str:
        """What a library keeps in its objects is hashed, but is not what the user's code does."""
        outer, self._in_library = self._in_library, in_library
        hashed = self._hash(parts)
        self._in_library = outer
        return hashed

    def _object(self, value: Any) -> Any:
        kind = type(value)
        if kind is introspection.MEMO:
            self._memos.append(value)
        elif introspection.is_generator(value):
            self.generators.append(value)
        elif value is os.environ:
            return self._check(Use("os", "environ", False))
        if kind not in (FunctionType, MethodType):
            self._note_needs(value, None)
        if (parts := introspection.stand_in(value)) is not None:
            return kind.__name__, self._hash(parts)
        if kind is FunctionType:  # a library's decorator made it
            return self._function(value)
        own, native = introspection.is_own_class(kind), introspection.has_native_base(kind)
        parts = introspection.reduced(value) if native or not own else ()
        if parts is None and native and not own:
            self.doubts.append(
                f"it uses `{self._label}`, which is or holds a {kind.__name__} object, whose "
                "content cannot be read. Make that in a function under functools.cache."
            )
        elif parts is None:  # it refuses to be pickled, as a parametrized torch module does
            parts = introspection.of_instance(value)
        attributes = self._named(introspection.of_instance(value)) if own else ()
        in_library = kind.__module__ not in ("functools", "types")
        return self._inside(kind), attributes, self._inside(parts, in_library)

    def _installed(self, module: str, name: str) -> Any:
        self._use_library(module)
        if not self._in_library:
            self._check(Use(module.rpartition(".")[2], name, False))
            self.names |= {name} & (hazards.REFLECTION | hazards.FILE_TIMES)
        return "installed", module, name

    def _use_library(self, module: str) -> None:
        self.libraries.add(module)
        if (package := module.partition(".")[0]) in hazards.UNWATCHED and not self._in_library:
            self.unwatched.append(package)

    def _module(self, module: ModuleType) -> Any:
        name, scope = module.__name__, vars(module)
        if not is_own(scope):
            self._use_library(name)
            # The version that is loaded, which an upgrade under a running notebook leaves behind.
            return "library", name, name == "featmill" or str(scope.get("__version__"))
        if introspection.is_compiled(module):
            self.doubts.append(f"it uses `{name}`, a compiled module that has no version.")
            return name
        self.modules[name], self.scopes[id(scope)] = module, scope
        self.names |= scope.keys() & {"__getattr__"}  # it may load modules that need any name
        return "module", name, self._hash(sys.modules.get(name.rpartition(".")[0]))

    def _class(self, kind: type) -> Any:
        if not introspection.is_own_class(kind):
            return self._installed(kind.__module__, kind.__qualname__)
        if (module := sys.modules.get(kind.__module__)) and is_own(vars(module)):
            self.scopes[id(vars(module))] = vars(module)
        self.classes.append(kind)
        self._note_needs(kind, None)
        bases = self._inside((type(kind), kind.__bases__))
        return kind.__name__, bases, self._named(introspection.attributes(kind))

    def _function(self, function: FunctionType) -> Any:
        scope, code, outer = function.__globals__, function.__code__, self._in_library
        self._note_needs(function, introspection.folder_of(scope))
        cells, used, imports = introspection.closure_of(function), {}, []
        self._in_library = not is_own(scope)
        if self._in_library:
            self._use_library(scope["__name__"])
        else:
            self.scopes[id(scope)] = scope
            self.code.update(nested(code))
            self.names |= (found := mentions(code)).names
            self.texts += found.texts
            self.uses_set |= found.makes_set
            # pandas looks up the @NAME in a query.
            quoted = r"\w+" if found.globals & hazards.WHOLE_SCOPE else r"(?<=@)\w+"
            wanted = {*found.globals, *re.findall(quoted, " ".join(found.texts))}
            used = introspection.variables(scope, sorted(wanted - {"__builtins__"}))
            for use in sorted(found.uses):
                self._check(hazards.spelt_out(use, used | cells, found))
            imports = [
                self._import(each, scope.get("__package__")) for each in sorted(found.imports)
            ]
        marks = {name: held for name, held in vars(function).items() if name != NEEDS}
        defaults = {"__defaults": function.__defaults__, "__keywords": function.__kwdefaults__}
        values = [self._named(each) for each in (defaults, cells, marks, used)]
        self._in_library = outer
        return function.__name__, self._hash(code), values, imports

    def _note_needs(self, marked: Any, folder: str | None) -> None:
        needs = getattr(marked, "__dict__", {}).get(NEEDS, {})
        home = folder or next(iter(self._anchors), "")
        self.depends += [(path, home) for path in needs.get("depends", ())]
        self.rates |= {needs["sample_rate"]} if "sample_rate" in needs else set()

    def _import(self, statement: Import, package: str | None) -> Any:
        try:
            name = resolve_name(statement.module, package)
            if (loaded := sys.modules.get(top := name.partition(".")[0])) is not None:
                own = is_own(vars(loaded))
            elif (spec := find_spec(top)) is not None:
                own = is_own_spec(spec)
            else:
                return "absent"
            if not own:
                return self._use_library(name)
            self.names.update(name.split("."))
            builtins.__import__(name, fromlist=statement.names)
        except (Exception, SystemExit) as error:  # the function will meet it too, or handle it
            return self.doubts.append(f"it imports `{statement.module}`, which fails: {error}.")
        return self._hash(sys.modules[name])

    def _check(self, use: Use) -> None:
        if use.name in hazards.UNWATCHED_NAMES:
            self.unwatched.append(use.name)
        if use.owner == "featmill" and (ours := getattr(sys.modules["featmill"], use.name, None)):
            self.libraries.add(getattr(ours, "__module__", f"featmill.{use.name}"))
        if danger := hazards.hazard(use, self.names):
            name = use.name if use.owner in ("", "?", "builtins") else f"{use.owner}.{use.name}"
            self.doubts.append(f"it uses `{name}`, which {danger}.")


def _digest(*parts: Any) -> str:
    return xxh3_128_hexdigest(ascii(parts).encode())


def _order(member: Any) -> str:
    """A key for a set's members that does not depend on the hash seed."""
    if isinstance(member, frozenset | tuple):
        keys = [_order(each) for each in member]
        return str(keys if isinstance(member, tuple) else sorted(keys))
    return repr(member)
