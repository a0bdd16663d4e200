"""Moving points between a crop and its image, for entrants."""

from faceland_bench.imaging.geometry import inverse, transform

__all__ = ["inverse", "transform"]
