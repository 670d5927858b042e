"""Loading a kernel's machine code, and calling it."""

import ctypes
import math
import struct
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from featmill import apart
from featmill.codebase import code_digest
from featmill.errors import FeatmillError
from featmill.fingerprints import library_versions
from featmill.kernels.machine import linked, processor, system
from featmill.messages import say
from featmill.precomputed import stored

Argument = np.ndarray | int | float | tuple[Any, ...]
# Each argument's dtype and dimensions, 0 for a number; or a named tuple's class and signature.
Signature = tuple[tuple[str, Any], ...]

_COMPILERS = ("numba", "llvmlite")
_loading = threading.Lock()


class Kernel:
    """The function `name` of `module`, compiled for each combination of argument types."""

    def __init__(self, module: str, name: str) -> None:
        self._module = module
        self._name = name
        self._loaded: dict[Signature, Callable[[bytes], None]] = {}
        self._engines: list[Any] = []  # they own the machine code

    def __call__(self, *arguments: Argument) -> None:
        signature, words = signature_of(arguments)
        (self._loaded.get(signature) or self._load(signature))(words)

    def _load(self, signature: Signature) -> Callable[[bytes], None]:
        with _loading:
            if signature not in self._loaded:
                key = [code_digest(self._module, __name__), library_versions(_COMPILERS)]
                name = [self._module, self._name, signature, system(), processor()]
                code = stored("kernel", name, key, lambda: self._compile(signature))
                self._engines.append(engine := linked(code))
                entry = engine.get_function_address("kernel")
                self._loaded[signature] = ctypes.CFUNCTYPE(None, ctypes.c_char_p)(entry)
        return self._loaded[signature]

    def _compile(self, signature: Signature) -> bytes:
        _announce()
        arguments = self._module, self._name, signature
        try:
            code = apart.call("featmill.kernels.compiler", "machine_code", *arguments)
            apart.call("featmill.kernels.machine", "try_linking", code.hex())  # as here: no numba
        except apart.Failed as error:
            versions = " and ".join(map(" ".join, library_versions(_COMPILERS).items()))
            raise FeatmillError(
                f"The kernel {self._name} does not compile for this processor ({processor()[0]}) "
                f"with {versions}: {error}. Install featmill in a new environment; if that fails "
                "too, please report this message."
            ) from None
        return code


def signature_of(arguments: tuple[Argument, ...]) -> tuple[Signature, bytes]:
    """The arguments' types, and the 64-bit words that a kernel's entry point reads them from."""
    words: list[int] = []
    return _kinds(arguments, words), struct.pack(f"{len(words)}q", *words)


def _kinds(arguments: tuple[Argument, ...], words: list[int]) -> Signature:
    kinds: list[tuple[str, Any]] = []
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            if not (argument.flags.c_contiguous and argument.dtype.isnative and argument.ndim):
                raise TypeError("A kernel takes C-contiguous arrays in native byte order.")
            words += (argument.ctypes.data, *argument.shape)
            kinds.append((argument.dtype.char, argument.ndim))
        elif isinstance(argument, tuple):
            name = f"{type(argument).__module__}:{type(argument).__name__}"
            kinds.append((name, _kinds(argument, words)))
        elif isinstance(argument, float | np.floating):
            words += struct.unpack("q", struct.pack("d", argument))
            kinds.append(("d", 0))
        else:
            words.append(argument)
            kinds.append(("q", 0))
    return tuple(kinds)


@cache
def _announce() -> None:
    say("Compiling a kernel for this processor. This takes a few seconds, once.")


def aligned(shape: int | tuple[int, ...], dtype: Any, make: Any = np.zeros) -> np.ndarray:
    """An array that starts on a cache line, so that no vector straddles two."""
    size = (math.prod(shape) if isinstance(shape, tuple) else shape) * np.dtype(dtype).itemsize
    memory = make(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)
