"""The user's source files: what they hold now, and whether that is what Python is running."""

import ast
import marshal
import sys
from collections.abc import Container, Iterable
from contextlib import suppress
from functools import lru_cache
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import MAGIC_NUMBER, resolve_name
from types import CodeType, FunctionType, ModuleType
from typing import Any

from featmill.fingerprints import digest
from featmill.usercode.bytecode import mentions, nested, of_code
from featmill.usercode.installed import is_own

Scope = dict[str, Any]


def source_of(scope: Scope) -> bytes | None:
    """A module's source. A script or a notebook has none: most of it is not the featurizer."""
    if scope.get("__name__") == "__main__" or not isinstance(scope.get("__spec__"), ModuleSpec):
        return None
    return _read(scope.get("__file__"))


def note_sources() -> None:
    """Remember the source of the user's imported modules, to know later if it was edited."""
    for module in list(sys.modules.values()):
        if type(module) is ModuleType and "__file__" in vars(module) and is_own(vars(module)):
            _first_source(vars(module))


def is_outdated(scope: Scope) -> bool:
    """It is after an edit under a running notebook, and after Python has trusted an old .pyc."""
    # IPython's autoreload keeps modules up to date without loading them again.
    if (source := source_of(scope)) is None or "IPython.extensions.autoreload" in sys.modules:
        return False
    try:
        code, first = (_compiled(each) for each in (source, _first_source(scope) or source))
    except (SyntaxError, ValueError):
        return True
    written, spec = list(map(_essence, nested(code))), scope["__spec__"]
    if _essence(first) != written[0]:
        return True
    if type(spec.loader) is not SourceFileLoader:  # ours uses no .pyc; pytest's rewrites the code
        return False
    # The import wrote or read this file, so it holds the code that ran.
    with suppress(OSError, EOFError, ValueError, TypeError), open(spec.cached, "rb") as file:
        if file.read(16).startswith(MAGIC_NUMBER) and _essence(marshal.load(file)) != written[0]:
            return True
    return any(
        _essence(value.__code__) not in written
        for value in list(scope.values())
        if type(value) is FunctionType
        and value.__globals__ is scope  # a decorator's wrapper may claim the file's name
        and value.__code__.co_filename == scope["__file__"]
    )


def code_hash(file: str, names: Container[str] | None) -> str:
    """Of a file, or of what a script says of `names`."""
    return digest(str(_read(file)) if names is None else _definitions(file, names))


def lists_a_set(file: Any, names: Container[str]) -> bool:
    """Whether a file makes one of these globals from a set."""
    return any(mentions(_compiled(each)).makes_set for each in _definitions(file, names))


def imported_files(scopes: Iterable[Scope], names: Container[str]) -> dict[str, bool]:
    """Their files and those of the own modules that they import, and whether each is a script."""
    files: dict[str, bool] = {}
    waiting = list(scopes)
    while waiting:
        scope = waiting.pop()
        if (whole := _read(file := scope.get("__file__"))) is None or file in files:
            continue
        files[str(file)] = is_script = source_of(scope) is None
        text = "\n".join(_definitions(file, names)) if is_script else whole
        with suppress(SyntaxError, ValueError, ImportError):
            for each in mentions(_compiled(text)).imports:
                name = resolve_name(each.module, scope.get("__package__"))
                found = map(sys.modules.get, [name, *(f"{name}.{inner}" for inner in each.names)])
                waiting += [vars(module) for module in found if module and is_own(vars(module))]
    return files


def _definitions(file: Any, names: Container[str]) -> list[str]:
    """The statements of a file that bind any of these globals."""
    try:
        statements = map(ast.unparse, ast.parse(_read(file) or b"").body)
        return [s for s in statements if any(n in names for n in mentions(_compiled(s)).stored)]
    except (SyntaxError, ValueError):
        return []


def _read(file: Any) -> bytes | None:
    if str(file).endswith(".py"):
        with suppress(OSError), open(file, "rb") as opened:
            return opened.read()
    return None


@lru_cache(maxsize=1024)
def _compiled(source: str | bytes) -> CodeType:
    return compile(source, "<source>", "exec", dont_inherit=True)


def _first_source(scope: Scope) -> bytes | None:
    """The earliest that is known since the module was loaded. A reload replaces its spec."""
    noted = getattr(scope.get("__spec__"), "__dict__", {})
    if "featmill_source" not in noted:
        noted["featmill_source"] = source_of(scope)
    return noted["featmill_source"]


def _essence(code: CodeType) -> tuple[Any, ...]:
    *parts, constants = of_code(code)
    return *parts, [_essence(c) if isinstance(c, CodeType) else (type(c), c) for c in constants]
