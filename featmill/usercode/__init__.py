"""Users' own featurizers.

A build calls the user's function itself. Two things keep its cached features fresh: a fingerprint
of all that it reaches, taken before the first call, and a spot check of a few cached rows.
"""

from featmill.usercode.needs import featurizer
from featmill.usercode.origin import changed_in
from featmill.usercode.resolving import identity_of, resolve

__all__ = ["changed_in", "featurizer", "identity_of", "resolve"]
