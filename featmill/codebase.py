"""Fingerprints of featmill's own source: all of it, or the code that decides some numbers."""

import os
import re
from functools import cache

from xxhash import xxh3_128_hexdigest

from featmill.fingerprints import digest
from featmill.precomputed import stored

_PACKAGE = os.path.dirname(__file__)
_REFERENCE = r"\bfeatmill((?:\.\w+)*)(?: import (.*))?"


@cache
def package_digest() -> str:
    """A hash of all of featmill's source, byte for byte."""
    return digest({name: xxh3_128_hexdigest(code) for name, code in _sources().items()})


@cache
def code_digest(*modules: str) -> str:
    """A hash of these modules and of every one that they name, at any depth, less their wording."""
    # Parsing takes longer than a small build, so the answer is kept until any source changes.
    return stored("digest", modules, package_digest(), lambda: _digest(modules).encode()).decode()


def _digest(modules: tuple[str, ...]) -> str:
    from featmill.wording import without_wording

    sources = _sources()
    reached: dict[str, str] = {}
    waiting = list(modules)
    while waiting:
        module = waiting.pop()
        if module in reached or module not in sources or module == "featmill":
            continue
        reached[module] = without_wording(sources[module])
        for path, imported in re.findall(_REFERENCE, reached[module]):
            named = "featmill" + path
            waiting += [named, *(f"{named}.{name}" for name in re.findall(r"\w+", imported))]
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


# Read now: in a long-lived notebook, a later edit on disk is not the code that is running.
_sources()
