"""Input past a limit is refused, and long input is taken, in little memory."""

import gzip
import re
import struct
import zipfile
import zlib

import numpy as np
import pytest
import soundfile

import featmill
from tests.featurizers.test_mfcc import ours
from tests.making import encoded, peak_megabytes, put, run, sound


def sparse_wav(path, seconds, rate=48_000, channels=1, start=b""):
    size = 2 * rate * seconds * channels
    header = encoded(np.zeros((0, channels)), rate)[:40] + struct.pack("<I", size)
    with open(put(path, header + start), "r+b") as file:
        file.truncate(44 + size)


def long_recording():
    sparse_wav("in/a.wav", 7 * 3600, 8000)
    return "audio", "in"


def whole_signal():
    sparse_wav("in/a.wav", 21 * 60)
    return "audio", "in", "--featurizer", f"{put('own.py', 'def f(a, r): return dict(n=len(a))')}:f"


def huge_picture():
    def chunk(name, data):
        return (
            struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 12_000, 12_000, 8, 2, 0, 0, 0))
    put("in/a.png", b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(bytes(9999))))
    return "images", "in", "--brightness"


def many_pixels():
    np.save(put("in/a.npy", b""), np.zeros((400, 400), np.uint8))
    return "images", "in"


def many_columns():
    return "csv", put("a.csv", ("1," * 150_000 + "1\n") * 3)


def huge_gzip():
    put("in/t10k-labels-idx1-ubyte", struct.pack(">HBBIB", 0, 8, 1, 1, 0))
    put(
        "in/t10k-images-idx3-ubyte.gz", gzip.compress(struct.pack(">HBB3I", 0, 8, 3, 2**30, 28, 28))
    )
    return "mat-digits", "in"


def huge_zip_member():
    with zipfile.ZipFile("in.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.wav", bytes(1000))
        archive.filelist[0].file_size = 3 << 30
    return "audio", "in.zip"


def zip_bomb():
    with zipfile.ZipFile("in.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", bytes(1000))
        archive.filelist[0].file_size = 1900 << 20
    return "csv", "in.zip"


@pytest.mark.parametrize(
    "make",
    [
        long_recording,
        whole_signal,
        huge_picture,
        many_pixels,
        many_columns,
        huge_gzip,
        huge_zip_member,
        zip_bomb,
    ],
)
def test_input_past_a_limit_is_refused_under_a_memory_cap(make):
    import resource

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (1500 << 20, 1500 << 20))

    done = run("build", *make(), "--split", "none", before=cap)
    assert done.returncode == 1
    assert re.search(r"the limit (is|of|on) ", done.stderr)
    assert "Out of memory" not in done.stderr


def test_an_hour_of_stereo_takes_under_600_mb():
    ours(encoded(sound(0, 99, 2)))  # compiles the kernel, which takes memory of its own
    sparse_wav("in/a.wav", 3600, channels=2, start=encoded(sound(0, 48_000, 2))[44:])
    done, peak = peak_megabytes("build", "audio", "in", "--split", "none", "-o", "t.parquet")
    assert done.returncode == 0, done.stderr
    assert peak < 600
    assert featmill.load("t.parquet").xy()[0][0, 0] == pytest.approx(np.log(2.0**-52), abs=0.02)


@pytest.mark.parametrize("format", ["WAV", "FLAC"])
@pytest.mark.parametrize("zipped", [False, True])
def test_file_read_in_blocks_gives_the_same_row(monkeypatch, format, zipped):
    monkeypatch.setattr("featmill.formats.audio.decoder.AudioDecoder.whole_bytes", 1000)
    path = put(f"in/a.{format}", b"")
    soundfile.write(path, sound(0, 20_000, 2), 22_050, "PCM_24")
    with zipfile.ZipFile("in.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(path)
    table = featmill.build("audio", "in.zip" if zipped else "in", split="none", sample_rate=48_000)
    assert np.array_equal(table.xy()[0], ours(path.read_bytes()))
