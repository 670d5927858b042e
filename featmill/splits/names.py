"""The three splits, as we and as other people spell them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from featmill.errors import FeatmillError

if TYPE_CHECKING:
    import numpy as np

SPLITS = ("training", "development", "testing")
SPELLINGS = {
    **dict.fromkeys(("training", "train"), "training"),
    **dict.fromkeys(("development", "dev", "validation", "valid", "val"), "development"),
    **dict.fromkeys(("testing", "test", "eval", "evaluation"), "testing"),
}
FILLERS = {"set", "data", "dataset", "split", "seg", "images", "img", "audio", "files"}


def split_named(name: str) -> str | None:
    """Our name for a split such as `train`, `Val`, `test1` or `training_set`."""
    words = set(re.findall("[a-z]+", name.lower())) - FILLERS
    return SPELLINGS.get(words.pop().removesuffix("set")) if len(words) == 1 else None


def splits_named(names: Iterable[Any]) -> dict[Any, str | None]:
    return together({name: split_named(str(name)) for name in dict.fromkeys(names)})


def together(splits: dict[Any, str | None]) -> dict[Any, str | None]:
    """Some names' splits, as they are meant side by side: `eval` beside `test` is development."""
    evaluating = [n for n in splits if splits[n] == "testing" and "test" not in str(n).lower()]
    others = {splits[name] for name in splits if name not in evaluating}
    if "testing" in others and "development" not in others:
        return splits | dict.fromkeys(evaluating, "development")
    return splits


def split_of_list(file_name: str) -> str | None:
    """The split whose files a file such as `testing_list.txt` or `val.csv` may list."""
    stem, _, suffix = file_name.lower().rpartition(".")
    if suffix not in ("txt", "csv", "tsv") or re.search(r"\d", stem):  # test_7.txt is an image
        return None
    return split_named(stem.removesuffix("list"))


def split_names(values: Sequence[Any], ids: Sequence[str]) -> list[str | None]:
    """Each row's split under our name for it. None stays None."""
    spelt = splits_named(values)
    for value, name in spelt.items():
        if value is not None and name is None:
            raise FeatmillError(
                f"{ids[values.index(value)]}: its split is {value!r}, "
                "not training, development or testing."
            )
    return [spelt[value] for value in values]


def parts_of(names: Any) -> np.ndarray:
    """Each row's place in SPLITS, from an Arrow column of the splits' names."""
    import numpy as np

    from featmill.arrow import codes

    numbers, found = codes(names)
    return np.array([SPLITS.index(name) for name in found])[numbers]
