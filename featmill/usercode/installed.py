"""Which code is installed rather than the user's own, its names and its versions."""

import builtins
import glob
import os
import re
import sys
import sysconfig
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache, reduce
from importlib import import_module
from types import ModuleType
from typing import Any

from featmill.codebase import package_digest

_ROOTS = tuple(
    os.path.join(os.path.realpath(folder), "")
    for folder in (
        sysconfig.get_path("stdlib"),
        os.path.join(sys.base_exec_prefix, "DLLs"),
        os.path.join(sysconfig.get_path("stdlib"), os.pardir, "lib-dynload"),
        os.path.dirname(os.path.dirname(__file__)),
    )
)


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


def installed_name(value: Any) -> tuple[str, str] | None:
    """The installed module that holds this very function, class or marker, and its name there."""
    kind = type(value)
    if kind is object:
        homes = sorted(sys.modules)
    elif kind.__name__ == "ufunc":  # these do not all know their module
        homes = ["numpy", "scipy.special"]
    elif callable(value) or _is_marker(value):
        homes = [str(getattr(value, "__module__", None))]
    else:
        return None
    for home in homes:
        module = sys.modules.get(home)
        if not isinstance(module, ModuleType) or is_own(vars(module)):
            continue
        name = getattr(value, "__qualname__", None) or getattr(value, "__name__", None)
        if isinstance(name, str) and len(homes) == 1:
            with suppress(AttributeError):
                if reduce(getattr, name.split("."), module) is value:
                    return home, name
        if aliases := [alias for alias, held in list(vars(module).items()) if held is value]:
            return home, min(aliases)  # such as scipy.stats.norm
    return None


def _is_marker(value: Any) -> bool:
    """Whether it means something by its identity alone, as dataclasses.MISSING and numpy.r_ do."""
    kind = type(value)
    empty = kind.__bases__ == (object,) and getattr(value, "__dict__", None) == {}
    sentinel = kind is getattr(builtins, "sentinel", None)  # from Python 3.15
    return empty or sentinel or kind.__module__ == "numpy.lib._index_tricks_impl"


def named(module: str, name: str) -> Any:
    return reduce(getattr, name.split("."), import_module(module))


def versions(packages: Iterable[str]) -> dict[str, str | None]:
    """Of the libraries that give these packages, and of all that they require. None if unknown."""
    from importlib import metadata

    found: dict[str, str | None] = {"python": sys.version}
    waiting = []
    for package in set(packages) - sys.stdlib_module_names:
        if package == "featmill":
            found[package] = package_digest()
            waiting.append(package)
        elif any(metadata.distributions(name=package)):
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
            # A build from a repository or a folder can change while its version stays.
            found.setdefault(name, library.version + (library.read_text("direct_url.json") or ""))
            needs = [need for need in library.requires or () if "extra ==" not in need]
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
