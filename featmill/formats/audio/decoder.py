"""The decoder of recordings."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from featmill import limits
from featmill.blocks.step import Result
from featmill.errors import BadFile, UsageError
from featmill.formats.base import Decoder
from featmill.messages import counted, listed
from featmill.options import option, real, whole

if TYPE_CHECKING:
    import pyarrow as pa

    from featmill.blocks.packed import Blocks
    from featmill.formats.audio.recording import Recording

_READ = (
    ".wav .wave .w64 .rf64 .bwf .flac .ogg .oga .opus .spx .mp3 .mp2 .mpga .aif .aiff .aifc .au "
    ".snd .caf .sph .nist .voc .wv .m4a .m4b .aac .mp4 .mov .3gp .3gpp .3ga .3g2 .amr .webm .weba "
    ".mka .mkv .wma .wmv .avi .flv .mts .m2ts .mpg .mpeg .ac3 .eac3 .ape .mpc .shn .tta .avr .htk "
    ".ircam .paf .pvf .sds .svx .8svx .wve .sf .xi .mat4 .mat5 .mpc2k"
)
SUFFIXES = (*_READ.split(), ".raw", ".pcm", ".sd2", ".gsm")  # these have no header, and are bad
# The columns of the decoder's block. Those from LENGTH on are there only if recordings are cut.
HASH, RATE, LENGTH, START, END, SPAN = range(6)


def _seconds(value: Any) -> float:
    if not 0.001 <= real(value) <= limits.WHOLE_RECORDING_SECONDS:
        raise ValueError(f"takes seconds, from 0.001 to {limits.WHOLE_RECORDING_SECONDS:,}")
    return real(value)


@dataclass(frozen=True)
class Sampling:
    sample_rate: int | None = option(
        None,
        whole(limits.LEAST_SAMPLE_RATE, limits.SAMPLE_RATE),
        "HZ",
        "Resample to this rate. Default: the commonest in the source; 48000 for audio-mnist.",
    )


@dataclass(frozen=True)
class Cutting:
    window: float | None = option(
        None, _seconds, "SECONDS", "A row for each window of this length."
    )
    hop: float | None = option(
        None, _seconds, "SECONDS", "From one window's start to the next. Default: the window."
    )
    duration: float | None = option(
        None, _seconds, "SECONDS", "Cut or pad each recording, or each event, to this length."
    )

    def check_cutting(self) -> None:
        if self.hop and not self.window:
            raise UsageError("--hop applies only together with --window.")


@dataclass(frozen=True)
class AudioDecoder(Decoder, Cutting, Sampling):
    """A hint is the JSON of a recording's spans."""

    name = "hashes of recordings"
    has_parts = True
    libraries = ("numpy", "soundfile", "av", "soxr")
    most_bytes = limits.STREAMED_BYTES
    whole_bytes = 32 << 20
    reads_ahead = True
    batch_bytes = 12 << 20

    has_spans: bool = False

    @property
    def cuts(self) -> bool:
        return bool(self.window or self.has_spans)

    def __call__(self, content: Any, hint: str) -> Recording:
        return self._open(content, spans=json.loads(hint)) if hint else self._open(content)

    def compute(self, items: Sequence[Any]) -> list[Result]:
        import numpy as np

        rows: list[tuple[int, ...]] = []
        places: list[Any] = []  # of each item's rows; or why it has none
        is_cut = self.cuts
        for recording in items:
            try:
                if is_cut:
                    own = [(*recording.measured(), *cut) for cut in recording.cuts()]
                    places.append(slice(len(rows), len(rows) + len(own)))
                    rows += own
                else:
                    rows.append(recording.measured())
                    places.append((len(rows) - 1, None))
            except BadFile as error:
                places.append(error)
        table = np.array(rows, np.uint64, ndmin=2)[:, : None if is_cut else LENGTH]
        return [each if isinstance(each, BadFile) else table[each] for each in places]

    def notes(self, parts: Blocks, ids: pa.Array, as_decoded: bool) -> list[str]:
        import numpy as np

        rates = np.frombuffer(parts.data, np.uint64)[parts.bounds()[:-1] // 8 + RATE]
        if not (as_decoded and self.sample_rate) or not (
            others := Counter(rates[rates != self.sample_rate].tolist())
        ):
            return []
        which = listed([f"{rate:,}" for rate, _ in others.most_common()], 4)
        note = (
            f"Resampled {counted(others.total(), 'file')} from {which} Hz to {self.sample_rate:,}"
        )
        if max(others) > self.sample_rate:
            note += f", which drops what lies above {self.sample_rate / 2:,g} Hz"
        return [f"{note}."]

    @cached_property
    def _open(self) -> Callable[..., Recording]:
        from featmill.formats.audio.cutting import CutRecording
        from featmill.formats.audio.recording import Recording

        rate, window, duration = self.sample_rate, self.window, self.duration
        if not self.cuts:
            return partial(Recording, rate=rate, seconds=duration)
        hop = self.hop or window
        return partial(CutRecording, rate=rate, spans=(), window=window, hop=hop, duration=duration)
