"""A model's files: its settings and its safetensors, and never anything else."""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from featmill import hub
from featmill.errors import FeatmillError, NoModel, cause
from featmill.messages import is_quiet, say

CONFIG = "config.json"
PREPARATIONS = ("processor_config.json", "preprocessor_config.json")  # as transformers prefers them
WEIGHTS, INDEX = "model.safetensors", "model.safetensors.index.json"
_SECONDS = 10


def check_files(place: str, names: Collection[str]) -> None:
    fault = ""
    if CONFIG not in names:
        fault = f"it has no {CONFIG}, so it is not a model of transformers"
    elif not set(PREPARATIONS) & set(names):
        fault = f"it has no {PREPARATIONS[1]}, which says how its input is prepared"
    elif WEIGHTS not in names and INDEX not in names:
        fault = (
            f"it has no {WEIGHTS}, and other weights are pickles, which are never loaded. If you "
            "trust it, load it yourself, and give the folder that `save_pretrained` writes"
        )
    elif "adapter_config.json" in names:
        fault = "it is an adapter. Merge it into its model, and give the folder of that"
    if fault:
        raise FeatmillError(f"--embed {place}: {fault}.")


def weights_in(folder: Path) -> list[str]:
    """The one file, or the index and its shards. Only the index need be there."""
    if (folder / WEIGHTS).exists() or not (folder / INDEX).exists():
        return [WEIGHTS]
    try:
        shards = sorted(set(json.loads((folder / INDEX).read_bytes())["weight_map"].values()))
        if all(re.fullmatch(r"\w[\w.-]*\.safetensors", shard) for shard in shards):
            return [INDEX, *shards]
    except (AttributeError, LookupError, TypeError, ValueError):
        pass
    raise FeatmillError(f"--embed: {folder / INDEX} is not a list of safetensors files beside it.")


def without_weights(name: str, revision: str | None) -> Path:
    check_files(name, names := _listing(name, revision))
    folder = _fetched(name, revision, CONFIG, show=False)
    for file in set(PREPARATIONS) & set(names):
        _fetched(name, folder.name, file, show=False)
    return folder


def settings_in(folder: Path) -> list[str]:
    """Nothing unless it has both the model's and the preparation's."""
    found = [name for name in (CONFIG, *PREPARATIONS) if (folder / name).exists()]
    return found if found[1:] and found[0] == CONFIG else []


def with_weights(name: str, commit: str) -> Path:
    if not (folder := hub.snapshot(name, commit)) or not settings_in(folder):
        folder = without_weights(name, commit)
    if not all((folder / file).exists() for file in weights_in(folder)):
        check_files(name, names := _listing(name, commit))
        say(f"Downloading {name}, once.")
        if WEIGHTS not in names:
            _fetched(name, commit, INDEX, show=False)
        for file in weights_in(folder):
            _fetched(name, commit, file, show=True)
    return folder


def _listing(name: str, revision: str | None) -> list[str]:
    from huggingface_hub import model_info

    with _asking(name, revision):
        files = model_info(name, revision=revision, timeout=_SECONDS).siblings
    return [file.rfilename for file in files or ()]


def _fetched(name: str, revision: str | None, file: str, show: bool) -> Path:
    """The snapshot's folder."""
    from huggingface_hub import hf_hub_download
    from tqdm import tqdm

    class Bar(tqdm):
        def __init__(self, *given: object, **settings: object) -> None:
            settings.pop("name", None)
            super().__init__(*given, **settings | {"disable": not show or is_quiet()})

    with _asking(name, revision):
        return Path(hf_hub_download(name, file, revision=revision, tqdm_class=Bar)).parent


@contextmanager
def _asking(name: str, revision: str | None) -> Iterator[None]:
    """Turn whatever goes wrong into one line."""
    from huggingface_hub import constants, errors, logging

    level = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
        return
    except errors.GatedRepoError:
        fault = (
            f"the model is gated. Accept its terms at {constants.ENDPOINT}/{name}, and run "
            "`hf auth login`"
        )
    except errors.RevisionNotFoundError:
        fault = f"the model has no revision {revision}"
    except Exception as error:  # its HTTP library, and so its errors, change between versions
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status in (401, 403, 404) or isinstance(error, errors.HFValidationError):
            fault = (
                "it is neither a folder nor a model that the Hugging Face Hub gives. Check the "
                "name, such as openai/whisper-tiny; for a private one, run `hf auth login`"
            )
        elif isinstance(error, OSError) and error.filename:
            fault = f"cannot write {error.filename}: {cause(error)}. HF_HOME names another place"
        else:
            why = str(error).strip().partition("\n")[0].partition(". ")[0] or type(error).__name__
            fault = (
                f"it is not downloaded, and the Hugging Face Hub cannot be reached ({why}). "
                "Connect, or give a folder that holds the model"
            )
    finally:
        logging.set_verbosity(level)
    raise NoModel(f"--embed {name}: {fault}.")
