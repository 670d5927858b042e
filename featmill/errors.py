"""The errors that featmill raises. Each names the thing, the cause and the way on."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from featmill.messages import counted, in_one_line, printable
from featmill.spelling import as_typed


class FeatmillError(Exception):
    """A problem with the data or the machine. The command line exits with `status`."""

    status = 1

    def __str__(self) -> str:
        return printable(super().__str__())


class UsageError(FeatmillError, ValueError):
    """A wrong call."""

    status = 2


class NoData(FeatmillError):
    """A source has none of its dataset's files."""


class NoModel(FeatmillError):
    """A pretrained model is not to be had."""


class BadFile(FeatmillError):
    """One file cannot be used. The message is the place and the cause; the caller adds the name."""


class FeaturizerFailed(BadFile):
    """A user's featurizer raised on a file. The fault is in the code, so the build stops."""


class Problem(NamedTuple):
    """What is wrong with one file or row."""

    id: str
    reason: str


class UnreadableFiles(FeatmillError):
    """Files that stopped a build, all of them in `problems`."""

    def __init__(self, message: str, problems: Sequence[Problem] = ()) -> None:
        super().__init__(message)
        self.problems = list(problems)


@contextmanager
def raising_as_typed() -> Iterator[None]:
    """For the public functions alone: within a build, a reason may be stored in the table."""
    try:
        yield
    except FeatmillError as error:
        error.args = (as_typed(str(error)),)
        raise


def itemised(
    problems: Sequence[Problem], most: int = 10, rest: str = "`featmill validate` or --json"
) -> str:
    """An indented line for each of the first problems. `rest` is what lists them all."""
    lines = [f"  {in_one_line(name)}: {reason}" for name, reason in problems[:most]]
    if len(lines) < len(problems):
        lines.append(f"  and {len(problems) - len(lines):,} more, which {rest} lists")
    return "\n".join(lines)


def unusable(problems: Sequence[Problem]) -> UnreadableFiles:
    """For files that were named one by one, none of which can be skipped."""
    count = counted(len(problems), "file")
    return UnreadableFiles(f"Cannot use {count}:\n{itemised(problems, rest='--json')}", problems)


def cause(error: OSError) -> str:
    """The operating system's reason, without its number."""
    return (error.strerror or str(error)).lower()
