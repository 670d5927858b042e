"""python -m benchmarks [PART ...]: featmill beside its peers, as Markdown tables."""

import argparse
import compileall
import platform
import tempfile
from pathlib import Path

import featmill
from benchmarks import (
    algorithms,
    analyses,
    breadth,
    corpora,
    embeddings,
    frames,
    headline,
    memory,
    ten_times,
)
from featmill.kernels.machine import processor
from featmill.parallel import cores

PARTS = (
    "headline",
    "corpora",
    "breadth",
    "frames",
    "embeddings",
    "algorithms",
    "analyses",
    "ten-times",
    "memory",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--work", type=Path, help="keep the inputs here between runs")
    parser.add_argument("--corpus", type=Path, help="the headline's 30,000 recordings")
    parser.add_argument("--real", type=Path, help="corpora: a folder with clones of the real ones")
    parser.add_argument(
        "--folder",
        type=Path,
        action="append",
        default=[],
        help="corpora: any recordings or pictures",
    )
    parser.add_argument("--recordings", type=Path, help="embeddings: a folder of short WAV files")
    parser.add_argument("--pictures", type=Path, help="embeddings: a folder of JPEG files")
    parser.add_argument(
        "--only", default="", help="breadth, corpora: the cases with this in their title"
    )
    parser.add_argument("--slow-peers", action="store_true", help="headline: add the slow peers")
    given = parser.parse_args()
    if unknown := set(given.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")
    compileall.compile_dir(Path(featmill.__file__).parent, quiet=1)  # as pip does for the peers
    system = f"{platform.system()}, Python {platform.python_version()}"
    print(f"{cores()} cores of {processor()[0]}, {system}")
    with tempfile.TemporaryDirectory() as scratch:
        work = (given.work or Path(scratch)).resolve()
        runs = {
            "headline": lambda: headline.main(work, given.corpus, given.slow_peers),
            "corpora": lambda: corpora.main(work, given.real, given.folder, given.only),
            "breadth": lambda: breadth.main(work, given.only),
            "frames": lambda: frames.main(work),
            "embeddings": lambda: embeddings.main(work, given.recordings, given.pictures),
            "algorithms": algorithms.main,
            "analyses": analyses.main,
            "ten-times": lambda: ten_times.main(work),
            "memory": lambda: memory.main(work),
        }
        for part in given.parts or PARTS:
            runs[part]()


main()
