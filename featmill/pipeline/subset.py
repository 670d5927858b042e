"""Subsets of a dataset: --where and --limit."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from featmill.errors import FeatmillError, UsageError
from featmill.messages import listed
from featmill.options import field_named, option, plain_name, switch, whole

if TYPE_CHECKING:
    import numpy as np

_CONDITION = r"\s*([^=<>!,]+?)\s*(!=|<=|>=|==?|<|>)\s*(.*?)\s*"
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def conditions(value: Any) -> tuple[str, ...]:
    """`a=1,2`, `a=1,b>2`, a list of such, or `{"a": [1, 2]}`."""
    if isinstance(value, Mapping):
        value = [f"{name}={','.join(map(str, _each(wanted)))}" for name, wanted in value.items()]
    found = []
    for text in _each(value):
        for part in re.split(r",(?=[^=<>!,]+(?:!=|[=<>]))", str(text)):
            if not (match := re.fullmatch(_CONDITION, part)) or not match[3]:
                raise ValueError("takes conditions such as gender=female, digit=0,1 or 'age<30'")
            found.append(match[1] + match[2].replace("==", "=") + match[3])
    return tuple(sorted(set(found)))


@dataclass(frozen=True)
class Subset:
    where: tuple[str, ...] = option(
        (), conditions, "FIELD=A,B...", "Keep the rows that match; also != < <= > >=. Repeatable."
    )
    limit: int | None = option(None, whole(1), "N", "Keep N rows, stratified and seeded.")
    skip_bad: bool = switch("Build without unreadable files, and record them in the table.")

    def asks_beyond(self, names: Iterable[str]) -> bool:
        """Whether a condition is on a column that is none of these."""
        asked = {plain_name(re.findall(_CONDITION + "$", each)[0][0]) for each in self.where}
        return bool(asked) and not asked <= {"label", *map(plain_name, names)}

    def choose(self, columns: Mapping[str, Any], label: str | None, rows: Any, seed: int) -> Any:
        """Those of `rows`, which are positions in `columns`, that are kept."""
        import numpy as np

        from featmill.arrow import codes
        from featmill.splits.assignment import sample

        named = {**columns, "label": columns[label]} if label else columns
        for condition in self.where:
            rows = rows[_matching(condition, named)[rows]]
        if self.where and not len(rows):
            raise FeatmillError(f"No row meets all of --where {' '.join(self.where)}.")
        if self.limit is None or self.limit >= len(rows):
            return rows
        strata = np.zeros(len(rows), np.int64)
        for name in ("label", "split"):
            if name in named:
                numbers, values = codes(named[name])
                strata = strata * (len(values) + 1) + numbers[rows] + 1
        return rows[sample(strata, self.limit, seed)]


def _matching(condition: str, columns: Mapping[str, Any]) -> np.ndarray:
    import numpy as np

    from featmill.arrow import codes, from_numpy, is_numeric

    name, sign, wanted = re.findall(_CONDITION + "$", condition)[0]
    column = columns[field_named(name, columns, "--where")]
    if isinstance(column, np.ndarray):
        column = from_numpy(column, ~np.isnan(column))
    numbers, values = codes(column)
    read: Callable[[Any], Any] = float if is_numeric(column) else _folded
    try:
        if sign in _ORDERS:
            bound = read(wanted)
            fits = [_ORDERS[sign](read(value), bound) for value in values]
        else:
            is_one = "," in wanted and _folded(wanted) in map(_folded, values)  # as in `a, b`
            options = {read(each) for each in ([wanted] if is_one else wanted.split(","))}
            fits = [(read(value) in options) == (sign == "=") for value in values]
    except ValueError:
        raise UsageError(f"--where {condition}: {name} holds numbers.") from None
    if not any(fits):
        raise FeatmillError(f"No row has {condition}. The values of {name}: {listed(values, 20)}.")
    return np.array([*fits, False])[numbers]


def _folded(value: Any) -> str:
    return str(value).strip().casefold()


def _each(value: Any) -> Iterable[Any]:
    return value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
