"""What has been downloaded from the Hugging Face Hub, found without importing its client."""

import os
import sys
from pathlib import Path


def caches() -> list[str]:
    """The one that the Hub's client settled on, if it is imported, and the one that it would."""
    home = os.path.join(os.environ.get("XDG_CACHE_HOME", "~/.cache"), "huggingface")
    usual = os.environ.get("HF_HUB_CACHE") or os.path.join(os.environ.get("HF_HOME", home), "hub")
    settled = getattr(sys.modules.get("huggingface_hub.constants"), "HF_HUB_CACHE", usual)
    return [os.path.abspath(os.path.expanduser(each)) for each in (settled, usual)]


def snapshot(name: str, revision: str) -> Path | None:
    """The folder of a branch, a tag or a commit. Its name is the commit."""
    for cache in caches():
        folder = Path(cache, "models--" + name.replace("/", "--"))
        if os.path.isfile(ref := folder / "refs" / revision):
            return folder / "snapshots" / ref.read_text().strip()
        if os.path.isdir(folder / "snapshots" / revision):
            return folder / "snapshots" / revision
    return None
