"""One result as one self-contained page."""

from collections.abc import Iterator
from contextlib import suppress

import cv2
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse

from faceland_bench import files
from faceland_bench.display import plots
from faceland_bench.errors import BenchError
from faceland_bench.imaging import drawing
from faceland_bench.metrics import chi2_cut
from faceland_bench.metrics.outliers import covariances
from faceland_bench.reports import embedding_plots, pages, summary
from faceland_bench.scoring.outliers import read_clouds
from faceland_bench.scoring.result import Result
from faceland_bench.scoring.scorer import Scorer

_WORST = 12


def _ellipses(scorer: Scorer, path: files.PathLike) -> Figure:
    """Each point's 95% ellipses and the predictions, both about the annotators' own mean."""
    folds = list(scorer.predicted.values())
    scheme = folds[0].subset.scheme
    clouds, names = read_clouds(path, scorer.joiner.index, scheme), scheme.point_names[:5]
    faces = [
        (100 * clouds[row] / length, 100 * points / length)
        for fold in folds
        for row, points, length in zip(
            fold.subset.rows, fold.points, fold.subset.normalisers, strict=True
        )
        if row in clouds
    ][:60]
    figure = Figure((9, 2.4), layout="constrained")
    panels = figure.subplots(1, len(names), sharex=True, sharey=True, squeeze=False)[0]
    for index, (axes, name) in enumerate(zip(panels, names, strict=True)):
        for cloud, _ in faces:
            variances, directions = np.linalg.eigh(covariances(cloud)[index])
            width, height = 2 * np.sqrt(chi2_cut(0.95) * variances.clip(0))
            angle = np.degrees(np.arctan2(directions[1, 0], directions[0, 0]))
            axes.add_patch(
                Ellipse(
                    (0, 0),
                    width,
                    height,
                    angle=angle,
                    fill=False,
                    color=plots.COLOURS[0],
                    alpha=0.3,
                )
            )
        axes.scatter(
            *np.array([(p - cloud.mean(axis=0))[index] for cloud, p in faces]).T,
            12,
            plots.COLOURS[1],
            marker="x",
        )
        axes.set(title=name, aspect="equal")
    panels[0].invert_yaxis()
    return figure


def _worst_faces(scorer: Scorer) -> list[drawing.Picture]:
    faces = [
        (np.nan_to_num(fold.errors[place], nan=np.inf), fold, int(place))
        for fold in scorer.predicted.values()
        for place in np.argsort(fold.errors)[-_WORST:]
    ]
    return [
        drawing.tile(
            scorer.manifest.paths(fold.subset.rows[[place]])[0],
            f"{fold.subset.ids[place]} {100 * fold.errors[place]:.1f}%",
            fold.subset.points[place],
            fold.points[place],
        )
        for _, fold, place in sorted(faces, key=lambda face: -face[0])[:_WORST]
    ]


def _worst_matches(scorer: Scorer) -> list[drawing.Picture]:
    """For the first fold's worst-ranked probes: the probe, its top match, and its true mate."""
    number, subset = next(iter(scorer.subsets.items()))
    ranks = next(scorer.trials())[1].ranks()
    scores = scorer.similarity(number)
    manifest = scorer.manifest
    gallery, probes = subset.rows[subset.in_gallery], subset.rows[~subset.in_gallery]
    tiles: list[drawing.Picture] = []
    for probe in (probe for probe in np.argsort(-ranks)[: _WORST // 2] if ranks[probe] > 1):
        row = np.nan_to_num(scores.block(slice(probe, probe + 1))[0], nan=-np.inf)
        mates = manifest.subject_codes[gallery] == manifest.subject_codes[probes[probe]]
        shown = [
            probes[probe],
            gallery[~mates][row[~mates].argmax()],
            gallery[mates][row[mates].argmax()],
        ]
        captions = ("probe", "best wrong match", f"true mate, rank {ranks[probe]}")
        tiles += map(drawing.tile, manifest.paths(np.array(shown)), captions, [None] * 3)
    return tiles


def _figures(result: Result, scorer: Scorer | None) -> Iterator[tuple[str, Figure]]:
    for kind, curve in result.curves.items():
        yield (
            f"{kind.upper()} curve",
            plots.curves(kind, [(result.name, curve)], summary.heading(result)),
        )
    if scorer and scorer.options.annotations is not None:
        caption = "Annotators' 95% ellipses and the predictions, in percent of the normaliser"
        yield caption, _ellipses(scorer, scorer.options.annotations)
    if scorer and result.provenance.submission_kind == "embeddings":
        with suppress(BenchError):  # too few embeddings to draw
            embedded = embedding_plots.Embedded(scorer)
            yield "Embeddings of the first fold", embedding_plots.view(embedded)
            yield "Variance against PCA dimension", embedding_plots.variances([embedded])


def report_page(result: Result, scorer: Scorer | None = None, images: bool = False) -> str:
    """Face images, with their true points, go in only when `images` is set."""
    pictures = [
        (text, plots.data_url(plots.encoded(figure, "svg")))
        for text, figure in _figures(result, scorer)
    ]
    worst = None
    if images:
        if scorer is None:
            raise BenchError("--images needs a protocol or a truth file with image paths.")
        tiles = _worst_faces(scorer) if result.task == "landmarks" else _worst_matches(scorer)
        if tiles:
            worst = plots.data_url(
                cv2.imencode(".png", drawing.sheet(tiles)[..., ::-1])[1].tobytes(), "png"
            )
    return pages.render(
        "report.html",
        title=f"{result.name} on {summary.heading(result)}",
        result=result,
        tables=[summary.by_metric(result), *summary.breakdowns(result)],
        pictures=pictures,
        worst=worst,
        methods=summary.methods_paragraph(result),
    )
