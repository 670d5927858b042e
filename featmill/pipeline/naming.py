"""Tables' names, made of their options: in the cache, in a user's folder, and beside each other.

Each takes a table's `info`, of which `recipe` and `chosen` are enough.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from featmill.fingerprints import digest
from featmill.pipeline.plan import FEATURIZERS
from featmill.pipeline.recipes import differences

Info = Mapping[str, Any]

_FEATURIZERS = (*dict.fromkeys(each.name for each in FEATURIZERS), "featurizer")
_SELF_EVIDENT = ("pool", "scale")  # their values need no option's name before them
_SIGNS = {"<=": "_le_", ">=": "_ge_", "!=": "_ne_", "<": "_lt_", ">": "_gt_", " ": "_"}
_LONGEST_NAME = 150


def name_in_cache(info: Info, places: list[Any]) -> str:
    """One for each recipe, each function or dataset of the user's, and each place of the data."""
    recipe = info["recipe"]
    words = [recipe["dataset"], *(["synthetic"] if recipe.get("demo") else [])]
    for name in filter(recipe.__contains__, _FEATURIZERS):
        words.append(name if name == "librosa" else _spelt(name, recipe[name]))
    stem = re.sub(r"[^A-Za-z0-9_-]+", "_", "-".join(words))[:80]
    return f"{stem}-{digest(recipe, _own_code(info), *places)[:10]}.parquet"


def name_of_copy(info: Info) -> str:
    """The dataset and the chosen options. A digest stands for those that no file name can hold."""
    spelt: list[str] = []
    unspelt = _own_code(info)
    for word in _words(info, ["dataset", *info["chosen"]]):
        word = re.sub("|".join(_SIGNS), lambda sign: _SIGNS[sign[0]], word)
        fits = len("-".join([*spelt, word]).encode(errors="replace")) <= _LONGEST_NAME
        (spelt if fits and re.fullmatch(r"\w[\w.,=+-]*", word) else unspelt).append(word)
    return "-".join([*spelt, *([digest(unspelt)[:6]] if unspelt else [])]) + ".parquet"


def is_our_name(file_name: str, info: Info) -> bool:
    in_cache = re.fullmatch(r".+-[0-9a-f]{10}\.parquet", file_name)
    return bool(in_cache) or ("chosen" in info and file_name == name_of_copy(info))


def names_apart(infos: Sequence[Info]) -> list[str]:
    """The options that differ, such as `mfcc13-segments`; if none does, all the chosen ones."""
    chosen = dict.fromkeys(["dataset", *(name for info in infos for name in _chosen(info))])
    unlike = {name for info in infos for name in differences(infos[0]["recipe"], info["recipe"])}
    differing = [name for name in chosen if name in unlike]
    if not differing:
        return [
            "-".join(_words(info, ["dataset", *info.get("chosen", _FEATURIZERS)])) for info in infos
        ]
    return ["-".join(_words(info, differing)) or f"no_{differing[0]}" for info in infos]


def _chosen(info: Info) -> list[str]:
    """Format 1 does not say which were."""
    return list(info.get("chosen", info["recipe"]))


def _words(info: Info, names: Sequence[str]) -> list[str]:
    """The dataset, then the featurizers, and then the rest, leaving out what is not set."""
    recipe = info["recipe"]
    first = [name for name in ("dataset", *_FEATURIZERS, "pool") if name in names]
    values = {name: recipe.get(name) for name in (*first, *names)}
    return [_spelt(n, v) for n, v in values.items() if v not in (None, []) and v is not False]


def _spelt(name: str, value: Any) -> str:
    if name == "featurizer":
        return "-".join(re.sub(r"\W", "", title.rpartition(":")[2]) or "own" for title in value)
    if name == "dataset" or (name in _SELF_EVIDENT and value != "none"):
        return value
    if name == "embed":
        return value.rpartition("/")[2]
    if value is True:
        return name
    text = "x".join(map(str, value)) if name == "resize" else _text(value)
    return (
        name + text if re.match(r"[\d-]", text) and not isinstance(value, str) else f"{name}_{text}"
    )


def _text(value: Any) -> str:
    if isinstance(value, list):
        return ("+" if isinstance(value[0], list) else ",").join(map(_text, value))
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _own_code(info: Info) -> list[str]:
    return [info["own_code"]["identity"]] if "own_code" in info else []
