"""What is made once for an install, such as compiled kernels. It is never in the feature cache."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from featmill.atomic import read_sealed, write_sealed
from featmill.errors import FeatmillError
from featmill.fingerprints import digest


def stored(kind: str, name: object, key: object, make: Callable[[], bytes]) -> bytes:
    """What `make` gave when `name` last had this `key`. Missing or damaged, it is made again."""
    file_name = f"{digest(name)}.{kind}"
    version = digest(key).encode()
    for folder in _folders():
        content = read_sealed(folder / file_name)
        if content is not None and content.startswith(version):
            return content[len(version) :]
    made = make()
    for folder in _folders():
        with suppress(FeatmillError):
            write_sealed(folder / file_name, version + made)
            break
    return made


def _folders() -> Iterator[Path]:
    """The places that numba itself would try, in its order."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(chosen, "featmill-kernels")
        return
    yield Path(__file__).with_name("__pycache__")
    import platformdirs

    yield platformdirs.user_cache_path("featmill-kernels")
