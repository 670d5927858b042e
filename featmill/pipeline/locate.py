"""Where a dataset's source is."""

import os
from pathlib import Path
from typing import Any

from featmill.datasets.base import Dataset
from featmill.datasets.discovery.places import only
from featmill.errors import FeatmillError, NoData, UsageError
from featmill.formats.kinds import archive_named
from featmill.messages import similar_file
from featmill.options import absolute_path, parsed
from featmill.sources.folder import Folder
from featmill.sources.listing import source_at
from featmill.sources.source import Source


def open_source(dataset: Dataset, given: Any = None) -> Source:
    """List the source that was given, or the one in the dataset's usual place."""
    empty = []
    for place in _places(dataset, given):
        source = source_at(place, dataset.wants, dataset.outside_files())
        # A folder of tables, exports or notes must not hide the raw data.
        exports = dataset.origin.reads_exports
        if not isinstance(source, Folder) or source.has_files(dataset.recognises, exports):
            return source
        empty.append(source)
    for source in empty:  # a download that was not unpacked
        zips = map(str, sorted(Path(source.location).glob("[!.]*.zip")))
        packed = {path: source_at(path, dataset.wants, dataset.outside_files()) for path in zips}
        found = [path for path, its in packed.items() if _has_data(its, dataset)]
        if found and not _has_data(source, dataset):
            return packed[only(found, source, dataset)]
    return empty[0]


def _has_data(source: Source, dataset: Dataset) -> bool:
    return any(dataset.recognises(path, source) for path in source.paths)


def _places(dataset: Dataset, given: Any) -> list[str]:
    if (own := dataset.own_source()) is not None:
        if given is not None:
            raise UsageError(f"{dataset.about()['title']}: there is no SOURCE to give.")
        return [own]
    if given is not None:
        if not os.path.exists(location := parsed("source", absolute_path, given)):
            way_on = similar_file(location) or f" {dataset.origin.obtain}"
            raise NoData(f"There is no {given}: no such file or folder.{way_on}")
        _check_not_packed(location)
        return [location]
    data = os.path.expanduser(os.environ.get("FEATMILL_DATA") or "data")
    homes = [os.path.join(data, home) for home in (dataset.name, *dataset.origin.homes)]
    if places := list(filter(os.path.exists, [*homes, *(home + ".zip" for home in homes), data])):
        return list(map(os.path.abspath, places))
    raise NoData(
        f"Found no {dataset.name} data: looked for {', '.join(homes)} and "
        f"{os.path.join(data, '')} from {os.getcwd()}. {dataset.origin.obtain}"
    )


def _check_not_packed(location: str) -> None:
    if os.path.isfile(location) and (archive := archive_named(location)):
        raise FeatmillError(
            f"{location} is {archive}, which is not read; unpack it, and give the folder."
        )
