"""From a list of labelled scores to the trials of each of its folds and groups."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from faceland_bench import files
from faceland_bench.errors import BenchError, located
from faceland_bench.formats.pair_lists import PairList, numbers_of
from faceland_bench.formats.point_names import natural
from faceland_bench.metrics.arrays import Ints, Mask
from faceland_bench.metrics.trials import ListTrials, SeparateTrials, Trials
from faceland_bench.tasks.recognition.listed_subjects import Subjects, subjects_of
from faceland_bench.tasks.recognition.marks import marks_of

SCORE_FILES = "scores"
"""What a result has for its protocol when it is of a list."""
_MOST_PARTS = 1000


def _self_matches(names: pl.DataFrame, subjects: Subjects | None, genuine: Mask) -> Mask:
    """The pairs whose probe and reference are one image of one subject."""
    nothing = np.zeros(len(genuine), bool)
    if subjects is None or not {"image", "template"} <= set(names.columns):
        return nothing
    same_name = (names["image"] == names["template"]).to_numpy()
    if not same_name.any() or names["image"].n_unique() == 1:
        return nothing
    if "reference" in names.columns and names["template"].equals(names["reference"]):
        return nothing  # these name subjects, not images
    probes = pl.DataFrame({"image": names["image"], "subject": subjects.probe})
    if probes.n_unique() == names["image"].n_unique() and (same_name & ~genuine).any():
        return nothing  # each side numbers its own images
    return same_name & genuine


def _image_marks(listed: PairList) -> set[str]:
    names = listed.known_names.filter(~listed.known_names.str.contains(r"^\d*$"))
    return marks_of("image", names) if len(names) > 2 else set()


def _with_failed_probes(pairs: pl.DataFrame) -> pl.DataFrame:
    """As in a score matrix, one NaN fails its probe, unless it is the reference that failed."""
    failed = pl.col("score").is_nan()
    if "image" not in pairs.columns or pairs["image"].n_unique() == 1:
        return pairs
    if not pairs["score"].is_nan().any():
        return pairs
    reference = [name for name in ("reference", "template") if name in pairs.columns]
    holes = pairs.with_columns(hole=failed & ~failed.all().over(reference))
    score = pl.when(pl.col("hole").any().over("image", "probe")).then(np.nan).otherwise("score")
    return holes.with_columns(score=score).drop("hole")


def _probe_images(pairs: pl.DataFrame) -> Ints | None:
    """Each pair's probe by number, if each is named and meets a whole gallery, as ranks need."""
    if "image" not in pairs.columns or pairs["image"].n_unique() == 1:
        return None
    images = pairs.select(pl.struct("image", "probe").rle_id()).to_series().to_numpy()
    sizes = np.bincount(images)
    if not 2 <= sizes.min() == sizes.max():
        return None
    # Each probe's best few candidates are as many too, but are not the whole gallery.
    probe, reference = pairs["probe"].to_numpy(), pairs["reference"].to_numpy()
    is_new = np.r_[True, (images[1:] != images[:-1]) | (reference[1:] != reference[:-1])]
    is_enrolled = np.bincount(reference, minlength=probe.max() + 1) > 0
    others = np.count_nonzero(is_enrolled) - is_enrolled[probe[:: sizes[0]]]
    met = np.bincount(images[is_new & (probe != reference)], minlength=len(sizes))
    return images if np.array_equal(met, others) else None


def _ranked_trials(pairs: pl.DataFrame) -> tuple[Trials, str]:
    """The trials in an order that is free of the file's, and a hash of their labels."""
    keys = [name for name in ("image", "probe", "reference", "score") if name in pairs.columns]
    pairs = pairs.select(*keys, "itself").sort(keys)
    images = _probe_images(pairs)
    if pairs["itself"].any():
        others = pairs.filter(~pl.col("itself"))
        images = _probe_images(others) if images is None else images[~pairs["itself"].to_numpy()]
        pairs = others
    probe, reference = pairs["probe"].to_numpy(), pairs["reference"].to_numpy()
    sides = (probe, reference) if images is None else (probe, reference, images)
    labels = files.short_hash(side.astype("<i4").tobytes() for side in sides)
    return ListTrials(pairs["score"].to_numpy(), probe, reference, images).checked(), labels


