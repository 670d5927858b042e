"""The names of tables' files."""

import re
from collections.abc import Mapping
from typing import Any

from featmill.fingerprints import digest
from featmill.pipeline.plan import FEATURIZERS


def name_in_cache(info: Mapping[str, Any], places: list[Any]) -> str:
    """One for each recipe, each function or dataset of the user's, and each place of the data."""
    recipe = info["recipe"]
    words = [recipe["dataset"], *(["synthetic"] if recipe.get("demo") else [])]
    for name in (each.name for each in FEATURIZERS if each.name in recipe):
        words.append(f"{name}{recipe[name]}" if type(recipe[name]) is int else name)
    words += map(_function_name, recipe.get("featurizer", []))
    stem = re.sub(r"[^A-Za-z0-9_-]+", "_", "-".join(words))[:80]
    own = [info["own_code"]["identity"]] if "own_code" in info else []
    return f"{stem}-{digest(recipe, own, *places)[:10]}.parquet"


def _function_name(title: str) -> str:
    return re.sub(r"\W", "", title.rpartition(":")[2], flags=re.ASCII)[:24] or "own"
