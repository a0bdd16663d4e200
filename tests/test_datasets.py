import pickle
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
from helpers import csv_text, faces, ljson, pts_text, write
from PIL import Image
from pytest import approx

import faceland_bench as fb
from faceland_bench import BenchError, BenchWarning
from faceland_bench.datasets.ids import IdIndex
from faceland_bench.datasets.manifest import read_manifest
from faceland_bench.imaging import decoding, geometry
from faceland_bench.imaging.alignment import alignment_maps
from faceland_bench.imaging.crops import standardised, warp
from faceland_bench.tasks import open_benchmark

pytestmark = pytest.mark.filterwarnings("ignore:Expected:faceland_bench.BenchWarning")
RAMP = np.arange(48).reshape(6, 8)


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        *[(f"a.{kind}", RAMP.astype(np.uint8)) for kind in ("png", "tif", "bmp", "npy")],
        *[(f"a.{kind}", (RAMP + 51_000).astype(np.uint16)) for kind in ("png", "tiff", "npy")],
        ("a.tiff", (RAMP / 7 + 36).astype(np.float32)),
        ("é.jpg", np.full((6, 8), 77, np.uint8)),
    ],
)
def test_images_keep_their_depth(name, pixels):
    np.save(name, pixels) if name.endswith("npy") else Image.fromarray(pixels).save(name)
    read = decoding.read_image(name)
    assert read.dtype == pixels.dtype and np.array_equal(read, pixels)


