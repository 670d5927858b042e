"""Which code is installed rather than the user's own, its names and its versions."""

import glob
import os
import re
import sys
import sysconfig
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache, reduce
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from featmill.codebase import code_digest
from featmill.fingerprints import digest

_ROOTS = tuple(
    os.path.join(os.path.realpath(folder), "")
    for folder in (
        sysconfig.get_path("stdlib"),
        os.path.join(sys.base_exec_prefix, "DLLs"),
        os.path.join(sysconfig.get_path("stdlib"), os.pardir, "lib-dynload"),
        os.path.dirname(os.path.dirname(__file__)),
    )
)
_HASHED_FILE = re.compile(r"^(?!\.\./|bin/).*,sha.*", re.MULTILINE)  # a script names its Python


@cache
def is_installed(path: str) -> bool:
    """Whether a path belongs to Python, to featmill or to an installed library.

    An editable install does not: its files change without its version changing.
    """
    if {"site-packages", "dist-packages"} & set(path.split(os.sep)):
        return True
    if os.path.join(os.path.realpath(path), "").startswith(_ROOTS):
        return True
    for folder in sys.path:  # where `pip install --target` may have put it
        if folder and path.startswith(os.path.join(folder, "")):
            top = os.path.relpath(path, folder).split(os.sep)[0].removesuffix(".py")
            if glob.glob(f"{glob.escape(top)}-*.dist-info/RECORD", root_dir=folder):
                return True
    return False


def is_own(scope: Mapping[str, Any]) -> bool:
    """Whether these globals are those of a script, a notebook or one of the user's modules."""
    name = str(scope.get("__name__"))
    if name == "__main__":
        return True
    if isinstance(file := scope.get("__file__"), str):
        return not is_installed(os.path.abspath(file))
    if folders := list(scope.get("__path__") or ()):
        return not all(is_installed(os.path.abspath(folder)) for folder in folders)
    top = name.partition(".")[0]
    if top in sys.stdlib_module_names:
        return False
    parent = sys.modules.get(top) if top != name else None
    return parent is None or is_own(vars(parent))


def is_own_spec(spec: ModuleSpec) -> bool:
    places = [spec.origin] if spec.has_location else list(spec.submodule_search_locations or ())
    return not all(is_installed(os.path.abspath(str(place))) for place in places)


def installed_name(value: Any) -> tuple[str, str] | None:
    """The installed module that holds this very function or class, and its name there."""
    home = str(getattr(value, "__module__", None)) if callable(value) else ""
    module = sys.modules.get(home)
    if not isinstance(module, ModuleType) or is_own(vars(module)):
        return None
    with suppress(AttributeError):
        if reduce(getattr, value.__qualname__.split("."), module) is value:
            return home, value.__qualname__
    aliases = [alias for alias, held in list(vars(module).items()) if held is value]
    return (home, min(aliases)) if aliases else None  # such as scipy.stats.norm


def versions(modules: Iterable[str]) -> dict[str, str | None]:
    """Of the libraries that give these modules, and of all that they require. None if unknown."""
    from importlib import metadata

    found: dict[str, str | None] = {"python": sys.version}
    if ours := sorted(name for name in modules if name.startswith("featmill.")):
        found["featmill"] = code_digest(*ours)
    waiting = []
    for package in {name.partition(".")[0] for name in modules} - sys.stdlib_module_names:
        if package == "featmill":
            continue
        if any(metadata.distributions(name=package)):
            waiting.append(package)
        elif providers := _providers(package):
            waiting += providers
        else:
            found[package] = None
    seen = set()
    while waiting:
        if (name := re.sub(r"[-_.]+", "-", waiting.pop().lower())) in seen:
            continue
        seen.add(name)
        for library in list(metadata.distributions(name=name))[:1]:
            about = library.metadata
            # The hashes of its files, since it can be installed again under the same version.
            files = re.findall(_HASHED_FILE, library.read_text("RECORD") or "")
            kept = [line for line in files if ".dist-info/" not in line]
            found.setdefault(name, f"{about['Version']} {digest(sorted(kept))}")
            needs = [n for n in about.get_all("Requires-Dist") or () if "extra ==" not in n]
            waiting += [re.split(r"[^\w.-]", need)[0] for need in needs]
    return found


def _providers(package: str) -> list[str]:
    """As `packages_distributions` answers, which takes seconds to parse every library's files."""
    from importlib import metadata

    line = re.compile(rf"^{re.escape(package)}([/.]|$)", re.MULTILINE)
    return [
        library.name
        for library in metadata.distributions()
        if line.search(library.read_text("RECORD") or library.read_text("top_level.txt") or "")
    ]
