"""--exclude and --drop: the files and the columns that users leave out."""

import fnmatch
import re
from collections.abc import Sequence
from dataclasses import dataclass

from featmill.options import option, several, text, texts


@dataclass(frozen=True)
class Excluding:
    exclude: tuple[str, ...] = option(
        (), texts, "GLOB...", "Leave out files or folders: '*.mp4', _background_noise_. Repeatable."
    )


@dataclass(frozen=True)
class Dropping:
    drop: tuple[str, ...] = option(
        (),
        several(text),
        "A,B",
        "Leave out these columns, as if they were not there.",
        adds_up=True,
    )


def excluded(paths: Sequence[str], globs: Sequence[str]) -> set[str]:
    """Those of which a glob matches some successive names, as `a/*.wav` does in `x/a/1.wav`."""
    if not globs:
        return set()
    plain = [each.replace("\\", "/").removeprefix("./").strip("/") for each in globs]
    plain = [each.replace("**/", folders) for each in plain for folders in ("", "*/")]
    # A name with brackets in it is meant as it stands, more often than as a set of characters.
    spellings = [form for each in plain for form in (each, each.replace("[", "[[]"))]
    pattern = "|".join(fnmatch.translate(f"*/{each}/*") for each in spellings)
    match = re.compile(pattern, re.IGNORECASE).match
    return {path for path in paths if match(f"/{path}/")}
