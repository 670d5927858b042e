"""An exception as Python would print it, with the user's frames only."""

import linecache
import os
import traceback
from collections.abc import Iterable, Mapping

from featmill.usercode.installed import is_installed

Lines = Mapping[str, list[str]]


def lines_of(files: Iterable[str]) -> Lines:
    """The text of these files and notebook cells, for workers that cannot read them."""
    lines = {}
    for file in files:
        if os.path.isfile(file):  # an edit that keeps the size and time would go unnoticed
            linecache.cache.pop(file, None)
        lines[file] = linecache.getlines(file)
    return lines


def users_traceback(error: BaseException, lines: Lines | None = None) -> str:
    report = traceback.TracebackException.from_exception(error, lookup_lines=False)
    _trim(report, lines or {})
    return "".join(report.format()).rstrip()


def _trim(report: traceback.TracebackException, lines: Lines) -> None:
    frames = []
    for frame in report.stack:
        file, number = frame.filename, frame.lineno or 0
        if file in lines or (os.path.isabs(file) and not is_installed(file)):
            text = (lines.get(file) or lines_of([file])[file])[number - 1 : number]
            frames.append((file, number, frame.name, "".join(text).strip()))
    report.stack = traceback.StackSummary.from_list(frames)
    for linked in (report.__cause__, report.__context__, *(report.exceptions or ())):
        if linked is not None:
            _trim(linked, lines)
