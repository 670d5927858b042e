"""Tables by their dataset's name: which one a working folder built last, brought up to date."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from featmill import datasets
from featmill.cache.records import Record, recent_builds, remember
from featmill.errors import FeatmillError, NoData, NoModel, UsageError
from featmill.featurizers.pretrained.finding import holds, model_place
from featmill.messages import counted, listed, say
from featmill.options import combinations, options_of, parsed
from featmill.pipeline import builder
from featmill.pipeline.naming import names_apart
from featmill.pipeline.plan import settings_of, with_preset
from featmill.pipeline.recipes import IN_FORMAT_1, as_list, differences, options_in
from featmill.sources.listing import source_at
from featmill.tablefile.seal import hash_at

_PATHS = ("meta", "events", "embed")  # a recipe has only their files' names
_SPLIT_OPTIONS = ("split", "fractions", "fold", "seed", "keep_split")


def builds_here(name: str, root: Path) -> list[Record]:
    """This working folder's builds of a dataset, the latest first."""
    wanted = os.getcwd(), datasets.canonical(name)
    return [
        build
        for build in recent_builds(root)
        if (build["folder"], datasets.canonical(build["recipe"]["dataset"])) == wanted
    ]


def names_here(root: Path) -> list[str]:
    """The datasets that this working folder has built."""
    here = [build for build in recent_builds(root) if build["folder"] == os.getcwd()]
    return list(dict.fromkeys(build["recipe"]["dataset"] for build in here))


def tables_with(
    builds: list[Record], root: Path, options: Mapping[str, Any]
) -> dict[tuple[Any, ...], Path]:
    """For each combination of the options, the last of `builds` that has them, or a new one."""
    kinds = settings_of(_like(builds[0]))
    each = combinations(kinds, with_preset(options))
    paths = {key: _table_with(builds, root, given) for key, given in each.items()}
    _mention_others(builds_here(builds[0]["recipe"]["dataset"], root), root, list(paths.values()))
    return paths


def restore(path: Path) -> bool:
    """Build one of the cache's tables again, if its source and its code can still be found."""
    root = path.parent.parent
    for build in recent_builds(root):
        if build["table"] == path.name and not _needs_code(build, {}):
            try:
                _build_again(build, root, {})
                return bool(hash_at(path))
            except FeatmillError:
                return False
    return False


def _mention_others(builds: list[Record], root: Path, opened: list[Path]) -> None:
    there = {path: b for b in builds if (path := root / "tables" / b["table"]).exists()}
    for current in [there[path] for path in opened if path in there]:
        there = {path: b for path, b in there.items() if not _is_replaced(b, current)}
    names = dict(zip(there, names_apart(list(there.values())), strict=True))
    if others := [name for path, name in names.items() if path not in opened]:
        ours = listed(names[path] for path in opened if path in names)
        say(
            f"This is {ours}. {counted(len(others), 'other table')} of that name "
            f"{'were' if others[1:] else 'was'} built here: {listed(others, 3)}. "
            "The options of `build` choose among them."
        )


def _is_replaced(build: Record, by: Record) -> bool:
    """Whether it is the same table from an earlier release, or from before a kept split grew."""
    unlike = differences(build["recipe"], by["recipe"])
    if all(unlike.get("keep_split", [None])):
        del unlike["keep_split"]
    same = build["source"] == by["source"] and not unlike and not _needs_code(build, {})
    return same and build is not by


def _table_with(builds: list[Record], root: Path, options: dict[str, Any]) -> Path:
    matching = [each for each in builds if _matches(each, options)]
    chosen = (matching or builds)[0]
    path = root / "tables" / chosen["table"]
    try:
        if _needs_code(chosen, options):
            _check_unchanged(chosen, path, bool(matching))
            return path
        (record,) = _build_again(chosen, root, options).records
    except NoModel as error:
        if not (matching and os.path.exists(chosen["source"]) and _is_current(chosen)):
            raise
        say(f"{error} The data is unchanged, so the table is as it was built.")
        return path
    except NoData:
        name, source = chosen["recipe"]["dataset"], chosen["source"]
        if not matching:
            raise NoData(
                f"No {name} table was built with {options}, and {source} is gone."
            ) from None
        say(f"The data in {source} is gone; the table is as it was built.")
        return path
    # Opening a table does not change which one the name stands for.
    remember(root, record, chosen["time"] + (1 if matching else -1))
    return root / "tables" / record["table"]


