"""Hashes of plain values, and the versions of the installed libraries."""

import json
import os
import re
import sys
from collections.abc import Iterable
from functools import cache

from xxhash import xxh3_128_hexdigest

PROCESSOR_SETTINGS = "NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES"  # kernels are compiled for these
_NUMPY_SETTINGS = "NPY_DISABLE_CPU_FEATURES", "NPY_ENABLE_CPU_FEATURES"


def digest(*parts: object) -> str:
    """A hash of plain values, as 32 hexadecimal digits."""
    return xxh3_128_hexdigest(json.dumps(parts, sort_keys=True).encode())


def library_versions(names: Iterable[str]) -> dict[str, str]:
    """The installed version of each distribution.

    `importlib.metadata` answers the same, but its import alone is a sixth of an unchanged build.
    """
    return {name: _version(re.sub(r"[-.]", "_", name.lower())) for name in names}


@cache
def _metadata_files() -> dict[str, str]:
    found: dict[str, str] = {}
    for folder in filter(os.path.isdir, (entry or "." for entry in sys.path)):
        for name in os.listdir(folder) if os.access(folder, os.R_OK) else ():
            if name.endswith((".dist-info", ".egg-info")):
                inner = "METADATA" if name.endswith(".dist-info") else "PKG-INFO"
                project = name.rpartition(".")[0].partition("-")[0].lower().replace(".", "_")
                found.setdefault(project, os.path.join(folder, name, inner))
    return found


@cache
def _version(project: str) -> str:
    path = _metadata_files().get(project, "")
    if not os.path.isfile(path):
        return os.path.basename(os.path.dirname(path)) or "absent"
    with open(path, "rb") as lines:
        return next((line[8:].strip().decode() for line in lines if line[:8] == b"Version:"), "")


def arithmetic() -> str:
    """A hash of what decides a result's last bits: the system, and the processor's instructions."""
    import numpy as np

    extensions = np.show_config("dicts")["SIMD Extensions"]
    return digest(_system(), extensions.get("baseline"), extensions.get("found"))


def this_machine() -> str:
    """It tells apart all that `arithmetic` does, and more, without importing NumPy."""
    name = os.environ.get("COMPUTERNAME") if sys.platform == "win32" else os.uname().nodename
    return digest(_system(), name, *map(os.environ.get, _NUMPY_SETTINGS))


def _system() -> list[str | None]:
    kind = (
        os.environ.get("PROCESSOR_ARCHITECTURE") if sys.platform == "win32" else os.uname().machine
    )
    return [sys.platform, kind, *map(os.environ.get, PROCESSOR_SETTINGS)]
