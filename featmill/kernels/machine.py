"""The processor that kernels are compiled for."""

import os
from functools import cache
from typing import Any


@cache
def processor() -> tuple[str, str]:
    """LLVM's name for this processor and its features, unless numba's variables name another."""
    import llvmlite.binding as llvm

    if name := os.environ.get("NUMBA_CPU_NAME"):
        return name, os.environ.get("NUMBA_CPU_FEATURES", "")
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot list them on every system; the name implies them
        features = ""
    return llvm.get_host_cpu_name(), features


def lane_count(itemsize: int = 4) -> int:
    """How many numbers of this many bytes a vector holds: 16 float32 with AVX-512, else 8."""
    return (64 if "+avx512f" in processor()[1].split(",") else 32) // itemsize


def target_machine() -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    name, features = processor()
    reloc = "static" if target.name.startswith("x86") else "default"
    return target.create_target_machine(name, features, opt=3, reloc=reloc, jit=True)
