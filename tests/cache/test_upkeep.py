import json
import os
import subprocess
from pathlib import Path

import pytest

import featmill
from tests.making import COMMAND, invoke, put, report, settle, spoken_digits


@pytest.fixture
def table():
    corpus = spoken_digits()
    settle()
    return featmill.build("audio-mnist", corpus)


def printed(*words):
    done = invoke("cache", *words, "--json")
    assert done.exit_code == 0
    return json.loads(done.stdout)


def test_list_shows_tables_recipes_and_sizes(table):
    found = printed("list")
    assert [(each["path"], each["recipe"]) for each in found["tables"]] == [
        (str(table.path), table.recipe)
    ]
    assert [each["files"] for each in found["features"]] == [20]
    assert found["bytes"] == sum(path.stat().st_size for path in Path("cache").rglob("*.*"))
    assert "--mfcc 40" in invoke("cache", "list").stdout


def test_verify_repairs_features_and_tables(table):
    before = table.path.read_bytes()
    for path in (
        table.path,
        *Path("cache/features").rglob("*.shard"),
        *Path("cache/index").iterdir(),
    ):
        path.write_bytes(path.read_bytes()[:-9])
    found = printed("verify")
    assert (len(found["removed"]), found["rebuilt"]) == (3, [str(table.path)])
    assert table.path.read_bytes() == before
    assert printed("verify") == {"removed": [], "rebuilt": [], "damaged": []}


def test_verify_keeps_and_names_a_table_that_it_cannot_rebuild(table):
    table.path.write_bytes(b"damaged")
    Path("corpus").rename("gone")
    done = invoke("cache", "verify")
    assert (done.exit_code, table.path.exists()) == (1, True)
    assert table.path.name in done.stdout


@pytest.mark.parametrize("by", ["size", "age"])
def test_prune_takes_the_longest_unused(table, by):
    featmill.build("audio-mnist", "corpus", filters=50)
    for path in Path("cache").rglob("*.*"):
        os.utime(path, (0, 1e9))
    featmill.build("audio-mnist", "corpus")
    os.utime(next(Path("cache/index").iterdir()))
    limit = (
        ["--older-than", "30d"] if by == "age" else ["--max-size", printed("list")["bytes"] - 4000]
    )
    printed("prune", *limit)
    assert [report("audio-mnist", "corpus", mfcc=7, filters=n)["computed"] for n in (40, 50)] == [
        0,
        20,
    ]


def test_only_our_files_go_even_if_the_cache_is_a_home(table):
    names = [
        "thesis.txt",
        "tables/a-0123456789.parquet",
        "features/x/y.shard",
        "index/a.index",
        "recent/b",
    ]
    mine = [put(Path("cache", name), "mine") for name in names]
    mine.append(put("cache/tables/results.parquet", table.path.read_bytes()))
    mine.append(put(next(Path("cache/features").rglob("*.about")).with_name("notes.txt"), "mine"))
    for words in (["verify"], ["prune", "--max-size", "0"], ["clear"]):
        printed(*words)
    assert featmill.load(table.path).recipe == table.recipe
    assert not list(Path("cache").rglob("*.receipt"))
    assert "--yes" in invoke("cache", "clear", "--tables").stderr
    assert table.path.exists()
    printed("clear", "--tables", "--yes")
    assert {path for path in Path("cache").rglob("*") if path.is_file()} == set(mine)


@pytest.mark.parametrize("answer", [b"n\n", b"y\n"])
def test_clear_asks_on_a_terminal(table, answer):
    terminal, slave = pytest.importorskip("pty").openpty()
    os.write(terminal, answer)
    done = subprocess.run(
        [*COMMAND, "cache", "clear", "--tables"], stdin=slave, capture_output=True
    )
    assert b"among them 1 table?" in done.stderr
    assert table.path.exists() == (answer == b"n\n")
