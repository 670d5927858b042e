"""How and where a build runs. None of it changes the table."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from featmill.errors import UsageError
from featmill.messages import counted
from featmill.options import option, path_text, switch, text, whole
from featmill.outputs import Inputs, is_an_input, names_a_file, not_ours
from featmill.tablefile import seal


@dataclass(frozen=True)
class Execution:
    output: str | None = option(
        None, path_text, "PATH", "Copy the table here; a folder when there are several."
    )
    cache_dir: str | None = option(
        None, path_text, "DIR", "The cache. Default: $FEATMILL_CACHE, else your user cache."
    )
    jobs: int | None = option(None, whole(1, 4096), "N", "Cores to use. Default: all.")
    scheduler: str | None = option(None, text, "ADDRESS", "Compute on this Dask cluster.")
    dry_run: bool = switch("Say what would be computed, and why.")
    force: bool = switch("Let -o replace a file that featmill did not write, or that has changed.")

    def __post_init__(self) -> None:
        if self.jobs and self.scheduler:
            raise UsageError("--jobs does not apply with --scheduler: the cluster has its workers.")

    def check_output(self, tables: int) -> None:
        """Refuse an -o that cannot work, before any work is done."""
        if not self.output or (path := Path(self.output).expanduser()).is_dir():
            return
        if not self._is_folder(tables):
            if names_a_file(path) and path.suffix.lower() != ".parquet":
                raise UsageError(
                    f"-o {path}: a table is a Parquet file. Name it .parquet, and for other "
                    "formats use `featmill export`."
                )
            self._check_replaceable(path)
        elif path.exists() or names_a_file(path):
            raise UsageError(f"-o {path} must be a folder, to hold {counted(tables, 'table')}.")

    def delivered(
        self, folder: Path, tables: list[dict[str, Any]], inputs: list[str]
    ) -> list[Path]:
        """The paths of the cache's tables in `folder`, or with -o those of their copies."""
        if not self.output:
            return [folder / table["name"] for table in tables]
        target = Path(self.output).expanduser()
        inside = target.is_dir() or self._is_folder(len(tables))
        copies = [target / table["name_of_copy"] if inside else target for table in tables]
        for copy in copies:
            if Inputs([Path(each) for each in inputs if each]).include(copy, None):
                raise is_an_input(copy)
            self._check_replaceable(copy)
        for table, copy in zip(tables, copies, strict=True):
            seal.copy(folder / table["name"], copy, table["hash"])
        return copies

    def _check_replaceable(self, path: Path) -> None:
        """A table's hash is its mark."""
        if os.path.lexists(path) and not (self.force or seal.hash_at(path)):
            raise not_ours(path)

    def _is_folder(self, tables: int) -> bool:
        return tables > 1 or str(self.output).endswith(("/", os.sep))
