"""From what the user gave, a function or FILE.py:NAME, to a featurizer."""

import functools
import inspect
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import invalidate_caches
from importlib.machinery import PathFinder
from types import FunctionType
from typing import Any

from featmill.codebase import code_digest
from featmill.errors import FeatmillError, UsageError
from featmill.fingerprints import digest
from featmill.messages import listed, say
from featmill.usercode import introspection
from featmill.usercode.declared import Declared
from featmill.usercode.installed import is_installed, is_own, versions
from featmill.usercode.modules import Modules, load
from featmill.usercode.outdated import outdated, renewed
from featmill.usercode.own import OwnFeaturizer, UnsendableFeaturizer
from featmill.usercode.program import Original, Program, printing_to_stderr
from featmill.usercode.reach import Reach
from featmill.usercode.snapshot import Snapshot
from featmill.usercode.tracebacks import lines_of, users_traceback

_ARGUMENTS = {"audio": ("audio", "rate"), "image": ("image",)}


def resolve(given: Any, kind: str) -> OwnFeaturizer:
    """The featurizer for a function, or for the text FILE.py:NAME. `kind` is audio or image."""
    invalidate_caches()
    if isinstance(given, str):
        return _from_file(given, kind)
    if not callable(given):
        raise UsageError(f"--featurizer takes a function, or FILE.py:NAME; got {given!r}.")
    inner = _innermost(given)
    title = str(getattr(inner, "__name__", type(inner).__name__))
    scope = getattr(inner, "__globals__", {})
    home = (is_own(scope) and introspection.folder_of(scope)) or os.getcwd()
    modules = Modules()
    with modules.visible(), printing_to_stderr():
        reach = Reach(given, title, [home, os.getcwd()])
        if not (edited := outdated(reach)):
            return _featurizer(given, reach, title, kind, modules)
    say(
        f"Python's copy of {listed(edited)} is out of date, so {title} runs on your modules as "
        "they are on disk, without anything assigned to them since they were imported."
    )
    modules = Modules()
    with modules.visible(alone=True), printing_to_stderr():
        with _loading(listed(edited)):
            function = renewed(given, reach)
        reach = Reach(function, title, [home, os.getcwd()])
        return _featurizer(function, reach, title, kind, modules)


def identity_of(value: Any) -> str:
    """Tells one of the user's objects from another, by its code and values, wherever they lie."""
    scope = getattr(sys.modules.get(type(value).__module__), "__dict__", {})
    home = introspection.folder_of(scope) or os.getcwd()
    return Reach(value, "", [home, os.getcwd()]).digest


def _from_file(given: str, kind: str) -> OwnFeaturizer:
    file, _, name = given.rpartition(":")
    if not file.endswith(".py") or not all(map(str.isidentifier, name.split("."))):
        raise UsageError(f"--featurizer takes FILE.py:NAME, as in loud.py:loudness; got {given!r}.")
    path = os.path.abspath(os.path.expanduser(file))
    if not os.path.isfile(path):
        raise UsageError(f"--featurizer: there is no file {file}.")
    home, title = os.path.dirname(path), f"{os.path.basename(path)}:{name}"
    modules = Modules([home])
    with modules.visible(alone=True), printing_to_stderr():
        with _loading(file):
            module = load(path, _module_name(path))
        try:
            function = functools.reduce(getattr, name.split("."), module)
        except AttributeError:
            own = [
                key
                for key, value in vars(module).items()
                if isinstance(value, FunctionType) and value.__module__ == module.__name__
            ]
            others = f" Its functions are: {listed(own)}." if own else ""
            raise UsageError(f"--featurizer: {file} has no {name!r}.{others}") from None
        if not callable(function):
            raise UsageError(f"--featurizer: {name} in {file} is not a function.")
        reach = Reach(function, title, [home, os.getcwd()])
        return _featurizer(function, reach, title, kind, modules)


def _featurizer(
    function: Any, reach: Reach, title: str, kind: str, modules: Modules
) -> OwnFeaturizer:
    _check_arguments(function, title, kind)
    declared = Declared(reach.depends)
    libraries = versions(reach.libraries)
    doubts = reach.doubts + [
        f"it uses `{name}`, whose version is not recorded. Install it with pip or conda."
        for name, version in sorted(libraries.items())
        if version is None
    ]
    if reach.unwatched and not declared.roots:
        doubts.append(
            f"it uses `{reach.unwatched[0]}`, which can open files unseen. "
            "Declare them with @featmill.featurizer(depends=[...])."
        )
    snapshot: bytes | Original
    try:
        snapshot = Snapshot(reach).of(function)
    except Exception as error:
        doubts.append(f"it cannot be copied: {error}.")
        advice = "Make that object inside the function."
        reason = f"{title} cannot be sent to another process: {error}. {advice}"
        snapshot = Original(function, reach.modules, reason)
        doubts[0] += " It also runs on one core, since it cannot be sent to another process."
    # Where the declared files lie does not matter; without any, a path is text like any other.
    files = [(reach.anchored(path), hashed) for path, hashed in declared.hashes.items()]
    fingerprint = digest(
        reach.digest,
        files if declared.roots else reach.paths,
        libraries,
        kind,
        code_digest("featmill.usercode.results"),
    )
    folders = [each for each in [*modules.folders, *sys.path] if not _is_installed_folder(each)]
    program = Program(
        token=os.urandom(16),
        title=title,
        kind=kind,
        snapshot=snapshot,
        folders=list(dict.fromkeys(map(os.path.abspath, folders))),
        working_folder=os.getcwd(),
        declared=declared,
        lines=lines_of(reach.files),
        doubted=bool(doubts),
    )
    made = UnsendableFeaturizer if isinstance(snapshot, Original) else OwnFeaturizer
    why = doubts[0] if doubts else ""
    return made(
        title=title,
        digest=None if doubts else fingerprint,
        why_uncached=why,
        identity=reach.digest,
        program=program,
    )


def _is_installed_folder(folder: str) -> bool:
    return is_installed(os.path.abspath(folder)) or not os.path.isdir(folder or os.curdir)


@contextmanager
def _loading(files: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        raise FeatmillError(f"Cannot load {files}.\n{users_traceback(error)}") from None


def _module_name(path: str) -> str:
    """The file's own, unless that would hide a library from those who import it."""
    name = os.path.basename(path).removesuffix(".py").replace(".", "_")
    libraries = [folder for folder in sys.path if is_installed(os.path.abspath(folder))]
    taken = name in sys.modules or PathFinder.find_spec(name, libraries) is not None
    return f"{name}_featurizer" if taken else name


def _innermost(function: Any) -> Any:
    while isinstance(function, functools.partial):
        function = function.func
    return inspect.unwrap(function)


def _check_arguments(function: Any, title: str, kind: str) -> None:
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
