"""What a table's cells say of the source's split."""

import numpy as np
import pyarrow as pa

from featmill.arrow import codes, from_list, take
from featmill.errors import FeatmillError
from featmill.formats.tables.cells import Cells
from featmill.formats.tables.names import Named
from featmill.formats.tables.numbers import numbers_in
from featmill.formats.tables.sheet import Sheet
from featmill.messages import for_shell
from featmill.splits.names import SPELLINGS


def is_unlabelled(
    file: str, sheet: Sheet, own: Named, training: Named, label: str | None, may_ask: bool
) -> bool:
    """Whether a testing file is a competition's. It may have an id that the training file lacks."""
    if label in own:
        return bool(numbers_in(sheet.columns[own[label]], "").missing.all())
    if any(not name.endswith("id") for name in own.keys() - training.keys()):
        return False  # the label may be there under another name
    lacking = [name for name in training if name not in own]
    if not label and may_ask and len(lacking) == 1:
        raise FeatmillError(
            f"{file} has no column {lacking[0]}, which the training rows have. "
            f"If that is the label, build with --label {for_shell(lacking[0])}."
        )
    return bool(label)


def splits_in(cells: Cells) -> pa.Array | None:
    """The column `split` under our splits' names, or None if it mostly holds something else."""
    numbers, values = codes(cells.text("split"))
    names = [SPELLINGS.get(value.lower()) for value in (*values, "")]
    unknown = np.array([name is None for name in names])[numbers]
    if unknown.mean() > 0.5:
        return None
    cells.refuse("split", unknown, "is not training, development or testing")
    return take(from_list(names), numbers % len(names))
