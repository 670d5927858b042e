"""Which rows are for training, development and testing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from featmill.errors import UsageError
from featmill.options import choice, field_named, option, real, several, text, whole
from featmill.splits.names import SPLITS

if TYPE_CHECKING:
    from featmill.arrow import Fields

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


@dataclass(frozen=True)
class Grouping:
    group: str | None = option(
        None, text, "FIELD", "Keep this field's values together in splits and cross-validation."
    )


@dataclass(frozen=True)
class Splitting(Grouping):
    split: str | None = option(
        None,
        choice(*_METHODS),
        "|".join(_METHODS),
        "How to split. Default: as in the source, else by speaker, else at random.",
    )
    fractions: tuple[float, ...] | None = option(
        None, percentages, "60,20,20", "Training, development, testing; two mean no development."
    )
    fold: int | None = option(None, whole(0), "N", "The fold of --split official. Default: 0.")
    seed: int = option(0, whole(0, 2**32 - 1), "N", "Seed of the split and of --limit.")

    def with_defaults(self, fields: Fields, label: str | None, usual: str | None) -> Splitting:
        """With every default filled in for rows that have these fields."""
        by_speaker = "speaker" in fields and label != "speaker"
        fallback = "source" if "split" in fields else "speaker" if by_speaker else "random"
        split = self.split or ("official" if self.fold is not None else usual or fallback)
        drawn = split in ("speaker", "random")
        if self.fractions and not drawn:
            raise UsageError(
                f"--fractions does not apply: the split is `{split}`. Add --split random."
            )
        if self.fold is not None and split != "official":
            raise UsageError("--fold applies only to --split official.")
        if split == "source" and "split" not in fields:
            raise UsageError("The source has no split of its own. Use --split random.")
        if split in ("speaker", "official") and not by_speaker:
            why = "the label is the speaker" if label == "speaker" else "there are no speakers"
            raise UsageError(f"--split {split} does not apply: {why}. Use --split random.")
        group = self.group and field_named(self.group, fields, "--group")
        if group and group == label:
            raise UsageError(f"--group {group} is the label: no class could be in two splits.")
        return replace(
            self,
            split=split,
            group=group,
            fractions=(self.fractions or USUAL_FRACTIONS) if drawn else None,
            fold=(self.fold or 0) if split == "official" else None,
        )

    def groups(self, fields: Fields, label: str | None) -> list[str]:
        """The fields whose values stay together, in this split and in cross-validation."""
        speaker = "speaker" in fields and label != "speaker" and self.split != "random"
        return sorted({*(["speaker"] if speaker else []), *([self.group] if self.group else [])})

    def draw(
        self, fields: Fields, label: str | None, duplicates: list[list[int]], count: int
    ) -> Any:
        """Each row's place in SPLITS."""
        import numpy as np

        from featmill.splits.assignment import assign_rows

        assert self.fractions
        used = np.flatnonzero(self.fractions)
        shares = [self.fractions[part] for part in used]
        advice = "Use --split none" + (" or --split random" if self.split == "speaker" else "")
        grouped = {name: fields[name] for name in self.groups(fields, label)}
        labels = fields[label] if label else None
        rows = np.arange(count)
        return used[assign_rows(rows, grouped, duplicates, labels, shares, self.seed, advice)]


def summary(split: str, fold: int | None, counts: Sequence[int]) -> str:
    """`Split by speaker: 2,000 training, 500 development, 500 testing rows.`"""
    parts = ", ".join(f"{count:,} {name}" for name, count in zip(SPLITS, counts, strict=True))
    how = "No split (none)" if split == "none" else f"Split {_METHODS[split].format(fold=fold)}"
    return f"{how}: {parts} rows."
