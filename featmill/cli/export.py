"""`featmill export`."""

import click

from featmill.api import load
from featmill.cli.shared import cache_option, json_option, show


@click.command()
@click.argument("table")
@click.argument("folder", metavar="DIR")
@click.option("--format", default="txt", metavar="txt|csv|npz", help="Default: txt.")
@click.option("--force", is_flag=True, help="Replace files in DIR that featmill did not write.")
@cache_option
@json_option
def export(
    table: str, folder: str, format: str, force: bool, cache_dir: str | None, as_json: bool
) -> None:
    """Write a file for each split of TABLE into DIR, and print their paths."""
    paths = list(map(str, load(table, cache_dir).export(folder, format, force)))
    show(as_json, lambda: {"files": paths}, lambda: "\n".join(paths))
