"""A table's features for files that it was not built from."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from featmill import datasets
from featmill.blocks.rowtype import RowType
from featmill.datasets.catalog import Catalog
from featmill.errors import FeatmillError, UsageError, unusable
from featmill.messages import listed, say
from featmill.options import options_of
from featmill.pipeline import steps
from featmill.pipeline.plan import Plan, environment_digest, plan, settings_of
from featmill.pipeline.recipes import options_in
from featmill.pipeline.remarks import Remarks
from featmill.pipeline.workers import Workers
from featmill.sources.source import Files
from featmill.transforms import columns as transforms


def featurize(
    info: Mapping[str, Any], paths: list[str], functions: Any
) -> tuple[list[str], np.ndarray]:
    """Each row's name, and the rows, by the recipe and the fitted transforms in `info`."""
    if not paths:
        raise UsageError("Give at least one file.")
    made, remarks = _plan_of(info, functions), Remarks()
    made = replace(made, dataset=made.dataset.for_new_files(info["fitted"]))
    usual = dict(zip(made.featurizers, map(RowType.from_layout, info["layouts"]), strict=True))
    hashes = steps.hashes_of(made, Catalog.of(paths, paths), Files(paths), None)
    extracted = steps.extract_files(made, hashes, None, Workers(), remarks, usual)
    if remarks.bad_files:
        raise unusable(remarks.bad_files)
    rows = steps.rows_of(made, extracted, remarks)
    chunks = extracted.features(made.featurizers, rows).in_chunks(np.arange(len(rows)))
    matrix = np.concatenate([transforms.apply(chunk, info["fitted"]) for chunk in chunks])
    return rows.ids.to_pylist(), matrix


def _plan_of(info: Mapping[str, Any], functions: Any) -> Plan:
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
    unneeded = {"meta", "join", "pattern"} | (set() if info["kind"] == "table" else {"encoding"})
    options = {key: value for key, value in options_in(recipe).items() if key in known - unneeded}
    made = plan(name, options | {"featurizer": functions})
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
