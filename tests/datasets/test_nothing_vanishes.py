"""Every file of a source is a row, is named as bad, or is counted."""

import gzip
import json
import shutil
import struct
import tarfile
import unicodedata
import warnings
import zipfile

import numpy as np
import pytest

import featmill
from featmill import FeatmillError, UsageError
from tests.making import built_bytes, class_folders, encoded, invoke, link, put, settle, sound


def zipped(members, name="in.zip"):
    with zipfile.ZipFile(name, "w") as archive, warnings.catch_warnings(action="ignore"):
        for member, content in members:
            archive.writestr(member, content)
    return name


def takes(*names):
    return [(name, encoded(sound(seed))) for seed, name in enumerate(names)]


def test_what_is_passed_over_is_counted_by_kind_in_one_line():
    class_folders()
    for name in ("a/0.txt", "a/1.txt", "README", "cover.dat", ".hidden", ".git/config"):
        put(f"in/{name}", "words")
    put("in/more.tar.gz", b"\x1f\x8b")
    put("in/meta.csv", "file,age\n" + "".join(f"{c}/{n}.wav,{n}\n" for c in "ab" for n in range(5)))
    expected = (
        "Passed over: 2 .txt files, 1 file without a suffix (README), 1 .dat file (cover.dat), "
        "1 .gz file (more.tar.gz). If more.tar.gz holds data, unpack it.\n"
    )
    settle()
    for _ in range(2):
        assert expected in invoke("build", "audio", "in", "--meta", "in/meta.csv").stderr
    put("in/a/2.txt", "words")
    assert "3 .txt files" in invoke("build", "audio", "in", "--meta", "in/meta.csv").stderr


def test_file_that_becomes_a_recording_joins_the_table():
    class_folders()
    put("in/a/take.001", "words")
    settle()
    assert len(featmill.build("audio", "in")) == 10
    put("in/a/take.001", encoded(sound(99)))
    assert len(featmill.build("audio", "in")) == 11


@pytest.mark.parametrize("name", ["a/take", "a/take.pcm", "a/take.raw"])
def test_what_may_be_a_recording_and_is_not_read_is_named(name):
    class_folders()
    put(f"in/{name}", (sound(3) * 9000).astype("<i2").tobytes())
    assert [each["id"] for each in featmill.validate("audio", "in").problems] == [name]


@pytest.mark.parametrize("name", ["c", "v1.2", "a/more"])
def test_dangling_link_to_a_folder_is_named(name):
    class_folders()
    link(f"in/{name}", "/not/mounted")
    with pytest.raises(FeatmillError, match=f"{name}: a dangling link"):
        featmill.build("audio", "in")
    assert [each["id"] for each in featmill.validate("audio", "in").problems] == [name]


def test_repeated_zip_member_is_named_unless_it_is_the_same():
    members = takes("a/0.wav", "a/./1.wav", "b//0.wav", "b/1.wav")
    table = featmill.build("audio", zipped([*members, members[0]]), split="none")
    assert list(table.column("id")) == ["a/0.wav", "a/1.wav", "b/0.wav", "b/1.wav"]
    with pytest.raises(FeatmillError, match=r"a/0\.wav: the zip has an earlier member"):
        featmill.build("audio", zipped([*members, ("a/0.wav", members[1][1])]))


def test_folder_with_a_zip_and_notes_stands_for_the_zip():
    put("download/README", "words")
    zipped(takes("a/0.wav", "b/0.wav"), "download/all.zip")
    assert len(featmill.build("audio", "download", split="none")) == 2


def test_archives_that_are_not_read_are_called_what_they_are():
    class_folders()
    with tarfile.open("in.tar.gz", "w:gz") as archive:
        archive.add("in")
    with pytest.raises(FeatmillError, match=r"a tar archive.*unpack it"):
        featmill.build("audio", "in.tar.gz")
    shutil.copy("in.tar.gz", put("download/in.tar.gz", b""))
    with pytest.raises(FeatmillError, match=r"If in\.tar\.gz holds data, unpack it"):
        featmill.build("audio", "download")
    data = bytearray(put("in.zip", b"").with_name(zipped(takes("a.wav"))).read_bytes())
    struct.pack_into("<H", data, data.index(b"PK\1\2") + 10, 9)
    with pytest.raises(FeatmillError, match=r"Deflate64.*unpack it"):
        featmill.build("audio", put("in.zip", bytes(data)))


def test_names_are_composed_whichever_system_wrote_them():
    names = ["train/café/é.wav", "test/café/0.wav", "train/thé/0.wav", "test/thé/0.wav"]
    for form in ("NFC", "NFD"):
        for name, content in takes(*names):
            put(
                f"{form}/{unicodedata.normalize(form if 'train' in name else 'NFC', name)}", content
            )
    assert built_bytes("audio", "NFD") == built_bytes("audio", "NFC")
    table = featmill.build("audio", "NFD", where=unicodedata.normalize("NFD", "label=café"))
    assert list(table.column("id")) == ["test/café/0.wav", "train/café/é.wav"]


def test_zip_that_does_not_say_that_its_names_are_utf8_is_read_so():
    decomposed = unicodedata.normalize("NFD", "größe")
    data = put("a", b"").with_name(zipped(takes("xxxxxxxx/0.wav", "yyy/0.wav"))).read_bytes()
    data = data.replace(b"xxxxxxxx/", f"{decomposed}/".encode()).replace(b"yyy/", "猫/".encode())
    assert featmill.build("audio", put("in.zip", data), split="none").classes == ["größe", "猫"]


