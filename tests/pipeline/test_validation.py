import json
import shutil
from pathlib import Path

import numpy as np

from benchmarks import inputs
from tests.making import encoded, invoke, put, speakers_meta, spoken_digits


def problems(*words):
    done = invoke("validate", *words, "--json")
    found = json.loads(done.stdout)["problems"]
    assert done.exit_code == bool(found)
    return {(each["kind"], each["id"]): each["reason"] for each in found}


def test_every_problem_of_a_corpus_at_once():
    corpus = spoken_digits()
    assert not problems("audio-mnist", corpus)
    put(corpus / "01/0_01_0.wav", b"")
    put(corpus / "02/0_02_0.wav", encoded(np.zeros(500), 8000))
    (corpus / "03/1_03_1.wav").unlink()
    shutil.copy(corpus / "04/0_04_0.wav", corpus / "05/0_05_0.wav")
    speakers_meta(corpus, 4)
    assert problems("audio-mnist", corpus).keys() == {
        ("unreadable", "01/0_01_0.wav"),
        ("silent", "02/0_02_0.wav"),
        ("missing", "1_03_1.wav"),
        ("duplicate", "04/0_04_0.wav"),
        ("metadata", "speaker 05"),
    }


def test_duplicates_within_and_across_splits_and_missing_folders():
    inputs.digit_folders(Path("in"), 70, "npy")
    shutil.copy("in/training/0/0.npy", "in/training/0/again.npy")
    shutil.copy("in/training/1/1.npy", "in/testing/1/leak.npy")
    shutil.rmtree("in/development/5")
    found = problems("mnist1100", "in")
    assert "within training" in found.pop(("duplicate", "training/0/0.npy"))
    assert "across splits" in found.pop(("duplicate", "testing/1/leak.npy"))
    assert list(found) == [("missing", "development/5")]


def test_every_bad_row_at_once():
    done = invoke("validate", "csv", put("t.csv", "a,b\n1,2\n3\n4,x\n,5\n6,7\n"))
    assert done.exit_code == 1
    assert sorted(line[:13] for line in done.stdout.splitlines()[:-1]) == [
        f"t.csv: line {n}" for n in (3, 4, 5)
    ]
