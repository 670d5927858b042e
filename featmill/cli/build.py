"""`featmill build` and `featmill validate`."""

import os
from contextlib import suppress
from typing import Any

import click

from featmill import datasets
from featmill.cli.shared import Command, cache_option, declared, printing_options, show
from featmill.featurizers.base import Featurizer
from featmill.options import options_of
from featmill.pipeline import builder
from featmill.pipeline.execution import Execution
from featmill.pipeline.plan import OwnCode, Presets, every_settings, settings_of
from featmill.pipeline.subset import Subset
from featmill.splits.splitting import Splitting
from featmill.transforms.fitting import Fitting

_SECTIONS: dict[str, Any] = {
    "Reading the data": datasets.Dataset,
    "Features": (Featurizer, Presets, OwnCode),
    "Which rows": Subset,
    "The split": Splitting,
    "Fitted on the training rows": Fitting,
}
_OTHERS = "Running and output"


class _DatasetCommand(Command):
    """Has only the options of the dataset that it is called with, so others are not imported."""

    def __init__(self, *args: Any, **keywords: Any) -> None:
        super().__init__(*args, **keywords)
        self._own = list(self.params)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        name = datasets.canonical(args[0]) if args else ""
        if name in datasets.NAMES:
            with suppress(click.NoSuchOption):  # another dataset's option has a better message
                return self._parse(ctx, args, settings_of(datasets.dataset_named(name)))
        return self._parse(ctx, args, every_settings())

    def _parse(self, ctx: click.Context, args: list[str], settings: list[type]) -> list[str]:
        if self.name == "validate":
            settings = [each for each in settings if issubclass(each, datasets.Dataset)]
        else:
            settings = [*settings, Execution]
        options = declared(*settings)(click.Command(None)).params
        self.params = [*self._own[:2], *options, *self._own[2:]]
        self._settings = settings
        return super().parse_args(ctx, list(args))

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections = {
            name: title
            for title, kinds in _SECTIONS.items()
            for settings in self._settings
            for name in (options_of(settings) if issubclass(settings, kinds) else ())
        } | {"sample_rate": "Reading the data"}
        for title in (*_SECTIONS, _OTHERS):
            own = [
                each
                for each in self.get_params(ctx)
                if isinstance(each, click.Option) and sections.get(str(each.name), _OTHERS) == title
            ]
            if records := [record for each in own if (record := each.get_help_record(ctx))]:
                with formatter.section(title):
                    formatter.write_dl(records, col_max=24)


_EPILOG = f"DATASET is one of: {', '.join(datasets.NAMES)}. Name it before --help for its options."


@click.command(cls=_DatasetCommand, epilog=_EPILOG)
@click.argument("dataset")
@click.argument("source", required=False)
@printing_options
def build(dataset: str, source: str | None, as_json: bool, **options: Any) -> None:
    """Turn a raw dataset into a feature table, and print the table's path.

    SOURCE is a folder, a zip or a file. Without it, the data is looked for in data/.
    """
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin on our cores
    report = builder.build(dataset, source, options).report
    show(as_json, lambda: report, lambda: report.get("summary") or "\n".join(report["tables"]))


@click.command(cls=_DatasetCommand, epilog=_EPILOG)
@click.argument("dataset")
@click.argument("source", required=False)
@click.option("--jobs", metavar="N", help="Cores to use. Default: all.")
@cache_option
@printing_options
def validate(dataset: str, source: str | None, as_json: bool, **options: Any) -> None:
    """List every problem in a raw dataset. The exit status is 1 if there is any."""
    from featmill.pipeline import validation

    found = validation.validate(dataset, source, options)
    show(as_json, found.to_dict, found.__repr__)
    if found.problems:
        raise click.exceptions.Exit(1)
