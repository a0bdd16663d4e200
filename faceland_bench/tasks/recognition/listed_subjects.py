"""Who is in each pair of a list, where the list names its subjects or implies them."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from faceland_bench.formats.pair_lists import PairList, numbers_of
from faceland_bench.metrics.arrays import Mask, Numbers


@dataclass(frozen=True)
class Subjects:
    names: pl.Series
    """In sorted order."""
    reference: Numbers
    """For each pair, a place among the names."""
    probe: Numbers
    are_named: bool = True
    """False where the names are made up."""


def _numbered(
    names: pl.Series, first: Numbers, second: Numbers, are_named: bool = True
) -> Subjects:
    """`first` and `second` are places in `names`, which may repeat or go unused."""
    is_used = np.zeros(len(names), bool)
    is_used[first] = is_used[second] = True
    used = names.filter(is_used).unique().sort()
    number = used.search_sorted(names).to_numpy().astype(np.int32)
    return Subjects(used, number[first], number[second], are_named)


def _linked(first: Numbers, second: Numbers, count: int) -> Numbers:
    """For each image, the number of the set of images that these pairs join it to."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(first)), (first, second)), (count, count))
    return np.asarray(connected_components(links, directed=False)[1], np.intp)


def subjects_of(listed: PairList, genuine: Mask) -> Subjects | None:
    """Those that a list names, or else those that its images imply, if they fit every label.

    These are the images' names themselves, or their folders, or the sets that genuine pairs join.
    """
    names, known = listed.names, listed.known_names
    if {"reference", "probe"} <= set(names.columns):
        return _numbered(known, numbers_of(names["reference"]), numbers_of(names["probe"]))
    if not {"template", "image"} <= set(names.columns):
        return None
    first, second = numbers_of(names["template"]), numbers_of(names["image"])
    mates = first[genuine], second[genuine]

    def fitting(subjects: pl.Series, are_named: bool = True) -> Subjects | None:
        if not subjects.gather(mates[0]).equals(subjects.gather(mates[1])):
            return None
        found = _numbered(subjects, first, second, are_named)
        return found if np.array_equal(found.reference == found.probe, genuine) else None

    folders = (
        known.str.extract(rule).fill_null(known) for rule in (r"^(.*)[\\/]", r"^([^\\/]+)[\\/]")
    )
    named = next(filter(None, map(fitting, (known, *folders))), None)
    return named or fitting(pl.Series(_linked(*mates, len(known))).cast(pl.String), False)
