"""The way on that a message gives leads to the right table."""

import re
import shlex
from typing import NamedTuple

import pandas as pd
import pytest

import featmill
from tests.formats.workbooks import xlsx
from tests.making import encoded, invoke, put, sound


class Case(NamedTuple):
    files: dict
    build: str
    says: str
    right: dict  # columns of the table
    choice: int = 0  # which of the options in the message is taken
    value: str = ""  # for an option whose value only users know
    mended: dict | None = None  # the files once the advice is followed, if it is no option


def one(content, says, right, options="", **more):
    return Case({"t.csv": content}, f"csv t.csv {options}", says, right, **more)


def meta(content, says, options="", **more):
    files = CLIPS | {"m.csv": content}
    return Case(files, f"audio d --meta m.csv {options}", says, {"label": ["a", "b"]}, **more)


CLIPS = {f"d/c{number}.wav": encoded(sound(number)) for number in range(2)}
TWO_SHEETS = xlsx(May=[["file", "label"], ["c0", "a"], ["c1", "b"]], June=[["x"], [1], [2]])
JAPANESE = "file,x,label\nc0,1,猫。\nc1,2,犬、\n".encode("shift_jis")
YEARS = "2019,2020,2021\n5,9,1\n7,4,2"
CASES = {
    "gap": one("x,y\n1,1\n,2\n5,3", "is missing", {"x": [1, 3, 5]}),
    "gap in text": one("t,y\na,1\n,2", "is missing", {"t_a": [1, 0]}, "--columns t"),
    "word among numbers": one("x,y\n1,1\nsee,2\n5,3", "not a number", {"x": [1, 5]}),
    "no label": one("x,label\n1,a\n2,\n3,b", "not a label", {"x": [1, 3]}),
    "ragged": one("x,y\n1,1\n2\n5,3", "the row has 1 cell", {"x": [1, 5]}),
    "header": one(YEARS, "header or data", {"2019": [5, 7]}),
    "no header": one(YEARS, "header or data", {"column_1": [2019, 5, 7]}, choice=1),
    "one column": one("x\n1,5\n2,25", "or a title", {"x": [1.5, 2.25]}),
    "title": one("x\n1,5\n2,25", "or a title", {"column_2": [5, 25]}, choice=1),
    "thousands": one('x,y\n"1,200",1\n9,2', "ambiguous", {"x": [1200, 9]}),
    "decimal comma": one('x,y\n"1,200",1\n9,2', "ambiguous", {"x": [1.2, 9]}, choice=1),
    "decimal point": one("x;y\n1.200;1\n9;2", "ambiguous", {"x": [1.2, 9]}),
    "points for thousands": one("x;y\n1.200;1\n9;2", "ambiguous", {"x": [1200, 9]}, choice=1),
    "ambiguous label": one("x;label\n1;1.200\n2;9", "ambiguous", {"label": [1200, 9]}, choice=1),
    "utf-16-le": one("x,y\n1,é\n2,b".encode("utf-16-le"), "UTF-16", {"y": ["é", "b"]}),
    "utf-16-be": one("x,y\n1,é\n2,b".encode("utf-16-be"), "UTF-16", {"y": ["é", "b"]}),
    "encoding": one(JAPANESE, "its --encoding", {"label": ["猫。", "犬、"]}, value="shift_jis"),
    "sheets": one(TWO_SHEETS, r"2 sheets \(May, June\)", {"x": [1, 2]}, value="june"),
    "only text": one(
        "name,hue,label\nk,red,a\nl,red,b\nm,tan,a\nn,tan,b",
        "--columns hue.",
        {"hue_red": [1, 1, 0, 0]},
    ),
    "units": one(
        "w,label\n1 kg,a\n2 kg,b",
        "move the unit",
        {"w_kg": [1, 2]},
        mended={"t.csv": "w kg,label\n1,a\n2,b"},
    ),
    "two labels": one("x,label,label\n5,0,1\n7,1,1", "2 columns are named", {"label": [0, 1]}),
    "empty column": one(
        "x,y,z\n,1,2\n,2,3",
        "Leave it out",
        {"x": [1, 2]},
        "--columns x,y",
        mended={"t.csv": "x,y,z\n1,1,2\n2,2,3"},
    ),
    "competition": Case(
        {"k/train.csv": "x,won\n5,0\n7,1", "k/test.csv": "x\n9"},
        "csv k",
        "has no column won",
        {"x": [5, 7], "label": [0, 1]},
    ),
    "one column of txt": Case(
        {"k/training.txt": "5\n7"}, "txt k", "one column only", {"feature_0": [5, 7]}
    ),
    "other songs": Case(
        {"s.csv": "title,bpm\nA,90\nB,90"},
        "spotify s.csv --scale none",
        "no column",
        {"bpm": [90, 90]},
        value="bpm",
    ),
    "wrong join": meta("file,label\nc0,a\nc1,b", "No value of label", "--join label"),
    "two joins": meta("one,two,label\nc0,c1,a\nc1,c0,b", "all name files"),
    "no join": meta("n,label\n0,a\n1,b", "Add a column", value="c{n}.wav"),
    "meta encoding": meta("file,label\nc0,a\nc1,b".encode("utf-16-le"), "UTF-16"),
    "meta without a header": meta(
        "c0,a\nc1,b", "has no header", mended={"m.csv": "file,label\nc0,a\nc1,b"}
    ),
    "meta that begins with an absent file": meta(
        "c7.wav,a\nc1.wav,b", "has no header", mended={"m.csv": "file,label\nc0,a\nc1,b"}
    ),
    "meta sheets": meta(
        TWO_SHEETS, "save one on its own", mended={"m.csv": "file,label\nc0,a\nc1,b"}
    ),
    "list in another encoding": Case(
        CLIPS | {"d/test.csv": JAPANESE},
        "audio d --pattern c{label}.wav",
        "save it as UTF-8",
        {"x": [1, 2]},
        mended={"d/test.csv": JAPANESE.decode("shift_jis")},
    ),
}


