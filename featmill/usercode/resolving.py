"""From what the user gave, a function or FILE.py:NAME, to a featurizer."""

import functools
import inspect
import os
import sys
from importlib import invalidate_caches
from typing import Any

from featmill.codebase import code_digest
from featmill.errors import UsageError
from featmill.fingerprints import digest
from featmill.messages import listed
from featmill.usercode import edits, hazards
from featmill.usercode.calling import Caller
from featmill.usercode.declared import Declared
from featmill.usercode.installed import is_own, versions
from featmill.usercode.introspection import folder_of
from featmill.usercode.memos import Memory
from featmill.usercode.modules import Modules
from featmill.usercode.needs import layers, needs_of
from featmill.usercode.origin import origin_of
from featmill.usercode.output import printing_to_stderr
from featmill.usercode.own import Description, OwnFeaturizer
from featmill.usercode.reach import Reach
from featmill.usercode.results import Form
from featmill.usercode.watch import Watch

_ARGUMENTS = {"audio": ("audio", "rate"), "image": ("image",)}


def resolve(given: Any, kind: str, keeps_frames: bool = False) -> OwnFeaturizer:
    """The featurizer for a function, or for the text FILE.py:NAME. `kind` is audio or image."""
    invalidate_caches()
    loading = Watch(Declared(()), Reach(None))
    if isinstance(given, str):
        path, name = _file_and_name(given)
        home, title = os.path.dirname(path), f"{os.path.basename(path)}:{name}"
        modules = Modules([home])
        with modules.importable(), printing_to_stderr(), loading.watching():
            function = loading.call(modules.function, path, name)
    elif callable(given):
        (home, title), function, modules = _home_and_title(given), given, Modules()
    else:
        raise UsageError(f"--featurizer takes a function, or FILE.py:NAME; got {given!r}.")
    needs = {name: value for name, value in needs_of(function).items() if name != "depends"}
    _check_arguments(function, title, kind, needs)
    with modules.importable(), printing_to_stderr():
        reach = Reach(function, anchors := [home, os.getcwd()])
        declared = Declared(reach.depends)
        origin = origin_of(reach, declared, list(modules.loaded.values()), loading.read)
    if kind == "audio" and reach.rates and "sample_rate" not in needs:
        needs["sample_rate"], *others = sorted(reach.rates)
        if others:
            raise UsageError(
                f"{title} uses functions that ask for {listed(sorted(reach.rates))} Hz. "
                "Give it a sample_rate= of its own, or pass each of them as a featurizer."
            )
    needs |= {"keeps_frames": True} if keeps_frames else {}
    memory = Memory(reach, declared, [kind, needs, origin["code"]])
    found = memory.as_found() or _described(reach, declared, [kind, needs])
    form = Form(title, kind, order=found.order, **needs)
    caller = Caller(function, form, reach, declared, modules, memory)
    return OwnFeaturizer(title, found, origin, anchors, caller)


def identity_of(value: Any) -> str:
    """Tells one of the user's objects from another, by its code and values, wherever they lie."""
    scope = getattr(sys.modules.get(type(value).__module__), "__dict__", {})
    reach = Reach(value, [folder_of(scope) or os.getcwd(), os.getcwd()])
    return digest(reach.digest, _sources(reach))


def _described(reach: Reach, declared: Declared, calling: list[Any]) -> Description:
    libraries, scopes = versions(reach.libraries), reach.scopes.values()
    doubts = []
    if edited := sorted(os.path.basename(s["__file__"]) for s in scopes if edits.is_outdated(s)):
        doubts.append(
            f"{listed(edited)} has changed since it was imported, and runs as it was then. "
            "To run the new code, reload it (importlib.reload) or restart Python."
        )
    doubts += reach.doubts + [
        f"it uses `{name}`, whose version is not recorded. Install it with pip or conda."
        for name, version in sorted(libraries.items())
        if version is None
    ]
    if reach.unwatched and not declared.hashes:
        doubts.append(
            f"it uses `{reach.unwatched[0]}`, which can open files unseen. "
            "Declare them with @featmill.featurizer(depends=[...])."
        )
    # Where the declared files lie does not matter; without any, a path is text like any other.
    files: Any = [(reach.anchored(path), hashed) for path, hashed in declared.hashes.items()]
    if reach.names & hazards.FILE_TIMES:
        files += [os.lstat(path).st_mtime_ns for path in declared.files]
    order = tuple(dict.fromkeys(reach.texts)) if _may_list_a_set(reach) else None
    own = digest(reach.digest, _sources(reach), calling)
    ours = code_digest("featmill.usercode.results")
    code = digest(own, files if declared.roots else [files, reach.paths], libraries, order, ours)
    packages = frozenset(name.partition(".")[0] for name in reach.libraries)
    identity = digest(own, reach.memos)
    return Description(code, digest(reach.memos), "".join(doubts[:1]), identity, order, packages)


def _sources(reach: Reach) -> list[str]:
    return sorted(digest(str(edits.source_of(scope))) for scope in reach.scopes.values())


def _may_list_a_set(reach: Reach) -> bool:
    """A set's order differs between processes, and so does that of a list made of one."""
    files = [scope.get("__file__") for scope in reach.scopes.values()]
    return reach.uses_set or any(edits.lists_a_set(file, reach.names) for file in files)


def _home_and_title(function: Any) -> tuple[str, str]:
    inner = inspect.unwrap(next(f for f in layers(function) if type(f) is not functools.partial))
    scope = getattr(inner, "__globals__", {})
    home = (is_own(scope) and folder_of(scope)) or os.getcwd()
    return home, str(getattr(inner, "__name__", type(inner).__name__))


def _file_and_name(given: str) -> tuple[str, str]:
    file, _, name = given.rpartition(":")
    if not file.endswith(".py") or not all(map(str.isidentifier, name.split("."))):
        raise UsageError(f"--featurizer takes FILE.py:NAME, as in loud.py:loudness; got {given!r}.")
    if not os.path.isfile(path := os.path.abspath(os.path.expanduser(file))):
        raise UsageError(f"--featurizer: there is no file {file}.")
    return path, name


def _check_arguments(function: Any, title: str, kind: str, needs: dict[str, Any]) -> None:
    if kind != "audio" and "sample_rate" in needs:
        raise UsageError(f"{title} has sample_rate=, but these are images. Take that out.")
    if kind != "image" and "color" in needs:
        raise UsageError(f"{title} has color=True, but these are recordings. Take that out.")
    wanted = _ARGUMENTS[kind]
    try:
        signature = inspect.signature(function, follow_wrapped=False)
    except (TypeError, ValueError):  # a compiled function need not have one
        return
    try:
        signature.bind(*wanted)
    except TypeError:
        raise UsageError(
            f"{title} takes ({', '.join(signature.parameters)}), "
            f"but an {kind} featurizer is called with ({', '.join(wanted)})."
        ) from None
