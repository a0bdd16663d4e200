"""Detection under a protocol: importers, lists, a user's loop, entrants and alignment."""

import json
from pathlib import Path

import cv2
import numpy as np
import polars as pl
import pytest
from detection_cases import by_pycocotools, figures
from helpers import FACE, ROOT, write

import faceland_bench as fb
from faceland_bench import schemes, tasks
from faceland_bench.formats.reading import POINTS, read_submission
from faceland_bench.imaging import palettes
from faceland_bench.tasks.recognition.alignment_points import AlignmentPoints

pytestmark = pytest.mark.filterwarnings("ignore::faceland_bench.BenchWarning")


def picture(path, boxes, size=(160, 120), seed=0):
    image = np.random.default_rng(seed).integers(0, 60, size[::-1], dtype="u1")
    for left, top, right, bottom in boxes:
        image[top:bottom, left:right] = 220
    write(path, cv2.imencode(Path(path).suffix, image)[1].tobytes())


@pytest.fixture
def protocol():
    """Four people in three frames each, with none, one and two faces, labelled as for YOLO."""
    for person in range(4):
        for count in range(3):
            boxes = [(10 + 60 * n + person, 20, 40 + 60 * n, 60) for n in range(count)]
            picture(f"lab/p{person}_{count}.png", boxes, seed=3 * person + count)
            lines = [
                f"0 {(a + c) / 320} {(b + d) / 240} {(c - a) / 160} {(d - b) / 120}\n"
                for a, b, c, d in boxes
            ]
            write(f"lab/p{person}_{count}.txt", "".join(lines))
    return fb.import_dataset("folder", "lab", "own", pattern="{subject}_{frame}").protocol_path


def test_a_detector_of_ones_own_is_run_rescored_and_put_on_a_board(protocol, fbench):
    result = fb.run(f"{ROOT}/tests/own_entrants.py:Brightest", protocol, "runs")
    assert (result["ap"], result.counts["frames"], result.unranked) == (100, 12, None)
    assert "9 frames" in result.notes
    fbench("leaderboard", "runs", "-o", "site", "--rescore", "--protocol", protocol)
    assert "rescored" in Path("site/own-lab.html").read_text()
    submission = "runs/own-lab/Brightest/preds.json"
    fbench("score", submission, "-p", protocol, "--report", "report.html", "--images")
    assert "most missed and false" in Path("report.html").read_text()
    fbench("data", "show", "own", "-o", "sheet.png")


def test_exported_test_lists_do_not_tell_how_many_faces_a_frame_has(protocol):
    lists = fb.export(protocol, "lists")
    test, train = (pl.read_csv(lists / "fold-1" / f"{name}.csv") for name in ("test", "train"))
    assert test.columns == ["id", "path"] and [name[2:] for name in test["id"]] == [
        "_0",
        "_1",
        "_2",
    ]
    assert "#" not in (lists / "template.json").read_text()
    assert train["face_left"].is_null().to_list() == [True, False, False, False]
    checked = fb.check(lists / "template.json", protocol)
    assert (checked.images, checked.missing) == (12, 0)
    assert fb.score(lists / "template.json", protocol)["ap"] == 0


def test_a_loop_of_ones_own_gets_whole_frames_and_scores_lists(protocol):
    test = fb.load(protocol).fold(1).test
    assert [item["boxes"].shape for item in test] == [(0, 4), (1, 4), (2, 4)]
    assert test[0]["image"].shape == (1, 120, 160)
    found = [np.c_[item["boxes"], np.ones(len(item["boxes"]))] for item in test]
    assert test.score(found)["ap"] == 100


@pytest.mark.parametrize("size", [None, 80])
def test_boxes_follow_mirrored_and_resized_frames(protocol, size):
    train = fb.load(protocol, size=size, mirror=True, standardise=False).fold(1).trainval
    for item in [*train, *train]:
        for left, top, right, bottom in item["boxes"]:
            inside = item["image"][
                0, int(top) + 2 : int(bottom) - 1, int(left) + 2 : int(right) - 1
            ]
            assert inside.size and inside.min() > 200


def test_a_frame_that_shows_a_test_subject_is_not_trained_on(protocol):
    manifest = pl.read_csv("own/manifest.csv", infer_schema=False)
    shared = pl.when(pl.col("id") == "p0_2#2").then(pl.lit("p1")).otherwise("subject")
    manifest.with_columns(subject=shared).write_csv("own/manifest.csv")
    benchmark = tasks.open_benchmark(protocol)
    for fold in benchmark.folds:
        is_tested = "p0_2" in benchmark.test(fold).column("image")
        assert is_tested != ("p0_2" in benchmark.train(fold).column("image"))


