"""--embed beside the loop of the models' cards, which this module runs as a program."""

import shutil
import sys
from pathlib import Path

from benchmarks import inputs
from benchmarks.breadth import FEATMILL
from benchmarks.memory import measured

MODELS = {
    "openai/whisper-tiny": ("audio", 10),
    "facebook/wav2vec2-base-960h": ("audio", 2),
    "facebook/dinov2-small": ("images", 2),
    "google/vit-base-patch16-224": ("images", 2),
    "microsoft/resnet-50": ("images", 2),
}


def main(work: Path, recordings: Path | None, pictures: Path | None) -> None:
    sources = {
        "audio": recordings or inputs.once(work / "500-words", inputs.recordings, 500, rate=16_000),
        "images": pictures or inputs.once(work / "500-jpg", inputs.photographs, 500),
    }
    print(
        "\n### Embeddings\n\n| model | ours (s) | peak (MB) | peer (s) | its peak | ratio | goal |"
    )
    print("|---" * 7 + "|")
    for model, (dataset, goal) in MODELS.items():
        scratch, source = work / "embeddings", sources[dataset]
        build = *FEATMILL, "build", dataset, source, "--embed", model, "--cache-dir", scratch
        measured(*build, "--limit", 1, "--split", "none")  # downloads and compiles
        shutil.rmtree(scratch)
        ours = measured(*build, "--device", "cpu")
        peer = measured(sys.executable, "-m", __name__, model, source, scratch / "peer.npy")
        shutil.rmtree(scratch)
        ratio = peer.seconds / ours.seconds
        times = (f"{run.seconds:.1f} | {run.megabytes:,.0f}" for run in (ours, peer))
        verdict = f"{goal}x" + ("" if ratio >= goal else ", missed")
        print(f"| {model} | {' | '.join(times)} | {ratio:.1f}x | {verdict} |", flush=True)


def as_the_cards_do(name: str, source: str, out: str) -> None:
    """Batches of 16, padded as the processor pads them, through every layer."""
    import numpy as np
    import soundfile
    import soxr
    import torch
    import transformers
    from PIL import Image

    listens = MODELS[name][0] == "audio"
    files = sorted(Path(source).rglob("*.wav" if listens else "*.jpg"))
    model = transformers.AutoModel.from_pretrained(name).eval()
    is_whisper, rows = model.config.model_type == "whisper", []
    kind = transformers.AutoFeatureExtractor if listens else transformers.AutoImageProcessor
    processor = kind.from_pretrained(name)
    for some in (files[start : start + 16] for start in range(0, len(files), 16)):
        if listens:
            signals = [
                soxr.resample(*soundfile.read(file, dtype="float32"), 16_000) for file in some
            ]
            padding = "max_length" if is_whisper else "longest"
            given = processor(signals, sampling_rate=16_000, padding=padding, return_tensors="pt")
        else:
            given = processor(
                [Image.open(file).convert("RGB") for file in some], return_tensors="pt"
            )
        with torch.inference_mode():
            states = (model.encoder if is_whisper else model)(**given).last_hidden_state
        rows.append(states.mean(1).numpy())
    np.save(out, np.concatenate(rows))


if __name__ == "__main__":
    as_the_cards_do(*sys.argv[1:])
