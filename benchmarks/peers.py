"""What a user would write without featmill. Each takes a source and writes to `out`.

    python -m benchmarks.peers NAME SOURCE OUT [SETTINGS AS JSON]

Each imports only what it needs, so that timing the whole process is fair to it.
"""

import json
import os
import sys
from functools import partial
from pathlib import Path
from typing import Any


def _save(out: str, matrix: Any, **others: Any) -> None:
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    columns = {
        f"x{n}": column for n, column in enumerate(np.ascontiguousarray(np.transpose(matrix)))
    }
    pq.write_table(pa.table(others | columns), out)


def _recordings(source: str) -> list[str]:
    return sorted(map(str, Path(source).glob("*/*_*")))


def textbook_row(path: Any, fft_size: int = 2048, pool: str = "mean", deltas: bool = False) -> Any:
    import logging

    import librosa
    import numpy as np
    from python_speech_features import delta, mfcc

    logging.disable(logging.WARNING)  # python_speech_features warns on every truncated frame
    signal, rate = librosa.load(path, sr=48_000)
    frames = mfcc(signal, rate, numcep=40, nfilt=40, nfft=fft_size)
    frames = np.hstack([frames, delta(frames, 2)]) if deltas else frames
    if pool == "segments":
        return np.concatenate([span.mean(axis=0) for span in np.array_split(frames, 8)])
    return np.concatenate([frames.mean(axis=0), *([frames.std(axis=0)] if pool != "mean" else [])])


def librosa_row(path: str) -> Any:
    import librosa
    import numpy as np
    from librosa import feature

    y, sr = librosa.load(path, sr=48_000)
    spectral = (
        feature.mfcc,
        feature.chroma_stft,
        feature.spectral_centroid,
        feature.spectral_rolloff,
    )
    frames = [
        *(each(y=y, sr=sr) for each in spectral),
        feature.zero_crossing_rate(y),
        feature.rms(y=y),
    ]
    return np.vstack(frames).mean(axis=1)


def loudness_row(path: str) -> Any:
    import librosa

    from benchmarks.loudness import loudness

    return list(loudness(*librosa.load(path, sr=48_000)).values())  # type: ignore[arg-type]


def _in_pool(row: Any, source: str, out: str) -> None:
    from joblib import Parallel, delayed

    if source.endswith(".zip"):
        import io
        import zipfile

        archive = zipfile.ZipFile(source)
        files = [name for name in archive.namelist() if name.endswith(".wav")]
        tasks = (delayed(row)(io.BytesIO(archive.read(name))) for name in files)
    else:
        files = _recordings(source)
        tasks = (delayed(row)(file) for file in files)
    _save(out, Parallel(-1)(tasks), id=files)


def loop(source: str, out: str) -> None:
    files = _recordings(source)
    _save(out, list(map(textbook_row, files)), id=files)


def pool(source: str, out: str, **settings: Any) -> None:
    _in_pool(partial(textbook_row, **settings), source, out)


def librosa_pool(source: str, out: str, **_: Any) -> None:
    _in_pool(librosa_row, source, out)


def loudness_pool(source: str, out: str, **_: Any) -> None:
    _in_pool(loudness_row, source, out)


def memory(source: str, out: str) -> None:
    from joblib import Memory

    _in_pool(Memory(out + ".memory", verbose=0).cache(textbook_row), source, out)


def hugging_face(source: str, out: str) -> None:
    from datasets import Dataset

    files = _recordings(source)
    if not os.path.exists(listing := out + ".csv"):
        Path(listing).write_text("\n".join(["file", *files]))
    paths = Dataset.from_csv(listing, cache_dir=out + ".datasets")
    rows = paths.map(lambda row: {"mfcc": textbook_row(row["file"])}, num_proc=os.cpu_count())
    _save(out, rows.with_format("numpy")["mfcc"][:], id=files)


def native(source: str, out: str) -> None:
    """auvux-dsp's C++ kernel on a thread per core: the same amount of work, no cache, no checks."""
    import wave
    from concurrent.futures import ThreadPoolExecutor

    import numpy as np
    from auvux import dsp

    dsp.set_num_threads(1)
    shape = {"n_fft": 2048, "win_length": 1200, "hop_length": 480, "center": False}
    transform = dsp.MFCC(sr=48_000, n_mels=40, n_mfcc=40, **shape)
    files = _recordings(source)
    matrix = np.empty((len(files), 40), np.float32)

    def fill(start: int) -> None:
        for row in range(start, min(start + 250, len(files))):
            with wave.open(files[row]) as file:
                pcm = np.frombuffer(file.readframes(file.getnframes()), "<i2")
            matrix[row] = transform(pcm * np.float32(1 / 32_768)).mean(axis=1)

    with ThreadPoolExecutor(os.cpu_count()) as executor:
        list(executor.map(fill, range(0, len(files), 250)))
    _save(out, matrix, id=files)


def logmel_native(source: str, out: str) -> None:
    """auvux-dsp's mel spectrogram of each 16 kHz clip, on a thread per core, saved as one array."""
    from concurrent.futures import ThreadPoolExecutor

    import numpy as np
    import soundfile
    from auvux import dsp

    dsp.set_num_threads(1)
    transform = dsp.MelSpectrogram(sr=16_000, n_mels=64, n_fft=512, win_length=400, hop_length=160)

    def of_some(files: list[str]) -> list[Any]:
        signals = (soundfile.read(file, dtype="float32")[0] for file in files)
        return [np.log(transform(signal).T + 1e-10) for signal in signals]

    files = _recordings(source)
    with ThreadPoolExecutor(os.cpu_count()) as executor:
        found = executor.map(of_some, (files[at : at + 8] for at in range(0, len(files), 8)))
        rows = [row for some in found for row in some]
    np.savez(out, frames=np.concatenate(rows), lengths=list(map(len, rows)))


