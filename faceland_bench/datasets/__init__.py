"""The manifest, id matching, and one module for each dataset."""

from faceland_bench.datasets.dataset import Dataset, Imported, ImportOptions
from faceland_bench.datasets.manifest import Manifest

__all__ = ["Dataset", "ImportOptions", "Imported", "Manifest"]
