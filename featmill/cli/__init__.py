"""The command line: parse, call, print."""

import atexit
import gc
import os
import signal
import sys
from typing import NoReturn

INTERRUPTED = 130


def main() -> NoReturn:
    signal.signal(signal.SIGINT, _interrupt)
    try:
        # Imports and listings make many objects and no cycles; collecting them is a tenth of a run.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
        _set_up_streams()
        from featmill.cli.commands import featmill
        from featmill.parallel import OUR_PROCESS

        OUR_PROCESS.set()
        featmill(prog_name="featmill", windows_expand_args=False)  # --exclude takes a glob
    finally:  # a library may have turned the interruption into an error of its own
        if signal.getsignal(signal.SIGINT) is _ignore:
            sys.exit(INTERRUPTED)
    sys.exit(0)


def _set_up_streams() -> None:
    settings = {"errors": "backslashreplace"}
    if os.name == "nt" and not os.environ.get("PYTHONIOENCODING"):
        settings |= {"encoding": "utf-8", "newline": "\n"}  # a pipe's code page lacks most letters
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(**settings)  # type: ignore[union-attr]


def _interrupt(number: int, frame: object) -> NoReturn:
    """Let finished work be saved, but end within a second even if a library holds on."""
    import threading

    signal.signal(signal.SIGINT, _ignore)
    os.write(2, b"\nInterrupted.\n")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # libraries report the exception as their own
    deadline = threading.Timer(0.6, os._exit, [INTERRUPTED])
    deadline.daemon = True
    deadline.start()
    raise KeyboardInterrupt


def _ignore(number: int, frame: object) -> None:
    pass