def digit_files(source: str, out: str, brightness: bool = False) -> None:
    import numpy as np

    files = sorted(Path(source).glob("*/*/*"))
    read: Any = {".txt": np.loadtxt, ".csv": partial(np.loadtxt, delimiter=","), ".npy": np.load}
    if files[0].suffix == ".png":
        from PIL import Image

        read[".png"] = lambda file: np.asarray(Image.open(file))
    matrix = np.array([read[file.suffix](file).ravel() for file in files])
    matrix = np.column_stack([matrix.mean(axis=1), matrix.std(axis=1)]) if brightness else matrix
    _save(out, matrix, id=list(map(str, files)), label=[int(file.parent.name) for file in files])


def photographs(source: str, out: str, resize: str) -> None:
    import numpy as np
    from PIL import Image

    files = sorted(Path(source).glob("*/*"))
    width, height = map(int, resize.split("x"))
    rows = [
        np.asarray(Image.open(file).convert("L").resize((width, height))).ravel() for file in files
    ]
    _save(out, rows, id=list(map(str, files)), label=[file.parent.name for file in files])


def mat_files(source: str, out: str) -> None:
    import numpy as np
    from scipy.io import loadmat

    folder = Path(source)
    images = np.concatenate([loadmat(f)["target_img"] for f in sorted(folder.glob("*img.mat"))], 2)
    labels = np.concatenate([loadmat(f)["target_label"] for f in sorted(folder.glob("*label.mat"))])
    _save(out, np.column_stack([images.mean((0, 1)), images.std((0, 1))]), label=labels.ravel())


def idx_files(source: str, out: str, **_: Any) -> None:
    import gzip

    import numpy as np

    def read(pattern: str, header: int) -> Any:
        files = sorted(Path(source).glob(pattern))
        return np.concatenate(
            [np.frombuffer(gzip.decompress(f.read_bytes())[header:], "u1") for f in files]
        )

    _save(out, read("*images*", 16).reshape(-1, 784), label=read("*labels*", 8))


def _save_frame(frame: Any, out: str) -> None:
    frame.insert(0, "id", "rows.csv:" + frame.index.astype(str))
    frame.to_parquet(out, index=False)


def _split_and_save(frame: Any, out: str, scale: str = "", impute: str = "") -> None:
    """A stratified 60/20/20 split, with medians and min-max scaling from the training rows."""
    import numpy as np

    shuffled = frame["label"].sample(frac=1, random_state=0)
    place = (
        shuffled.groupby(shuffled).cumcount() / shuffled.map(shuffled.value_counts())
    ).sort_index()
    frame["split"] = np.array(["training", "development", "testing"])[
        np.digitize(place, [0.6, 0.8])
    ]
    if impute:
        frame = frame.fillna(frame[frame["split"] == "training"].median(numeric_only=True))
    if scale:
        names = frame.columns.difference(["label", "split"])
        training = frame.loc[frame["split"] == "training", names]
        frame[names] = (frame[names] - training.min()) / (training.max() - training.min())
    _save_frame(frame, out)


def csv_file(source: str, out: str, **fitting: str) -> None:
    import pandas as pd

    _split_and_save(pd.read_csv(source), out, **fitting)


def split_files(source: str, out: str, impute: str | None = None) -> None:
    import pandas as pd

    names = [*"abcdefgh", "label"]
    parts = {file.stem: pd.read_csv(file, names=names) for file in Path(source).glob("*.txt")}
    frame = pd.concat(parts, names=["split", "row"])
    if impute:
        known = frame[names[1:6]].where(frame[names[1:6]] != 0)
        frame[names[1:6]] = known.fillna(known.loc["training"].median())
    _save_frame(frame.reset_index("split"), out)


def songs(source: str, out: str) -> None:
    import pandas as pd

    names = ["acousticness", "speechiness", "liveness"]
    frame = pd.read_csv(source)[["title", "artist", "top genre", "year", *names]]
    values = frame[names]
    frame = frame[((values - values.mean()).abs() < 3 * values.std(ddof=0)).all(axis=1)].copy()
    frame[names] = (frame[names] - frame[names].min()) / (frame[names].max() - frame[names].min())
    _save_frame(frame, out)


def blobs(source: str, out: str, samples: int) -> None:
    import pandas as pd
    from sklearn.datasets import make_blobs

    points, labels = make_blobs(samples, random_state=0)
    _split_and_save(pd.DataFrame(points, columns=["x", "y"]).assign(label=labels), out)


def gaussian(source: str, out: str, samples: int) -> None:
    import numpy as np

    _save(out, np.random.RandomState(0).multivariate_normal([0, 0], np.eye(2), samples))


def export(source: str, out: str, format: str = "txt") -> None:
    import numpy as np
    import pandas as pd

    os.makedirs(out, exist_ok=True)
    for split, frame in pd.read_parquet(source).groupby("split"):
        numbers, path = frame.select_dtypes("number"), f"{out}/{split}.{format}"
        if format == "csv":
            numbers.to_csv(path)
        elif format == "npz":
            np.savez(
                path,
                X=numbers.iloc[:, :-1].to_numpy(float),
                y=numbers["label"],
                id=frame["id"].to_numpy(str),
            )
        else:
            matrix = numbers.to_numpy()
            np.savetxt(path, matrix, "%.17g" if matrix.dtype.kind == "f" else "%d", ",")


if __name__ == "__main__":
    from benchmarks import peers  # under its own name, so that worker processes can import it

    name, source, out, *settings = sys.argv[1:]
    getattr(peers, name)(source, out, **json.loads(settings[0] if settings else "{}"))
