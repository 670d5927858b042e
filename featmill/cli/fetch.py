"""`featmill fetch`."""

import click

from featmill.cli.shared import Command, force_option, printing_options, show
from featmill.messages import say


@click.command(cls=Command)
@click.argument("dataset")
@click.option("--mirror", metavar="URL", help="Take the files, by their usual names, from here.")
@force_option
@printing_options
def fetch(dataset: str, mirror: str | None, force: bool, as_json: bool) -> None:
    """Download audio-mnist, mat-digits or pima to where build looks for it.

    That is data/DATASET, or $FEATMILL_DATA/DATASET. Prints that folder. Files that are already
    there are replaced only with --force. For other datasets, says where to get the files.
    """
    from featmill.datasets import downloading

    fetched = downloading.fetch(dataset, mirror, force)
    done = "Fetched." if fetched.downloaded else "Already there; nothing was downloaded."
    say(f"{done} Next: featmill build {fetched.folder.name}")
    folder = str(fetched.folder)
    facts = {"folder": folder, "downloaded": fetched.downloaded, "kept": fetched.kept}
    show(as_json, lambda: {"dataset": fetched.folder.name, **facts}, lambda: folder)
