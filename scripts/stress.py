"""Kill builds at seeded moments, and check that no kill leaves a wrong or half-written table.

python -m scripts.stress [--kills 100] [--files 3000]
"""

import argparse
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import featmill
from benchmarks import inputs

ROOT = Path(__file__).resolve().parents[1]


def stress(work: Path, kills: int, files: int) -> float:
    """Raises AssertionError at the first fault. Gives the longest time that Ctrl-C took."""
    inputs.recordings(work / "corpus", files, rate=8000)
    cache = work / "cache"
    command = [sys.executable, ROOT / "cli.py", "build", "audio-mnist", work / "corpus"]
    command += ["--cache-dir", cache, "-o", work / "table.parquet"]

    def finish() -> bytes:
        subprocess.run(command, check=True, capture_output=True)
        return (work / "table.parquet").read_bytes()

    expected = finish()
    shutil.rmtree(cache)
    start = time.monotonic()
    finish()
    duration, slowest, chance = time.monotonic() - start, 0.0, random.Random(0)
    for kill in range(kills):
        if kill % 3 != 2:  # every third kill strikes a build that resumes the last
            shutil.rmtree(cache, ignore_errors=True)
            (work / "table.parquet").unlink(missing_ok=True)
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        time.sleep(chance.uniform(0.2, 1) * duration)
        if kill % 2 or sys.platform == "win32":
            process.kill()
        else:
            process.send_signal(signal.SIGINT)
        struck = time.monotonic()
        said = process.communicate()[1]
        slowest = max(slowest, time.monotonic() - struck)
        assert b"Traceback" not in said, said.decode()
        for table in work.rglob("*.parquet"):
            assert table.read_bytes() == expected, f"kill {kill} left a wrong {table}"
        if kill % 3 != 1:
            assert finish() == expected, f"the build after kill {kill} is wrong"
    assert finish() == expected
    assert len(featmill.load(work / "table.parquet")) == files
    return slowest


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--files", type=int, default=3000)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        seconds = stress(Path(folder), given.kills, given.files)
    print(f"{given.kills} kills did no harm. The slowest end took {seconds:.2f} s.")
