"""A table that own code made opens by name only while that code's files are unchanged."""

import os
from pathlib import Path

import pytest

import featmill
from featmill import FeatmillError
from tests.usercode.conftest import python, write

FILES = {
    "own.py": """
        import featmill, helper
        from constants import OFFSET
        BASE = int(open("base.txt").read())
        @featmill.featurizer(depends=["gain.txt", "folder"])
        def f(image): return {"x": helper.gain() + OFFSET + BASE}
    """,
    "helper.py": "def gain(): return int(open('gain.txt').read())",
    "constants.py": "OFFSET = 1",
    "base.txt": "1",
    "gain.txt": "1",
    "folder/a": "1",
}


@pytest.fixture
def files(images):
    for name, text in FILES.items():
        write(name, text)


@pytest.mark.parametrize("name", [*FILES, "folder/new"])
def test_change_to_any_file_is_named(files, name):
    table = featmill.build("images", "im", featurizer="own.py:f")
    write("unrelated.py", "")
    for each in FILES:
        os.utime(each)
    assert featmill.load("images").path == table.path
    write(name, "2")
    with pytest.raises(FeatmillError, match=f"since {Path(name).resolve()} has changed"):
        featmill.load("images")


@pytest.mark.parametrize("name", ["helper.py", "gain.txt"])
def test_file_that_is_gone_is_named(files, name):
    featmill.build("images", "im", featurizer="own.py:f")
    os.remove(name)
    with pytest.raises(FeatmillError, match=f"{name} has changed"):
        featmill.load("images")


def test_script_counts_by_what_its_function_uses(files):
    script = Path("own.py").read_text() + "featmill.build('images', 'im', featurizer=f)\n"
    write("own.py", script)
    python("own.py")
    write("own.py", script + "OTHER = 1  # no part of the featurizer")
    assert featmill.load("images").column("x")[0] == 3
    for name, text in [("constants.py", "OFFSET = 2"), ("own.py", script + "BASE = 2")]:
        before = Path(name).read_text()
        write(name, text)
        with pytest.raises(FeatmillError, match=f"{name} has changed"):
            featmill.load("images")
        write(name, before)
