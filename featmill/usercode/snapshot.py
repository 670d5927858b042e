"""A function and what it reaches as bytes, with all of the user's code in them by value.

cloudpickle alone would send an importable module by name, and a worker would then import whatever
it finds under that name. It would also hand this process its own classes back instead of copies.
Snapshots go from a build to its workers only: none is ever stored.
"""

import builtins
import io
import marshal
import pickle
import sys
from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module
from types import CellType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from featmill.usercode import introspection
from featmill.usercode.installed import installed_name, is_own, named
from featmill.usercode.reach import Reach


class _Scope:
    """Stands for a module's globals, which its functions' copies must share."""

    def __init__(self, scope: dict[str, Any]) -> None:
        self.scope = scope

    def __reduce__(self) -> tuple[Any, ...]:
        kept = {name: self.scope.get(name) for name in ("__file__", "__package__")}
        if "__path__" in self.scope:
            kept["__path__"] = list(self.scope["__path__"])
        return _module, (str(self.scope.get("__name__")), kept)


class Snapshot(cloudpickle.Pickler):
    def __init__(self, reach: Reach) -> None:
        self._file = io.BytesIO()
        super().__init__(self._file)
        self._reach = reach
        self._scopes: dict[int, _Scope] = {}

    def of(self, function: Any) -> bytes:
        if self._reach.failure:
            raise self._reach.failure
        self.dump((function, self._reach.modules))
        return self._file.getvalue()

    def values(self, values: dict[str, Any]) -> dict[str, Any]:
        """What the copy of a scope gets, of these globals."""
        return values

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, ModuleType):
            return self._module(value)
        if isinstance(value, type):
            own = introspection.is_own_class(value)
            return self._class(value) if own else super().reducer_override(value)
        if type(value) is FunctionType and is_own(value.__globals__):
            return self._function(
                value, self._scope(value.__globals__), introspection.globals_of(value)
            )
        if value is not named and (name := installed_name(value)):
            return named, name
        if wrapper := introspection.of_wrapper(value):
            return wrapper
        if type(value) is FunctionType and value is not named:
            with suppress(KeyError):
                return self._function(value, sys.modules[value.__globals__["__name__"]], {})
        return super().reducer_override(value)

    def _scope(self, scope: dict[str, Any]) -> _Scope:
        return self._scopes.setdefault(id(scope), _Scope(scope))

    def _module(self, module: ModuleType) -> tuple[Any, ...]:
        if not is_own(vars(module)) or introspection.is_compiled(module):
            return _library, (module.__name__, list(_submodules(module, self._reach.names)))
        values = self.values(self._reach.attributes(module))
        return _itself, (self._scope(vars(module)),), values, None, None, _fill_module

    def _function(self, function: FunctionType, home: Any, used: dict[str, Any]) -> tuple[Any, ...]:
        # Values follow as the state, after the function exists, because they may refer back to it.
        parts = ("__name__", "__qualname__", "__module__", "__doc__", "__dict__")
        parts += ("__defaults__", "__kwdefaults__")  # type: ignore[assignment]
        state = self.values(used), {part: getattr(function, part) for part in parts}
        arguments = marshal.dumps(function.__code__), home, function.__closure__
        return _function, arguments, state, None, None, _fill_function

    def _class(self, kind: type) -> tuple[Any, ...]:
        module = sys.modules.get(kind.__module__)
        lent = module and kind.__module__ not in cloudpickle.list_registry_pickle_by_value()
        if lent:
            cloudpickle.register_pickle_by_value(module)
        try:
            make, arguments, *rest = super().reducer_override(kind)
        finally:
            if lent:
                cloudpickle.unregister_pickle_by_value(module)
        # The last argument but one is the key under which cloudpickle would find the original.
        return make, (*arguments[:-2], None, arguments[-1]), *rest


def _reduce_cell(cell: CellType) -> tuple[Any, ...]:
    try:
        return _cell, (), (cell.cell_contents,), None, None, _fill_cell
    except ValueError:
        return _cell, ()


Snapshot.dispatch_table = {**cloudpickle.Pickler.dispatch_table, CellType: _reduce_cell}


class _Restorer(pickle.Unpickler):
    gaps: dict[int, Any]

    def persistent_load(self, gap: str) -> Any:
        return self.gaps[int(gap)]


def restored(snapshot: bytes, gaps: dict[int, Any] | None = None) -> tuple[Any, dict[str, Any]]:
    """A new copy of the function, and of the modules that it may import."""
    restorer = _Restorer(io.BytesIO(snapshot))
    restorer.gaps = gaps or {}
    return restorer.load()


def _submodules(module: ModuleType, names: set[str]) -> Iterable[str]:
    """Those that the code may count on, as after `import scipy.signal`."""
    for name in names:
        if (found := sys.modules.get(inner := f"{module.__name__}.{name}")) is not None:
            yield inner
            if found.__name__ == inner:
                yield from _submodules(found, names)


def _library(name: str, submodules: list[str]) -> ModuleType:
    module = import_module(name)
    for submodule in submodules:
        with suppress(ImportError):
            import_module(submodule)
    return module


def _module(name: str, kept: dict[str, Any]) -> ModuleType:
    module = ModuleType(name)
    vars(module).update({key: value for key, value in kept.items() if value is not None})
    vars(module)["__builtins__"] = vars(builtins)
    return module


def _itself(value: Any) -> Any:
    return value


def _fill_module(module: ModuleType, values: dict[str, Any]) -> None:
    vars(module).update(values)


def _function(code: bytes, home: ModuleType, cells: Any) -> FunctionType:
    return FunctionType(marshal.loads(code), vars(home), closure=cells)


def _fill_function(function: FunctionType, state: tuple[dict[str, Any], dict[str, Any]]) -> None:
    used, parts = state
    function.__globals__.update(used)
    for part, value in parts.items():
        setattr(function, part, value)


def _cell() -> CellType:
    return CellType()


def _fill_cell(cell: CellType, state: tuple[Any]) -> None:
    cell.cell_contents = state[0]
