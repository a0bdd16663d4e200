"""Pictures for a landmark report."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse

from faceland_bench.display.line_styles import COLOURS
from faceland_bench.imaging import drawing
from faceland_bench.metrics import chi2_cut
from faceland_bench.metrics.arrays import Floats
from faceland_bench.metrics.outliers import covariances
from faceland_bench.tasks.landmarks.scoring import Predicted

_WORST = 12


def ellipses(folds: list[Predicted], clouds: dict[int, Floats]) -> Figure:
    """Each point's 95% ellipses and the predictions, both about the annotators' own mean."""
    names = folds[0].subset.scheme.point_names[:5]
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
                    color=COLOURS[0],
                    alpha=0.3,
                )
            )
        axes.scatter(
            *np.array([(p - cloud.mean(axis=0))[index] for cloud, p in faces]).T,
            12,
            COLOURS[1],
            marker="x",
        )
        axes.set(title=name, aspect="equal")
    panels[0].invert_yaxis()
    return figure


def worst_faces(folds: dict[int, Predicted]) -> list[drawing.Case]:
    """Missed faces come first, from each fold in turn, but leave most places to predictions."""
    missed, found = [], []
    for number, fold in folds.items():
        for turn, place in enumerate(np.flatnonzero(np.isnan(fold.errors))[:_WORST].tolist()):
            missed.append((turn, number, place))
        predicted_places = np.argsort(-fold.errors)[:_WORST]  # NaN comes last
        for place in predicted_places[~np.isnan(fold.errors[predicted_places])].tolist():
            found.append((-fold.errors[place], number, place))
    faces = sorted(missed)[: max(_WORST // 3, _WORST - len(found))] + sorted(found)
    cases = []
    for _, number, place in faces[:_WORST]:
        error = folds[number].errors[place]
        subset, predicted = folds[number].subset, folds[number].points[place]
        [path] = subset.manifest.paths(subset.rows[[place]])
        verdict = f"error {100 * error:.1f}%" if np.isfinite(error) else "missed"
        caption = f"{subset.ids[place]}, fold {number}: {verdict}"
        cases.append([(drawing.tile(path, subset.points[place], predicted), caption)])
    return cases
