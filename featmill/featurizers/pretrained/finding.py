"""Which model a name or a folder stands for, and what its small files say of it."""

import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from xxhash import xxh3_128

from featmill import hub
from featmill.errors import FeatmillError, NoModel, UsageError, cause
from featmill.featurizers.pretrained import downloading
from featmill.featurizers.pretrained.downloading import CONFIG, INDEX, WEIGHTS, settings_in

OF_FOLDER = "content-"  # how a folder's revision begins
_NOUNS = {"audio": "recordings", "image": "pictures"}


@dataclass(frozen=True)
class Model:
    place: str  # a folder's absolute path, or a name on the Hub
    revision: str  # the Hub's commit, or a hash of the folder's files
    architecture: str
    layers: int

    @property
    def name(self) -> str:
        """As a table holds it, which has no path."""
        return os.path.basename(self.place) if os.path.isabs(self.place) else self.place

    def folder(self) -> Path:
        """With its weights, which are downloaded now if need be."""
        if not os.path.isabs(self.place):
            return downloading.with_weights(self.place, self.revision)
        if _revision_of(Path(self.place)) != self.revision:
            raise FeatmillError(f"--embed {self.place}: it changed during the build. Build again.")
        return Path(self.place)


def model_place(value: Any) -> str:
    """A folder that exists comes before a name on the Hub."""
    if not isinstance(value, str | os.PathLike) or not (given := os.fspath(value)):
        raise ValueError("takes a model's name on the Hugging Face Hub, or its folder")
    is_name = isinstance(value, str) and re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", given)
    if is_name and not os.path.isdir(given):
        return given
    return os.path.abspath(os.path.expanduser(given))


def find(place: str, revision: str | None, kind: str) -> Model:
    """A model that has been downloaded is taken as it is, and the Hub is not asked."""
    if os.path.isabs(place):
        if not (folder := Path(place)).is_dir():
            raise NoModel(f"--embed {place}: there is no such folder.")
        downloading.check_files(place, os.listdir(folder))
        if revision not in (None, found := _revision_of(folder)):
            raise FeatmillError(
                f"--embed {place}: its files are not those of the revision {revision}. If the "
                "model has changed, build the table again."
            )
    else:
        there = hub.snapshot(place, revision or "main")
        folder = (
            there if there and settings_in(there) else downloading.without_weights(place, revision)
        )
        found = folder.name
    config, *preparations = (_settings(place, folder / name) for name in settings_in(folder))
    _check(place, config, preparations, kind)
    return Model(place, found, str(config.get("model_type")), _layers(place, config))


def holds(place: str, revision: str) -> bool:
    """Whether it is a folder with that content."""
    with suppress(FeatmillError):
        return os.path.isdir(place) and _revision_of(Path(place)) == revision
    return False


def _revision_of(folder: Path) -> str:
    state = xxh3_128()
    try:
        for name in (*settings_in(folder), *downloading.weights_in(folder)):
            with open(folder / name, "rb") as file:
                while piece := file.read(1 << 20):
                    state.update(piece)
    except OSError as error:
        raise FeatmillError(f"--embed: cannot read {error.filename}: {cause(error)}.") from None
    return OF_FOLDER + state.hexdigest()


def _settings(place: str, path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, TypeError, ValueError) as error:
        raise FeatmillError(f"--embed {place}: its {path.name} cannot be read ({error}).") from None


def _check(place: str, config: dict[str, Any], preparations: list[Any], kind: str) -> None:
    if (own := "audio" if '"sampling_rate":' in json.dumps(preparations) else "image") != kind:
        raise UsageError(f"--embed {place}: it is a model of {_NOUNS[own]}, not of {_NOUNS[kind]}.")
    # By these, transformers would fetch code, or load weights from another file.
    risky = re.search(
        r'"(quantization_config|transformers_weights)":|"(\w*_implementation\w*)": ("[^"]*/|\{)',
        json.dumps(config),
    )
    if risky:
        raise FeatmillError(
            f"--embed {place}: its {CONFIG} sets {risky[1] or risky[2]}, and only plain "
            f"{WEIGHTS} or {INDEX} are loaded, by transformers' own code."
        )


def _layers(place: str, config: dict[str, Any]) -> int:
    """A convolutional model's stages count as its layers."""
    own = config.get("vision_config") or config
    for key in ("encoder_layers", "num_hidden_layers", "encoder_num_hidden_layers", "depths"):
        if isinstance(count := own.get(key), int | list):
            return len(count) if isinstance(count, list) else count
    if config.get("model_type"):
        return 1  # only its output is to be had
    raise FeatmillError(
        f"--embed {place}: its architecture, {config.get('architecture', 'which is not named')}, "
        "is not one of transformers' own."
    )
