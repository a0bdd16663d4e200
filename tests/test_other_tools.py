"""Other tools' and datasets' files give one figure, or a message that says what to add."""

import gzip
import zipfile
from pathlib import Path

import numpy as np
import pytest
from face_files import IMAGE_SIZE, NAMES, WRITERS
from helpers import csv_text, faces, write
from lab import read_rows
from pytest import approx
from scipy.io import savemat

import faceland_bench as fb
from faceland_bench import BenchError
from faceland_bench.imaging import decoding

IDS = [f"s{number // 2}_{number % 2}.png" for number in range(12)]
TRUTH = faces(12)
FOUND = (TRUTH + np.random.default_rng(1).normal(0, 1, TRUTH.shape)).round(3)


def nme(truth, found, eyes=(0, 1)):
    span = np.linalg.norm(truth[:, eyes[0]] - truth[:, eyes[1]], axis=1)
    return 100 * np.mean(np.linalg.norm(found - truth, axis=2).mean(axis=1) / span)


def lines(rows, separator=" "):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def scored(found=(IDS, FOUND), truth=(IDS, TRUTH), **options):
    return fb.score(found, truth=truth, intervals=False, **options)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("form", WRITERS)
def test_the_same_faces_in_every_form(form, seed):
    random = np.random.default_rng(seed)
    count = int(random.integers(4, 12))
    truth, ids = faces(count, seed), [f"p{n}_{random.integers(99)}.png" for n in range(count)]
    found = truth + random.normal(0, 2, truth.shape)
    order, right = random.permutation(count), approx(nme(truth, found), abs=1e-9)
    for side, points in (("found", found), ("truth", truth)):
        Path(side).mkdir()
        path = WRITERS[form](Path(side), [ids[n] for n in order], points[order])
        given = {"found": (ids, found), "truth": (ids, truth)} | {side: path}
        assert scored(**given, image_size=IMAGE_SIZE)["nme"] == right


@pytest.mark.parametrize(
    "name", ["x_{n}", "part_{n}_x", "original_{n}_x", "landmark_x{n}", "p{m}x", "X{m}", "{n}_x"]
)
def test_numbered_columns_in_any_order(name):
    xs = [name.format(n=n, m=n + 1) for n in range(5)]
    header = xs + [x.replace("x", "y").replace("X", "Y") for x in xs]
    text = csv_text(
        IDS, FOUND.swapaxes(1, 2).reshape(12, -1)[:, ::-1], header[::-1], bbox_x=IDS, bbox_y=IDS
    )
    assert scored(write("a.csv", text))["nme"] == approx(nme(TRUTH, FOUND))


def test_openface_gives_pixels_and_its_failures():
    header = ["face", "confidence", "success", *(f"{a}_{n}" for a in "xyXYZ" for n in range(5))]
    for number, (name, face) in enumerate(zip(IDS, FOUND, strict=True)):
        row = [0, 0.9, int(number > 0), *face.T.ravel(), *[600] * 15]
        write(f"out/{name[:-4]}.csv", lines([header, row], ", "))
    result = scored("out")
    assert (result["nme"], result.counts["missing"]) == (approx(nme(TRUTH[1:], FOUND[1:])), 1)


def test_mmposes_demo_files():
    for name, face in zip(IDS, FOUND, strict=True):
        write(f"out/results_{name[:-4]}.json", {"instance_info": [{"keypoints": face.tolist()}]})
    assert scored("out")["nme"] == approx(nme(TRUTH, FOUND))


@pytest.mark.parametrize(
    ("row", "columns"),
    [
        (lambda name, face: [name, *face.T.ravel(), 1, 2, 2, 3], "id,x*5,y*5,_*4"),
        (lambda name, face: [name, 1, 9, 1, 9, *face.ravel()], "id,_*4,xy*5"),
        (lambda name, face: [*np.c_[face, [7] * 5].ravel(), name], "xyz*5,id"),
    ],
    ids=["MTFL", "MTCNN", "the name last"],
)
def test_a_list_without_a_header_is_described_and_not_guessed(row, columns):
    write("a.txt", lines(map(row, IDS, TRUTH, strict=True)))
    with pytest.raises(BenchError, match="--truth-columns"):
        scored(truth="a.txt")
    assert scored(truth="a.txt", truth_columns=columns)["nme"] == approx(nme(TRUTH, FOUND))
    assert scored("a.txt", columns=columns)["nme"] == 0


