"""Every problem in a dataset's raw files, found in one pass."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from featmill.arrow import take, to_numpy
from featmill.cache.folder import cache_root
from featmill.datasets.rows import Rows
from featmill.errors import Problem
from featmill.featurizers.base import Featurizer
from featmill.formats.audio.recording import Recording, as_floats
from featmill.messages import counted, listed
from featmill.options import configured
from featmill.pipeline.execution import Execution
from featmill.pipeline.locate import open_source
from featmill.pipeline.plan import plan
from featmill.pipeline.steps import Flow
from featmill.splits.units import duplicate_sets

_SILENCE = 2**-14  # one step of 16-bit audio to either side


@dataclass(frozen=True)
class Swing(Featurizer):
    """How far a recording's highest sample is from its lowest."""

    name = "swing"

    def __call__(self, recording: Recording) -> np.ndarray:
        ends = [as_floats(np.array([b.min(), b.max()])) for b in recording.at_own_rate().blocks()]
        return np.ptp(np.array(ends, np.float64)).reshape(1, 1)

    def columns(self, layout: str) -> list[str]:
        return ["swing"]


@dataclass(frozen=True)
class Size(Featurizer):
    name = "size"

    def __call__(self, images: np.ndarray) -> np.ndarray:
        return np.tile([images.shape[2], images.shape[1]], (len(images), 1))

    def columns(self, layout: str) -> list[str]:
        return ["width", "height"]


class Findings(NamedTuple):
    files: int
    problems: list[tuple[str, Problem]]  # each with its kind

    def as_json(self) -> dict[str, Any]:
        problems = [{"kind": kind, **problem._asdict()} for kind, problem in self.problems]
        return {"files": self.files, "problems": problems}

    def as_text(self) -> str:
        count = counted(len(self.problems), "problem") if self.problems else "No problems"
        lines = [f"{problem.id}: {problem.reason}" for _, problem in self.problems]
        return "\n".join([*lines, f"{count} in {counted(self.files, 'file')}."])


def validate(dataset: Any, source: Any, options: Mapping[str, Any]) -> Findings:
    execution = configured(Execution, options)
    checked = plan(dataset, {k: v for k, v in options.items() if k not in ("jobs", "cache_dir")})
    probes = {"audio": (Swing(),), "image": (Size(),)}.get(checked.dataset.kind, ())
    checked = replace(checked, featurizers=probes)
    listing = open_source(checked.dataset, source)
    flow = Flow(checked, listing, cache_root(execution.cache_dir), index="validate")
    flow.extract(execution.jobs)
    found = {"missing": checked.dataset.missing(flow.whole_catalog)}
    if flow.catalog.paths or checked.dataset.generated:
        rows = flow.rows(checked)
        found |= {"silent": _silent(rows), "size": _odd_sizes(rows), "duplicate": _duplicates(rows)}
    found = {"unreadable": [*sorted(flow.bad_files), *flow.bad_rows], **found}
    found["metadata"] = flow.catalog.gaps
    problems = [(kind, problem) for kind, each in found.items() for problem in each]
    return Findings(len(flow.catalog.paths) + len(flow.bad_files), problems)


def _named(rows: Rows, places: Any) -> list[str]:
    return take(rows.ids, np.asarray(places, np.int64)).to_pylist()


def _silent(rows: Rows) -> list[Problem]:
    if list(rows.features) != ["swing"]:
        return []
    places = np.flatnonzero(rows.features["swing"] <= _SILENCE)
    return [Problem(name, "silent") for name in _named(rows, places)]


def _odd_sizes(rows: Rows) -> list[Problem]:
    if list(rows.features) != ["width", "height"]:
        return []
    sizes = np.column_stack(list(rows.features.values()))
    distinct, counts = np.unique(sizes, axis=0, return_counts=True)
    width, height = usual = distinct[counts.argmax()]
    places = np.flatnonzero((sizes != usual).any(axis=1))
    return [
        Problem(name, f"its size is {w} x {h}, but most are {width} x {height}; see --resize")
        for name, (w, h) in zip(_named(rows, places), sizes[places], strict=True)
    ]


def _duplicates(rows: Rows) -> list[Problem]:
    splits = to_numpy(rows.fields["split"]) if "split" in rows.fields else None
    problems = []
    for same in duplicate_sets(rows.content):
        first, *others = _named(rows, same)
        where = ""
        if splits is not None:
            parts = sorted(set(map(str, splits[same])))
            where = f", across splits ({listed(parts)})" if parts[1:] else f", within {parts[0]}"
        problems.append(Problem(first, f"duplicate of {listed(others, 100)}{where}"))
    return problems
