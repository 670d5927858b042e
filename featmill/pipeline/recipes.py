"""A table's recipe as keywords and as a command."""

import shlex
from collections.abc import Mapping
from typing import Any

from featmill import datasets
from featmill.options import flag


def options_in(recipe: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords that give this recipe again."""
    return {
        name: value
        for name, value in recipe.items()
        if name != "dataset" and value is not None and value is not False and value != []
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
        for each in value if name in ("where", "featurizer") else [value]:
            spelt = "x".join(map(str, each)) if name == "resize" else _spelt(each)
            joint = [f"{flag(name)}={spelt}"] if spelt.startswith("-") else [flag(name), spelt]
            words += [flag(name)] if each is True else joint
    return shlex.join(words)


def _spelt(value: Any) -> str:
    if not isinstance(value, list):
        return str(value)
    return (";" if isinstance(value[0], list) else ",").join(map(_spelt, value))
