"""One suite over every bundled entrant."""

from pathlib import Path

import numpy as np
import onnxruntime
import polars as pl
import pytest
import torch
from helpers import write
from pytest import approx

import faceland_bench as fb
from faceland_bench.datasets.manifest import Manifest
from faceland_bench.entrants import models
from faceland_bench.formats.reading import POINTS, read_submission
from faceland_bench.imaging import decoding, geometry
from faceland_bench.tasks import open_benchmark
from faceland_bench.tasks.landmarks.model_io import LandmarkIO

pytestmark = pytest.mark.filterwarnings("ignore::faceland_bench.BenchWarning")
NETWORKS = ["dan", "siamese", "llr", "lkr", "rpt", "faceland"]


@pytest.fixture(scope="module")
def trained(tmp_path_factory, home):
    """Runs are shared between tests, since a finished one is not repeated."""
    folder = tmp_path_factory.mktemp("runs")

    def run(name, protocol="demo-landmarks"):
        return fb.run(name, protocol, folder, preset="smoke", fold=1), folder / protocol / name

    return run


@pytest.mark.parametrize("name", ["aam", "aam-patch", *NETWORKS])
def test_landmark_entrants_learn_and_reload(name, trained, demo):
    (result, folder), floor = trained(name), trained("mean-shape")[0]
    assert result["median"] < 0.8 * floor["median"] and not hasattr(np, "Inf")
    test = demo.test(1)
    table = pl.DataFrame(
        {"id": test.ids, "path": [file.path for file in demo.manifest.paths(test.rows)]}
    )
    fb.predict(
        folder / "fold-1",
        Manifest.of(table[:12], boxes=test.boxes[:12]).write("some"),
        "again.json",
    )
    first, again = (read_submission(p, POINTS).parts for p in (folder / "preds.json", "again.json"))
    assert again[None].values == approx(
        first[1].values[:12],
        abs=0.3 if torch.cuda.is_available() or torch.cpu._is_avx512_bf16_supported() else 0.01,
    )


@pytest.mark.parametrize("name", ["pixels", "hog", "faceland-id", "softmax", "ranking"])
def test_recognition_entrants_reload(name, trained, demo):
    result, folder = trained(name, "demo-recognition")
    assert result["rank1"] > 12  # chance is 3.3
    fb.predict(folder / "fold-1", demo.manifest.folder, "again.npz")
    assert fb.score("again.npz", "demo-recognition", fold=1)["eer"] == approx(
        result["eer"], abs=0.6
    )


def test_any_number_of_points(demo):
    points = np.concatenate([demo.manifest.points, demo.manifest.points[:, :2] + (0, -6)], axis=1)
    Manifest.of(demo.manifest.table, points, folder=demo.manifest.folder).write("seven")
    own = write("seven.toml", 'extends="demo-landmarks"\nscheme="7"\nnormaliser="diagonal"')
    for name in ("mean-shape", "aam-patch", "lkr", "faceland"):
        settings = {"steps": 3} if name in NETWORKS else {"iterations": 1} if "aam" in name else {}
        assert (
            len(
                fb.run(
                    name, own, "runs", data="seven", preset="smoke", fold=1, settings=settings
                ).points
            )
            == 7
        )


@pytest.mark.parametrize(
    ("name", "protocol"),
    [("rpt", "demo-landmarks"), ("faceland", "demo-landmarks"), ("cdl", "demo-recognition")],
)
def test_bfloat16_keeps_coordinates_and_losses_in_float32(name, protocol):
    low, full = (
        fb.run(
            name,
            protocol,
            "runs",
            preset="smoke",
            fold=1,
            name=p,
            settings={"steps": 2, "rate": 1e-6, "precision": p},
        )
        for p in ("bfloat16", "float32")
    )
    key = "nme" if name != "cdl" else "eer"
    assert low[key] == approx(full[key], rel=0.05)


