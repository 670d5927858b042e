"""A numba function to a self-contained LLVM module with one C entry point, `kernel`."""

from collections.abc import Iterator
from importlib import import_module
from itertools import count, islice
from pkgutil import resolve_name
from typing import Any

import llvmlite.binding as llvm
import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from featmill.kernels.machine import target_machine

# Without reference counts or Python's division check, a kernel needs nothing of numba at run time.
compiled = numba.njit(error_model="numpy", _nrt=False, no_cpython_wrapper=True)
inlined = numba.njit(error_model="numpy", _nrt=False, no_cpython_wrapper=True, forceinline=True)


@intrinsic
def call_c(typing: Any, address: Any, a: Any, b: Any, c: Any) -> Any:
    """The int that a C function of up to three integers or pointers gives."""
    word = ir.IntType(64)
    function = ir.FunctionType(ir.IntType(32), [word] * 3).as_pointer()

    def generate(context: Any, builder: Any, _: Any, given: Any) -> Any:
        return builder.sext(builder.call(builder.inttoptr(given[0], function), given[1:]), word)

    return types.int64(*[types.int64] * 4), generate


def machine_code(module: str, name: str, signature: Any) -> bytes:
    return target_machine().emit_object(optimised_module(module, name, signature))


def optimised_module(module: str, name: str, signature: Any) -> Any:
    function = getattr(import_module(module), name)
    unpack = _unpacker(signature)

    @numba.cfunc(types.void(types.CPointer(types.int64)), error_model="numpy", _nrt=False)
    def entry(words: Any) -> None:
        function(*unpack(words))

    code = llvm.parse_assembly(entry.inspect_llvm())
    for defined in (*code.functions, *code.global_variables):
        if defined.name == entry.native_name:
            defined.name = "kernel"
        elif not defined.is_declaration and not defined.name.startswith("llvm."):
            defined.linkage = "internal"
    options = llvm.create_pipeline_tuning_options(speed_level=3)
    passes = llvm.create_pass_builder(target_machine(), options)
    passes.getModulePassManager().run(code, passes)
    needed = [each.name for each in code.functions if each.name.startswith(("numba_", "NRT_"))]
    if needed:
        raise TypeError(f"{module}.{name} may raise or allocate: it needs {', '.join(needed)}")
    return code


def _unpacker(signature: Any) -> Any:
    """Reads the arguments from 64-bit words: a number is one, an array its address and shape."""
    arguments = types.Tuple([_type_of(*each) for each in signature])

    def generate(context: Any, builder: Any, _: Any, given: Any) -> Any:
        words = (builder.load(builder.gep(given[0], [ir.IntType(64)(n)])) for n in count())
        return _value(context, builder, arguments, words)

    return intrinsic(lambda typing, words: (arguments(words), generate))


def _type_of(name: str, inner: Any) -> Any:
    if not isinstance(inner, int):
        return types.NamedTuple([_type_of(*each) for each in inner], resolve_name(name))
    element = numba.from_dtype(np.dtype(name))
    return types.Array(element, inner, "C") if inner else element


def _value(context: Any, builder: Any, kind: Any, words: Iterator[Any]) -> Any:
    if isinstance(kind, types.BaseTuple):
        return context.make_tuple(builder, kind, [_value(context, builder, k, words) for k in kind])
    if not isinstance(kind, types.Array):
        return builder.bitcast(next(words), context.get_data_type(kind))
    stored = context.get_data_type(kind.dtype)
    data = builder.inttoptr(next(words), stored.as_pointer())
    shape = list(islice(words, kind.ndim))
    strides = [ir.IntType(64)(context.get_abi_sizeof(stored))]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    array = context.make_array(kind)(context, builder)
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None
    )
    return array._getvalue()
