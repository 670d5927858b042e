"""Options and output that several commands have in common."""

import json
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import click

from featmill.messages import printable, quietly
from featmill.options import flag, options_of

force_option = click.option(
    "--force", is_flag=True, help="Replace files that featmill did not write, or that have changed."
)
cache_option = click.option(
    "--cache-dir", metavar="DIR", help="The cache. Default: $FEATMILL_CACHE, else your user cache."
)


def printing_options[Decorated: Callable[..., Any]](command: Decorated) -> Decorated:
    """A decorator that adds --json and --quiet."""

    def hush(context: click.Context, parameter: click.Parameter, quiet: bool) -> None:
        context.with_resource(quietly(quiet))

    def remember(context: click.Context, parameter: click.Parameter, as_json: bool) -> bool:
        context.meta["as_json"] = as_json
        return as_json

    silent = "Print only the results and errors."
    command = click.option(
        "-q", "--quiet", is_flag=True, expose_value=False, callback=hush, help=silent
    )(command)
    as_json = "Print one JSON object instead of the results."
    return click.option("--json", "as_json", is_flag=True, callback=remember, help=as_json)(command)


class Command(click.Command):
    """An option whose repeats do not add up must not be repeated: click would keep the last."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        for parameter in self.params if ctx.resilient_parsing else ():  # the shell is completing
            from featmill.cli.completion import completions

            vars(parameter)["shell_complete"] = partial(completions, parameter)
        met = self.make_parser(ctx).parse_args(list(args))[2]
        for option, count in Counter(met).items():
            if (
                count > 1
                and not ctx.resilient_parsing
                and isinstance(option, click.Option)
                and not (option.multiple or option.is_flag)
            ):
                raise click.UsageError(
                    f"{option.opts[-1]} is given {count} times; it takes one value.", ctx
                )
        return super().parse_args(ctx, args)


class TableCommand(Command):
    """Takes the options of `build` too, but imports the datasets only once it meets one."""

    def __init__(self, *args: Any, **keywords: Any) -> None:
        super().__init__(*args, **keywords)
        self._own = list(self.params)
        self.epilog = (
            "With a dataset's name, the options of `featmill build` choose among its tables, as "
            "--mfcc 13 does."
        )

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        self.params = self._own
        if not ctx.resilient_parsing:
            with suppress(click.NoSuchOption):
                return super().parse_args(ctx, list(args))
        from featmill.pipeline.plan import every_settings

        taken = {each.name for each in self._own}
        of_build = declared(*every_settings())(click.Command(None)).params
        self.params = [*self._own, *(each for each in of_build if each.name not in taken)]
        return super().parse_args(ctx, args)


def declared[Decorated: Callable[..., Any]](*settings: type) -> Callable[[Decorated], Decorated]:
    """A decorator that adds the options of these dataclasses. Each passes its text, or None."""
    options: dict[str, Any] = {}
    for each in settings:
        options = options | {name: f for name, f in options_of(each).items() if name not in options}

    def decorate(command: Decorated) -> Decorated:
        items = list(options.items())
        for name, field in items if isinstance(command, click.Command) else reversed(items):
            metavar = field.metadata["metavar"]
            repeatable = metavar.endswith("...") or field.metadata["adds_up"]
            paired = f"/--no-{name}" if field.default is None and not metavar else ""
            command = click.option(
                *(["-o"] if name == "output" else []),
                flag(name) + paired,
                name,
                metavar=metavar.removesuffix("..."),
                help=field.metadata["help"],
                is_flag=not metavar,
                multiple=repeatable,
                default=() if repeatable else None,
                callback=partial(_given, field),
            )(command)
        return command

    return decorate


def _given(field: Any, context: click.Context, parameter: click.Parameter, value: Any) -> Any:
    """None unless the option was given. Repeats that add up become one list."""
    if value == () or (value is False and field.default is not None):
        return None
    return ",".join(value) if field.metadata["adds_up"] else value


def show(as_json: bool, data: Callable[[], Any], text: Callable[[], str]) -> None:
    """Print a command's results to standard output."""
    if shown := json.dumps(data()) if as_json else printable(text()):
        click.echo(shown)
