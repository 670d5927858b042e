from importlib.util import find_spec

import pytest


@pytest.fixture(autouse=True)
def extra():
    if not (find_spec("torch") and find_spec("transformers")):
        pytest.skip("featmill[embed] is not installed")
