"""Reading many files in one call, since each of Python's own calls hands the GIL over and back."""

import numpy as np

from featmill.kernels.compiler import call_c, compiled


@compiled
def read_files(
    functions: np.ndarray, flags: int, paths: np.ndarray, buffers: np.ndarray, sizes: np.ndarray
) -> None:
    """All are addresses: of C's open, read and close, of the paths, and of room for each file.

    A room has a spare byte. The size of a file that does not have that size becomes 0.
    """
    for file in range(len(paths)):
        descriptor = call_c(functions[0], paths[file], flags, 0) if sizes[file] else -1
        if descriptor < 0:
            sizes[file] = 0
            continue
        if call_c(functions[1], descriptor, buffers[file], sizes[file] + 1) != sizes[file]:
            sizes[file] = 0
        call_c(functions[2], descriptor, 0, 0)
