"""The source at a place."""

import os
from collections.abc import Sequence

from featmill.sources.folder import Folder
from featmill.sources.source import Files, Source, Wanted
from featmill.sources.zipped import Zip


def source_at(location: str, wanted: Wanted, outside: Sequence[str] = ()) -> Source:
    """A folder, a zip or one file. "" is the place of a generated dataset."""
    if os.path.isdir(location):
        return Folder(location, wanted, outside)
    if location.lower().endswith(".zip"):
        return Zip(location, wanted, outside)
    folder, name = os.path.split(location)
    return Files([name] if name else [], folder, outside)
