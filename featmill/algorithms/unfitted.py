"""The one error that must be scikit-learn's, in a module that is imported only to raise it."""

from sklearn.exceptions import NotFittedError

from featmill.errors import UsageError


class NotFitted(UsageError, NotFittedError):
    """An estimator was used before `fit`."""
