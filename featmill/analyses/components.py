"""PCA on a table: the components, the reduced table, and what the reduction loses."""

from functools import partial
from typing import Any, Unpack

import numpy as np

from featmill.algorithms import PCA
from featmill.analyses.options import Pca, divided
from featmill.analyses.plots import component_plots
from featmill.analyses.reports.listing import Listing, NamedColumns
from featmill.analyses.reports.report import Report
from featmill.analyses.subject import Subject, TableOrName, fitted_pca, opened
from featmill.keywords import PathLike, PcaKeywords, public
from featmill.messages import counted
from featmill.table.reduced import component_names, write_reduced

_LOSSES = ("loss", "naive_loss", "naive_mean_loss")


@public
def pca(
    table: TableOrName,
    *,
    output: PathLike | None = None,
    force: bool = False,
    cache_dir: PathLike | None = None,
    **options: Unpack[PcaKeywords],
) -> Report:
    """Fit principal components on the training rows, and project every row.

    `table` is a table, its path or a dataset's name. `components` is a count or a share of the
    variance, and `standardize=False` keeps the features' units. `output`, or the report's `save`,
    writes the reduced table as reduced.parquet.
    """
    settings, choosing = divided(Pca, options)
    subject = opened(table, cache_dir, choosing)
    report = Report("pca", "Principal component analysis", [subject], output, force)
    training = subject.features_of(subject.training)
    standardize = settings.standardize is not False
    wanted = settings.components or min(2, len(subject.features))
    model = fitted_pca(training, wanted, standardize)
    count, shares = model.n_components_, model.explained_variance_ratio_
    names = component_names(count)
    losses = _losses(subject, model, training)

    def by_split() -> Listing:
        held_out = {n: rows for n, rows in subject.rows.items() if n != "training" and len(rows)}
        others = {n: _losses(subject, model, subject.features_of(r)) for n, r in held_out.items()}
        records = [{"rows": name, **each} for name, each in ({"training": losses} | others).items()]
        return Listing.of("Losses of each split", records, indexed=True)

    how = "standardised features" if standardize else "features"
    report.show(
        f"{counted(count, 'component')} of {len(subject.features):,} {how}: "
        f"{shares.sum():.2%} of the variance."
    )
    variances: NamedColumns = [
        ("component", names),
        ("variance", model.explained_variance_),
        ("share", shares),
        ("cumulative", shares.cumsum()),
    ]
    weights = [("feature", subject.features), *zip(names, model.components_, strict=True)]
    explained = partial(Listing, "Explained variance", variances, indexed=True)
    report.add_listing("variance", explained, shown=True)
    loadings = partial(Listing, "Components", weights, ".4f", 12, indexed=True, widest=9)
    report.add_listing("components", loadings, shown=True)
    report.add_listing("losses", by_split)
    first = f"first {counted(count, 'feature')}" if count > 1 else "first feature"
    report.show(
        "Reconstruction loss on the training rows (L2 norm, in the table's units):\n"
        f"  {losses['loss']:<12.6g} PCA\n"
        f"  {losses['naive_loss']:<12.6g} keeping the {first}, the others set to zero\n"
        f"  {losses['naive_mean_loss']:<12.6g} keeping the {first}, the others set to their means"
    )
    if standardize and losses["loss"] > losses["naive_mean_loss"] * (1 + 1e-6) > 0:
        report.note(
            "PCA loses more here than keeping columns does, because it minimises the error of the "
            "standardised features. With --no-standardize it minimises this loss."
        )
    report.frames.add("projection", partial(_projection, subject, model, names))
    report.add_plot("before_projection", component_plots.before, subject, model)
    report.add_plot("after_projection", component_plots.after, subject, model)
    report.add_plot("explained_variance", component_plots.explained, subject, model)
    projection: dict[str, Any] = {
        "mean": model.mean_,
        "scale": model.scale_,
        "components": model.components_,
    }
    report.writers["reduced.parquet"] = partial(write_reduced, subject.table.file, **projection)
    report.numbers = subject.facts() | {
        "n_components": count,
        "standardize": standardize,
        "explained_variance_ratio": shares,
        **losses,
        "features": subject.features,
        **projection,
    }
    return report.finished()


def _losses(subject: Subject, model: PCA, rows: np.ndarray) -> dict[str, float]:
    count, squares = model.n_components_, np.zeros(len(_LOSSES))
    for part in subject.parts(len(rows)):
        some = rows[part]
        residuals = model.inverse_transform(model.transform(some))
        residuals -= some
        dropped = some[:, count:]
        errors = residuals, dropped, dropped - model.mean_[count:]
        squares += [np.einsum("ij,ij->", error, error) for error in errors]
    return dict(zip(_LOSSES, np.sqrt(squares).tolist(), strict=True))


def _projection(subject: Subject, model: PCA, names: list[str]) -> Any:
    columns = list(zip(names, model.transform(subject.matrix).T, strict=True))
    return subject.listing("Projection", columns).frame()
