"""Which files may be a dataset's: by their suffix, or where that says nothing, by their content."""

import re
from collections.abc import Sequence

from featmill.formats.kinds import HEAD_BYTES, kind_of
from featmill.sources.source import Source

# These often lie beside the data in their thousands, and are never opened.
_COMPANION = re.compile(
    r"\.(txt|[ct]sv|jsonl?|xml|ya?ml|md|html|pdf|py|ipynb|phn|wrd|lab|textgrid|jams|rttm|parquet"
    r"|np[yz]|pkl|pt|log|ini|db|zip|tar|t?gz|7z|rar)$"
)


def is_candidate(name: str, suffixes: tuple[str, ...]) -> bool:
    """Whether a file is worth listing for a dataset whose files end in one of `suffixes`."""
    name = name.lower()
    return name.endswith(suffixes) or not _COMPANION.search(name)


def recognised(
    paths: Sequence[str], source: Source, suffixes: tuple[str, ...], family: str
) -> list[str]:
    """Those with one of the suffixes, and those of the others that may be of this family."""
    return [
        path for path in paths if path.lower().endswith(suffixes) or _may_be(path, source, family)
    ]


def _may_be(path: str, source: Source, family: str) -> bool:
    """A file that cannot be opened may be, and so may unknown binary data without a suffix."""
    if not is_candidate(path, ()):
        return False
    if (head := source.head(path, HEAD_BYTES)) is None:
        return True
    kind = kind_of(head)
    return kind.family == family if kind else "." not in path.rpartition("/")[2]
