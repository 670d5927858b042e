"""Whatever holds a recording, all of it is read, or the file is named."""

import io
import struct

import numpy as np
import pytest
import soundfile

import featmill
from featmill import BadFile
from featmill.formats.audio.recording import Recording
from tests.making import class_folders, encoded, put, recorded, run, sound

RATE = 16_000
SIGNAL = sound(0, 3 * RATE)[:, 0]
PHONES = {
    "m4a": ("ipod", "aac", {}),
    "mp4": ("mp4", "aac", {"movflags": "frag_keyframe+empty_moov"}),
    "3gp": ("3gp", "aac", {}),
    "webm": ("webm", "libopus", {}),
    "aac": ("adts", "aac", {}),
    "caf": ("caf", "alac", {}),
    "mka": ("matroska", "flac", {}),
}


def seconds(data):
    recording = Recording(data, None)
    return len(recording.signal()) / recording.rate


def mp3(signal, rate=RATE, **options):
    return recorded(signal, rate, "mp3", "libmp3lame", **options)


@pytest.mark.parametrize("format", sorted(soundfile.available_formats().keys() - {"RAW", "SD2"}))
def test_what_libsndfile_writes_is_found_and_read_as_it_reads_it(format):
    data = encoded(SIGNAL, 8000, None, format)
    expected, _ = soundfile.read(io.BytesIO(data), dtype="float32")
    np.testing.assert_allclose(Recording(data, None).signal(), expected, atol=1e-4)
    put(f"in/take.{format.lower()}", data)
    assert len(featmill.build("audio", "in", split="none")) == 1


@pytest.mark.parametrize("suffix", PHONES)
def test_what_phones_and_browsers_record_is_read_under_any_name(suffix):
    container, codec, options = PHONES[suffix]
    data = recorded(SIGNAL, RATE, container, codec, **options)
    assert seconds(data) == pytest.approx(3, abs=0.15)
    for name in (f"take.{suffix}", "take.wav", "take", "take.2027-01-02"):
        put(f"in/{name}", data)
    table = featmill.build("audio", "in", split="none", sample_rate=RATE)
    assert len(table) == 4
    assert np.array_equal(table.featurize("in/take.wav")[0], table.xy()[0][0])


