"""A table on its principal components."""

from pathlib import Path
from typing import Any

import numpy as np

from featmill.arrow import Columns
from featmill.frames import side_by_side
from featmill.tablefile.reader import TableFile
from featmill.tablefile.writer import write_table
from featmill.transforms.projection import projected


def component_names(count: int) -> list[str]:
    return [f"pc_{number}" for number in range(1, count + 1)]


def write_reduced(table: TableFile, path: Path, mean: Any, scale: Any, components: Any) -> None:
    """Write the table with `((X - mean) / scale) @ components.T` as its features."""
    path = Path(path)
    given = {"mean": mean, "scale": scale, "components": components}
    projection = {key: np.asarray(value, float) for key, value in given.items()}
    features, fitted = table.info["features"], table.info["fitted"]
    names = component_names(len(components))
    before = table.names[: table.names.index(features[0])]
    after = table.names[len(before) + len(features) :]

    def columns_at(span: slice) -> Columns:
        chunks = table.chunks(features, np.arange(span.start, span.stop))
        matrix = np.concatenate([projected(side_by_side(chunk), **projection) for chunk in chunks])
        described, labels = ({n: table.column(n)[span] for n in each} for each in (before, after))
        return described | dict(zip(names, matrix.T, strict=True)) | labels

    stored = {key: value.tolist() for key, value in projection.items()}
    fitted = fitted | {"projections": [*fitted.get("projections", []), stored]}
    info = {**table.info, "features": names, "fitted": fitted}
    info.pop("frames", None)
    write_table(path, len(table), columns_at, lambda: info, table.row_keys())