def _build_again(build: Record, root: Path, options: dict[str, Any]) -> builder.Built:
    recipe = build["recipe"]
    keywords = options_in(build["asked"]) | {name: build.get(name) or None for name in _PATHS}
    if recipe.get("keep_split") and options.keys().isdisjoint(_SPLIT_OPTIONS):
        keywords["keep_split"] = kept = root / "tables" / build["table"]
        if not hash_at(kept):
            raise FeatmillError(
                f"The last {recipe['dataset']} table kept another's split, and is gone or damaged. "
                "Build it again with --keep-split."
            )
    if "embed" in options and not _has_model(build, options["embed"]):
        keywords |= dict.fromkeys(("revision", "layer", "context"))  # they were another model's
    elif "embed" in recipe and not os.path.isabs(build["embed"]):
        keywords["revision"] = recipe["revision"]  # whatever has been downloaded since
    keywords |= {**options, "cache_dir": root}
    source = None if recipe.get("demo") else build["source"] or None
    return builder.run(recipe["dataset"], source, keywords, only_news=True)


def _has_model(build: Record, given: Any) -> bool:
    """A folder may have moved."""
    place = parsed("embed", model_place, given)
    return place == build.get("embed") or holds(place, build["recipe"].get("revision", ""))


def _needs_code(build: Record, options: dict[str, Any]) -> bool:
    """Whether it needs a user's code, which is never run on the word of the cache."""
    recipe = build["recipe"]
    own_dataset = build.get("own_dataset") or recipe["dataset"] not in datasets.NAMES
    return own_dataset or ("featurizer" in recipe and not options.get("featurizer"))


def _check_unchanged(build: Record, path: Path, is_wanted: bool) -> None:
    if not os.path.exists(build["source"]):
        raise NoData
    from featmill.usercode import changed_in

    changed = next(filter(None, map(changed_in, build.get("origins", ()))), None)
    current = "origins" in build and _is_current(build)
    if changed or not (is_wanted and current):
        cause = f", since {changed} has changed" if changed else ""
        raise FeatmillError(
            f"The last {build['recipe']['dataset']} table needs your own code to be brought up to "
            f"date{cause}. Build it again, or open it as it is by its path: {path}"
        )
    say("The data is unchanged. Your own code, which made the table, is not run again.")


def _is_current(build: Record) -> bool:
    outside = [path for name in ("meta", "events") for path in as_list(build.get(name))]
    return source_at(build["source"], _like(build)().wants, outside).signature == build["signature"]


def _like(build: Record) -> type[datasets.Dataset]:
    """Its dataset, or for a user's own the one that it extends, which lists the same files."""
    name = build["recipe"]["dataset"]
    return datasets.dataset_named(
        name if name in datasets.NAMES else datasets.FOR_KIND[build["kind"]]
    )


def _matches(build: Record, options: dict[str, Any]) -> bool:
    recipe, kinds = build["recipe"], settings_of(_like(build))
    declared = {name: each for kind in kinds for name, each in options_of(kind).items()}
    for name, value in options.items():
        if name not in declared:
            raise UsageError(f"There is no option {name!r} for {recipe['dataset']}.")
        parse, built = declared[name].metadata["parse"], recipe.get(name, IN_FORMAT_1.get(name))
        if name in _PATHS:
            built = build.get(name)
        if built in (None, []) or (
            name != "featurizer" and parsed(name, parse, value) != parse(built)
        ):
            return False
    return True
