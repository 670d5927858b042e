"""Many small files are read in one call, which must never give what a single read would not."""

import os
from pathlib import Path

import numpy as np
import pytest

import featmill
from featmill.sources import ahead
from featmill.sources.reader import FolderReader
from featmill.sources.stamps import as_rows, stamp_at
from tests.making import built_bytes, class_folders, encoded, fresh_bytes, put, settle, sound

NAMES = ["a.wav", "é 音.wav", "c.wav"]


@pytest.fixture
def listed():
    for number, name in enumerate(NAMES):
        put(name, bytes([number, 13, 10, 26]) * 100)
    settle()
    return as_rows(b"".join(map(stamp_at, NAMES)))


def test_it_gives_what_single_reads_give(listed):
    reader = FolderReader(os.getcwd())
    assert reader.ahead(NAMES, listed) == [reader.read(name, 1000) for name in NAMES]


@pytest.mark.parametrize("content", [b"x" * 400, b"x" * 401, b"x" * 399, b"", None])
def test_file_that_changed_since_the_listing_is_left_to_a_single_read(listed, content):
    os.remove("a.wav") if content is None else put("a.wav", content)
    settle()
    found = FolderReader(os.getcwd()).ahead(NAMES, listed)
    assert [each is None for each in found] == [True, False, False]


def test_edit_just_after_the_read_leaves_no_stale_table(monkeypatch):
    class_folders(each=20)
    settle()
    read_files, victim = ahead.read_files, min(Path("in").rglob("*.wav"))

    def then_edit(*arguments):
        contents = read_files(*arguments)
        put(victim, encoded(sound(999), 16_000))
        settle()
        return contents

    with monkeypatch.context() as patch:
        patch.setattr(ahead, "read_files", then_edit)
        before = featmill.build("audio", "in", jobs=1).xy()[0]
    assert built_bytes("audio", "in") == fresh_bytes("audio", "in")
    assert not np.array_equal(featmill.build("audio", "in").xy()[0], before)
