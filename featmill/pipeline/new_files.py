"""A table's features for files that it was not built from."""

from typing import Any

import numpy as np

from featmill import datasets
from featmill.datasets.base import Extracted
from featmill.errors import BadFile, FeatmillError, Problem, UnreadableFiles, UsageError, itemised
from featmill.featurizers.base import joined_features, layout_of
from featmill.messages import counted, listed, say
from featmill.options import options_of
from featmill.parallel import as_finished
from featmill.pipeline.batch import Batch, run
from featmill.pipeline.plan import Plan, environment_digest, options_in, plan, settings_of
from featmill.sources.readers import FolderReader
from featmill.transforms import columns as transforms

_BATCH_FILES = 64


def featurize(
    info: dict[str, Any], paths: list[str], functions: Any
) -> tuple[list[str], np.ndarray]:
    """Each row's name, and the rows, by the recipe and the fitted transforms in `info`."""
    if not paths:
        raise UsageError("Give at least one file.")
    made = _plan_of(info, functions)
    reader = made.dataset.reader_of_new_files()
    own = reader.own_featurizer() if info["kind"] == "table" else None
    featurizers = [own] if own else list(made.featurizers)
    batches = [
        Batch(FolderReader(""), reader.decoder(), featurizers, [()] * len(featurizers), part, {})
        for part in (paths[at : at + _BATCH_FILES] for at in range(0, len(paths), _BATCH_FILES))
    ]
    blocks: dict[str, list[bytes]] = {}
    bad: dict[str, str] = {}
    for outcome in as_finished(run, batches, 1 if any(f.holds_gil for f in featurizers) else None):
        bad |= {path: str(error) for path, error in outcome.bad.items()}
        for path in set(outcome.paths) - bad.keys():
            blocks[path] = [new[outcome.read[path][1]] for new in outcome.blocks]
            for featurizer, block, usual in zip(
                made.featurizers, blocks[path], info["layouts"], strict=False
            ):
                if (layout := layout_of(block)) != usual:
                    bad[path] = featurizer.mismatch(layout, usual)
    names, parts = [], []
    for path in paths if own else ():
        try:
            if path not in bad:
                features = reader.new_rows([path], Extracted([], {}, blocks[path], [], []), info)
                parts.append(transforms.apply(features, info["fitted"]))
                names += [f"{path}:{row}" for row in range(len(parts[-1]))]
        except BadFile as error:
            bad[path] = str(error)
    if bad:
        problems = [Problem(path, bad[path]) for path in paths if path in bad]
        raise UnreadableFiles(
            f"Cannot use {counted(len(problems), 'file')}:\n{itemised(problems)}", problems
        )
    if own:
        return names, np.concatenate(parts)
    by_featurizer = [list(each) for each in zip(*(blocks[path] for path in paths), strict=True)]
    return paths, transforms.apply(joined_features(featurizers, by_featurizer), info["fitted"])


def _plan_of(info: dict[str, Any], functions: Any) -> Plan:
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
    titles = [each.title for each in made.featurizers if each.title]
    if [title.rpartition(":")[2] for title in titles] != [
        each.rpartition(":")[2] for each in named
    ]:
        raise UsageError(f"The table was built with {listed(named)}, not {listed(titles)}.")
    for title, then, before, now in zip(
        titles, named, built["fingerprints"], made.own_code(), strict=True
    ):
        if before == now:
            continue
        # Under another Python, or reached another way, the same code has another fingerprint.
        if before and now and title == then and built["under"] == environment_digest():
            raise FeatmillError(
                f"{title}, or something that it uses, has changed since the table was built, so "
                "its rows would not be comparable. Build the table again."
            )
        say(f"Cannot check that {title} is still the code that built the table.")
