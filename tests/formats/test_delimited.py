import csv
import io
from unicodedata import normalize

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import featmill
from featmill.arrow import from_list
from featmill.formats.tables.delimited import read_sheet
from featmill.formats.tables.numbers import numbers_in
from tests.making import put

HEADER = ["title", "unit price", "count", "label"]
ROWS = [
    ["NA", "1.5", "3", "a"],
    ["1989", "20.25", "4", "b"],
    ["Déjà vu, encore", "-3", "5", "a"],
    ['She said "no"', "1234.5", "6", "b"],
]


def text(rows=None, separator=",", ending="\n"):
    out = io.StringIO()
    csv.writer(out, delimiter=separator, lineterminator=ending).writerows(rows or [HEADER, *ROWS])
    return out.getvalue()


def frame(content, **options):
    return featmill.build("csv", put("t.csv", content), split="none", **options).to_pandas()


def each_line(change):
    return "".join(change(line) + "\n" for line in text().splitlines())


COMMAS = [HEADER, *([row[0], row[1].replace(".", ","), *row[2:]] for row in ROWS)]
SAVED = {
    "windows-1252": text().encode("cp1252"),
    "utf-16": text().encode("utf-16"),
    "byte-order mark": text().encode("utf-8-sig"),
    "crlf": text(ending="\r\n"),
    "cr": text(ending="\r"),
    "no last newline": text().rstrip(),
    "semicolons": text(separator=";"),
    "decimal commas": text(COMMAS, ";"),
    "quoted decimal commas": text(COMMAS),
    "thousands": text().replace("1234.5", '"1,234.5"'),
    "thousands with decimal commas": text(COMMAS, ";").replace("1234,5", "1.234,5"),
    "declared separator": "sep=;\n" + text(separator=";"),
    "tabs": text(separator="\t"),
    "trailing separators": each_line(lambda line: line + ",,"),
    "some trailing separators": each_line(lambda line: line + "," * line.endswith("a")),
    "blank lines": "\n" + each_line(lambda line: line + "\n \n,,,"),
    "title": "Prices\nExported 2020, by hand\n\n" + text(),
    "padded title": "Prices,,,\n,,,\n" + text(),
    "two header rows": "Song,,Figures,\n" + text(),
    "totals": text() + "Total,1253.25,18,\n",
    "header case and spaces": text([[f" {name.upper()} " for name in HEADER], *ROWS]),
    "spaces after commas": each_line(lambda line: ", ".join(line.rsplit(",", 3))),
    "index": text([["", *HEADER], *([n, *row] for n, row in enumerate(ROWS))]),
    "decomposed accents": normalize("NFD", text()),
    "comments": "# Made by hand, in 2020, at home, for fun\n#\n" * 40 + text(),
    "commented header": "# Prices\n# " + text(),
    "title wider than the table": "Prices, May, 2020, shop, till, 3\n" + text(),
    "row names without a title": '"'
    + text(separator="\t")
    .replace("\t", '"\t', 1)
    .replace("\nNA", '\n"4"\tNA')
    .replace("\n1989", '\n"7"\t1989')
    .replace("\nD", '\n"8"\tD')
    .replace('\n"She', '\n"9"\t"She'),
    "index of joined frames": text([["", *HEADER], *([n % 2, *row] for n, row in enumerate(ROWS))]),
    "index saved three times": text(
        [
            ["", "Unnamed: 0.1", "Unnamed: 0", *HEADER],
            *([n, n, n, *row] for n, row in enumerate(ROWS)),
        ]
    ),
    "a column twice": text([[*row, row[-1]] for row in [HEADER, *ROWS]]),
    "index saved twice": text(
        [["Unnamed: 0", *HEADER], *([n, *row] for n, row in enumerate(ROWS))]
    ),
}


@pytest.mark.parametrize("form", SAVED)
def test_file_as_people_save_it_gives_the_clean_table(form):
    clean = frame(text())
    assert clean["title"].tolist() == [row[0] for row in ROWS]
    assert clean["unit_price"].tolist() == [1.5, 20.25, -3, 1234.5]
    pd.testing.assert_frame_equal(frame(SAVED[form]), clean)


