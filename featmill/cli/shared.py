"""Options and output that several commands have in common."""

import json
from collections.abc import Callable
from typing import Any, TypeVar

import click

from featmill.options import flag, options_of

Command = TypeVar("Command", bound=Callable[..., Any])

json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON object instead of the results."
)
cache_option = click.option(
    "--cache-dir", metavar="DIR", help="The cache. Default: $FEATMILL_CACHE, else your user cache."
)


def declared(*settings: type) -> Callable[[Command], Command]:
    """A decorator that adds the options of these dataclasses. Each passes its text, or None."""
    options: dict[str, Any] = {}
    for each in settings:
        options = options | {name: f for name, f in options_of(each).items() if name not in options}

    def decorate(command: Command) -> Command:
        items = list(options.items())
        for name, field in items if isinstance(command, click.Command) else reversed(items):
            metavar = field.metadata["metavar"]
            repeatable = metavar.endswith("...")
            command = click.option(
                *(["-o"] if name == "output" else []),
                flag(name),
                name,
                metavar=metavar.removesuffix("..."),
                help=field.metadata["help"],
                is_flag=not metavar,
                multiple=repeatable,
                default=() if repeatable else None,
                callback=lambda context, parameter, value: None if value in ((), False) else value,
            )(command)
        return command

    return decorate


def show(as_json: bool, data: Callable[[], Any], text: Callable[[], str]) -> None:
    """Print a command's results to standard output."""
    if shown := json.dumps(data()) if as_json else text():
        click.echo(shown)
