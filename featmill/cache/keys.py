"""128-bit hashes as rows of an array, uint64 (hashes, 2), and finding some among others."""

import numpy as np


def as_keys(hashes: bytes | memoryview) -> np.ndarray:
    return np.frombuffer(hashes, "<u8").reshape(-1, 2)


class Lookup:
    """It sorts by first halves. Of two keys that share one, a miss costs only a recomputation."""

    def __init__(self, keys: np.ndarray) -> None:
        self._keys = keys
        self._order = np.argsort(keys[:, 0])
        self._sorted = keys[self._order, 0]

    def __len__(self) -> int:
        return len(self._keys)

    def places(self, wanted: np.ndarray) -> np.ndarray:
        """A position of each of `wanted` among the keys, always the same for one key, or -1."""
        if not len(self._keys):
            return np.full(len(wanted), -1)
        places = self._order.take(self._sorted.searchsorted(wanted[:, 0]), mode="clip")
        differing = self._keys[places] ^ wanted
        return np.where(differing[:, 0] | differing[:, 1], -1, places)
