"""30,000 recordings to 40 MFCCs, whole process against whole process."""

import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from xxhash import xxh3_128_digest

from benchmarks import inputs, kernel
from benchmarks.breadth import FEATMILL, PEER
from benchmarks.memory import measured
from benchmarks.timing import Job, heading, process, race, report


class Bench:
    def __init__(self, work: Path, corpus: Path) -> None:
        self.corpus, self.cache, self._work = corpus, work / "cache", work

    def command(self, *options: object) -> list[object]:
        cache = [] if "--cache-dir" in options else ["--cache-dir", self.cache]
        return [*FEATMILL, "build", "audio-mnist", self.corpus, *cache, *options]

    def ours(self, *options: object) -> Job:
        return process(*self.command(*options))

    def peer(self, name: str) -> Job:
        return process(*PEER, name, self.corpus, self._work / f"{self.corpus.name}-{name}.parquet")

    def empty(self) -> None:
        shutil.rmtree(self.cache, ignore_errors=True)

    def reset(self) -> None:
        """An empty feature cache, and the recordings in the system's file cache."""
        self.empty()
        self.read_and_hash()

    def forget_tables(self) -> None:
        shutil.rmtree(self.cache / "tables", ignore_errors=True)

    def cache_megabytes(self) -> float:
        return sum(path.stat().st_size for path in self.cache.rglob("*.*")) / 1e6

    def peak_megabytes(self) -> float:
        """Of a first build."""
        self.empty()
        return measured(*self.command()).megabytes

    def read_and_hash(self) -> None:
        def each(folder: Path) -> None:
            for entry in os.scandir(folder):
                with open(entry, "rb", buffering=0) as file:
                    xxh3_128_digest(file.readall())

        with ThreadPoolExecutor(os.cpu_count()) as threads:
            list(threads.map(each, filter(Path.is_dir, self.corpus.iterdir())))


def main(work: Path, corpus: Path | None = None, slow_peers: bool = False) -> None:
    bench = Bench(work, corpus or inputs.once(work / "30000-wav", inputs.recordings, 30_000))
    heading("30,000 recordings")
    bench.ours("--pool", "segments", "--limit", 60)()  # compiles what is not compiled yet
    jobs = {"ours": bench.ours(), "segments": bench.ours("--mfcc", 13, "--pool", "segments")}
    first = race(jobs | {"native": bench.peer("native")}, 5, bench.reset)
    native = {"native": first["native"]}
    report("first build", first["ours"], native, 4)
    report("first build, `--pool segments`", first["segments"], {"our `mean`": first["ours"]}, 0.77)
    for name in ("pool", "loop") if slow_peers else ():
        report(
            f"first build, against `{name}`", first["ours"], race({name: bench.peer(name)}, 1), 2
        )

    peak = bench.peak_megabytes()
    size = bench.cache_megabytes()
    cached = {name: bench.peer(name) for name in ("hugging_face", *["memory"] * slow_peers)}
    again = race({"ours": bench.ours(), **cached}, 6)
    report("unchanged", again.pop("ours"), again, 5)
    other = race({"ours": bench.ours("--mfcc", 13)}, 3, bench.forget_tables)
    report("another count", other["ours"], native, 5)
    report("one file changed", _one_file_changed(bench), native, 4)
    start = race(
        {
            "ours": process(*FEATMILL, "--help"),
            "import click": process(sys.executable, "-c", "import click"),
        },
        10,
    )
    report("`--help`", start.pop("ours"), start, 0.7)

    floor = race({"read": bench.read_and_hash})["read"]
    fresh = process(
        *bench.command("--limit", 60, "--cache-dir", work / "new" / "cache"),
        NUMBA_CACHE_DIR=str(work / "new"),
    )
    compiling = race({"compile": fresh}, 1, lambda: shutil.rmtree(work / "new", ignore_errors=True))
    print(f"\nPeak memory {peak:.0f} MB. Cache {size:.1f} MB, with the table.")
    print(f"A small build that first compiles the kernels: {compiling['compile']:.1f} s.")
    print(f"Reading and hashing the files, and nothing else: {floor:.2f} s.")
    kernel.main()


def _one_file_changed(bench: Bench) -> float:
    """On an added file, so that a corpus that was given is left as it was."""
    original = min(bench.corpus.glob("*/*.wav"))
    added = original.with_name(original.stem + "999.wav")
    try:
        edit = lambda: added.write_bytes(original.read_bytes()[:-8] + os.urandom(8))  # noqa: E731
        return race({"ours": bench.ours()}, 4, edit)["ours"]
    finally:
        added.unlink()
