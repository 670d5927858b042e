"""What belongs together stays together by default, and what cannot be helped is said."""

import io
import json
import re
import shlex
import struct

import numpy as np
import pytest
from PIL import Image

import featmill
from featmill import FeatmillError, UsageError
from featmill.spelling import in_python
from tests.making import encoded, invoke, put, sound, spoken_digits

SPLITS = ("training", "development", "testing")


def clips(names, folder="in"):
    for seed, name in enumerate(names):
        put(f"{folder}/{name}", encoded(sound(seed, 600)))
    return folder


def by_id(table):
    return dict(zip(table.column("id"), table.column("split"), strict=True))


def is_together(table, field):
    return table.to_pandas().groupby(field)["split"].nunique().max() == 1


def people(title, values, labels=None):
    labels = labels or ["ab"[n % 2] for n in range(len(values))]
    rows = [f"{n * n},{v},{label}" for n, (v, label) in enumerate(zip(values, labels, strict=True))]
    return put("t.csv", "\n".join([f"x,{title},label", *rows]))


@pytest.mark.parametrize("title", ["Actor", "client_id", "SubjectID", "Participant ID", "patient"])
def test_column_named_as_a_speakers_keeps_its_rows_together(title, capsys):
    table = featmill.build("csv", people(title, [n // 6 for n in range(60)]))
    (field,) = table.fields
    assert (table.features, table.info["groups"]) == (["x"], [field])
    assert is_together(table, field)
    assert f"{field} is taken for the speaker" in capsys.readouterr().err
    ignored = featmill.build("csv", "t.csv", speaker="none")
    assert not is_together(ignored, field)
    assert f"of 10 {field} values" in ignored.info["caveats"][0]


@pytest.mark.parametrize("slip", ["#DIV/0!", "inf"])
def test_slip_among_the_folds_is_no_fold(slip):
    table = people("fold", [slip, *[1, 2, 3] * 7])
    with pytest.raises(FeatmillError, match=re.escape(f"holds {slip!r}")):
        featmill.build("csv", table)
    assert len(featmill.build("csv", table, split="random")) == 22


def test_class_folder_is_one_class_however_its_accent_is_stored():
    names = ["train/caf\u00e9/1", "train/tea/2", "test/cafe\u0301/3", "test/tea/4"]
    table = featmill.build("audio", clips(f"{name}.wav" for name in names))
    assert set(table.column("label")) == {"caf\u00e9", "tea"}


def test_speaker_comes_first_is_never_the_label_and_can_be_named():
    clips(f"{n % 2}_{n % 5}_{n % 7}_{n}.wav" for n in range(70))

    def groups(pattern, **options):
        return featmill.build("audio", "in", pattern=pattern, **options).info["groups"]

    assert groups("{label}_{actor}_{speaker}_*") == ["speaker"]
    assert groups("{label}_{actor}_{speaker}_*", label="speaker") == ["actor"]
    assert groups("{label}_{actor}_{who}_*", speaker="WHO") == ["who"]
    with pytest.raises(UsageError, match="is the label"):
        groups("{label}_{actor}_*", speaker="label")


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        (["maths", "art"] * 15, None),
        ([n // 6 for n in range(30)], [f"c{n // 6}" for n in range(30)]),
    ],
    ids=["too few units", "a class out of training"],
)
def test_guess_that_spoils_the_split_stops_and_asks(values, labels):
    with pytest.raises(FeatmillError, match=r"speaker=FIELD.*speaker='none'"):
        featmill.build("csv", people("subject", values, labels))
    assert featmill.build("csv", "t.csv", speaker="none").recipe["split"] == "random"


def test_spellings_of_one_speaker_share_a_unit_and_keep_their_text():
    pairs = [("01", "1"), ("Ann", "ann"), ("jos\u00e9", "jose\u0301")]
    clips(f"{digit}_{name}_0.wav" for pair in pairs for name in pair for digit in (0, 1))
    for seed in range(4):
        table = featmill.build("audio-mnist", "in", seed=seed)
        split_of = dict(zip(table.column("speaker"), table.column("split"), strict=True))
        assert all(split_of[one] == split_of[other] for one, other in pairs)
        assert table.count_units() == 2


FILES = [f"{word}/{who}_nohash_0.wav" for word in ("no", "yes") for who in "abcde"]
LISTED = {name: SPLITS["abcde".index(name.split("/")[1][0]) * 3 // 5] for name in FILES}


@pytest.mark.parametrize(
    ("files", "line", "header"),
    [
        ((None, "validation_list.txt", "testing_list.txt"), "{path}", ""),
        (("train.csv", "val.csv", "test.csv"), "{path},7", "file,size\n"),
        (("meta/Train.tsv", "meta/dev.tsv", "meta/test.tsv"), "7\tsomewhere/{path}", "n\tpath\n"),
        (("train.csv", "val.csv", "test.csv"), "{path},{label}", ""),
    ],
)
def test_lists_of_files_are_the_sources_split(files, line, header):
    clips(FILES)
    for file, split in zip(files, SPLITS, strict=True):
        own = [line.format(path=n, label=n.split("/")[0]) for n in FILES if LISTED[n] == split]
        if file:
            put(f"in/{file}", header + "\r\n".join(own))
    table = featmill.build("audio", "in")
    assert (by_id(table), table.recipe["split"]) == (LISTED, "source")
    assert set(table.column("label")) == {"no", "yes"}


def test_repeated_meta_adds_up_and_its_names_give_the_split():
    clips(f"{n}.wav" for n in range(9))
    put(
        "train.csv",
        "file,label,speaker\n" + "".join(f"{n}.wav,c{n % 2},s{n % 3}\n" for n in range(6)),
    )
    put("test.csv", "file,label,speaker\n" + "".join(f"{n}.wav,c{n % 2},s3\n" for n in range(6, 9)))
    put("who.csv", "speaker,age\n" + "".join(f"s{n},{20 + n}\n" for n in range(4)))
    metas = [word for name in ("train", "test", "who") for word in ("--meta", f"{name}.csv")]
    assert invoke("build", "audio", "in", *metas).exit_code == 0
    table = featmill.load("audio")
    assert list(table.column("split")) == ["training"] * 6 + ["testing"] * 3
    assert list(table.column("age")) == [20, 21, 22, 20, 21, 22, 23, 23, 23]
    put("test.csv", "file,label\n0.wav,other\n")
    assert "0.wav has the label other by test.csv" in invoke("build", "audio", "in", *metas).stderr


@pytest.mark.parametrize(
    ("fold", "testing", "development"), [(None, 1, 2), (3, 3, 10), (10, 10, 1)]
)
def test_fold_field_gives_the_official_split(fold, testing, development):
    clips(f"fold{f}/{label}_{n}.wav" for f in (1, 2, 3, 10) for label in "ab" for n in range(2))
    table = featmill.build("audio", "in", pattern="{fold}/{label}_*", fold=fold)
    folds = {split: set(table.column("fold")[table.rows(split)]) for split in SPLITS}
    assert (folds["testing"], folds["development"]) == ({f"fold{testing}"}, {f"fold{development}"})
    assert (table.recipe["split"], table.recipe["fold"]) == ("official", testing)


def test_same_samples_are_duplicates_in_any_container():
    whole = (sound(0, 3000, 2) * 32767).astype(np.int16)
    wav = encoded(whole, 8000)
    tagged = wav + b"LIST\x04\0\0\0INFO"
    same = {
        "a.wav": wav,
        "b.flac": encoded(whole, 8000, format="FLAC"),
        "c.wav": tagged[:4] + struct.pack("<I", len(tagged) - 8) + tagged[8:],
        "d.wav": encoded(whole / 32768, 8000, "FLOAT"),
        "e.aiff": encoded(whole, 8000, "PCM_24", "AIFF"),
    }
    other = {
        "f.wav": encoded(whole[:, ::-1], 8000),
        "g.wav": encoded(whole / 32768.5, 8000, "FLOAT"),
    }
    for name, data in (same | other).items():
        put(f"in/{name}", data)
    for options in (
        {},
        {"sample_rate": 8000},
        {"featurizer": lambda audio, rate: {"n": len(audio)}},
    ):
        table = featmill.build("audio", "in", split="none", **options)
        assert table.info["duplicates"] == [[0, 1, 2, 3, 4]]
    (problem,) = featmill.validate("audio", "in").problems
    assert problem["reason"] == "duplicate of b.flac, c.wav, d.wav, e.aiff"


def test_same_pixels_are_duplicates_in_any_format_but_not_in_other_colours_or_sizes():
    grey = np.random.default_rng(0).integers(256, size=(8, 6), dtype="u1")
    red, green = Image.new("RGB", (6, 8), (196, 0, 0)), Image.new("RGB", (6, 8), (0, 100, 0))
    assert red.convert("L").tobytes() == green.convert("L").tobytes()
    pictures = {"a.png": Image.fromarray(grey), "b.bmp": Image.fromarray(grey).convert("RGB")}
    pictures |= {"d.png": red, "e.tif": red, "f.png": green, "g.png": red.resize((8, 6))}
    for name, picture in pictures.items():
        picture.save(put(f"in/{name}", ""))
    np.save(array := io.BytesIO(), grey.astype(float))
    put("in/c.npy", array.getvalue())
    table = featmill.build("images", "in", resize="4x4", split="none")
    assert table.info["duplicates"] == [[0, 1, 2], [3, 4]]


@pytest.mark.parametrize(
    ("title", "cell", "is_feature"),
    [
        ("PassengerId", lambda n: n * 7, False),
        ("sample_ID", lambda n: n * 7, False),
        ("USERID", lambda n: n * 7, False),
        ("Sample No", lambda n: n * 7, False),
        ("No", lambda n: n + (n > 9), False),
        ("hour", lambda n: n % 24, True),
        ("fold", lambda n: n / 7, True),
        ("client", lambda n: n / 7, True),
        ("number", lambda n: n + 1, False),
        ("ticket", lambda n: f"PC {n}" if n % 4 == 0 else n * 7, False),
        ("humid", lambda n: n * 7, True),
        ("Body mass index", lambda n: n * 7, True),
        ("dose", lambda n: n + 0.5, True),
    ],
)
def test_ids_are_no_features_unless_named(title, cell, is_feature, capsys):
    put("t.csv", f"{title},x\n" + "".join(f"{cell(n)},{n * n}\n" for n in range(30)))
    name = title.lower().replace(" ", "_")
    features = [name, "x"] if is_feature else ["x"]
    assert featmill.build("csv", "t.csv").features == features
    said = capsys.readouterr().err
    assert f"Features: {', '.join(features)}." in said
    assert "Found no label" in said
    if title != "ticket":
        assert featmill.build("csv", "t.csv", columns=title).features == [name]


@pytest.mark.parametrize(
    ("names", "kept"),
    [
        (
            [
                f"{d}/{d}_{who}_{take}"
                for d in "01"
                for who in ("al", "bo", "cy", "di")
                for take in range(5)
            ],
            4,
        ),
        (
            [
                f"{g}/{g}.{song:05d}_{piece}"
                for g in ("pop", "jazz")
                for song in range(5)
                for piece in range(4)
            ],
            5,
        ),
        ([f"{'ab'[n % 2]}/x{n}{how}" for n in range(12) for how in ("", "_fast", "_noisy")], 12),
        ([f"{'ab'[n % 2]}/{how}{n}" for n in range(12) for how in ("", "aug_", "flip_")], 12),
    ],
    ids=["a voice", "a song in pieces", "augmented copies", "with a prefix"],
)
def test_part_of_the_names_that_recurs_gets_a_pattern_that_works(names, kept):
    table = featmill.build("audio", clips(f"{name}.wav" for name in names))
    (caveat,) = [each for each in table.info["caveats"] if "--pattern" in each]
    assert caveat in featmill.build("audio", "in", keep_split=table).info["caveats"]
    (pattern,) = shlex.split(caveat.partition("--pattern")[2])
    mended = featmill.build("audio", "in", pattern=pattern)
    assert mended.column("label").tolist() == table.column("label").tolist()
    assert len(set(mended.column("speaker"))) in (kept, 2 * kept)
    assert is_together(mended, "speaker")


def test_number_that_each_class_has_once_gets_a_pattern_if_its_files_sound_alike():
    for voice in range(12):
        for place, word in enumerate(["yes", "no", "stop"]):
            samples = sound(voice, 1600) + sound(100 + 3 * voice + place, 1600) / 50
            put(f"in/{word}/{voice:02d}_nohash_0.wav", encoded(samples))
    (caveat,) = featmill.build("audio", "in").info["caveats"]
    assert caveat.endswith("--pattern '{label}/{speaker}_*'")


def test_counter_in_the_names_gets_no_pattern(capsys):
    table = featmill.build("audio", clips(f"{c}/{c}_{n:03d}.wav" for c in "abc" for n in range(20)))
    assert table.info["caveats"] == []
    assert "The speakers are not known" in capsys.readouterr().err


CAVEATS = {
    "In more than one split: 5 of 5 speakers": lambda: featmill.build(
        "audio-mnist", spoken_digits(takes=5), split="random"
    ),
    "only 1 speaker": lambda: featmill.build("audio-mnist", spoken_digits()),
    "features equal to a training row's": lambda: featmill.build(
        "csv",
        put("t.csv", "x,note,label\n" + "".join(f"{n % 4},w{n},{n % 2}\n" for n in range(40))),
    ),
    "Duplicates: 1 set": lambda: featmill.build(
        "csv", put("t.csv", "x,split,label\n1,train,a\n2,train,b\n3,train,b\n1,test,a\n")
    ),
    "no training row has the class: c": lambda: featmill.build(
        "csv", put("t.csv", "x,split,label\n1,train,a\n2,train,b\n3,train,b\n4,test,c\n")
    ),
}


@pytest.mark.parametrize("words", CAVEATS)
def test_caveat_is_in_the_table_and_beside_every_score(words):
    table = CAVEATS[words]()
    (caveat,) = [each for each in table.info["caveats"] if words in each]
    cv = {} if len(table.rows("development")) else {"cv": 2}
    for report in (featmill.knn(table, k=1, **cv), featmill.nb(table), featmill.describe(table)):
        assert caveat in report.to_dict()["notes"]
        assert f"Caveat: {in_python(caveat)}" in repr(report)
    featmill.pca(table, components=1, output="out")
    assert caveat in featmill.kmeans("out/reduced.parquet", k=1).notes


def test_clean_split_has_no_caveat():
    assert featmill.build("audio-mnist", spoken_digits(speakers=15)).info["caveats"] == []


def test_build_reports_its_features_and_caveats_from_a_receipt_too():
    arguments = "build", "audio-mnist", spoken_digits(), "--split", "random", "--mfcc", "13"
    for _ in range(3):
        report = json.loads(invoke(*arguments, "--json").stdout)
        assert report["features"] == 13
        assert report["caveats"] == featmill.load("audio-mnist").info["caveats"] != []
