"""From a list of labelled scores to the trials of each of its folds."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from faceland_bench import files
from faceland_bench.errors import BenchError
from faceland_bench.formats.pair_lists import PairList
from faceland_bench.formats.point_names import natural
from faceland_bench.metrics.arrays import Floats, Ints, Mask
from faceland_bench.metrics.trials import ListTrials, SeparateTrials, Trials

_MOST_PARTS = 1000


def _linked(first: Ints, second: Ints, genuine: Mask, count: int) -> Ints:
    """For each image, the number of the set of images that genuine pairs join it to."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(genuine.sum()), (first[genuine], second[genuine])), (count, count))
    return np.asarray(connected_components(links, directed=False)[1], np.intp)


def with_subjects(names: pl.DataFrame, genuine: Mask) -> pl.DataFrame:
    """Add the subjects that a list of images implies, if they agree with every label.

    They are the names themselves, or their first folders, or the sets that genuine pairs join.
    """
    if {"reference", "probe"} <= set(names.columns):
        return names
    if not {"template", "image"} <= set(names.columns):
        return pl.DataFrame()
    sides = names["template"], names["image"]
    if np.array_equal(sides[0] == sides[1], genuine):
        return pl.DataFrame({"reference": sides[0], "probe": sides[1]})
    for folder in (r"^(.*)[\\/]", r"^([^\\/]+)[\\/]"):
        reference, probe = (side.str.extract(folder).fill_null(side) for side in sides)
        if np.array_equal(reference == probe, genuine):
            return names.with_columns(reference=reference, probe=probe)
    images = pl.Enum(pl.concat([side.alias("") for side in sides]).unique().sort())
    first, second = (side.cast(images).to_physical().to_numpy().astype(np.intp) for side in sides)
    sets = _linked(first, second, genuine, len(images.categories))
    if not np.array_equal(sets[first] == sets[second], genuine):
        return pl.DataFrame()
    return names.with_columns(
        reference=pl.Series(sets[first]).cast(pl.String),
        probe=pl.Series(sets[second]).cast(pl.String),
    )


def _self_matches(pairs: pl.DataFrame, genuine: Mask) -> Mask:
    """The pairs whose probe and reference are one image of one subject."""
    nothing = np.zeros(len(genuine), bool)
    if not {"image", "template"} <= set(pairs.columns):
        return nothing
    same_name = (pairs["image"] == pairs["template"]).to_numpy()
    if not same_name.any() or pairs["image"].n_unique() == 1:
        return nothing
    if pairs["template"].equals(pairs["reference"]):
        return nothing  # these name subjects, not images
    one_subject_a_name = pairs.n_unique(["image", "probe"]) == pairs["image"].n_unique()
    if one_subject_a_name and (same_name & ~genuine).any():
        return nothing  # each side numbers its own images
    return same_name & genuine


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
    return images.astype(np.intp) if 2 <= sizes.min() == sizes.max() else None


def _list_trials(pairs: pl.DataFrame, subjects: pl.Enum) -> tuple[Trials, str]:
    """The trials in an order that is free of the file's, and a hash of their labels."""
    itself = pairs["itself"].any()
    pairs = _with_failed_probes(pairs)
    # Each name becomes its place in sorted order, since numbers sort far faster than text.
    numbered = [pairs[side].cast(subjects).to_physical() for side in ("probe", "reference")]
    if "image" in pairs.columns:
        images_in_order = pl.Enum(pairs["image"].unique().sort())
        numbered.insert(0, pairs["image"].cast(images_in_order).to_physical())
    pairs = pl.DataFrame([*numbered, pairs["score"], pairs["itself"]])
    pairs = pairs.sort(pairs.columns[:-1])
    images = _probe_images(pairs)
    if itself:
        others = pairs.filter(~pl.col("itself"))
        images = _probe_images(others) if images is None else images[~pairs["itself"].to_numpy()]
        pairs = others
    probe, reference = (pairs[side].to_numpy().astype(np.intp) for side in ("probe", "reference"))
    sides = (probe, reference) if images is None else (probe, reference, images)
    labels = files.short_hash(side.astype("<i4").tobytes() for side in sides)
    return ListTrials(pairs["score"].to_numpy(), probe, reference, images), labels


@dataclass(frozen=True)
class ListedPairs:
    """Pairs with a `score`, whether each is `genuine`, and any subjects and probe images."""

    pairs: pl.DataFrame
    groups: pl.DataFrame

    @classmethod
    def of(cls, listed: PairList, scores: Floats, genuine: Mask) -> "ListedPairs":
        """Higher `scores` mean more alike."""
        names = with_subjects(listed.names, genuine)
        itself = _self_matches(names, genuine)
        if itself.any() and not (genuine & ~itself).any():
            raise BenchError("every genuine pair compares an image with itself.")
        kept = [c for c in names if listed.has_probes or c.name in ("reference", "probe")]
        values = {"score": np.where(itself, 0.0, scores), "genuine": genuine, "itself": itself}
        return cls(pl.DataFrame(values).hstack(kept), listed.groups)

    @property
    def names_subjects(self) -> bool:
        return "probe" in self.pairs.columns

    def divided_by(self, column: str) -> dict[str, "ListedPairs"]:
        values = self.groups[column]
        if values.n_unique() > _MOST_PARTS:
            raise BenchError(f"its column '{column}' has over {_MOST_PARTS} values, the limit.")
        return {
            value: replace(self, pairs=self.pairs.filter(values == value), groups=pl.DataFrame())
            for value in sorted(values.unique(), key=natural)
        }

    def trials(self) -> tuple[list[Trials], int, str]:
        """Each fold's trials, the number of subjects, and a hash of the labels."""
        folds = list(self.divided_by("fold").values()) if "fold" in self.groups.columns else [self]
        found: list[tuple[Trials, str]] = []
        if self.names_subjects:
            names = pl.concat([self.pairs[side].unique() for side in ("probe", "reference")])
            subjects = pl.Enum(names.unique().sort())
            found, count = (
                [_list_trials(f.pairs, subjects) for f in folds],
                len(subjects.categories),
            )
            if len({trials.probe_subjects.size > 0 for trials, _ in found}) > 1:  # ranks need all
                found = [_list_trials(fold.pairs.drop("image"), subjects) for fold in folds]
        else:
            count = 0
            for fold in folds:
                scores, genuine = fold.pairs["score"].to_numpy(), fold.pairs["genuine"].to_numpy()
                same, other = np.sort(scores[genuine]), np.sort(scores[~genuine])
                found.append((SeparateTrials(same, other, count), f"{len(same)}+{len(other)}"))
                count += len(scores)
        hashes = [labels for _, labels in found]
        labels = hashes[0] if len(folds) == 1 else files.short_hash(map(str.encode, hashes))
        return [trials for trials, _ in found], count, labels
