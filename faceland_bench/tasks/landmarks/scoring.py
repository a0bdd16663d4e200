"""Scoring landmark predictions."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from faceland_bench import schemes
from faceland_bench.formats.point_names import matching_order
from faceland_bench.metrics import point_errors
from faceland_bench.metrics.arrays import Floats, Ints, Mask, complete
from faceland_bench.metrics.landmark_replicates import landmark_replicates
from faceland_bench.metrics.resampling import Bootstrap
from faceland_bench.protocol.subset import Subset
from faceland_bench.scoring.aggregate import group_figures, members, percent
from faceland_bench.scoring.joining import ABSENT, Joiner, take
from faceland_bench.scoring.result import FoldResult, Samples, Table
from faceland_bench.scoring.scored import Scored, are_several, nullable, unlinked
from faceland_bench.tasks.landmarks import pairing
from faceland_bench.tasks.landmarks.metric_table import METRICS, landmark_curves, landmark_figures


@dataclass
class Predicted:
    """One fold's predictions, in the order and scheme of its truth."""

    subset: Subset
    points: Floats
    given: Floats
    """The same in the scheme they came in."""
    scheme: schemes.Scheme
    unpaired: int = 0
    """How many predicted faces belong to no true one."""

    @cached_property
    def point_errors(self) -> Floats:
        subset = self.subset
        return point_errors(subset.points, self.points, subset.normalisers, subset.labelled)

    @cached_property
    def errors(self) -> Floats:
        """Each face's mean over its labelled points."""
        if self.subset.labelled is None:
            return np.einsum("ij->i", self.point_errors) / self.subset.scheme.count
        return self._mean_over(self.subset.labelled)

    @cached_property
    def visible_errors(self) -> Floats | None:
        """The mean over the points that can be seen, where the labels mark some as hidden."""
        hidden = self.subset.hidden
        return (
            None
            if hidden is None
            else self._mean_over(~hidden & ~np.isnan(self.subset.points[..., 0]))
        )

    def _mean_over(self, mask: Mask) -> Floats:
        with np.errstate(invalid="ignore"):
            return np.asarray(self.point_errors.sum(axis=1, where=mask) / mask.sum(axis=1))

    def replicates(
        self, subjects: Ints, bootstrap: Bootstrap, places: Ints | slice = slice(None)
    ) -> dict[str, Floats]:
        """`subjects` are those of the faces at `places`. No table shows a group's deviations."""
        threshold, is_whole = self.subset.protocol.threshold, isinstance(places, slice)
        table = landmark_replicates(self.errors[places], subjects, threshold, bootstrap, is_whole)
        if self.visible_errors is not None:
            visible = self.visible_errors[places]
            known = np.isfinite(visible)
            table["nme_visible"] = bootstrap.means(subjects[known], visible[known])
        return table

    def figures(self, places: Ints | slice = slice(None)) -> Table:
        visible = None if self.visible_errors is None else self.visible_errors[places]
        return landmark_figures(self.errors[places], self.subset.protocol.threshold, visible)


def _without_blank_faces(values: Floats) -> Floats:
    """Among real faces, one whose every coordinate is 0, or -1, stands for a missed detection."""
    if values.size == 0 or not (suspects := np.flatnonzero(values[:, 0, 0] <= 0)).size:
        return values
    blank = suspects[(values[suspects] == values[suspects, :1, :1]).all(axis=(1, 2))]
    if 0 < len(blank) < len(values):
        values = values.copy()
        values[blank] = np.nan
    return values


def join(joiner: Joiner, fold: int, subset: Subset, scheme: str | None) -> Predicted:
    rows, what = joiner.part(fold), f"test images in fold {fold}"
    if order := matching_order(rows.point_names, joiner.manifest.point_names):
        rows = rows.reordered(order)
    values = _without_blank_faces(rows.values)
    if values.shape[1] == 0:  # nothing was detected anywhere
        values, scheme = np.full((len(values), subset.scheme.count, 2), np.nan), subset.scheme.name
    source = schemes.resolve(values.shape[1], scheme)
    if pairing.needs_positions(joiner.manifest, rows):
        labels = joiner.manifest.points
        truth = None if labels is None else subset.scheme.adopt(labels)
        every, is_covered = pairing.pair(joiner, rows, truth, source.convert(values, subset.scheme))
        joiner.refuse_absent(subset.rows, ~is_covered[subset.rows], what)
        places, unpaired = every[subset.rows], complete(values)
        unpaired[every[every != ABSENT]] = False
    else:
        places, unpaired = joiner.find(rows.ids, subset.rows, what), np.zeros(0, bool)
    given = take(values, places)
    return Predicted(
        subset, source.convert(given, subset.scheme), given, source, int(unpaired.sum())
    )


