"""Models of recordings: a signal's own frames, with their loudness."""

import math
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from typing import Any

import numpy as np
import torch
import transformers

from featmill.errors import BadFile
from featmill.featurizers.framed import FRAME_SECONDS
from featmill.featurizers.pretrained.convolutions import in_steps
from featmill.featurizers.pretrained.finding import Model
from featmill.featurizers.pretrained.network import Given, Network
from featmill.featurizers.spectra.feed import PRE_EMPHASIS
from featmill.formats.audio.signals import Signal, as_floats

SILENCE_SECONDS = 3  # after a clip, of which Whisper, trained on 30 s, needs some
PIECE_SECONDS = 30
_STEP_SECONDS = 0.02
_LONG_SECONDS = 10
_long_pieces = threading.Semaphore(4)  # each takes wav2vec2 100 MB, however many cores there are

Heard = tuple[np.ndarray, np.ndarray]  # (frames, width), and each frame's log energy


class Listener(Network):
    """For a model that takes any length, as the wav2vec2 family does."""

    piece_seconds: float = PIECE_SECONDS
    least_seconds = FRAME_SECONDS  # to which a shorter clip must be padded to give a frame

    @property
    def rate(self) -> int:
        return self.preparation.sampling_rate

    def load_preparation(self, folder: Any, settings: Mapping[str, Any]) -> Any:
        return transformers.AutoFeatureExtractor.from_pretrained(folder, **settings)

    def part_of(self, whole: Any) -> Any:
        in_steps(whole)
        return whole.get_encoder() if whole.config.is_encoder_decoder else whole

    def try_out(self) -> None:
        noise = np.random.default_rng(0).normal(0, 0.1, self.rate // 4).astype(np.float32)
        while self.least_seconds < 0.2 and not self._gives_a_frame(noise):
            self.least_seconds *= 2
        (short, _), (long, _) = self._hear([noise[: len(noise) // 2], noise])
        if short.ndim != 2 or len(short) >= len(long):
            raise ValueError("its frames cannot be told from its padding")

    def _gives_a_frame(self, noise: np.ndarray) -> bool:
        with suppress(IndexError, RuntimeError, ValueError):
            return bool(np.isfinite(self._hear([noise[:1]])[0][0][0]).all())
        return False

    def given(self, samples: np.ndarray) -> Given:
        samples = np.pad(samples, (0, max(round(self.least_seconds * self.rate) - len(samples), 0)))
        given = self.preparation(
            samples, sampling_rate=self.rate, return_tensors="np", pad_to_multiple_of=None
        )
        return {name: values for name, values in given.items() if name != "attention_mask"}

    def own_frames(self, states: np.ndarray, samples: int) -> np.ndarray:
        return states

    def heard(self, signals: Sequence[Signal], padded: bool) -> Iterator[Heard | BadFile]:
        """For each signal in turn, with or without the silence that --duration adds."""
        faults: dict[int, BadFile] = {}

        def pieces() -> Iterator[tuple[int, np.ndarray]]:
            for place, signal in enumerate(signals):
                try:
                    yield from (
                        (place, each) for each in self._pieces(signal.at_rate(self.rate), padded)
                    )
                except BadFile as error:
                    faults[place] = error

        found = self.in_batches(self._hear, pieces())
        ahead = next(found, None)
        for place in range(len(signals)):
            frames, levels = bytearray(), []  # which grows in place
            while ahead and ahead[0] == place:
                frames += ahead[1][0].tobytes()
                levels.append(ahead[1][1])
                ahead = next(found, None)
            if place in faults:
                yield faults[place]
            elif not np.isfinite(values := np.frombuffer(frames, np.float32)).all():
                yield BadFile("its samples are so large that the model gives NaN or infinity")
            else:
                loudness = np.concatenate(levels)
                yield values.reshape(len(loudness), -1), loudness

    def _pieces(self, signal: Signal, padded: bool) -> Iterator[np.ndarray]:
        """A last scrap that is too short for a frame is left out."""
        size, held, is_first = round(self.piece_seconds * self.rate), np.zeros(0, "f"), True
        for block in signal.blocks(padded=padded):
            held = np.concatenate([held, as_floats(block)])
            while len(held) >= size:
                yield held[:size]
                held, is_first = held[size:], False
        if is_first or len(held) >= self.least_seconds * self.rate:
            yield held

    def _hear(self, pieces: Sequence[np.ndarray]) -> list[Heard]:
        is_long = type(self) is Listener and len(pieces[0]) > _LONG_SECONDS * self.rate
        with (
            _long_pieces if is_long else nullcontext(),
            self.one_thread(),
            np.errstate(all="ignore"),
        ):
            each = zip(self.run(list(map(self.given, pieces))), pieces, strict=True)
        own = [(self.own_frames(states, len(samples)), samples) for states, samples in each]
        return [(frames, _loudness(samples, len(frames), self.rate)) for frames, samples in own]


class Whisper(Listener):
    """Its encoder, on a context that may be shorter than the 30 s that it was trained on."""

    def __init__(self, model: Model, layer: int, device: str, context: int | None) -> None:
        self.context, self.piece_seconds = context, context or PIECE_SECONDS
        super().__init__(model, layer, device)

    def try_out(self) -> None:
        self.preparation.dither = 0.0

    def given(self, samples: np.ndarray) -> Given:
        seconds = self.context or math.ceil(len(samples) / self.rate + SILENCE_SECONDS)
        length = min(seconds, PIECE_SECONDS) * self.rate
        given = self.preparation(
            samples, sampling_rate=self.rate, max_length=length, return_tensors="np"
        )
        return {"input_features": given["input_features"]}

    def states(self, given: dict[str, Any]) -> Any:
        """As its `forward`, which insists on 30 s."""
        encoder, gelu = self.module, torch.nn.functional.gelu
        states = gelu(encoder.conv2(gelu(encoder.conv1(given["input_features"])))).mT
        states = states + encoder.embed_positions.weight[: states.shape[1]]
        for layer in encoder.layers:
            states = layer(states, None)
        return encoder.layer_norm(states)

    def own_frames(self, states: np.ndarray, samples: int) -> np.ndarray:
        return states[: max(math.ceil(samples / (2 * self.preparation.hop_length)), 1)]


def _loudness(samples: np.ndarray, frames: int, rate: int) -> np.ndarray:
    """The log energy of 25 ms from each frame's start, pre-emphasised, as for MFCCs."""
    samples = np.pad(samples.astype(np.float64), (1, 0))
    sums = np.cumsum(np.pad(samples[1:] - PRE_EMPHASIS * samples[:-1], (1, 0)) ** 2)
    step = round(_STEP_SECONDS * rate)
    if abs((len(sums) - 1) / step - frames) > 2:  # a model with another step
        step = len(sums) // frames
    starts = np.arange(frames) * step
    energies = sums.take(starts + round(FRAME_SECONDS * rate), mode="clip") - sums.take(
        starts, mode="clip"
    )
    return np.log(energies + 1e-300)
