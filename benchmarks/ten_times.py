"""Ten times the files, hours or columns, which may take eleven times as long."""

import shutil
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import inputs
from benchmarks.breadth import FEATMILL, LIBROSA
from benchmarks.headline import Bench
from benchmarks.memory import measured
from benchmarks.timing import heading, process, race, report


def main(work: Path) -> None:
    heading("Ten times the input, against 11 times the time")
    hours = [inputs.once(work / f"{n}-minutes", _one_recording, n) for n in (18, 180)]
    for title, options in (
        ("MFCCs", ()),
        ("librosa's six", ("--librosa", LIBROSA)),
        ("windows of 1 s", ("--window", 1)),
    ):
        _first_builds(f"a recording of 3 hours, {title}", work, "audio", hours, *options)
    columns = [inputs.once(work / f"{n}-columns.csv", _wide_csv, n) for n in (5000, 50_000)]
    _first_builds("a CSV of 50,000 columns", work, "csv", columns)
    _files(work)


def _one_recording(folder: Path, minutes: int) -> None:
    inputs.recordings(folder, 1, seconds=60 * minutes, rate=16_000, spread=0)


def _wide_csv(path: Path, columns: int) -> None:
    cells = np.random.default_rng(0).normal(size=(100, columns)).round(3)
    pd.DataFrame(cells).add_prefix("x").to_csv(path, index=False)


def _first_builds(
    title: str, work: Path, dataset: str, sources: list[Path], *options: object
) -> None:
    cache = work / "ten-times"
    small, large = (
        (*FEATMILL, "build", dataset, source, *options, "--split", "none", "--cache-dir", cache)
        for source in sources
    )

    def empty() -> None:
        shutil.rmtree(cache, ignore_errors=True)

    times = race({"small": process(*small), "large": process(*large)}, 3, empty)
    empty()
    title += f" ({measured(*large).megabytes:.0f} MB)"
    report(title, times["large"], {"11 x a tenth": 11 * times["small"]})


def _files(work: Path) -> None:
    """The clips are 0.2 s long, so that the system's file cache holds both corpora."""
    small, large = (
        Bench(
            work / f"scale-{n}", inputs.once(work / f"{n}-brief", inputs.recordings, n, seconds=0.2)
        )
        for n in (30_000, 300_000)
    )
    first = [race({"ours": bench.ours()}, 3, bench.reset)["ours"] for bench in (small, large)]
    again = race({"small": small.ours(), "large": large.ours()}, 4)
    report("first build of 300,000", first[1], {"11 x 30,000": 11 * first[0]})
    report("unchanged", again["large"], {"11 x 30,000": 11 * again["small"]})

    few = Bench(work / "few", inputs.once(work / "60-wav", inputs.recordings, 60))
    before = set(large.cache.rglob("*.*"))

    def as_it_was() -> None:
        few.empty()
        for path in set(large.cache.rglob("*.*")) - before:
            path.unlink()
        time.sleep(0.1)

    beside = race(
        {"ours": few.ours("--cache-dir", large.cache), "empty cache": few.ours()}, 6, as_it_was
    )
    report("60 files beside 300,000 cached", beside.pop("ours"), beside, 0.9)
    print(f"\nPeak memory for 300,000: {large.peak_megabytes():.0f} MB.")
