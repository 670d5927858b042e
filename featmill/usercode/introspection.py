"""What objects are made of, for the fingerprint."""

import copyreg
import functools
import gc
import io
import os
import random
import sys
import threading
import types
import weakref
from collections.abc import Iterable
from contextlib import suppress
from importlib.machinery import EXTENSION_SUFFIXES
from types import (
    BuiltinMethodType,
    FunctionType,
    GetSetDescriptorType,
    MappingProxyType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
)
from typing import Any, TypeAliasType

import numpy as np
from xxhash import xxh3_128_hexdigest

from featmill.usercode.installed import installed_name, is_own

MEMO = type(functools.cache(len))
_LAZY_IMPORT = getattr(types, "LazyImportType", None)  # from Python 3.15
_HEAP_TYPE = 1 << 9
_EMPTY_CLASS = type("Empty", (), {})
_DISPATCHER: Any = functools.singledispatch(len)
_STATELESS = type(threading.Lock()), type(threading.RLock()), threading.Semaphore
# Python's bookkeeping, which differs between processes or between places in a file.
_BOOKKEEPING = {"__builtins__", "__cached__", "__loader__", "__path__", "__spec__", "__file__"}
_BOOKKEEPING |= {"__warningregistry__", "__annotations__", "__annotate__", "__annotate_func__"}
_BOOKKEEPING |= {"__conditional_annotations__", "__annotations_cache__", "__classdictcell__"}
_BOOKKEEPING |= {"__firstlineno__", "__slotnames__", "_abc_impl", "__doc__", "__slots__"}
_BOOKKEEPING |= {"__static_attributes__", "__abstractmethods__", "__module__"}


def folder_of(scope: dict[str, Any]) -> str | None:
    file = scope.get("__file__")
    return os.path.dirname(os.path.abspath(file)) if isinstance(file, str) else None


def is_compiled(module: ModuleType) -> bool:
    return str(vars(module).get("__file__")).endswith(tuple(EXTENSION_SUFFIXES))


def is_own_class(kind: type) -> bool:
    if not kind.__flags__ & _HEAP_TYPE or installed_name(kind):
        return False
    module = sys.modules.get(kind.__module__)
    if kind.__module__ in ("builtins", "abc", "types"):  # as where make_dataclass was called
        return any(type(value) is FunctionType for value in vars(kind).values())
    return module is None or (is_own(vars(module)) and not is_compiled(module))


def has_native_base(kind: type) -> bool:
    """Whether its objects may hold more than their attributes, as a dict or an array does."""
    bases = kind.__mro__[:-1]
    slots = sum(len(vars(base).get("__slots__", ())) for base in bases)
    larger = kind.__basicsize__ > _EMPTY_CLASS.__basicsize__ + 8 * slots
    return larger or any("__new__" in vars(base) and not is_own_class(base) for base in bases)


def is_noise(key: Any) -> bool:
    """Wav2Vec2 and its kin draw this weight anew on each load. Only training uses it."""
    return type(key) is str and key == "masked_spec_embed"


def attributes(holder: Any) -> dict[str, Any]:
    """Those of a module or a class."""
    return {
        name: value
        for name, value in list(vars(holder).items())
        if name not in _BOOKKEEPING
        and not isinstance(value, GetSetDescriptorType | MemberDescriptorType)
    }


