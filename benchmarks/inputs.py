"""Synthetic inputs for timing, made from the demo corpus and from seeds. Never quote accuracies."""

import gzip
import io
import json
import struct
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.io
import soundfile
import soxr
from PIL import Image

from featmill.datasets.audio_mnist import DEMO

SPLITS = ("training", "development", "testing")


def once(path: Path, make: Callable[..., object], *arguments: Any, **options: Any) -> Path:
    """`path`, made by `make(path, ...)` unless an earlier run finished it."""
    done = path.with_name(f".{path.name}.done")
    if not done.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        make(path, *arguments, **options)
        done.touch()
    return path


def recordings(
    folder: Path,
    count: int,
    seconds: float = 0.64,
    rate: int = 48_000,
    channels: int = 1,
    suffix: str = "wav",
    spread: float = 0.3,
) -> None:
    """AudioMNIST's layout: speech over faint noise, so that no two files are equal."""
    random = np.random.default_rng(0)
    with zipfile.ZipFile(DEMO) as demo:
        names = [name for name in demo.namelist() if name.endswith(".wav")]
        words = [soxr.resample(*soundfile.read(io.BytesIO(demo.read(n))), rate) for n in names]
    noise = random.normal(0, 3e-4, (int(4 * seconds * rate) + count, channels))
    speakers = min(count, max(count // 500, 6))
    for number in range(count):
        take, speaker = divmod(number, speakers)
        length = int(random.uniform(1 - spread, 1 + spread) * seconds * rate)
        clip = noise[number : number + length] + np.resize(words[number % len(words)], (length, 1))
        path = (
            folder / f"{speaker + 1:02d}" / f"{take % 10}_{speaker + 1:02d}_{take // 10}.{suffix}"
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, clip, rate, "PCM_16")
    fields = {
        f"{s + 1:02d}": {"age": 20 + s % 40, "gender": "mf"[s % 5 == 0]} for s in range(speakers)
    }
    (folder / "audioMNIST_meta.txt").write_text(json.dumps(fields))


def zipped_recordings(path: Path, count: int) -> None:
    folder = once(path.with_suffix(""), recordings, count)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in sorted(folder.rglob("*.*")):
            archive.write(file, file.relative_to(folder))


def digits(count: int) -> np.ndarray:
    """28 x 28 strokes on black, about as sparse as MNIST's."""
    random = np.random.default_rng(1)
    coarse = Image.fromarray(random.integers(0, 256, (count * 7, 7), np.uint8))
    smooth = np.asarray(coarse.resize((28, count * 28)), np.int16).reshape(count, 28, 28)
    return ((smooth - 185) * 6).clip(0, 255).astype(np.uint8)


def digit_folders(folder: Path, count: int, suffix: str) -> None:
    for number, image in enumerate(digits(count)):
        path = folder / SPLITS[max(number % 7 - 4, 0)] / str(number % 10) / f"{number}.{suffix}"
        path.parent.mkdir(parents=True, exist_ok=True)
        if suffix == "png":
            Image.fromarray(image).save(path)
        elif suffix == "npy":
            np.save(path, image)
        else:
            np.savetxt(path, image, **({"fmt": "%d", "delimiter": ","} if suffix == "csv" else {}))


def photographs(folder: Path, count: int) -> None:
    random = np.random.default_rng(2)
    for number in range(count):
        (folder / f"class{number % 4}").mkdir(parents=True, exist_ok=True)
        coarse = Image.fromarray(random.integers(0, 256, (60, 80, 3), np.uint8))
        coarse.resize((640, 480)).save(folder / f"class{number % 4}" / f"{number}.jpg")


def mat_files(folder: Path, count: int) -> None:
    folder.mkdir(exist_ok=True)
    names = [f"{split}_{digit}" for split in ("train", "test") for digit in (0, 1)]
    for name, images in zip(names, np.array_split(digits(count), 4), strict=True):
        labels = np.full((len(images), 1), int(name[-1]), np.uint8)
        for part, array in (("img", images.transpose(1, 2, 0)), ("label", labels)):
            path = folder / f"{name}_{part}.mat"
            scipy.io.savemat(path, {f"target_{part}": array}, do_compression=True)


def idx_files(folder: Path, count: int) -> None:
    folder.mkdir(exist_ok=True)
    for split, images in zip(("t10k", "train"), np.split(digits(count), [count // 7]), strict=True):
        labels = (np.arange(len(images)) % 10).astype(np.uint8)
        for name, array in (("images-idx3", images), ("labels-idx1", labels)):
            header = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape)
            (folder / f"{split}-{name}-ubyte.gz").write_bytes(
                gzip.compress(header + array.tobytes(), 6)
            )


def measurements(count: int) -> pd.DataFrame:
    """Eight columns of short numbers, and a label."""
    random = np.random.default_rng(3)
    columns = {f"x{n}": random.gamma(9, 10, count).round(n % 4) for n in range(8)}
    return pd.DataFrame(columns | {"label": random.integers(0, 2, count)})


def csv_file(path: Path, count: int) -> None:
    measurements(count).to_csv(path, index=False)


def csv_with_gaps(path: Path, count: int) -> None:
    frame = measurements(count)
    gaps = np.random.default_rng(4).random(frame.shape) < 0.02
    frame.mask(gaps & (frame.columns != "label")).to_csv(path, index=False)


def csv_of_digits(path: Path, count: int) -> None:
    frame = pd.DataFrame(digits(count).reshape(count, -1)).add_prefix("pixel")
    frame.assign(label=np.arange(count) % 10).to_csv(path, index=False)


def wide_csv(path: Path, columns: int) -> None:
    frame = pd.DataFrame(np.random.default_rng(5).normal(size=(100, columns)).round(4))
    frame.add_prefix("gene").assign(label=np.arange(100) % 2).to_csv(path, index=False)


def split_files(folder: Path, count: int) -> None:
    folder.mkdir(exist_ok=True)
    frame = measurements(count)
    for split, start, stop in zip(SPLITS, (0, 6, 8), (6, 8, 10), strict=True):
        part = frame[count * start // 10 : count * stop // 10]
        part.to_csv(folder / f"{split}.txt", header=False, index=False)


def songs(path: Path, count: int) -> None:
    frame = measurements(count).round().astype(int)
    frame.columns = pd.Index(
        "year bpm energy valence liveness acousticness speechiness popularity dB".split()  # noqa: SIM905
    )
    for name, distinct in (("top genre", 50), ("artist", count // 3), ("title", count)):
        frame.insert(0, name, [f"{name}, number {row % distinct}" for row in range(count)])
    frame.to_csv(path, index=False)
