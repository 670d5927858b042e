"""The rows of recordings that are cut into windows or labelled spans."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from featmill.arrow import from_numpy, take
from featmill.blocks.packed import Blocks
from featmill.datasets.catalog import Catalog
from featmill.datasets.rows import Rows
from featmill.errors import Problem
from featmill.formats.audio.decoder import END, HASH, LENGTH, RATE, SPAN, START

SPAN_FIELDS = ("file", "start", "end")
_OVERHANG_SECONDS = 0.05  # by which rounding, or another decoder, can make a span end late


class Span(NamedTuple):
    start: float
    end: float
    row: int  # in the catalog's `part_fields`
    place: str  # its file and line


def rows_of_spans(catalog: Catalog, hashes: np.ndarray, parts: Blocks) -> Rows:
    """Only whole recordings are copies: equal windows, as silent ones are, tie none together."""
    cuts = np.frombuffer(parts.data, np.int64).reshape(-1, SPAN + 1)
    rows = Rows.of_parts(catalog, parts.counts, content=cuts[:, HASH], is_cut=True)
    keys = hashes[rows.files, 0] + rows.parts.astype(np.uint64)
    fields, kept = dict(rows.fields), np.ones(len(rows), bool)
    bad = list(catalog.bad_parts)
    if catalog.labels:
        events = np.zeros(len(rows), np.int64)
        ends = np.cumsum(parts.counts)
        for path, name, start, end in zip(
            catalog.paths, catalog.ids.to_pylist(), ends - parts.counts, ends, strict=True
        ):
            seconds, spans = cuts[start, LENGTH] / cuts[start, RATE], catalog.labels[path]
            found, latest = set(cuts[start:end, SPAN].tolist()), seconds + _OVERHANG_SECONDS
            inside = [
                n in found and s.start < seconds and s.end <= latest for n, s in enumerate(spans)
            ]
            bad += [
                Problem(s.place, f"{s.start:g} to {s.end:g} s is outside {name}, of {seconds:g} s")
                for s, fits in zip(spans, inside, strict=True)
                if not fits
            ]
            kept[start:end] = np.append(inside, False)[cuts[start:end, SPAN]]
            events[start:end] = np.array([*(span.row for span in spans), 0])[cuts[start:end, SPAN]]
        fields |= {name: take(column, events) for name, column in catalog.part_fields.items()}
    times = [from_numpy(cuts[:, each] / cuts[:, RATE]) for each in (START, END)]
    ours = dict(zip(SPAN_FIELDS, [take(catalog.ids, rows.files), *times], strict=True))
    fields = ours | {f"source_{n}" if n in ours else n: column for n, column in fields.items()}
    rows = replace(rows, fields=fields, keys=lambda: keys, bad=bad)
    return rows.take(np.flatnonzero(kept))
