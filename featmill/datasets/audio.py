"""Anyone's recordings: a folder per class, or any layout through a pattern."""

from dataclasses import dataclass

from featmill.datasets.base import Dataset, Defaults, Origin
from featmill.datasets.discovery.folders import Folders
from featmill.formats.audio.decoder import SUFFIXES, AudioDecoder, Sampling
from featmill.splits.names import split_of_list


@dataclass(frozen=True)
class Recordings(Dataset, Sampling):
    kind = "audio"
    defaults = Defaults(featurizer="mfcc")

    def wants(self, name: str) -> bool:
        return name.lower().endswith(SUFFIXES)

    def decoder(self) -> AudioDecoder:
        return AudioDecoder(self.sample_rate)


@dataclass(frozen=True)
class Audio(Recordings, Folders):
    name = "audio"
    title = "Recordings of your own"
    origin = Origin("WAV, FLAC, OGG or MP3 files")

    def wants(self, name: str) -> bool:
        return name.lower().endswith(SUFFIXES) or bool(split_of_list(name))
