"""`featmill cache list | verify | prune | clear`."""

import re
import sys
import time
from collections.abc import Callable, Mapping
from typing import Any

import click

from featmill.cache.folder import cache_root
from featmill.cache.upkeep import Entry, Upkeep
from featmill.cli.shared import Command, cache_option, printing_options, show
from featmill.errors import FeatmillError, UsageError
from featmill.messages import counted, sized
from featmill.options import parsed
from featmill.pipeline.history import restore
from featmill.pipeline.recipes import rebuild_command

_yes_option = click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
_BYTES = {"": 1, "b": 1} | {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmgt", 1)
    for suffix, base in (("", 1000), ("b", 1000), ("ib", 1024))
}
_SECONDS = {"": 86_400} | {
    spelling: seconds
    for name, seconds in (
        ("second", 1),
        ("minute", 60),
        ("hour", 3600),
        ("day", 86_400),
        ("week", 604_800),
    )
    for spelling in (name[0], name[:3], name, name + "s")
}


def _amount(units: Mapping[str, int], example: str) -> Callable[[str], float]:
    def parse(text: str) -> float:
        match = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*([a-z]*)\s*", text.lower())
        if not match or match[2] not in units:
            raise ValueError(f"takes an amount such as {example}")
        return float(match[1]) * units[match[2]]

    return parse


@click.group()
@cache_option
def cache(cache_dir: str | None) -> None:
    """List, verify, prune or clear the cache."""


def _upkeep(cache_dir: str | None) -> Upkeep:
    group = click.get_current_context().parent
    return Upkeep(cache_root(cache_dir or (group.params["cache_dir"] if group else None)))


@cache.command("list", cls=Command)
@cache_option
@printing_options
def list_(cache_dir: str | None, as_json: bool) -> None:
    """Show the tables and the cached features, with their sizes and last use."""
    found = _upkeep(cache_dir).describe()

    def usage(entry: dict[str, Any]) -> str:
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(entry["last_used"]))
        return f"{sized(entry['bytes'])}, last used {when}"

    lines = [f"{found['cache']}: {sized(found['bytes'])}"]
    lines += ["", "Tables"] if found["tables"] else []
    for table in found["tables"]:
        recipe = rebuild_command(table["recipe"]) if table["recipe"] else "damaged"
        lines += [f"  {table['path']}  ({usage(table)})", f"    {recipe}"]
    lines += ["", "Features"] if found["features"] else []
    for each in found["features"]:
        lines.append(f"  {each['featurizer']}  ({counted(each['files'], 'file')}, {usage(each)})")
    show(as_json, lambda: found, lambda: "\n".join(lines))


@cache.command(cls=Command)
@cache_option
@printing_options
def verify(cache_dir: str | None, as_json: bool) -> None:
    """Check every file. Damaged features are removed, and damaged tables built again."""
    upkeep = _upkeep(cache_dir)
    removed, tables = upkeep.damaged()
    upkeep.delete(removed)
    result: dict[str, list[str]] = {
        "removed": [str(e.path) for e in removed],
        "rebuilt": [],
        "damaged": [],
    }
    for entry in tables:
        result["rebuilt" if restore(entry.path) else "damaged"].append(str(entry.path))
    words = {"removed": "damaged, removed", "rebuilt": "damaged, rebuilt", "damaged": "damaged"}
    lines = [f"{words[what]}: {path}" for what in result for path in result[what]]
    show(as_json, lambda: result, lambda: "\n".join(lines) or "Nothing is damaged.")
    if result["damaged"]:
        raise FeatmillError(
            "A damaged table could not be built again from its source. Build it anew."
        )


@cache.command(cls=Command)
@click.option(
    "--max-size", metavar="500MB", help="Shrink the cache to this, the longest unused first."
)
@click.option("--older-than", metavar="30d", help="Remove what has not been used for this long.")
@_yes_option
@cache_option
@printing_options
def prune(
    max_size: str | None, older_than: str | None, yes: bool, cache_dir: str | None, as_json: bool
) -> None:
    """Remove cached features by size or age. Tables stay."""
    if max_size is None and older_than is None:
        raise UsageError("Give --max-size, --older-than or both. `cache clear` removes everything.")
    size = None if max_size is None else parsed("max_size", _amount(_BYTES, "500MB"), max_size)
    age = None if older_than is None else parsed("older_than", _amount(_SECONDS, "30d"), older_than)
    upkeep = _upkeep(cache_dir)
    _remove(upkeep, upkeep.prunable(size, age), yes, as_json)


@cache.command(cls=Command)
@click.option("--tables", is_flag=True, help="Remove the tables too.")
@_yes_option
@cache_option
@printing_options
def clear(tables: bool, yes: bool, cache_dir: str | None, as_json: bool) -> None:
    """Remove all cached features."""
    if tables and not (yes or _can_ask()):
        raise UsageError("--tables removes results, and there is no terminal to ask on. Add --yes.")
    upkeep = _upkeep(cache_dir)
    _remove(upkeep, upkeep.everything(tables), yes, as_json)


def _can_ask() -> bool:
    return bool(sys.stdin and sys.stdin.isatty())


def _remove(upkeep: Upkeep, entries: list[Entry], yes: bool, as_json: bool) -> None:
    size = sum(entry.size for entry in entries)
    what = f"{counted(len(entries), 'file')} ({sized(size)}) from {upkeep.root}"
    if entries and not yes and _can_ask():
        tables = sum(entry.path.suffix == ".parquet" for entry in entries)
        among = f", among them {counted(tables, 'table')}" if tables else ""
        click.confirm(f"Remove {what}{among}?", abort=True, err=True)
    upkeep.delete(entries)
    kept = upkeep.tables()
    stay = (
        f" Kept {counted(len(kept), 'table')} ({sized(sum(t.size for t in kept))})." if kept else ""
    )
    show(
        as_json, lambda: {"removed": len(entries), "bytes": size}, lambda: f"Removed {what}.{stay}"
    )
