import json

import pytest

import featmill
from featmill.cli.commands import COMMANDS
from tests.making import invoke, run, spoken_digits


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help_json_and_quiet(command):
    printed = invoke(command, *(["list"] if command == "cache" else []), "--help").stdout
    assert "--json" in printed
    assert "--quiet" in printed


def test_quiet_leaves_results_and_errors():
    built = invoke("build", "audio-mnist", spoken_digits(), "--quiet")
    scored = invoke("knn", "audio-mnist", "--mfcc", 5, "-q")
    assert (built.stderr, scored.stderr) == ("", "")
    assert built.stdout.endswith(".parquet\n")
    assert "Best by accuracy" in scored.stdout
    assert "There is no nowhere" in invoke("build", "audio", "nowhere", "-q").stderr


def test_help_imports_only_click():
    imported = run("--help", PYTHONPROFILEIMPORTTIME="1").stderr
    assert "click" in imported
    assert "featmill.pipeline.builder" not in imported
    assert "numpy" not in imported


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--mfcc 0", "--mfcc takes a whole number"),
        ("--mfcc many", "--mfcc takes a whole number"),
        ("--fractions 50,20,20", "add up to 100"),
        ("--split none --fractions 80,20", "--fractions does not apply"),
        ("--split random --fold 1", "--fold applies only"),
        ("--split official --fold 5", "--fold takes 0 to 4"),
        ("--split source", "no split of its own"),
        ("--label speaker --split speaker", "the label is the speaker"),
        ("--label gender", "audioMNIST_meta.txt"),
        ("--where colour=red", "no field 'colour'"),
        ("--where digit", "takes conditions"),
        ("--where digit=one", "holds numbers"),
        ("--librosa rms --filters 20", "only together with --mfcc"),
        ("--pixels", "does not apply to audio-mnist"),
        ("--demo", "no SOURCE"),
        ("--mfcc 3,4 -o t.parquet", "must be a folder"),
        ("--jobs 0", "--jobs takes"),
    ],
)
def test_wrong_call_exits_2(options, message):
    done = invoke("build", "audio-mnist", spoken_digits(takes=1), *options.split())
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr


def test_results_and_messages_are_apart():
    done = run("build", "audio-mnist", spoken_digits(), "--fractions", "0.8,0.2")
    assert done.stdout.endswith(".parquet\n")
    assert done.stdout.count("\n") == 1
    assert "Split by speaker: 16 training, 0 development, 4 testing rows." in done.stderr


def test_repeated_option_adds_up():
    words = "--mfcc 3 --mfcc 4,5 --group take --group speaker --where digit=0 --where take=0,1"
    done = invoke(
        "build", "audio-mnist", spoken_digits(), "--split", "none", *words.split(), "--json"
    )
    tables = list(map(featmill.load, json.loads(done.stdout)["tables"]))
    assert [len(table.features) for table in tables] == [3, 4, 5]
    assert (tables[0].info["groups"], len(tables[0])) == (["speaker", "take"], 10)
    invoke("build", "blobs")
    grid = json.loads(invoke("knn", "blobs", "--k", 1, "--k", 3, "--json").stdout)["grid"]
    assert {entry["k"] for entry in grid} == {1, 3}


@pytest.mark.parametrize(
    "words",
    [
        "build blobs --seed 1 --seed 2",
        "build blobs -o a.parquet -o b.parquet",
        "validate csv --label a --label b",
        "kmeans blobs --k 2 --k 3",
        "knn blobs --samples 20 --samples 30",
        "export blobs out --format csv --format txt",
        "cache prune --max-size 1 --max-size 2",
        "fetch spotify --mirror a --mirror b",
    ],
)
def test_repeated_option_that_cannot_add_up_is_a_wrong_call(words):
    done = invoke(*words.split())
    assert (done.exit_code, "is given 2 times" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("condition", "speakers"),
    [
        ("speaker<=5", 5),
        ("speaker>9", 3),
        ("speaker=1,02", 2),
        ("speaker!=1", 11),
        ("take<0.5", 12),
    ],
)
def test_numbers_compare_as_numbers(condition, speakers):
    corpus = spoken_digits(speakers=12, digits=1, samples=300)
    table = featmill.build("audio-mnist", corpus, where=condition, split="none")
    assert len(set(table.column("speaker"))) == speakers


def test_embed_without_the_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setattr("featmill.featurizers.embed.find_spec", lambda name: None)
    done = invoke("build", "audio-mnist", "--demo", "--embed", "openai/whisper-tiny")
    assert done.exit_code == 1
    assert "pip install 'featmill[embed]'" in done.stderr