@dataclass(frozen=True)
class ListedPairs:
    """Pairs with a `score`, whether each is `genuine`, and any subjects and images as numbers."""

    pairs: pl.DataFrame
    groups: pl.DataFrame
    subjects: int
    """Where the list implies none, each pair counts as one."""
    marks: set[str]
    """Of the subjects' names, or else of the images', unless those are mere numbers."""
    are_distances: bool
    """Whether the file had distances. They are negated here, so that higher means more alike."""
    first_subject: int = 0
    """The number of the first pair, where each counts as a subject."""

    @classmethod
    def of(cls, listed: PairList, distances: bool) -> ListedPairs:
        assert listed.scores is not None and listed.genuine is not None
        genuine, distances = listed.genuine, distances or listed.are_distances
        subjects, names = subjects_of(listed, genuine), listed.names
        if "reference" not in names.columns and subjects and _are_subjects(names, genuine):
            names = pl.DataFrame()
        itself = _self_matches(names, subjects, genuine)
        if itself.any() and not (genuine & ~itself).any():
            raise BenchError("every genuine pair compares an image with itself.")
        scores = np.where(itself, 0.0, -listed.scores if distances else listed.scores)
        columns = {"score": scores, "genuine": genuine, "itself": itself}
        if subjects is None:
            return cls(
                pl.DataFrame(columns), listed.groups, len(genuine), _image_marks(listed), distances
            )
        columns |= {"reference": subjects.reference, "probe": subjects.probe}
        if listed.has_probes:
            columns |= {c.name: numbers_of(c) for c in names if c.name in ("template", "image")}
        marks = marks_of("subject", subjects.names) if subjects.are_named else _image_marks(listed)
        return cls(pl.DataFrame(columns), listed.groups, len(subjects.names), marks, distances)

    @property
    def names_subjects(self) -> bool:
        return "probe" in self.pairs.columns

    def divided_by(self, column: str) -> Iterator[tuple[str, ListedPairs]]:
        values = self.groups[column]
        if values.n_unique() > _MOST_PARTS:
            raise BenchError(f"its column '{column}' has over {_MOST_PARTS} values, the limit.")
        places = values.to_frame("value").with_row_index("row").group_by("value").agg("row")
        rows, first = dict(zip(places["value"], places["row"], strict=True)), self.first_subject
        for value in sorted(rows, key=natural):
            pairs, groups = self.pairs[rows[value]], self.groups[rows[value]]
            yield value, replace(self, pairs=pairs, groups=groups, first_subject=first)
            first += len(pairs)

    def folds(self) -> dict[int, ListedPairs]:
        """By their own numbers if those count from 1, and otherwise numbered in turn."""
        parts = dict(self.divided_by("fold")) if "fold" in self.groups.columns else {"1": self}
        numbers = [int(name) if name.isdecimal() and len(name) < 7 else 0 for name in parts]
        if 0 in numbers or len(set(numbers)) < len(numbers):
            numbers = list(range(1, len(parts) + 1))
        return {
            n: part.with_failed_probes() for n, part in zip(numbers, parts.values(), strict=True)
        }

    def with_failed_probes(self) -> ListedPairs:
        return replace(self, pairs=_with_failed_probes(self.pairs))

    def unranked_trials(self) -> ListTrials | SeparateTrials:
        """These pairs as they are, which need not be of both kinds."""
        if self.names_subjects:
            pairs = self.pairs.filter(~pl.col("itself"))
            return ListTrials(*(pairs[name].to_numpy() for name in ("score", "probe", "reference")))
        scores, genuine = self.pairs["score"].to_numpy(), self.pairs["genuine"].to_numpy()
        subjects = self.first_subject + np.arange(len(scores))
        return SeparateTrials(np.sort(scores[genuine]), np.sort(scores[~genuine]), subjects)

    def _checked_trials(self, with_ranks: bool) -> tuple[Trials, str]:
        if self.names_subjects:
            return _ranked_trials(self.pairs if with_ranks else self.pairs.drop("image"))
        trials = self.unranked_trials().checked()
        return trials, f"{len(trials.genuine)}+{trials.pairs - len(trials.genuine)}"

    def trials(self, with_ranks: bool = True) -> tuple[dict[int, Trials], str]:
        """Each fold's trials, and a hash of the labels."""
        folds, found, hashes = self.folds(), {}, []
        for number, fold in folds.items():
            with located(f"fold {number}") if len(folds) > 1 else nullcontext():
                found[number], labels = fold._checked_trials(with_ranks)
            hashes.append(labels)
        if len({trials.probe_subjects.size > 0 for trials in found.values()}) > 1:
            return self.trials(with_ranks=False)  # ranks need every fold
        return found, hashes[0] if len(folds) == 1 else files.short_hash(map(str.encode, hashes))


def _are_subjects(names: pl.DataFrame, genuine: Mask) -> bool:
    """Whether what a list calls images are its subjects."""
    return np.array_equal(names["template"] == names["image"], genuine)