def options_in(message):
    """Each with its value, unless that is a placeholder or the sentence goes on."""
    found = re.findall(r"(--[a-z-]+)(?: (?!or\b|[A-Z]+\b)('[^']*'|[\w,-]*\w))?", message)
    return [[option, *shlex.split(value)] for option, value in found]


@pytest.mark.parametrize("name", CASES)
def test_following_the_advice_gives_the_right_table(name):
    case = CASES[name]
    for path, content in case.files.items():
        put(path, content)
    words = ["build", *case.build.split(), "--split", "none"]
    refused = invoke(*words)
    assert refused.exit_code
    assert re.search(case.says, refused.stderr)
    message = re.sub(r"^Error: --\w+", "", refused.stderr[refused.stderr.index("Error") :])
    if case.mended:
        assert not options_in(message)
        for path, content in case.mended.items():
            put(path, content)
    else:
        option, *value = options_in(message)[case.choice]
        if option in words:
            del words[words.index(option) : words.index(option) + 2]
        words += [option, *value, *filter(None, [case.value])]
    done = invoke(*words)
    assert not done.exit_code, done.stderr
    table = featmill.load(done.stdout.strip())
    assert {name: table.column(name).tolist() for name in case.right} == case.right


@pytest.mark.parametrize("name", ["my edits.parquet", "edits.csv"])
def test_refusal_to_open_an_edited_table_gives_the_command_that_takes_it_back(name):
    old = featmill.build("blobs", samples=30)
    frame = pd.read_parquet(old.path)
    frame.to_csv(name, index=False) if name.endswith("csv") else frame.to_parquet(name)
    command = re.search(r"`featmill (build csv .*)`", invoke("describe", name).stderr)[1]
    new = featmill.load(invoke(*shlex.split(command)).stdout.strip()).to_pandas()
    pd.testing.assert_frame_equal(new.drop(columns=["id", "source_id"]), frame.drop(columns="id"))
