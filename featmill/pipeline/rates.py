"""The default sample rate: the commonest among a source's recordings."""

import math
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from featmill.cache.index import FileIndex
from featmill.cache.records import recent_builds
from featmill.datasets.catalog import Catalog
from featmill.errors import BadFile
from featmill.formats.audio.containers import open_audio
from featmill.limits import LEAST_SAMPLE_RATE, SAMPLE_RATE
from featmill.messages import say
from featmill.options import configured
from featmill.pipeline.plan import Plan
from featmill.pipeline.remarks import Remarks
from featmill.sources.source import Source
from featmill.sources.stamps import NO_STAMP

_FIRST_LOOK = 96  # files
# By Hoeffding's bound, a lead of this many times the root of the files seen misleads less often
# than once in 2**64 times, which is as seldom as two contents share a hash.
_SURE_LEAD = math.sqrt(2 * 64 * math.log(2))
_IF_NONE_IS_READABLE = 48_000


def with_rate(
    plan: Plan, catalog: Catalog, source: Source, root: Path, remarks: Remarks | None
) -> tuple[Plan, Catalog]:
    """Without `remarks`, nothing is said or remembered."""
    if not hasattr(dataset := plan.dataset, "sample_rate") or not plan.takes_as_decoded:
        return plan, catalog
    if not (rate := dataset.sample_rate):
        rate = commonest_rate(catalog, source, index := FileIndex(root, source, "sample rates"))
        dataset = configured(type(dataset), {"sample_rate": rate}, dataset)
        catalog = replace(catalog, found=catalog.found | {"sample_rate": rate})
        if remarks:
            index.save()
            remarks.notes.append(
                f"Sample rate: {rate:,} Hz, the source's commonest. --sample-rate sets another."
            )
            if (before := _last_default(root, source, dataset)) not in (None, rate):
                say(
                    f"The commonest sample rate has changed from {before:,} to {rate:,} Hz, and "
                    f"with it every row. --sample-rate {before} keeps them as they were."
                )
    variants = {
        key: replace(each, featurizers=tuple(f.at_rate(rate) for f in each.featurizers))
        for key, each in plan.variants.items()
    }
    return replace(plan, dataset=dataset, variants=variants), catalog


def commonest_rate(catalog: Catalog, source: Source, index: FileIndex) -> int:
    """Headers are read in an order as good as random, until the rest cannot change the answer.

    The index holds each rate in the place of a hash. Of equally common rates, the higher wins.
    """
    files, counts, seen = index.shuffled(source.places(catalog.paths)), Counter[int](), 0
    while seen < len(files):
        some = files[seen : max(2 * seen, _FIRST_LOOK)]
        unknown = some[~index.vouches(some)]
        for file in unknown.tolist():
            rate, stamp = _rate_of(source, source.paths[file])
            index.note(np.array([file]), np.frombuffer(stamp, "<u8"), np.array([rate, 1], "<u8"))
        counts.update(filter(None, index.hashes(some)[:, 0].tolist()))
        seen += len(some)
        first, second = [*sorted(counts.values(), reverse=True), 0, 0][:2]
        if first - second > min(_SURE_LEAD * math.sqrt(counts.total()), len(files) - seen):
            break
    return max(counts, key=lambda rate: (counts[rate], rate), default=_IF_NONE_IS_READABLE)


def _rate_of(source: Source, path: str) -> tuple[int, bytes]:
    """0 for a bad file, which the build will name."""
    stamp = NO_STAMP
    try:
        content, stamp = source.opened(path)
        rate = open_audio(content).rate
    except BadFile:
        return 0, stamp
    return max(rate, LEAST_SAMPLE_RATE) if rate <= SAMPLE_RATE else 0, stamp


def _last_default(root: Path, source: Source, dataset: Any) -> int | None:
    for build in recent_builds(root):
        recipe = build["recipe"]
        files = build["source"], recipe["dataset"], tuple(recipe.get("exclude", ()))
        is_same = files == (source.location, dataset.name, getattr(dataset, "exclude", ()))
        if is_same and "sample_rate" not in build.get("asked", ()):
            return recipe.get("sample_rate")
    return None
