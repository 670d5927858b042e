"""What the shell offers for a half-typed word. A parameter's metavar says what it takes."""

import re
from glob import escape, glob
from typing import Any

import click
from click.shell_completion import CompletionItem

_PATHS = r"\b(PATH|DIR|FILE|IMAGE|SOURCE|TABLE|MODEL)\b"


def completions(parameter: click.Parameter, context: click.Context, typed: str) -> list[Any]:
    kind, command = parameter.metavar or str(parameter.name).upper(), context.command.name
    if isinstance(parameter, click.Argument) and kind in ("TABLE", "A", "B"):
        from featmill.cache.folder import cache_root
        from featmill.pipeline.history import names_here

        # Shells offer either files or words, so files come once no name fits.
        if names := _starting(typed, names_here(cache_root(context.params.get("cache_dir")))):
            return [*names, *map(CompletionItem, sorted(glob(escape(typed) + "*.parquet")))]
        kind = "TABLE"
    if kind == "DATASET":
        from featmill.datasets import NAMES, downloading

        return _starting(typed, [*downloading.DOWNLOADS, "demo"] if command == "fetch" else NAMES)
    if re.search(_PATHS, kind):
        return [CompletionItem(typed, type="dir" if kind == "DIR" else "file")]
    words = [word for word in re.split(r"[|,[]", kind) if re.fullmatch(r"[a-z][\w-]*", word)]
    *earlier, _ = typed.split(",")
    return _starting(typed, [",".join([*earlier, word]) for word in words if word not in earlier])


def _starting(typed: str, words: Any) -> list[Any]:
    return [CompletionItem(word) for word in words if word.startswith(typed)]
