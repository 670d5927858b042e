"""Seeing which files, programs and connections the user's code opens while it runs."""

import os
import sys
import threading
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from functools import cache, wraps
from types import FrameType
from typing import Any

from featmill.usercode.declared import Declared
from featmill.usercode.installed import is_installed

_ON_PATHS = {
    "open": "opens",
    "sqlite3.connect": "opens",
    "os.listdir": "lists",
    "os.scandir": "lists",
    "os.stat": "reads",
}
_OTHERS = {
    **dict.fromkeys(
        ("subprocess.Popen", "os.system", "os.fork", "os.posix_spawn", "os.spawn"),
        "it starts another program, whose inputs cannot be seen.",
    ),
    **dict.fromkeys(("socket.connect", "socket.getaddrinfo"), "it uses the network."),
}
_UNPICKLING = "pickle.find_class"
_TEMPORARY = ("tempfile.mkstemp", "tempfile.mkdtemp")
_EVENTS = {*_ON_PATHS, *_OTHERS, _UNPICKLING, *_TEMPORARY}
# These read code, or facts about the machine, whoever calls them.
_MACHINERY = (
    *("importlib.metadata", "zipimport"),
    *("warnings", "_py_warnings", "traceback", "inspect", "logging", "zoneinfo", "platform"),
    *("numba", "llvmlite", "threadpoolctl", "joblib.externals.loky.backend.context", "tempfile"),
    "audioread",  # librosa.load has it look for ffmpeg, and reaches the file through soundfile
)
_MACHINERY_PREFIXES = ("importlib._bootstrap", "_frozen_importlib", *(f"{m}." for m in _MACHINERY))
_SYSTEM = ("/proc/", "/sys/", "/dev/null", "/dev/stdout", "/dev/stderr")

_active: list["Watch"] = []


class Watch:
    """`reason` is set for good by the first undeclared input, which the code may have memoised."""

    def __init__(self, declared: Declared, files: Container[str]) -> None:
        self.reason = ""
        self._declared = declared
        self._files = files
        self._threads: set[int | None] = set()
        self._temporary: set[str] = set()  # the files and folders that the code had tempfile make

    @contextmanager
    def watching(self) -> Iterator[None]:
        _listen()
        self._threads = {thread.ident for thread in threading.enumerate()}
        # It has no audit event, and is all that Python sees of `exists` and of soundfile's reads.
        stat, os.stat = os.stat, _audited(os.stat)
        _active.append(self)
        try:
            yield
        finally:
            _active.pop()
            os.stat = stat

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Its frame marks where the user's code begins on the stack."""
        return function(*arguments)

    def hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _TEMPORARY:
            self._temporary.add(os.path.abspath(os.fsdecode(arguments[0])))
            return
        if event == "open" and arguments[2] & os.O_WRONLY and not arguments[2] & os.O_EXCL:
            return  # nothing can come in through it
        if self.reason or not self._is_users_doing(sys._getframe(2)):
            return
        if event in _OTHERS:
            self.reason = _OTHERS[event]
        elif event == _UNPICKLING:
            if arguments[0] == "__main__":  # any other own module is in the snapshot, or noticed
                self.reason = f"it unpickles `{arguments[1]}`, from your script or notebook."
        elif not isinstance(arguments[0], int) and arguments[0] != ":memory:":
            path = os.path.abspath(os.fsdecode(arguments[0] or os.curdir))
            if event == "os.stat" and path in self._files:  # as Path(__file__).resolve() does
                return
            if path in self._temporary or os.path.dirname(path) in self._temporary:
                return
            if not (self._declared.covers(path) or path.startswith(_SYSTEM) or is_installed(path)):
                shown = path.removeprefix(os.path.join(os.getcwd(), ""))
                self.reason = (
                    f"it {_ON_PATHS[event]} {shown}, which is not declared. "
                    f"Add it to @featmill.featurizer(depends=[...])."
                )

    def _is_users_doing(self, frame: FrameType | None) -> bool:
        while frame is not None:
            code, module = frame.f_code, str(frame.f_globals.get("__name__"))
            if code is Watch.call.__code__:
                return True
            if code.co_filename in self._files and frame.f_globals.get("__spec__") is None:
                return True
            if module.startswith("featmill.") and code.co_name != "audited_stat":
                return _is_below_call(frame) and not module.startswith("featmill.usercode")
            if module in _MACHINERY or module.startswith(_MACHINERY_PREFIXES):
                return False
            frame = frame.f_back
        return threading.get_ident() not in self._threads  # a thread that the code started


def _is_below_call(frame: FrameType | None) -> bool:
    while frame is not None and frame.f_code is not Watch.call.__code__:
        frame = frame.f_back
    return frame is not None


def _audited(stat: Any) -> Any:
    @wraps(stat)
    def audited_stat(path: Any, *arguments: Any, **options: Any) -> Any:
        _hear("os.stat", (path,))
        return stat(path, *arguments, **options)

    return audited_stat


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if _active and event in _EVENTS:
        for watch in _active[-1:]:  # a slice, as another thread may empty the list
            watch.hear(event, arguments)


@cache
def _listen() -> None:
    sys.addaudithook(_hear)  # once: a hook cannot be removed
