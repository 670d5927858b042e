"""Which files may be a dataset's: by their suffix, or where that says nothing, by their content."""

import re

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


def is_recognised(path: str, source: Source, suffixes: tuple[str, ...], family: str) -> bool:
    """Whether it has one of the suffixes, or else may be of this family.

    A file that cannot be opened may be, and so may unknown binary data without a suffix.
    """
    if path.lower().endswith(suffixes) or source.is_one_file:
        return True
    if not is_candidate(path, ()):
        return False
    if (head := source.head(path, HEAD_BYTES)) is None:
        return True
    kind = kind_of(head)
    return kind.family == family if kind else "." not in path.rpartition("/")[2]
