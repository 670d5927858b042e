"""What is in a table and how it was made, as text or as one self-contained page."""

from functools import partial
from html import escape
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from featmill.analyses.overview import Overview
from featmill.analyses.plots import description_plots, scatter
from featmill.analyses.reports.listing import Listing, NamedColumns
from featmill.analyses.reports.report import Report, Verbatim
from featmill.analyses.subject import TableOrName, names_of
from featmill.api import find_one
from featmill.keywords import PathLike, TableKeywords, public
from featmill.messages import counted, for_shell, listed, say
from featmill.outputs import folder_at, marked, write_page
from featmill.pipeline.recipes import rebuild_command
from featmill.splits.units import crossing, in_several_splits
from featmill.table.table import Table

_PAGE = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
body {{ font: 16px/1.5 system-ui, sans-serif; color: #1c1e21; background: #fff;
  max-width: 56rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }}
h3 {{ font-size: 1.7rem; margin-bottom: .5rem }}
h4 {{ font-size: 1.1rem; margin: 1.6rem 0 .4rem }}
table {{ border-collapse: collapse; display: block; overflow-x: auto;
  font-variant-numeric: tabular-nums }}
th, td {{ padding: .15rem .8rem; border-bottom: 1px solid #dde }}
pre {{ background: #f3f4f6; padding: .8rem }}
img {{ display: block; margin-top: 2rem }}
</style></head><body>
{body}
</body></html>
"""


@public
def describe(
    table: TableOrName,
    *,
    output: PathLike | None = None,
    force: bool = False,
    cache_dir: PathLike | None = None,
    **options: Unpack[TableKeywords],
) -> Report:
    """A table's rows, features, leaks between splits, origin and recipe.

    `output` is an HTML file to write it to, or a folder for card.html.
    """
    page = None if output is None else _page_at(output)
    table = find_one(table, cache_dir, options)
    subject, info = Overview(table, names_of([table])[0]), table.file.info
    about = info["about"]
    report = Report("describe", about["title"], [subject])
    # A page is passed on to others, so it names the file but not the folders above it.
    subject.introduction = f"{table.path.name}. {table.split_summary()}"

    label = counted(len(subject.classes), "class", "classes") if table.has_labels else "no labels"
    if table.task == "regression":
        values = table.column("label")
        label = f"for regression, with labels from {values.min():g} to {values.max():g}"
    label += "" if table.recipe["label"] in ("label", "none") else f" of {table.recipe['label']}"
    fields = f"; fields: {listed(table.fields, 12)}" if table.fields else ""
    size = f"{counted(len(table), 'row')}, {table.features_in_words()}"
    report.show(f"{about['title']}: {size}; {label}{fields}.")
    sizes = {name: subject.class_sizes(rows) for name, rows in subject.rows.items()}
    ranges = _ranges(subject)
    report.add_listing("counts", partial(_counts, subject, sizes), shown=True)
    report.add_listing("ranges", partial(Listing.of, "Feature ranges", ranges, indexed=True), True)
    for kind in ("removed", "skipped"):
        title = f"{kind.capitalize()}: {len(info[kind]):,}"
        if info[kind]:
            report.add_listing(kind, partial(Listing.of, title, info[kind], most=20), shown=True)
    if absent := [kind for kind in ("removed", "skipped") if not info[kind]]:
        report.show(f"No rows were {' or '.join(absent)}.")
    shared = _add_shared(report, subject)
    report.show_caveats(subject)
    credits = {"Citation": about["citation"], "Licence": about["licence"]}
    report.show("\n".join(f"{name}: {text or 'not recorded'}" for name, text in credits.items()))
    command = _command(table)
    report.show(
        "To rebuild it" + (", with the raw data as `SOURCE`:" if " SOURCE" in command else ":")
    )
    report.show(Verbatim(command))

    if table.task == "regression":
        report.add_plot("labels", description_plots.labels, subject)
    elif table.has_labels:
        report.add_plot("counts", description_plots.counts, subject, sizes)
    for name in subject.framed:
        key = "spectrograms" if name == subject.framed[0] else f"spectrograms_{name}"
        report.add_plot(key, description_plots.spectrograms, subject, name)
    report.add_plot("features", description_plots.histograms, subject)
    report.add_plot("rows", scatter.classes_plot, subject)
    report.numbers = subject.facts() | {
        "about": about,
        "label": table.recipe["label"] if table.has_labels else None,
        "fields": table.fields,
        "classes": subject.classes,
        "class_rows": sizes,
        "features": ranges,
        "removed": info["removed"],
        "skipped": info["skipped"],
        "shared": shared,
        "recipe": table.recipe,
        "command": command,
    }
    report.files = {"card.html": lambda: marked(_card(report))}
    if page:
        write_page(page, _card(report), report.inputs(), force)
        say(f"Wrote {page}.")
    return report


def _page_at(output: PathLike) -> Path:
    path = Path(output).expanduser()
    named = path.suffix.lower() in (".html", ".htm") and not path.is_dir()
    return path if named else folder_at(output, "an .html file or a folder") / "card.html"


def _card(report: Report) -> bytes:
    page = _PAGE.format(title=escape(report.title), body=report.to_html())
    return page.encode(errors="backslashreplace")


def _counts(subject: Overview, sizes: dict[str, np.ndarray]) -> Listing:
    # The totals come first, where a long list of classes cannot push them out of sight.
    counts = np.array([[len(subject.rows[name]), *size] for name, size in sizes.items()])
    columns: NamedColumns = [
        ("class", ["(all)", *subject.classes]),
        *zip(sizes, counts, strict=True),
    ]
    return Listing("Rows per split and class", [*columns, ("total", counts.sum(0))], indexed=True)


def _ranges(subject: Overview) -> list[dict[str, Any]]:
    each = zip(subject.features, np.transpose(subject.moments).tolist(), strict=True)
    keys = ("min", "max", "mean", "std")
    return [{"feature": name, **dict(zip(keys, numbers, strict=True))} for name, numbers in each]


def _add_shared(report: Report, subject: Overview) -> dict[str, Any]:
    """The speakers, groups and identical rows that lie in more than one split."""
    table = subject.table
    parts = np.empty(len(table), int)
    for number, rows in enumerate(subject.rows.values()):
        parts[rows] = number
    fields, lines = {}, []
    for field in table.fields:
        if field == subject.speaker or field in table.file.info["groups"]:
            fields[field], count = in_several_splits(table.file.column(field), parts)
            noun = "speaker" if field == subject.speaker else f"{field} value"
            which = f" ({listed(fields[field])})" if fields[field] else ""
            lines.append(f"{len(fields[field]):,} of {counted(count, noun)}{which}")
    across = crossing(table.file.info["duplicates"], parts)
    duplicates = [subject.ids[rows].tolist() for rows in across]
    examples = f" ({listed((' = '.join(ids[:3]) for ids in duplicates), 3)})" if duplicates else ""
    sets = counted(len(table.file.info["duplicates"]), "set")
    found = f"{len(duplicates):,} of {sets} of identical rows{examples}"
    lines.append(found if table.file.info["duplicates"] else "no identical rows")
    report.show("\n  ".join(["Shared between splits:", *lines]))
    return {"fields": fields, "identical": duplicates}


def _command(table: Table) -> str:
    """The build, and then each PCA that the table has been through."""
    lines = [rebuild_command(table.recipe)]
    source = "table.parquet"
    for number, projection in enumerate(table.file.info["fitted"].get("projections", []), 1):
        if number == 1:
            lines[0] += f" -o {source}"
        raw = ["--no-standardize"] if set(projection["scale"]) == {1} else []
        count = str(len(projection["components"]))
        words = ["featmill", "pca", source, "--components", count, *raw, "-o", f"pca{number}"]
        lines.append(for_shell(*words))
        source = f"pca{number}/reduced.parquet"
    return "\n".join(lines)
