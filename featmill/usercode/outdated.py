"""Modules that Python holds in another form than their files have, and their replacement.

That is so after an edit under a running notebook, and after Python has trusted an old .pyc.
"""

import marshal
import os
import sys
from contextlib import suppress
from importlib import import_module
from importlib.machinery import SourceFileLoader
from importlib.util import MAGIC_NUMBER
from types import CodeType, FunctionType, ModuleType
from typing import Any

from featmill.usercode.bytecode import nested
from featmill.usercode.introspection import of_code, whole
from featmill.usercode.modules import first_source, load
from featmill.usercode.reach import Reach
from featmill.usercode.snapshot import Snapshot, restored


def outdated(reach: Reach) -> list[str]:
    """The file names of the reached modules that are known to differ from their source."""
    scopes = filter(_is_outdated, reach.scopes.values())
    return sorted(os.path.basename(scope["__file__"]) for scope in scopes)


def renewed(function: Any, reach: Reach) -> Any:
    """The function on newly imported modules. Call it inside `Modules.visible(alone=True)`."""
    pairs = [
        (scope, _imported_again(scope))
        for scope in reach.scopes.values()
        if scope.get("__spec__") is not None and scope["__name__"] != "__main__"
    ]
    renewal = _Renewal(reach, pairs)
    return restored(renewal.of(function), renewal.replacements)[0]


def _imported_again(scope: dict[str, Any]) -> ModuleType:
    name, file = scope["__name__"], scope.get("__file__")
    if name in sys.modules or "." in name or not file:
        return import_module(name)
    return load(file, name)  # its folder need not be on the path any more


class _Renewal(Snapshot):
    """Copies the script's functions, and leaves gaps for what they hold of the old modules."""

    def __init__(self, reach: Reach, pairs: list[tuple[dict[str, Any], ModuleType]]) -> None:
        super().__init__(reach)
        self.replacements: dict[int, Any] = {}
        self._imported: dict[tuple[str, int], Any] = {}  # what `from old import name` gave
        for old, new in pairs:
            if (module := reach.modules.get(new.__name__)) is not None:
                self.replacements[id(module)] = new
            for name, value in whole(old).items():
                if name in vars(new) and not name.startswith("__"):
                    self._imported[name, id(value)] = fresh = vars(new)[name]
                    self.replacements[id(fresh)] = fresh
                    if callable(value):
                        self.replacements[id(value)] = fresh

    def persistent_id(self, value: Any) -> str | None:
        # As text, since pickle asks about the id that it is given too.
        return f"{id(value)}" if id(value) in self.replacements else None

    def values(self, values: dict[str, Any]) -> dict[str, Any]:
        return {name: self._imported.get((name, id(old)), old) for name, old in values.items()}


def _is_outdated(scope: dict[str, Any]) -> bool:
    spec, file = scope.get("__spec__"), str(scope.get("__file__"))
    if spec is None or scope.get("__name__") == "__main__" or not file.endswith(".py"):
        return False
    try:
        with open(file, "rb") as opened:
            source = opened.read()
        code = compile(source, file, "exec", dont_inherit=True)
        first = first_source(scope) or b""
        if first != source and _essence(compile(first, file, "exec", 0, True)) != _essence(code):
            return True
    except OSError:
        return False
    except (SyntaxError, ValueError):
        return True
    if type(spec.loader) is not SourceFileLoader:  # ours uses no .pyc; pytest's rewrites the code
        return False
    return _differs_from_pyc(code, spec.cached) or _has_other_functions(scope, code)


def _differs_from_pyc(code: CodeType, path: str | None) -> bool:
    # The import wrote or read this file, so it holds the code that ran.
    with suppress(OSError, EOFError, ValueError, TypeError), open(path or "", "rb") as file:
        if file.read(16).startswith(MAGIC_NUMBER):
            return _essence(marshal.load(file)) != _essence(code)
    return False


def _has_other_functions(scope: dict[str, Any], code: CodeType) -> bool:
    written = [_essence(each) for each in nested(code)]
    return any(
        _essence(value.__code__) not in written
        for value in list(scope.values())
        if type(value) is FunctionType and value.__code__.co_filename == code.co_filename
    )


def _essence(code: CodeType) -> tuple[Any, ...]:
    *parts, constants = of_code(code)
    return *parts, [_essence(c) if isinstance(c, CodeType) else (type(c), c) for c in constants]
