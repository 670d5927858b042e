"""The files, folders and models that a function declares."""

import os
from collections.abc import Iterable, Iterator

from xxhash import xxh3_128

from featmill.errors import UsageError, cause
from featmill.sources.stamps import NO_STAMP, stamp_at, trusted_stamp
from featmill.usercode import hub


class Declared:
    """`hashes` has each file's content and each model's revision, as they were at the start.

    A relative path may mean a file in the working folder or one beside the code. Both are watched.
    """

    def __init__(self, paths: Iterable[tuple[str, str]]) -> None:
        """`paths` has each path as it was declared, and the folder of the code that declared it."""
        self.roots: list[str] = []
        self.models: dict[str, str] = {}
        for path, folder in dict.fromkeys(paths):
            if path.startswith(hub.SCHEME):
                self.models[path] = hub.revisions(path)
                continue
            path = os.path.expanduser(path)
            places = [os.path.abspath(path), os.path.abspath(os.path.join(folder, path))]
            if not (found := [place for place in places if os.path.exists(place)]):
                model = f" A model on the Hugging Face Hub is {hub.SCHEME}{path}."
                raise UsageError(
                    f"depends= names {path}, but there is no such file or folder."
                    + (model if hub.is_name(path) else "")
                )
            self.roots += [place for place in dict.fromkeys(found) if place not in self.roots]
        self._stamps: dict[str, bytes] = {}
        try:
            self.files = {path: self._hash(path) for path in self._entries()}
        except OSError as error:
            raise UsageError(
                f"depends= names {error.filename}, which cannot be read: {cause(error)}."
            ) from None
        self.hashes = self.files | self.models
        self._real = set(map(os.path.realpath, self.files))

    def covers(self, path: str) -> bool:
        """Whether an absolute path is declared, or would be if it were there."""
        while not os.path.lexists(path) and not os.path.basename(path).startswith("."):
            path, name = os.path.split(path)
            if not name:
                break
        return path in self.files or os.path.realpath(path) in self._real

    def stamps(self) -> dict[str, bytes]:
        return {path: b"" if os.path.isdir(path) else stamp_at(path) for path in self._entries()}

    def changed(self, before: dict[str, bytes]) -> str | None:
        """A file that was not as it was hashed for all the time since `stamps` gave `before`."""
        now = self.stamps()
        for path in sorted({*now, *before, *self.files}):
            if path not in now or path not in self.files or now[path] != before.get(path):
                return path
            try:
                if now[path] != self._stamps.get(path) and self._hash(path) != self.files[path]:
                    self._stamps.pop(path, None)
                    return path
            except OSError:
                return path
        return next((model for model, was in self.models.items() if hub.moved(model, was)), None)

    def _entries(self) -> Iterator[str]:
        """Files and folders, through links. A folder is entered once, however many lead to it."""
        waiting, entered = self.roots[::-1], set()
        while waiting:
            yield (path := waiting.pop())
            if os.path.isdir(path) and (real := os.path.realpath(path)) not in entered:
                entered.add(real)
                names = [n for n in os.listdir(path) if n[0] != "." and n != "__pycache__"]
                waiting += [os.path.join(path, name) for name in sorted(names, reverse=True)]

    def _hash(self, path: str) -> str:
        if os.path.isdir(path) or (os.path.islink(path) and not os.path.exists(path)):
            return f"to {os.readlink(path)}" if os.path.islink(path) else "folder"
        if not os.path.isfile(path):  # reading a pipe would never end
            raise OSError(0, "not a regular file", path)
        with open(path, "rb") as file:
            stamp, state = trusted_stamp(path, file.fileno(), os.fstat(file.fileno())), xxh3_128()
            while part := file.read(4 << 20):
                state.update(part)
        if stamp != NO_STAMP:
            self._stamps[path] = stamp
        return state.hexdigest()
