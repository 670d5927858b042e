"""Where a dataset's source is."""

import os
from typing import Any

from featmill.datasets.base import Dataset
from featmill.errors import FeatmillError, UsageError
from featmill.sources import Source


def open_source(dataset: Dataset, given: Any = None) -> Source:
    """List the source that was given, or the one in the dataset's usual place."""
    return Source(_location(dataset, given), dataset.wants, dataset.outside_files())


def _location(dataset: Dataset, given: Any) -> str:
    if (own := dataset.own_source()) is not None:
        if given is not None:
            raise UsageError(f"{dataset.about()['title']}: there is no SOURCE to give.")
        return own
    if given is not None:
        if not os.path.exists(location := os.path.expanduser(given)):
            raise FeatmillError(f"There is no {given}: no such file or folder. {dataset.obtain}")
        return os.path.abspath(location)
    data = os.path.expanduser(os.environ.get("FEATMILL_DATA") or "data")
    homes = [os.path.join(data, home) for home in (dataset.name, *dataset.homes)]
    for place in (*homes, *(home + ".zip" for home in homes), data):
        if os.path.exists(place):
            return os.path.abspath(place)
    raise FeatmillError(
        f"Found no {dataset.name} data: looked for {', '.join(homes)} and "
        f"{os.path.join(data, '')} from {os.getcwd()}. {dataset.obtain}"
    )
