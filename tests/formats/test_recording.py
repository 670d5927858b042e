import io
import struct

import librosa
import numpy as np
import pytest

from featmill import BadFile
from featmill.formats.audio.recording import Recording
from tests.making import encoded, sound

WAV = encoded(sound())
TAGS = b"LIST" + struct.pack("<I", 5) + b"INFOx\0"


def signal(data, rate=48_000):
    return Recording(data, rate).signal()


def with_sizes(data, size):
    place = data.index(b"data") + 4
    field = struct.pack("<I", size)
    return data[:4] + field + data[8:place] + field + data[place + 4 :]


@pytest.mark.parametrize("rate", [8000, 44_100, 48_000])
@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT"])
def test_signal_equals_librosas(rate, subtype):
    data = encoded(sound(0, 3001, 2), rate, subtype)
    np.testing.assert_allclose(
        signal(data), librosa.load(io.BytesIO(data), sr=48_000)[0], atol=1e-6
    )


@pytest.mark.parametrize("size", [0, 0xFFFFFFFF, 0x7FFFEFFF])
@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "ULAW"])
@pytest.mark.parametrize("tags", [b"", TAGS])
def test_streamed_file_is_read_as_if_its_sizes_were_right(size, subtype, tags):
    data = encoded(sound(), subtype=subtype)
    assert np.array_equal(signal(with_sizes(data, size) + tags), signal(data))


def test_extra_chunks_are_passed_over():
    assert np.array_equal(
        signal(WAV[:12] + TAGS + WAV[12:36] + TAGS + WAV[36:] + TAGS), signal(WAV)
    )


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty file"),
        (WAV[:44], "header only"),
        (encoded(np.zeros(0)), "header only"),
        (encoded(np.zeros(0)) + TAGS, "header only"),
        (WAV[:30], "cut short"),
        (WAV[:-1], r"cut short \(the header promises 8,000 bytes, the file has 7,999\)"),
        (b"remember to record this one\n", "not a recording but text"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "Git LFS pointer"),
        (bytes(range(256)), "not a recording in any format"),
        (encoded(np.array([0, 0, np.nan]), subtype="FLOAT"), "sample 2 is NaN or infinite"),
        (encoded(np.array([0, -np.inf]), 8000, "DOUBLE"), "sample 1 is NaN or infinite"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_file_is_named_with_its_cause(data, cause):
    with pytest.raises(BadFile, match=cause):
        signal(data)


@pytest.mark.parametrize("format", ["FLAC", "OGG", "MP3", "AIFF"])
@pytest.mark.parametrize("share", [0.3, 0.7, 0.995])
def test_compressed_file_that_is_cut_short_is_bad(format, share):
    data = encoded(sound(0, 90_000), 44_100, None, format)
    assert len(signal(data, 44_100)) == 90_000
    with pytest.raises(BadFile, match="cut short"):
        signal(data[: int(share * len(data))])
