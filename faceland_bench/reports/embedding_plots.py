"""Wu et al.'s Figures 1 and 2: embeddings in two dimensions, and their variances."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from faceland_bench import files
from faceland_bench.display import plots
from faceland_bench.errors import BenchError
from faceland_bench.metrics.arrays import Floats
from faceland_bench.metrics.similarity import Cosine, unit_rows
from faceland_bench.metrics.variance import variances_by_axis
from faceland_bench.outputs import Guard
from faceland_bench.scoring.api import scorer_for
from faceland_bench.scoring.scorer import Options, Scorer, default_name

_SUBJECTS = 7
_MOST_DIMENSIONS = 256


def _components(vectors: Floats, count: int) -> Floats:
    """The vectors in their first principal components, through the smaller Gram matrix."""
    centred = vectors - vectors.mean(axis=0)
    if len(centred) < centred.shape[1]:
        values, mixes = np.linalg.eigh(centred @ centred.T)
        return (mixes * np.sqrt(values.clip(0)))[:, ::-1][:, :count]
    return centred @ np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :count]


class Embedded:
    """The first scored fold's unit-length embeddings, without the failed ones."""

    def __init__(self, scorer: Scorer) -> None:
        fold, subset = next(iter(scorer.subsets.items()))
        cosine = scorer.similarity(fold) if subset.protocol.task == "recognition" else None
        if not isinstance(cosine, Cosine):
            raise BenchError(f"{scorer.submission.source}: these figures need embeddings.")
        vectors = unit_rows(np.vstack([cosine.gallery, cosine.probes]))
        order, found = np.argsort(~subset.in_gallery, kind="stable"), np.isfinite(vectors[:, 0])
        if found.sum() < 3 or vectors.shape[1] < 2:
            raise BenchError(f"{scorer.submission.source}: too few embeddings to draw.")
        self.vectors, self.subjects = vectors[found], subset.subject_codes[order][found]
        self.in_gallery = subset.in_gallery[order][found]
        self.name = scorer.submission.declared.name or default_name(scorer.submission.source)
        self.mark = " (synthetic)" * subset.manifest.synthetic


def view(embedded: Embedded) -> Figure:
    chosen = np.unique(embedded.subjects)[:_SUBJECTS]
    rows = np.isin(embedded.subjects, chosen)
    points = _components(embedded.vectors[rows], 2)
    subjects = embedded.subjects[rows]
    gallery = embedded.in_gallery[rows]
    figure = Figure((5.4, 3.9), layout="constrained")
    axes = figure.subplots()
    for subject, colour, marker in zip(chosen, plots.COLOURS, plots.MARKERS, strict=False):
        own = subjects == subject
        style: dict[str, Any] = {"marker": marker, "color": colour, "linestyle": ""}
        axes.plot(*points[own & ~gallery].T, markersize=5, fillstyle="none", **style)
        axes.plot(*points[own & gallery].T, markersize=9, **style)
    axes.set(title=plots.plain(embedded.name) + embedded.mark, xticks=[], yticks=[])
    axes.set_xlabel(
        "First two principal components\nOne mark a subject; filled: gallery, open: probes"
    )
    return figure


def variances(entries: Sequence[Embedded]) -> Figure:
    figure = Figure((8, 3.6), layout="constrained")
    panels = figure.subplots(1, 2)
    for index, entry in enumerate(entries):
        shares = variances_by_axis(_components(entry.vectors, _MOST_DIMENSIONS), entry.subjects)
        for axes, share in zip(panels, shares, strict=True):
            axes.plot(
                np.arange(len(share)) + 1, share.cumsum(), markevery=0.15, **plots.line_style(index)
            )
    for axes, kind in zip(panels, ("Intra", "Inter"), strict=True):
        axes.set(xlabel="PCA dimension", title=f"{kind}-class variance{entries[0].mark}")
    plots.legend(panels[1], panels[1].lines, [entry.name for entry in entries])
    return figure


def plot_embeddings(
    submissions: Sequence[Any],
    protocol: Any,
    output: files.PathLike,
    overwrite: bool = False,
    **where: Any,
) -> None:
    """Write `view-N` for each submission and `variance` for all, as PDF, SVG and PNG."""
    scorers = (scorer_for(submission, protocol, Options(), **where) for submission in submissions)
    guard = Guard(overwrite)
    with guard.reading():
        entries = [Embedded(scorer) for scorer in scorers if scorer]
    figures = {f"view-{number}": view(entry) for number, entry in enumerate(entries, 1)}
    with guard.folder(output, "a plot") as scratch:
        for name, figure in (figures | {"variance": variances(entries)}).items():
            plots.save(figure, scratch / name)
