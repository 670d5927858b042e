import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import featmill
from featmill import FeatmillError
from tests.making import ROOT, encoded, put, sound, spoken_digits


def test_any_flipped_bit_or_truncation_is_an_error():
    data = featmill.build("gaussian", samples=5).path.read_bytes()
    damaged = [data[:n] + bytes([data[n] ^ 1 << n % 8]) + data[n + 1 :] for n in range(len(data))]
    for content in damaged + [data[:n] for n in range(0, len(data), 37)]:
        with pytest.raises(FeatmillError):
            featmill.load(put("t.parquet", content))


def test_table_saved_by_another_program_is_refused():
    path = featmill.build("gaussian").path
    pd.read_parquet(path).to_parquet("pandas.parquet")
    pq.write_table(pq.read_table(path)[:9], "arrow.parquet")
    for other in ("pandas.parquet", "arrow.parquet"):
        with pytest.raises(FeatmillError, match=r"[Bb]uild"):
            featmill.load(other)


def test_name_opens_the_last_table_and_brings_it_up_to_date():
    corpus = spoken_digits()
    featmill.build("audio-mnist", corpus, mfcc=40)
    held = featmill.build("audio-mnist", corpus, mfcc=13)
    put(corpus / "01/9_01_0.wav", encoded(sound(77)))
    assert featmill.load("audio-mnist").xy()[0].shape == (21, 13)
    assert featmill.load("audio-mnist", mfcc=20).xy()[0].shape == (21, 20)
    assert len(held.xy()[0]) == 20
    corpus.rename("gone")
    assert featmill.load("audio-mnist", mfcc=40).xy()[0].shape == (20, 40)
    with pytest.raises(FeatmillError, match="is gone"):
        featmill.load("audio-mnist", mfcc=7)


def test_name_is_particular_to_the_working_folder(monkeypatch):
    featmill.build("gaussian")
    monkeypatch.chdir(put("other/file", "").parent)
    with pytest.raises(FeatmillError, match=r"featmill\.build\('gaussian'\)"):
        featmill.load("gaussian")


def test_output_replaces_only_a_table():
    for samples in (5, 6):
        assert (
            len(featmill.load(featmill.build("gaussian", samples=samples, output="t.parquet").path))
            == samples
        )
    with pytest.raises(FeatmillError, match=r"did not write it.*force=True"):
        featmill.build("gaussian", output=put("thesis.parquet", "mine"))
    assert Path("thesis.parquet").read_text() == "mine"
    featmill.build("audio-mnist", spoken_digits(), mfcc=[3, 4], output="both")
    assert len(list(Path("both").iterdir())) == 2


def test_users_text_stays_text_in_a_notebook():
    table = featmill.build("csv", put("t.csv", "<b>x</b>,y\n1,2\n"), split="none")
    assert "&lt;b&gt;x" in table._repr_html_()


