"""`featmill fetch`."""

import click

from featmill.cli.shared import Command, force_option, printing_options, show
from featmill.messages import for_shell, say


@click.command(cls=Command)
@click.argument("dataset")
@click.option("--mirror", metavar="URL", help="Take the files, by their usual names, from here.")
@force_option
@printing_options
def fetch(dataset: str, mirror: str | None, force: bool, as_json: bool) -> None:
    """Download audio-mnist, mat-digits or pima to where build looks for it.

    That is data/DATASET, or $FEATMILL_DATA/DATASET. Prints that folder. Files that are already
    there are replaced only with --force. For other datasets, says where to get the files.
    `fetch demo` unpacks the synthetic recordings that ship with featmill.
    """
    from featmill.datasets import downloading

    fetched = downloading.fetch(dataset, mirror, force)
    done = "Fetched." if fetched.downloaded else "Already there; nothing was downloaded."
    folder = str(fetched.folder)
    what = for_shell("audio-mnist", folder) if dataset == "demo" else fetched.folder.name
    say(f"{done} Next: featmill build {what}")
    facts = {"folder": folder, "downloaded": fetched.downloaded, "kept": fetched.kept}
    show(as_json, lambda: {"dataset": fetched.folder.name, **facts}, lambda: folder)
