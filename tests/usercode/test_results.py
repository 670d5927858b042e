"""What a function returns, prints or raises."""

import os
import sys
from fractions import Fraction

import numpy as np
import pyarrow.parquet as pq
import pytest

import featmill
from featmill.errors import BadFile, FeaturizerFailed
from featmill.usercode import resolve
from featmill.usercode.results import agree
from tests.making import encoded, put
from tests.usercode.conftest import Clip, result, values, write


def giving(answer):
    return resolve(lambda audio, rate: answer, "audio")


def gathered(function, levels):
    """The columns of a table of a recording for each level."""
    for number, level in enumerate(levels):
        put(f"clips/{number}.wav", encoded(np.full(100, level, float)))
    table = featmill.build("audio", "clips", featurizer=function, split="none")
    return [(name, table.column(name).tolist()) for name in table.features]


def test_keys_are_columns_in_their_order_and_arrays_are_numbered():
    answer = {"z é, x": True, "band": np.arange(2), "a": np.float32(0.5), "b": [Fraction(1, 4)]}
    expected = [("z é, x", [1]), ("band_0", [0]), ("band_1", [1]), ("a", [0.5]), ("b_0", [0.25])]
    assert gathered(lambda audio, rate: answer, [0]) == expected


def test_arrays_keep_float32():
    answer = {"a": np.ones(1, "f4"), "b": np.ones(1, "f2"), "c": np.ones(1), "d": np.float32(1)}
    put("clips/0.wav", encoded(np.zeros(100)))
    for _ in ("computed", "reused"):
        table = featmill.build("audio", "clips", featurizer=lambda a, r: answer, split="none")
        schema = pq.read_schema(table.path)
        kinds = [str(schema.field(name).type) for name in table.features]
        assert kinds == ["float", "float", "double", "double"]


@pytest.mark.parametrize(
    ("cached", "now", "same"),
    [
        (0.1, 0.1 + 1e-15, True),
        (0.1, 0.10001, False),
        (1e-9 / 3, 2e-9 / 3, False),
        (10**9, 10**9 + 1, False),
        (np.float32([1e-7, 1]), np.float32([-1e-7, 1.000001]), True),
        (np.float32([0.1, 1]), np.float32([0.1001, 1]), False),
        ([0.1, 1e6], [0.1001, 1e6], False),
        ([1, 1], [1], False),
    ],
)
def test_only_rounding_is_overlooked(cached, now, same):
    assert agree({"x": np.array(now)}, {"x": cached}) is same


def test_keys_in_another_order_go_to_the_same_columns():
    def f(audio, rate):
        return {"b": [1, 2], "a": 3} if audio[0] else {"a": 6, "b": [4, 5]}

    expected = [("a", [3, 6]), ("b_0", [1, 4]), ("b_1", [2, 5])]
    assert gathered(f, [0.5, 0]) == expected


@pytest.mark.parametrize(
    ("odd", "words"),
    [
        ({"b": 1}, "f gave the keys b, but a for most files"),
        ({"a": [1, 2]}, "f gave an array of 2 for 'a', but one number for most files"),
    ],
)
def test_file_with_other_columns_is_bad(odd, words):
    def f(audio, rate):
        return {"a": 1} if audio[0] else odd

    with pytest.raises(featmill.FeatmillError) as refusal:
        gathered(f, [0.5, 0, 0.25])
    assert refusal.value.problems == [("1.wav", words)]


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (None, "must return a dict"),
        (0.5, "must return a dict"),
        (np.ones(3), "must return a dict"),
        ({}, "must return a dict"),
        ({1: 1}, "the key 1"),
        ({"a\nb": 1}, "the key"),
        ({"a": "3"}, "returned '3' for 'a'"),
        ({"a": None}, "returned None for 'a'"),
        ({"a": 1j}, "real number"),
        ({"a": [[1], [1, 2]]}, "real number"),
        ({"a": {"b": 1}}, "real number"),
        ({"a": [1], "a_0": 1}, "two columns the name 'a_0'"),
    ],
)
def test_malformed_result_stops_the_build(answer, words):
    with pytest.raises(FeaturizerFailed, match=words):
        result(giving(answer))


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (np.nan, "NaN for 'a'"),
        ([1, -np.inf], "infinity for 'a'"),
        (np.ma.array([1, 2], mask=[0, 1]), "NaN for 'a'"),
        ([], "an empty array"),
        (np.zeros(100_001), "the limit is 100,000"),
    ],
)
def test_unusable_number_makes_that_file_bad(value, words):
    [error] = giving({"a": value}).compute([Clip()])
    assert type(error) is BadFile
    assert words in str(error)


def test_each_image_is_a_row_and_the_function_gets_a_float_copy():
    def f(image):
        image += 200
        return {"top": image.max(), "height": len(image)}

    for dtype in (np.uint8, np.float64):
        images = np.full((2, 3, 4), [[[100]], [[7]]], dtype)
        assert values(resolve(f, "image"), images) == [300, 3, 207, 3]
        assert images.max() == 100


def test_result_that_is_filled_again_for_each_image_is_copied():
    def f(image, out=np.zeros(1)):  # noqa: B008
        out[:] = image.max()
        return {"top": out}

    assert values(resolve(f, "image"), np.arange(2).reshape(2, 1, 1)) == [0, 1]


def test_images_of_one_file_must_agree_on_their_keys():
    featurizer = resolve(lambda image: {"ab"[int(image.max())]: 1}, "image")
    with pytest.raises(BadFile, match=r"for image 1, .* the keys b, but a for the first"):
        result(featurizer, np.arange(2).reshape(2, 1, 1))


def test_exception_shows_the_users_frames_only():
    write("helper.py", "import numpy as np\ndef invert(x):\n    return np.linalg.inv(x)")
    code = """
        from helper import invert
        def f(audio, rate):
            try:
                return invert(audio)
            except Exception as error:
                raise KeyError("no luck") from error
    """
    write("own.py", code)
    featurizer = resolve("own.py:f", "audio")
    [error] = featurizer.compute([Clip()])
    lines = str(error).splitlines()
    assert isinstance(error, FeaturizerFailed)
    assert [line.rpartition(os.sep)[2] for line in lines if "File" in line] == [
        'own.py", line 5, in f',
        'helper.py", line 3, in invert',
        'own.py", line 7, in f',
    ]
    assert "    return np.linalg.inv(x)" in lines
    assert lines[-1] == "KeyError: 'no luck'"


def test_exit_is_a_failure_not_the_end_of_the_process():
    with pytest.raises(FeaturizerFailed, match="SystemExit: 0"):
        result(resolve(lambda audio, rate: sys.exit(0), "audio"))


def test_function_may_refuse_one_file():
    def f(audio, rate):
        raise BadFile("too short")

    [error] = resolve(f, "audio").compute([Clip()])
    assert (type(error), str(error)) == (BadFile, "too short")