def test_script_needs_no_main_guard_and_never_imports_pandas():
    script = (
        "import sys, featmill\n"
        f"X, y = featmill.build('audio-mnist', {str(spoken_digits())!r}).xy('training')\n"
        "print(X.shape, 'pandas' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True)
    assert printed.strip() == "(12, 40) False"


@pytest.mark.parametrize(
    "options", [{"scale": "standard"}, {"pool": "segments", "librosa": "rms", "mfcc": 5}]
)
def test_new_recordings_get_the_rows_of_a_build(options):
    table = featmill.build("audio-mnist", corpus := spoken_digits(), **options)
    assert np.array_equal(
        table.featurize([corpus / name for name in table.column("id")[::-1]]), table.xy()[0][::-1]
    )
    with pytest.raises(FeatmillError, match=r"empty\.wav: empty file"):
        table.featurize(put("empty.wav", b""))


def test_new_images_must_have_the_tables_size():
    from PIL import Image

    from benchmarks import inputs

    inputs.mat_files(Path("mat"), 40)
    table = featmill.build("mat-digits", "mat", pixels=True, scale="minmax")
    Image.fromarray(inputs.digits(40)[0]).save("same.png")
    assert np.array_equal(table.featurize("same.png"), table.xy("training")[0][:1])
    Image.new("L", (14, 56)).save("other.png")
    with pytest.raises(FeatmillError, match="14 x 56"):
        table.featurize("other.png")


@pytest.mark.parametrize("rows", ["0,0,1,1,1,1,0,1", "0,0,1,1,1,1,0,1,0"])
def test_new_rows_may_have_a_label_or_not(rows):
    put("p/training.txt", "0,0,1,1,1,1,0,1,0\n1,10,2,1,1,1,1,1,1\n1,20,3,1,1,1,1,1,0")
    table = featmill.build("pima", "p", impute="median", scale="standard")
    assert np.array_equal(table.featurize(put("new.csv", rows)), table.xy()[0][:1])
    with pytest.raises(FeatmillError, match="needs the 8 columns"):
        table.featurize(put("new.csv", "1,2,3"))


def test_own_code_is_never_run_from_the_cache_and_must_be_the_same_again():
    code = (
        "open('ran', 'w').close()\ndef peak(audio, rate):\n    return {'peak': audio.max() * %d}\n"
    )
    put("own.py", code % 1)
    table = featmill.build("audio-mnist", corpus := spoken_digits(), featurizer="own.py:peak")
    first = corpus / table.column("id")[0]
    assert np.array_equal(table.featurize(first, "own.py:peak"), table.xy()[0][:1])
    Path("ran").unlink()
    assert featmill.load("audio-mnist").path == table.path
    with pytest.raises(FeatmillError, match="Pass it again"):
        table.featurize(first)
    put("own.py", code % 22)
    with pytest.raises(FeatmillError, match="needs your own code"):
        featmill.load("audio-mnist")
    assert not Path("ran").exists()
    with pytest.raises(FeatmillError, match="has changed"):
        table.featurize(first, "own.py:peak")


def test_opening_by_name_replays_only_what_was_asked_and_keeps_the_last_table():
    for count in (5, 13):
        featmill.build("audio-mnist", spoken_digits(), mfcc=count)
    assert featmill.load("audio-mnist", label="speaker").recipe["split"] == "random"
    assert featmill.load("audio-mnist", preset="course").recipe["fft_size"] == 512
    assert featmill.load("audio-mnist", split="none").recipe["mfcc"] == 13
    assert len(featmill.load("audio-mnist", mfcc=5).features) == 5
    last = featmill.load("audio-mnist").recipe
    assert (last["mfcc"], last["split"], last["label"]) == (13, "speaker", "digit")


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        ("a;b\n1.500;4\n", [1500, 4]),
        ("a;b\n1.500;4,5\n", [1500, 4.5]),
        ("a,b\n1.500,4\n", [1500, 4]),
        ("a,b\n1.500,4.5\n", [1.5, 4.5]),
    ],
)
def test_new_rows_have_the_tables_decimal_mark_unless_they_show_another(new, expected):
    table = featmill.build("csv", put("t.csv", "a;b\n1.500;2,25\n2.500;3,5\n"), split="none")
    assert table.xy()[0].tolist() == [[1500, 2.25], [2500, 3.5]]
    assert table.featurize(put("new.csv", new)).tolist() == [expected]


def test_new_files_keep_their_order_and_their_repeats():
    table = featmill.build("csv", put("t.csv", "a,b\n1,x\n2,y\n"), split="none", columns="a,b")
    files = [put("z.csv", "b,a\ny,7\nx,8\n"), put("a.csv", "a,b\n9,w\n"), "z.csv"]
    names, rows = table.featurize_named(files)
    assert names == ["z.csv:0", "z.csv:1", "a.csv:0", "z.csv:0", "z.csv:1"]
    assert rows.tolist() == [[7, 0, 1], [8, 1, 0], [9, 0, 0], [7, 0, 1], [8, 1, 0]]
