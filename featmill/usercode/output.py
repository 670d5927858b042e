"""Sending what the user's code prints to standard error, since standard output carries results."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from typing import Any

from featmill.parallel import OUR_PROCESS

_diverted: set[int] = set()  # threads
_made: dict[int, Any] = {}  # never freed: `print` in another thread may be using one, unheld


class _ByThread:
    def __init__(self, stream: Any) -> None:
        self.undiverted = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(sys.stderr if threading.get_ident() in _diverted else self.undiverted, name)


@contextmanager
def printing_to_stderr() -> Iterator[None]:
    """In a host's process, only for this thread, and so not for what compiled code writes."""
    with ExitStack() as stack:
        if OUR_PROCESS.is_set():
            with suppress(OSError, AttributeError):
                sys.stdout.flush()
                stack.callback(os.close, saved := os.dup(1))
                stack.callback(os.dup2, saved, 1)
                os.dup2(2, 1)
            stack.enter_context(redirect_stdout(sys.stderr))
        elif (stream := sys.stdout) is not None:
            _diverted.add(thread := threading.get_ident())
            stack.callback(_diverted.discard, thread)
            if not isinstance(stream, _ByThread):
                sys.stdout = _made.setdefault(id(stream), _ByThread(stream))
                stack.callback(_restore, stream)
        yield


def _restore(stream: Any) -> None:
    if sys.stdout is _made[id(stream)]:  # unless another thread has set its own meanwhile
        sys.stdout = stream
