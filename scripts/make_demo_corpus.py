"""Write the synthetic corpus of `featmill build audio-mnist --demo`. Needs espeak-ng on PATH.

    python scripts/make_demo_corpus.py featmill/datasets/synthetic-digits.zip

Ten eSpeak NG voices say each digit twice, at a seeded speed and pitch, over faint noise.
"""

import io
import json
import subprocess
import sys
import zipfile
from itertools import product

import numpy as np
import soundfile
import soxr

RATE = 8000
TAKES = 2
WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
VOICES = (
    ("en-us", "m1"),
    ("en-gb", "f1"),
    ("en-gb-scotland", "m2"),
    ("en-us", "f2"),
    ("en-gb-x-rp", "m3"),
    ("en-029", "f3"),
    ("en-us-nyc", "m4"),
    ("en-gb-x-rp", "f4"),
    ("en-gb", "m7"),
    ("en-us", "f5"),
)


def spoken(word: str, voice: str, random: np.random.Generator) -> bytes:
    speed, pitch = random.integers(135, 190), random.integers(38, 62)
    command = ["espeak-ng", "--stdout", "-z", "-v", voice, "-s", str(speed), "-p", str(pitch), word]
    wav = subprocess.run(command, capture_output=True, check=True).stdout
    speech, rate = soundfile.read(io.BytesIO(wav))
    loud = np.flatnonzero(np.abs(speech) > 0.003)
    speech = np.pad(soxr.resample(speech[loud[0] : loud[-1]], rate, RATE), RATE // 40)
    clip = speech * random.uniform(0.3, 0.8) + random.normal(0, 2e-4, len(speech))
    file = io.BytesIO()
    soundfile.write(file, clip, RATE, "PCM_16", format="WAV")
    return file.getvalue()


def main(path: str) -> None:
    random = np.random.default_rng(0)
    files, speakers = {}, {}
    for number, (accent, variant) in enumerate(VOICES, 1):
        speaker = f"synthetic{number:02d}"
        gender = "female" if variant.startswith("f") else "male"
        speakers[speaker] = {"accent": accent, "gender": gender, "origin": "synthetic"}
        for digit, take in product(range(10), range(TAKES)):
            name = f"{speaker}/{digit}_{speaker}_{take}.wav"
            files[name] = spoken(WORDS[digit], f"{accent}+{variant}", random)
    files["audioMNIST_meta.txt"] = json.dumps(speakers, indent=1).encode()
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, 9)


if __name__ == "__main__":
    main(sys.argv[1])
