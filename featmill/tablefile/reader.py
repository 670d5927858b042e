"""An open table file of any format, from which only what is asked for is read."""

from __future__ import annotations

import io
import json
import math
import os
import threading
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from featmill.atomic import open_to_read
from featmill.errors import FeatmillError
from featmill.sources.stamps import stamp_of
from featmill.tablefile import FORMAT, METADATA_KEY
from featmill.tablefile.seal import check, reading

if TYPE_CHECKING:
    import numpy as np
    import pyarrow as pa

    from featmill.frames import Shapes

HELD_BYTES = 32 << 20  # a smaller table is read at once; a larger one stays open
_THRIFT_LIMIT = 2**31 - 1  # format 1 kept everything in the footer, however large


class TableFile:
    """It has the content that was checked on opening, since builds replace files and never edit."""

    def __init__(self, path: Path, data: bytes | None = None) -> None:
        self.path = path
        self._lock = threading.RLock()
        self._columns: dict[str, pa.Array] = {}
        with reading(path):
            self.size = os.path.getsize(path) if data is None else len(data)
            self._on_disk = data is None and self.size > HELD_BYTES
            # On Windows, a file that Arrow opened would keep a build from replacing the table.
            through_python = self._on_disk and os.name == "nt"
            # Arrow's threads may let go of a Python object after Python has ended, which aborts it.
            self._threads = not through_python
            if self._on_disk:
                import pyarrow as pa

                self._watched = open_to_read(path)  # some versions of Arrow give no descriptor
                weakref.finalize(self, self._watched.close)
                self._file: Any = self._watched if through_python else pa.OSFile(os.fsencode(path))
            elif data is None:
                with open_to_read(path) as file:
                    self._file = io.BytesIO(file.read())
            else:
                self._file = io.BytesIO(data)
            self._stamp = self._stamp_now()
            self._hash = check(self._file, path)

    def __reduce__(self) -> tuple[Any, ...]:
        with self._unchanged():
            self._file.seek(0)
            return TableFile, (self.path, self._file.read())

    def __len__(self) -> int:
        return self._parquet.metadata.num_rows

    @cached_property
    def names(self) -> list[str]:
        return self._parquet.schema_arrow.names

    @cached_property
    def info(self) -> Info:
        return Info(
            weakref.proxy(self), json.loads(self._parquet.metadata.metadata[METADATA_KEY.encode()])
        )

    def whole(self) -> pa.Table:
        with self._unchanged():
            return self._parquet.read(use_threads=self._threads)

    def column(self, name: str) -> pa.Array:
        """One column of every row. All but features are kept for the next time."""
        if name in self._columns:
            return self._columns[name]
        with self._unchanged():
            column = self._parquet.read([name], use_threads=False)[name].combine_chunks()
        if name not in self.shapes:
            self._columns[name] = column
        return column

    @cached_property
    def shapes(self) -> Shapes:
        frames = self.info.get("frames", {})
        return {name: tuple(frames.get(name, ())) for name in self.info["features"]}

    @cached_property
    def flat_names(self) -> list[str]:
        """Those of the matrix's columns: `logmel_3_12` is band 12 of frame 3."""
        from featmill.frames import EQUAL_LENGTHS

        names = []
        for name, shape in self.shapes.items():
            if shape and not shape[0]:
                raise FeatmillError(f"The rows of {self.path} differ in length. {EQUAL_LENGTHS}")
            names += (
                [f"{name}_{t}_{b}" for t, b in product(*map(range, shape))] if shape else [name]
            )
        return names

    @cached_property
    def group_starts(self) -> np.ndarray:
        """The position of each row group's first row, and then the number of rows."""
        import numpy as np

        groups = map(self._parquet.metadata.row_group, range(self._parquet.num_row_groups))
        return np.cumsum([0, *(group.num_rows for group in groups)])

    def chunks(self, names: Sequence[str], rows: np.ndarray | None = None) -> Iterator[list[Any]]:
        """These columns of every row, or of these ascending positions, a row group at a time.

        Each is an array, or Frames.
        """
        import numpy as np

        from featmill.arrow import to_numpy
        from featmill.frames import Frames

        starts = self.group_starts
        bounds = starts if rows is None else rows.searchsorted(starts)
        readers = [Frames.from_arrow if self.shapes.get(name) else to_numpy for name in names]
        for group in np.flatnonzero(np.diff(bounds)).tolist():
            with self._unchanged():
                read = self._parquet.read_row_group(group, names, self._threads and len(names) > 1)
            columns = [reader(column) for reader, column in zip(readers, read.columns, strict=True)]
            if rows is not None and bounds[group + 1] - bounds[group] < len(read):
                own = rows[bounds[group] : bounds[group + 1]] - starts[group]
                columns = [column[own] for column in columns]
            yield columns

    def matrix(
        self, rows: np.ndarray | None = None, dtype: Any = "f8", names: Sequence[str] = ()
    ) -> np.ndarray:
        """(rows, numbers): all the features or some, of every row or of these ascending ones."""
        import numpy as np

        from featmill.frames import side_by_side

        width = sum(math.prod(self.shapes[name]) for name in names) or len(self.flat_names)
        matrix, start = np.empty((len(self if rows is None else rows), width), dtype), 0
        for columns in self.chunks(names or self.info["features"], rows):
            matrix[start : (start := start + len(columns[0]))] = side_by_side(columns, None)
        return matrix

    def row_keys(self) -> bytes | None:
        """A 64-bit key for each row, which tells it whatever its id is, if the table has them."""
        return None if self.info.row_keys is None else self.appended(*self.info.row_keys)

    def appended(self, offset: int, length: int) -> bytes:
        with self._unchanged():
            self._file.seek(offset)
            return self._file.read(length)

    @cached_property
    def _parquet(self) -> Any:
        import pyarrow as pa
        import pyarrow.parquet as pq

        from featmill.arrow import own_buffer

        with self._unchanged():
            if isinstance(self._file, io.BytesIO):
                self._file = pa.BufferReader(own_buffer(self._file.getvalue()))
            limits = dict.fromkeys(
                ("thrift_string_size_limit", "thrift_container_size_limit"), _THRIFT_LIMIT
            )
            return pq.ParquetFile(self._file, pre_buffer=False, **limits)

    @contextmanager
    def _unchanged(self) -> Iterator[None]:
        """Refuse what was read, or failed to be, if another program wrote into the open file."""
        with self._lock, reading(self.path):
            self._check_again()
            try:
                yield
            finally:
                self._check_again()

    def _check_again(self) -> None:
        if (stamp := self._stamp_now()) != self._stamp:  # as it is once a build has replaced it
            if check(self._file, self.path) != self._hash:
                raise FeatmillError(
                    f"{self.path} was overwritten while it was open. Load it again."
                )
            self._stamp = stamp

    def _stamp_now(self) -> bytes:
        return stamp_of(self._watched.fileno()) if self._on_disk else b""


class Info(Mapping[str, Any]):
    """What a table says of itself. An entry of the appendix is read when it is first wanted."""

    def __init__(self, file: TableFile, footer: dict[str, Any]) -> None:
        if footer.pop("format") > FORMAT:
            raise FeatmillError(
                f"{file.path} was built by a later featmill. Upgrade featmill to open it."
            )
        del footer["featmill_hash"]
        self.row_keys = footer.pop("row_keys", None)
        self._file, self._appendix = file, footer.pop("appendix", {})
        self._keys, self._read = [*footer, *self._appendix], footer

    def __getitem__(self, key: str) -> Any:
        if key not in self._read:
            self._read[key] = json.loads(self._file.appended(*self._appendix[key]))
        return self._read[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)
