"""The options for what is learnt from training rows. `transforms` does the learning."""

from dataclasses import dataclass
from typing import Any

from featmill.options import choice, option, positive


def _threshold(value: Any) -> float | str:
    if str(value).lower() == "none":
        return "none"
    try:
        return positive(value)
    except ValueError:
        raise ValueError("takes a number above 0, or none") from None


@dataclass(frozen=True)
class Imputing:
    impute: str = option(
        "none", choice("none", "median"), "median", "Fill missing cells from the training rows."
    )


@dataclass(frozen=True)
class Fitting(Imputing):
    outliers: float | str = option(
        "none", _threshold, "Z|none", "Remove training rows with |z| of Z or more on any feature."
    )
    scale: str = option(
        "none",
        choice("none", "minmax", "standard"),
        "none|minmax|standard",
        "Scale each feature, as fitted on the training rows.",
        varies=True,
    )
