"""The keywords of the public functions, typed so that an editor can complete and check them.

The option dataclasses define them, and tests/test_api.py holds these types to those. A keyword also
takes its option's text, as the command line would.
"""

import functools
import inspect
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict, cast, get_args

from featmill.errors import raising_as_typed
from featmill.messages import quietly

if TYPE_CHECKING:
    from featmill.table.table import Table

PathLike = str | os.PathLike[str]
New = PathLike | tuple[Any, int]  # a file, or a signal and its sample rate
Names = str | Sequence[str]
Counts = int | str | Iterable[int]
Numbers = str | Sequence[float]
Function = Callable[..., Any] | str
Pool = Literal["mean", "mean-std", "segments", "weighted", "none"]
Scale = Literal["none", "minmax", "standard"]


class QuietKeywords(TypedDict, total=False):
    quiet: bool


class DatasetKeywords(QuietKeywords, total=False):
    label: str | None
    demo: bool | None
    sample_rate: int | None
    window: float | None
    hop: float | None
    duration: float | None
    events: PathLike | None
    exclude: Names | None
    pattern: str | None
    meta: PathLike | Sequence[PathLike] | None
    join: str | None
    encoding: str | None
    resize: str | Sequence[int] | None
    color: Literal["grey", "rgb"] | None
    digits: Counts | None
    student_id: int | None
    columns: Names | None
    header: Literal["auto", "yes", "no"] | None
    sheet: str | None
    decimal: Literal["point", "comma"] | None
    drop: Names | None
    group: Names | None
    speaker: str | None
    impute: Literal["none", "median"] | None
    samples: int | None
    data_seed: int | None
    centers: int | str | Sequence[Sequence[float]] | None
    spread: float | None
    dimensions: int | None
    test_samples: int | None
    test_seed: int | None
    mean: Numbers | None
    covariance: str | Sequence[Sequence[float]] | None


class RecipeKeywords(DatasetKeywords, total=False):
    """All that decides a table, but for the options that take lists."""

    preset: Literal["course"] | None
    filters: int | None
    fft_size: int | None
    deltas: bool | None
    logmel: int | None
    librosa: Names | None
    embed: PathLike | None
    revision: str | None
    layer: int | None
    context: int | None
    device: str | None
    brightness: bool | None
    pixels: bool | None
    featurizer: Function | Sequence[Function] | None
    where: Names | Mapping[str, Any] | None
    limit: int | None
    skip_bad: bool | None
    split: Literal["speaker", "random", "official", "source", "none"] | None
    fractions: Numbers | None
    fold: int | None
    keep_split: "PathLike | Table | None"
    task: Literal["classification", "regression"] | None
    seed: int | None
    outliers: float | Literal["none"] | None


class TableKeywords(RecipeKeywords, total=False):
    """With a dataset's name, these choose among its tables."""

    mfcc: Counts | None
    pool: Pool | Sequence[Pool] | None
    scale: Scale | Sequence[Scale] | None


class BuildKeywords(RecipeKeywords, total=False):
    output: PathLike | None
    cache_dir: PathLike | None
    jobs: int | None
    scheduler: str | None
    force: bool | None


class SearchKeywords(TableKeywords, total=False):
    k: Counts | None
    metric: Function | Sequence[Function] | None
    score: Literal["accuracy", "precision", "recall", "f1", "rmse", "mae", "r2"] | None
    cv: int | Literal["folds"] | None


class PcaKeywords(TableKeywords, total=False):
    components: float | str | None
    standardize: bool | None
    no_standardize: bool | None


class KnnKeywords(SearchKeywords, total=False):
    score_on: Literal["development", "testing"] | None
    pca: Counts | None
    standardize: bool | None
    no_standardize: bool | None
    vote: Literal["file"] | None
    confusions: bool | None
    compare_sklearn: bool | None


class NbKeywords(TableKeywords, total=False):
    priors: Literal["equal", "empirical"] | None


class PredictKeywords(SearchKeywords, NbKeywords, total=False):
    model: Literal["knn", "nb"] | None


class KmeansKeywords(TableKeywords, total=False):
    k: int | None
    elbow: Counts | None
    restarts: int | None
    compare_sklearn: bool | None


class CompressKeywords(QuietKeywords, total=False):
    colors: int | None
    iterations: int | None
    seed: int | None


def public[Public: Callable[..., Any]](function: Public) -> Public:
    """Honour `quiet`, and show each of the `**options: Unpack[...]` to `help` and to notebooks."""

    @functools.wraps(function)
    def call(*arguments: Any, quiet: bool = False, **options: Any) -> Any:
        with quietly(quiet), raising_as_typed():
            return function(*arguments, **options)

    signature = inspect.signature(function)
    *named, rest = signature.parameters.values()
    (keywords,) = get_args(rest.annotation)
    named += [
        inspect.Parameter(name, rest.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in reversed(keywords.__annotations__.items())
    ]
    vars(call)["__signature__"] = signature.replace(parameters=named)
    return cast(Public, call)
