"""What the steps of a build find wrong or worth saying, and whether that stops it."""

import posixpath
from dataclasses import dataclass, field

from featmill.errors import Problem, UnreadableFiles, itemised
from featmill.messages import counted, for_shell


@dataclass
class Remarks:
    notes: list[str] = field(default_factory=list)
    news: list[str] = field(default_factory=list)  # true of this build alone, so no receipt has it
    bad_files: list[Problem] = field(default_factory=list)
    bad_rows: list[Problem] = field(default_factory=list)
    removed: list[Problem] = field(default_factory=list)  # readable rows that no table can have

    @property
    def skipped(self) -> list[dict[str, str]]:
        return [problem._asdict() for problem in (*sorted(self.bad_files), *self.bad_rows)]

    def check_files(self, good: int, may_skip: bool) -> None:
        if bad := sorted(self.bad_files):
            summary = f"{len(bad):,} of {counted(len(bad) + good, 'file')} could not be read."
            if good and not may_skip:
                summary += " The others are cached."
            self._skip_or_refuse(bad, good, may_skip, summary, "Replace", _excluding(bad))

    def check_rows(self, good: int, may_skip: bool) -> None:
        if bad := self.bad_rows:
            summary = f"{len(bad):,} of {counted(len(bad) + good, 'row')} could not be read."
            self._skip_or_refuse(bad, good, may_skip, summary, "Correct", "")

    def _skip_or_refuse(
        self, bad: list[Problem], good: int, may_skip: bool, summary: str, remedy: str, other: str
    ) -> None:
        lines = itemised(bad)
        if not good:
            raise UnreadableFiles(f"{summary}\n{lines}", bad)
        if not may_skip:
            them = "them" if len(bad) > 1 else "it"
            way_on = f"{remedy} {them}, or build without {them} with --skip-bad{other}."
            raise UnreadableFiles(f"{summary}\n{lines}\n{way_on}", bad)
        self.notes.append(f"{summary} Skipped:\n{lines}")


def _excluding(bad: list[Problem]) -> str:
    """Many files of one folder that fit no layout are no data, as `_background_noise_` is not."""
    folders = {posixpath.dirname(name) for name, _ in bad}
    if len(bad) < 3 or len(folders) > 1 or not all("gives no label" in why for _, why in bad):
        return ""
    return (
        f", or without all of their folder with --exclude {for_shell(min(folders))}"
        if min(folders)
        else ""
    )