def test_assumed_encoding_is_said_and_can_be_overridden(capsys):
    frame(SAVED["windows-1252"])
    assert "read as cp1252" in capsys.readouterr().err
    polish = text().replace("Déjà", "Łódź").encode("cp1250")
    assert frame(polish, encoding="cp1250")["title"][2] == "Łódź vu, encore"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b,c\n1,2,3\n\n4,5\n6,7,8\n", "t.csv: line 4, column 3: the row has 2 cells"),
        ("a,b,c\n1,2,3\n4,5,6,7\n6,7,8\n", "line 3, column 4: the row has 4 cells"),
        ("1,2\n4,5,6\n6,7,8\n", "line 1, column 3"),
        ("a,b\n1,2,3\n4,5,6\n", "line 1: the header has 2 names"),
        ("Title\na,b\n1,2\n\n3,\n", r"line 5, column 2 \(b\): the empty cell"),
        ("a,b\n1,2\n3,4x\n5,6\n", r"line 3, column 2 \(b\): '4x' is not a number"),
        ("a,b\n1,2\n3,inf\n5,6\n", "'inf' is not a number"),
        ("a,b\n1,2\n3,NaN\n5,6\n", "'NaN' is missing"),
        ('t,b\n"two\nlines",2\nx,?\n', "line 4, column 2"),
        ('a,t\n1,x\n2,"open\n3,y\n4,z\n', "line 3: a quotation mark is not closed"),
        ('a,b\n"1,234",1\n"2,500",2\n7,3\n8,4\n', "'1,234' is ambiguous"),
        ('a,b\n"1,234",1\n"2,500",2\n', "'1,234' is ambiguous"),
        ("country,2019,2020\nx,5,9\ny,7,4\n", "header='yes'"),
        ("a,b,label\n1,2,x\n3,4,\n", "line 3, column 3 .* not a label"),
        ("a,b\n", "no rows"),
        ("", "empty file"),
        (b"PK\x03\x04abc", "cut short"),
        (b"%PDF-1.7\n%\xe2\xe3\xcf\xd3\n", "not a table but a PDF"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not a table but a picture"),
        (bytes(range(256)), "not a table in any format"),
        ("a,b\n1,2\n3,x\0y\n", "line 3: it has a zero byte"),
        ("a;b\n1.200;1\n901;2\n", "'1.200' is ambiguous"),
        ("a\tb\n1.200\t1\n901\t2\n", "'1.200' is ambiguous"),
        ("a,b\n$1,1\n€2,2\n$3,3\n", "line 3, .* '€2' is not in the unit"),
        ("a,b\n10%,1\n0.2,2\n30%,3\n", "line 3, .* '0.2' is not in the unit"),
        ("id,x\n1,2.5,a\n2,3.5,b\n3,4.5,a\n", "line 1: the header has 2 names"),
    ],
)
def test_fault_is_named_with_its_place(content, message):
    with pytest.raises(featmill.FeatmillError, match=message):
        frame(content)


def test_skip_bad_leaves_out_bad_rows_and_records_them():
    table = featmill.build(
        "csv", put("t.csv", "a,b\n1,2\n3\n4,x\n5,6\n7,8"), split="none", skip_bad=True
    )
    assert table.xy()[0].tolist() == [[1, 2], [5, 6], [7, 8]]
    assert len(table.info["skipped"]) == 2


def test_codes_keep_their_leading_zeros():
    assert frame("zip,x\n00501,1\n10001,2\n", columns="x")["zip"].tolist() == ["00501", "10001"]


@given(
    st.integers(2, 5).flatmap(
        lambda width: st.lists(
            st.lists(
                st.floats(allow_nan=False, allow_infinity=False), min_size=width, max_size=width
            ),
            min_size=1,
            max_size=8,
        )
    ),
    st.sampled_from([",", ";", "\t", " ", "|"]),
    st.booleans(),
)
def test_numbers_are_read_exactly(rows, separator, commas):
    content = text([list(map(repr, row)) for row in rows], separator)
    content = content.replace(".", ",") if commas and separator in ";\t" else content
    sheet = read_sheet(content.encode())
    assert np.array_equal(
        np.transpose([numbers_in(c, sheet.decimal).values for c in sheet.columns]), rows
    )


def test_header_of_r_wins_over_a_first_row_with_a_gap():
    table = frame('"","height","label"\n"1",NA,"a"\n"2",151,"b"\n"3",160,"a"', impute="median")
    assert list(table.columns) == ["id", "split", "height", "label"]
    assert table["height"].tolist() == [155.5, 151, 160]


@pytest.mark.parametrize(
    "first", ["?,?,1", "1.o,2,1", "abc,2,1", "nan,3.0,1", ",3.0,1", "3.0,1", "1;2;0", "cat,3"]
)
def test_faulty_first_row_is_never_taken_for_a_header_or_a_title(first):
    put("t/training.txt", f"{first}\n1,2,0\n3,4,1\n5,6,0\n")
    with pytest.raises(featmill.FeatmillError, match=r"line 1\b"):
        featmill.build("txt", "t")


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("country,1990,2000,2010\nx,5,9,1\ny,7,4,2", ["1990", "2000", "2010"]),
        ("400,410,420,label\n5,9,1,0\n7,4,2,1", ["400", "410", "420"]),
        ("x\n1,5\n2,5\n3,25", ["x"]),
    ],
)
def test_ambiguous_header_is_asked_about(content, columns):
    with pytest.raises(featmill.FeatmillError, match="header='yes'"):
        frame(content)
    assert featmill.build("csv", "t.csv", split="none", header="yes").features == columns


