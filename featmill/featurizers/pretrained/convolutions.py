"""The wav2vec2 family's convolutions, a few frames at a time.

At once, 30 s take 600 MB on each core, and torch keeps a plan of half a megabyte for every length.
"""

import math
from typing import Any

import torch

_FRAMES = 32


def in_steps(module: Any) -> None:
    """Make a model of that family compute them so. Its numbers change only by rounding."""
    layers = getattr(getattr(module, "feature_extractor", None), "conv_layers", None)
    if layers and all(hasattr(layer, "conv") and layer.conv.padding == (0,) for layer in layers):
        module.feature_extractor.forward = lambda samples: _convolved(layers, samples)


def _convolved(layers: Any, samples: Any) -> Any:
    """(batch, channels, frames), from (batch, samples)."""
    hop, field = math.prod(layer.conv.stride[0] for layer in layers), 1
    for layer in reversed(layers):
        field = (field - 1) * layer.conv.stride[0] + layer.conv.kernel_size[0]
    first, *others = layers
    if isinstance(getattr(first, "layer_norm", None), torch.nn.GroupNorm):
        first = _normalised_over(samples, first)
    frames, found = (samples.shape[1] - field) // hop + 1, []
    for start in range(0, frames, _FRAMES):
        end = (min(start + _FRAMES, frames) - 1) * hop + field
        states = first(samples[:, None, start * hop : end])
        for layer in others:
            states = layer(states)
        found.append(states)
    return torch.cat(found, dim=2)


def _normalised_over(samples: Any, layer: Any) -> Any:
    """It standardises each channel over all the samples, whose moments follow from the input's."""
    conv, norm = layer.conv, layer.layer_norm
    patches = samples.cpu().double().unfold(1, conv.kernel_size[0], conv.stride[0])
    centred = patches - (centre := patches.mean(1, keepdim=True))
    weights = conv.weight[:, 0].cpu().double()
    variance = ((weights @ (centred.mT @ centred / patches.shape[1])) * weights).sum(
        2, keepdim=True
    )
    mean, variance = (each.to(samples) for each in (weights @ centre.mT, variance))
    scale = norm.weight[:, None] / (variance + norm.eps).sqrt()
    shift = norm.bias[:, None] - mean * scale  # in which the convolution's own bias cancels

    def apply(some: Any) -> Any:
        states = torch.nn.functional.conv1d(some, conv.weight, None, conv.stride)
        return layer.activation(torch.addcmul(shift, states, scale))

    return apply
