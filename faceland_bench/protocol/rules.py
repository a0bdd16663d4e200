"""What a task decides about a fold: which rows take part, and in what roles."""

from dataclasses import dataclass

import numpy as np

from faceland_bench.datasets.manifest import Manifest
from faceland_bench.metrics.arrays import Mask
from faceland_bench.protocol.spec import Protocol
from faceland_bench.protocol.subset import Subset


@dataclass(frozen=True)
class Candidates:
    """The rows of a fold's test or validation subjects."""

    subset: Subset
    fold: int
    listed_gallery: Mask | None = None
    listed_probes: Mask | None = None
    """Over the whole manifest, where the fold's own column names a gallery and probes."""


class FoldRules:
    """By default, every row that a protocol selects is used."""

    def usable(self, protocol: Protocol, manifest: Manifest) -> Mask:
        """The rows that can be trained or tested on. Their subjects are split into folds."""
        return np.ones(len(manifest), bool)

    def to_score(self, candidates: Candidates) -> Subset:
        return candidates.subset

    def to_train_on(self, subset: Subset) -> Subset:
        return subset
