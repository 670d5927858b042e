"""An exception as Python would print it, with the user's frames only."""

import linecache
import os
import traceback

from featmill.usercode.installed import is_installed


def users_traceback(error: BaseException) -> str:
    report = traceback.TracebackException.from_exception(error, lookup_lines=False)
    _trim(report)
    return "".join(report.format()).rstrip()


def _trim(report: traceback.TracebackException) -> None:
    frames = []
    for frame in report.stack:
        file, number = frame.filename, frame.lineno or 0
        if os.path.isfile(file):  # an edit that keeps the size and time would go unnoticed
            linecache.cache.pop(file, None)
        if not is_installed(file) and not file.startswith("<frozen") and linecache.getlines(file):
            frames.append((file, number, frame.name, linecache.getline(file, number).strip()))
    report.stack = traceback.StackSummary.from_list(frames)
    for linked in (report.__cause__, report.__context__, *(report.exceptions or ())):
        if linked is not None:
            _trim(linked)
