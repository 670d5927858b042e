"""Where the cache is, and which of the files in it are ours."""

import os
from contextlib import suppress
from pathlib import Path

from featmill.errors import FeatmillError


def cache_root(given: str | os.PathLike[str] | None = None) -> Path:
    if not (chosen := given or os.environ.get("FEATMILL_CACHE")):
        import platformdirs

        return platformdirs.user_cache_path("featmill")
    root = Path(os.path.abspath(os.path.expanduser(chosen)))
    if os.path.isfile(root):
        raise FeatmillError(f"Cannot write the cache {root}: it is a file. Choose a folder.")
    return root


def mark_used(path: Path) -> None:
    """Pruning goes by modification time."""
    with suppress(OSError):
        os.utime(path)


def listing(folder: Path, suffix: str = "") -> list[Path]:
    """The files in `folder` that are named as we name ours: a hash, and this suffix."""
    try:
        names = os.listdir(folder)
    except OSError:
        return []
    return [folder / name for name in sorted(names) if name[32:] == suffix and _is_hash(name[:32])]


def _is_hash(text: str) -> bool:
    return len(text) == 32 and not text.strip("0123456789abcdef")
