"""Parquet, workbooks, ARFF and compressed files give the table that a clean CSV gives."""

import bz2
import gzip
import io
import lzma
from contextlib import suppress
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings

import featmill
from featmill import BadFile, FeatmillError, limits
from featmill.formats.tables.delimited import read_sheet
from tests.formats.test_fuzz import damaged
from tests.formats.workbooks import ods, xlsx, zipped
from tests.making import encoded, put, sound

HEADER = ["Who", "day", "seen at", "ok", "weight", "count", "label"]
ROWS = [
    ["Zoë, jr", datetime(2021, 3, 1), datetime(2021, 3, 1, 6), True, 0.1 + 0.2, 3, "007"],
    [None, datetime(2021, 3, 2), datetime(2021, 3, 2), False, 1.234, 10**12, "7"],
    ["it's", datetime(2021, 3, 3), None, True, None, -5, "007"],
    ["NA", datetime(2021, 3, 4), datetime(2021, 3, 4, 18), False, 1e-9, 0, "7"],
]
FRAME = pd.DataFrame(ROWS, columns=HEADER)
CSV = FRAME.to_csv(index=False).encode()
ARFF = r"""% Weights, in kg
@RELATION 'a trial'
@attribute Who string
@attribute day date yyyy-MM-dd
@attribute 'seen at' date "yyyy-MM-dd HH:mm:ss"
@attribute ok {True, False}
@attribute weight REAL
@attribute count integer

@attribute label{007,7}
@DATA
'Zoë, jr',2021-03-01,"2021-03-01 06:00:00",True,0.30000000000000004,3,007
?, 2021-03-02, '2021-03-02 00:00:00', False, 1.234, 1000000000000, 7 % heavy
% sparse
{0 'it\'s', 1 2021-03-03, 2 ?, 4 ?, 5 -5}
{0 NA, 1 2021-03-04, 2 '2021-03-04 18:00:00', 3 False, 4 1e-9, 6 7}
"""
SAVED = {
    "t.csv.gz": gzip.compress(CSV),
    "t.csv.bz2": bz2.compress(CSV),
    "t.csv.xz": lzma.compress(CSV),
    "t.csv.zst": pa.compress(CSV, "zstd", asbytes=True),
    "t.parquet": FRAME.to_parquet(),
    "categories.parquet": FRAME.astype({"label": "category", "count": "Int64"}).to_parquet(),
    "shuffled index.parquet": FRAME.set_axis([7, 2, 9, 4]).to_parquet(),
    "named index.parquet": FRAME.set_index("Who").to_parquet(),
    "t.xlsx": xlsx(a=[HEADER, *ROWS]),
    "titled.xlsx": xlsx(a=[[], [None, "Trial"], [], *([None, *row] for row in [HEADER, *ROWS])]),
    "footed.xlsx": xlsx(a=[["Trial", *[None] * 8, "May"], HEADER, *ROWS[:2], [], *ROWS[2:], [" "]]),
    "notes.xlsx": xlsx(["old"], notes=[["Read"], ["me"]], old=[[1, 2]], a=[HEADER, *ROWS], b=[]),
    "t.ods": ods([HEADER, *ROWS]),
    "t.arff": ARFF,
    "t.arff.gz": gzip.compress(ARFF.encode("utf-16")),
    "misnamed.csv": FRAME.to_parquet(),
}


def frame(name, content, **options):
    put(f"{name}.d/{name}", content)
    table = featmill.build("csv", f"{name}.d", impute="median", split="none", **options)
    return table.to_pandas().drop(columns="id")


def parquet(**columns):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file, store_schema=False)
    return file.getvalue()


@pytest.mark.parametrize("name", SAVED)
def test_each_format_gives_the_table_of_a_clean_csv(name):
    clean = frame("clean.csv", CSV)
    assert clean["weight"][0] == 0.1 + 0.2
    assert clean["label"].tolist() == ["007", "7"] * 2
    pd.testing.assert_frame_equal(frame(name, SAVED[name]), clean, check_exact=True)


def test_other_types_of_parquet_are_spelt_as_pandas_writes_them():
    moments = pd.to_datetime(["2021-03-01 06:00:00.250", "2021-03-02 00:00:00.000"])
    data = pd.DataFrame(
        {
            "fine": moments,
            "utc": moments.floor("s").tz_localize("UTC"),
            "local": moments.floor("s").tz_localize("Europe/Paris"),
            "date": moments.date,
            "month": moments.to_period("M"),
            "took": moments - moments[0],
            "x": np.float32([0.1, 2.7]),
            "big": [2**63 - 1, 2**63 - 2],
            "nothing": [None, None],
        }
    ).rename_axis("row")
    expected = frame("t.csv", data.to_csv(), columns="x")
    pd.testing.assert_frame_equal(frame("t.parquet", data.to_parquet(), columns="x"), expected)


