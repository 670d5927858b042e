"""Loading FILE.py:NAME. The modules that this brings in belong to the build, not to the host."""

import functools
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from types import CodeType, FunctionType, ModuleType
from typing import Any

from featmill.errors import FeatmillError, UsageError
from featmill.messages import listed
from featmill.usercode.bytecode import mentions
from featmill.usercode.installed import is_installed, is_own, is_own_spec
from featmill.usercode.tracebacks import users_traceback

_TURN = threading.RLock()  # two builds may each have a module of one name


class Modules:
    """Modules that can be imported only inside `importable`. They never displace the host's."""

    def __init__(self, folders: Sequence[str] = (), loaded: dict[str, Any] | None = None) -> None:
        self.folders, self.loaded = list(folders), dict(loaded or {})
        self._found: list[str] = []
        self._thread = 0

    @contextmanager
    def importable(self) -> Iterator[None]:
        if not self.folders:
            yield
            return
        with _TURN:
            self._found = [name for name in self.loaded if name not in sys.modules]
            self._thread = threading.get_ident()
            sys.modules.update({name: self.loaded[name] for name in self._found})
            sys.path[:0] = self.folders
            sys.meta_path.insert(0, self)
            try:
                yield
            finally:
                sys.meta_path.remove(self)
                for folder in self.folders:
                    with suppress(ValueError):
                        sys.path.remove(folder)
                self.loaded |= {n: sys.modules.pop(n) for n in self._found if n in sys.modules}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        """As the process would find it, but one of the user's is loaded by `_SourceOnly`."""
        others = [each for each in sys.meta_path if each is not self and hasattr(each, "find_spec")]
        for finder in others if threading.get_ident() == self._thread else ():
            if (spec := finder.find_spec(name, path, target)) is not None:
                is_source = type(spec.loader) is SourceFileLoader
                if (is_source or not spec.has_location) and is_own_spec(spec):
                    self._found.append(name)
                    if is_source:
                        spec.loader = _SourceOnly(name, str(spec.origin), self.folders[0])
                return spec
        return None

    def function(self, path: str, name: str) -> Any:
        """Run a file in the first folder, and take a name from it. Call it inside `importable`."""
        file = os.path.basename(path)
        home = file.removesuffix(".py").replace(".", "_")
        libraries = [folder for folder in sys.path if is_installed(os.path.abspath(folder))]
        while home in sys.modules or PathFinder.find_spec(home, libraries):
            home += "_featurizer"
        loader = _SourceOnly(home, path, self.folders[0])
        spec: Any = spec_from_file_location(home, path, loader=loader)
        module = sys.modules[home] = module_from_spec(spec)
        self._found.append(home)
        try:
            loader.exec_module(module)
        except UsageError:
            raise
        except (Exception, SystemExit) as error:
            raise FeatmillError(f"Cannot load {file}.\n{users_traceback(error)}") from None
        try:
            function = functools.reduce(getattr, name.split("."), module)
        except AttributeError:
            own = [
                key
                for key, value in vars(module).items()
                if isinstance(value, FunctionType) and value.__module__ == home
            ]
            others = f" Its functions are: {listed(own)}." if own else ""
            raise UsageError(f"--featurizer: {file} has no {name!r}.{others}") from None
        if not callable(function):
            raise UsageError(f"--featurizer: {name} in {file} is not a function.")
        return function


class _SourceOnly(SourceFileLoader):
    """Neither reads nor writes a .pyc, which misses an edit that keeps the size and the second."""

    def __init__(self, name: str, path: str, folder: str) -> None:
        super().__init__(name, path)
        self._folder = folder

    def get_code(self, fullname: str) -> CodeType:
        source = self.get_data(self.path)
        vars(sys.modules[fullname].__spec__)["featmill_source"] = source
        code = compile(source, self.path, "exec", dont_inherit=True)
        for name in {each.module.partition(".")[0] for each in mentions(code).imports}:
            self._check_not_hidden(name, sys.modules.get(name))
        return code

    def _check_not_hidden(self, name: str, held: ModuleType | None) -> None:
        beside = held and is_own(vars(held)) and PathFinder.find_spec(name, [self._folder])
        ours, other = getattr(beside, "origin", None), getattr(held, "__file__", None)
        if ours and other and os.path.realpath(ours) != os.path.realpath(other):
            raise UsageError(
                f"{os.path.basename(self.path)} imports {ours}, but this session has already "
                f"imported {other} as `{name}`. Rename one, or use the command line."
            )
