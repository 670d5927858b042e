"""Fingerprints of what decides a result: our source code and the installed libraries."""

import json
import os
import re
import sys
from collections.abc import Iterable
from functools import cache

from xxhash import xxh3_128_hexdigest

_PACKAGE = os.path.dirname(__file__)
_REFERENCE = re.compile(rb"\bfeatmill((?:\.\w+)*)(?: import (\([^)]*\)|.*))?")


def digest(*parts: object) -> str:
    """A hash of plain values, as 32 hexadecimal digits."""
    return xxh3_128_hexdigest(json.dumps(parts, sort_keys=True).encode())


def library_versions(names: Iterable[str]) -> dict[str, str]:
    """The installed version of each distribution.

    `importlib.metadata` answers the same, but its import alone is a sixth of an unchanged build.
    """
    return {name: _version(re.sub(r"[-.]", "_", name.lower())) for name in names}


@cache
def package_digest() -> str:
    """A hash of all of featmill's source."""
    return digest({name: xxh3_128_hexdigest(code) for name, code in _sources().items()})


@cache
def code_digest(*modules: str) -> str:
    """A hash of these featmill modules and of every one that they name, at any depth."""
    sources = _sources()
    reached: dict[str, str] = {}
    waiting = list(modules)
    while waiting:
        module = waiting.pop()
        if module in reached or module not in sources or module == "featmill":
            continue
        reached[module] = xxh3_128_hexdigest(sources[module])
        for path, imported in _REFERENCE.findall(sources[module]):
            named = "featmill" + path.decode()
            waiting += [named, *(f"{named}.{n}" for n in re.findall(r"\w+", imported.decode()))]
    return digest(reached)


@cache
def _sources() -> dict[str, bytes]:
    sources = {}
    for folder, subfolders, names in os.walk(_PACKAGE):
        subfolders[:] = [name for name in subfolders if name != "__pycache__"]
        package = "featmill" + folder[len(_PACKAGE) :].replace(os.sep, ".")
        for name in names:
            if name.endswith(".py") and not name.startswith("."):
                with open(os.path.join(folder, name), "rb", buffering=0) as file:
                    sources[f"{package}.{name[:-3]}".removesuffix(".__init__")] = file.read()
    return sources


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


# Read now: in a long-lived notebook, a later edit on disk is not the code that is running.
_sources()
