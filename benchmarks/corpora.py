"""First builds of real folders against the fastest peers, and short clips, where Python counts."""

import os
import shutil
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import soundfile

from benchmarks import inputs
from benchmarks.breadth import FEATMILL, LIBROSA
from benchmarks.folder_peers import PICTURES, RECORDINGS, files_in
from benchmarks.timing import heading, process, race, report

# Within the folder that --real names, each is in a clone of its repository.
GTZAN = "gtzan_mini/genres"
RAVDESS = "RAVDESS-emotions-speech-audio-only/Audio_Speech_Actors_01-24"
ESC_10 = "ESC-10"
FLOWERS = "Final_RICEproject_ImageRecognition_flowers/flower_photos"
_SIDE = 32


class Case(NamedTuple):
    title: str
    folder: Path
    peer: str
    options: tuple[object, ...] = ()
    goal: float = 2


def main(work: Path, real: Path | None, folders: list[Path], only: str = "") -> None:
    heading("Real corpora")
    for case in _cases(work, real, folders):
        if only in case.title and case.folder.is_dir():
            _race(case, work / "corpora")
        elif only in case.title:
            print(f"| {case.title} | there is no {case.folder} | | | | |")
    if only in "cores":
        _cores(work)


def _cases(work: Path, real: Path | None, folders: list[Path]) -> Iterator[Case]:
    shape = {"seconds": 1, "rate": 16_000, "spread": 0}
    clips = inputs.once(work / "12000-seconds", inputs.recordings, 12_000, **shape)
    yield Case("12,000 clips of 1 s at 16 kHz (synthetic)", clips, "mfcc-native", goal=4)
    if real:
        yield Case(
            "GTZAN mini, librosa's six", real / GTZAN, "spectral-native", ("--librosa", LIBROSA), 3
        )
        yield Case("RAVDESS", real / RAVDESS, "mfcc-native")
        yield Case("ESC-10, Ogg", real / ESC_10, "mfcc-native", goal=1)
        for suffix in ("mp3", "flac") if (real / ESC_10).is_dir() else ():
            folder = inputs.once(work / f"esc-10-{suffix}", _saved_as, real / ESC_10, suffix)
            yield Case(f"ESC-10, saved as {suffix.upper()}", folder, "mfcc-native", goal=1)
        yield Case("flowers, JPEG", real / FLOWERS, "pictures", goal=1)
    for folder in folders:
        has_recordings = bool(files_in(folder, RECORDINGS))
        yield Case(folder.name, folder, "mfcc-native" if has_recordings else "pictures")


def _race(case: Case, scratch: Path) -> None:
    if case.peer == "pictures":
        first, setting = files_in(case.folder, PICTURES)[0], _SIDE
        words = ["images", case.folder, "--resize", f"{_SIDE}x{_SIDE}", "--color", "rgb"]
    else:
        first = files_in(case.folder, RECORDINGS)[0]
        words, setting = ["audio", case.folder], soundfile.info(first).samplerate
    build = *FEATMILL, "build", *words, *case.options, "--cache-dir", scratch
    peers = [case.peer, *([] if first.lower().endswith(".wav") else ["decoding"])]
    script = sys.executable, "-m", "benchmarks.folder_peers"
    jobs = {name: process(*script, name, case.folder, scratch / "peer", setting) for name in peers}
    process(*build)()  # compiles what is not compiled yet
    times = race({"ours": process(*build), **jobs}, 5, lambda: _empty(scratch))
    report(case.title, times["ours"], {case.peer: times[case.peer]}, case.goal)
    if "decoding" in times:
        report("the same", times["ours"], {"decoding alone": times["decoding"]}, 0.91)


def _cores(work: Path) -> None:
    for count in (30_000, 300_000):
        shape = {"seconds": 0.08, "rate": 48_000}
        clips = inputs.once(work / f"{count}-80ms", inputs.recordings, count, **shape)
        build = *FEATMILL, "build", "audio-mnist", clips, "--cache-dir", work / "corpora"
        jobs = {"all": process(*build), "one core": process(*build, "--jobs", 1)}
        times = race(jobs, 3, lambda: _empty(work / "corpora"))
        report(f"{count:,} clips of 80 ms (synthetic), all cores", times.pop("all"), times, 1.8)


def _empty(scratch: Path) -> None:
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(parents=True)
    os.sync()
    time.sleep(0.1)


def _saved_as(folder: Path, source: Path, suffix: str) -> None:
    for path in map(Path, files_in(source, RECORDINGS)):
        (target := folder / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        samples, rate = soundfile.read(path)
        soundfile.write(target.with_suffix(f".{suffix}"), samples.clip(-1, 1), rate)
