"""The region that a landmark model is shown. A box is (left, top, right, bottom)."""

import hashlib

import numpy as np

from faceland_bench import seeding
from faceland_bench.metrics.arrays import Floats
from faceland_bench.protocol.spec import Box


def jitter_key(labels: Floats, seed: object) -> str:
    """A digest of the test labels, to 0.001 px. It must never be written anywhere.

    Everyone who holds the labels derives the same key, and nobody else can undo the jitter.
    """
    digest = hashlib.sha256(f"box jitter:{seed}:".encode())
    digest.update(np.rint(np.where(np.isfinite(labels), labels, 0) * 1000).astype("<i8").tobytes())
    return digest.hexdigest()


def frozen_jitter(ids: list[str], key: str) -> Floats:
    """For each image, four numbers in [-1, 1) that depend on its id and the key alone."""
    return 2 * seeding.uniforms(ids, key, "box")[:, :4] - 1


def describe(rule: Box) -> str:
    base = "manifest" if rule.source == "manifest" else f"points+{rule.margin:g}"
    return f"{base}~{rule.jitter:g}" if rule.jitter else base
