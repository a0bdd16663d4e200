"""The reference entrants of faceland-bench."""

import os

# torch then asks Linux for huge pages. Without them, a full-width training step on a CPU spends
# about a sixth of its time faulting in its feature maps. It is read at the first tensor.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")

MARKS = "faceland_bench.seen"
"""The metadata key under which weights and ONNX files keep the marks of their training data."""
