"""--dry-run: what a build would compute, and why."""

from pathlib import Path
from typing import Any

import numpy as np

from featmill.cache.keys import Lookup
from featmill.messages import counted
from featmill.pipeline import steps
from featmill.pipeline.extract import identify, outputs_of
from featmill.pipeline.plan import Plan
from featmill.pipeline.remarks import Remarks
from featmill.pipeline.workers import Workers
from featmill.sources.source import Source


def forecast(plan: Plan, source: Source, root: Path, workers: Workers) -> dict[str, Any]:
    remarks = Remarks()
    plan, catalog = steps.catalog_of(plan, source, remarks)
    plan, catalog = steps.with_rate(plan, catalog, source, root, None)
    catalog = steps.subset_of_files(plan, catalog, remarks)
    hashes = steps.hashes_of(plan, catalog, source, root)
    before, decoder = hashes.hashes.copy(), plan.dataset.decoder()
    identify(hashes, decoder, workers)
    good = steps.without_bad_files(hashes, remarks)

    wanted = Lookup(keys := hashes.keys(good))
    complete = np.ones(len(good), bool)
    for output in set(outputs_of(decoder, plan.featurizers, len(catalog), root, workers).values()):
        cached = np.zeros(len(good) + 1, bool)  # the last is for a key that the lookup misses
        for places, _ in output.store.fetch(wanted):
            cached[places] = True
        complete &= cached[wanted.places(keys)]
    lacking = good[~complete]

    new = int(np.count_nonzero(~before[lacking].any(axis=1)))
    same = int(np.count_nonzero((before[lacking] == hashes.hashes[lacking]).all(axis=1)))
    changed, reused, gone = len(lacking) - new - same, len(good) - len(lacking), hashes.index.gone
    reasons = {
        f"{counted(changed, 'file')} changed": changed,
        f"{new:,} new": new,
        f"{same:,} unchanged but not cached (new settings or code, or bad last time)": same,
        f"{gone:,} gone since the last build": gone,
        f"{len(remarks.bad_files):,} unreadable": len(remarks.bad_files),
    }
    why = ", ".join(reason for reason, count in reasons.items() if count) or "nothing changed"
    summary = f"Would compute {counted(len(lacking), 'file')} and reuse {reused:,}: {why}."
    counts = {"changed": changed, "new": new, "uncached": same, "gone": gone}
    work = {"computed": len(lacking), "reused": reused, **counts, "summary": summary}
    return {"tables": [], "rows": None, **work, "skipped": remarks.skipped}