@pytest.mark.parametrize(
    ("folders", "splits"),
    [
        ("eval train", "testing training"),
        ("evaluation training validation", "testing training development"),
        ("eval test train", "development testing training"),
    ],
)
def test_eval_is_the_split_that_the_others_leave(folders, splits):
    for name, content in takes(
        *(f"{folder}/{c}/0.wav" for folder in folders.split() for c in "ab")
    ):
        put(f"in/{name}", content)
    assert list(featmill.build("audio", "in").column("split")[::2]) == splits.split()


def test_pattern_takes_widths():
    for name, content in takes("03a01Fa.wav", "08b10Wd.wav"):
        put(f"in/{name}", content)
    table = featmill.build("audio", "in", pattern="{speaker:2}{text:3}{label:1}*", split="none")
    found = table.to_pandas()[["speaker", "text", "label"]].to_numpy().tolist()
    assert found == [["03", "a01", "F"], ["08", "b10", "W"]]


@pytest.mark.parametrize("pattern", ["{speaker}{label}", "{label}*", "{a}{b:2}{c}.wav"])
def test_adjacent_fields_without_a_width_are_refused(pattern):
    with pytest.raises(UsageError, match="nothing tells where"):
        featmill.build("audio", class_folders(), pattern=pattern)


@pytest.mark.parametrize(
    ("globs", "rows"),
    [(["c"], 10), (["C/"], 10), (["0.wav", "*/1.*"], 9), (["**/a/[12].wav"], 13), (["z"], 15)],
)
def test_exclude_leaves_files_out_and_counts_them(globs, rows):
    class_folders(classes="abc")
    done = invoke("build", "audio", "in", "--json", *(f"--exclude={glob}" for glob in globs))
    assert json.loads(done.stdout)["rows"] == rows
    assert f"--exclude {globs[0]} leaves out" in done.stderr
    assert "Passed over" not in done.stderr


def test_long_list_of_bad_files_is_short_on_screen_and_whole_in_json_and_validate():
    class_folders()
    for number in range(60):
        put(f"in/a/empty{number}.wav", b"")
    done = invoke("build", "audio", "in", "--json")
    assert done.exit_code == 1
    assert len(done.stderr.splitlines()) < 15
    assert len(json.loads(done.stdout)["problems"]) == 60
    done = invoke("build", "audio", "in", "--json", "--skip-bad")
    assert done.stderr.count("empty file") == 10
    assert len(json.loads(done.stdout)["skipped"]) == 60
    assert invoke("validate", "audio", "in").stdout.count("empty file") == 60


def test_control_characters_in_names_never_reach_the_terminal():
    name = "\x1b]0;x\x07\r\nError: \x9b\u202e"
    class_folders(classes=["a", name])
    put(f"in/a/{name}.wav", b"")
    put(f"in/a/{name}.txt", "words")
    for command in (
        "build audio in",
        "validate audio in",
        "build audio in --skip-bad",
        "knn audio",
    ):
        shown = invoke(*command.split()).output
        assert "]0;x" in shown
        assert not set(shown) & set("\x1b\x07\r\x9b\u202e")
        assert "\nError: \\x9b" not in shown


def notes_on(labels):
    rows = [f"{x},{label}" for x, label in zip(np.linspace(0, 1, len(labels)), labels, strict=True)]
    return invoke("build", "csv", put("t.csv", "\n".join(["x,label", *rows]))).stderr


@pytest.mark.parametrize("slip", ["in doors.", "indoors", "in  doors!", "In-doors"])
def test_labels_that_differ_by_a_stop_or_a_space_are_noted(slip):
    assert "differ only in a stop or a space" in notes_on(["in doors", "out", slip] * 5)


def test_numbers_in_labels_are_not_taken_for_slips():
    assert "differ only" not in notes_on(["v1.1", "v11", "+", "-", "A+", "A"] * 5)


def test_tiny_classes_are_noted_only_beside_large_ones():
    assert "beside others of 20: cta (1)" in notes_on(["cat", "dog"] * 20 + ["cta"])
    assert "one or two rows" not in notes_on(list("aabbccddeeff"))


@pytest.mark.parametrize(("where", "rows"), [("label!=CAT", 8), ("label=cAt", 5), ("code=3.10", 4)])
def test_where_tells_apart_what_stays_apart(where, rows):
    lines = ["1.5,cat,3.1", "2.5,dog,3.10"] * 4 + ["3.5,CAT,3.1"]
    put("t.csv", "\n".join(["x,label,code", *lines]))
    assert len(featmill.build("csv", "t.csv", columns="x", where=where, split="none")) == rows


def test_exclude_matches_whole_names_and_also_what_cannot_be_listed():
    class_folders(classes=["cat", "dog", "wildcat"])
    link("in/gone", "/not/mounted")
    assert featmill.build("audio", "in", exclude=["**/cat", "gone"]).classes == ["dog", "wildcat"]


def test_validate_says_what_it_passes_over():
    put(class_folders() / "c.zip", b"")
    assert "If c.zip holds data, unpack it" in invoke("validate", "audio", "in").stderr


def test_folders_in_both_forms_of_one_name_are_one_class():
    for seed, form in enumerate(("NFC", "NFD")):
        put(f"in/{unicodedata.normalize(form, 'café')}/0.wav", encoded(sound(seed)))
    put("in/tea/0.wav", encoded(sound(5)))
    table = featmill.build("audio", "in", split="none")
    assert (len(table), table.classes) == (3, ["café", "tea"])


def test_splits_in_two_formats_are_one_table():
    put("in/train.csv.gz", gzip.compress(b"x,label\n1.5,a\n"))
    put("in/test.csv", "x,label\n2.5,a\n")
    assert list(featmill.build("csv", "in").column("split")) == ["testing", "training"]