def variables(scope: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    """Those of these globals that exist. A lazy import is made now, as its first use would."""
    names = [name for name in names if name in scope]
    for name in names:
        if type(scope[name]) is _LAZY_IMPORT:
            scope[name] = scope[name].resolve()
    return {name: scope[name] for name in names}


def lazy_submodules(package: ModuleType) -> set[str]:
    """`lazy import a.b` leaves no trace of b among the variables of a."""
    prefix, waiting = f"{package.__name__}.", list(getattr(sys, "lazy_modules", ()))
    return {name[len(prefix) :].partition(".")[0] for name in waiting if name.startswith(prefix)}


def of_instance(value: Any) -> dict[str, Any]:
    """Its attributes and slots, whatever its class chooses to pickle."""
    state: Any = object.__getstate__(value) if hasattr(type(value), "__slots__") else None
    slots = state[1] if isinstance(state, tuple) else {}
    return {**getattr(value, "__dict__", {}), **slots}


def closure_of(function: FunctionType) -> dict[str, Any]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not yet assigned
            values[name] = cell.cell_contents
    return values


def remembered(memo: Any) -> list[tuple[Any, Any]]:
    """The arguments and results in a functools.cache, which only the garbage collector is shown."""
    held = gc.get_referents(memo)
    entries = [each for each in held if type(each) is dict and each is not vars(memo)][-1]
    if not memo.cache_parameters()["maxsize"]:
        return list(entries.items())
    return list(zip(held[1::3], held[2 : 3 * len(entries) : 3], strict=False))  # key, result, type


def global_generators() -> list[Any]:
    return [np.random.random.__self__, random.random.__self__]  # type: ignore[attr-defined]


def is_generator(value: Any) -> bool:
    return isinstance(value, np.random.Generator | np.random.RandomState | random.Random)


def of_array(array: np.ndarray) -> Any:
    if array.dtype.names:  # the gaps between fields hold anything
        return [(name, of_array(array[name])) for name in array.dtype.names]
    if array.dtype.hasobject:
        return array.tolist()
    data = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    return array.dtype.str, array.shape, xxh3_128_hexdigest(data.data)


def stand_in(value: Any) -> Any:
    """What matters of an object whose pickle is missing, or differs from one process to another."""
    kind = type(value)
    if isinstance(value, MethodType | BuiltinMethodType):
        return value.__self__, value.__name__, getattr(value, "__func__", None)
    if kind is FunctionType and value.__code__ is _DISPATCHER.__code__:
        return dict(value.registry)
    if kind in (functools.cached_property, functools.partialmethod, functools.singledispatchmethod):
        return value.func, getattr(value, "args", ()), getattr(value, "keywords", ())
    if kind in (staticmethod, classmethod, MEMO):
        return (value.__wrapped__,)
    if isinstance(value, property):
        return value.fget, value.fset, value.fdel
    if kind in (MappingProxyType, weakref.WeakKeyDictionary, weakref.WeakValueDictionary):
        return dict(value)
    if kind is TypeAliasType:
        return value.__name__, value.__value__
    if kind is weakref.ref:
        return (value(),)
    if isinstance(value, threading.local):
        return vars(value)
    if isinstance(value, np.dtype | np.finfo) or kind.__module__.startswith("numba.core.typ"):
        return repr(value)
    if kind is np.vectorize:
        return value.pyfunc, value.otypes, value.excluded, value.signature
    if kind.__module__ == "numba.core.registry" and hasattr(value, "py_func"):
        return value.py_func, value.targetoptions, value._can_compile or value.nopython_signatures
    if (torch := sys.modules.get("torch")) and torch.is_tensor(value):
        data = value.detach().cpu().to_dense().contiguous().reshape(-1)
        data = data.dequantize() if data.is_quantized else data
        raw = data.view(torch.uint8).numpy()
        return str(value.dtype), value.device.type, tuple(value.shape), raw
    is_output = isinstance(value, io.IOBase) and (value.closed or not value.readable())
    shared = [sys.stdout, sys.stderr, *global_generators()]
    if is_output or isinstance(value, _STATELESS) or any(value is each for each in shared):
        return ()
    return None


def reduced(value: Any) -> Any:
    """What pickle stores for an object, or None if it cannot."""
    try:
        reducer = copyreg.dispatch_table.get(type(value))
        parts = reducer(value) if reducer else value.__reduce_ex__(4)
        if isinstance(parts, str):
            return parts
        make, arguments, state, items, pairs = (*parts, None, None, None)[:5]
        if type(state) is dict and all(type(name) is str for name in state):
            state = dict(sorted(state.items()))  # a copy may have its attributes in another order
        return make, arguments, state, list(items or ()), list(pairs or ())
    except Exception:
        return None
