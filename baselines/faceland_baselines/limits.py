"""The ranges that settings share."""

from typing import Annotated

from msgspec import Meta

Positive = Annotated[float, Meta(gt=0)]
NonNegative = Annotated[float, Meta(ge=0)]
Chance = Annotated[float, Meta(ge=0, lt=1)]
Width = Annotated[float, Meta(gt=0, le=4)]
"""A network's channels as a multiple of the full-size one's."""
