"""Spectrograms, windows, and shuffled batches of a table that does not fit in memory."""

import json
import os
import shutil
import sys
from pathlib import Path

from benchmarks import inputs
from benchmarks.breadth import FEATMILL
from benchmarks.memory import measured
from benchmarks.timing import Job, heading, process, race, report

# One pass, with the table's opening. It prints the megabytes, and the classes in the worst batch.
_PASS = """
import json, sys, featmill
table = featmill.load(sys.argv[1])
batches = [(X.nbytes, len(set(y.tolist()))) for X, y in table.batches(None, 64)]
sizes, classes = zip(*batches)
print(json.dumps([sum(sizes) / 1e6, min(classes[:-1]), sum(classes) / len(classes)]))
"""


def main(work: Path) -> None:
    scratch, shape = work / "frames", {"rate": 16_000, "spread": 0}
    clips = inputs.once(work / "12000-seconds", inputs.recordings, 12_000, seconds=1, **shape)
    songs = inputs.once(work / "1000-songs", inputs.recordings, 1000, seconds=30, **shape)

    def afresh() -> None:
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir(parents=True)
        os.sync()

    def build(source: Path, *options: object) -> Job:
        return process(*FEATMILL, "build", "audio", source, "--cache-dir", scratch, *options)

    spectrograms = "--logmel", 64, "--pool", "none"
    build(clips, *spectrograms, "--limit", 60)()  # compiles what is not compiled yet
    peer = process(
        sys.executable, "-m", "benchmarks.peers", "logmel_native", clips, scratch / "peer.npz"
    )
    times = race({"ours": build(clips, *spectrograms), "logmel-native": peer}, 5, afresh)
    heading("Every frame of 64 log-mel bands")
    report("12,000 clips of 1 s", times.pop("ours"), times, 2)

    print(
        "\n### Windows\n\n| recordings | `--window` | seconds | uncut | cost |\n" + "|---" * 5 + "|"
    )
    for title, source, windows in (
        ("1,000 of 30 s", songs, (3, 1)),
        ("12,000 of 1 s", clips, (1, 0.25)),
    ):
        jobs = {str(window): build(source, "--window", window) for window in windows}
        times = race({"uncut": build(source), **jobs}, 3, afresh)
        for window in jobs:
            cost = times[window] / times["uncut"]
            verdict = f"{cost:.2f}x" + ("" if cost <= 1.3 else ", missed 1.3x")
            print(
                f"| {title} | {window} | {times[window]:.2f} | {times['uncut']:.2f} | {verdict} |"
            )

    afresh()
    options = *spectrograms, "--window", 1, "--hop", 0.15, "--cache-dir", scratch
    built = measured(*FEATMILL, "build", "audio", songs, "--pattern", "{label}_*", *options)
    passed = measured(sys.executable, "-c", _PASS, built.printed[0])
    megabytes, fewest, mean = json.loads(passed.printed[0])
    print(
        f"\nA table of {megabytes / 1000:.1f} GB takes {built.seconds:.0f} s and "
        f"{built.megabytes:,.0f} MB to build. A shuffled pass of `batches` delivers "
        f"{megabytes / passed.seconds:,.0f} MB/s in {passed.megabytes:,.0f} MB. "
        f"A batch of 64 has {mean:.2f} of the 10 classes on average, and at least {fewest}."
    )
    shutil.rmtree(scratch)
