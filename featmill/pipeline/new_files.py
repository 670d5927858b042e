"""A table's features for files that it was not built from."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from featmill import datasets
from featmill.blocks.rowtype import RowType
from featmill.cache.records import recent_builds
from featmill.datasets.catalog import Catalog
from featmill.datasets.rows import Rows
from featmill.errors import FeatmillError, UsageError, unusable
from featmill.featurizers.pretrained.finding import OF_FOLDER, holds
from featmill.frames import end_to_end
from featmill.messages import listed, say
from featmill.options import options_of
from featmill.pipeline import steps
from featmill.pipeline.plan import Plan, environment_digest, plan, settings_of
from featmill.pipeline.recipes import options_in
from featmill.pipeline.remarks import Remarks
from featmill.pipeline.workers import Workers
from featmill.sources.signals import WithSignals, as_wav, is_signal
from featmill.transforms import columns as transforms


def featurize(
    info: Mapping[str, Any], given: Any, functions: Any, model: Any = None
) -> tuple[Rows, list[Any]]:
    """The rows of files and signals, and their columns, by the recipe and transforms in `info`."""
    paths, held = _named(listed_inputs(given), info["kind"])
    made, remarks = _plan_of(info, functions, model), Remarks()
    made = replace(made, dataset=made.dataset.for_new_files(info["fitted"]))
    usual = dict(zip(made.featurizers, map(RowType.from_layout, info["layouts"]), strict=True))
    hashes = steps.hashes_of(made, Catalog.of(paths, paths), WithSignals(paths, held), None)
    extracted = steps.extract_files(made, hashes, None, Workers(), remarks, usual)
    if remarks.bad_files:
        raise unusable(remarks.bad_files)
    rows = steps.rows_of(made, extracted, remarks)
    chunks = extracted.features(made.featurizers, rows).in_chunks(np.arange(len(rows)))
    pieces = zip(
        *(transforms.apply(chunk, info["fitted"]).values() for chunk in chunks), strict=True
    )
    return rows, list(map(end_to_end, pieces))


def model_of(recipe: Mapping[str, Any], roots: Sequence[Path]) -> str | None:
    """A table holds no path, so a model's folder is looked up among these caches' builds."""
    if not str(recipe.get("revision")).startswith(OF_FOLDER):
        return None
    builds = [build for root in roots for build in recent_builds(root)]
    places = [b["embed"] for b in builds if b["recipe"].get("revision") == recipe["revision"]]
    for place in dict.fromkeys([*places, os.path.abspath(recipe["embed"])]):
        if holds(place, recipe["revision"]):
            return place
    raise UsageError(
        f"The table's model was a folder named {recipe['embed']}, which has moved or changed. "
        "Give its place, with embed= or --embed, or build the table again."
    )


def listed_inputs(given: Any) -> list[Any]:
    """Paths and signals, from one or several."""
    each = [given] if isinstance(given, str | os.PathLike) or is_signal(given) else list(given)
    if not each:
        raise UsageError("Give at least one file.")
    if not all(isinstance(one, str | os.PathLike) or is_signal(one) for one in each):
        raise UsageError("Give files by their paths, and signals as (audio, rate).")
    return each


def _named(inputs: list[Any], kind: str) -> tuple[list[str], dict[str, bytes]]:
    names = [f"signal {n}" if is_signal(one) else os.fspath(one) for n, one in enumerate(inputs)]
    signals = {name: one for name, one in zip(names, inputs, strict=True) if is_signal(one)}
    if signals and kind != "audio":
        raise UsageError("Signals, as (audio, rate), are for a table of recordings. Give files.")
    return names, {name: as_wav(name, *signal) for name, signal in signals.items()}


def _plan_of(info: Mapping[str, Any], functions: Any, model: Any) -> Plan:
    if info.get("own_code", {}).get("decoder"):
        raise FeatmillError(
            "The table's dataset reads files with a decoder of your own, and a table never runs "
            "code. Build a table of the new files with that dataset."
        )
    recipe = info["recipe"]
    named = recipe.get("featurizer", [])
    if named and not functions:
        raise UsageError(
            f"The table's recipe names your own code ({listed(named)}), and a table never runs "
            "code. Pass it again, with featurizer= or --featurizer."
        )
    if functions and not named:
        raise UsageError("The table was built without a featurizer of your own; leave it out.")
    name = recipe["dataset"]
    if name not in datasets.NAMES:
        name = datasets.FOR_KIND[info["kind"]]
    known = {
        option for each in settings_of(datasets.dataset_named(name)) for option in options_of(each)
    }
    unneeded = {"meta", "join", "pattern", "events", "device"} | (
        set() if info["kind"] == "table" else {"encoding"}
    )
    options = {key: value for key, value in options_in(recipe).items() if key in known - unneeded}
    if recipe.get("events") and options.get("duration", 0) > options.get("window", math.inf):
        del options["duration"]  # it was each event's, and a new file has none
    if model and "embed" not in recipe:
        raise UsageError("The table was built without --embed; leave it out.")
    made = plan(name, options | {"embed": model or recipe.get("embed")} | {"featurizer": functions})
    if named:
        _check_same_code(made, named, info["own_code"])
    return made


def _check_same_code(made: Plan, named: list[str], built: dict[str, Any]) -> None:
    titles = [each.title for each in made.own_featurizers]
    fingerprints = [each.fingerprint() for each in made.own_featurizers]
    if [title.rpartition(":")[2] for title in titles] != [
        each.rpartition(":")[2] for each in named
    ]:
        raise UsageError(f"The table was built with {listed(named)}, not {listed(titles)}.")
    for title, then, before, now in zip(
        titles, named, built["fingerprints"], fingerprints, strict=True
    ):
        if before == now:
            continue
        # Under another Python, or reached another way, the same code has another fingerprint.
        # And what follows the dash is only what its memos held.
        comparable = before and now and title == then and built["under"] == environment_digest()
        if comparable and before.partition("-")[0] != now.partition("-")[0]:
            raise FeatmillError(
                f"{title}, or something that it uses, has changed since the table was built, so "
                "its rows would not be comparable. Build the table again."
            )
        say(f"Cannot check that {title} is still the code that built the table.")
