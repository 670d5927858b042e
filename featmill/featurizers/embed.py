"""A pretrained model's hidden states."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from featmill.blocks.step import Result, is_ours
from featmill.errors import BadFile, FeatmillError, UsageError
from featmill.featurizers.base import Featurizer, named_columns
from featmill.featurizers.pooling import STATISTICS, Pooled
from featmill.featurizers.pretrained import devices
from featmill.featurizers.pretrained.finding import Model, find, model_place
from featmill.options import choice, option, text, whole

if TYPE_CHECKING:
    import numpy as np

    from featmill.arrow import Columns
    from featmill.formats.audio.signals import Signal
    from featmill.formats.base import Decoder
    from featmill.formats.images.stack import Stack

_EVERY_POOL = ("mean-std", "weighted", "segments")  # the first begins with `mean`
_loading = threading.Lock()


class Settled(NamedTuple):
    model: Model
    layer: int
    usual_layer: int
    device: devices.Device


@dataclass(frozen=True)
class Embedding(Featurizer):
    name = "embed"
    libraries: ClassVar[tuple[str, ...]] = ("numpy", "torch", "transformers")
    wants_threads = True  # each process would load the model

    embed: str = option(
        "", model_place, "MODEL", "A pretrained model: its Hugging Face name, or its folder."
    )
    revision: str | None = option(
        None, text, "COMMIT", "The model's commit or tag. Default: the one that is downloaded."
    )
    layer: int | None = option(
        None,
        whole(-1000, 1000),
        "N",
        "The model's layer. Default: the last; wav2vec2's middle one.",
    )
    device: str = option(
        "auto",
        devices.device_name,
        "auto|cpu|cuda|mps",
        "Where the model runs. Default: a GPU, if any.",
    )

    found: Settled | None = None

    def settled(self) -> Self:
        if missing := [name for name in ("torch", "transformers") if not find_spec(name)]:
            raise FeatmillError(
                f"--embed needs {' and '.join(missing)}. Install it with: "
                "pip install 'featmill[embed]' (in a clone: pip install '.[embed]')"
            )
        model = find(self.embed, self.revision, self.kind)
        is_middle = self.kind == "audio" and model.architecture != "whisper"
        usual = (model.layers + 1) // 2 if is_middle else model.layers
        if (
            not -model.layers - 1
            <= (layer := usual if self.layer is None else self.layer)
            <= model.layers
        ):
            raise UsageError(f"--layer takes 0 to {model.layers} for {model.name}; got {layer}.")
        found = Settled(model, layer % (model.layers + 1), usual, devices.chosen(self.device))
        return replace(self, found=found)

    @property
    def known(self) -> Settled:
        assert self.found
        return self.found

    @property
    def fewest_files(self) -> int:
        return 1 if self.known.device.kind == "cpu" else 32

    @property
    def batch_files(self) -> int:  # type: ignore[override]
        return max(self.fewest_files, 4)  # so that little is lost to an interruption

    def recipe(self) -> dict[str, Any]:
        return (
            super().recipe()
            | self.usual()
            | {"embed": self.known.model.name, "layer": self.known.layer}
        )

    def usual(self) -> dict[str, Any]:
        model, _, usual_layer, device = self.known
        return {"revision": model.revision, "layer": usual_layer, "device": device.kind}

    def notes(self) -> list[str]:
        model, layer, _, device = self.known
        note = (
            f"Embedding: layer {layer} of {model.layers} of {model.name}, at {model.revision[:16]}"
        )
        if device.kind == "cpu":
            return [f"{note}, on the CPU."]
        return [f"{note}, on {device.maker} ({device.name}), where rows may differ by rounding."]

    def about(self) -> str:
        model, layer, _, device = self.known
        return (
            f"embed {model.name} revision={model.revision[:16]} layer={layer} device={device.kind}"
        )

    def fingerprint(self) -> str | None:
        """Of what was found, and not of how it was asked for or where it lies."""
        model, layer, _, device = self.known
        found: Any = model.revision, layer, device.kind, device.maker
        plain = replace(self, embed="", revision=None, layer=None, device="", found=found)
        return Featurizer.fingerprint(plain)

    def prepare(self) -> None:
        self.known.model.folder()

    def network(self, *settings: Any) -> Any:
        model, layer, _, device = self.known
        with _loading:
            return _network(self.kind, model, layer, device.name, *settings)


@dataclass(frozen=True)
class ImageEmbedding(Embedding):
    kind = "image"
    libraries = (*Embedding.libraries, "pillow")

    def decoding(self, decoder: Any) -> Decoder:
        return replace(decoder, resize=None, color="grey") if is_ours(type(decoder)) else decoder

    def compute(self, items: Sequence[Stack]) -> list[Result]:
        return self.network().seen(items)

    def columns(self, rows: np.ndarray) -> Columns:
        return named_columns([f"embed_{number}" for number in range(rows.shape[1])], rows)


@dataclass(frozen=True)
class AudioEmbedding(Embedding, Pooled):
    """Every way of pooling is cached at once. `pool` only selects columns."""

    libraries = (*Embedding.libraries, "numba", "llvmlite")

    pool: str = option("weighted", choice(*STATISTICS), "|".join(STATISTICS), "", varies=True)
    context: int | None = option(
        None, whole(1, 30), "SECONDS", "Whisper's input. Default: the clip and 3 s, rounded up."
    )

    def settled(self) -> Self:
        settled = super().settled()
        if self.context and settled.known.model.architecture != "whisper":
            raise UsageError(
                "--context applies only to Whisper. Other models are given no padding."
            )
        return settled

    def decoding(self, decoder: Any) -> Decoder:
        return replace(decoder, sample_rate=None) if is_ours(type(decoder)) else decoder

    def compute(self, items: Sequence[Signal]) -> list[Result]:
        import numpy as np

        results: list[Any] = []
        for heard in self.network(self.context).heard(items, padded=self.pool == "none"):
            if isinstance(heard, BadFile):
                results.append(heard)
                continue
            frames, loudness = heard
            given = frames, np.array([0, len(frames)]), loudness, frames.shape[1], 0
            if self.pool == "none":
                results += self.pooled(*given)
                continue
            each: Any = [replace(self, pool=pool).pooled(*given)[0] for pool in _EVERY_POOL]
            by_order = [rows.reshape(1, 1 + self.deltas, -1, frames.shape[1]) for rows in each]
            results.append(np.concatenate(by_order, axis=2))
        return results

    def columns(self, rows: Any) -> Columns:
        if self.pool == "none":
            return {"embed": rows["embed"]}
        before = _EVERY_POOL[: _EVERY_POOL.index(self.pool)] if self.pool != "mean" else ()
        first = sum(len(STATISTICS[pool]) for pool in before)
        own = rows[:, :, first : first + len(STATISTICS[self.pool])].reshape(
            len(rows), -1, rows.shape[-1]
        )
        return self.pooled_columns([("embed", f"_{n}") for n in range(rows.shape[-1])], own)

    def about(self) -> str:
        pool = "none" if self.pool == "none" else "all"
        return f"{super().about()} context={self.context} pool={pool} deltas={self.deltas}"

    def fingerprint(self) -> str | None:
        return Embedding.fingerprint(self if self.pool == "none" else replace(self, pool="mean"))


@lru_cache(maxsize=1)  # for `predict` and `featurize`, which are called again and again
def _network(kind: str, model: Model, layer: int, device: str, context: int | None = None) -> Any:
    if kind == "image":
        from featmill.featurizers.pretrained.looking import Viewer

        return Viewer(model, layer, device)
    from featmill.featurizers.pretrained.listening import Listener, Whisper

    if model.architecture == "whisper":
        return Whisper(model, layer, device, context)
    return Listener(model, layer, device)
