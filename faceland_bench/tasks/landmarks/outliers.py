"""Outlier rates against several annotators, pooled over the annotated test points of all folds."""

import numpy as np

from faceland_bench.errors import BenchError
from faceland_bench.metrics.arrays import Floats
from faceland_bench.metrics.outliers import chi2_cut, hotelling_cut, mahalanobis
from faceland_bench.metrics.resampling import Bootstrap
from faceland_bench.scoring.aggregate import percent
from faceland_bench.scoring.result import Metric
from faceland_bench.scoring.scored import Scored, renumbered
from faceland_bench.tasks.landmarks.scoring import Predicted

LEVELS = (95, 99)


def add_outliers(
    scored: Scored, folds: list[Predicted], clouds: dict[int, Floats], seed: str | None
) -> None:
    faces = [
        (int(fold.subset.rows[place]), fold.points[place])
        for fold in folds
        for place in np.flatnonzero(np.isin(fold.subset.rows, list(clouds)))
    ]
    if not faces:
        raise BenchError("none of the annotated images is a test image of the folds scored.")
    manifest, names = folds[0].subset.manifest, folds[0].subset.scheme.point_names
    squared = np.array([mahalanobis(clouds[row], points) for row, points in faces])
    face, point = np.nonzero(~np.isnan(squared))
    rows = np.array([row for row, _ in faces])[face]
    point_ids = rows * len(names) + point
    scored.counts |= {"annotated": len(face), "degenerate": squared.size - len(face)}
    if len(face) < squared.size:
        scored.notes.append(
            f"{squared.size - len(face)} annotator clouds are degenerate (on one line or one spot) "
            "and are left out of the outlier rates."
        )
    cloud_sizes = [len(clouds[row]) for row in rows.tolist()]
    for level in LEVELS:
        small_sample = np.array([hotelling_cut(level / 100, size) for size in cloud_sizes])
        for name, cut in (("outliers", chi2_cut(level / 100)), ("hotelling", small_sample)):
            key, outside = f"{name}@{level}", squared[face, point] > cut
            if outside.size == 0:
                scored.metrics[key] = Metric(None, "%", None, None, "every cloud is degenerate")
                continue
            scored.metrics[key] = Metric(percent(outside.mean()), "%", None, None)
            if seed is not None:
                [who], subjects = renumbered([manifest.subject_codes[rows]])
                bootstrap = Bootstrap(subjects, seed)
                distinct = len(np.unique(point_ids))
                scored.add_interval(
                    key, [bootstrap.means(who, outside)], bootstrap, distinct, subjects
                )
                scored.replicates.pop(key, None)  # the signature does not cover the annotations
            for index in np.unique(point):
                scored.points[names[index]][key] = percent(outside[point == index].mean())
            for column, tables in scored.groups.items():
                values = manifest.column(column).gather(rows)
                for value in values.unique():
                    is_member = (values == value).to_numpy()
                    inside = outside[is_member]
                    tables[value][key] = percent(inside.mean())
                    tables[value][f"{key}_share"] = percent(inside.sum() / outside.size)
                    if seed is not None:
                        replicates = [bootstrap.means(who[is_member], inside)]
                        sizes = (len(np.unique(ids[is_member])) for ids in (point_ids, who))
                        scored.add_group_interval((column, value), key, replicates, *sizes)
