"""The device that a model runs on. What torch says of this machine is kept: it is slow to ask."""

import json
import os
import re
import sys
from glob import glob
from typing import Any, NamedTuple

from featmill.errors import FeatmillError
from featmill.fingerprints import library_versions
from featmill.messages import listed
from featmill.precomputed import stored

# Signs of a GPU and its driver. While they stay the same, so does torch's answer.
_SIGNS = ("/dev/nvidia[0-9]*", "/dev/kfd", "/dev/dxg", "/proc/driver/nvidia/gpus/*")
_VARIABLES = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES")


class Device(NamedTuple):
    name: str  # as torch takes it
    maker: str  # what the GPU is called, which decides its rounding

    @property
    def kind(self) -> str:
        return self.name.partition(":")[0]


def device_name(value: Any) -> str:
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", name := str(value).strip().lower()):
        raise ValueError("takes auto, cpu, cuda, cuda:N or mps")
    return name


def chosen(asked: str) -> Device:
    if asked == "cpu":
        return Device("cpu", "")
    signs = [sorted(glob(pattern)) for pattern in _SIGNS]
    windows = os.path.exists(os.path.expandvars(r"%SystemRoot%\System32\nvcuda.dll"))
    machine = [sys.prefix, signs, windows, list(map(os.environ.get, _VARIABLES))]
    versions = library_versions(["torch"])
    kept = stored("devices", machine, versions, lambda: json.dumps(gpus()).encode())
    known = json.loads(kept)
    if not known and (asked != "auto" or (any(signs) and "+cpu" not in versions["torch"])):
        known = gpus()  # its driver may have been mended since
    found = {name: Device(name, maker) for name, maker in known.items()}
    if asked == "auto":
        return next(iter(found.values()), Device("cpu", ""))
    if (name := "cuda:0" if asked == "cuda" else asked) not in found:
        raise FeatmillError(f"--device {asked}: torch finds only {listed([*found, 'cpu'])} here.")
    return found[name]


def gpus() -> dict[str, str]:
    import torch

    if torch.cuda.is_available():
        return {
            f"cuda:{n}": torch.cuda.get_device_name(n) for n in range(torch.cuda.device_count())
        }
    return {"mps": "Apple"} if torch.backends.mps.is_available() else {}
