"""Pooling the embeddings of several images into one template, as the IJB benchmarks do."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from faceland_bench import threads
from faceland_bench.metrics.arrays import Floats, Ints, Mask
from faceland_bench.metrics.similarity import row_blocks, unit_rows

_NUMBERS_AT_ONCE = 1 << 18


def _run_starts(numbers: Ints) -> Ints:
    return np.flatnonzero(np.diff(numbers, prepend=-1))


def pool(vectors: NDArray[Any], rows: Ints, templates: Ints, media: Ints) -> tuple[Floats, Mask]:
    """Each template's vector, and which of its listed images failed.

    Image i has the embedding `vectors[rows[i]]`, or none if that row is negative. Templates are
    numbered from 0 with no gaps. The unit-length embeddings of each medium are averaged, and a
    template is the sum of its media. An image that failed is left out, and a template of failed
    images alone is all zero, which is a failure too.
    """
    order = np.lexsort((media, templates))
    starts = np.append(_run_starts(templates[order]), len(order))
    pooled, failed = np.empty((len(starts) - 1, vectors.shape[1])), np.empty(len(order), bool)

    def fill(part: slice) -> None:
        images = order[starts[part.start] : starts[part.stop]]
        units = unit_rows(vectors[rows[images]])
        failed[images] = unusable = np.isnan(units[:, 0]) | (rows[images] < 0)
        units[unusable] = 0
        is_new = (np.diff(templates[images], prepend=-1) != 0) | (
            np.diff(media[images], prepend=-1) != 0
        )
        medium = np.cumsum(is_new) - 1
        shares = 1 / np.maximum(np.bincount(medium, ~unusable), 1)[medium]
        weights = np.zeros((part.stop - part.start, len(images)))
        weights[templates[images] - part.start, np.arange(len(images))] = shares
        pooled[part] = weights @ units

    numbers_each = vectors.shape[1] * len(order) // len(pooled)
    size = min(_NUMBERS_AT_ONCE, 32 * numbers_each)  # the weights grow with the templates' square
    list(threads.computed(fill, row_blocks(len(pooled), numbers_each, size)))
    return pooled, failed
