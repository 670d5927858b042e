"""A folder as a source: its files at every depth."""

import os
import re
from collections.abc import Callable, Sequence
from unicodedata import normalize

from featmill.atomic import identity_of
from featmill.errors import FeatmillError, Problem, cause
from featmill.outputs import RECORD
from featmill.sources.reader import DANGLING, FolderReader
from featmill.sources.source import Source, Wanted, is_stray
from featmill.sources.stamps import NO_STAMP, stamp_in_listing

_SUFFIX = re.compile(r"\.\d?[A-Za-z]\w{0,4}$")


class Folder(Source):
    def __init__(self, location: str, wanted: Wanted, outside: Sequence[str] = ()) -> None:
        super().__init__(location, FolderReader(location), outside)
        self._wanted = wanted
        self._has_exports = False
        self._walk(location, "", ())
        if not "".join(self._listed).isascii():
            self._compose()

    def has_files(self, is_data: Callable[[str, Source], bool], exported: bool) -> bool:
        """Whether any listed file is data, with or without what `featmill export` wrote."""
        if not self._has_exports:
            return bool(self._faults) or any(is_data(path, self) for path in self._listed)
        ours = self.exported
        paths = [p for p in self.paths if p not in ours or (exported and not ours[p].is_report)]
        return any(is_data(path, self) for path in paths)

    def _compose(self) -> None:
        """macOS stores an é in two parts, and other systems in one."""
        taken = set(self._listed)
        for place, path in enumerate(self._listed):
            if (composed := normalize("NFC", path)) not in taken:  # unless a folder has both
                self._listed[place], self._stored[composed] = composed, path
                taken.add(composed)

    def _walk(self, folder: str, prefix: str, above: tuple[object, ...]) -> None:
        paths, stamps, wanted = self._listed, self._listed_stamps, self._wanted
        subfolders = []
        try:
            if (identity := identity_of(folder)) in above:
                return  # a link back to a folder above
            # Through a descriptor, each file's stat does not resolve the whole path again.
            handle = os.open(folder, os.O_RDONLY) if os.scandir in os.supports_fd else None
            try:
                entries: list[os.DirEntry[str]] = list(os.scandir(handle or folder))
                for entry in entries:
                    name = entry.name
                    try:
                        if entry.is_dir():
                            subfolders.append(name)
                            continue
                        if name == RECORD:
                            self._has_exports = True
                        elif name[0] == ".":
                            continue
                        elif not wanted(name):
                            self._unlisted.append(prefix + name)
                            continue
                        stamps += stamp_in_listing(entry)
                    except OSError:  # a broken link: reading it will name the cause
                        if name[0] == "." or not wanted(name):
                            continue
                        if not _SUFFIX.search(name):  # it may have led to a class's folder
                            self._faults.append(Problem(prefix + name, DANGLING))
                            continue
                        stamps += NO_STAMP
                    paths.append(prefix + name)
            finally:
                if handle is not None:
                    os.close(handle)
        except OSError as error:
            raise FeatmillError(f"Cannot list the folder {folder}: {cause(error)}.") from None
        for name in subfolders:
            if not is_stray(name):
                self._walk(os.path.join(folder, name), f"{prefix}{name}/", (*above, identity))
