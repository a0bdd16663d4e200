"""Unlabelled and hidden points, several faces of an image, and the one path for pixels."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import write
from lab import LAB, POINTS, write_rows
from pytest import approx

import faceland_bench as fb
from faceland_baselines.landmarks.coupled import shape_loss
from faceland_baselines.landmarks.crops import CropCache
from faceland_bench import metrics
from faceland_bench.imaging import crops, decoding
from faceland_bench.running import Faces

FACE = np.array([[220, 220], [320, 220], [270, 270], [230, 310], [310, 310]], float)
OFF_BY = np.array([[1, 0], [2, 0], [3, 0], [4, 0], [10, 0]])  # in percent of the eye distance


def row(name, points, **more):
    return {"id": name} | dict(zip(POINTS, np.ravel(points), strict=True)) | more


def with_point(number, value):
    points = FACE.astype(object)
    points[number] = value
    return points


def coco(*faces):
    annotations = [
        {"id": n, "image_id": 1, "keypoints": np.c_[points, flags].ravel().tolist()}
        for n, (points, flags) in enumerate(faces)
    ]
    return {"images": [{"id": 1, "file_name": "a.png"}], "annotations": annotations}


@pytest.mark.parametrize("mark", ["", "nan", -1, 0, -999])
def test_an_unlabelled_point_is_left_out_of_its_faces_mean(mark):
    truth = write_rows("truth.csv", [row("a", with_point(4, mark)), row("b", FACE)])
    result = fb.score({"a": FACE + OFF_BY, "b": FACE + OFF_BY}, truth=truth)
    assert result["nme"] == approx((2.5 + 4) / 2)
    assert (result.counts["expected"], result.counts["unlabelled_points"]) == (2, 1)
    assert "nme_visible" not in result.metrics


def test_a_real_point_in_the_corner_is_scored():
    cornered = FACE - FACE[0]
    truth = write_rows("truth.csv", [row("a", cornered), row("b", FACE)])
    result = fb.score({"a": cornered + OFF_BY, "b": FACE + OFF_BY}, truth=truth)
    assert result["nme"] == approx(4) and "unlabelled_points" not in result.counts


@pytest.mark.parametrize("form", ["csv", "coco"])
def test_hidden_points_count_in_all_but_nme_visible(form):
    flags = [2, 2, 0, 2, 1]
    if form == "csv":
        truth = write_rows("t.csv", [row("a", FACE, **{f"v{n}": v for n, v in enumerate(flags)})])
    else:
        truth = write("t.json", coco((FACE, flags)))
    result = fb.score({"a": FACE + OFF_BY}, truth=truth)
    assert (result["nme"], result["nme_visible"]) == approx((17 / 4, 7 / 3))


def test_a_face_without_a_normaliser_is_counted_and_reported():
    truth = write_rows("truth.csv", [row("a", with_point(0, "")), row("b", FACE)])
    with pytest.warns(fb.BenchWarning, match="1 faces lack the labels"):
        result = fb.score({"a": FACE + 50, "b": FACE + OFF_BY}, truth=truth)
    assert (result["nme"], result.counts["no_normaliser"]) == (approx(4), 1)
    both = fb.score({"a": FACE, "b": FACE}, truth=truth, normaliser="diagonal")
    assert both.counts["expected"] == 2


def test_a_mask_equals_dropping_the_points():
    random = np.random.default_rng(0)
    truth, predicted = random.normal(size=(2, 40, 9, 2))
    mask = (random.random((40, 9)) < 0.6) | (np.arange(9) == 0)
    gaps = np.linalg.norm(truth - predicted, axis=2)
    truth[~mask] = np.nan
    expected = [gap[kept].mean() / 2 for gap, kept in zip(gaps, mask, strict=True)]
    assert metrics.normalised_errors(truth, predicted, [2] * 40, mask) == approx(expected)


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1), (1, 2, 0)])
def test_faces_of_one_image_are_paired_by_position(order):
    faces = [FACE + (300 * number, 0) for number in range(3)]
    truth = write("t.json", coco(*((face, [2] * 5) for face in faces)))
    found = [faces[0] + (1, 0), faces[1] + (3, 0), FACE + (0, 900)]
    rows = [row(f"a#{n + 1}", found[k]) for n, k in enumerate(order)]
    result = fb.score(write_rows("p.csv", rows), truth=truth)
    assert (result["nme"], result.counts["missing"], result.counts["unpaired"]) == (approx(2), 1, 1)


def test_the_score_and_not_the_error_picks_among_rivals():
    truth = write("t.json", coco((FACE, [2] * 5)))
    rows = [row("x", FACE, image="a", score=0.2), row("y", FACE + (4, 0), image="a", score=0.9)]
    assert fb.score(write_rows("p.csv", rows), truth=truth)["nme"] == approx(4)
    with pytest.raises(fb.BenchError, match="no score tells which"):
        fb.score(write_rows("p.csv", [r | {"score": 1} for r in rows]), truth=truth)


def test_an_image_is_decoded_once_for_all_its_faces(monkeypatch):
    image = np.random.default_rng(0).integers(0, 60_000, (50, 90), np.uint16)
    decoding.write_image("a.png", image)
    boxes, read, decoded = (
        [[0, 0, 30, 30], [40, 5, 80, 45], [9, 9, 20, 20]],
        decoding.read_image,
        [],
    )
    monkeypatch.setattr(decoding, "read_image", lambda *given: decoded.append(1) or read(*given))
    from_file, _ = Faces.of(["a.png"], boxes, [0, 0, 0]).crops(16)
    assert len(decoded) == 1
    assert np.array_equal(from_file, Faces.of([image], boxes, [0, 0, 0]).crops(16)[0])


def test_loaded_items_are_the_entrants_crops(lab):
    train = fb.load(LAB, size=20).fold(1).train
    assert np.array_equal([item["image"][0] for item in train], train.faces.crops(20)[0])


def test_predict_takes_arrays(lab):
    fb.run("mean-shape", LAB, "runs", fold=1)
    model, path = "runs/lab/mean-shape/fold-1", "lab/s01/thermal_0.png"
    from_memory = fb.predict(model, {"a": decoding.read_image(path)}, assume_faces=True)
    assert np.array_equal(from_memory.values, fb.predict(model, path, assume_faces=True).values)


def test_a_large_cache_goes_to_disk_and_gives_the_same_batches(lab, monkeypatch):
    faces, reach = fb.load(LAB).fold(1).train.faces, 3
    chosen = torch.arange(4), torch.ones(4, 4), torch.tensor([True, False] * 2)
    in_memory = CropCache(faces, 32, np.full(len(faces), reach), None, "cpu").cut(*chosen)
    monkeypatch.setattr(crops, "MOST_IN_MEMORY", 1000)
    assert isinstance(faces.crops(32)[0], np.memmap)
    on_disk = CropCache(faces, 32, np.full(len(faces), reach), None, "cpu").cut(*chosen)
    assert torch.equal(in_memory.crops, on_disk.crops)


def test_no_loss_comes_from_an_unlabelled_point_even_when_mirrored(lab):
    faces = fb.load(LAB).fold(1).train.faces
    points = faces.points.copy()
    points[0, 3] = np.nan
    cache = CropCache(replace(faces, points=points), 32, faces.jitter, [1, 0, 2, 4, 3], "cpu")
    batch = cache.cut(torch.tensor([0, 0]), torch.zeros(2, 4), torch.tensor([False, True]))
    predicted = (batch.points + 1).requires_grad_()
    shape_loss(predicted, batch).backward()
    assert (predicted.grad[..., 0] != 0).tolist() == [[1, 1, 1, 0, 1], [1, 1, 1, 1, 0]]
    assert batch.mean(torch.tensor([[1.0, 2, 3, 99, 6], [1, 2, 3, 6, 99]])) == 3


@pytest.mark.parametrize("entrant", ["mean-shape", "dan", "faceland"])
def test_entrants_learn_from_partly_labelled_faces(lab, entrant):
    for number, face in enumerate(lab):
        face[f"x{number // 5 % 5}"] = face[f"y{number // 5 % 5}"] = ""  # no face has every point
    write_rows("lab/manifest.csv", lab)
    settings = {} if entrant == "mean-shape" else {"steps": 5}
    result = fb.run(entrant, LAB, "runs", preset="smoke", settings=settings)
    assert result.counts["missing"] == 0 and result["nme"] < 60
    assert result.counts["expected"] + result.counts["no_normaliser"] == 48
    fb.leaderboard("runs", "site", protocols=LAB, rescore=True)


@pytest.mark.parametrize("mark", [0, -1])
def test_a_placeholder_near_a_tight_crop_with_no_whole_face_to_go_by(mark):
    face = FACE - 205
    truth = {"a": np.vstack([face[:4], [mark, mark]])}
    assert fb.score({"a": face}, truth=truth)["nme"] == 0


def test_a_third_value_of_true_points_is_their_visibility():
    result = fb.score({"a": FACE + OFF_BY}, truth={"a": np.c_[FACE, [2, 2, 0, 2, 1]]})
    assert (result["nme"], result["nme_visible"]) == approx((17 / 4, 7 / 3))
    assert fb.score({"a": FACE + OFF_BY}, truth={"a": np.c_[FACE, [0] * 5]})["nme"] == approx(4)


def test_faces_without_a_normaliser_are_trained_on(lab):
    for face in lab[::2]:
        face["x0"] = face["y0"] = ""
    write_rows("lab/manifest.csv", lab)
    faces = fb.load(LAB).fold(1).trainval.faces
    assert len(faces) == 32 and faces.normalisers == approx(12, abs=2)


@pytest.mark.parametrize(
    ("boxes", "images"), [([[0, 0, 5, 5]], [1]), ([[0, 0, 5, 5]], [-1]), ([[5, 5, 0, 0]], [0])]
)
def test_faces_must_be_in_their_images(boxes, images):
    with pytest.raises(fb.BenchError):
        Faces.of([np.ones((9, 9))], boxes, images)