def _fold_result(number: int, fold: Predicted, subjects: Ints) -> FoldResult:
    labelled, errors = fold.subset.labelled, fold.errors
    counts = {"expected": len(errors), "missing": int(np.isnan(errors).sum())}
    others = {
        "unlabelled_points": 0 if labelled is None else int((~labelled).sum()),
        "no_normaliser": fold.subset.unscorable,
        "unpaired": fold.unpaired,
    }
    order = unlinked(subjects, 100 * errors)
    samples = Samples(subjects[order].tolist(), nullable(100 * errors[order]))
    if fold.visible_errors is not None:
        samples.values = {"nme_visible": nullable(100 * fold.visible_errors[order])}
    return FoldResult(
        number, counts | {k: v for k, v in others.items() if v}, fold.figures(), samples
    )


def score_landmarks(
    folds: dict[int, Predicted], codes: list[Ints], subjects: int, seed: str | None
) -> Scored:
    """`codes` number each fold's subjects. With a `seed`, intervals are added."""
    predicted = list(folds.values())
    first, threshold = predicted[0].subset, predicted[0].subset.protocol.threshold
    results = list(map(_fold_result, folds, predicted, codes, strict=True))
    curves = landmark_curves([fold.errors for fold in predicted], threshold)
    scored = Scored(METRICS, results, subjects, curves, points=_by_point(predicted))
    bootstrap = None if seed is None else Bootstrap(subjects, seed)
    for column in first.protocol.groups:
        if column in first.manifest.table.columns:
            _add_groups(scored, column, predicted, codes, bootstrap)
        else:
            scored.note_absent_group(column)
    if "nme_visible" in scored.metrics and scored.metrics["nme_visible"].value is None:
        scored.metrics["nme_visible"].reason = "no detected face has a visible point"
    if bootstrap:
        tables = [f.replicates(who, bootstrap) for f, who in zip(predicted, codes, strict=True)]
        faces = np.count_nonzero(np.bincount(np.concatenate([f.subset.rows for f in predicted])))
        for key in scored.metrics:
            if replicates := [table[key] for table in tables if key in table]:
                scored.add_interval(key, replicates, bootstrap, int(faces), subjects)
    return scored


def _mean_of_known(values: Floats) -> Floats:
    """The mean of each column, without its NaNs."""
    sums = np.einsum("ij->j", values)
    if not np.isnan(sums).any():
        return np.asarray(sums / len(values))
    with np.errstate(invalid="ignore"):
        return np.asarray(np.nansum(values, axis=0) / np.isfinite(values).sum(axis=0))


def _by_point(folds: list[Predicted]) -> dict[str, Table]:
    means = _mean_of_known(np.array([_mean_of_known(fold.point_errors) for fold in folds]))
    names = folds[0].subset.scheme.point_names
    return {name: {"nme": percent(value)} for name, value in zip(names, means, strict=True)}


def _add_groups(
    scored: Scored,
    column: str,
    folds: list[Predicted],
    codes: list[Ints],
    bootstrap: Bootstrap | None,
) -> None:
    """Each group's figures, as the mean over the folds that have it."""
    parts = defaultdict(list)
    for fold, subjects in zip(folds, codes, strict=True):
        for value, places in members(fold.subset, column).items():
            parts[value].append((fold, places, subjects[places]))
    scored.groups[column] = {}
    for value, own in parts.items():
        scored.groups[column][value] = group_figures(
            [fold.figures(places) for fold, places, _ in own],
            METRICS,
            count=sum(len(places) for _, places, _ in own),
            missing=sum(int(np.isnan(fold.errors[places]).sum()) for fold, places, _ in own),
        )
        subjects_by_fold = [who for _, _, who in own]
        if bootstrap and are_several(subjects_by_fold):
            tables = [fold.replicates(who, bootstrap, places) for fold, places, who in own]
            scored.add_group_intervals((column, value), tables, subjects_by_fold)
