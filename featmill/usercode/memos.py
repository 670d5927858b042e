"""What a function's own calls have left in its memos and globals, from build to build.

They make it no other function, so it keeps its fingerprint. But they may hold what it read from a
declared file, which no fingerprint and no spot check can tell from the file's new content.
"""

import os
from collections.abc import Collection
from typing import Any

from featmill.errors import FeatmillError
from featmill.fingerprints import digest
from featmill.usercode.declared import Declared
from featmill.usercode.reach import Reach

Held = tuple[str, str]  # the name of a memo or of a variable, and the hash of what it holds

_as_found: dict[str, Any] = {}  # by the state that a build left: how that build described it
_hashes_when_filled: dict[Held, dict[str, str]] = {}  # of the declared files


class Memory:
    def __init__(self, reach: Reach, declared: Declared, setting: Any) -> None:
        """`setting` is all else that the function's description depends on."""
        self._setting, self._hashes = setting, declared.hashes
        self._before, self._state = set(reach.variables), self._state_of(reach)
        self._suspects = {
            held: changed
            for held in (*reach.memos.items(), *reach.variables)
            if (changed := self._changed_since(_hashes_when_filled.get(held, {})))
        }

    def as_found(self) -> Any:
        """An earlier build's description, if the function is as that build's calls left it."""
        return _as_found.get(self._state)

    def check(self, title: str, read: Collection[str]) -> None:
        """After a call: a changed file that it did not read again may have come from a memo."""
        for held, changed in list(self._suspects.items()):
            if unread := [p for p in changed if p not in read and os.path.realpath(p) not in read]:
                raise FeatmillError(
                    f"{unread[0]} has changed, but {title} may still hold its old content in "
                    f"`{held[0].split()[0]}`. Clear that (a functools.cache has .cache_clear()), "
                    "or restart Python."
                )
            del self._suspects[held]
            _hashes_when_filled.pop(held, None)

    def note(self, after: Reach, description: Any, has_read: bool) -> None:
        """At the end of a build. There is no `description` if it may not be used again."""
        if description and (state := self._state_of(after)) != self._state:
            _as_found[state] = description
        filled = [held for held in after.variables if has_read and held not in self._before]
        for held in (*after.memos.items(), *filled) if self._hashes else ():
            _hashes_when_filled.setdefault(held, self._hashes)

    def _state_of(self, reach: Reach) -> str:
        return digest(reach.digest, reach.memos, self._hashes, self._setting)

    def _changed_since(self, then: dict[str, str]) -> list[str]:
        return [path for path, was in then.items() if self._hashes.get(path, was) != was]
