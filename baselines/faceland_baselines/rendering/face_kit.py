"""The morphable head of ICT-FaceKit (github.com/ICT-VGL/ICT-FaceKit, MIT).

Its x runs to the picture's right, y up and z towards the camera.
"""

import re
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from faceland_baselines.rendering.arrays import Vertices
from faceland_bench import files
from faceland_bench.errors import BenchError
from faceland_bench.metrics.arrays import Ints

SKIN, MOUTH, TEETH, EYES = range(4)
_IDENTITIES = 60
# The polygons that can be seen, as the kit's README numbers them. Of the teeth, the front twelve.
_POLYGONS = {
    SKIN: [range(11144)],
    MOUTH: [range(11144, 13226)],
    TEETH: [range(17886, 18370), range(20104, 20642)],
    EYES: [range(21496, 22296), range(23094, 23894)],
}


@dataclass(frozen=True)
class HeadModel:
    neutral: Vertices
    triangles: Ints
    """Anticlockwise when seen from outside."""
    parts: Ints
    """For each vertex: SKIN, MOUTH, TEETH or EYES."""
    landmarks: Ints
    """The vertices of iBUG's 68 points."""
    identities: Vertices
    """(shapes, vertices, 3) offsets, each of one standard deviation."""
    expressions: dict[str, Vertices]
    """Offsets by their ARKit names, such as `mouthSmile_L`."""

    def normals(self) -> Vertices:
        first, second, third = self.neutral[self.triangles.T]
        sums = np.zeros_like(self.neutral)
        np.add.at(sums, self.triangles, np.cross(second - first, third - first)[:, None])
        return sums / (np.linalg.norm(sums, axis=1, keepdims=True) + 1e-9)


class _Indices(msgspec.Struct):
    expressions: list[str]
    idx_to_landmark_verts: list[int]


def _lines(path: Path, kind: str) -> list[str]:
    """The lines of one kind in an OBJ file, without their keyword."""
    return re.findall(rf"^{kind} (.*)$", files.read_bytes(path).decode(), re.MULTILINE)


def read(clone: Path) -> HeadModel:
    folder = clone / "FaceXModel"
    mesh = folder / "generic_neutral_mesh.obj"
    if not mesh.is_file():
        raise BenchError(f"{clone}: is not a clone of github.com/ICT-VGL/ICT-FaceKit.")
    indices = msgspec.json.decode((folder / "vertex_indices.json").read_bytes(), type=_Indices)
    polygons = [[int(c.split("/")[0]) - 1 for c in line.split()] for line in _lines(mesh, "f")]
    triangles, triangle_parts = [], []
    for part, runs in _POLYGONS.items():
        for corners in (polygon for run in runs for polygon in polygons[run.start : run.stop]):
            for second in range(1, len(corners) - 1):
                triangles.append([corners[0], corners[second], corners[second + 1]])
                triangle_parts.append(part)
    used, renumbered = np.unique(triangles, return_inverse=True)
    parts = np.zeros(len(used), np.intp)
    parts[renumbered] = np.array(triangle_parts)[:, None]

    def vertices(path: Path) -> Vertices:
        return np.loadtxt(_lines(path, "v"), np.float32)[used]

    neutral = vertices(mesh)
    identities = sorted(folder.glob("identity*.obj"))[:_IDENTITIES]
    return HeadModel(
        neutral,
        renumbered,
        parts,
        np.searchsorted(used, indices.idx_to_landmark_verts),
        np.array([vertices(path) - neutral for path in identities]),
        {name: vertices(folder / f"{name}.obj") - neutral for name in indices.expressions},
    )
