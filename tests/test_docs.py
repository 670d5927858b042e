"""The `sh` and `python` blocks of each page run, in order, and its links lead somewhere."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from itertools import filterfalse
from pathlib import Path

import pytest

from benchmarks import inputs
from featmill.datasets.audio_mnist import DEMO
from tests.making import COMMAND, ROOT, class_folders, encoded, put, sound

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(
        r"^```(sh|python)\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL
    )


def long_recordings(request):
    class_folders("data/genres", ["blues", "jazz"], samples=7 * 8000, rate=8000)
    for number, name in enumerate([*(f"field/{n}" for n in range(5)), "tonight"]):
        put(f"data/{name}.wav", encoded(sound(number, 6 * 8000), 8000))
        put(f"data/{name}.txt", "0.5\t3\tfrog\n3.2\t5.9\twind\n")


def real(name, place):
    def copy(request):
        source = request.getfixturevalue("shared") / name
        Path(place).parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            shutil.copytree(source, place, copy_function=shutil.copyfile)
            Path(place).chmod(0o755)
        else:
            shutil.copyfile(source, place)

    return copy


# What a page may say that its examples need, and what stands in for that. It gets nothing else.
NEEDS = {
    "data/audio-mnist": lambda _: zipfile.ZipFile(DEMO).extractall("data/audio-mnist"),
    "data/mnist1100": lambda _: inputs.digit_folders(Path("data/mnist1100"), 140, "txt"),
    "data/genres": long_recordings,
    "flowers": lambda _: inputs.photographs(Path("flowers"), 12),
    "data/pimadiabetes": real("pimadiabetes", "data/pimadiabetes"),
    "data/mat-digits": real("mat-digits", "data/mat-digits"),
    "data/tiger.jpg": real("tiger.jpg", "data/tiger.jpg"),
    "data/ml/spotify.csv": real("spotify/spotify.csv", "data/ml/spotify.csv"),
}


def supply(page, request):
    said = re.findall(r"examples?\sneeds?\s(.*?)\n\n", page.read_text("utf-8"), re.DOTALL)
    for need, make in NEEDS.items():
        if f"`{need}`" in " ".join(said):
            make(request)


def as_python(shell):
    """Windows has no sh, but takes a line that only calls featmill as it is."""
    if os.name == "posix":
        calls = [["sh", "-ec", shell]]
    else:
        calls = [[*COMMAND, *shlex.split(line, comments=True)[1:]] for line in shell.splitlines()]
    return "\n".join(f"__import__('subprocess').run({call!r}, check=True)" for call in calls)


def needs_torch(block):
    return "import torch" in block[1]


def test_network_of_the_recipes_learns(capsys):
    pytest.importorskip("torch").manual_seed(0)
    zipfile.ZipFile(DEMO).extractall("data/audio-mnist")
    ((_, code),) = filter(needs_torch, blocks(ROOT / "docs/recipes.md"))
    exec(code, {})
    assert float(capsys.readouterr().out.split()[-1]) > 0.5


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p)], ids=lambda page: page.name)
def test_examples_run(page, request):
    if page.name == "embeddings.md":
        pytest.importorskip("transformers")
    supply(page, request)
    put("bin/featmill", f'#!/bin/sh\nexec {shlex.join(COMMAND)} "$@"\n').chmod(0o755)
    # One script runs them all, so that a Python block sees the earlier ones' names and files.
    script = "\n".join(
        code if language == "python" else as_python(code)
        for language, code in filterfalse(needs_torch, blocks(page))
    )
    environment = os.environ | {
        "PATH": f"{Path('bin').resolve()}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(ROOT),
    }
    done = subprocess.run(
        [sys.executable, put("page.py", script)], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-3000:]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        text = (page.parent / target if target else page).read_text("utf-8")
        headings = [
            re.sub(r"[^\w -]", "", line).strip().lower().replace(" ", "-")
            for line in re.findall("^#+(.*)", text, re.MULTILINE)
        ]
        assert not anchor or anchor in headings, f"{target}#{anchor}"


def test_table_and_report_show_in_a_notebook():
    import nbformat
    from nbclient import NotebookClient

    cells = [
        f"import sys; sys.path.insert(0, {str(ROOT)!r}); import featmill, pandas",
        "table = featmill.build('audio-mnist', demo=True); table",
        "pandas.read_parquet(featmill.load('audio-mnist').path).shape, table.xy()[0].shape",
        "featmill.knn(table, k=[1, 3])",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    NotebookClient(notebook, timeout=200, kernel_name="python3").execute()
    table, shapes, report = (cell.outputs[-1].data for cell in notebook.cells[1:])
    assert "120 training" in table["text/html"]
    assert shapes["text/plain"] == "((200, 49), (200, 40))"
    assert "<img" in report["text/html"]