@pytest.mark.parametrize("name", ["lkr", "faceland"])
def test_onnx_export_takes_raw_16_bit_crops(name, trained, demo, fbench):
    folder = trained(name)[1] / "fold-1"
    fbench("model", "export", folder, "-o", "model.onnx")
    entrant, _ = models.load(folder, "cpu")
    faces = LandmarkIO().unlabelled_faces(demo.test(1), 1).take(np.arange(5))
    crops, maps = (faces.squared() if name == "faceland" else faces).crops(
        entrant.settings.size, prepare=lambda crop, image: crop
    )
    output = onnxruntime.InferenceSession("model.onnx").run(None, {"crops": crops[:, None]})[0]
    assert (
        crops.min() > 50_000
        and str(Path(fb.__file__).parent.parent).encode() not in Path("model.onnx").read_bytes()
    )
    assert geometry.transform(maps, output[..., :2]) == approx(
        entrant.predict(faces)[..., :2], abs=0.3
    )


def test_int8_export(trained, demo, fbench):
    fbench(
        "model",
        "export",
        trained("dan")[1] / "fold-1",
        "-o",
        "small.onnx",
        "--int8",
        demo.manifest.folder,
    )
    content = Path("small.onnx").read_bytes()
    assert b"QuantizeLinear" in content and b"faceland_bench.seen" in content
    fbench(
        "model",
        "export",
        trained("mean-shape")[1] / "fold-1",
        "-o",
        "no.onnx",
        fails="not a network",
    )


def test_an_exported_embedder_runs_as_the_onnx_entrant(trained):
    result, folder = trained("softmax", "demo-recognition")
    fb.export_model(folder / "fold-1", "mine.onnx")
    outside = fb.run(
        "onnx",
        "demo-recognition",
        "runs",
        fold=1,
        settings={"model": str(Path("mine.onnx").absolute())},
    )
    assert outside["eer"] == approx(result["eer"], abs=1) and outside.track == "outside data"
    assert outside.provenance.run["settings"]["model"] == "mine.onnx"


def test_a_detectors_boxes_and_overlays(trained, demo, fbench):
    test = demo.test(1)
    frames = [decoding.read_image(path) for path in demo.manifest.paths(test.rows[:2])]
    decoding.write_image("frames/two.png", np.hstack(frames))
    truth = test.points[:2] + np.array([[[0, 0]], [[160, 0]]])
    centres, sizes = truth.mean(axis=1), 2.2 * test.normalisers[:2, None]
    rows = np.hstack([centres - sizes * (0.45, 0.6), centres + sizes * (0.55, 0.5)])
    write(
        "boxes.csv",
        "id,box_left,box_top,box_right,box_bottom\n"
        + "".join(f"two.png,{','.join(map(str, r))}\n" for r in rows),
    )
    given = ("frames", "--boxes", "boxes.csv", "--overlay", "drawn", "-o")
    fbench("predict", trained("dan")[1] / "fold-1", *given, "out.csv")
    fbench("predict", trained("faceland")[1] / "fold-1", *given, "errors.csv")
    found = read_submission("out.csv", POINTS).parts[None]
    assert found.ids.to_list() == ["two#1", "two#2"] and np.abs(found.values - truth).mean() < 3
    assert "error4" in Path("errors.csv").read_text() and Path("drawn/two.overlay.png").exists()


def test_landmark_error_costs_recognition(demo):
    noisy = demo.manifest.points + np.random.default_rng(0).normal(0, 3, demo.manifest.points.shape)
    given = dict(zip(demo.manifest.ids, noisy.tolist(), strict=True))
    test = open_benchmark("demo-recognition").test(1)
    given[test.ids.filter(~test.in_gallery)[0]] = None
    true = fb.run("hog", "demo-recognition", "a", fold=1)
    rough = fb.run("hog", "demo-recognition", "b", fold=1, landmarks=write("preds.json", given))
    assert rough["rank1"] < true["rank1"] - 10 and rough.counts["missing"] == 1
    assert true.provenance.run["alignment"] == "five points from the manifest"
    assert "submission" in rough.provenance.run["alignment"]
