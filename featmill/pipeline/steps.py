"""A build that has work to do.

source -> catalog -> subset -> featurizers, through the cache -> rows -> split -> fit -> table
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from xxhash import xxh3_128_hexdigest

from featmill.arrow import Columns, Fields, from_list, take
from featmill.datasets.base import Extracted
from featmill.datasets.rows import Rows
from featmill.errors import Problem, UnreadableFiles, itemised
from featmill.featurizers.base import joined_features, layout_of
from featmill.fingerprints import digest
from featmill.messages import counted, listed
from featmill.pipeline.assemble import Assembled, assemble, usable, with_defaults
from featmill.pipeline.extract import Extraction, Runner
from featmill.pipeline.plan import Plan
from featmill.sources.source import Source

_MOST_SHOWN = 20  # of bad rows and of gaps; every bad file is shown


class Flow:
    """Making one takes the catalog. Then `extract` computes, and `tables` assembles."""

    def __init__(
        self, plan: Plan, source: Source, root: Path, read_only: bool = False, index: str = "build"
    ) -> None:
        dataset = plan.dataset
        self.catalog = self.whole_catalog = catalog = dataset.catalog(source)
        if catalog.found:
            plan = replace(plan, dataset=replace(dataset, **catalog.found))
        self.plan = plan
        self.notes = list(catalog.notes)
        self.bad_files = list(catalog.bad)
        self.bad_rows: list[Problem] = []
        self._source = source
        self._removed: dict[str, str] = {}
        if catalog.gaps:
            self.notes.append(f"Gaps in the metadata:\n{itemised(catalog.gaps, _MOST_SHOWN)}")
        if dataset.one_row_per_file:  # so the subset is known before anything is computed
            self.catalog = catalog.take(self._subset(catalog.fields, {}, catalog.ids))
        self._featurizers = [*plan.featurizers, *filter(None, [dataset.own_featurizer()])]
        steps = dataset.decoder(), self._featurizers
        self.extraction = Extraction(
            root, source, f"{index} {dataset.name}", *steps, catalog.hints, read_only
        )

    @property
    def skipped(self) -> list[dict[str, str]]:
        return [problem._asdict() for problem in (*sorted(self.bad_files), *self.bad_rows)]

    def extract(self, jobs: int | None, remote: Runner | None = None) -> None:
        """Compute what the cache lacks, and leave only the good files in the catalog."""
        extraction = self.extraction
        extraction.compute(self.catalog.paths, jobs, remote)
        good = [path for path in self.catalog.paths if path not in extraction.bad]
        for featurizer, blocks in zip(self._featurizers, extraction.blocks(good), strict=True):
            extraction.bad |= {good[i]: why for i, why in featurizer.mismatches(blocks).items()}
        self._drop_bad_files()

    def rows(self, plan: Plan) -> Rows:
        """Every good row, with the features of one of the plan's tables."""
        blocks = self.extraction.blocks(self.catalog.paths)
        own = blocks[-1] if plan.dataset.own_featurizer() else []
        hashes = [self.extraction.hashes[path] for path in self.catalog.paths]
        features = joined_features(plan.featurizers, blocks)
        self.bad_rows = []
        return plan.dataset.rows(
            self.catalog, Extracted(hashes, features, own, self.notes, self.bad_rows)
        )

    def tables(self) -> list[Assembled]:
        self._check_files()
        inputs = self._inputs()
        tables = []
        for plan in self.plan.for_each_table():
            rows = self.rows(plan)
            self._check_rows(len(rows))
            if not plan.dataset.one_row_per_file:
                rows = rows.take(self._subset(rows.fields, rows.features, rows.ids))
            removed = [Problem(*each)._asdict() for each in self._removed.items()]
            info = inputs | {"skipped": self.skipped, "removed": removed}
            tables.append(assemble(*with_defaults(plan, rows.fields), rows, info, self.notes))
        return tables

    def forecast(self, jobs: int | None) -> dict[str, Any]:
        """What `extract` would compute, and why."""
        extraction = self.extraction
        before = extraction.index.earlier()
        extraction.identify(self.catalog.paths, jobs)
        self._drop_bad_files()
        lacking = extraction.lacking(self.catalog.paths)
        new = sum(path not in before for path in lacking)
        same = sum(before.get(path) == extraction.hashes[path] for path in lacking)
        changed, reused = len(lacking) - new - same, len(self.catalog.paths) - len(lacking)
        gone = len(before.keys() - self._source.stamps.keys())
        reasons = {
            f"{counted(changed, 'file')} changed": changed,
            f"{new:,} new": new,
            f"{same:,} unchanged but not cached (new settings or code, or bad last time)": same,
            f"{gone:,} gone since the last build": gone,
            f"{len(self.bad_files):,} unreadable": len(self.bad_files),
        }
        why = ", ".join(reason for reason, count in reasons.items() if count) or "nothing changed"
        summary = f"Would compute {counted(len(lacking), 'file')} and reuse {reused:,}: {why}."
        counts = {"changed": changed, "new": new, "uncached": same, "gone": gone}
        return {"computed": len(lacking), "reused": reused, **counts, "summary": summary}

    def _subset(self, fields: Fields, features: Columns, ids: Any) -> np.ndarray:
        plan, label = with_defaults(self.plan, fields)
        rows, unusable = usable(plan, label, fields, len(ids))
        for reason, places in unusable.items():
            if len(places):
                names = take(from_list(ids) if isinstance(ids, list) else ids, places).to_pylist()
                self._removed |= dict.fromkeys(names, reason)
                left_out = counted(len(names), "row")
                self.notes.append(f"Left out {left_out} ({reason}): {listed(names, 3)}.")
        return plan.subset.choose({**features, **fields}, label, rows, plan.splitting.seed)

    def _drop_bad_files(self) -> None:
        catalog, bad = self.catalog, self.extraction.bad
        if bad:
            named = zip(catalog.paths, catalog.ids, strict=True)
            self.bad_files += [Problem(name, bad[path]) for path, name in named if path in bad]
            self.catalog = catalog.take(np.flatnonzero([path not in bad for path in catalog.paths]))

    def _inputs(self) -> dict[str, Any]:
        """What a table records of its files: their digest, and the layout of their features."""
        paths, hashes = self.catalog.paths, self.extraction.hashes
        names = "\0".join(self.catalog.ids).encode(errors="backslashreplace")
        files = xxh3_128_hexdigest(b"".join([names, *map(hashes.__getitem__, paths)]))
        firsts = self.extraction.blocks(paths[:1])[: len(self.plan.featurizers)]
        return {
            "inputs": digest(files, sorted(self._source.consulted.values())),
            "layouts": [layout_of(blocks[0]) for blocks in firsts],
        }

    def _check_files(self) -> None:
        if bad := sorted(self.bad_files):
            good = len(self.catalog.paths)
            summary = f"{len(bad):,} of {counted(len(bad) + good, 'file')} could not be read."
            self._skip_or_refuse(
                bad, good, summary, " The others are cached.", itemised(bad), "Replace"
            )

    def _check_rows(self, good: int) -> None:
        if bad := self.bad_rows:
            summary = f"{len(bad):,} of {counted(len(bad) + good, 'row')} could not be read."
            self._skip_or_refuse(bad, good, summary, "", itemised(bad, _MOST_SHOWN), "Correct")

    def _skip_or_refuse(
        self, bad: list[Problem], good: int, summary: str, comfort: str, lines: str, remedy: str
    ) -> None:
        if not good:
            raise UnreadableFiles(f"{summary}\n{lines}", bad)
        if not self.plan.subset.skip_bad:
            them = "them" if len(bad) > 1 else "it"
            way_on = f"{remedy} {them}, or build without {them} with --skip-bad."
            raise UnreadableFiles(f"{summary}{comfort}\n{lines}\n{way_on}", bad)
        self.notes.append(f"{summary} Skipped:\n{lines}")
