"""The commands, and how their errors become a message and an exit status."""

import json
from importlib import import_module
from typing import Any, NoReturn

import click

from featmill import __version__
from featmill.cli import INTERRUPTED
from featmill.errors import FeatmillError, UnreadableFiles, cause
from featmill.messages import printable, quietly, suggestion
from featmill.spelling import IN_SHELL

# Each command's module and summary. A module is imported only when its command runs.
COMMANDS = {
    "build": ("build", "Turn a raw dataset into a feature table."),
    "export": ("export", "Write training.txt, development.txt and testing.txt."),
    "knn": ("analyses", "Choose k and a metric, and score k-nearest neighbours."),
    "nb": ("analyses", "Fit and score Gaussian naive Bayes."),
    "kmeans": ("analyses", "Cluster a table's rows."),
    "pca": ("analyses", "Reduce a table to its principal components."),
    "compress": ("analyses", "Compress an image's colours with k-means."),
    "predict": ("analyses", "Label new files from a table."),
    "describe": ("analyses", "Show what is in a table and how it was made."),
    "diff": ("analyses", "Show where two tables differ."),
    "validate": ("build", "List every problem in a raw dataset."),
    "fetch": ("fetch", "Download a dataset to where build looks for it."),
    "cache": ("cache", "List, verify, prune or clear the cache."),
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return getattr(import_module(f"featmill.cli.{COMMANDS[cmd_name][0]}"), cmd_name)

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if args[0] not in COMMANDS and args[0][:1] != "-" and not ctx.resilient_parsing:
            ctx.fail(f"No such command {args[0]!r}.{suggestion(args[0], COMMANDS)}")
        return super().resolve_command(ctx, args)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[Any]:
        """Without importing any command."""
        from click.shell_completion import CompletionItem

        names = [name for name in COMMANDS if name.startswith(incomplete)]
        options = click.Command.shell_complete(self, ctx, incomplete)
        return [*(CompletionItem(name, help=COMMANDS[name][1]) for name in names), *options]

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> Any:
        before = IN_SHELL.set(True)
        try:
            with quietly(False):  # --quiet ends here, even if the rest of the call is wrong
                return super().invoke(ctx)
        except FeatmillError as error:
            if isinstance(error, UnreadableFiles) and ctx.meta.get("as_json"):
                problems = [problem._asdict() for problem in error.problems]
                click.echo(json.dumps({"error": str(error), "problems": problems}))
            _fail(ctx, str(error), error.status)
        except BrokenPipeError:
            raise  # click ends quietly on it
        except OSError as error:
            _fail(ctx, f"{error.filename or 'The system'}: {cause(error)}.", 1)
        except MemoryError:
            _fail(ctx, "Out of memory. Take a subset with --limit, or use fewer --jobs.", 1)
        except KeyboardInterrupt:
            ctx.exit(INTERRUPTED)
        finally:
            IN_SHELL.reset(before)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def featmill() -> None:
    """Raw datasets to Parquet feature tables, and the classic algorithms on them."""


def _fail(ctx: click.Context, message: str, status: int) -> NoReturn:
    click.echo(printable(f"Error: {message}"), err=True)
    ctx.exit(status)
