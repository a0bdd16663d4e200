"""The detection task: its figures, the files that it reads, and what it says of mistakes."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from detection_cases import by_pycocotools, corners, crowded, figures, saved
from helpers import FACE, write

import faceland_bench as fb
from faceland_bench.metrics import box_matching, precision
from faceland_bench.metrics.resampling import Bootstrap

pytestmark = pytest.mark.filterwarnings("ignore::faceland_bench.BenchWarning")
SIZE = "<size><width>1024</width><height>1024</height></size>"
BOX = "face_left,face_top,face_right,face_bottom"


def table(path, header, rows):
    return write(path, "".join(",".join(map(str, row)) + "\n" for row in [[header], *rows]))


def scored(found, truth, **options):
    return fb.score(found, truth=truth, task="detection", **options)


@pytest.mark.parametrize("seed", range(30))
def test_crowded_scenes_with_ties_give_what_pycocotools_gives(seed, tmp_path):
    truth, results = crowded(seed)
    found, labels = saved(tmp_path, truth, results)
    result = fb.score(found, truth=labels, intervals=seed < 3)
    assert figures(result) == pytest.approx(by_pycocotools(truth, results), abs=1e-9)


def test_the_function_on_arrays_agrees_too():
    truth, results = crowded(99, crowds=False)
    faces = truth["annotations"]
    found = fb.metrics.average_precision(
        [corners(face["bbox"]) for face in faces],
        [face["image_id"] for face in faces],
        [corners(row["bbox"]) for row in results],
        [row["image_id"] for row in results],
        [row["score"] for row in results],
    )
    expected = np.array(by_pycocotools(truth, results), float) / 100
    assert list(found.values()) == pytest.approx(expected, abs=1e-11, nan_ok=True)


def test_a_case_worked_by_hand():
    """Found, false, found, missed: precision 1 up to a recall of 1/3, then 2/3 up to 2/3."""
    truth = {"a": [[0, 0, 10, 10], [20, 0, 30, 10]], "b": [[0, 0, 10, 10]], "empty": []}
    found = {"a": [[0, 0, 10, 10, 0.9], [20, 0, 30, 7.2, 0.7]], "empty": [[0, 0, 9, 9, 0.8]]}
    result = scored(found, truth, claim="ap50=55.56")
    assert result["ap50"] == pytest.approx(100 * (34 + 33 * 2 / 3) / 101)
    assert result["ap75"] == pytest.approx(100 * 34 / 101)
    assert result["ap"] == pytest.approx((result["ap50"] + result["ap75"]) / 2)
    assert result.counts | {"subjects": 3} == {
        "expected": 3, "missing": 1, "frames": 3, "detections": 3, "subjects": 3,
    }  # fmt: skip
    assert result.curves["pr"]["y"][33:35] == [100, 66.666667]
    assert "all-point" in result.claims[0]


def _every_form(truth, results):
    """The same labels and detections in each format."""
    names = {image["id"]: image["file_name"] for image in truth["images"]}
    forms = {"coco": saved(Path(), truth, results)[::-1]}
    for side, rows in (("truth", truth["annotations"]), ("found", results)):
        listed = {name: [] for name in names.values()}
        for row in rows:
            score = [row["score"]] if side == "found" else []
            listed[names[row["image_id"]]].append(corners(row["bbox"]) + score)
        extra = ",score" if side == "found" else ""
        blank = [[""] * (5 if extra else 4)]
        flat = [[name, *box] for name, boxes in listed.items() for box in boxes or blank]
        for name, boxes in listed.items():
            lines, things = "", ""
            for left, top, right, bottom, *score in boxes:
                shares = np.array(
                    [(left + right) / 2, (top + bottom) / 2, right - left, bottom - top]
                )
                lines += " ".join(map(str, [0, *(shares / 1024), *score])) + "\n"
                things += (
                    f"<object><name>face</name><bndbox><xmin>{left + 1}</xmin>"
                    f"<ymin>{top + 1}</ymin><xmax>{right}</xmax><ymax>{bottom}</ymax></bndbox>"
                    + "".join(f"<score>{value}</score>" for value in score)
                    + "</object>"
                )
            write(f"yolo-{side}/labels/{name[:-4]}.txt", lines)
            write(f"voc-{side}/{name[:-4]}.xml", f"<annotation>{SIZE}{things}</annotation>")
            write(
                f"yolo-truth/images/{name}",
                cv2.imencode(".png", np.zeros((1024, 1024), "u1"))[1].tobytes(),
            )
        own = {
            "csv": table(f"{side}.csv", f"image,{BOX}{extra}", flat),
            "pandas": table(f"{side}-2.csv", f"FileName,xmin,ymin,xmax,ymax{extra}", flat),
            "yolo": f"yolo-{side}/labels",
            "voc": f"voc-{side}",
        }
        for form, path in own.items():
            forms[form] = (*forms.get(form, ()), path)
    return forms


def test_every_format_gives_the_same_figures_on_either_side():
    truth, results = crowded(4, frames=12, crowds=False, ties=False)
    for row in (*truth["annotations"], *results):  # eighths, which every format keeps exactly
        row["bbox"] = (np.round(np.multiply(row["bbox"], 8)) / 8).tolist()
        row["area"] = row["bbox"][2] * row["bbox"][3]
    truth["images"] = [image | {"width": 1024, "height": 1024} for image in truth["images"]]
    expected, forms = by_pycocotools(truth, results), _every_form(truth, results)
    for labels, _ in forms.values():
        for form, (_, found) in forms.items():
            more = {"ids": "truth.json"} if form == "coco" else {}
            if form == "yolo" and str(labels).endswith("csv"):
                more = {"image_size": "1024x1024"}
            result = fb.score(found, truth=labels, intervals=False, **more)
            assert figures(result) == pytest.approx(expected, abs=1e-9), (labels, form)
            assert result.counts["frames"] == 12


@pytest.mark.parametrize(
    "name", ["list.json", "header.csv", "folder", "blank.csv", "map.json", "none.csv"]
)
def test_an_empty_submission_scores_zero(name, fbench):
    table("truth.csv", f"image,{BOX}", [["a", 0, 0, 9, 9], ["b", 0, 0, 9, 9]])
    write("list.json", "[]"), write("map.json", {"a": [], "b": None}), Path("folder").mkdir()
    write("none.csv", "")
    table("header.csv", f"image,score,{BOX}", [])
    table("blank.csv", f"image,score,{BOX}", [["a", *[""] * 5]])
    fbench("score", name, "--truth", "truth.csv", "-o", "result.json", "--report", "report.html")
    result = fb.Result.load("result.json")
    assert (result.task, result["ap"], result["ap50"], result.counts["missing"]) == (
        "detection",
        0,
        0,
        2,
    )


def _with_points():
    points = ",".join(f"x{i},y{i}" for i in range(5))
    face, box = (FACE + 100).ravel(), [60, 60, 140, 160]
    table("truth.csv", f"image,{BOX},{points}", [[name, *box, *face] for name in "abcd"])
    rows = [
        ["a", 0.9, *box, *(face + [3, 0] * 5)],  # 5% of the eye distance
        ["a", 0.8, *box, *face],  # a duplicate, whose better points do not count
        ["b", 0.7, *box, *(face + [9, 0] * 5)],  # 15%
        ["c", 0.6, 0, 0, 30, 30, *face],  # the right points in the wrong box
    ]
    return table("found.csv", f"image,score,{BOX},{points}", rows)


def test_points_are_scored_on_the_faces_that_were_found():
    result = scored(_with_points(), "truth.csv")
    assert [result[key] for key in ("nme", "auc", "fr")] == pytest.approx([10, 12.5, 75])
    assert (result.counts["missing"], result.curves["ced"]["y"][-1]) == (2, 25)
    assert fb.leaderboard([result], "site").is_file()


def test_points_on_both_sides_mean_landmarks_unless_the_task_is_named():
    assert fb.score(_with_points(), truth="truth.csv", allow_missing=True).task == "landmarks"
    assert (
        fb.score(write("none.json", "[]"), truth="truth.csv", allow_missing=True).task
        == "landmarks"
    )
    boxes = table("boxes.csv", f"image,score,{BOX}", [["a", 1, 60, 60, 140, 160]])
    assert fb.score(boxes, truth="truth.csv").task == "detection"
    with pytest.raises(fb.BenchError, match="protocol for landmarks, not for detection"):
        fb.score(boxes, "demo-landmarks", task="detection")
    with pytest.raises(fb.BenchError, match="has no points, but boxes"):
        fb.score(boxes, "demo-landmarks")


def test_a_group_is_scored_as_if_it_were_the_whole_truth():
    truth, results = crowded(7, crowds=False, ties=False)
    names = {image["id"]: image["file_name"] for image in truth["images"]}
    rows = [
        [names[f["image_id"]], f["image_id"] % 2, *corners(f["bbox"])] for f in truth["annotations"]
    ]
    rows += [
        [name, n % 2, *[""] * 4] for n, name in names.items() if name not in {r[0] for r in rows}
    ]
    found, labels = saved(Path(), truth, results)
    result = fb.score(found, truth=table("t.csv", f"image,camera,{BOX}", rows), ids=labels)
    odd = {
        key: [row for row in truth[key] if row.get("image_id", row["id"]) % 2]
        for key in ("images", "annotations")
    }
    expected = by_pycocotools(truth | odd, [row for row in results if row["image_id"] % 2])
    assert result.groups["camera"]["1"]["ap"] == pytest.approx(expected[0], abs=1e-9)


def test_a_difficult_face_excuses_one_detection_and_need_not_be_found():
    thing = "<object><name>face</name><difficult>{}</difficult><bndbox><xmin>{}</xmin><ymin>1</ymin><xmax>{}</xmax><ymax>10</ymax></bndbox></object>"  # noqa: E501
    things = thing.format(0, 1, 10) + thing.format(1, 21, 30) + thing.format(1, 41, 50)
    write("voc/a.xml", f"<annotation>{things}</annotation>")
    assert scored({"a": [[20, 0, 30, 10, 0.9], [0, 0, 10, 10, 0.5]]}, "voc")["ap"] == 100
    twice = [[20, 0, 30, 10, 0.9], [20, 0, 30, 10, 0.8], [0, 0, 10, 10, 0.5]]
    assert scored({"a": twice}, "voc")["ap"] == 50


def test_only_the_face_category_is_scored():
    truth, results = crowded(3, frames=6)
    expected = by_pycocotools(truth, results)[0]
    truth["categories"].append({"id": 2, "name": "person"})
    truth["annotations"].append(truth["annotations"][0] | {"category_id": 2})
    found, labels = saved(Path(), truth, [*results, results[0] | {"category_id": 2, "score": 2}])
    assert fb.score(found, truth=labels)["ap"] == pytest.approx(expected)
    truth["categories"][0]["name"] = "head"
    with pytest.raises(fb.BenchError, match="no one category is named face"):
        fb.score(found, truth=write("other.json", truth), ids=labels)


@pytest.mark.parametrize(
    ("found", "truth", "message"),
    [
        (f"image,{BOX}\na,0,0,9,9", None, "no scores"),
        (f"image,score,{BOX}\na,,0,0,9,9", None, "lack a finite box or score"),
        (f"image,score,{BOX}\na,1,0,0,inf,9", None, "lack a finite box or score"),
        (f"image,score,{BOX}\nz,1,0,0,9,9", None, "not in the dataset"),
        (f"image,score,class,{BOX}\na,1,0,0,0,9,9\na,1,1,0,0,9,9", None, "classes 0, 1"),
        (f"image,score,name,{BOX}\na,1,face,0,0,9,9\na,1,dog,0,0,9,9", None, "classes dog, face"),
        (None, f"image,label,{BOX}\na,face,0,0,9,9\na,dog,0,0,9,9", "classes dog, face"),
        (f"image,{BOX}\na,0,0,9,9", f"image,score,{BOX}\na,1,0,0,9,9", "Is this the truth"),
        ("image,score,x1,y1,x2,y2\na,1,0,0,9,9", None, "face_left"),
        ("image,score,x,y,w,h\na,1,0,0,9,9", None, "face_left"),
        (None, f"image,{BOX}\na,20,20,9,9", "ends before it starts"),
        (None, f"image,{BOX}\na,,,,", "no face to find"),
        (None, f"image,crowd,{BOX}\na,many,0,0,9,9", "expected 0 or 1"),
    ],
)
def test_what_cannot_be_scored_is_refused(found, truth, message, fbench):
    write("found.csv", found or f"image,score,{BOX}\na,1,0,0,9,9")
    write("truth.csv", truth or f"image,{BOX}\na,0,0,9,9")
    fbench("score", "found.csv", "--truth", "truth.csv", fails=message)


def _scenes(count=60, seed=0):
    rng = np.random.default_rng(seed)
    starts = rng.uniform(40, 400, (count, 2, 2)) * [1.4, 1]
    return np.concatenate([starts, starts + rng.uniform(30, 60, (count, 2, 1)) * [1, 1.3]], axis=2)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda b: b, None),
        (lambda b: b + np.random.default_rng(0).normal(0, 9, b.shape), None),
        (lambda b: np.c_[b[:, :2], b[:, 2:] - b[:, :2]], "left, top, width and height"),
        (lambda b: np.c_[(b[:, :2] + b[:, 2:]) / 2, b[:, 2:] - b[:, :2]], "a centre"),
        (lambda b: np.c_[b[:, :2], b[:, :2] + b[:, 2:]], "corners that were written as COCO's"),
        (lambda b: b / [640, 512, 640, 512], "between 0 and 1"),
        (lambda b: b[:, [1, 0, 3, 2]], "x before y"),
        (lambda b: b * [0.5, 0.625, 0.5, 0.625], "x by about 2.00 and y by about 1.60"),
        (lambda b: b / 2 + [0, 32, 0, 32], "by about 2.00, then add 0 to x and -64 to y"),
        (lambda b: b[:, [3, 0, 1, 2]] * 0.1 + [0, 0, 80, 80], "order of the columns"),
        (lambda b: b - (b[:, 3:] - b[:, 1:2]) * [0, 0.3, 0, 0], "30% taller"),
        (lambda b: b + (b[:, 2:3] - b[:, :1]) * [-0.1, 0, 0.1, 0], "20% wider"),
    ],
)
def test_the_usual_mistakes_are_named(mistake, words):
    truth = dict(enumerate(_scenes()))
    found = {name: np.c_[mistake(boxes), [0.9, 0.8]] for name, boxes in truth.items()}
    diagnosis = scored(found, truth).diagnosis
    assert [words in line for line in diagnosis] == ([True] if words else [])


def test_fractions_are_read_with_the_image_size():
    truth = dict(enumerate(_scenes()))
    found = {name: np.c_[boxes / [640, 512, 640, 512], [1, 1]] for name, boxes in truth.items()}
    assert scored(found, truth, image_size="640x512")["ap"] == 100


def test_a_replicate_is_the_ap_of_the_subjects_that_it_drew():
    truth, results = crowded(11, frames=12, ties=False)
    faces = truth["annotations"]
    numbers = {image["id"]: place for place, image in enumerate(truth["images"])}
    frames, true_frames = (
        np.array([numbers[r["image_id"]] for r in rows]) for rows in (results, faces)
    )
    boxes, true_boxes = (np.array([corners(r["bbox"]) for r in rows]) for rows in (results, faces))
    crowd, scores = (
        np.array([f["iscrowd"] == 1 for f in faces]),
        np.array([r["score"] for r in results]),
    )
    found = box_matching.Detections(frames, boxes, scores)
    ranked, bootstrap = found.take(box_matching.ranking(found)), Bootstrap(12, "seed")
    labels = box_matching.TrueBoxes(true_frames, true_boxes, crowd, crowd, np.ones(len(crowd)))
    outcome = box_matching.Matcher(labels, ranked).outcome()
    replicates = precision.replicates(outcome, true_frames, ranked.frames, bootstrap).mean(axis=0)
    for replicate in range(8):
        drawn = np.repeat(np.arange(12), bootstrap.weights[:, replicate].astype(int))
        (copies, rows), (true_copies, true_rows) = (
            np.nonzero(drawn[:, None] == f) for f in (frames, true_frames)
        )
        again = fb.metrics.average_precision(
            true_boxes[true_rows],
            true_copies,
            boxes[rows],
            copies,
            scores[rows],
            crowd=crowd[true_rows],
        )
        assert replicates[replicate] == pytest.approx(again["ap"], abs=0.002)


def test_frames_are_resampled_by_subject_or_recording_and_shared_frames_link_subjects():
    found = table("found.csv", f"image,score,{BOX}", [["a", 1, 0, 0, 9, 9]])
    rows = [[*pair, 0, 0, 9, 9] for pair in ("a1", "b1", "c2", "c3", "d3", "e4")]
    counts = {
        column: fb.score(found, truth=table("t.csv", f"image,{column},{BOX}", rows)).counts[
            "subjects"
        ]
        for column in ("subject", "recording", "camera")
    }
    assert counts == {"subject": 3, "recording": 3, "camera": 5}


def test_results_are_compared_audited_and_free_of_ids():
    truth = {f"secret{n}": boxes for n, boxes in enumerate(_scenes())}
    rng, results = np.random.default_rng(0), []
    for name, noise in (("good", 2), ("bad", 9)):
        found = {
            k: np.c_[b + rng.normal(0, noise, b.shape), rng.random(2)] for k, b in truth.items()
        }
        results.append(scored(found, truth, name=name))
    assert [d.better for d in fb.compare(results).differences] == ["good", "good"]
    assert b"secret" not in results[0].to_json()
    forged = results[1].to_dict()
    forged["metrics"]["ap50"]["value"] += 1
    with pytest.raises(fb.BenchError, match="disagrees with its own per-sample values"):
        fb.compare([results[0], write("forged.json", json.dumps(forged))])


def test_frames_without_faces_as_people_write_them():
    found = table("found.csv", f"image,score,{BOX}", [["a", 0.5, 0, 0, 8, 8], ["b", 1, 0, 0, 8, 8]])
    for name in "abc":
        write(
            f"set/images/val/{name}.png",
            cv2.imencode(".png", np.zeros((16, 16), "u1"))[1].tobytes(),
        )
    write("set/labels/val/a.txt", "0 0.25 0.25 0.5 0.5"), write("set/labels/val/README.x.txt", "Hi")
    rows = [["a", 0, 0, 8, 8], ["b", 0, 0, 0, 0], ["c", -1, -1, -1, -1]]
    for truth in ("set/labels/val", table("truth.csv", f"image,{BOX}", rows)):
        result = fb.score(found, truth=truth)
        assert (result["ap"], result.counts["expected"], result.counts["frames"]) == (50, 1, 3)


def test_results_may_name_their_images_as_ultralytics_does():
    truth, results = crowded(5, frames=8)
    stems = {image["id"]: image["file_name"][:-4] for image in truth["images"]}
    found, labels = saved(Path(), truth, [r | {"image_id": stems[r["image_id"]]} for r in results])
    assert figures(fb.score(found, truth=labels)) == pytest.approx(by_pycocotools(truth, results))


def test_swapped_points_are_diagnosed_beside_good_boxes():
    face, box = FACE + [100, 200], [60, 160, 140, 260]
    truth = {name: [[*box, np.nan, *face.ravel()]] for name in "abc"}
    found = {name: [[*box, 1, *face[:, ::-1].ravel()]] for name in "abc"}
    assert "swapping x and y" in scored(found, truth).diagnosis[0]
