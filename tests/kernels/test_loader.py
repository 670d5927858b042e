import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from featmill import FeatmillError
from featmill.kernels import loader
from featmill.kernels.loader import Kernel
from tests.making import ROOT, put

SLOPES = """
import numpy as np, sys
from featmill.kernels.loader import Kernel
out = np.zeros((5, 1), "f")
slopes = Kernel("featmill.featurizers.pooling_kernel", "slopes")
slopes(np.arange(5, dtype="f")[:, None].copy(), np.array([0, 5]), out)
print(out[2, 0], "numba" in sys.modules)
"""


FAULTY = """
import llvmlite.binding, numba
from featmill.kernels.compiler import compiled
llvmlite.binding.add_symbol("only_with_numba", 8)
lacking = numba.types.ExternalFunction("only_with_numba", numba.float64(numba.float64))
@compiled
def run(out):
    """


def python(code):
    return subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)


def test_kernel_is_compiled_once_and_again_after_damage(monkeypatch, tmp_path):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))

    def call():
        done = python(SLOPES)
        assert done.stdout.split() == ["1.0", "False"]
        return "Compiling" in done.stderr

    assert [call(), call()] == [True, False]
    (path,) = Path("featmill-kernels").glob("*.kernel")
    path.write_bytes(path.read_bytes()[:-1])
    assert call()


def test_numbas_settings_do_not_reach_a_kernel(monkeypatch, tmp_path):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    for name in ("NUMBA_DISABLE_JIT", "NUMBA_BOUNDSCHECK"):
        monkeypatch.setenv(name, "1")
    assert python("import numba" + SLOPES).stdout.split() == ["1.0", "True"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("out[0] = object()", "TypingError"),
        ("out[0] = lacking(out[0])", "Symbol not found: _?only_with_numba"),
        ("pass\nimport os; os._exit(139)", "the process ended with status 139"),
    ],
)
def test_kernel_that_cannot_be_made_is_one_message(monkeypatch, tmp_path, body, cause):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    put("faulty.py", FAULTY + body)
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(
        FeatmillError, match=f"^The kernel run does not compile .* numba .*{cause}.*$"
    ):
        Kernel("faulty", "run")(np.zeros(1))


def test_code_for_another_architecture_is_not_loaded(monkeypatch):
    """Machines may share a home folder, and each architecture has a processor called generic."""

    def slopes():
        kernel = Kernel("featmill.featurizers.pooling_kernel", "slopes")
        kernel(np.zeros((5, 1), "f"), np.array([0, 5]), np.zeros((5, 1), "f"))

    slopes()
    monkeypatch.setattr(Kernel, "_compile", lambda *given: sys.exit("compiled anew"))
    slopes()
    monkeypatch.setattr(loader, "system", lambda: "riscv64-unknown-linux-gnu")
    with pytest.raises(SystemExit, match="compiled anew"):
        slopes()


@pytest.mark.parametrize(
    ("processor", "features", "register"),
    [("haswell", "", "ymm"), ("skylake-avx512", "+avx512f", "zmm")],
)
def test_mfcc_kernel_uses_whole_vectors(monkeypatch, processor, features, register):
    import platform

    if platform.machine() not in ("x86_64", "AMD64"):
        pytest.skip("needs an x86-64 processor")
    monkeypatch.setenv("NUMBA_CPU_NAME", processor)
    monkeypatch.setenv("NUMBA_CPU_FEATURES", features)
    code = """
from featmill.featurizers.spectra import engine
from featmill.featurizers.mfcc import Mfcc
from featmill.kernels import compiler, machine
from featmill.kernels.loader import signature_of
import numpy as np
def show(*arguments):
    signature = signature_of(arguments)[0]
    kernel = "featmill.featurizers.spectra.mel_kernel"
    module = compiler.optimised_module(kernel, "mel_frames", signature)
    print(machine.target_machine().emit_assembly(module))
engine._KERNEL = show
mel = Mfcc(48_000).engine()
mel.spectra(mel.framing._short({0: np.zeros(9, "h")}))
"""
    lines = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).splitlines()
    fused = [line for line in lines if line.strip().startswith(("vfmadd", "vfmsub", "vfnmadd"))]
    assert len(fused) > 20
    assert all(register in line for line in fused)