def test_chips_is_imported_with_its_palettes_and_its_one_odd_file():
    ramp = np.tile(np.linspace(0, 255, 160).astype("u1"), (120, 1))
    iron = np.asarray(palettes.colours("iron"), "u1")
    for name, image in {
        "1_1": ramp,
        "3_1": iron[ramp.astype(int) * len(iron) // 256][..., ::-1],
        "group1_16": ramp,
    }.items():
        write(f"chips/images/{name}.jpeg", cv2.imencode(".jpg", image)[1].tobytes())
        write(f"chips/annotations_yolo_format/{name}.txt", "0 0.5 0.5 0.1 0.2\n")
    write("chips/annotations_yolo_format/group1_16.txt", "00.25 0.5 0.1 0.2\n00.75 0.5 0.1 0.2")
    manifest = fb.import_dataset("chips", "chips", "imported").manifest
    assert manifest.table.select("id", "palette", "split").rows() == [
        ("1_1", "grey", "val"),
        ("3_1", "iron", "test"),
        ("group1_16#1", "grey", "test"),
        ("group1_16#2", "grey", "test"),
    ]
    assert manifest.face_boxes[2].tolist() == [32, 48, 48, 72]
    result = fb.score({"3_1.jpeg": [[72, 48, 88, 72, 1]]}, "chips", data="imported")
    assert result.partial and result.groups["palette"]["iron"]["ap"] == 100


def test_tfw_is_scored_on_the_nose_tip_and_goes_into_its_published_table():
    face, header = FACE + 100, "image,xs,ys,xe,ye" + "".join(f",p{i}x,p{i}y" for i in range(5))
    row = "60,60,140,160," + ",".join(map(str, face.ravel()))
    for number, split in enumerate(("train", "val", "test"), 1):
        write(f"TFW/{split}/indoor.csv", f"{header}\n{number}_1_1_4_450_1.png,{row}\n")
        write(f"TFW/{split}/outdoor.csv", f"{header}\n3312.png,{row}\n3313.png,{row}\n")
    picture("TFW/test/outdoor_gray/3312.png", [])
    manifest = fb.import_dataset("tfw", "TFW", "imported").manifest
    assert manifest.subjects[:3].to_list() == ["3", "test-outdoor-33", "test-outdoor-33"]
    assert manifest.column("path")[1] == "test/outdoor_gray/3312.png"
    points = np.zeros((68, 2))
    points[36:42], points[42:48], points[[30, 48, 54]] = face[0], face[1], face[2:]
    found = {"test/outdoor/3312.png": [[60, 60, 140, 160, 0.9, *points.ravel()]]}
    result = fb.score(found, "tfw", data="imported", name="mine")
    assert result["nme"] == pytest.approx(0) and result.counts["missing"] == 2
    row = fb.table([result], "kuzdeuov2022:readme").rows[-1]
    assert [cell.text for cell in row] == ["mine†", "0.00", "50.50"]
    with pytest.raises(fb.BenchError, match="no nose_base"):
        schemes.named("5-tip").convert(face[None], schemes.FIVE)


def test_a_detectors_surest_face_aligns_an_image_and_no_face_is_a_failure():
    write(
        "m/manifest.csv",
        "id,subject,modality\n"
        + "".join(
            f"{n},{n[0]},{m}\n"
            for n, m in (("a1", "visible"), ("a2", "thermal"), ("b1", "visible"), ("b2", "thermal"))
        ),
    )
    own = write(
        "m/p.toml",
        'task = "recognition"\n[test]\nmanifest = "manifest.csv"\n[gallery]\n'
        'where = { modality = "visible" }\n[probes]\nwhere = { modality = "thermal" }',
    )
    rows = [("a1", 0.6, 300), ("a1", 0.9, 100), ("a2", 0.9, 110), ("b1", 0.9, 120)]
    header = "id,image,score" + "".join(f",x{i},y{i}" for i in range(5))
    lines = [
        f"{image}#{n},{image},{score}," + ",".join(map(str, (FACE + at).ravel()))
        for n, (image, score, at) in enumerate(rows)
    ]
    found = read_submission(write("faces.csv", "\n".join([header, *lines])), POINTS)
    with pytest.warns(fb.BenchWarning, match="no face in 1 images"):
        points = AlignmentPoints("five", found).of(tasks.open_benchmark(own).test(1), 1, True)
    np.testing.assert_array_equal(points[:, 2, 0], [100, 110, 120, np.nan])


@pytest.mark.parametrize("peer", ["tfw", "yunet"])
def test_real_detections_give_what_pycocotools_gives(real, peer):
    """Chips' labels are not at hand, so the other peer's best box of each frame stands in."""
    other = pl.read_csv(real / "peers" / f"{'yunet' if peer == 'tfw' else 'tfw'}.chips.csv")
    found = pl.read_csv(path := real / "peers" / f"{peer}.chips.csv")
    numbers = {name: n for n, name in enumerate(sorted({*other["image"], *found["image"]}), 1)}

    def as_coco(rows):
        return [
            {
                "image_id": numbers[name],
                "category_id": 1,
                "score": score,
                "bbox": [a, b, round(c - a, 2), round(d - b, 2)],
            }
            for name, score, a, b, c, d in rows.iter_rows()
        ]

    best = as_coco(
        other.sort("score", descending=True).unique("image", keep="first", maintain_order=True)
    )
    truth = {
        "images": [{"id": n, "file_name": name} for name, n in numbers.items()],
        "categories": [{"id": 1, "name": "face"}],
        "annotations": [
            row | {"id": n, "iscrowd": 0, "area": np.prod(row["bbox"][2:])}
            for n, row in enumerate(best, 1)
        ],
    }
    result = fb.score(path, truth=write("truth.json", json.dumps(truth)))
    assert figures(result) == pytest.approx(by_pycocotools(truth, as_coco(found)), abs=1e-9)


def test_detections_for_other_folds_are_refused(protocol):
    lists = fb.export(protocol, "lists")
    parts = json.loads((lists / "template.json").read_text())["folds"]
    everything = {name: [] for part in parts.values() for name in part}
    assert fb.score(everything, protocol)["ap"] == 0
    rows = [f"1,{'test' if person else 'train'},p{person}" for person in range(4)]
    splits = write("splits.csv", "\n".join(["fold,role,subject", *rows]))
    for found in ({"folds": {"1": {"p0_1": [], "p1_1": [], "p2_1": []}}}, {"p0_1": [], "p1_1": []}):
        with pytest.raises(fb.BenchError, match="made for other folds"):
            fb.score(found, protocol, splits=splits)
