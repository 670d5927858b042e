"""The decorator, by which a function says what it needs."""

import functools
import inspect
import os
from collections.abc import Callable, Iterable
from types import FunctionType
from typing import Any, overload

from featmill import limits
from featmill.errors import UsageError
from featmill.options import boolean, whole
from featmill.usercode.edits import note_sources

NEEDS = "_featmill_needs"  # the attribute in which a function carries the decorator's keywords

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_PARSERS = {
    "sample_rate": whole(limits.LEAST_SAMPLE_RATE, limits.SAMPLE_RATE),
    "batch": whole(1),
    "color": boolean,
}


@overload
def featurizer[Function: Callable[..., Any]](
    function: Function,
    /,
    *,
    depends: Paths = (),
    sample_rate: int | None = None,
    batch: int | None = None,
    color: bool = False,
) -> Function: ...
@overload
def featurizer[Function: Callable[..., Any]](
    *,
    depends: Paths = (),
    sample_rate: int | None = None,
    batch: int | None = None,
    color: bool = False,
) -> Callable[[Function], Function]: ...
def featurizer(
    function: Any = None,
    /,
    *,
    depends: Paths = (),
    sample_rate: int | None = None,
    batch: int | None = None,
    color: bool = False,
) -> Any:
    """Mark a function of `(audio, rate)` or `(image)` that returns a dict of column to number.

    `depends` names the files, folders and `hf://org/model` models that it reads, which join its
    fingerprint. It gets recordings at `sample_rate`, whatever the build's rate is. With `batch`, it
    takes a list of at most so many recordings or images, and returns a list of dicts. With `color`,
    an image is (height, width, 3), whatever the build's --color is.
    """
    needs: dict[str, Any] = {}
    try:
        given = [depends] if isinstance(depends, str | os.PathLike) else depends
        if paths := tuple(map(os.fsdecode, given)):
            needs["depends"] = paths
    except TypeError:
        raise UsageError(f"depends= takes a list of paths; got {depends!r}.") from None
    for name, value in (("sample_rate", sample_rate), ("batch", batch), ("color", color or None)):
        try:
            needs |= {} if value is None else {name: _PARSERS[name](value)}
        except ValueError as error:
            raise UsageError(f"{name}= {error}; got {value!r}.") from None
    if function is None:
        return functools.partial(featurizer, **needs)
    if not callable(function):
        raise UsageError(
            f"@featmill.featurizer takes a function; got {function!r}. "
            "Declare files as @featmill.featurizer(depends=[...])."
        )
    note_sources()
    if not needs:
        return function
    if needs.keys() != {"depends"}:  # one function may be marked twice, as for two rates
        if isinstance(function, FunctionType):
            function = _twin(function)
        elif NEEDS in getattr(function, "__dict__", ()):
            function = functools.partial(function)
    try:
        setattr(function, NEEDS, getattr(function, "__dict__", {}).get(NEEDS, {}) | needs)
    except AttributeError:  # a method, or a function written in C
        return featurizer(functools.partial(function), **needs)
    return function


def layers(function: Any) -> list[Any]:
    """A callable and what it passes its arguments on to, from the outermost in."""
    found = [function]
    while True:
        if isinstance(function, functools.partial):
            function = function.func
        elif hasattr(function, "__wrapped__"):
            function = inspect.unwrap(function)
        elif isinstance(type(function).__call__, FunctionType):
            found.append(type(function))
            function = type(function).__call__
        else:
            return found
        found.append(function)


def needs_of(function: Any) -> dict[str, Any]:
    marks = [getattr(layer, "__dict__", {}).get(NEEDS, {}) for layer in layers(function)]
    return {name: value for mark in reversed(marks) for name, value in mark.items()}


def _twin(function: FunctionType) -> FunctionType:
    parts = function.__code__, function.__globals__, None, function.__defaults__
    twin = FunctionType(*parts, function.__closure__)
    twin.__kwdefaults__ = function.__kwdefaults__
    functools.update_wrapper(twin, function)
    return twin
