"""A build's options, checked and with their defaults filled in."""

import shlex
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from featmill import datasets
from featmill.datasets.base import Dataset
from featmill.errors import UsageError
from featmill.featurizers.base import Featurizer
from featmill.featurizers.brightness import Brightness
from featmill.featurizers.librosa_features import LibrosaFeatures
from featmill.featurizers.mfcc import Mfcc
from featmill.featurizers.pixels import Pixels
from featmill.fingerprints import code_digest, digest, library_versions
from featmill.options import choice, configured, flag, option, options_of, values_of
from featmill.pipeline.subset import Subset
from featmill.splits.splitting import Splitting
from featmill.transforms.fitting import Fitting

FEATURIZERS: tuple[type[Featurizer], ...] = (Mfcc, LibrosaFeatures, Brightness, Pixels)
_COURSE = {"filters": 26, "fft_size": 512, "split": "random"}


def _functions(value: Any) -> tuple[Any, ...]:
    functions = tuple(value) if isinstance(value, list | tuple) else (value,)
    if not all(callable(each) or isinstance(each, str) for each in functions):
        raise ValueError("takes a function, or FILE.py:NAME")
    return functions


@dataclass(frozen=True)
class Presets:
    preset: str | None = option(
        None, choice("course"), "course", "The course's 26 filters, FFT size 512 and random split."
    )


@dataclass(frozen=True)
class OwnCode:
    featurizer: tuple[Any, ...] = option(
        (), _functions, "FILE.py:NAME...", "A featurizer of your own. Repeatable."
    )


@dataclass(frozen=True)
class Plan:
    """How to make one table."""

    dataset: Dataset
    featurizers: tuple[Featurizer, ...]
    subset: Subset
    splitting: Splitting
    fitting: Fitting

    def recipe(self) -> dict[str, Any]:
        """The dataset and every option, as JSON holds them."""
        recipe = {"dataset": self.dataset.name, **self.dataset.recipe()}
        for featurizer in self.featurizers:
            if featurizer.title:
                recipe["featurizer"] = [*recipe.get("featurizer", []), featurizer.title]
            else:
                recipe |= featurizer.recipe()
        for settings in (self.subset, self.splitting, self.fitting):
            recipe |= values_of(settings)
        return {name: _as_lists(value) for name, value in recipe.items()}

    def own_code(self) -> list[str | None]:
        """The fingerprint of each of the user's featurizers."""
        return [each.fingerprint() for each in self.featurizers if each.title]

    def for_each_table(self) -> list["Plan"]:
        """A plan for each count of MFCCs."""
        if not self.featurizers or not isinstance(first := self.featurizers[0], Mfcc):
            return [self]
        counts = [replace(first, mfcc=(count,)) for count in first.mfcc]
        return [replace(self, featurizers=(each, *self.featurizers[1:])) for each in counts]


def environment_digest() -> str:
    """What every fingerprint of a user's code depends on, beside that code."""
    ours = code_digest("featmill.usercode")
    return digest(sys.version_info[:3], library_versions(["numpy"]), ours)


def settings_of(dataset: type[Dataset]) -> list[type]:
    """The dataclasses whose options apply to a dataset."""
    featurizers = [each for each in FEATURIZERS if each.kind == dataset.kind]
    presets = [Presets] if dataset.kind == "audio" else []
    own = [OwnCode] if featurizers else []
    return [dataset, *featurizers, *presets, *own, Subset, Splitting, Fitting]


def every_settings() -> list[type]:
    return [each for name in datasets.NAMES for each in settings_of(datasets.dataset_named(name))]


def plan(dataset: str | Dataset | type[Dataset], options: Mapping[str, Any]) -> Plan:
    if isinstance(dataset, str):
        kind = datasets.dataset_named(dataset)
    elif isinstance(dataset, Dataset):
        kind = type(dataset)
    elif isinstance(dataset, type) and issubclass(dataset, Dataset):
        kind = dataset
    else:
        raise UsageError(
            "The dataset must be a name, or an object of a subclass of Audio or Images."
        )
    _check_names(kind, [name for name, value in options.items() if value is not None])
    given = with_preset(options)
    if isinstance(dataset, Dataset):
        chosen = configured(kind, given, dataset)
        given = {name: value for name, value in values_of(chosen).items() if value} | given
    else:
        chosen = configured(kind, given)
    featurizers = _featurizers(kind, given)
    given = {**kind.defaults, **given}
    others = configured(Subset, given), configured(Splitting, given), configured(Fitting, given)
    return Plan(chosen, featurizers, *others)


def with_preset(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that are set, with a preset replaced by what it sets."""
    given = {name: value for name, value in options.items() if value is not None}
    preset = _COURSE if configured(Presets, given).preset else {}
    given.pop("preset", None)
    return preset | given


def _check_names(dataset: type[Dataset], given: list[str]) -> None:
    known = {name for settings in settings_of(dataset) for name in options_of(settings)}
    for name in given:
        if name in known:
            continue
        if any(name in options_of(settings) for settings in every_settings()):
            raise UsageError(f"{flag(name)} does not apply to {dataset.name}.")
        raise UsageError(
            f"There is no option {name!r}. {dataset.name} has: {', '.join(sorted(known))}."
        )


def _featurizers(dataset: type[Dataset], given: Mapping[str, Any]) -> tuple[Featurizer, ...]:
    """Those that are asked for, or else the dataset's usual one."""
    fitting = [each for each in FEATURIZERS if each.kind == dataset.kind]
    functions = configured(OwnCode, given).featurizer
    asked = [each for each in fitting if given.get(each.name, False) is not False]
    if not (asked or functions):
        asked = [each for each in fitting if each.name == dataset.usual_featurizer]
    used = {name for settings in (dataset, *asked) for name in options_of(settings)}
    for unasked in fitting:
        for name in options_of(unasked):
            if given.get(name, False) is not False and name not in used:
                raise UsageError(f"{flag(name)} applies only together with {flag(unasked.name)}.")
    featurizers = [configured(each, given) for each in asked]
    if functions:
        from featmill.usercode import resolve

        featurizers += [resolve(function, dataset.kind) for function in functions]
    return tuple(featurizers)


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
        recipe.get("demo") or (built_in and datasets.dataset_named(recipe["dataset"]).generated)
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


def _as_lists(value: Any) -> Any:
    return [_as_lists(each) for each in value] if isinstance(value, tuple) else value
