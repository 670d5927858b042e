import os
import subprocess
import sys
from pathlib import Path

import pytest

from featmill.kernels.machine import lane_count


@pytest.mark.skipif(lane_count() == 8, reason="the other tests already run with 8 lanes")
def test_kernels_are_right_with_8_lanes():
    chosen = "last_bit or long_rows or magnitude or never_empty or drawn_by_weight"
    files = [Path(__file__).with_name(name) for name in ("test_nearest.py", "test_kmeans.py")]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-k", chosen, *files],
        env={**os.environ, "NUMBA_CPU_NAME": "haswell"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout
