"""A source: the files of a folder or a zip, or one file, as they stood when it was listed."""

import json
import os
import posixpath
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property

from xxhash import xxh3_128_digest, xxh3_128_hexdigest

from featmill import limits
from featmill.errors import BadFile, FeatmillError, cause
from featmill.sources.readers import FolderReader, Reader, ZipReader
from featmill.sources.stamps import NO_STAMP, pack, sizes_in, stamp_at

EXPORT_RECORD = ".featmill-export.json"  # names the files that an export wrote beside it

Wanted = Callable[[str], object]


class Source:
    """`wanted` picks files by name. `outside` are other files that the dataset reads."""

    def __init__(self, location: str, wanted: Wanted, outside: Sequence[str] = ()) -> None:
        self.location = location
        self.is_zip = location.lower().endswith(".zip") and os.path.isfile(location)
        self.is_one_file = bool(location) and not self.is_zip and not os.path.isdir(location)
        self.consulted: dict[str, str] = {}  # the hash of each file read through `read`
        self.steady = True  # whether `signature` vouches for everything read so far
        self.reader: Reader
        self._wanted = wanted
        self._has_exports = False
        self._outside = {path: stamp_at(path) for path in outside}
        self._paths: list[str] = []
        self._stamps: list[bytes] = []
        if self.is_zip:
            self.reader = ZipReader(location)
            self._stamps.append(stamp_at(location))
        elif self.is_one_file:
            self.reader = FolderReader(os.path.dirname(location))
            self._paths.append(os.path.basename(location))
            self._stamps.append(stamp_at(location))
        else:
            self.reader = FolderReader(location)
            if location:  # a generated dataset has none
                self._walk(location, "", ())

    @cached_property
    def signature(self) -> str:
        """A hash of the listing, which changes whenever a wanted file does."""
        names = os.fsencode("\0".join(self._paths))
        return xxh3_128_hexdigest(b"".join([names, *self._stamps, *self._outside.values()]))

    @cached_property
    def stamps(self) -> dict[str, bytes]:
        """Each file's stamp. A zip's members all have the zip's."""
        if not isinstance(self.reader, ZipReader):
            return dict(zip(self._paths, self._stamps, strict=True))
        try:
            members = self.reader.opened[1]
        except BadFile as error:
            raise FeatmillError(f"Cannot read {self.location}: {error}.") from None
        return dict.fromkeys(filter(self._is_listed, members), self._stamps[0])

    @cached_property
    def paths(self) -> list[str]:
        """The wanted files, sorted, with `/` between folders."""
        return sorted(path for path in self.stamps if not path.endswith(EXPORT_RECORD))

    @cached_property
    def exported(self) -> set[str]:
        """The paths that `featmill export` wrote."""
        written: set[str] = set()
        for path in [path for path in self.stamps if path.endswith(EXPORT_RECORD)]:
            with suppress(BadFile, ValueError, TypeError):
                names = json.loads(self._read(self.reader, path, self.stamps[path]))
                written.update(posixpath.join(posixpath.dirname(path), name) for name in names)
        return written

    def has_files(self, exported: bool) -> bool:
        """Whether anything was listed, with or without counting what `featmill export` wrote."""
        if exported or not self._has_exports:
            return bool(self._stamps)
        return not self.exported.issuperset(self.paths)

    def sizes(self, paths: list[str]) -> list[int]:
        if isinstance(self.reader, ZipReader):
            members = self.reader.opened[1]
            return [members[path].file_size for path in paths]
        return sizes_in(map(self.stamps.__getitem__, paths))

    def read(self, path: str) -> bytes:
        """A file of labels or metadata, in the source or `outside`, which the table depends on."""
        if path in self._outside:
            data = self._read(FolderReader(""), path, self._outside[path])
        else:
            data = self._read(self.reader, path, self.stamps[path])
        self.consulted[path] = xxh3_128_digest(data).hex()
        return data

    def _read(self, reader: Reader, path: str, listed: bytes) -> bytes:
        steady, self.steady = self.steady, False
        data, stamp = reader.read(path, limits.FILE_BYTES)
        self.steady = steady and stamp == listed != NO_STAMP
        assert isinstance(data, bytes)
        return data

    def _is_listed(self, member: str) -> bool:
        *folders, name = member.split("/")
        wanted = name == EXPORT_RECORD or (name[:1] not in "." and self._wanted(name))
        return bool(wanted) and not any(map(_is_stray, folders))

    def _walk(self, folder: str, prefix: str, above: tuple[tuple[int, int], ...]) -> None:
        paths, stamps, wanted = self._paths, self._stamps, self._wanted
        subfolders = []
        try:
            status = os.stat(folder)
            if (identity := (status.st_dev, status.st_ino)) in above:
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
                        if name == EXPORT_RECORD:
                            self._has_exports = True
                        elif name[0] == "." or not wanted(name):
                            continue
                        s = entry.stat()
                        stamps.append(pack(s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino))
                    except OSError:  # a broken link: reading it will name the cause
                        if name[0] == "." or not wanted(name):
                            continue
                        stamps.append(NO_STAMP)
                    paths.append(prefix + name)
            finally:
                if handle is not None:
                    os.close(handle)
        except OSError as error:
            raise FeatmillError(f"Cannot list the folder {folder}: {cause(error)}.") from None
        for name in subfolders:
            if not _is_stray(name):
                self._walk(os.path.join(folder, name), f"{prefix}{name}/", (*above, identity))


def _is_stray(folder: str) -> bool:
    return folder.startswith(".") or folder in ("__MACOSX", "__pycache__", "lost+found")
