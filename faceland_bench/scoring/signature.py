"""The line that says which results may be compared."""

from collections.abc import Iterable

import numpy as np

from faceland_bench.files import short_hash
from faceland_bench.metrics.similarity import row_blocks
from faceland_bench.protocol import boxes
from faceland_bench.protocol.benchmark import Benchmark
from faceland_bench.protocol.subset import Subset


def line(fields: dict[str, object]) -> str:
    return "|".join(f"{key}:{value}" for key, value in fields.items())


def fields(signature: str) -> dict[str, str]:
    return dict(part.partition(":")[::2] for part in signature.split("|"))


def ranges(folds: list[int]) -> str:
    unbroken = len(folds) > 1 and folds == list(range(folds[0], folds[-1] + 1))
    return f"{folds[0]}-{folds[-1]}" if unbroken else ",".join(map(str, folds))


def _labels(subset: Subset) -> Iterable[bytes]:
    """Who is who, and for landmarks the points and any given boxes, to 0.001 px."""
    yield np.unique(subset.subject_codes, return_inverse=True)[1].astype("<i4").tobytes()
    if subset.protocol.task == "landmarks":
        given = [subset.exact_boxes] if subset.protocol.box.source == "manifest" else []
        for values in (subset.points, *given):
            for rows in row_blocks(len(values), values[0].size, 1 << 16):
                yield np.rint(values[rows] * 1000).astype("<i8").tobytes()


def signature(benchmark: Benchmark, name: str, subsets: dict[int, Subset]) -> str:
    protocol = benchmark.protocol
    parts: dict[str, object] = {"protocol": name, "version": protocol.version}
    split = [subset.digest() for subset in subsets.values()]
    if benchmark.splits:
        split += [str(sorted(benchmark.splits[fold].items())) for fold in subsets]
    if protocol.task == "landmarks":
        parts |= {"points": protocol.scheme, "normaliser": protocol.normaliser}
        parts |= {"threshold": f"{protocol.threshold:.10g}", "box": boxes.describe(protocol.box)}
        split.append(next(iter(subsets.values())).jitter_key)
    parts["folds"] = ranges(list(subsets))
    parts["split"] = short_hash(text.encode() for text in split)
    parts["labels"] = short_hash(part for subset in subsets.values() for part in _labels(subset))
    return line(parts)
