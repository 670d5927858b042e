"""Keys: 64-bit numbers that belong to a row or a unit whatever else is in the table."""

import numpy as np
import pyarrow as pa
from xxhash import xxh3_64_intdigest

from featmill.arrow import to_numpy


def text_keys(texts: list[str]) -> np.ndarray:
    hashes = (xxh3_64_intdigest(text.encode(errors="replace")) for text in texts)
    return np.fromiter(hashes, np.uint64, len(texts))


def column_keys(column: pa.Array) -> np.ndarray:
    """Of each cell's text. Null has a key too."""
    encoded = column.dictionary_encode(null_encoding="encode")
    return text_keys(list(map(str, encoded.dictionary.to_pylist())))[to_numpy(encoded.indices)]


def shuffled(keys: np.ndarray, seed: int) -> np.ndarray:
    """Other keys, whose order is as good as random. The mixing is SplitMix64's."""
    mixed = keys.astype(np.uint64) + np.uint64(xxh3_64_intdigest(str(seed).encode()))
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    return mixed ^ (mixed >> np.uint64(31))
