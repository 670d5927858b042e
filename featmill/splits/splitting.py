"""The options for which rows are for training, development and testing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from featmill.options import (
    absolute_path,
    choice,
    field_or_none,
    option,
    real,
    several,
    text,
    whole,
)
from featmill.splits.names import SPLITS

USUAL_FRACTIONS = (60, 20, 20)
_METHODS = {
    "speaker": "by speaker",
    "random": "at random",
    "official": "by the official fold {fold}",
    "source": "as in the source",
    "none": "not at all",
}


def percentages(value: Any) -> tuple[float, ...]:
    shares = several(real, distinct=False)(value)
    if len(shares) == 2:
        shares = (shares[0], 0, shares[1])
    if abs(sum(shares) - 1) < 0.011:
        shares = tuple(round(100 * share, 9) for share in shares)
    if len(shares) != 3 or min(shares) < 0 or not shares[0] or abs(sum(shares) - 100) > 1.1:
        raise ValueError("takes two or three shares that add up to 100, such as 60,20,20")
    return tuple(int(share) if share == int(share) else share for share in shares)


def _table_path(value: Any) -> str:
    return absolute_path(getattr(value, "path", value))


@dataclass(frozen=True)
class Grouping:
    group: tuple[str, ...] = option(
        (),
        several(text),
        "FIELD",
        "Keep this field's values together in splits and cross-validation. Repeatable.",
        adds_up=True,
    )
    speaker: str | None = option(
        None,
        field_or_none,
        "FIELD|none",
        "The field that is the speaker. Default: one named speaker, actor, subject or the like.",
    )


@dataclass(frozen=True)
class Splitting(Grouping):
    split: str | None = option(
        None,
        choice(*_METHODS),
        "|".join(_METHODS),
        "How to split. Default: as in the source, else by its folds, by speaker, or at random.",
    )
    fractions: tuple[float, ...] | None = option(
        None, percentages, "60,20,20", "Training, development, testing; two mean no development."
    )
    fold: int | None = option(
        None, whole(0), "N", "The testing fold of --split official. Default: the lowest."
    )
    seed: int = option(0, whole(0, 2**32 - 1), "N", "Seed of the split and of --limit.")

    keep_split: str | None = option(
        None, _table_path, "TABLE", "Leave the rows and units of this table in their splits."
    )
    task: str | None = option(
        None,
        choice("classification", "regression"),
        "classification|regression",
        "What a label of numbers is. Default: regression if it has many values.",
    )

    @property
    def is_drawn(self) -> bool:
        return self.split in ("speaker", "random")

    @property
    def speaker_field(self) -> str | None:
        return None if self.speaker == "none" else self.speaker


def too_many_for_classes(values: int, rows: int) -> bool:
    """Whether this many different numbers among so many rows are a quantity."""
    return values > max(20, rows / 10)


def summary(recipe: Mapping[str, Any], counts: Sequence[int]) -> str:
    """`Split by speaker: 2,000 training, 500 development, 500 testing rows.`"""
    parts = ", ".join(f"{count:,} {name}" for name, count in zip(SPLITS, counts, strict=True))
    how = f"Split {_METHODS[recipe['split']].format(fold=recipe['fold'])}"
    if recipe.get("keep_split"):
        how = "Split as in an earlier table"
    elif recipe["split"] == "none":
        how = "No split (none)"
    return f"{how}: {parts} rows."
