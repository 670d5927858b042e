"""`featmill build` and `featmill validate`."""

from typing import Any

import click

from featmill import builder, datasets
from featmill.cli.shared import declared, json_option, show
from featmill.plan import every_settings, settings_of


class _DatasetCommand(click.Command):
    """Has the options of the dataset that it is called with, so that others are not imported."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        name = datasets.canonical(args[0]) if args else ""
        settings = settings_of(datasets.dataset_named(name)) if name in datasets.NAMES else []
        own = list(self.params)
        try:
            for candidates in (settings, None):
                self.params = [*own[:2], *self.options(candidates or every_settings()), *own[2:]]
                try:
                    return super().parse_args(ctx, list(args))
                except click.NoSuchOption:  # maybe another dataset's, which has a better message
                    if candidates is None:
                        raise
            raise AssertionError
        finally:
            self.params = own

    def options(self, settings: list[type]) -> list[click.Parameter]:
        return declared(*settings, builder.Running)(click.Command(None)).params


class _ValidateCommand(_DatasetCommand):
    def options(self, settings: list[type]) -> list[click.Parameter]:
        return declared(*(s for s in settings if issubclass(s, datasets.Dataset)))(
            click.Command(None)
        ).params


_EPILOG = f"DATASET is one of: {', '.join(datasets.NAMES)}. Name it before --help for its options."


@click.command(cls=_DatasetCommand, epilog=_EPILOG)
@click.argument("dataset")
@click.argument("source", required=False)
@json_option
def build(dataset: str, source: str | None, as_json: bool, **options: Any) -> None:
    """Turn a raw dataset into a feature table, and print the table's path.

    SOURCE is a folder, a zip or a file. Without it, the data is looked for in data/.
    """
    report = builder.build(dataset, source, options).report
    show(as_json, lambda: report, lambda: report.get("summary") or "\n".join(report["tables"]))


@click.command(cls=_ValidateCommand, epilog=_EPILOG)
@click.argument("dataset")
@click.argument("source", required=False)
@json_option
def validate(dataset: str, source: str | None, as_json: bool, **options: Any) -> None:
    """List every problem in a raw dataset. The exit status is 1 if there is any."""
    from featmill import validation

    found = validation.validate(dataset, source, options)
    show(as_json, found.as_json, found.as_text)
    if found.problems:
        raise click.exceptions.Exit(1)
