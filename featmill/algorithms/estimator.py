"""scikit-learn's estimator protocol, without importing it: that takes longer than most fits.

An estimator is a dataclass whose fields are its parameters. They are checked in `fit`.
"""

import inspect
import sys
from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np

from featmill.algorithms.inputs import BadData, as_labels, as_rows
from featmill.algorithms.metrics import accuracy
from featmill.errors import UsageError


class Estimator:
    _kind: ClassVar[str | None] = None
    _any_magnitude: ClassVar[bool] = False

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **parameters: Any) -> Self:
        known = self.get_params()
        if unknown := sorted(parameters.keys() - known.keys()):
            raise UsageError(
                f"{type(self).__name__} has no parameter {unknown[0]!r}. "
                f"Choose from {', '.join(known)}."
            )
        vars(self).update(parameters)
        return self

    def get_metadata_routing(self) -> Any:
        """Only `score` takes metadata: `sample_weight`, once `set_score_request` has asked."""
        from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

        if hasattr(self, "_metadata_request"):
            return get_routing_for_object(self._metadata_request)
        request = MetadataRequest(owner=type(self).__name__)
        if hasattr(self, "score"):
            request.score.add_request(param="sample_weight", alias=None)
        return request

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        request = self.get_metadata_routing()
        request.score.add_request(param="sample_weight", alias=sample_weight)
        self._metadata_request: Any = request  # the name that `clone` copies
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_features_in_")

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, Tags, TargetTags, TransformerTags

        classifier = self._kind == "classifier"
        return Tags(
            estimator_type=self._kind,
            target_tags=TargetTags(required=classifier),
            classifier_tags=ClassifierTags() if classifier else None,
            transformer_tags=TransformerTags() if hasattr(self, "transform") else None,
        )

    def _training_rows(self, X: Any) -> np.ndarray:
        """Forgets any earlier fit, so that one that fails leaves nothing to predict with."""
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        return as_rows(X, large=self._any_magnitude, small=self._any_magnitude)

    def _fitted_on(self, X: Any, rows: np.ndarray) -> Self:
        self.n_features_in_ = rows.shape[1]
        if names := _column_names(X):
            self.feature_names_in_ = np.array(names, object)
        return self

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            from featmill.algorithms.unfitted import NotFitted

            raise NotFitted(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _rows(self, X: Any) -> np.ndarray:
        """New rows, which must have the training rows' columns."""
        self._check_fitted()
        rows = as_rows(X, large=self._any_magnitude, small=True)
        if rows.shape[1] != self.n_features_in_:
            raise BadData(
                f"X has {rows.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input. Give it the columns it was fitted on."
            )
        fitted = getattr(self, "feature_names_in_", ())
        for name, expected in zip(_column_names(X), fitted, strict=False):
            if name != expected:
                raise BadData(
                    f"X has the column {name!r} where the training rows had {expected!r}. "
                    "Give the same columns in the same order."
                )
        return rows


class Classifier(Estimator, ABC):
    _kind = "classifier"

    @abstractmethod
    def predict(self, X: Any) -> np.ndarray: ...

    def predict_one(self, x: Any) -> Any:
        """The label of one point, as a plain Python value."""
        return self.predict([x]).item()

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the rows, or of their weight, that is labelled correctly."""
        return accuracy(y, self.predict(X), sample_weight)

    def _encode(self, y: Any, count: int) -> np.ndarray:
        """Learns `classes_`, and gives each row's place in it."""
        labels = as_labels(y, count)
        self.classes_ = np.unique(labels)
        return np.searchsorted(self.classes_, labels)


class Transformer(Estimator, ABC):
    @abstractmethod
    def fit(self, X: Any, y: Any = None) -> Self: ...

    @abstractmethod
    def _transform(self, rows: np.ndarray) -> np.ndarray: ...

    def transform(self, X: Any) -> Any:
        """The rows in their new columns: an array, or the data frame that was asked for.

        `set_output` asks for one, and so does scikit-learn's `set_config(transform_output=...)`.
        """
        values = self._transform(self._rows(X))
        output = getattr(self, "_sklearn_output_config", {}).get("transform")
        if not output and "sklearn" in sys.modules:
            output = sys.modules["sklearn"].get_config()["transform_output"]
        if output == "polars":
            import polars as pl

            return pl.DataFrame(values, self.get_feature_names_out().tolist(), orient="row")
        if output == "pandas":
            import pandas as pd

            index = X.index if isinstance(X, pd.DataFrame) else None
            return pd.DataFrame(values, index, self.get_feature_names_out())
        return values

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        return self.fit(X).transform(X)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        self._check_fitted()
        count = self._transform(np.zeros((1, self.n_features_in_))).shape[1]
        return np.array([f"{type(self).__name__.lower()}{each}" for each in range(count)], object)

    def set_output(self, *, transform: str | None = None) -> Self:
        if transform not in (None, "default", "pandas", "polars"):
            raise UsageError(f'The output is "default", "pandas" or "polars", not {transform!r}.')
        if transform:
            self._sklearn_output_config = {"transform": transform}  # the name that `clone` copies
        return self


def _column_names(X: Any) -> list[str]:
    names = list(getattr(X, "columns", ()))
    return names if all(isinstance(name, str) for name in names) else []
