"""The renderer's arrays. They are single precision wherever that is quicker."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.floating[Any]]
Vertices = NDArray[np.floating[Any]]
"""A place or a value for each vertex."""
