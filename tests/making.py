"""Small inputs, and ways to run featmill on them."""

import io
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

from featmill.cli.commands import featmill
from featmill.pipeline import builder

ROOT = Path(__file__).resolve().parents[1]
COMMAND = [sys.executable, str(ROOT / "cli.py")]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX's signals, modes or limits")


def sound(seed=0, samples=4000, channels=1):
    """A tone in noise."""
    random = np.random.default_rng(seed)
    tone = 0.3 * np.sin(np.arange(samples) * random.uniform(0.02, 0.3))
    return (tone[:, None] + random.normal(0, 0.02, (samples, channels))).clip(-1, 1)


def encoded(signal, rate=48_000, subtype="PCM_16", format="WAV"):
    file = io.BytesIO()
    soundfile.write(file, signal, rate, subtype, format=format)
    return file.getvalue()


def put(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def spoken_digits(folder="corpus", speakers=5, digits=2, takes=2, samples=4000):
    """AudioMNIST's layout, with no two files equal."""
    names = product(range(1, speakers + 1), range(digits), range(takes))
    for seed, (speaker, digit, take) in enumerate(names):
        name = f"{speaker:02d}/{digit}_{speaker:02d}_{take}.wav"
        put(Path(folder, name), encoded(sound(seed, samples)))
    return Path(folder).resolve()


def speakers_meta(folder, speakers, **changes):
    entries = {
        f"{n:02d}": {"gender": "female" if n % 4 == 0 else "male", "age": 20 + n}
        for n in range(1, speakers + 1)
    }
    put(Path(folder, "audioMNIST_meta.txt"), json.dumps(entries | changes))


def link(path, target):
    """A symbolic link. The test is skipped where it takes a privilege, or is faked as in Wine."""
    with suppress(OSError):
        os.symlink(target, path)
    if not os.path.islink(path):
        pytest.skip("symbolic links cannot be made here")


def settle():
    """Wait until the files just written are old enough for their stamps to be trusted."""
    time.sleep(0.07)


def report(dataset, source=None, **options):
    """What `build --json` prints."""
    return builder.build(dataset, source, options).report


def built_bytes(dataset, source=None, **options):
    (path,) = builder.build(dataset, source, options).tables.values()
    return path.read_bytes()


def fresh_bytes(dataset, source=None, **options):
    """The table that an empty cache gives."""
    with tempfile.TemporaryDirectory() as cache:
        return built_bytes(dataset, source, **options | {"cache_dir": cache})


def invoke(*words):
    """The command line, in this process."""
    return CliRunner().invoke(featmill, list(map(str, words)), catch_exceptions=False)


def run(*words, before=None, **environment):
    """The command line, as a process. `before` runs in it first."""
    done = subprocess.run(
        [*COMMAND, *map(str, words)],
        capture_output=True,
        encoding="utf-8",
        env=os.environ | environment,
        preexec_fn=before,
        timeout=200,
    )
    assert "Traceback" not in done.stderr
    return done


def peak_megabytes(*words):
    """The command's outcome and peak memory, through a small parent whose own is not counted."""
    code = (
        "import resource, subprocess, sys; status = subprocess.call(sys.argv[1:]);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss); sys.exit(status)"
    )
    command = [sys.executable, "-c", code, *COMMAND, *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    return done, int(done.stdout.split()[-1]) / (1e6 if sys.platform == "darwin" else 1e3)


def recorded(signal, rate, container, codec, **options):
    """Mono, as FFmpeg writes it."""
    import av

    file = io.BytesIO()
    with av.open(file, "w", container, options) as output:
        stream = output.add_stream(codec, rate, layout="mono")
        frame = av.AudioFrame.from_ndarray(signal.reshape(1, -1).astype("f"), "flt", "mono")
        frame.sample_rate, frame.pts = rate, 0
        output.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


def class_folders(folder="in", classes="ab", each=5, samples=4000, rate=16_000):
    """Recordings, no two of them equal, whose pitch tells their class."""
    for number, (label, take) in enumerate(product(classes, range(each))):
        tone = 0.3 * np.sin(np.arange(samples) * 0.2 * (1 + classes.index(label)))
        put(f"{folder}/{label}/{take}.wav", encoded(tone + sound(number, samples)[:, 0] / 9, rate))
    return Path(folder)
