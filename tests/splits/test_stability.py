"""Splits stay put, through whole builds."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

import featmill
from featmill import FeatmillError
from tests.making import encoded, invoke, put, sound, spoken_digits

ORDER = {"training": 0, "development": 1, "testing": 2}


def splits(table, by="id"):
    return dict(zip(table.column(by).tolist(), table.column("split"), strict=True))


def steps(before, after):
    """How far each row that moved has gone."""
    gaps = [abs(ORDER[before[row]] - ORDER[after[row]]) for row in before.keys() & after.keys()]
    return [gap for gap in gaps if gap]


def sheet(numbers, name="t.csv"):
    return put(
        name, "x,word,label\n" + "".join(f"{n * 3},w{n % 7},{'ab'[n % 2]}\n" for n in numbers)
    )


def test_one_file_more_or_less_in_fsdd_moves_two_at_most(shared):
    zipfile.ZipFile(shared / "fsdd.zip").extractall("in")
    options = {"split": "random", "sample_rate": 8000, "mfcc": 2}
    before = splits(featmill.build("audio-mnist", "in", **options))
    put("in/recordings/0_george_99.wav", encoded(sound(), 8000))
    assert steps(before, splits(featmill.build("audio-mnist", "in", **options))) in (
        [],
        [1],
        [1, 1],
    )
    for name in ("0_george_99", "7_theo_3"):
        Path(f"in/recordings/{name}.wav").unlink()
    assert steps(before, splits(featmill.build("audio-mnist", "in", **options))) in (
        [],
        [1],
        [1, 1],
    )


def test_one_speaker_less_moves_two_at_most():
    corpus = spoken_digits(speakers=30, takes=1, samples=300)
    before = splits(featmill.build("audio-mnist", corpus), "speaker")
    for speaker in ("05", "17", "30"):
        (corpus / speaker).rename("aside")
        assert steps(before, splits(featmill.build("audio-mnist", corpus), "speaker")) in (
            [],
            [1],
            [1, 1],
        )
        Path("aside").rename(corpus / speaker)


def test_renaming_files_and_classes_moves_none(capsys):
    for number in range(46):
        put(f"in/{'ab'[number % 2]}/{number}.wav", encoded(sound(number, 300)))
    before = splits(featmill.build("audio", "in"), "mfcc_1")
    for number, path in enumerate(sorted(Path("in").rglob("*.wav"), reverse=True)):
        shutil.move(path, put(f"in/{path.parent.name.replace('a', 'z')}/new{number}.wav", ""))
    capsys.readouterr()
    assert splits(featmill.build("audio", "in"), "mfcc_1") == before
    assert "Since the last build" not in capsys.readouterr().err


def test_row_put_in_at_the_top_moves_two_at_most_and_the_build_counts_them(capsys):
    before = splits(featmill.build("csv", sheet(range(100))), "x")
    moved = steps(before, splits(featmill.build("csv", sheet([500, *range(100)])), "x"))
    assert moved in ([], [1], [1, 1])
    assert f"1 row added, 0 removed, {len(moved)} moved to another split" in capsys.readouterr().err
    featmill.build("csv", "t.csv")
    assert "Since the last build" not in capsys.readouterr().err


def test_id_column_keeps_a_row_in_place_when_its_cells_change():
    def built(factor):
        lines = "".join(f"p{n},{n * factor},{n % 2}\n" for n in range(60))
        return splits(featmill.build("csv", put("t.csv", "SampleID,x,label\n" + lines)), "sampleid")

    assert built(2) == built(3)


def test_limit_keeps_nearly_the_same_rows_when_one_is_added():
    corpus = spoken_digits(takes=6, samples=300)
    before = set(featmill.build("audio-mnist", corpus, limit=30).column("id"))
    put(corpus / "01/0_01_99.wav", encoded(sound(999)))
    assert len(before - set(featmill.build("audio-mnist", corpus, limit=30).column("id"))) <= 2


def test_kept_split_moves_none_and_may_be_the_output():
    first = featmill.build("csv", sheet(range(100)), seed=5, fractions="80,20", output="t.parquet")
    sheet([*range(200, 250), *range(10, 100)])
    kept = featmill.build("csv", "t.csv", keep_split="t.parquet", output="t.parquet")
    assert steps(splits(first, "x"), splits(kept, "x")) == []
    assert [len(kept.rows(name)) for name in ORDER] == [112, 0, 28]
    data = Path("t.parquet").read_bytes()
    assert "t.parquet" not in json.dumps(kept.info)
    featmill.build("csv", "t.csv", keep_split=kept, output="t.parquet")
    assert Path("t.parquet").read_bytes() == data


def test_kept_split_draws_a_speakers_new_files_with_the_old_and_opens_by_name():
    corpus = spoken_digits(speakers=10)
    first = featmill.build("audio-mnist", corpus, seed=3, output="first.parquet")
    shutil.rmtree(corpus)
    spoken_digits(speakers=15, takes=3, samples=500)
    kept = featmill.build("audio-mnist", corpus, keep_split="first.parquet")
    assert splits(kept, "speaker").items() >= splits(first, "speaker").items()
    assert [len(kept.rows(name)) for name in ORDER] == [54, 18, 18]
    assert not any("more than one split" in caveat for caveat in kept.info["caveats"])
    Path("first.parquet").unlink()
    assert featmill.load("audio-mnist").path == kept.path


def test_kept_split_takes_format_1():
    stored = featmill.load(Path(__file__).parents[1] / "tablefile/format-1.parquet")
    for file in {name.rpartition(":")[0] for name in stored.column("id")}:
        put(f"in/{file}", "size,label\n" + "".join(f"{n},{'ab'[n % 2]}\n" for n in range(4)))
    kept = featmill.build("csv", "in", split="random", keep_split=stored)
    assert splits(kept).items() >= splits(stored).items()


def test_leak_that_is_kept_is_a_caveat_and_another_table_is_refused():
    leaky = featmill.build("audio-mnist", spoken_digits(takes=5), split="random")
    kept = featmill.build("audio-mnist", "corpus", keep_split=leaky)
    assert splits(kept) == splits(leaky)
    assert "In more than one split: 5 of 5 speakers" in kept.info["caveats"][0]
    with pytest.raises(FeatmillError, match="has none of these rows"):
        featmill.build("csv", sheet(range(9)), keep_split=leaky)


def test_diff_counts_what_differs():
    def diff(*tables, status=1):
        done = invoke("diff", *(table.path for table in tables), "--json")
        assert done.exit_code == status
        return json.loads(done.stdout)

    teacher = featmill.build("csv", sheet(range(100)), output="teacher.parquet")
    same = diff(teacher, featmill.build("csv", "t.csv"), status=0)
    assert (same["same"], same["recipe"], same["largest_difference"]) == (True, {}, 0)
    student = featmill.build("csv", sheet([*range(2, 100), 777]), seed=1, scale="minmax")
    found = diff(teacher, student)
    assert found["recipe"] == {"seed": [0, 1], "scale": ["none", "minmax"]}
    assert (found["same"], found["added"], found["removed"]) == (False, 1, 2)
    ours, theirs = teacher.to_pandas()[2:], student.to_pandas()[:-1]
    assert found["moved"] == np.count_nonzero(ours["split"].values != theirs["split"].values) > 0
    assert found["largest_difference"] == np.abs(ours["x"].values - theirs["x"].values).max()
    assert "seed" in repr(featmill.diff(teacher, student))
