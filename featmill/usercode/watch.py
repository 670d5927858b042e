"""Seeing which files, programs and connections the user's code opens while it runs."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, wraps
from types import FrameType
from typing import Any

from featmill.usercode import hub
from featmill.usercode.declared import Declared
from featmill.usercode.edits import source_of
from featmill.usercode.installed import is_installed, is_own
from featmill.usercode.reach import Reach

_ON_PATHS = {
    "open": "opens",
    "sqlite3.connect": "opens",
    "os.listdir": "lists",
    "os.scandir": "lists",
    "os.stat": "reads",
}
_NETWORK = ("socket.connect", "socket.getaddrinfo")
_PROGRAMS = ("subprocess.Popen", "os.system", "os.fork", "os.posix_spawn", "os.spawn")
_UNPICKLING = "pickle.find_class"
_UNSEEN_CLASS = "it unpickles `{}`, a class of yours that its code does not name. Name it there."
_TEMPORARY = ("tempfile.mkstemp", "tempfile.mkdtemp")
_EVENTS = {*_ON_PATHS, *_NETWORK, *_PROGRAMS, _UNPICKLING, *_TEMPORARY, "exec"}
# These have no audit event, and are all that Python sees of soundfile's reads. On Windows, those of
# os.path do not go through os.stat.
_UNAUDITED = [(os, "stat"), (os, "access"), *((os.path, n) for n in ("exists", "isdir", "isfile"))]
_HUB_CLIENTS = {"huggingface_hub", "transformers", "sentence_transformers", "timm"}
# These read code, or facts about the machine, whoever calls them.
_MACHINERY = (
    *("importlib.metadata", "zipimport"),
    *("warnings", "_py_warnings", "traceback", "inspect", "logging", "zoneinfo", "platform"),
    *("numba", "llvmlite", "threadpoolctl", "joblib.externals.loky.backend.context", "tempfile"),
    *(f"featmill.{name}" for name in ("fingerprints", "kernels", "parallel", "precomputed")),
    "audioread",  # librosa.load has it look for ffmpeg, and reaches the file through soundfile
)
_MACHINERY_PREFIXES = ("importlib._bootstrap", "_frozen_importlib", *(f"{m}." for m in _MACHINERY))
_SYSTEM = ("/proc/", "/sys/", "/dev/null", "/dev/stdout", "/dev/stderr")

_active: list["Watch"] = []
_unaudited: dict[Any, Any] = {}
_changing = threading.Lock()
_hearing = threading.local()  # so that a watch does not hear its own look at a path


class Watch:
    """`reason` is set for good by the first undeclared input, which the code may have memoised."""

    def __init__(self, declared: Declared, reach: Reach) -> None:
        self.reason = ""
        self.read: set[str] = set()  # the real paths of the files that it opened, and its models
        self._declared, self._reach = declared, reach
        self._files = {code.co_filename for code in reach.code}
        self._others: set[int | None] = set()  # the threads that were there before
        self._temporary: set[str] = set()  # the files and folders that the code had tempfile make

    @contextmanager
    def watching(self) -> Iterator[None]:
        self._others = {thread.ident for thread in threading.enumerate()}
        with _changing:
            _listen()
            for place in () if _active else _UNAUDITED:
                _unaudited[place] = getattr(*place)
                setattr(*place, _audited(_unaudited[place]))
            _active.append(self)
        try:
            yield
        finally:
            with _changing:
                _active.remove(self)
                for place in () if _active else _UNAUDITED:
                    setattr(*place, _unaudited[place])

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Its frame marks where the user's code begins on the stack."""
        return function(*arguments)

    def hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _TEMPORARY:
            self._temporary.add(os.path.abspath(os.fsdecode(arguments[0])))
        elif event == "open" and arguments[2] & os.O_WRONLY and not arguments[2] & os.O_EXCL:
            return  # nothing can come in through it
        elif callers := self._callers(sys._getframe(2), importing=event == "exec"):
            reason = self._objection(event, arguments, {name.partition(".")[0] for name in callers})
            self.reason = self.reason or reason

    def _objection(self, event: str, arguments: tuple[Any, ...], packages: set[str]) -> str:
        subject, models, by_hub = arguments[0], self._declared.models, packages & _HUB_CLIENTS
        if event in _NETWORK:
            return "" if by_hub and models else "it uses the network."
        if event in _PROGRAMS:
            return "it starts another program, whose inputs cannot be seen."
        if event == _UNPICKLING:
            return "" if self._knows(*arguments) else _UNSEEN_CLASS.format(arguments[1])
        if event == "exec":
            file = getattr(subject, "co_filename", "")
            known = not file.endswith(".py") or file in self._files or is_installed(file)
            return "" if known else f"it loads {os.path.basename(file)} without naming it."
        if isinstance(subject, int) or subject == ":memory:":
            return ""
        path = os.path.abspath(given := os.fsdecode(subject or os.curdir))
        if path.startswith(_SYSTEM) or is_installed(path):
            return ""
        if event == "os.stat" and path in self._files:  # as Path(__file__).resolve() does
            return ""
        if path in self._temporary or os.path.dirname(path) in self._temporary:
            return ""
        if event != "os.stat" or by_hub or "soundfile" in packages:
            self.read.add(os.path.realpath(path))
        if self._declared.covers(path):
            return ""
        absent = by_hub and not os.path.lexists(path)  # a model's name is first tried as a folder
        if model := hub.model_at(given if absent and hub.is_name(given) else path, models):
            self.read.add(model)
            return "" if model in models else _undeclared("loads", model)
        if absent or (by_hub and hub.is_own_path(path)):
            return ""
        return _undeclared(_ON_PATHS[event], given if by_hub else _shown(path))

    def _knows(self, module: str, name: str) -> bool:
        """Whether the fingerprint covers the code of a class that a pickle names."""
        scope = getattr(sys.modules.get(module), "__dict__", None)
        if scope is None or not is_own(scope) or scope.get(name) in self._reach.classes:
            return True  # one that is not yet imported is heard when it is
        return id(scope) in self._reach.scopes and source_of(scope) is not None

    def _callers(self, frame: FrameType | None, importing: bool) -> list[str]:
        """The modules from here up to the user's code, or none if it is not that code's doing."""
        found: list[str] = []
        reached = False  # the top level of one of the user's modules, below the import machinery
        while frame is not None:
            code, module = frame.f_code, str(frame.f_globals.get("__name__"))
            if code is Watch.call.__code__:
                return [*found, module] if frame.f_locals["self"] is self else []
            if not reached:
                found.append(module)
                if not importing and f"{module}.".startswith(_MACHINERY_PREFIXES):
                    return []
                reached = code.co_name == "<module>" and is_own(frame.f_globals)
                if code.co_filename in self._files and code in self._reach.code:
                    return found
            frame = frame.f_back
        return [] if threading.get_ident() in self._others else found  # the code started it


def _undeclared(verb: str, name: str) -> str:
    return (
        f"it {verb} {name}, which is not declared. Add it to @featmill.featurizer(depends=[...])."
    )


def _shown(path: str) -> str:
    return path.removeprefix(os.path.join(os.getcwd(), ""))


def _audited(function: Any) -> Any:
    @wraps(function)
    def audited(*arguments: Any, **options: Any) -> Any:
        _hear("os.stat", (*arguments, options.get("path")))
        return function(*arguments, **options)

    return audited


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if _active and event in _EVENTS and not vars(_hearing):
        _hearing.now = True
        try:
            for watch in _active[:]:
                watch.hear(event, arguments)
        except (TypeError, ValueError):  # no path at all, as the function will be told
            pass
        finally:
            del _hearing.now


@cache
def _listen() -> None:
    sys.addaudithook(_hear)  # once: a hook cannot be removed
