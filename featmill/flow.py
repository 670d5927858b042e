"""A build that has work to do.

source -> catalog -> subset -> featurizers, through the cache -> split -> fit -> table
"""

from pathlib import Path
from typing import Any

import numpy as np
from xxhash import xxh3_128_hexdigest

from featmill.assembly import Assembled, assemble, settled, usable
from featmill.columns import take
from featmill.datasets.base import Catalog, Extracted
from featmill.errors import Problem, UnreadableFiles, itemised
from featmill.extraction import Extraction, Runner
from featmill.featurizers.base import joined_features
from featmill.messages import counted, listed
from featmill.plan import Plan
from featmill.rows import Fields
from featmill.sources import Source
from featmill.versions import digest


class Flow:
    """Making one takes the catalog. Then `extract` computes, and `tables` assembles."""

    def __init__(self, plan: Plan, source: Source, root: Path, read_only: bool = False) -> None:
        self.notes: list[str] = []
        self.skipped: list[Problem] = []
        self._plan, self._source = plan, source
        self._removed: dict[str, str] = {}
        dataset = plan.dataset
        self.catalog = catalog = dataset.catalog(source)
        if catalog.gaps:
            self.notes.append(f"Gaps in the metadata:\n{itemised(catalog.gaps)}")
        if dataset.one_row_per_file:  # so the subset is known before anything is computed
            self.catalog = catalog.take(self._subset(catalog.fields, {}, catalog.ids))
        own = dataset.own_featurizer()
        self._featurizers = [*plan.featurizers, *([own] if own else [])]
        self.extraction = Extraction(
            root,
            source,
            dataset.name,
            dataset.decoder(),
            self._featurizers,
            catalog.hints,
            read_only,
        )

    def extract(self, jobs: int | None, remote: Runner | None = None) -> None:
        """Compute what the cache lacks, and leave only the good files in the catalog."""
        catalog, extraction = self.catalog, self.extraction
        extraction.compute(catalog.paths, jobs, remote)
        good = [path for path in catalog.paths if path not in extraction.bad]
        for featurizer, blocks in zip(self._featurizers, extraction.blocks(good), strict=True):
            extraction.bad |= {good[i]: why for i, why in featurizer.misfits(blocks).items()}
        self.skipped = sorted(catalog.bad)
        if extraction.bad:
            ids = dict(zip(catalog.paths, catalog.ids, strict=True))
            self.skipped = sorted([*catalog.bad, *extraction.problems(ids)])
            self.catalog = catalog.take(np.flatnonzero([p not in extraction.bad for p in ids]))

    def tables(self) -> list[Assembled]:
        self._check_skipped()
        dataset, catalog = self._plan.dataset, self.catalog
        blocks = self.extraction.blocks(catalog.paths)
        own = blocks[-1] if dataset.own_featurizer() else []
        hashes = [self.extraction.hashes[path] for path in catalog.paths]
        names = "\0".join(catalog.ids).encode(errors="backslashreplace")
        files = xxh3_128_hexdigest(b"".join([names, *hashes]))
        info: dict[str, Any] = {
            "inputs": digest(files, sorted(self._source.consulted.values())),
            "skipped": [problem._asdict() for problem in self.skipped],
        }
        tables = []
        for plan in self._plan.for_each_table():
            features = joined_features(plan.featurizers, blocks)
            rows = dataset.rows(catalog, Extracted(hashes, features, own, self.notes))
            if not dataset.one_row_per_file:
                rows = rows.take(self._subset(rows.fields, rows.features, rows.ids))
            info["removed"] = [{"id": name, "reason": why} for name, why in self._removed.items()]
            tables.append(assemble(*settled(plan, rows.fields), rows, info, self.notes))
        return tables

    def _subset(self, fields: Fields, features: dict[str, Any], ids: Any) -> np.ndarray:
        plan, label = settled(self._plan, fields)
        rows, unusable = usable(plan, label, fields, len(ids))
        for reason, places in unusable.items():
            if len(places):
                names = (
                    [ids[i] for i in places]
                    if isinstance(ids, list)
                    else take(ids, places).to_pylist()
                )
                self._removed |= dict.fromkeys(names, reason)
                self.notes.append(
                    f"Left out {counted(len(names), 'row')} ({reason}): {listed(names, 3)}."
                )
        return plan.selection.choose({**features, **fields}, label, rows, plan.splitting.seed)

    def _check_skipped(self) -> None:
        if not (skipped := self.skipped):
            return
        catalog: Catalog = self.catalog
        total = counted(len(skipped) + len(catalog.paths), "file")
        if not catalog.paths:
            raise UnreadableFiles(
                f"{len(skipped):,} of {total} could not be read.\n{itemised(skipped)}", skipped
            )
        if not self._plan.selection.skip_bad:
            them = "them" if len(skipped) > 1 else "it"
            raise UnreadableFiles(
                f"{len(skipped):,} of {total} could not be read. The others are cached.\n"
                f"{itemised(skipped)}\nReplace {them}, or build without {them} with --skip-bad.",
                skipped,
            )
        self.notes.append(f"Skipped {len(skipped):,} of {total}:\n{itemised(skipped)}")

    def forecast(self, jobs: int | None) -> tuple[dict[str, Any], str]:
        """What `extract` would compute and why, as numbers and as a sentence."""
        paths, extraction = self.catalog.paths, self.extraction
        before = extraction.index.earlier()
        extraction.identify(paths, jobs)
        lacking = extraction.lacking(paths)
        new = sum(path not in before for path in lacking)
        same = sum(before.get(path) == extraction.hashes[path] for path in lacking)
        changed = len(lacking) - new - same
        gone = len(before.keys() - self._source.stamps.keys())
        ids = dict(zip(paths, self.catalog.ids, strict=True))
        skipped = sorted([*self.catalog.bad, *extraction.problems(ids)])
        reused = len(paths) - len(lacking) - len(extraction.bad)
        reasons = {
            f"{counted(changed, 'file')} changed": changed,
            f"{new:,} new": new,
            f"{same:,} unchanged but not cached for these settings and this code": same,
            f"{gone:,} gone since the last build": gone,
            f"{len(skipped):,} unreadable": len(skipped),
        }
        why = ", ".join(reason for reason, count in reasons.items() if count) or "nothing changed"
        numbers = {"computed": len(lacking), "reused": reused, "changed": changed, "new": new}
        numbers |= {"gone": gone, "uncached": same}
        sentence = f"Would compute {counted(len(lacking), 'file')} and reuse {reused:,}: {why}."
        return numbers | {"skipped": [problem._asdict() for problem in skipped]}, sentence
