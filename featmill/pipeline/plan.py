"""A build's options, checked and with their defaults filled in."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from featmill import datasets
from featmill.blocks.step import is_ours
from featmill.codebase import code_digest
from featmill.datasets.base import Dataset
from featmill.errors import UsageError
from featmill.featurizers.base import Featurizer
from featmill.featurizers.brightness import Brightness
from featmill.featurizers.embed import AudioEmbedding, ImageEmbedding
from featmill.featurizers.librosa_features import LibrosaFeatures
from featmill.featurizers.logmel import LogMel
from featmill.featurizers.mfcc import Mfcc
from featmill.featurizers.pixels import Pixels
from featmill.fingerprints import digest, library_versions
from featmill.messages import suggestion
from featmill.options import (
    choice,
    combinations,
    configured,
    departures,
    flag,
    option,
    options_of,
    parsed,
    several,
    values_of,
)
from featmill.pipeline.subset import Subset
from featmill.splits.splitting import Splitting
from featmill.tablefile.seal import hash_at
from featmill.transforms.fitting import Fitting

FEATURIZERS: tuple[type[Featurizer], ...] = (
    Mfcc,
    LogMel,
    LibrosaFeatures,
    AudioEmbedding,
    Brightness,
    Pixels,
    ImageEmbedding,
)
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
class Variant:
    """What may differ between the tables of one build."""

    featurizers: tuple[Featurizer, ...]
    fitting: Fitting


@dataclass(frozen=True)
class Plan:
    dataset: Dataset
    subset: Subset
    splitting: Splitting
    variants: dict[tuple[Any, ...], Variant]  # by the values of the options that came as lists

    @property
    def featurizers(self) -> list[Featurizer]:
        """Those of all the variants."""
        return list(dict.fromkeys(f for each in self.variants.values() for f in each.featurizers))

    @property
    def takes_as_decoded(self) -> bool:
        """Whether any featurizer takes the build's sample rate or colours, and not its own."""
        decoder = self.dataset.decoder()
        return any(each.decoding(decoder) is decoder for each in self.featurizers)

    @property
    def own_featurizers(self) -> list[Any]:
        return [each for each in self.featurizers if each.title]

    def recipe(self, variant: Variant) -> dict[str, Any]:
        """The dataset and every option, as JSON holds them."""
        recipe = {"dataset": self.dataset.name, **self.dataset.recipe()}
        for featurizer in variant.featurizers:
            recipe |= featurizer.recipe()
        if len({getattr(each, "pool", None) for each in variant.featurizers} - {None}) > 1:
            recipe["pool"] = None  # each has its own default
        if own := self.own_featurizers:
            recipe["featurizer"] = [each.title for each in own]
            recipe |= {"pool": "none"} if own[0].keeps_frames else {}
        for settings in (self.subset, self.splitting, variant.fitting):
            recipe |= values_of(settings)
        if self.splitting.keep_split:  # by its content, since a recipe holds no path
            recipe["keep_split"] = hash_at(Path(self.splitting.keep_split))
        return {name: _as_lists(value) for name, value in recipe.items()}

    def chosen(self, variant: Variant) -> list[str]:
        """The options that name a featurizer or are not at their defaults."""
        ours = [each for each in variant.featurizers if not each.title]
        names = {"featurizer", *(() if ours else ["pool"]), *(each.name for each in ours)}
        for settings in (self.dataset, *ours, self.subset, self.splitting, variant.fitting):
            names.update(departures(settings, self.dataset.defaults.options))
        return [name for name in self.recipe(variant) if name in names]


def environment_digest() -> str:
    """What every fingerprint of a user's code depends on, beside that code."""
    ours = code_digest("featmill.usercode.results", "featmill.usercode.reach")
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
        given = {name: value for name, value in values_of(dataset).items() if value} | given
    for subclass in [each for each in kind.__mro__[:-1] if not is_ours(each)]:
        given = {n: v for n, v in vars(subclass).items() if n in options_of(kind) and v} | given
    asked, given = _featurizers_asked(kind, given), {**kind.defaults.options, **given}
    chosen = configured(kind, given, dataset if isinstance(dataset, Dataset) else None)
    ours = {
        key: ([configured(each, values).settled() for each in asked], configured(Fitting, values))
        for key, values in combinations(settings_of(kind), given).items()
    }
    subset, splitting = configured(Subset, given), configured(Splitting, given)
    own = _own_featurizers(kind, given)
    variants = {key: Variant((*each, *own), fitting) for key, (each, fitting) in ours.items()}
    return Plan(chosen, subset, splitting, variants)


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
            f"There is no option {name!r}.{suggestion(name, known)} "
            f"{dataset.name} has: {', '.join(sorted(known))}."
        )


def _featurizers_asked(dataset: type[Dataset], given: Mapping[str, Any]) -> list[type[Featurizer]]:
    """Those that are asked for, or else the dataset's usual one."""
    fitting = [each for each in FEATURIZERS if each.kind == dataset.kind]
    functions = configured(OwnCode, given).featurizer
    asked = [each for each in fitting if given.get(each.name, False) is not False]
    if not (asked or functions):
        asked = [each for each in fitting if each.name == dataset.defaults.featurizer]
    used = {name for settings in (dataset, *asked) for name in options_of(settings)}
    used |= {"pool"} if functions and _pools(given) == ("none",) else set()
    for unasked in fitting:
        for name in options_of(unasked):
            if given.get(name, False) is not False and name not in used:
                takers = [flag(each.name) for each in fitting if name in options_of(each)]
                raise UsageError(f"{flag(name)} applies only together with {' or '.join(takers)}.")
    return asked


def _own_featurizers(dataset: type[Dataset], given: Mapping[str, Any]) -> list[Featurizer]:
    if not (functions := configured(OwnCode, given).featurizer):
        return []
    from featmill.usercode import resolve

    if "none" in (pools := _pools(given)) and pools[1:]:
        raise UsageError("--pool none changes what your own featurizer gives. Build it by itself.")
    return [resolve(function, dataset.kind, pools == ("none",)) for function in functions]


def _pools(given: Mapping[str, Any]) -> tuple[str, ...]:
    parse = options_of(Mfcc)["pool"].metadata["parse"]
    return parsed("pool", several(parse), given["pool"]) if "pool" in given else ()


def _as_lists(value: Any) -> Any:
    return [_as_lists(each) for each in value] if isinstance(value, tuple) else value
