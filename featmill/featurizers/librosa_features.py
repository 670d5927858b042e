"""librosa's own frame features, with its defaults: frames of 2,048 samples, 512 apart."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from featmill.featurizers.pooling import Resampled
from featmill.options import choice, option, several

if TYPE_CHECKING:
    from featmill.arrow import Columns
    from featmill.formats.audio.signals import Signal

_WIDTHS = {"mfcc": 20, "chroma": 12, "centroid": 1, "rolloff": 1, "zcr": 1, "rms": 1}


def _names(value: Any) -> tuple[str, ...]:
    asked = several(choice(*_WIDTHS))(value)
    return tuple(name for name in _WIDTHS if name in asked)


@dataclass(frozen=True)
class LibrosaFeatures(Resampled):
    name = "librosa"
    libraries = ("numpy", "scipy", "numba", "librosa")
    batch_files = 8

    librosa: tuple[str, ...] = option(
        (), _names, "NAMES", f"librosa's {', '.join(_WIDTHS)}.", adds_up=True
    )

    def block(self, recording: Signal) -> Any:
        import numpy as np

        from featmill.featurizers.spectra.librosa_frames import Frames

        of = Frames(recording.signal(), recording.rate)
        frames = np.vstack([getattr(of, name)() for name in self.librosa]).T.astype("f", order="C")
        loudness = np.zeros(len(frames))
        if self.weighs:
            loudness = 2 * np.log(of.rms()[0].astype(np.float64) + 1e-300)
        cepstra = _WIDTHS["mfcc"] if "mfcc" in self.librosa else 0
        return self.pooled(frames, np.array([0, len(frames)]), loudness, frames.shape[1], cepstra)[
            0
        ]

    def columns(self, rows: Any) -> Columns:
        stems = [
            (f"librosa_{name}", f"_{number}" if _WIDTHS[name] > 1 else "")
            for name in self.librosa
            for number in range(_WIDTHS[name])
        ]
        return self.pooled_columns(stems, rows)
