"""`featmill export`."""

from typing import Any

import click

from featmill.api import find_one, is_name
from featmill.cli.shared import TableCommand, cache_option, force_option, printing_options, show
from featmill.messages import say


@click.command(cls=TableCommand)
@click.argument("table")
@click.argument("folder", metavar="DIR")
@click.option("--format", default="txt", metavar="txt|csv|npz", help="Default: txt.")
@force_option
@cache_option
@printing_options
def export(
    table: str,
    folder: str,
    format: str,
    force: bool,
    cache_dir: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Write a file for each split of TABLE into DIR, and print their paths."""
    opened = find_one(table, cache_dir, options)
    if is_name(table):
        say(f"Opened {opened.path}")
    paths = list(map(str, opened.export(folder, format, force)))
    show(as_json, lambda: {"files": paths}, lambda: "\n".join(paths))
