"""Every problem in a dataset's raw files, found in one pass."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from featmill.arrow import Columns, to_numpy
from featmill.cache.folder import cache_root
from featmill.datasets.discovery.passed_over import passed_over
from featmill.datasets.rows import Rows
from featmill.errors import Problem
from featmill.featurizers.base import Featurizer
from featmill.formats.audio.signals import Signal, as_floats
from featmill.formats.images.stack import Stack
from featmill.messages import counted, in_one_line, listed, say
from featmill.options import configured
from featmill.pipeline import steps
from featmill.pipeline.execution import Execution
from featmill.pipeline.locate import open_source
from featmill.pipeline.plan import Variant, plan
from featmill.pipeline.remarks import Remarks
from featmill.pipeline.workers import Workers
from featmill.spelling import as_typed
from featmill.transforms.fitting import Fitting

_SILENCE = 2**-14  # one step of 16-bit audio to either side


@dataclass(frozen=True)
class Swing(Featurizer):
    """How far a recording's highest sample is from its lowest."""

    name = "swing"

    def block(self, recording: Signal) -> np.ndarray:
        ends = [as_floats(np.array([b.min(), b.max()])) for b in recording.at_rate(None).blocks()]
        return np.ptp(np.array(ends, np.float64)).reshape(1, 1)

    def columns(self, rows: np.ndarray) -> Columns:
        return {"swing": rows[:, 0]}


@dataclass(frozen=True)
class Size(Featurizer):
    name = "size"

    def block(self, item: Stack) -> np.ndarray:
        count, height, width = item.pixels.shape[:3]
        return np.tile([width, height], (count, 1))

    def columns(self, rows: np.ndarray) -> Columns:
        return {"width": rows[:, 0], "height": rows[:, 1]}


@dataclass(frozen=True)
class Findings:
    files: int
    problems: list[dict[str, str]]  # each with its `kind`, `id` and `reason`

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {"files": self.files, "problems": self.problems}

    def __repr__(self) -> str:
        count = counted(len(self.problems), "problem") if self.problems else "No problems"
        lines = [in_one_line(f"{problem['id']}: {problem['reason']}") for problem in self.problems]
        return as_typed("\n".join([*lines, f"{count} in {counted(self.files, 'file')}."]))


def validate(dataset: Any, source: Any, options: Mapping[str, Any]) -> Findings:
    execution = configured(Execution, options)
    checked = plan(dataset, {k: v for k, v in options.items() if k not in ("jobs", "cache_dir")})
    probes = {"audio": (Swing(),), "image": (Size(),)}.get(checked.dataset.kind, ())
    checked = replace(checked, variants={(): Variant(probes, Fitting())})
    listing, root = open_source(checked.dataset, source), cache_root(execution.cache_dir)

    remarks = Remarks()
    checked, whole = steps.catalog_of(checked, listing, remarks)
    for note in passed_over(checked.dataset, whole, listing):
        say(note)
    catalog = steps.subset_of_files(checked, whole, remarks)
    hashes = steps.hashes_of(checked, catalog, listing, root, "validate")
    extracted = steps.extract_files(checked, hashes, root, Workers(execution.jobs), remarks)
    found = {"missing": whole.missing()}
    if len(extracted.catalog) or checked.dataset.origin.generated:
        rows = steps.rows_of(checked, extracted, remarks)
        measured = extracted.features(probes, rows).computed(np.arange(len(rows)))
        found |= {"silent": _silent(rows, measured), "size": _odd_sizes(rows, measured)}
        found["duplicate"] = _duplicates(rows)
    found = {"unreadable": [*sorted(remarks.bad_files), *remarks.bad_rows], **found}
    found["metadata"] = catalog.gaps
    problems = [{"kind": kind, **one._asdict()} for kind, each in found.items() for one in each]
    return Findings(len(extracted.catalog) + len(remarks.bad_files), problems)


def _silent(rows: Rows, measured: Columns) -> list[Problem]:
    if list(measured) != ["swing"]:
        return []
    places = np.flatnonzero(measured["swing"] <= _SILENCE)
    return [Problem(name, "silent") for name in rows.named(places)]


def _odd_sizes(rows: Rows, measured: Columns) -> list[Problem]:
    if list(measured) != ["width", "height"]:
        return []
    sizes = np.column_stack(list(measured.values()))
    distinct, counts = np.unique(sizes, axis=0, return_counts=True)
    width, height = usual = distinct[counts.argmax()]
    places = np.flatnonzero((sizes != usual).any(axis=1))
    return [
        Problem(name, f"its size is {w} x {h}, but most are {width} x {height}; see --resize")
        for name, (w, h) in zip(rows.named(places), sizes[places], strict=True)
    ]


def _duplicates(rows: Rows) -> list[Problem]:
    splits = to_numpy(rows.fields["split"]) if "split" in rows.fields else None
    problems = []
    for same in rows.duplicates():
        first, *others = rows.named(same)
        where = ""
        if splits is not None:
            parts = sorted(set(map(str, splits[same])))
            where = f", across splits ({listed(parts)})" if parts[1:] else f", within {parts[0]}"
        problems.append(Problem(first, f"duplicate of {listed(others, 100)}{where}"))
    return problems
