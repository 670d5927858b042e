"""--events."""

import os
import re

import numpy as np
import pytest

import featmill
from featmill import FeatmillError, UsageError
from tests.making import built_bytes, encoded, fresh_bytes, invoke, put, report, settle, sound

RATE = 8000
SPANS = [("a", 0.5, 1.25, "dog"), ("a", 0, 0.75, "a cat"), ("b", 1, 3, "dog")]
TABLE = "file,start,end,label\n" + "".join("{}.wav,{},{},{}\n".format(*span) for span in SPANS)


@pytest.fixture(autouse=True)
def recordings(isolated):
    for seed, name in enumerate("abc"):
        put(f"in/{name}.wav", encoded(sound(seed, 3 * RATE), RATE))


def rows(events, **options):
    table = featmill.build("audio", "in", events=events, split="none", **options)
    return table.to_pandas()[["file", "start", "end", "label"]].to_numpy().tolist()


EXPECTED = [[f"{name}.wav", *rest] for name, *rest in sorted(SPANS)]


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        TABLE.partition("\n")[2],
        TABLE.replace(".wav", "").replace("file,start,end", "Clip,Begin Time (s),End Time (s)"),
        re.sub(r"(\d)\.(\d)", r"\1,\2", TABLE.replace(",", ";")),
        TABLE.replace(",", "\t").replace("start\tend\tlabel", "onset\toffset\tevent_label"),
        TABLE.replace(",1,3,", ",0:01,00:00:03.0,")
        .replace("\na.wav", "\nC:\\data\\A.WAV")
        .replace("\nb.", "\nC:\\data\\b."),
    ],
    ids=range(6),
)
def test_table_of_events_is_read_as_people_write_it(text):
    assert rows(put("events.csv", text)) == EXPECTED


@pytest.mark.parametrize("folder", ["in", "labels"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_audacitys_labels_are_read_with_frequencies_and_decimal_commas(folder, encoding):
    text = "0,500000\t1,250000\tdog\r\n\\\t100,0\t900,0\r\n0,000000\t0,750000\ta cat\r\n\r\n"
    put(f"{folder}/a.txt", text.encode(encoding))
    put(f"{folder}/b.wav.txt", "1.000000\t3.000000\tdog")
    put(f"{folder}/README.txt", "Labelled in the spring.")
    assert rows(folder) == EXPECTED
    assert rows(f"{folder}/a.txt") == EXPECTED[:2]


def test_events_row_equals_that_of_the_same_samples_as_a_file():
    for number, (name, start, end, _) in enumerate(sorted(SPANS)):
        samples = sound("ab".index(name), 3 * RATE)[int(start * RATE) : int(end * RATE)]
        put(f"cut/{number}.wav", encoded(samples, RATE))
    options = {"logmel": 9, "pool": "none", "split": "none"}
    events = featmill.build("audio", "in", events=put("events.csv", TABLE), **options)
    files = featmill.build("audio", "cut", **options)
    assert [each.tolist() for each in events.frames()] == [each.tolist() for each in files.frames()]


def test_windows_lie_within_each_span():
    assert rows(put("events.csv", TABLE), window=1) == [
        *EXPECTED[:2],
        ["b.wav", 1, 2, "dog"],
        ["b.wav", 2, 3, "dog"],
    ]


def test_recording_without_events_is_left_out_and_named():
    done = invoke("build", "audio", "in", "--events", put("e.csv", TABLE), "--split", "none")
    assert "Left out 1 recording (no events): c.wav" in done.stderr


@pytest.mark.parametrize("pool", ["mean", "none"])
def test_edits_recompute_one_recording_or_none(pool):
    def computed(a):
        put("labels/a.txt", a)
        settle()
        found = report("audio", "in", **options)
        assert built_bytes("audio", "in", **options) == fresh_bytes("audio", "in", **options)
        return found["computed"]

    options = {"events": "labels", "split": "none", "pool": pool}
    put("labels/b.txt", "0\t1\tdog\n1\t3\tcat")
    assert computed("0\t1\tdog\n1\t2.5\tcat") == 2
    assert computed("0\t1\tbird\n1\t2.5\tcat") == 0
    assert computed("1\t2.5\tcat\n0\t1\tbird") == 0
    assert computed("1\t2.6\tcat\n0\t1\tbird") == 1
    put("labels/c.txt", "0\t1\tdog")
    assert list(featmill.load("audio").column("label")) == ["bird", "cat", "dog", "cat", "dog"]
    os.remove("labels/c.txt")
    assert len(featmill.load("audio")) == 4


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("a.wav,2.5,3.5,x", "2.5 to 3.5 s is outside a.wav, of 3 s"),
        ("c.wav,7,8,x", "7 to 8 s is outside c.wav, of 3 s"),
        ("a.wav,-1,1,x", "it starts at -1 s, before"),
        ("a.wav,2,1,x", "it starts at 2 s and ends before that"),
        ("a.wav,2,2,x", "it starts at 2 s and has no length"),
        ("z.wav,0,1,x", "z.wav names no recording"),
        ("a.wav,soon,1,x", "its start, 'soon', is not a time"),
        ("a.wav,1,,x", "it has no end"),
    ],
)
@pytest.mark.parametrize("window", [None, 0.75])
def test_bad_span_is_reported_with_file_and_line_and_can_be_skipped(line, cause, window):
    put("events.csv", TABLE + line)
    with pytest.raises(FeatmillError, match=re.escape(f"events.csv, line 5: {cause}")):
        rows("events.csv", window=window)
    assert rows("events.csv", window=window, skip_bad=True) == rows(
        put("e.csv", TABLE), window=window
    )
    problems = featmill.validate("audio", "in", events="events.csv").problems
    assert [problem["id"] for problem in problems] == ["events.csv, line 5"]


