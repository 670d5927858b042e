"""What functions, classes and their wrappers are made of.

The fingerprint and the snapshot both take things apart here, so that they hold the same parts.
"""

import copyreg
import enum
import functools
import logging
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib.machinery import EXTENSION_SUFFIXES
from types import (
    BuiltinMethodType,
    CodeType,
    FunctionType,
    GetSetDescriptorType,
    MappingProxyType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
)
from typing import Any, TypeVar

from featmill.usercode import hazards
from featmill.usercode.bytecode import mentions
from featmill.usercode.declared import DEPENDS
from featmill.usercode.installed import installed_name

_HEAP_TYPE = 1 << 9
_LRU_WRAPPER = type(functools.cache(len))
_DISPATCHER: Any = functools.singledispatch(len)
# Packages whose objects are no more than the values that they are pickled as.
_PLAIN = {"_collections", "_struct", "argparse", "array", "builtins", "collections", "dataclasses"}
_PLAIN |= {"datetime", "decimal", "fractions", "functools", "numpy", "operator", "re", "types"}
_PLAIN |= {"typing"}
_NUMBA_TYPES = ("numba.core.types", "numba.core.typing.templates")
# Python's bookkeeping, which differs between processes or between places in a file.
_OF_MODULES = {"__builtins__", "__cached__", "__loader__", "__path__", "__spec__", "__file__"}
_OF_MODULES |= {"__warningregistry__", "__annotations__", "__annotate__"}
_OF_MODULES |= {"__conditional_annotations__"}
_OF_CLASSES = {"__annotate_func__", "__annotations__", "__annotations_cache__", "__doc__"}
_OF_CLASSES |= {"__classdictcell__", "__firstlineno__", "__slotnames__", "_abc_impl"}


def folder_of(scope: dict[str, Any]) -> str | None:
    file = scope.get("__file__")
    return os.path.dirname(os.path.abspath(file)) if isinstance(file, str) else None


def whole(scope: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in scope.items() if name not in _OF_MODULES}


def is_compiled(module: ModuleType) -> bool:
    return str(vars(module).get("__file__")).endswith(tuple(EXTENSION_SUFFIXES))


def globals_of(function: FunctionType) -> dict[str, Any]:
    scope, names = function.__globals__, mentions(function.__code__).globals
    used = {name: scope[name] for name in sorted(names - {"__builtins__"}) if name in scope}
    return whole(scope) | used if names & hazards.WHOLE_SCOPE else used


def closure_of(function: FunctionType) -> dict[str, Any]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not yet assigned
            values[name] = cell.cell_contents
    return values


def of_code(code: CodeType) -> tuple[Any, ...]:
    """All but the file and the line numbers."""
    counts = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags
    names = code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars
    return code.co_name, counts, names, code.co_code, code.co_exceptiontable, code.co_consts


def is_own_class(kind: type) -> bool:
    if not kind.__flags__ & _HEAP_TYPE or installed_name(kind):
        return False
    module = sys.modules.get(kind.__module__)
    return not (module and is_compiled(module)) and kind is not _LRU_WRAPPER


def is_plain_class(kind: type) -> bool:
    """Of libraries' classes. A random generator is not: each draw changes it."""
    if kind.__module__.startswith("numpy.random"):
        return False
    if issubclass(kind, enum.Enum | logging.Logger):
        return True
    return kind.__module__.partition(".")[0] in _PLAIN or kind.__module__.startswith(_NUMBA_TYPES)


def of_class(kind: type) -> dict[str, Any]:
    return {
        name: value
        for name, value in vars(kind).items()
        if name not in _OF_CLASSES
        and not isinstance(value, GetSetDescriptorType | MemberDescriptorType)
    }


def owner_of(value: Any) -> Any:
    """The object that a method is bound to, or None."""
    # Cython's methods, such as NumPy's random functions, are of one of these types too.
    if not isinstance(value, MethodType | BuiltinMethodType):
        return None
    return None if isinstance(value.__self__, ModuleType) else value.__self__


def of_wrapper(value: Any) -> tuple[Callable[..., Any], tuple[Any, ...]] | None:
    """How to make a wrapper anew, without what it has remembered or compiled."""
    kind = type(value)
    if kind is _LRU_WRAPPER:
        return _memoised, (value.__wrapped__, value.cache_parameters())
    if kind is FunctionType and value.__code__ is _DISPATCHER.__code__:
        return _dispatcher, (dict(value.registry),)
    if kind is functools.cached_property:
        return _cached_property, (value.func, value.attrname)
    if kind in (staticmethod, classmethod):
        return kind, (value.__func__,)
    if kind is property:
        return kind, (value.fget, value.fset, value.fdel)
    if kind is MappingProxyType:
        return _read_only, (dict(value),)
    if kind is TypeVar:
        return kind, (value.__name__,)
    if kind.__module__ == "numba.core.registry" and kind.__name__ == "CPUDispatcher":
        fixed = None if value._can_compile else value.nopython_signatures
        options = {**value.targetoptions, "locals": value.locals}
        # numba imports the function's module by name, so that must be among the parts.
        name = value.py_func.__module__
        home = None if name == "__main__" else sys.modules.get(name)
        return _jitted, (sys.modules["numba"], value.py_func, fixed, options, home)
    if kind.__module__ == "numpy" and kind.__name__ == "vectorize":
        return kind, (value.pyfunc, value.otypes, "", value.excluded, value.cache, value.signature)
    if kind.__module__ == "numpy" and kind.__name__ == "finfo":  # its pickle does not load
        return kind, (value.dtype,)
    if any(value is stream for stream in (sys.stderr, sys.__stdout__, sys.__stderr__)):
        return _standard_error, ()
    return None


def reduced(value: Any) -> tuple[Any, ...] | None:
    """The values that pickle stores for an object, or None if it stores only a name or fails."""
    if type(value).__module__.startswith(_NUMBA_TYPES):  # their pickles hold a serial number
        return (repr(value),)
    try:
        reducer = copyreg.dispatch_table.get(type(value))
        parts = reducer(value) if reducer else value.__reduce_ex__(4)
        if isinstance(parts, str):
            return None
        make, arguments, state, items, pairs = (*parts, None, None, None)[:5]
    except Exception:
        return None
    if isinstance(value, functools.partial):
        attributes = {name: held for name, held in vars(value).items() if name != DEPENDS}
        state = value.func, value.args, value.keywords, attributes
    return type(value), make, arguments, state, list(items or ()), list(pairs or ())


def contents(value: Any) -> tuple[Any, ...]:
    """Where an object that cannot be fingerprinted may keep the user's code."""
    parts = reduced(value)
    return parts if parts is not None else (type(value), getattr(value, "__wrapped__", None))


def _memoised(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    return functools.lru_cache(**options)(function)


def _dispatcher(registry: dict[type, Callable[..., Any]]) -> Any:
    dispatcher = functools.singledispatch(registry[object])
    for kind, function in registry.items():
        dispatcher.register(kind, function)
    return dispatcher


def _cached_property(function: Callable[..., Any], name: str) -> Any:
    wrapper = functools.cached_property(function)
    wrapper.attrname = name
    return wrapper


def _standard_error() -> Any:
    return sys.stderr


def _read_only(values: dict[Any, Any]) -> Any:
    return MappingProxyType(values)


def _jitted(numba: Any, function: Any, signatures: Any, options: dict[str, Any], _: Any) -> Any:
    return numba.jit(signatures, **options)(function)
