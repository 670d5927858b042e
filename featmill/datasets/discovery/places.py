"""Where in a source a dataset lies."""

from collections.abc import Iterable

from featmill.datasets.base import Dataset
from featmill.datasets.discovery.passed_over import in_words
from featmill.datasets.excluding import excluded
from featmill.errors import FeatmillError, NoData
from featmill.messages import listed
from featmill.sources.source import Source


def nothing_in(source: Source, dataset: Dataset) -> NoData:
    others = sorted([*source.paths, *source.unlisted])
    has = f"It has {in_words(others)}. " if others else ""
    if globs := getattr(dataset, "exclude", ()):
        has += f"--exclude leaves out {len(excluded(others, globs)):,} of them. "
    return NoData(
        f"Found no {dataset.name} data in {source.location}: looked at every depth for "
        f"{dataset.origin.expects}. {has}{dataset.origin.obtain}"
    )


def only(candidates: Iterable[str], source: Source, dataset: Dataset) -> str:
    """The one place where the dataset was found."""
    found = sorted(candidates)
    if not found:
        raise nothing_in(source, dataset)
    if len(found) > 1:
        raise FeatmillError(
            f"Found {len(found)} candidates for {dataset.name} in {source.location}: "
            f"{listed(place or '.' for place in found)}. "
            + ("Unpack the zip, and give" if source.is_zip else "Give")
            + " one of them as SOURCE, or move the others away."
        )
    return found[0]


def below(root: str, paths: Iterable[str]) -> list[str]:
    """Paths without `root`, which is "" or a folder that they are all in."""
    start = len(root) + 1 if root else 0
    return [path[start:] for path in paths]


def is_below(root: str, path: str) -> bool:
    return not root or path.startswith(root + "/")
