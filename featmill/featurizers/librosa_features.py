"""librosa's frame features, with its defaults: frames of 2,048 samples, 512 apart."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from featmill.featurizers.framed import Framed
from featmill.options import choice, option, several

if TYPE_CHECKING:
    from featmill.arrow import Columns
    from featmill.featurizers.spectra.engine import Engine

_WIDTHS = {
    "mfcc": 20,
    "chroma": 12,
    "centroid": 1,
    "bandwidth": 1,
    "rolloff": 1,
    "zcr": 1,
    "rms": 1,
}


def _names(value: Any) -> tuple[str, ...]:
    asked = several(choice(*_WIDTHS))(value)
    return tuple(name for name in _WIDTHS if name in asked)


@dataclass(frozen=True)
class LibrosaFeatures(Framed):
    name = "librosa"
    libraries = ("numpy", "numba", "llvmlite", "librosa")

    librosa: tuple[str, ...] = option(
        (), _names, ",".join(_WIDTHS), "Any of these features of librosa.", adds_up=True
    )

    def engine(self) -> Engine:
        from featmill.featurizers.spectra.librosa_engine import LibrosaEngine

        return LibrosaEngine(self.framing()[0], self.librosa)

    def columns(self, rows: Any) -> Columns:
        stems = [
            (f"librosa_{name}", f"_{number}" if _WIDTHS[name] > 1 else "")
            for name in self.librosa
            for number in range(_WIDTHS[name])
        ]
        return self.pooled_columns(stems, rows)
