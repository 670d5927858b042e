"""The files that a function came from, and whether they have changed. Nothing here runs them."""

import os
from collections.abc import Collection
from typing import Any

from featmill.errors import FeatmillError
from featmill.usercode import edits
from featmill.usercode.declared import Declared
from featmill.usercode.reach import Reach


def origin_of(reach: Reach, declared: Declared, loaded: list[Any], read: Collection[str]) -> Any:
    """`loaded` has the modules of a FILE.py:NAME, and `read` the files that they read."""
    scopes: list[Any] = [*reach.scopes.values(), *map(vars, loaded)]
    outdated = [scope["__file__"] for scope in scopes if edits.is_outdated(scope)]
    inputs = Declared((path, "") for path in read if os.path.isfile(path))
    code = {}
    for file, is_script in edits.imported_files(scopes, reach.names).items():
        names = sorted(reach.names) if is_script else None
        code[os.path.abspath(file)] = (
            "" if file in outdated else edits.code_hash(file, names),
            names,
        )
    return {
        "code": code,
        "roots": [*declared.roots, *declared.models, *inputs.roots],
        "hashes": declared.hashes | inputs.hashes,
    }


def changed_in(origin: dict[str, Any]) -> str | None:
    """A file or a model that is no longer as `origin_of` found it."""
    for file, (was, names) in origin["code"].items():
        if edits.code_hash(file, names) != was:
            return file
    now: dict[str, str] = {}
    for root in origin["roots"]:
        try:
            now |= Declared([(root, "")]).hashes
        except FeatmillError:
            return root
    return min((path for path, _ in now.items() ^ origin["hashes"].items()), default=None)