@pytest.mark.parametrize("suffix", PHONES)
def test_phone_recording_that_is_cut_short_is_named(suffix):
    container, codec, options = PHONES[suffix]
    data = recorded(SIGNAL, RATE, container, codec, **options)
    with pytest.raises(BadFile, match="cut short"):
        seconds(data[: len(data) * 2 // 3 + 1])


@pytest.mark.parametrize("format", ["AU", "CAF", "NIST", "W64", "VOC"])
def test_uncompressed_recording_that_is_cut_short_is_named(format):
    with pytest.raises(BadFile, match="cut short"):
        seconds(encoded(SIGNAL, RATE, "PCM_16", format)[:-5000])


@pytest.mark.parametrize("format", ["MP3", "OGG", "FLAC", "WAV"])
def test_joined_files_are_read_to_the_end(format):
    parts = [encoded(part, RATE, None, format) for part in (SIGNAL[:RATE], SIGNAL)]
    assert seconds(b"".join(parts)) == pytest.approx(4, abs=0.05)
    with pytest.raises(BadFile, match="cut short"):
        seconds(b"".join(parts)[:-701])


@pytest.mark.parametrize("suffix", ["m4a", "webm", "caf", "FLAC", "OGG", "AIFF", "AU", "W64"])
@pytest.mark.parametrize("rate", [RATE, 8000])
def test_joined_file_may_be_shorter_and_of_another_rate(suffix, rate):
    def part(signal, rate):
        if suffix in PHONES:
            return recorded(signal, rate, *PHONES[suffix][:2])
        return encoded(signal, rate, None, suffix)

    assert seconds(part(SIGNAL, RATE) + part(SIGNAL[:rate], rate)) == pytest.approx(4, abs=0.2)


def test_joined_wavs_that_state_no_size_stay_aligned():
    data = bytearray(encoded(SIGNAL, RATE, "PCM_24"))
    data[4:8] = data[40:44] = b"\xff" * 4
    one = Recording(bytes(data), None).signal()
    assert np.array_equal(Recording(bytes(data * 2), None).signal(), np.tile(one, 2))


@pytest.mark.parametrize(("format", "subtype"), [("AU", "G723_40"), ("AIFF", "GSM610")])
def test_rare_codecs_give_libsndfiles_samples(format, subtype):
    data = encoded(SIGNAL, 8000, subtype, format)
    with soundfile.SoundFile(io.BytesIO(data)) as file:
        assert np.array_equal(Recording(data, None).signal(), file.read(file.frames, "float32"))


def test_joined_mp3s_lose_their_tags_and_take_the_first_ones_rate():
    picture = np.random.default_rng(0).bytes(30_000)
    tag = b"ID3\3\0\0" + bytes([0, 1, 106, 48]) + picture
    joined = tag + mp3(SIGNAL) + b"TAG" + bytes(125) + tag + mp3(SIGNAL, 48_000)
    assert seconds(joined) == pytest.approx(4, abs=0.05)


def test_mp3_of_variable_rate_without_a_header_is_read_whole():
    data = encoded(
        np.concatenate([SIGNAL[:9000] * 3, np.zeros(400_000)]).clip(-1, 1), 44_100, None, "MP3"
    )
    assert seconds(data[data.index(data[:2], 100) :]) == pytest.approx(409_000 / 44_100, abs=0.1)


@pytest.mark.parametrize(
    "size", [lambda n: n + 44, lambda n: n + 36, lambda n: n // 4], ids=range(3)
)
def test_wav_whose_size_counts_the_header_or_was_not_brought_up_to_date_is_whole(size):
    data = encoded(SIGNAL, RATE)
    wrong = data[:40] + struct.pack("<I", size(len(data) - 44)) + data[44:]
    assert np.array_equal(Recording(wrong, None).signal(), Recording(data, None).signal())


@pytest.mark.parametrize(
    "tail", [bytes(4096), b"ID3\3" + b"x" * 4000, b"junk\0\x10\0\0" + b"x" * 4096]
)
def test_padding_and_tags_after_a_wav_are_no_samples(tail):
    assert seconds(encoded(SIGNAL, RATE) + tail) == 3


@pytest.mark.parametrize("format", ["WAV", "MP3"])
def test_channels_that_cancel_are_named(format):
    with pytest.raises(BadFile, match="channels cancel"):
        seconds(encoded(np.column_stack([SIGNAL, -SIGNAL]), RATE, None, format))
    for other in (np.zeros_like(SIGNAL), sound(1, len(SIGNAL))[:, 0]):
        assert seconds(encoded(np.column_stack([SIGNAL, other]), RATE, None, format)) == 3
    assert seconds(encoded(np.zeros((RATE, 2)), RATE, None, format)) == 1


def test_playlist_is_not_followed():
    real = put("secret.wav", encoded(SIGNAL, RATE)).resolve()
    with pytest.raises(BadFile, match="not a recording"):
        seconds(f"ffconcat version 1.0\nfile {real}\n".encode() + bytes(8))


def test_no_decoder_prints():
    class_folders()
    data = bytearray(mp3(SIGNAL))
    data[2000:2400] = np.random.default_rng(0).bytes(400)
    put("in/a/scratched.mp3", bytes(data))
    put("in/a/joined.mp3", mp3(SIGNAL) * 2)
    put("in/a/noise.mp3", b"\xff\xfb" + np.random.default_rng(1).bytes(9000))
    put("in/a/cut.m4a", recorded(SIGNAL, RATE, "ipod", "aac")[:3000])
    done = run("build", "audio", "in", "--skip-bad", "--quiet")
    assert (done.returncode, done.stderr) == (0, "")
