"""The decorator, and the files that it declares."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar, cast, overload

from xxhash import xxh3_128

from featmill.errors import UsageError, cause
from featmill.sources.stamps import NO_STAMP, stamp_at, trusted_stamp
from featmill.usercode.modules import note_sources

DEPENDS = "_featmill_depends"  # the attribute in which a function carries its declared paths

Function = TypeVar("Function", bound=Callable[..., Any])
Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


@overload
def featurizer(function: Function, /, *, depends: Paths = ()) -> Function: ...
@overload
def featurizer(*, depends: Paths = ()) -> Callable[[Function], Function]: ...
def featurizer(function: Any = None, /, *, depends: Paths = ()) -> Any:
    """Mark a function of `(audio, rate)` or `(image)` that returns a dict of column to number.

    `depends` names the files and folders that it reads. Their content joins its fingerprint.
    """
    try:
        given = [depends] if isinstance(depends, str | os.PathLike) else depends
        paths = tuple(os.fsdecode(path) for path in given)
    except TypeError:
        raise UsageError(f"depends= takes a list of paths; got {depends!r}.") from None
    if function is None:
        return functools.partial(featurizer, depends=paths)
    if not callable(function):
        raise UsageError(
            f"@featmill.featurizer takes a function; got {function!r}. "
            "Declare files as @featmill.featurizer(depends=[...])."
        )
    note_sources()
    if paths:
        try:
            setattr(function, DEPENDS, paths)
        except AttributeError:  # a method, or a function written in C
            return featurizer(cast(Any, functools.partial(function)), depends=paths)
    return function


class Declared:
    """Declared files and folders, and the hash of each file when the build began.

    A relative path may mean a file in the working folder or one beside the code. Both are watched.
    """

    def __init__(self, paths: Iterable[tuple[str, str]]) -> None:
        """`paths` has each path as it was declared, and the folder of the code that declared it."""
        self.roots: list[str] = []
        for path, folder in paths:
            path = os.path.expanduser(path)
            places = [os.path.abspath(path), os.path.abspath(os.path.join(folder, path))]
            if not (found := [place for place in places if os.path.exists(place)]):
                raise UsageError(f"depends= names {path}, but there is no such file or folder.")
            self.roots += [place for place in dict.fromkeys(found) if place not in self.roots]
        self._real = tuple(os.path.join(os.path.realpath(root), "") for root in self.roots)
        self._stamps: dict[str, bytes] = {}
        try:
            self.hashes = {path: self._hash(path) for path in self._files()}
        except OSError as error:
            raise UsageError(
                f"depends= names {error.filename}, which cannot be read: {cause(error)}."
            ) from None

    def covers(self, path: str) -> bool:
        """Whether an absolute path is declared, or lies in a declared folder."""
        if path in self.hashes:
            return True
        if any(part.startswith(".") for part in self._below_a_root(path)):
            return False
        return os.path.join(os.path.realpath(path), "").startswith(self._real)

    def stamps(self) -> dict[str, bytes]:
        return {path: stamp_at(path) for path in self._files()}

    def changed(self, before: dict[str, bytes]) -> str | None:
        """A file that was not as it was hashed for all the time since `stamps` gave `before`."""
        now = self.stamps()
        for path in sorted({*now, *before, *self.hashes}):
            if path not in now or path not in self.hashes or now[path] != before.get(path):
                return path
            try:
                if now[path] != self._stamps.get(path) and self._hash(path) != self.hashes[path]:
                    del self._stamps[path]
                    return path
            except OSError:
                return path
        return None

    def _below_a_root(self, path: str) -> list[str]:
        real = os.path.realpath(path)
        root = max((each for each in self._real if real.startswith(each)), key=len, default=None)
        return real.removeprefix(root).split(os.sep) if root else []

    def _files(self) -> Iterator[str]:
        for root in self.roots:
            if not os.path.isdir(root):
                yield root
            for folder, subfolders, names in os.walk(root):
                subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
                yield from (os.path.join(folder, n) for n in sorted(names) if not n.startswith("."))

    def _hash(self, path: str) -> str:
        stamp, state = trusted_stamp(os.stat(path)), xxh3_128()
        if not os.path.isfile(path):  # reading a pipe would never end
            raise OSError(0, "not a regular file", path)
        with open(path, "rb") as file:
            while part := file.read(4 << 20):
                state.update(part)
        self._stamps[path] = b"" if stamp == NO_STAMP else stamp
        return state.hexdigest()
