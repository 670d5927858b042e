import subprocess
import sys
from pathlib import Path

import pytest

from tests.making import ROOT

SLOPES = """
import numpy as np, sys
from featmill.kernels.loader import Kernel
out = np.zeros((5, 1), "f")
slopes = Kernel("featmill.featurizers.pooling_kernel", "slopes")
slopes(np.arange(5, dtype="f")[:, None].copy(), np.array([0, 5]), out)
print(out[2, 0], "numba" in sys.modules)
"""


def test_kernel_is_compiled_once_and_again_after_damage(monkeypatch, tmp_path):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))

    def call():
        return subprocess.check_output([sys.executable, "-c", SLOPES], cwd=ROOT, text=True).split()

    assert [call(), call()] == [["1.0", "True"], ["1.0", "False"]]
    (path,) = Path("featmill-kernels").glob("*.kernel")
    path.write_bytes(path.read_bytes()[:-1])
    assert call() == ["1.0", "True"]


@pytest.mark.parametrize(
    ("processor", "features", "register"),
    [("haswell", "", "ymm"), ("skylake-avx512", "+avx512f", "zmm")],
)
def test_mfcc_kernel_uses_whole_vectors(monkeypatch, processor, features, register):
    import platform

    if platform.machine() != "x86_64":
        pytest.skip("needs an x86-64 processor")
    monkeypatch.setenv("NUMBA_CPU_NAME", processor)
    monkeypatch.setenv("NUMBA_CPU_FEATURES", features)
    code = """
from featmill.featurizers.spectra import banks, engine
from featmill.kernels import compiler, machine
from featmill.kernels.loader import signature_of
import numpy as np
def show(*arguments):
    signature = signature_of(arguments)[0]
    kernel = "featmill.featurizers.spectra.mel_kernel"
    module = compiler.optimised_module(kernel, "mel_frames", signature)
    print(machine.target_machine().emit_assembly(module))
engine._KERNEL = show
banks.for_cepstra(48_000, 1200, 480, 40, 2048)._run([(0, np.zeros(9, "h"), 0, 1)])
"""
    lines = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).splitlines()
    fused = [line for line in lines if line.strip().startswith(("vfmadd", "vfmsub", "vfnmadd"))]
    assert len(fused) > 20
    assert all(register in line for line in fused)
