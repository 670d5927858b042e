"""Following the advice in a message about recordings, layouts or splits gives a right table."""

import re
import shlex
import shutil
import tarfile

import numpy as np
import pytest

import featmill
from featmill import limits
from tests.making import class_folders, encoded, invoke, put, sound

RATE = 16_000


def named(*names):
    for seed, name in enumerate(names):
        put(f"in/{name}", encoded(sound(seed), RATE))


def background():
    named(*(f"{c}/{s}_nohash_0.wav" for c in "ab" for s in range(5)))
    named(*(f"_background_noise_/{number}.wav" for number in range(40)))


def empty_file():
    put(class_folders() / "a/empty.wav", b"")


def two_levels():
    named(
        *(
            f"s{speaker}/{label}/{take}.wav"
            for speaker in range(5)
            for label in "ab"
            for take in "0"
        )
    )


def two_copies():
    named(
        *(
            f"{copy}/{split}/{c}/0.wav"
            for copy in ("new", "old")
            for split in ("train", "test")
            for c in "ab"
        )
    )


def one_speaker():
    named(*(f"{label}_ann_{take}.wav" for label in "ab" for take in range(5)))


def bad_event():
    class_folders()
    put("e.csv", "file,start,end,label\na/0.wav,0,0.1,x\na/1.wav,0.1,0,y\nb/1.wav,0,0.1,y\n")


def uneven():
    put(class_folders() / "a/long.wav", encoded(sound(99, 9000), RATE))


# The input, the call, how its advice begins and what to add for it (\1 is the advice's own words),
# and the rows and classes of the table that follows.
CASES = {
    "folder that is no class": (
        background,
        "--pattern {label}/{speaker}_nohash_{take}.wav",
        (r"(--exclude \S+)\.", r"\1"),
        (10, "ab"),
    ),
    "bad file": (empty_file, "", ("(--skip-bad)", r"\1"), (10, "ab")),
    "two levels": (two_levels, "", (r"a (--pattern): ('.*') for the inner", r"\1 \2"), (10, "ab")),
    "one speaker": (
        one_speaker,
        "--pattern {label}_{speaker}_{take}",
        ("(--split random)", r"\1"),
        (10, "ab"),
    ),
    "two rows": (lambda: named("a/0.wav", "b/0.wav"), "", ("(--split none)", r"\1"), (2, "ab")),
    "fractions": (
        lambda: named(
            *(f"{s}/{c}/{n}.wav" for s in ("train", "test") for c in "ab" for n in "012")
        ),
        "--fractions 50,50",
        ("Add (--split random)", r"\1"),
        (12, "ab"),
    ),
    "too many MFCCs": (class_folders, "--mfcc 50", (r"add (--filters \d+)", r"\1"), (10, "ab")),
    "hop": (class_folders, "--hop 0.1", ("with (--window)", r"\1 0.1"), (20, "ab")),
    "deltas": (
        class_folders,
        "--logmel 8 --filters 20",
        ("together with (--mfcc)", r"\1 13"),
        (10, "ab"),
    ),
    "bad event": (bad_event, "--events e.csv --split none", ("(--skip-bad)", r"\1"), (2, "xy")),
}


def built(words):
    done = invoke("build", "audio", *shlex.split(words), "-o", "t.parquet")
    assert done.exit_code == 0, done.stderr
    table = featmill.load("t.parquet")
    return len(table), "".join(table.classes)


def refusal(words):
    done = invoke(*shlex.split(words))
    assert done.exit_code
    return done.stderr


@pytest.mark.parametrize("case", CASES)
def test_options_that_a_message_advises_give_the_right_table(case):
    make, call, (advice, addition), expected = CASES[case]
    make()
    advised = re.search(advice, refusal(f"build audio in {call}")).expand(addition)
    assert built(f"in {call} {advised}") == expected


def test_one_of_two_candidates_as_the_source():
    two_copies()
    place = re.search(r"in: (\w+),.*Give one of them as SOURCE", refusal("build audio in"))[1]
    assert built(f"in/{place}") == (4, "ab")


def test_archive_unpacked():
    with tarfile.open("in.tgz", "w:gz") as archive:
        archive.add(class_folders())
    assert "unpack it, and give the folder" in refusal("build audio in.tgz")
    shutil.unpack_archive("in.tgz", "unpacked")
    assert built("unpacked") == (10, "ab")


def test_widths_for_adjacent_fields():
    named(*(f"0{speaker}{label}take.wav" for speaker in range(5) for label in "ab"))
    pattern = re.search("as in ('.*')", refusal("build audio in --pattern {speaker}{label}*"))[1]
    assert built(f"in --pattern {pattern}") == (10, "ab")


def test_one_channel_of_those_that_cancel():
    put(class_folders() / "a/anti.wav", encoded(np.hstack([sound(50), -sound(50)]), RATE))
    assert "keep one of them" in refusal("build audio in")
    put("in/a/anti.wav", encoded(sound(50), RATE))
    assert built("in") == (11, "ab")


def test_windows_for_a_recording_that_is_too_long(monkeypatch):
    monkeypatch.setattr(limits, "WHOLE_RECORDING_SECONDS", 1)
    put(class_folders() / "a/long.wav", encoded(sound(50, 2 * RATE), RATE))
    put("own.py", "def peak(audio, rate):\n    return {'peak': float(audio.max())}\n")
    assert "--window cuts it up" in refusal("build audio in --featurizer own.py:peak")
    assert built("in --featurizer own.py:peak --window 1") == (12, "ab")


@pytest.mark.parametrize("option", ["--duration 0.25 --pool none", "--pool mean"])
def test_equal_lengths_for_an_analysis(option):
    uneven()
    built("in --logmel 8 --pool none")
    assert option.split()[0] in refusal("knn t.parquet")
    built(f"in --logmel 8 {option}")
    assert featmill.knn("t.parquet").testing["accuracy"] == 1


def test_outer_folders_as_the_classes():
    named("all/a/x/0.wav", "all/a/y/0.wav", "all/b/0.wav")
    pattern = re.search("or ('.*') for the outer", refusal("build audio in"))[1]
    assert built(f"in --pattern {pattern} --split none") == (3, "ab")
