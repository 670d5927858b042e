"""Peak memory of whole processes, on 300,000 short recordings."""

import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks import inputs
from benchmarks.breadth import FEATMILL

# A small parent starts the command, since a child's peak begins at its parent's.
_PARENT = """
import resource, subprocess, sys
if cap := int(sys.argv[1]):
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
subprocess.run(sys.argv[2:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Run(NamedTuple):
    megabytes: float
    seconds: float
    printed: list[str]


def measured(*command: object, cap: int = 0) -> Run:
    """`cap` is a limit on the address space, in bytes, as `ulimit -v` sets one."""
    start = time.perf_counter()
    words = [sys.executable, "-c", _PARENT, *map(str, (cap, *command))]
    done = subprocess.run(words, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    *printed, peak = done.stdout.splitlines()
    megabytes = int(peak) * (1 if sys.platform == "darwin" else 1024) / 1e6
    return Run(megabytes, time.perf_counter() - start, printed)


def main(work: Path) -> None:
    few, many = (
        inputs.once(work / f"{n}-brief", inputs.recordings, n, seconds=0.2)
        for n in (30_000, 300_000)
    )
    scratch = work / "memory"

    def build(corpus: Path, *options: object, cap: int = 0, first: bool = True) -> Run:
        if first:
            shutil.rmtree(scratch, ignore_errors=True)
        words = "build", "audio-mnist", corpus, "--cache-dir", scratch / "cache", *options
        return measured(*FEATMILL, *words, cap=cap)

    def report(case: str, run: Run, goal: int) -> None:
        verdict = f"{goal:,}" + ("" if run.megabytes < goal else ", missed")
        print(f"| {case} | {run.seconds:.1f} | {run.megabytes:,.0f} | {verdict} |", flush=True)

    def size(run: Run) -> str:
        return f"{Path(run.printed[0]).stat().st_size / 1e6:,.0f} MB"

    wide = "--pool", "segments", "--deltas"
    build(few, *wide, "--limit", 60)  # compiles what is not compiled yet
    print("\n### Memory\n\n| case | seconds | peak (MB) | goal (MB) |\n|---|---|---|---|")
    built = build(many, *wide)
    report(f"build a table of {size(built)}", built, 700)
    table = built.printed[0]
    report("`describe`", measured(*FEATMILL, "describe", table), 500)
    report("`describe -o`", measured(*FEATMILL, "describe", table, "-o", scratch / "a.html"), 500)
    for form in ("txt", "csv", "npz"):
        exported = measured(*FEATMILL, "export", table, scratch / "out", "--format", form)
        report(f"`export --format {form}`", exported, 500)
        shutil.rmtree(scratch / "out")
    report("again, `--scale standard`", build(many, *wide, "--scale", "standard", first=False), 700)
    largest = build(many, *wide, "--filters", 264, "--mfcc", 264, cap=2_000_000_000)
    report(f"build a table of {size(largest)} under `ulimit -v` of 2 GB", largest, 2000)

    each = (build(many).megabytes - build(few).megabytes) * 1e6 / 270_000
    print(f"\nEach further file adds {each:.0f} bytes to a first build's peak. The goal is 500.")
    shutil.rmtree(scratch)
