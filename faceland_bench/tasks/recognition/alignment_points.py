"""Where the points that align faces for recognition come from."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from faceland_bench import schemes
from faceland_bench.datasets.manifest import Manifest
from faceland_bench.errors import BenchError, located, some, unknown, warn
from faceland_bench.formats.submission import Predictions, Submission
from faceland_bench.metrics.arrays import Floats, Ints, complete
from faceland_bench.protocol.subset import Subset
from faceland_bench.scoring.joining import ABSENT, Joiner
from faceland_bench.tasks.landmarks import pairing

MODES = ("auto", "five", "eyes", "none")


def _reduced(points: Floats, scheme: Any = None) -> Floats:
    """Five points, or the two eyes where there are no more."""
    if points.shape[1] in (2, 3):
        return points[:, :2]
    return schemes.resolve(points.shape[1], scheme and str(scheme)).to_five(points)


def own_points(manifest: Manifest) -> Floats:
    """The manifest's points as (N, 5, 2), NaN where it lacks them."""
    five = np.full((len(manifest), 5, 2), np.nan)
    if manifest.points is not None:
        points = _reduced(manifest.points)
        five[:, : points.shape[1]] = points
    return five


def _places(joiner: Joiner, rows: Predictions, points: Floats) -> Ints:
    """For each row of the manifest, its place among the predicted faces, or ABSENT.

    Of a detector's faces in an image, it is the one where the manifest has its face, if it says
    where that is, and otherwise the surest.
    """
    if rows.scores is None:
        return joiner.places(rows.ids)
    manifest, surest = joiner.manifest, np.argsort(-rows.scores, kind="stable")
    boxes = manifest.boxes if manifest.face_boxes is None else manifest.face_boxes
    where = manifest.points if boxes is None else boxes.reshape(-1, 2, 2)
    places = pairing.pair(joiner, rows.filtered(surest), where, points[surest])[0]
    return np.append(surest, ABSENT)[places]


@dataclass(frozen=True)
class AlignmentPoints:
    mode: str
    landmarks: Submission | None = None

    @classmethod
    def choose(
        cls, mode: str, landmarks: Submission | None, subsets: list[Subset]
    ) -> AlignmentPoints:
        """`auto` takes the most points that every training and test image has."""
        if mode not in MODES:
            raise unknown("alignment", mode, MODES)
        if landmarks and mode == "none":
            raise BenchError("--landmarks has no effect with --align none.")
        if mode == "auto" and landmarks:
            counts = {rows.values.shape[1] for rows in landmarks.parts.values()}
            mode = "eyes" if counts <= {2, 3} else "five"
        elif mode == "auto":
            known = np.all(
                [np.isfinite(own_points(s.manifest)[s.rows]).all(axis=(0, 2)) for s in subsets], 0
            )
            mode = "five" if known.all() else "eyes" if known[:2].all() else "none"
        return cls(mode, landmarks)

    @property
    def _is_from_a_detector(self) -> bool:
        """A detector lists nothing for an image in which it finds no face."""
        parts = self.landmarks.parts.values() if self.landmarks else ()
        return any(rows.scores is not None for rows in parts)

    def describe(self) -> str:
        source = f"submission {self.landmarks.sha256[:12]}" if self.landmarks else "the manifest"
        return {"none": "none", "eyes": f"eyes from {source}"}.get(
            self.mode, f"five points from {source}"
        )

    def of(self, subset: Subset, fold: int | None, tested: bool) -> Floats | None:
        """Test images take a given submission's points; training images only if they have none."""
        if self.mode == "none":
            return None
        count = 5 if self.mode == "five" else 2
        points = own_points(subset.manifest)[subset.rows, :count]
        lacking = ~complete(points) | (tested and self.landmarks is not None)
        if self.landmarks and lacking.any():
            joiner, parts = Joiner(self.landmarks, subset.manifest), self.landmarks.parts
            for key in sorted(parts, key=lambda key: key not in (fold, None)):
                with located(self.landmarks.source):
                    given = _reduced(parts[key].values, self.landmarks.declared.scheme)
                    places = _places(joiner, parts[key], given)[subset.rows]
                if given.shape[1] >= count:
                    here = lacking & (places != ABSENT)
                    points[here], lacking = given[places[here], :count], lacking & ~here
        if self._is_from_a_detector and lacking.any() and not lacking.all():
            warn(
                f"The detector found no face in {lacking.sum():,} images (first: "
                f"{some(subset.ids.filter(lacking))}). They count as failures."
            )
            points[lacking] = np.nan
        elif lacking.any():
            raise BenchError(
                f"{lacking.sum():,} images have no {count} points to align by (first: "
                f"{some(subset.ids.filter(lacking))}). Give them with --landmarks, or change "
                "--align."
            )
        return points