def test_decimal_mark_is_shared_by_a_datasets_files():
    put("t/train.csv", "a;b\n1.500;2,25")
    put("t/test.csv", "a;b\n1.500;4")
    assert featmill.build("csv", "t").xy()[0].tolist() == [[1500, 4], [1500, 2.25]]


@pytest.mark.parametrize(("rows", "count"), [("9,3,1.5,2,0\n7,1,0.5,2,1", 2), ("5,6,7,8,9", 2)])
def test_pandas_numbered_header_is_told_from_rows_that_count(rows, count):
    put("t/training.txt", f"0,1,2,3,4\n{rows}")
    assert len(featmill.build("txt", "t")) == count


def cells_of(content, **options):
    sheet = read_sheet(content.encode(), **options)
    return sheet.header, [column.to_pylist() for column in sheet.columns]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["$12.50", "$1,200.00", "-$3", "($4.25)", "7"], [12.5, 1200, -3, -4.25, 7]),
        (["$1,200", "$900"], [1200, 900]),
        (["12,50 €", "1.200,00\u00a0€"], [12.5, 1200]),
        (["£ 5", "£0.5"], [5, 0.5]),
        (["USD 12.50", "USD 1,200.50"], [12.5, 1200.5]),
        (["R$ 10,50", "R$ 3,25"], [10.5, 3.25]),
        (["12.5 EUR", "3 EUR"], [12.5, 3]),
        (["10%", "-2.5 %", "0"], [10, -2.5, 0]),
        (["10,5%", "3%"], [10.5, 3]),
    ],
)
def test_prices_and_percentages_are_numbers(cells, values):
    assert frame(text([["x", "t"], *([cell, "a"] for cell in cells)]))["x"].tolist() == values


@pytest.mark.parametrize("said", [['"Stay.', "Go.", 'Left."'], ['"Hi" he said', '"', 'a "b" c']])
def test_stray_quotation_marks_in_a_tsv_are_characters(said):
    rows = "".join(f"{n}\t{cell}\tx\n" for n, cell in enumerate([*said, '"well ""quoted"""']))
    assert cells_of(f"n\tsaid\tlabel\n{rows}")[1][1] == [*said, 'well "quoted"']


def test_tsv_whose_lines_disagree_keeps_its_quoted_line_breaks():
    assert cells_of('n\tsaid\n1\t"two\nlines"\n2\tone\n')[1][1] == ["two\nlines", "one"]


@pytest.mark.parametrize(
    "content",
    [
        "# x y\n1 2\n3 4\n",
        "# A run\n#\n# x,y\n1,2\n3,4\n",
        "# A run\nx,y\n1,2\n3,4\n",
        "# one,two\nx,y\n1,2\n3,4\n",
    ],
)
def test_last_comment_is_the_header_unless_one_follows(content):
    assert cells_of(content) == (["x", "y"], [["1", "3"], ["2", "4"]])


def test_unquoted_row_names_of_r_are_a_column():
    assert cells_of("x\ty\ng1\t1\t2\ng2\t3\t4\n")[0] == ["", "x", "y"]


def test_first_row_that_is_like_the_others_is_data_even_without_numbers():
    rows = [f"2021-05-{day:02},{'NaN' if day < 70 else day}" for day in range(1, 100)]
    assert len(frame("\n".join(rows), impute="median")) == 99
    assert cells_of("red,big\nblue,big\nred,small\n")[0] is None
    assert cells_of("colour,size\nblue,big\nred,small\n")[0] == ["colour", "size"]


@pytest.mark.parametrize("title", ["caffeine", "PAR1", "shelftype"])
def test_header_may_begin_like_another_format(title):
    assert cells_of(f"{title},b\n1,2\n")[0] == [title, "b"]


def test_empty_comment_is_no_header():
    assert cells_of("# Heights\n#\n1\n2\n") == (None, [["1", "2"]])


_GAPS = ["", "NA", "n/a", "#N/A", "NaN", "null", "None", "?", "-", "."]


@given(
    st.lists(st.sampled_from([*_GAPS, "7", "-0.25", "1e3", "2.", "x", "inf"]), min_size=1),
    st.sampled_from([1, 300]),
)
def test_gaps_and_words_among_numbers_are_told_apart(cells, times):
    cells = [cell for cell in cells for _ in range(times)]
    found = numbers_in(from_list(cells), ".")
    assert found.missing.tolist() == [cell in _GAPS for cell in cells]
    assert found.wrong.tolist() == [cell in ("x", "inf") for cell in cells]
    expected = [np.nan if cell in (*_GAPS, "x", "inf") else float(cell) for cell in cells]
    assert np.array_equal(found.values, expected, equal_nan=True)
