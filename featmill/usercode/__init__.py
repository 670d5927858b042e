"""Users' own featurizers.

A build takes a snapshot of the function and of all that it reaches. The fingerprint describes that
snapshot and every process runs a copy of it, so what runs is what was hashed, whatever happens to
the user's files and modules meanwhile.
"""

from featmill.usercode.declared import featurizer
from featmill.usercode.resolving import identity_of, resolve

__all__ = ["featurizer", "identity_of", "resolve"]