def test_label_file_that_names_no_recording_is_reported():
    put("labels/a.txt", "0\t1\tdog")
    put("labels/z.txt", "\n0\t1\tdog")
    with pytest.raises(FeatmillError, match=r"z\.txt, line 2: z names no recording"):
        rows("labels")


def test_events_of_an_excluded_recording_are_no_fault():
    assert rows(put("events.csv", TABLE), exclude="b.wav") == EXPECTED[:2]


def test_other_columns_are_fields_and_a_speaker_among_them_stays_together():
    lines = ["file,start,end,kind,speaker"]
    for number in range(12):
        put(f"many/{number}.wav", encoded(sound(number), RATE))
        lines += [f"{number},0,0.2,x,s{number // 2}", f"{number},0.2,0.4,y,s{number // 2}"]
    table = featmill.build("audio", "many", events=put("e.csv", "\n".join(lines)), label="kind")
    assert table.classes == ["x", "y"]
    assert table.to_pandas().groupby("speaker").split.nunique().tolist() == [1] * 6
    assert np.array_equal(table.featurize((sound(0)[:1600], RATE)).round(0).shape, (1, 40))
    with pytest.raises(UsageError, match="one label for each recording"):
        featmill.knn(table, vote="file")


def test_exact_names_of_columns_come_before_their_synonyms():
    events = put("e.csv", "file,start,offset,end,label\na,1,2.5,2,x\nb,,,,\n")
    assert rows(events) == [["a.wav", 1, 2, "x"]]


def test_events_without_a_label_column_say_so():
    put("e.csv", TABLE.replace("label", "species"))
    said = invoke("build", "audio", "in", "--events", "e.csv", "--split", "none").stderr
    assert "--label can name one of their columns: species" in said


def test_split_that_would_divide_a_recording_is_refused():
    put("e.csv", "file,start,end,label,split\na,0,1,x,train\na,1,2,y,test\n")
    with pytest.raises(FeatmillError, match=r"line 2 and e\.csv, line 3 .* drop='split'"):
        featmill.build("audio", "in", events="e.csv")
    assert len(rows("e.csv", drop="split")) == 2


def test_label_file_beside_a_recording_is_that_ones():
    for seed, folder in enumerate("xy"):
        put(f"two/{folder}/0.wav", encoded(sound(seed), RATE))
    table = featmill.build("audio", "two", events=put("two/y/0.txt", "0\t0.1\tdog"), split="none")
    assert list(table.column("file")) == ["y/0.wav"]
