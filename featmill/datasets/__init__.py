"""The datasets, by name. One module each says which files are its own and what they mean."""

from importlib import import_module

from featmill.datasets.base import Dataset
from featmill.errors import UsageError
from featmill.messages import suggestion

_CLASSES = {
    "audio-mnist": "audio_mnist.AudioMnist",
    "mat-digits": "mat_digits.MatDigits",
    "pima": "pima.Pima",
    "mnist1100": "images.Mnist1100",
    "spotify": "spotify.Spotify",
    "audio": "audio.Audio",
    "images": "images.Images",
    "csv": "csv.Csv",
    "txt": "txt.Txt",
    "blobs": "generated.Blobs",
    "gaussian": "generated.Gaussian",
}
NAMES = tuple(_CLASSES)
FOR_KIND = {"audio": "audio", "image": "images", "table": "csv"}  # those for anyone's data


def dataset_named(name: str) -> type[Dataset]:
    if (place := _CLASSES.get(canonical(name))) is None:
        hint = suggestion(name, NAMES)
        raise UsageError(f"There is no dataset {name!r}.{hint} There are: {', '.join(NAMES)}.")
    module, _, title = place.partition(".")
    return getattr(import_module(f"{__name__}.{module}"), title)


def canonical(name: str) -> str:
    return str(name).lower().replace("_", "-")
