"""format-1.parquet was written by featmill 0.1.0, and opens in every later release."""

import json
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import featmill
from featmill.tablefile.seal import BLANK, seal
from tests.making import invoke, put

STORED = Path(__file__).with_name("format-1.parquet")


def footer_of(path):
    return json.loads(pq.read_metadata(path).metadata[b"featmill"])


def test_format_1_opens_whole():
    table = featmill.load(STORED)
    assert table.features == ["size", "colour_blue", "colour_red"]
    assert table.xy("testing")[0].tolist() == [[2, 0, 0]]
    assert table.xy()[1].tolist() == ["a", "b", "a", "b"]
    assert table.featurize(put("new.csv", "colour,size\nred,\n")).tolist() == [[0.5, 0, 1]]


def test_format_1_has_its_info_folds_refitting_and_export():
    table, footer = featmill.load(STORED), footer_of(STORED)
    assert (footer.pop("format"), len(footer.pop("featmill_hash"))) == (1, 32)
    assert table.info == footer
    X, training = table.xy()[0], table.rows("training")
    assert sorted(row for _, scored in table.folds(2) for row in scored) == training.tolist()
    np.testing.assert_allclose(table.refitted(X, training), X)
    assert np.array_equal(np.loadtxt(table.export("out")[0], delimiter=",")[:, :-1], X[training])


def test_format_1_with_an_oversized_footer_opens():
    columns = pq.read_table(STORED).replace_schema_metadata()
    skipped = [{"id": "t.csv", "reason": "x" * 110_000_000}]
    footer = footer_of(STORED) | {"skipped": skipped, "featmill_hash": BLANK}
    with open(put("cache/tables/csv-0123456789.parquet", ""), "r+b") as file:
        with pq.ParquetWriter(file, columns.schema, store_schema=False) as writer:
            writer.write_table(columns)
            writer.add_key_value_metadata({"featmill": json.dumps(footer)})
        seal(file)
    with pytest.raises(OSError, match=r"(?i)size limit"):
        pq.read_table(file.name)
    table = featmill.load(file.name)
    assert table.info["skipped"] == skipped
    assert np.array_equal(table.xy()[0], featmill.load(STORED).xy()[0])
    assert "featmill build csv" in invoke("cache", "list").stdout
