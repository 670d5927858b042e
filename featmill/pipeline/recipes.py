"""A table's recipe as keywords and as a command."""

from collections.abc import Mapping
from typing import Any

from featmill import datasets
from featmill.messages import for_shell
from featmill.options import flag

IN_FORMAT_1 = {"color": "grey"}  # for options that it does not have


def options_in(recipe: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords that give this recipe again, but for the table whose split it kept."""
    return {
        name: value
        for name, value in recipe.items()
        if name not in ("dataset", "keep_split")
        and value is not None
        and value is not False
        and value != []
    }


def rebuild_command(recipe: Mapping[str, Any]) -> str:
    """The command that gives this recipe again, with SOURCE in place of the data's path."""
    words = ["featmill", "build", recipe["dataset"]]
    built_in = recipe["dataset"] in datasets.NAMES
    if not (
        recipe.get("demo")
        or (built_in and datasets.dataset_named(recipe["dataset"]).origin.generated)
    ):
        words.append("SOURCE")
    for name, value in options_in(recipe).items():
        for each in (
            value
            if name in ("where", "featurizer", "meta", "exclude") and isinstance(value, list)
            else [value]
        ):
            spelt = "x".join(map(str, each)) if name == "resize" else _spelt(each)
            joint = [f"{flag(name)}={spelt}"] if spelt.startswith("-") else [flag(name), spelt]
            words += [flag(name)] if each is True else joint
    if recipe.get("keep_split"):
        words += ["--keep-split", "TABLE"]
    return for_shell(*words)


def _spelt(value: Any) -> str:
    if not isinstance(value, list):
        return str(value)
    return (";" if isinstance(value[0], list) else ",").join(map(_spelt, value))


def differences(first: Mapping[str, Any], second: Mapping[str, Any]) -> dict[str, list[Any]]:
    """The options that differ, each with its two values. Format 1 has no speaker and no task."""
    names = [
        n for n in {**first, **second} if n not in ("speaker", "task") or n in first.keys() & second
    ]
    pairs = {n: [each.get(n, IN_FORMAT_1.get(n)) for each in (first, second)] for n in names}
    return {name: pair for name, pair in pairs.items() if as_list(pair[0]) != as_list(pair[1])}


def as_list(value: Any) -> list[Any]:
    """Format 1 has one value, or null, for some options that now take several."""
    return [] if value is None else value if isinstance(value, list) else [value]