def test_a_box_and_68_points_are_not_70_points():
    with pytest.raises(BenchError, match="140 numbers"):
        scored(write("a.txt", lines([name, *range(140)] for name in IDS)))


def test_wflws_attributes_become_groups():
    truth = np.random.default_rng(0).uniform(10, 99, (12, 98, 2))
    rows = (
        [*f.ravel(), 1, 1, 9, 9, n % 2, 0, 0, 0, 0, 0, f"0--A/{IDS[n]}"]
        for n, f in enumerate(truth)
    )
    result = scored((IDS, truth + (3, 4)), write("a.txt", lines(rows)), normaliser="corners")
    assert result["nme"] == approx(nme(truth, truth + (3, 4), (60, 72)))
    assert list(result.groups) == ["pose"]


def test_wholebodys_face_is_scored_and_not_its_body():
    def person(number, face):
        kept = {"face_kpts": np.c_[face, [1] * 5].ravel().tolist(), "keypoints": [9, 9, 2] * 17}
        return {"image_id": number} | kept

    images = [{"id": number, "file_name": name} for number, name in enumerate(IDS)]
    write(
        "t.json",
        {"images": images, "annotations": list(map(person, range(12), TRUTH, strict=True))},
    )
    write("p.json", list(map(person, range(12), FOUND, strict=True)))
    assert scored("p.json", "t.json")["nme"] == approx(nme(TRUTH, FOUND))


def test_aflw2000_takes_its_68_points_from_one():
    truth = np.random.default_rng(0).uniform(10, 99, (12, 68, 2))
    Path("t").mkdir()
    for name, face in zip(IDS, truth, strict=True):
        savemat(
            f"t/{name[:-4]}.mat", {"pt2d": np.ones((2, 21)), "pt3d_68": np.c_[face + 1, [9] * 68].T}
        )
    assert scored((IDS, truth), "t")["nme"] == approx(0)


def test_dlibs_five_points_are_not_taken_for_ours():
    truth = np.array([[33, 0], [15, 0], [-33, 0], [-15, 0], [0, 30]]) + TRUTH[:, :1]
    with pytest.raises(BenchError, match="--scheme 5-dlib"):
        scored((IDS, truth + (3, 4)), (IDS, truth))
    assert scored((IDS, truth + (3, 4)), (IDS, truth), scheme="5-dlib")["nme"] == approx(500 / 48)


def test_five_points_in_another_order_are_refused():
    with pytest.raises(BenchError, match="--point-order 1,2,0,3,4"):
        scored((IDS, FOUND[:, [2, 0, 1, 3, 4]]), (IDS, TRUTH[:, [2, 0, 1, 3, 4]]))


def test_other_names_are_matched_by_name():
    def named(path, points, order):
        header = [f"{'abcdef'[n]}row_{axis}" for n in order for axis in "xy"]
        return write(path, csv_text(IDS, points[:, order], header))

    truth = np.concatenate([TRUTH, TRUTH[:, :1] + 9], axis=1)
    named("t.csv", truth, [0, 1, 2, 3, 4, 5])
    assert scored(named("p.csv", truth, [5, 3, 4, 0, 2, 1]), "t.csv", normaliser="box")["nme"] == 0
    with pytest.raises(BenchError, match="do not tell which point is which"):
        scored(named("p.csv", truth, [0, 1, 2, 3, 4]))


def test_two_sets_of_points_in_one_table():
    header = [f"{side}_{n}_{axis}" for side in ("gt", "pred") for n in range(5) for axis in "xy"]
    with pytest.raises(BenchError, match="several sets of points"):
        scored(write("a.csv", csv_text(IDS, np.hstack([TRUTH, FOUND]), header)))


def test_a_fold_array_is_used(demo):
    tests = [demo.test(fold) for fold in demo.folds]
    ids, points = [i for t in tests for i in t.ids], np.vstack([t.points for t in tests])
    np.savez("a.npz", ids=ids, points=points, fold=np.repeat([1, 2, 3], list(map(len, tests))))
    assert not fb.score("a.npz", "demo-landmarks").unranked


def _labelme(points, **more):
    return [
        {"label": n, "points": [p], "shape_type": "point"} | more
        for n, p in zip(NAMES, points.tolist(), strict=True)
    ]


