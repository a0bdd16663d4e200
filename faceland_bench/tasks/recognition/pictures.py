"""Wu et al.'s Figures 1 and 2: embeddings in two dimensions, variances, and the worst matches."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from faceland_bench.display import plots
from faceland_bench.display.line_styles import COLOURS
from faceland_bench.errors import BenchError
from faceland_bench.imaging import drawing
from faceland_bench.metrics.arrays import Floats, Ints
from faceland_bench.metrics.similarity import Cosine, Similarity, unit_rows
from faceland_bench.metrics.survey import FAILED
from faceland_bench.metrics.variance import variances_by_axis
from faceland_bench.protocol.subset import Subset

_SUBJECTS = 7
_MARKERS = "osD^vPX"
_WORST = 6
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

    def __init__(self, name: str, subset: Subset, cosine: Similarity) -> None:
        if not isinstance(cosine, Cosine):
            raise BenchError("these figures need embeddings.")
        vectors = unit_rows(np.vstack([cosine.gallery, cosine.probes]))
        order, found = np.argsort(~subset.in_gallery, kind="stable"), np.isfinite(vectors[:, 0])
        if found.sum() < 3 or vectors.shape[1] < 2:
            raise BenchError("too few embeddings to draw.")
        self.vectors, self.subjects = vectors[found], subset.subject_codes[order][found]
        self.in_gallery = subset.in_gallery[order][found]
        self.name = name
        self.mark = " (synthetic)" if subset.manifest.synthetic else ""


def view(embedded: Embedded) -> Figure:
    chosen = np.unique(embedded.subjects)[:_SUBJECTS]
    rows = np.isin(embedded.subjects, chosen)
    points = _components(embedded.vectors[rows], 2)
    subjects = embedded.subjects[rows]
    gallery = embedded.in_gallery[rows]
    figure = Figure((5.4, 3.9), layout="constrained")
    axes = figure.subplots()
    for subject, colour, marker in zip(chosen, COLOURS, _MARKERS, strict=False):
        own = subjects == subject
        style: dict[str, Any] = {"marker": marker, "color": colour, "linestyle": ""}
        axes.plot(*points[own & ~gallery].T, markersize=5, fillstyle="none", **style)
        axes.plot(*points[own & gallery].T, markersize=9, **style)
    axes.set(title=plots.plain(embedded.name + embedded.mark, 50), xticks=[], yticks=[])
    axes.set_xlabel(
        "First two principal components\nOne mark a subject; filled: gallery, open: probes"
    )
    return figure


def variances(entries: Sequence[Embedded]) -> Figure:
    figure = Figure((8, 3.6 + 0.2 * len(entries)), layout="constrained")
    panels = figure.subplots(1, 2)
    for index, entry in enumerate(entries):
        shares = variances_by_axis(_components(entry.vectors, _MOST_DIMENSIONS), entry.subjects)
        for axes, share in zip(panels, shares, strict=True):
            axes.plot(
                np.arange(len(share)) + 1, share.cumsum(), markevery=0.15, **plots.line_style(index)
            )
    for axes, kind in zip(panels, ("Intra", "Inter"), strict=True):
        axes.set(xlabel="PCA dimension", title=f"{kind}-class variance{entries[0].mark}")
    names = [plots.plain(entry.name, 100) for entry in entries]
    figure.legend(panels[1].lines, names, loc="outside lower center", fontsize=8, frameon=False)
    return figure


def _match(subset: Subset, scores: Similarity, probe: int, rank: int, fold: int) -> drawing.Case:
    """The probe, its best wrong match and its true mate; or a failed probe alone."""
    manifest = subset.manifest
    gallery, row = subset.rows[subset.in_gallery], subset.rows[~subset.in_gallery][probe]
    shown = [(row, f"Probe in fold {fold}{', failed' if rank == FAILED else ''}")]
    if rank != FAILED:
        own = np.nan_to_num(scores.block(slice(probe, probe + 1))[0], nan=-np.inf)
        mates = manifest.subject_codes[gallery] == manifest.subject_codes[row]
        shown.append((gallery[~mates][own[~mates].argmax()], "Best wrong match"))
        shown.append((gallery[mates][own[mates].argmax()], f"True mate at rank {rank}"))
    return [
        (
            drawing.tile(manifest.paths(np.array([row]))[0], None),
            f"{role}: {manifest.ids[int(row)]}",
        )
        for row, role in shown
    ]


def worst_matches(
    subsets: dict[int, Subset], similarity: Callable[[int], Similarity], ranks: dict[int, Ints]
) -> list[drawing.Case]:
    """The worst-ranked probes of all folds. Each argument is by fold."""
    probes = []
    for fold, own in ranks.items():
        badness = np.where(own == FAILED, np.inf, own)
        worst = np.argsort(-badness, kind="stable")[:_WORST]
        probes += [(badness[probe], fold, int(probe)) for probe in worst if badness[probe] > 1]
    return [
        _match(subsets[fold], similarity(fold), probe, ranks[fold][probe], fold)
        for _, fold, probe in sorted(probes, key=lambda probe: -probe[0])[:_WORST]
    ]
