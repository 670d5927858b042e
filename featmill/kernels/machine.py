"""The processor that kernels are compiled for, and linking their code."""

import os
import re
from contextlib import suppress
from functools import cache
from typing import Any


def system() -> str:
    """The architecture and the operating system, as LLVM names them."""
    import llvmlite.binding as llvm

    return str(llvm.get_process_triple())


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


@cache
def lane_count(itemsize: int = 4) -> int:
    """How many numbers of this many bytes a vector holds: 16 float32 with AVX-512, else 8."""
    return (64 if "+avx512f" in processor()[1].split(",") else 32) // itemsize


def target_machine() -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(system())
    name, features = processor()
    reloc = "static" if target.name.startswith("x86") else "default"
    return target.create_target_machine(name, features, opt=3, reloc=reloc, jit=True)


def linked(code: bytes) -> Any:
    """An engine that holds an object file. If a symbol is lacking, this or a call crashes."""
    import llvmlite.binding as llvm

    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine


def try_linking(hexadecimal: str) -> bytes:
    """For a process of its own. LLVM's other linker names what is lacking, on standard error."""
    import tempfile

    import llvmlite.binding as llvm

    linked(code := bytes.fromhex(hexadecimal))
    library = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
    with tempfile.TemporaryFile() as said:
        stderr = os.dup(2)
        os.dup2(said.fileno(), 2)
        with suppress(RuntimeError):
            library.export_symbol("kernel").link(llvm.create_lljit_compiler(), "trial")
        os.dup2(stderr, 2)
        said.seek(0)
        if lacking := re.search(r"Symbols not found: \[ (.*) \]", said.read().decode()):
            raise LookupError(f"Symbol not found: {lacking[1]}")
    return b""