@pytest.mark.parametrize("name", ["m.parquet", "m.xlsx", "m.csv.gz"])
def test_meta_may_have_any_format(name):
    rows = [[f"{n}.wav", "ab"[n % 2]] for n in range(4)]
    for number, (file, _) in enumerate(rows):
        put(f"d/{file}", encoded(sound(number)))
    meta = pd.DataFrame(rows, columns=["file", "label"])
    content = {
        "m.parquet": meta.to_parquet(),
        "m.xlsx": xlsx(a=[["file", "label"], *rows]),
        "m.csv.gz": gzip.compress(meta.to_csv().encode()),
    }
    table = featmill.build("audio", "d", meta=put(name, content[name]), split="none")
    assert table.column("label").tolist() == list("abab")


def test_stored_numbers_keep_their_point_beside_text_with_decimal_commas():
    rows = [["a", "b", "c", "d"], [1.234, "1,5", "3.058", 1.125], [2.345, "2,25", "12", "2,5"]]
    assert frame("t.xlsx", xlsx(a=rows)).iloc[0, 1:].tolist() == [1.234, 1.5, 3058, 1.125]
    data = parquet(a=[1.234, 2.345], b=["1,500", "2"])
    assert frame("t.parquet", data, decimal="comma").iloc[0, 1:].tolist() == [1.234, 1.5]


def test_cell_merged_down_a_column_holds_for_each_row():
    rows = [["Trial"], [], ["site", "x"], ["north", 1], [None, 2], ["south", 4]]
    table = frame("t.xlsx", xlsx(merged=["A1:B2", "A4:A5"], a=rows))
    assert table["site"].tolist() == ["north", "north", "south"]


def test_nested_columns_are_left_out_by_name(capsys):
    data = parquet(x=[1.5, 2], v=[[1], [2]], raw=[b"\xff", b""], word=[b"a", b"b"])
    assert list(frame("t.parquet", data)) == ["split", "word", "x"]
    assert "left out v, raw: lists, records and bytes" in capsys.readouterr().err
    with pytest.raises(FeatmillError, match=r"no field 'v'.* left out v"):
        frame("t.parquet", data, columns="v")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (parquet(x=["1", "2", "oops"]), "row 3, column x: 'oops' is not a number"),
        (
            xlsx(a=[[], ["Title"], ["x", "y"], [1, 2], [3, "oops"], [4, 5]]),
            "row 5, column y: 'oops'",
        ),
        (xlsx(a=[["x", "y"]]), "a header but no rows"),
        (xlsx(a=[]), "it has no rows"),
        (xlsx(a=[["x"], [b'<c r="A2"><f>1+1</f><v></v></c>']]), "cell A2 has a formula"),
        (xlsx(a=[[1, b'<c r="XFD1048576"><v>1</v></c>']]), "limit .* XFD1048576"),
        (SAVED["t.xlsx"][:-40], "cut short"),
        (SAVED["t.parquet"][:-40], "Parquet table that is cut short"),
        (FRAME[:0].to_parquet(), "no rows"),
        (parquet(v=[[1]]), "it has only v"),
        (
            parquet(id=["a.wav"], split=["training"], take=[1], v=[[1.5]]),
            "with the column v: lists",
        ),
        *(
            (SAVED[f"t.csv.{kind}"][:-9], "file that is cut short")
            for kind in ("gz", "bz2", "xz", "zst")
        ),
        (zipped({"a.csv": "1"}), "a zip archive; unpack it"),
        (zipped({"[Content_Types].xml": "", "word/document.xml": ""}), "an Office document"),
        (ARFF.replace("% sparse", "x,y"), "line 14, column 3: the row has 2 cells"),
        (ARFF.replace("% sparse", "x,'y"), "line 14, column 2: a quotation mark"),
        (ARFF.replace("% sparse", "{9 1}"), "line 14: not pairs"),
        (ARFF.replace(",3,007", ",3,007,{2}"), "line 12: the row has a weight"),
        (ARFF.replace("REAL", "relational"), "line 7: weight holds a table"),
        (ARFF.partition("@DATA")[0], "without @attribute lines and then @data"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 60 else "",
)
def test_fault_is_named_with_its_place(content, message):
    with pytest.raises(FeatmillError, match=message):
        frame("t.csv", content)


@pytest.mark.parametrize(
    "content",
    [
        gzip.compress(b"1,2\n" * 300_000),
        parquet(x=np.zeros(200_000)),
        parquet(x=pa.DictionaryArray.from_arrays([0] * 1000, ["long" * 1000])),
        xlsx(a=[["long" * 300_000]]),
        b"@relation r\n" + b"@attribute a real\n" * 500 + b"@data\n" + b"{}\n" * 500,
    ],
    ids=["gzip", "parquet rows", "parquet text", "workbook", "sparse arff"],
)
def test_expansion_is_limited(content, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 1 << 20)
    with pytest.raises(BadFile, match="past the limit"):
        read_sheet(content)


@settings(max_examples=1500)
@given(damaged([each.encode() if isinstance(each, str) else each for each in SAVED.values()]))
def test_damaged_file_gives_a_sheet_or_our_own_error(data):
    with suppress(BadFile):
        sheet = read_sheet(data)
        assert {len(column.to_pylist()) for column in sheet.columns} == {len(sheet.lines)}
