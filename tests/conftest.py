from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"
ON_EVERY_PLATFORM = [
    "algorithms/test_kmeans.py",
    "algorithms/test_knn.py",
    "algorithms/test_nearest.py",
    "algorithms/test_tiles.py",
    "cache/",
    "featurizers/test_",
    "kernels/",
    "table/test_export.py",
    "tablefile/test_format_1.py",
    "test_docs.py::test_examples_run[tutorial.md]",
    "test_outputs.py",
    "test_platforms.py",
    "usercode/test_builds.py",
    "usercode/test_cases.py",
    "usercode/test_modules.py",
    "usercode/test_spot_check.py",
    "usercode/test_watch.py",
]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.nodeid.removeprefix("tests/").startswith(tuple(ON_EVERY_PLATFORM)):
            item.add_marker("platform")


def pytest_configure(config):
    """Two workers that compile at once corrupt numba's cache, so librosa's comes first."""
    if getattr(config.option, "numprocesses", None):
        import librosa

        for dtype in ("f4", "f8"):
            signal = np.sin(np.arange(4096, dtype=dtype))
            librosa.feature.chroma_stft(y=signal)
            librosa.feature.zero_crossing_rate(signal)


@pytest.fixture(scope="session")
def shared():
    """The folder of real data with known answers."""
    if not SHARED.is_dir():
        pytest.skip("the real data in ../shared/data is not here")
    return SHARED


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test has its own feature cache and working folder."""
    monkeypatch.setenv("FEATMILL_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("FEATMILL_DATA", raising=False)
    monkeypatch.delenv("COLUMNS", raising=False)
    monkeypatch.chdir(tmp_path)
