"""Small models with random weights, and what transformers itself makes of an input."""

import numpy as np
from PIL import Image

from tests.making import put

SMALL = {
    "hidden_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 8,
}
WAVES = SMALL | {
    "conv_dim": [8] * 7,
    "num_conv_pos_embeddings": 4,
    "num_conv_pos_embedding_groups": 2,
}


def saved(
    folder="model", kind="Wav2Vec2", preparation="Wav2Vec2FeatureExtractor", seed=0, **config
):
    import torch
    import transformers

    torch.manual_seed(seed)
    settings = getattr(transformers, f"{kind}Config")(**config or WAVES)
    transformers.AutoModel.from_config(settings).save_pretrained(folder)
    getattr(transformers, preparation)().save_pretrained(folder)
    return folder


def pictures(folder="in", count=3):
    random = np.random.default_rng(0)
    for number in range(count):
        pixels = random.integers(0, 256, (9, 12 + number, 3), np.uint8)
        Image.fromarray(pixels).resize((300 + 9 * number, 250)).save(
            put(f"{folder}/{number}.png", b"")
        )
    return folder


def hidden(name, given, layer):
    """Of a 16 kHz signal or a picture, as the model's card has it."""
    import torch
    import transformers

    model = transformers.AutoModel.from_pretrained(name).eval()
    if isinstance(given, np.ndarray):
        preparation = transformers.AutoFeatureExtractor.from_pretrained(name)
        inputs = preparation(given, sampling_rate=16_000, return_tensors="pt")
    else:
        preparation = transformers.AutoImageProcessor.from_pretrained(name, backend="pil")
        inputs = preparation(given, return_tensors="pt")
    part = model.encoder if model.config.is_encoder_decoder else model
    with torch.inference_mode():
        found = part(**inputs, output_hidden_states=True)
    return (found.last_hidden_state if layer == -1 else found.hidden_states[layer])[0].numpy()
