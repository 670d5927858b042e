"""The user's modules, kept apart from those of the process and loaded from their source alone."""

import os
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from types import CodeType, ModuleType
from typing import Any

from featmill.usercode.installed import is_installed, is_own

_TURN = threading.RLock()  # sys.modules and sys.path belong to the whole process


class SourceOnly(SourceFileLoader):
    """Neither reads nor writes a .pyc, which misses an edit that keeps the size and the second."""

    source: bytes | None = None

    def get_code(self, fullname: str) -> CodeType:
        self.source = self.get_data(self.path)
        return compile(self.source, self.path, "exec", dont_inherit=True)


class Modules:
    """A set of the user's modules, which the process can import only inside `visible`."""

    def __init__(self, folders: Sequence[str] = ()) -> None:
        self.folders = list(folders)
        self.by_name: dict[str, ModuleType] = {}

    @contextmanager
    def visible(self, *, alone: bool = False) -> Iterator[None]:
        """Own modules that are imported meanwhile join the set. `alone` hides the process's."""
        with _TURN:
            hidden = [name for name in list(sys.modules) if alone and _can_reload(name)]
            saved = {n: sys.modules.pop(n) for n in {*hidden, *self.by_name} if n in sys.modules}
            before, path = set(sys.modules), sys.path[:]
            sys.modules.update(self.by_name)
            sys.path[:0] = self.folders
            sys.meta_path.insert(0, _Finder)
            try:
                yield
            finally:
                for name in set(sys.modules) - before:
                    if name in self.by_name or _can_reload(name):
                        self.by_name[name] = sys.modules[name]
                for name in self.by_name.keys() - before:
                    sys.modules.pop(name, None)
                sys.modules.update(saved)
                sys.meta_path.remove(_Finder)
                self.folders = [*(each for each in sys.path if each not in path), *self.folders]
                self.folders = list(dict.fromkeys(self.folders))
                sys.path[:] = path


def load(path: str, name: str) -> ModuleType:
    """Run a file as the module `name`. Call it inside `Modules.visible`."""
    spec = spec_from_file_location(name, path, loader=SourceOnly(name, path))
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def source_of(scope: dict[str, Any]) -> bytes | None:
    """A module's source. A script or a notebook has none: most of it is not the featurizer."""
    if scope.get("__name__") == "__main__" or scope.get("__spec__") is None:
        return None
    if isinstance(loader := scope.get("__loader__"), SourceOnly):
        return loader.source
    try:
        with open(scope["__file__"], "rb") as file:
            return file.read()
    except (OSError, KeyError, TypeError):
        return None


def note_sources() -> None:
    """Remember the source of the user's imported modules, to know later if it was edited."""
    for name in filter(_can_reload, list(sys.modules)):
        first_source(vars(sys.modules[name]))


def first_source(scope: dict[str, Any]) -> bytes | None:
    """The earliest source that is known of a module since it was last loaded."""
    spec = scope.get("__spec__")  # a reload replaces it
    if not isinstance(spec, ModuleSpec):
        return None
    if "featmill_source" not in vars(spec):
        vars(spec)["featmill_source"] = source_of(scope)
    return vars(spec)["featmill_source"]


def is_own_spec(spec: ModuleSpec) -> bool:
    places = [spec.origin] if spec.has_location else list(spec.submodule_search_locations or ())
    return not all(is_installed(os.path.abspath(str(place))) for place in places)


def _can_reload(name: str) -> bool:
    """Whether this is one of the user's modules or packages, written in Python."""
    module = sys.modules.get(name)
    if type(module) is not ModuleType or name in ("__main__", "__mp_main__"):
        return False
    scope = vars(module)
    if isinstance(file := scope.get("__file__"), str):
        return file.endswith(".py") and not is_installed(file)
    return "__path__" in scope and is_own(scope)


class _Finder:
    """Finds modules as the process would, and has the user's loaded by `SourceOnly`."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        for finder in sys.meta_path:
            if finder is _Finder or not hasattr(finder, "find_spec"):
                continue
            if (spec := finder.find_spec(name, path, target)) is not None:
                if type(spec.loader) is SourceFileLoader and is_own_spec(spec):
                    spec.loader = SourceOnly(name, str(spec.origin))
                return spec
        return None
