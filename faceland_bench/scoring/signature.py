"""The line that says which results may be compared."""

from collections.abc import Iterator

import numpy as np

from faceland_bench.files import short_hash
from faceland_bench.metrics.arrays import Floats
from faceland_bench.metrics.similarity import row_blocks
from faceland_bench.protocol.benchmark import Benchmark
from faceland_bench.protocol.spec import Protocol
from faceland_bench.protocol.subset import Subset


def line(fields: dict[str, object]) -> str:
    return "|".join(f"{key}:{value}" for key, value in fields.items())


def fields(signature: str) -> dict[str, str]:
    return dict(part.partition(":")[::2] for part in signature.split("|"))


def ranges(folds: list[int]) -> str:
    unbroken = len(folds) > 1 and folds == list(range(folds[0], folds[-1] + 1))
    return f"{folds[0]}-{folds[-1]}" if unbroken else ",".join(map(str, folds))


def point_fields(protocol: Protocol) -> dict[str, object]:
    """The protocol's settings that decide the errors of points."""
    return {
        "points": protocol.scheme,
        "normaliser": protocol.normaliser,
        "threshold": f"{protocol.threshold:.10g}",
    }


def coordinates(values: Floats) -> Iterator[bytes]:
    """Points or boxes to 0.001 px, for the hash of the labels."""
    for rows in row_blocks(len(values), values[0].size, 1 << 16):
        rounded = np.rint(values[rows] * 1000)
        rounded[np.isnan(rounded)] = -(2.0**62)
        yield rounded.astype("<i8").tobytes()


def split_hash(benchmark: Benchmark, subsets: dict[int, Subset]) -> str:
    """A hash of which images each fold scores, and of what their boxes' jitter is drawn from."""
    parts = [subset.digest() for subset in subsets.values()]
    if benchmark.splits:
        parts += [str(sorted(benchmark.splits[fold].items())) for fold in subsets]
    parts.append(next(iter(subsets.values())).jitter_key)
    return short_hash(text.encode() for text in parts)
