"""Options, declared once: a dataclass field is the flag, the keyword and the recipe's entry.

A parser takes the command line's text or a Python value, and gives one canonical value that JSON
can hold. It raises ValueError with the words that follow the option's name.
"""

import copy
import math
import operator
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import Field, field, fields
from itertools import product
from typing import Any
from unicodedata import normalize

from featmill.errors import UsageError
from featmill.messages import listed, suggestion

type Parser[T] = Callable[[Any], T]


def option(
    default: Any,
    parse: Parser[Any],
    metavar: str,
    help: str,
    *,
    adds_up: bool = False,
    varies: bool = False,
) -> Any:
    """A dataclass field that users can set.

    Repeating one that `adds_up` makes its list longer. One that `varies` takes a list too, for a
    table each. A metavar that ends in `...` takes each repeat as it is, commas and all.
    """
    if varies:
        metavar, help = f"{metavar}[,...]", f"{help} Several make a table each."
    facts = {"parse": parse, "metavar": metavar, "help": help}
    return field(default=default, metadata=facts | {"adds_up": adds_up or varies, "varies": varies})


def switch(help: str) -> Any:
    """A dataclass field that is off unless its flag is given."""
    return option(False, boolean, "", help)


def options_of(settings: Any) -> dict[str, Field[Any]]:
    """The options of a dataclass, or of an instance of one, by keyword."""
    return {each.name: each for each in fields(settings) if "parse" in each.metadata}


def values_of(settings: Any) -> dict[str, Any]:
    return {name: getattr(settings, name) for name in options_of(settings)}


def configured[T](settings: type[T], given: Mapping[str, Any], base: Any = None) -> T:
    """The dataclass from those of `given` that are its options. The rest are as in `base`."""
    values = {
        name: parsed(name, declared.metadata["parse"], given[name])
        for name, declared in options_of(settings).items()
        if given.get(name) is not None
    }
    if base is None:
        return settings(**values)
    changed = copy.copy(base)  # a user's subclass may have a constructor of its own
    vars(changed).update(values)
    return changed


def combinations(
    kinds: Iterable[type], given: Mapping[str, Any]
) -> dict[tuple[Any, ...], dict[str, Any]]:
    """`given` for each combination of the options that vary and came as lists, by their values."""
    lists, options = {}, {n: each for kind in kinds for n, each in options_of(kind).items()}
    for name, declared in sorted(options.items()):
        if declared.metadata["varies"] and (value := given.get(name)) is not None:
            values = parsed(name, several(declared.metadata["parse"]), value)
            if values[1:] or (isinstance(value, Iterable) and not isinstance(value, str)):
                lists[name] = values
            given = {**given, name: values[0]}
    return {
        key: {**given, **dict(zip(lists, key, strict=True))} for key in product(*lists.values())
    }


def departures(settings: Any, defaults: Mapping[str, Any]) -> dict[str, Any]:
    """The fewest options that give these settings again, since some defaults follow from others."""
    kind = next(each for each in type(settings).__mro__ if each.__module__.startswith("featmill."))
    usual = {name: defaults.get(name, each.default) for name, each in options_of(kind).items()}
    values = {name: getattr(settings, name) for name in usual}
    needed = {name: value for name, value in values.items() if value != usual[name]}
    for name in reversed(list(needed)):
        others = {other: value for other, value in needed.items() if other != name}
        with suppress(UsageError):
            if values_of(kind(**usual | others)) == values:
                needed = others
    return needed


def parsed[T](name: str, parse: Parser[T], value: Any) -> T:
    try:
        return parse(value)
    except ValueError as error:
        raise UsageError(f"{flag(name)} {error}; got {value!r}.") from None


def flag(keyword: str) -> str:
    return "--" + keyword.replace("_", "-")


def boolean(value: Any) -> bool:
    if value not in (True, False):
        raise ValueError("takes True or False")
    return bool(value)


def text(value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("takes text")
    return normalize("NFC", value.strip())


def texts(value: Any) -> tuple[str, ...]:
    """One, or a list. Commas are a part of it."""
    return tuple(dict.fromkeys(map(text, value if isinstance(value, list | tuple) else [value])))


def field_or_none(value: Any) -> str:
    return "none" if text(value).lower() == "none" else text(value)


def path_text(value: Any) -> str:
    if not isinstance(value, str | os.PathLike) or not os.fspath(value):
        raise ValueError("takes a path")
    return os.fspath(value)


def absolute_path(value: Any) -> str:
    return os.path.abspath(os.path.expanduser(path_text(value)))


def absolute_paths(value: Any) -> tuple[str, ...]:
    return tuple(
        dict.fromkeys(map(absolute_path, value if isinstance(value, list | tuple) else [value]))
    )


def whole(least: int, most: int | None = None) -> Parser[int]:
    wanted = f"of {least:,} or more" if most is None else f"from {least:,} to {most:,}"

    def parse(value: Any) -> int:
        try:
            number = int(value) if isinstance(value, str) else operator.index(value)
        except (TypeError, ValueError):
            number = least - 1
        if isinstance(value, bool) or number < least or (most is not None and number > most):
            raise ValueError(f"takes a whole number {wanted}")
        return number

    return parse


def real(value: Any) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not math.isfinite(number):
        raise ValueError("takes a number")
    return number


def positive(value: Any) -> float:
    if real(value) <= 0:
        raise ValueError("takes a number above 0")
    return real(value)


def choice(*names: str) -> Parser[str]:
    def parse(value: Any) -> str:
        if str(value).strip().lower() not in names:
            raise ValueError(f"takes one of {', '.join(names)}")
        return str(value).strip().lower()

    return parse


def several[T](parse_one: Parser[T], *, distinct: bool = True) -> Parser[tuple[T, ...]]:
    """`a,b,c`, a sequence, or one value."""

    def parse(value: Any) -> tuple[T, ...]:
        if isinstance(value, str):
            value = value.split(",")
        values = [parse_one(each) for each in (value if isinstance(value, Iterable) else [value])]
        if not values:
            raise ValueError("takes at least one value")
        return tuple(dict.fromkeys(values) if distinct else values)

    return parse


def field_named(name: str, known: Any, option: str) -> str:
    """The field that a user means by `name`, whatever its letter case and spaces."""
    if name in known:
        return name
    for each in known:
        if plain_name(each) == plain_name(name):
            return each
    if (renamed := f"source_{plain_name(name)}") in known:  # its own name is one of ours
        return renamed
    hint = suggestion(name, known)
    raise UsageError(f"{option}: there is no field {name!r}.{hint} There are: {listed(known, 30)}.")


def plain_name(name: str) -> str:
    """`Native speaker ` as `native_speaker`."""
    return "_".join(normalize("NFC", name).lower().split())