def test_drawn_faces_are_told_apart_by_group_or_box():
    two = np.stack([TRUTH[0], TRUTH[0] + 200]) + 0.5
    found = (["a#2", "a#1"], two - 0.5)
    boxes = [
        {
            "label": "face",
            "points": [(f.min(0) - 5).tolist(), (f.max(0) + 5).tolist()],
            "shape_type": "rectangle",
        }
        for f in two
    ]
    loose = _labelme(two[0]) + _labelme(two[1])
    for shapes in (_labelme(two[0], group_id=1) + _labelme(two[1], group_id=2), loose + boxes):
        assert scored(found, write("a.json", {"shapes": shapes, "imagePath": "a.png"}))[
            "nme"
        ] == approx(0)
    with pytest.raises(BenchError, match="nothing tells whose"):
        scored(found, write("a.json", {"shapes": loose, "imagePath": "a.png"}))


def test_yolo_labels_import_in_pixels_with_every_face():
    for name, face in zip(IDS, TRUTH, strict=True):
        decoding.write_image(f"set/images/{name}", np.zeros((512, 640), np.uint8))
        rows = [
            [0, 0.5, 0.5, 0.1, 0.1, *np.c_[f / (640, 512), [2, 2, 1, 2, 2]].ravel()]
            for f in (face, face + 80)
        ]
        write(f"set/labels/{name[:-4]}.txt", lines(rows[: 2 if name == IDS[0] else 1]))
    fb.import_dataset("folder", "set", "lab", pattern="{subject}_{frame}", annotations="set/labels")
    rows = read_rows("lab/manifest.csv")
    assert [float(row["x0"]) for row in rows] == approx(
        [TRUTH[0, 0, 0], TRUTH[0, 0, 0] + 80, *TRUTH[1:, 0, 0]]
    )
    assert (rows[1]["image"], rows[1]["v2"], rows[1]["face_left"]) == ("images/s0_0", "1", "288.0")
    with pytest.raises(BenchError, match="--image-size"):
        scored(Path("set/labels").rename("elsewhere"))


def test_what_an_archive_unpacks_to_is_limited():
    write("a.csv.gz", gzip.compress(bytes(70 << 20), 9))
    with zipfile.ZipFile("a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", bytes(70 << 20))
    for name in ("a.csv.gz", "a.zip", write("a.xlsx", Path("a.zip").read_bytes())):
        with pytest.raises(BenchError, match="inflates to"):
            scored(name)


def test_an_error_inside_an_archive_names_the_archive():
    with pytest.raises(BenchError, match=r"^a.csv.gz.*line 2: expected a number"):
        scored(write("a.csv.gz", gzip.compress(csv_text(["a"], [["?"] * 10]).encode())))


def test_a_torch_file_runs_no_code():
    import torch

    torch.save({"ids": IDS, "points": Path("x")}, "a.pt")
    with pytest.raises(BenchError, match="never loaded|not a readable"):
        scored("a.pt")


@pytest.mark.parametrize("key", ["index", "marker"])
def test_a_column_that_repeats_in_every_image_names_the_points(key):
    rows = [[i, n, *face[n]] for i, face in zip(IDS, FOUND, strict=True) for n in (0, 1, 2, 4, 3)]
    path = write("a.csv", lines([["image", key, "x", "y"], *rows], ","))
    assert scored(path)["nme"] == approx(nme(TRUTH, FOUND))


def test_fractions_and_blank_faces():
    assert scored((IDS, FOUND / (640, 512)), image_size="640x512")["nme"] == approx(
        nme(TRUTH, FOUND)
    )
    result = scored((IDS, np.vstack([np.zeros((1, 5, 2)), -np.ones((1, 5, 2)), FOUND[2:]])))
    assert (result["nme"], result.counts["missing"]) == (approx(nme(TRUTH[2:], FOUND[2:])), 2)


def test_records_with_scores_may_share_an_image():
    records = [
        {"image": i, "kps": f.tolist(), "det_score": 0.9} for i, f in zip(IDS, FOUND, strict=True)
    ]
    records.append({"image": IDS[0], "kps": TRUTH[0].tolist(), "det_score": 0.1})
    assert scored(write("a.json", records))["nme"] == approx(nme(TRUTH, FOUND))