@pytest.mark.parametrize("size", [16, 64, 200])
def test_crops_and_their_maps_agree(size):
    y, x = np.mgrid[:300, :400].astype(np.float32)
    to_image = geometry.box_maps(np.array([100.3, 80.6, 260.1, 200.2]), size)
    inside = np.array([[size // 2, size // 4], [3, size - 4]])
    for maps in (to_image, geometry.mirrored(to_image, size)):
        seen = [[warp(axis, maps, size)[row, column] for axis in (x, y)] for column, row in inside]
        assert np.array(seen) == approx(geometry.transform(maps, inside), abs=0.2)
    assert not standardised(warp(x * 0 + 51_234, to_image, size)).any()


@pytest.mark.parametrize(
    ("template", "size", "row"), [("lightcnn-144", 144, 48), ("lightcnn-128", 128, 40)]
)
def test_lightcnn_alignment(template, size, row):
    shapes = faces(4) @ np.array([[0.8, 0.6], [-0.6, 0.8]])
    aligned = geometry.transform(geometry.inverse(alignment_maps(shapes, template)), shapes)
    assert aligned[:, :2, 1] == approx(row) and aligned[:, 3:, 1].mean(axis=1) == approx(row + 48)
    assert aligned[:, :2, 0].mean(axis=1) == approx((size - 1) / 2)


def test_arcface_alignment_recovers_its_template():
    template = np.array(
        [[38.2946, 51.6963], [73.5318, 51.5014], [56, 80], [41.5493, 92.3655], [70.7299, 92.2041]]
    )
    true_map = np.array([[1.2, -0.5, 30], [0.5, 1.2, 9]])
    shape = geometry.transform(true_map, template)[None]
    assert alignment_maps(shape, "arcface")[0] == approx(true_map)
    assert alignment_maps(shape[:, :2], "arcface")[0] == approx(true_map)


def test_load_gives_disjoint_sets_that_map_back(demo):
    fold = fb.load("demo-landmarks", mirror=True, size=64).fold(2)
    subjects = [set(part.subjects) for part in (fold.train, fold.val, fold.test)]
    assert [len(s) for s in subjects] == [32, 8, 20] and len(set.union(*subjects)) == 60
    assert set(fold.auxiliary.subjects) == subjects[0]
    truth, items = demo.train(2, ("train",)).points[0], [fold.train[0] for _ in range(30)]
    assert {item["mirrored"] for item in items} == {True, False}
    for item in items:
        back = geometry.transform(item["to_image"], item["points"])
        assert back == approx(truth[[1, 0, 2, 4, 3]] if item["mirrored"] else truth, abs=1e-4)
        assert item["points"][0, 0] < item["points"][1, 0] and item["image"].shape == (1, 64, 64)


def test_load_drops_into_a_data_loader():
    fold = fb.load("demo-landmarks").fold(1)
    points = torch.cat(
        [b["points"] for b in torch.utils.data.DataLoader(fold.val, 16, num_workers=1)]
    )
    result = fold.val.score(fold.val.to_image(points.requires_grad_()))
    assert result["nme"] < 1e-4 and result.metrics["nme"].ci is None and "+val" in result.protocol
    val = fb.load("demo-recognition").fold(1).val
    assert val.score(torch.eye(6, dtype=torch.bfloat16)[val.labels])["rank1"] == 100


def _own_tree(subjects=6):
    shapes = faces(subjects * 4) / 4
    for (s, kind, n), points in zip(
        product(range(subjects), ("IR", "VIS"), (1, 2)), shapes, strict=True
    ):
        stem = f"lab/p{s:02}/{kind}_{n}"
        decoding.write_image(
            f"{stem}.png",
            np.random.default_rng(int(points.sum())).integers(0, 9999, (130, 130), np.uint16),
        )
        write(f"{stem}.pts", pts_text(points))
    return shapes


def test_own_folder_to_manifest_and_protocol(fbench):
    shapes = _own_tree()
    fbench("data", "import", "folder", "lab", "-o", "out", fails="p00/IR_1")
    command = (
        "data",
        "import",
        "folder",
        "lab",
        "-o",
        "out",
        "--map",
        "modality:IR=thermal",
        "--pattern",
    )
    assert "24 of 24 files match" in fbench(*command, "{subject}/{modality}_{frame}.png").stdout
    manifest = read_manifest("out")
    assert manifest.points == approx(shapes) and set(manifest.column("modality")) == {
        "thermal",
        "visible",
    }
    assert fb.score((manifest.ids, shapes), "out/protocol.toml").counts["expected"] == 12
    assert "No faults" in fbench("data", "check", "out").stdout
    fbench("data", "show", "out", "-o", "sheet.png")
    assert decoding.read_image("sheet.png", colour=True).shape == (4 * 196, 6 * 180, 3)

    before = Path("out/manifest.csv").read_bytes()
    write("lab/p03/IR_2.pts", "version: 1\nn_points: 5\n{\n1 2\n")
    fbench(*command, "{subject}/{modality}_{frame}", fails="IR_2.pts")
    assert Path("out/manifest.csv").read_bytes() == before

    write("lab/p00/IR_1.png", b"broken")
    write("lab/p01/IR_1.png", Path("lab/p02/IR_1.png").read_bytes())
    decoding.write_image("lab/p04/IR_1.png", np.zeros((9, 9), np.uint8))
    message = fbench("data", "check", "out", fails="1 images are unreadable").stderr
    assert "outside the frame (first: p04/IR_1)" in message and "p01/IR_1 = p02/IR_1" in message


def test_arl_gives_two_labs_the_same_ids():
    frames = list(product((1, 7), (1, 2, 3), "BE", range(4)))
    shapes = faces(len(frames))
    for (s, r, kind, n), points in zip(frames, shapes, strict=True):
        write(f"one/A{s:02}/A{s:02}_R{r}_{kind}_{n:04}.png", b"")
        write(f"one/marks/A{s:02}_R{r}_{kind}_{n:04}.pts", pts_text(points))
    names = [
        f"{s}\\{2.5 * r}m\\{'talk' if kind == 'E' else 'baseline'}\\{n + 1}.tif"
        for s, r, kind, n in frames
    ]
    write("two/labels.csv", csv_text(names, shapes[:, [1, 0, 2, 4, 3]]))
    with pytest.warns(BenchWarning, match="Expected 69,120 thermal frames in Volume 1, found 48"):
        one = fb.import_dataset(
            "arl", "one", "a", pattern="{subject}_{range}_{sequence}_{frame}"
        ).manifest
    other = {"pattern": "{subject}/{range}m/{sequence}/{frame}", "annotations": "two/labels.csv"}
    with pytest.raises(BenchError, match="--point-order 1,0,2,4,3"):
        fb.import_dataset("arl", "two", "b", **other)
    with pytest.raises(BenchError, match="--map sequence:talk="):
        fb.import_dataset("arl", "two", "b", point_order="1,0,2,4,3", **other)
    two = fb.import_dataset(
        "arl", "two", "b", point_order="1,0,2,4,3", map=["sequence:talk=E"], **other
    ).manifest
    assert one.ids.equals(two.ids) and one.points == approx(two.points)
    assert one.ids[0] == "v1-01_thermal_2.5m_expression_0001"
    with pytest.warns(BenchWarning, match="partial"):
        assert fb.score((names, shapes), "arl-p1", data="b")["nme"] == 0


def test_arl_recognises_the_registered_release():
    write("arl/Registered/Polarimetric/A01_R1_B_S0_f01.png", b"")
    with pytest.raises(BenchError, match="registered recognition release"):
        fb.import_dataset("arl", "arl", "out")


def test_rwth_uses_letters_only_when_the_counts_agree():
    shape = np.random.default_rng(0).uniform(0, 99, (68, 2)).round()
    for sequence, count in {"02": 546, "06": 377, "07": 1782, "03": 185, "04": 45}.items():
        for n in range(count):
            name = f"irface_sub{n % 90:03}_seq{sequence}_frm{n:05}.jpg_lfb"
            write(f"rwth/FaceDB_Snapshot_complete/{name}.ljson", ljson(shape))
    manifest = fb.import_dataset("rwth", "rwth", "out").manifest
    result = fb.score(
        (manifest.ids.str.replace(".jpg_lfb", ".pts"), manifest.points), "rwth", data="out"
    )
    assert {k: v["count"] for k, v in result.groups["sequence"].items()} == {
        "A": 546,
        "B": 377,
        "C": 1782,
        "D": 230,
    }
    Path(f"rwth/FaceDB_Snapshot_complete/{name}.ljson").unlink()
    assert "seq02" in fb.import_dataset("rwth", "rwth", "other").manifest.column("sequence")


def test_iiitd_pairs_its_three_parts():
    pairs = {
        "FG-NET": ("001A02", "s001a02"),
        "LFW": ("Sam_0001", "sam_0001"),
        "IIIT-D student and staff": ("p7", "s7"),
    }
    for (part, (photo, sketch)), kind in product(pairs.items(), ("Viewed sketch", "Semi-forensic")):
        write(f"iiitd/{kind} database/{part}/photo/{photo}.JPG", b"")
        write(f"iiitd/{kind} database/{part}/sketch/{sketch}.jpg", b"")
    manifest = fb.import_dataset("iiitd", "iiitd", "out").manifest
    assert manifest.subjects.value_counts()["count"].to_list() == [2, 2, 2]


def test_sftl54_in_its_drive_layout():
    shape = np.arange(108.0).reshape(54, 2)
    shapes = [
        {"label": "chin", "points": shape[:17].tolist()},
        {"label": "face", "points": [[0, 0], [9, 9]]},
    ]
    shapes.append({"label": "rest", "points": shape[17:].tolist()})
    for kind in ("gray", "iron"):
        write(f"sf/dataset/{kind}/train/json/5_1_2_1_77_30_1.json", {"shapes": shapes})
        write(f"sf/dataset/{kind}/train/images/5_1_2_1_77_30_1.png", b"")
    write("sf/dataset/rgb/train/images/5_1_2_1_78_31_3.png", b"")
    manifest = fb.import_dataset("sftl54", "sf", "out").manifest
    assert manifest.column("modality").to_list() == ["thermal", "visible"]
    assert "gray" in manifest.column("path")[0] and (manifest.points == shape).all()


def test_lists(fbench):
    for fold, (tested, trained) in enumerate(("ab", "cd")[::step] for step in (1, -1)):
        write(
            f"l/g{fold + 1}.txt",
            "Gallery\r\n" + "".join(f"VIS\\{s} x\\1.jpg {s}\r\n" for s in tested),
        )
        write(
            f"l/p{fold + 1}.txt",
            "".join(f"NIR/{s} x/{n}.jpg\t{s}\n\n" for s in tested for n in (1, 2)),
        )
        write(
            f"l/t{fold + 1}.txt",
            "".join(f"{m}/{s} x/1.jpg {s}\n" for s in trained for m in ("VIS", "NIR")),
        )
    command = (
        "data",
        "import",
        "lists",
        "l",
        "-o",
        "out",
        "--gallery",
        "g{fold}.txt",
        "--probes",
        "p{fold}.txt",
    )
    fbench(*command, "--train", "t{fold}.txt")
    benchmark = open_benchmark("out/protocol.toml")
    assert benchmark.test(2).in_gallery.tolist() == [False] * 4 + [True] * 2
    assert benchmark.train(2).in_gallery.tolist() == [False, False, True, True]
    fbench(*command, "--train", "t1.txt", fails="both the training and the test lists of fold 2")
    write("l/bare_g.txt", "2/1.bmp\n3/1.bmp\n")
    write("l/bare_p.txt", "2/2.bmp\n3/4.bmp\n")
    bare = (
        "data",
        "import",
        "lists",
        "l",
        "-o",
        "bare",
        "--gallery",
        "bare_g.txt",
        "--probes",
        "bare_p.txt",
    )
    fbench(*bare, fails="--pattern")
    assert "4 images of 2 subjects" in fbench(*bare, "--pattern", "{subject}/*").stdout


def test_a_fold_survives_pickling_for_spawned_workers():
    train = fb.load("demo-landmarks").fold(np.int64(1)).train
    assert pickle.loads(pickle.dumps(train))[3]["id"] == train.ids[3]


def test_ids_are_found_in_a_table_of_any_order():
    index = IdIndex(pl.DataFrame({"id": ["b", "A", "c", "a"]}))
    assert index.rows(pl.Series(["a", "c", "A", "z"])).tolist() == [3, 2, 1, -1]


def test_decoding_in_threads_leaves_warnings_on(demo, monkeypatch):
    opened = Image.open
    monkeypatch.setattr(Image, "open", lambda file: time.sleep(0.001) or opened(file))
    paths, before = demo.manifest.paths(np.arange(8)), list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(decoding.read_image, paths))
    assert warnings.filters == before


def test_sftl54_takes_its_images_and_not_the_masks_beside_them():
    stem = "111_1_2_1_120_100_1"
    shapes = [{"label": "points", "points": np.arange(1, 109).reshape(54, 2).tolist()}]
    write(f"set/gray/test/json/{stem}.json", {"shapes": shapes})
    for folder in ("images", "masks"):
        write(f"set/gray/test/{folder}/{stem}.png", "")
    with pytest.warns(fb.BenchWarning):
        manifest = fb.import_dataset("sftl54", "set", "out").manifest
    assert manifest.column("path").to_list() == [f"gray/test/images/{stem}.png"]


def test_casias_eye_lists_are_read():
    write("set/protocols/vis_gallery_1.txt", "s1\\VIS\\00001\\001.jpg\r\n")
    write("set/protocols/nir_probe_1.txt", "s1\\NIR\\00001\\001.bmp\r\n")
    write("set/s1/s1_vis_eyes.txt", "VIS\\00001\\001.jpg 10 20 30 21\n")
    write("set/s1/s1_nir_eyes.txt", "s1/NIR/00001/001.bmp 50 41 20 40\n")
    points = fb.import_dataset("casia-nir-vis", "set", "out").manifest.points
    assert points.tolist() == [[[20, 40], [50, 41]], [[10, 20], [30, 21]]]
