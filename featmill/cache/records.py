"""What the cache remembers of builds: their receipts, and who built which table."""

import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from featmill.atomic import read_sealed, write_sealed
from featmill.cache.folder import listing, mark_used
from featmill.errors import FeatmillError
from featmill.fingerprints import digest
from featmill.tablefile.seal import hash_at

Record = dict[str, Any]


def read_record(path: Path) -> Record | None:
    data = read_sealed(path)
    return None if data is None else json.loads(data)


class Receipt:
    """The answer to one request. It holds while the source's signature and the tables do."""

    def __init__(self, root: Path, request: str) -> None:
        self._root = root
        self._path = root / "receipts" / f"{request}.receipt"

    def redeem(self, signature: str) -> Record | None:
        record = read_record(self._path)
        if record is None or record["signature"] != signature:
            return None
        for table in record["answer"]["tables"]:
            if hash_at(self._root / "tables" / table["name"]) != table["hash"]:
                return None
        for path in (self._path, *record["shards"]):
            mark_used(self._root / path)
        return record["answer"]

    def issue(self, signature: str, answer: Record, shards: list[Path]) -> None:
        used = [str(path.relative_to(self._root)) for path in shards]
        record = {"signature": signature, "answer": answer, "shards": used}
        with suppress(FeatmillError):  # an earlier one holds only for its own signature and tables
            write_sealed(self._path, json.dumps(record).encode())


def remember(root: Path, build: Record, dated: int) -> None:
    """Note that this working folder built a table at the time `dated`, in nanoseconds."""
    record = {**build, "folder": os.getcwd(), "used": time.time(), "time": dated}
    path = root / "recent" / f"{digest(record['folder'], record['table'])}.built"
    with suppress(FeatmillError):  # a read-only cache can still answer an unchanged build
        write_sealed(path, json.dumps(record).encode())


def void(root: Path, store: str) -> None:
    """The tables that were made of a store's blocks answer for no request and no name any more."""
    for path in (*listing(root / "receipts", ".receipt"), *listing(root / "recent", ".built")):
        record = read_record(path) or {}
        if store in record.get("answer", record).get("stores", ()):
            write_sealed(path, json.dumps(record | {"signature": ""}).encode())


def recent_builds(root: Path) -> list[Record]:
    """Every working folder's builds, the latest first."""
    records = filter(None, map(read_record, listing(root / "recent", ".built")))
    return sorted(records, key=lambda record: -record["time"])
