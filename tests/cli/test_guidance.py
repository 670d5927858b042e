"""Suggestions, help, completion, and results and advice that fit where they are read."""

import json
import re

import pytest
from click.shell_completion import ShellComplete

import featmill
from featmill import spelling
from featmill.analyses import options
from featmill.cli.commands import featmill as command
from featmill.options import options_of
from featmill.pipeline.execution import Execution
from featmill.pipeline.plan import every_settings
from tests.making import invoke, put, spoken_digits


@pytest.mark.parametrize(
    ("words", "meant"),
    [
        ("biuld blobs", "build"),
        ("build audo-mnist", "audio-mnist"),
        ("fetch pimma", "pima"),
        ("knn blbos", "blobs"),
        ("describe digts.parquet", "digits.parquet"),
        ("build csv digits.parqet", "digits.parquet"),
        ("build blobs --group labl", "label"),
    ],
)
def test_mistyped_name_gets_a_suggestion(words, meant):
    invoke("build", "blobs", "-o", "digits.parquet")
    assert f"Did you mean {meant}?" in invoke(*words.split()).stderr


def test_name_like_no_other_gets_none():
    assert "Did you mean" not in invoke("knn", "zzzz").stderr


def test_help_groups_the_options():
    shown = invoke("build", "audio", "--help").stdout
    sections = dict(re.findall(r"^(\w.*):\n((?:  .*\n)+)", shown, re.MULTILINE))
    for title, option in {
        "Reading the data": "--sample-rate",
        "Features": "--mfcc",
        "Which rows": "--limit",
        "The split": "--seed",
        "Fitted on the training rows": "--scale",
        "Running and output": "--json",
    }.items():
        assert f"  {option} " in sections[title]
        assert all(line.startswith(("  -", "   ")) for line in sections[title].splitlines())


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("k", ["knn", "kmeans"]),
        ("build au", ["audio-mnist", "audio"]),
        ("fetch ", ["audio-mnist", "mat-digits", "pima", "demo"]),
        ("build audio cl", ["file"]),
        ("build audio --po", ["--pool"]),
        ("build audio --pool m", ["mean", "mean-std"]),
        ("build audio --librosa zcr,r", ["zcr,rolloff", "zcr,rms"]),
        ("build audio --meta ", ["file"]),
        ("build audio --mfcc ", []),
        ("knn b", ["blobs", "b.parquet"]),
        ("knn out/", ["file"]),
        ("knn blobs --metric ma", ["manhattan"]),
        ("knn blobs --scale st", ["standard"]),
        ("predict blobs ", ["file"]),
        ("export blobs ", ["dir"]),
        ("export blobs out --format n", ["npz"]),
    ],
)
def test_shell_completes(typed, offered):
    invoke("build", "blobs", "-o", "b.parquet")
    *words, last = typed.split(" ")
    items = ShellComplete(command, {}, "featmill", "_").get_completions(words, last)
    assert [item.value if item.type == "plain" else item.type for item in items] == offered


@pytest.mark.parametrize(
    "words", ["knn --compare-sklearn", "nb", "kmeans --k 3", "pca --components 3"]
)
def test_results_fit_the_terminal_and_lose_no_number(monkeypatch, words):
    invoke("build", "blobs", "--centers", "14", "--dimensions", "12")
    whole = invoke(*words.split(), "blobs").stdout
    monkeypatch.setenv("COLUMNS", "50")
    fitted = invoke(*words.split(), "blobs").stdout
    assert max(map(len, whole.splitlines())) > 50
    assert max(map(len, fitted.splitlines())) <= 50
    assert set(re.findall(r"[\d.]+", whole)) <= set(re.findall(r"[\d.]+", fitted))


@pytest.mark.parametrize(
    ("shell", "python"),
    [
        ("Build with --scale minmax or --scale standard.", "scale='minmax' or scale='standard'."),
        ("Go on with --skip-bad. Or --no-standardize it", "skip_bad=True. Or standardize=False it"),
        ("--hop applies only together with --window.", "hop= applies only together with window=."),
        ("--sample-rate 8000 keeps; --digits 0,1.", "sample_rate=8000 keeps; digits='0,1'."),
        ("add --pattern '{label}_*.wav' to", "add pattern='{label}_*.wav' to"),
        ("--events in/a.csv: no, --label digit.", "events='in/a.csv': no, label='digit'."),
        (
            "Run `featmill fetch pima`, or give SOURCE.",
            "`featmill.fetch('pima')`, or give `source`.",
        ),
        ("`knn --cv N` scores", "`featmill.knn(TABLE, cv=N)` scores"),
        ("`featmill build txt DIR --label none`", "`featmill.build('txt', DIR, label='none')`"),
        ("-o t.csv: a table", "output='t.csv': a table"),
        ("a--b.wav, in/--c.wav: `ffmpeg -i IN`", "a--b.wav, in/--c.wav: `ffmpeg -i IN`"),
    ],
)
def test_advice_is_spelt_in_python(shell, python):
    assert spelling.in_python(shell).endswith(python)


def test_every_switch_is_known_as_one():
    kinds = [*every_settings(), Execution, options.Knn, options.Kmeans, options.Pca]
    switches = {n for k in kinds for n, f in options_of(k).items() if not f.metadata["metavar"]}
    assert set(spelling.SWITCHES.replace("-", "_").split()) == switches


def test_each_caller_is_advised_in_its_own_words_and_gets_the_same_table(capsys):
    put(spoken_digits() / "01/9_01_0.wav", "")
    assert "with --skip-bad" in invoke("build", "audio-mnist", "corpus").stderr
    with pytest.raises(featmill.FeatmillError, match="with skip_bad=True"):
        featmill.build("audio-mnist", "corpus")
    table = featmill.build("audio-mnist", "corpus", skip_bad=True)
    assert "`featmill.knn(TABLE, cv=N)`" in capsys.readouterr().err
    assert "--" not in repr(featmill.knn(table, k=1)) + capsys.readouterr().err
    invoke("build", "audio-mnist", "corpus", "--skip-bad", "--cache-dir", "c", "-o", "t.parquet")
    assert featmill.load("t.parquet").path.read_bytes() == table.path.read_bytes()


def test_answer_vector_stays_on_one_line_for_copying(monkeypatch):
    invoke("build", "blobs", "--centers", "2")
    monkeypatch.setenv("COLUMNS", "50")
    assert len(json.loads(invoke("nb", "blobs").stdout.splitlines()[-1])) == 10
