"""Calling one of featmill's functions in a new Python process.

This is for what is made once for an install. The user's numba settings do not reach it, a crash in
it is only an error here, and this process is spared its imports.
"""

import json
import os
import sys
from importlib import import_module

from featmill.errors import FeatmillError
from featmill.fingerprints import PROCESSOR_SETTINGS

_START = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]); import featmill.apart as a; a.serve()"
)


class Failed(FeatmillError):
    """The message is the last that the process said."""


def call(module: str, name: str, *arguments: object) -> bytes:
    """What the function gives for these arguments, which go as JSON."""
    import subprocess
    import tempfile

    environment = {
        k: v for k, v in os.environ.items() if k in PROCESSOR_SETTINGS or not k.startswith("NUMBA_")
    }
    home = os.path.dirname(os.path.dirname(__file__))  # of this featmill, whichever the path has
    path = [home, *filter(os.path.isabs, map(str, sys.path))]
    # In an empty working folder, since numba reads settings from there too.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        try:
            done = subprocess.run(
                [sys.executable, "-c", _START, json.dumps(path)],
                input=json.dumps([module, name, arguments]).encode(),
                capture_output=True,
                cwd=folder,
                env=environment,
            )
        except OSError as error:
            raise Failed(f"Python cannot be started: {error}") from None
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip().splitlines()
            raise Failed(said[-1] if said else f"the process ended with status {done.returncode}")
        with open(os.path.join(folder, "result"), "rb") as result:
            return result.read()


def serve() -> None:
    module, name, arguments = json.load(sys.stdin)
    try:
        made = getattr(import_module(module), name)(*arguments)
    except Exception as error:
        lines = filter(None, map(str.strip, str(error).splitlines()))
        sys.exit(f"{type(error).__name__}: {' '.join(lines)[:200]}")
    with open("result", "wb") as result:
        result.write(made)
