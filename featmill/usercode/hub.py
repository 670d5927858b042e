"""Models on the Hugging Face Hub, which are declared as hf://org/model or hf://org/model@rev."""

import re
import sys
from collections.abc import Iterable

from featmill.errors import UsageError
from featmill.hub import caches, snapshot

SCHEME = "hf://"
_SECONDS = 3


def is_name(text: str) -> bool:
    return bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", text))


def revisions(model: str) -> str:
    """The Hub's commit and the downloaded one: the function may load either.

    Where only one is known it stands for both, so going offline or downloading changes nothing.
    """
    name, revision = _parts(model)
    latest, why = None, ""
    if (here := _downloaded(model)) != revision:  # a commit never moves
        try:
            from huggingface_hub import model_info

            latest = model_info(name, revision=revision, timeout=_SECONDS).sha
        except Exception as error:  # it may not be installed, and its HTTP libraries vary
            why = str(error).strip().partition("\n")[0]
    if not (latest or here):
        raise UsageError(
            f"depends= names {model}, which is not downloaded, and the Hub does not give it "
            f"({why}). Check the name and the connection."
        )
    return f"{latest or here} {here or latest}"


def moved(model: str, was: str) -> bool:
    """Whether another commit has been downloaded since `revisions` gave `was`."""
    return _downloaded(model) not in (None, was.split()[1])


def model_at(path: str, declared: Iterable[str]) -> str | None:
    """The model of this name, or of this place in the Hub's cache, as it must be declared."""
    found = re.search(r"[\\/]models--([^\\/]+)", path)
    if not is_name(name := found[1].replace("--", "/") if found else path) and not found:
        return None
    return next((model for model in declared if _parts(model)[0] == name), SCHEME + name)


def is_own_path(path: str) -> bool:
    """Whether it is where the Hub's client keeps its downloads, locks and token."""
    home = getattr(sys.modules.get("huggingface_hub.constants"), "HF_HOME", caches()[0])
    return path.startswith((home, *caches()))


def _parts(model: str) -> tuple[str, str]:
    name, _, revision = model.removeprefix(SCHEME).rstrip("/").partition("@")
    return name, revision or "main"


def _downloaded(model: str) -> str | None:
    folder = snapshot(*_parts(model))
    return folder.name if folder else None
