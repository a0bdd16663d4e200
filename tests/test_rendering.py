"""The renderer and the recipe of the bundled model, on an egg that stands in for the head."""

import json
from pathlib import Path

import msgspec
import numpy as np
import pytest
import torch
from helpers import ROOT, write
from scipy.spatial import ConvexHull, KDTree

from faceland_baselines import optimisers
from faceland_baselines.detection import export, inputs, rebuild
from faceland_baselines.detection.networks import Finder, Landmarker
from faceland_baselines.detection.objectives import finder_targets
from faceland_baselines.detection.runtime import BUNDLED, NETWORKS, Network, read_weights
from faceland_baselines.rendering import face_kit
from faceland_baselines.rendering.dice import Dice
from faceland_baselines.rendering.heads import HeadRenderer
from faceland_baselines.rendering.raster import rasterise
from faceland_baselines.rendering.scenes import Studio
from faceland_bench import BenchError
from faceland_bench.datasets.manifest import read_manifest
from faceland_bench.running import Context


@pytest.fixture(scope="module")
def egg(tmp_path_factory):
    """In the kit's own layout, with the points of a rendered face on its front."""
    folder = tmp_path_factory.mktemp("kit") / "FaceXModel"
    directions = np.random.default_rng(0).normal(size=(1500, 3))
    vertices = directions / np.linalg.norm(directions, axis=1, keepdims=True) * [8, 12, 11]
    hull = ConvexHull(vertices)
    triangles = hull.simplices
    a, b, c = vertices[triangles.T]
    inward = (np.cross(b - a, c - a) * hull.equations[:, :3]).sum(axis=1) < 0
    triangles[inward] = triangles[inward, ::-1]
    face = read_manifest(ROOT / "tests/fixtures/scene.csv").points[1]
    places = np.c_[(face - face[30]) * [0.2, -0.2], np.full(68, 10)]

    def mesh(name, points):
        lines = [f"v {x} {y} {z}" for x, y, z in points]
        write(
            folder / f"{name}.obj",
            "\n".join(lines + [f"f {a}/1 {b}/1 {c}/1" for a, b, c in triangles + 1]),
        )

    (
        mesh("generic_neutral_mesh", vertices),
        mesh("identity000", vertices * 1.03),
        mesh("jawOpen", vertices - [0, 1, 0]),
    )
    indices = {
        "expressions": ["jawOpen"],
        "idx_to_landmark_verts": KDTree(vertices).query(places)[1].tolist(),
    }
    write(folder / "vertex_indices.json", json.dumps(indices))
    return face_kit.read(folder.parent)


def test_the_kit_is_read_as_offsets_and_another_folder_is_refused(egg):
    np.testing.assert_allclose(egg.identities[0], egg.neutral * 0.03, atol=1e-5)
    assert ((egg.normals() * egg.neutral).sum(axis=1) > 0).all()
    with pytest.raises(BenchError, match="not a clone"):
        face_kit.read(Path())


def test_the_rasteriser_interpolates_the_nearest_triangle_that_faces_it():
    flat = np.array([[0, 0, 0], [0, 6, 0], [6, 0, 0]], "f")
    vertices = np.r_[flat, flat / 3 + [0, 0, 1], flat + [0, 0, 2]].astype("f")
    values = np.r_[flat[:, :1], np.full((6, 1), 9)].astype("f")
    picture, covered = rasterise(vertices, np.array([[0, 1, 2], [3, 4, 5], [8, 7, 6]]), values, 8)
    rows, columns = np.indices((8, 8))
    assert (covered == (rows + columns <= 6)).all()
    expected = np.where(rows + columns <= 2, 9, columns) * covered
    np.testing.assert_allclose(picture[..., 0], expected, atol=1e-5)


def test_points_lie_on_the_head_and_follow_its_turn(egg):
    renderer, dice = HeadRenderer(egg), Dice(0)
    for head in (renderer.render(dice) for _ in range(25)):
        x, y = head.points[27:48].round().astype(int).T
        assert head.pixels[y, x, 1].mean() > 180
        assert abs(head.yaw) < 0.3 or (head.points[30, 0] > 84) == (head.yaw > 0)


def test_a_placed_face_is_where_its_label_says(egg):
    studio, dice = Studio.stocked(egg, 1, 0), Dice(0)
    head = studio.faces[0]
    spot = np.exp(
        -((np.moveaxis(np.indices((168, 168))[::-1], 0, 2) - head.points[30]) ** 2).sum(2) / 72
    )
    head.pixels[..., 0] = spot * 255
    for height in (20, 45, 120):
        picture = np.zeros((160, 160), "f")
        face = studio.add_person(picture, head, np.array([70, 85]), height, dice, body=False)
        centre = (np.indices(picture.shape)[::-1] * picture).sum(axis=(1, 2)) / picture.sum()
        np.testing.assert_allclose(centre, face.points[30], atol=0.1)


def test_one_seed_gives_one_picture(egg):
    def pictures(seed):
        studio, dice = Studio.stocked(egg, 3, seed), Dice(seed)
        made = [studio.frame(96, dice)[0] for _ in range(20)]
        return np.array(made + [studio.crop(96, 0.66, dice, n % 2 == 0)[0] for n in range(60)])

    first = pictures(0)
    assert (
        np.isfinite(first).all() and (first == pictures(0)).all() and (first != pictures(1)).any()
    )


def test_the_finders_targets_give_back_the_box():
    targets = finder_targets(np.array([[30.0, 20, 50, 44]]), 64)
    for row, column in np.argwhere(targets[0]):
        centre = (np.array([column, row]) + 0.5 + targets[1:3, row, column]) * 8
        assert [*centre, *np.exp(targets[3:5, row, column]) * 8] == pytest.approx([40, 32, 20, 24])
    assert (targets[0] * targets[5]).sum() == pytest.approx(2) and targets[5, 0, 0] == 1


@pytest.mark.parametrize("name", NETWORKS)
def test_the_recipe_writes_weights_that_the_bundled_graph_runs_as_torch_does(egg, name):
    recipe = msgspec.structs.replace(rebuild.RECIPES[name], heads=3, steps=2, batch=4, trunk="")
    rebuild.rebuild(name, egg, recipe, Context(), Path())
    network, weights = Finder() if name == "finder" else Landmarker(), read_weights(name, Path())
    export.restore(network, weights, name)
    picture = (
        torch.randn(1, 1, 64, 160) if name == "finder" else torch.randn(1, 2, *[inputs.CROP] * 2)
    )
    with torch.no_grad():
        expected = network.eval()(picture)
    for own, wanted in zip(Network(name, weights)(picture[0].numpy()), expected, strict=True):
        np.testing.assert_allclose(own, wanted.squeeze(0), atol=1e-3)
    assert Path(f"{name}.onnx").stat().st_size < 2 * (BUNDLED / f"{name}.onnx").stat().st_size


def test_muon_takes_a_step_whose_singular_values_are_alike():
    weight = torch.nn.Parameter(torch.zeros(8, 4, 3, 3))
    weight.grad = torch.randn(8, 4, 3, 3) * torch.logspace(0, -1, 8)[:, None, None, None]
    optimisers.make("muon", [weight], 1.0, 0.0).step()
    values = torch.linalg.svdvals(weight.detach().flatten(1)) / (0.2 * 6)
    assert values.min() > 0.6 and values.max() < 1.25
