"""Models of pictures: the class token, or the average over the picture."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image

from featmill.blocks.step import Result
from featmill.errors import BadFile
from featmill.featurizers.pretrained.network import Given, Network
from featmill.formats.images.stack import Stack

_MOST_ASPECT = 100  # a processor enlarges the shorter side before it crops


class Viewer(Network):
    def load_preparation(self, folder: Any, settings: Mapping[str, Any]) -> Any:
        # With torchvision installed, it would otherwise resize to other pixels.
        return transformers.AutoImageProcessor.from_pretrained(folder, backend="pil", **settings)

    def part_of(self, whole: Any) -> Any:
        if whole.config.is_encoder_decoder:
            raise ValueError("it decodes, and has no one state of a picture")
        part = getattr(whole, "vision_model", whole)
        names = [name for name, _ in part.named_parameters()]
        self._has_class_token = any(n.endswith(("cls_token", "class_embedding")) for n in names)
        self._is_convolutional = not any("attention" in n or "attn" in n for n in names)
        return part.to(memory_format=torch.channels_last) if self._is_convolutional else part

    def try_out(self) -> None:
        if self.model.architecture in ("vit", "dinov2", "resnet"):
            return
        noise = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
        first, second = (self._see([noise])[0] for _ in range(2))
        if first.ndim != 1 or not np.allclose(first, second, atol=1e-3):
            raise ValueError("it does not give a picture one state, the same each time")

    def states(self, given: dict[str, Any]) -> Any:
        if self._is_convolutional:
            given["pixel_values"] = given["pixel_values"].contiguous(
                memory_format=torch.channels_last
            )
        return super().states(given)

    def reduced(self, states: Any) -> Any:
        if states.ndim == 4:
            return states.mean((2, 3))
        return states[:, 0].clone() if self._has_class_token else states.mean(1)

    def seen(self, stacks: Sequence[Stack]) -> list[Result]:
        rows: list[list[np.ndarray]] = [[] for _ in stacks]
        faults: dict[int, BadFile] = {}

        def images() -> Iterator[tuple[int, np.ndarray]]:
            for place, stack in enumerate(stacks):
                pixels = stack.in_colour(own_size=True).pixels
                if max(sides := pixels.shape[1:3]) > _MOST_ASPECT * min(sides):
                    faults[place] = BadFile(
                        "at {1} x {0}, it is too narrow for a model".format(*sides)
                    )
                elif pixels.dtype != np.uint8 and 0 < pixels.max() <= 1:
                    faults[place] = BadFile(
                        "its values are at most 1, and a model takes white as 255; multiply by 255"
                    )
                else:
                    yield from ((place, image) for image in pixels)

        for place, row in self.in_batches(self._see, images()):
            rows[place].append(row)
        return [faults.get(place) or np.array(own) for place, own in enumerate(rows)]

    def _see(self, images: Sequence[np.ndarray]) -> list[np.ndarray]:
        return self.run(list(map(self._given, images)))

    def _given(self, pixels: np.ndarray) -> Given:
        if pixels.dtype != np.uint8:
            pixels = pixels.round().clip(0, 255).astype(np.uint8)
        given = self.preparation(Image.fromarray(pixels), return_tensors="np")
        return {"pixel_values": given["pixel_values"].astype(np.float32, copy=False)}
