"""One answer for each recording, from those of its windows."""

import numpy as np

from featmill.analyses.subject import Subject
from featmill.arrow import codes
from featmill.errors import UsageError


def files_of(subject: Subject) -> np.ndarray:
    """Each row's recording, as a number. Each must have one label."""
    if not subject.is_cut:
        raise UsageError(
            f"--vote file needs a table built with --window, and {subject.name} is not."
        )
    files, names = codes(subject.table.file.column("file"))
    firsts = np.unique(files, return_index=True)[1]
    if (mixed := subject.targets != subject.targets[firsts][files]).any():
        raise UsageError(
            f"--vote file needs one label for each recording, and the rows of "
            f"{names[files[mixed.argmax()]]} have several. Leave it out."
        )
    return files


def voted(answers: np.ndarray, files: np.ndarray, is_quantity: bool) -> np.ndarray:
    """For each file, in the order of their numbers: the mean, or the class with most rows.

    Of classes with as many, the first wins.
    """
    files = np.unique(files, return_inverse=True)[1]
    if is_quantity:
        return np.bincount(files, answers) / np.bincount(files)
    width = int(answers.max()) + 1
    pairs, counts = np.unique(files * width + answers, return_counts=True)
    order = np.lexsort((-counts, pairs // width))
    return pairs[order[np.flatnonzero(np.diff(pairs // width, prepend=-1))]] % width
