"""Options and output that several commands have in common."""

import json
from collections.abc import Callable
from typing import Any

import click

json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON object instead of the results."
)
cache_option = click.option(
    "--cache-dir", metavar="DIR", help="The cache. Default: $FEATMILL_CACHE, else your user cache."
)


def show(as_json: bool, data: Callable[[], Any], text: Callable[[], str]) -> None:
    """Print a command's results to standard output."""
    if shown := json.dumps(data()) if as_json else text():
        click.echo(shown)
