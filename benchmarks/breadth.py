"""First builds of every dataset and featurizer, and exports: small and large, both interfaces."""

import contextlib
import io
import json
import shutil
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import featmill
from benchmarks import inputs, peers
from benchmarks.timing import Job, heading, process, race, report
from featmill.options import flag

FEATMILL = (sys.executable, "-m", "featmill")
PEER = (sys.executable, "-m", "benchmarks.peers")
LIBROSA = "mfcc,chroma,centroid,rolloff,zcr,rms"
LOUDNESS = f"{Path(__file__).with_name('loudness.py')}:loudness"


class Case(NamedTuple):
    title: str
    dataset: str
    source: str  # its file name; empty for a generated dataset
    make: Callable[..., object] | None
    sizes: tuple[int, int]
    peer: str
    options: dict[str, Any]
    goal: float = 1  # on the large input


def _audio(
    title: str,
    source: str = "wav",
    sizes: tuple[int, int] = (60, 2000),
    peer: str = "pool",
    shape: Any = None,
    **options: Any,
) -> Case:
    make = (
        inputs.zipped_recordings
        if source.endswith(".zip")
        else partial(inputs.recordings, **shape or {})
    )
    return Case(title, "audio-mnist", source, make, sizes, peer, options, 2)


def cases() -> Iterator[Case]:
    yield _audio("48 kHz WAV")
    yield _audio("8 kHz, resampled", "wav8", shape={"rate": 8000})
    yield _audio("44.1 kHz stereo", "stereo", shape={"rate": 44_100, "channels": 2})
    yield _audio("FLAC", "flac", shape={"suffix": "flac"})
    yield _audio("zip", "wav.zip")
    yield _audio("20 ms clips", "short", (60, 10_000), shape={"seconds": 0.02})
    yield _audio("3 min clips", "long", (3, 12), shape={"seconds": 180})
    for size in (512, 1200, 8192):
        yield _audio(f"FFT size {size}", fft_size=size)
    yield _audio("mean-std, deltas", pool="mean-std", deltas=True)
    yield _audio("segments", pool="segments")
    yield _audio("librosa's six", sizes=(60, 600), peer="librosa_pool", librosa=LIBROSA)
    yield _audio("own featurizer", sizes=(60, 10_000), peer="loudness_pool", featurizer=LOUDNESS)
    for suffix in ("txt", "csv", "npy", "png"):
        make = partial(inputs.digit_folders, suffix=suffix)
        goal = 1 if suffix in ("txt", "csv") else 2
        yield Case(
            f"digits as {suffix}", "mnist1100", suffix, make, (300, 10_000), "digit_files", {}, goal
        )
    yield Case(
        "digits' brightness",
        "mnist1100",
        "png",
        make,
        (300, 10_000),
        "digit_files",
        {"brightness": True},
    )
    yield Case(
        "photographs",
        "images",
        "jpg",
        inputs.photographs,
        (40, 2000),
        "photographs",
        {"resize": "32x24"},
    )
    yield Case(".mat files", "mat-digits", "mat", inputs.mat_files, (2000, 70_000), "mat_files", {})
    yield Case(
        "IDX files",
        "mat-digits",
        "idx",
        inputs.idx_files,
        (2000, 70_000),
        "idx_files",
        {"pixels": True},
    )
    rows = (800, 1_000_000)
    yield Case("CSV", "csv", "rows.csv", inputs.csv_file, rows, "csv_file", {})
    yield Case(
        "CSV, scaled", "csv", "rows.csv", inputs.csv_file, rows, "csv_file", {"scale": "minmax"}
    )
    imputing = {"impute": "median"}
    yield Case("CSV with gaps", "csv", "gaps.csv", inputs.csv_with_gaps, rows, "csv_file", imputing)
    for title, name, maker, sizes in (
        ("CSV of digits", "digits.csv", inputs.csv_of_digits, (300, 30_000)),
        ("CSV of 100 rows, by columns", "wide.csv", inputs.wide_csv, (500, 10_000)),
    ):
        yield Case(title, "csv", name, maker, sizes, "csv_file", {})
    yield Case("txt", "txt", "split", inputs.split_files, rows, "split_files", {})
    yield Case(
        "pima, imputed",
        "pima",
        "split",
        inputs.split_files,
        rows,
        "split_files",
        {"impute": "median"},
    )
    yield Case("spotify", "spotify", "songs.csv", inputs.songs, rows, "songs", {})
    for name in ("blobs", "gaussian"):
        yield Case(name, name, "", None, rows, name, {})


def main(work: Path, only: str = "") -> None:
    heading("First builds")
    for case in cases():
        for size in case.sizes if only in case.title else ():
            _time_build(case, size, work)
    heading("Exports")
    sources = {"pixels": ("mat-digits", "idx", inputs.idx_files, (2000, 70_000), {"pixels": True})}
    sources["floats"] = (
        "csv",
        "rows.csv",
        inputs.csv_file,
        (800, 1_000_000),
        {"scale": "standard"},
    )  # type: ignore[assignment,dict-item]
    for title, (dataset, name, make, sizes, options) in sources.items():
        for size in sizes if only in f"export {title}" else ():
            source = inputs.once(work / f"{size}-{name}", make, size)
            table = _quietly(
                featmill.build, dataset, source, cache_dir=work / "tables", **options
            ).path
            for format in ("txt", "csv", "npz"):
                goal = 5 if (format, size) == ("txt", 70_000) else 1
                _time_export(f"{title} as {format}, {size:,}", table, format, work / "out", goal)


def _time_build(case: Case, size: int, work: Path) -> None:
    source = inputs.once(work / f"{size}-{case.source}", case.make, size) if case.make else None
    options = case.options if case.make else {"samples": size}
    flags = [
        word for key, value in options.items() for word in (flag(key), value) if word is not True
    ]
    out, cache = str(work / "out" / "peer.parquet"), work / "out" / "cache"
    commands = (
        process(
            *FEATMILL, "build", case.dataset, *filter(None, [source]), *flags, "--cache-dir", cache
        ),
        process(*PEER, case.peer, source, out, json.dumps(options)),
    )
    calls = (
        partial(_quietly, featmill.build, case.dataset, source, cache_dir=cache, **options),
        partial(getattr(peers, case.peer), str(source), out, **options),
    )
    goal = case.goal if size == case.sizes[1] or case.dataset == "audio-mnist" else 1
    _compare(f"{case.title}, {size:,}", commands, calls, work / "out", case.peer, goal)


def _time_export(title: str, table: Path, format: str, out: Path, goal: float) -> None:
    commands = (
        process(*FEATMILL, "export", table, out, "--format", format),
        process(*PEER, "export", table, out, json.dumps({"format": format})),
    )
    calls = (
        lambda: _quietly(featmill.load(table).export, out, format),
        partial(peers.export, str(table), str(out), format),
    )
    peer = {"txt": "savetxt", "csv": "to_csv", "npz": "savez"}[format]
    _compare(title, commands, calls, out, peer, goal)


def _compare(
    title: str, commands: tuple[Job, Job], calls: tuple[Job, Job], out: Path, peer: str, goal: float
) -> None:
    def empty() -> None:
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir()

    for interface, (ours, theirs) in (("command", commands), ("Python", calls)):
        best = race({"ours": ours, peer: theirs}, 2, empty)
        if max(best.values()) < 1:  # short ones are noisy, and cheap to repeat
            best = race({"ours": ours, peer: theirs}, 4, empty)
        report(f"{title}, {interface}", best.pop("ours"), best, goal)


def _quietly(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    with contextlib.redirect_stderr(io.StringIO()):
        return function(*arguments, **options)
