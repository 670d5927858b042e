"""Reading many files in one call, since each of Python's own calls hands the GIL over and back."""

import numpy as np

from featmill.kernels.compiler import call_c, compiled


@compiled
def read_files(
    functions: np.ndarray, flags: int, paths: np.ndarray, buffers: np.ndarray, sizes: np.ndarray
) -> None:
    """All are addresses: of C's open, read and close, of the paths, and of room for each file.

    The size of a file that does not fill its room exactly becomes 0. The last room is a spare byte.
    """
    for file in range(len(paths)):
        descriptor = call_c(functions[0], paths[file], flags, 0) if sizes[file] else -1
        if descriptor < 0:
            sizes[file] = 0
            continue
        found = call_c(functions[1], descriptor, buffers[file], sizes[file])
        if found != sizes[file] or call_c(functions[1], descriptor, buffers[len(paths)], 1):
            sizes[file] = 0
        call_c(functions[2], descriptor, 0, 0)
