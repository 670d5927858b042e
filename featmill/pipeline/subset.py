"""Subsets of a dataset: --where and --limit."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any
from unicodedata import normalize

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
        return bool(self.where) and self.within(["label", *names]).where != self.where

    def within(self, names: Iterable[str]) -> Subset:
        """With only the conditions on these columns. A limit must wait for all the conditions."""
        known = set(map(plain_name, names))
        on = [plain_name(re.findall(_CONDITION + "$", each)[0][0]) for each in self.where]
        where = tuple(each for each, name in zip(self.where, on, strict=True) if name in known)
        return self if where == self.where else replace(self, where=where, limit=None)

    def matching(self, columns: Mapping[str, Any], label: str | None, rows: Any) -> Any:
        """Those of `rows`, which are positions in `columns`, that meet every condition."""
        named = {**columns, "label": columns[label]} if label else columns
        for condition in self.where:
            rows = rows[_matching(condition, named)[rows]]
        if self.where and not len(rows):
            raise FeatmillError(f"No row meets all of --where {' '.join(self.where)}.")
        return rows

    def limited(self, rows: Any, by: list[Any], keys: Callable[[], Any], seed: int) -> Any:
        """As many of `rows` as the limit allows, stratified `by` these columns."""
        if self.limit is None or self.limit >= len(rows):
            return rows
        import numpy as np

        from featmill.arrow import codes
        from featmill.splits.assignment import sample

        strata = np.zeros(len(rows), np.int64)
        for numbers, values in map(codes, by):
            strata = strata * (len(values) + 1) + numbers[rows] + 1
        return rows[sample(strata, self.limit, keys()[rows], seed)]


def _matching(condition: str, columns: Mapping[str, Any]) -> np.ndarray:
    import numpy as np

    from featmill.arrow import codes, from_numpy, is_numeric

    name, sign, wanted = re.findall(_CONDITION + "$", condition)[0]
    column = columns[field_named(name, columns, "--where")]
    if isinstance(column, np.ndarray):
        column = from_numpy(column, ~np.isnan(column))
    numbers, values = codes(column)
    is_one = sign in _ORDERS or _folded(wanted) in map(_folded, values)  # as the text `a, b` is
    texts = [wanted] if is_one else [each.strip() for each in wanted.split(",")]
    asked = list(map(_comparable, texts))
    if is_numeric(column) and any(isinstance(each, str) for each in asked):
        raise UsageError(f"--where {condition}: {name} holds numbers.")
    if sign in _ORDERS:
        # Any value compares with text. Only numbers compare with a number.
        own = map(_folded if isinstance(asked[0], str) else _comparable, values)
        fits = [type(each) is type(asked[0]) and _ORDERS[sign](each, asked[0]) for each in own]
    else:
        # Classes that are kept apart, such as `a` and `A`, are told apart here too; so are codes.
        exact = [] if is_numeric(column) else [text for text in texts if text in values]
        if column is not columns.get("label"):
            exact = [text for text in exact if not isinstance(_comparable(text), str)]
        asked = [_comparable(text) for text in texts if text not in exact]
        fits = [(v in exact or _comparable(v) in asked) == (sign == "=") for v in values]
    if not any(fits):
        raise FeatmillError(f"No row has {condition}. The values of {name}: {listed(values, 20)}.")
    return np.array([*fits, False])[numbers]


def _comparable(value: Any) -> Any:
    """A number, be it written as 7, 07 or 7.0; or else text, in any letter case."""
    from decimal import Decimal

    text = _folded(value)
    return Decimal(text) if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,4})?", text) else text


def _folded(value: Any) -> str:
    return normalize("NFC", str(value)).strip().casefold()


def _each(value: Any) -> Iterable[Any]:
    return value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
