"""What an editor sees of the public functions is what they take."""

import inspect
import subprocess
import sys
from typing import Literal, get_args, get_origin

import pytest

import featmill
from featmill.analyses import options
from featmill.datasets import Dataset
from featmill.options import options_of
from featmill.pipeline.execution import Execution
from featmill.pipeline.plan import every_settings
from tests.making import ROOT, encoded, put, sound, spoken_digits

RECIPE = every_settings()
SETTINGS = {
    "build": ([*RECIPE, Execution], "dataset source"),
    "load": (RECIPE, "table cache_dir"),
    "validate": ([s for s in RECIPE if issubclass(s, Dataset)], "dataset source jobs cache_dir"),
    "knn": ([*RECIPE, options.Knn], "table output force cache_dir no_standardize"),
    "nb": ([*RECIPE, options.Nb], "table output force cache_dir"),
    "kmeans": ([*RECIPE, options.Kmeans], "table output force cache_dir"),
    "pca": ([*RECIPE, options.Pca], "table output force cache_dir no_standardize"),
    "predict": ([*RECIPE, options.Predict], "table paths output force cache_dir"),
    "describe": (RECIPE, "table output force cache_dir"),
    "compress": ([options.Compress], "image output force"),
    "diff": (RECIPE, "first second cache_dir"),
}


def literals(kind):
    if get_origin(kind) is Literal:
        return set(get_args(kind))
    return {
        value
        for inner in get_args(kind)
        if not isinstance(inner, list)
        for value in literals(inner)
    }


@pytest.mark.parametrize("name", SETTINGS)
def test_keywords_are_the_options_of_the_dataclasses(name):
    settings, others = SETTINGS[name]
    declared = {key: each for kind in settings for key, each in options_of(kind).items()}
    parameters = inspect.signature(getattr(featmill, name)).parameters
    assert parameters.keys() == {*declared, *others.split(), "quiet"}
    for key, option in declared.items():
        for value in (typed := literals(parameters[key].annotation)):
            option.metadata["parse"](value)
        spelt = option.metadata["metavar"].removesuffix("[,...]").split("|")
        assert not typed or typed >= {word for word in spelt if word.islower()}


def test_type_checker_knows_the_keywords_and_the_results():
    pytest.importorskip("mypy", reason="mypy comes with the lint extra")
    script = """import featmill
reveal_type(featmill.build("audio-mnist", mfcc=13, pool="segments"))
reveal_type(featmill.build("audio-mnist", mfcc=[13, 40]))
reveal_type(featmill.build("audio-mnist", dry_run=True))
reveal_type(featmill.load("audio-mnist", mfcc=13))
reveal_type(featmill.algorithms.KNN())
featmill.knn("audio-mnist", neighbours=3)
"""
    file = put("script.py", script).resolve()
    words = [sys.executable, "-m", "mypy", f"--cache-dir={file.parent}", file]
    printed = subprocess.run(words, cwd=ROOT, capture_output=True, text=True).stdout
    types = [line.split('"')[1] for line in printed.splitlines() if "Revealed type" in line]
    table = "featmill.table.table.Table"
    assert [each.replace("builtins.", "") for each in types] == [
        *(table, f"dict[Any, {table}]", "dict[str, Any]", table, "featmill.algorithms.knn.KNN")
    ]
    assert 'Unexpected keyword argument "neighbours"' in printed


def test_algorithms_are_reachable_after_importing_featmill_alone():
    code = "import featmill; print(featmill.algorithms.KNN(), 'algorithms' in dir(featmill))"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True)
    assert printed == "KNN(n_neighbors=3, metric='euclidean') True\n"


def test_validate_gives_what_the_command_prints():
    corpus = spoken_digits()
    assert featmill.validate("audio-mnist", corpus).problems == []
    put(corpus / "01/0_01_0.wav", b"")
    found = featmill.validate("audio-mnist", corpus)
    problem = {"kind": "unreadable", "id": "01/0_01_0.wav", "reason": "empty file"}
    assert found.to_dict() == {"files": 20, "problems": [problem]}
    assert "1 problem in 20 files" in repr(found)


def test_quiet_says_nothing_and_only_for_that_call(capsys):
    new = put("new.wav", encoded(sound(99)))
    table = featmill.build("audio-mnist", spoken_digits(), quiet=True)
    featmill.load("audio-mnist", quiet=True)
    for analysis in (featmill.knn, featmill.nb, featmill.kmeans, featmill.pca, featmill.describe):
        analysis(table, quiet=True)
    featmill.predict(table, new, quiet=True, output="out")
    table.export("out", quiet=True)
    assert capsys.readouterr() == ("", "")
    featmill.load("audio-mnist")
    assert "Opened" in capsys.readouterr().err
