"""`fbench detect`, and the bundled model as an entrant."""

import subprocess
import sys
import warnings
from pathlib import Path

import cv2
import numpy as np
import polars as pl
import pytest
import tifffile
from helpers import ROOT, write

import faceland_bench as fb
from faceland_baselines.detection.runtime import BUNDLED
from faceland_baselines.rendering.dice import Dice
from faceland_baselines.rendering.scenes import Studio
from faceland_bench.datasets.manifest import read_manifest
from faceland_bench.demo import SCENE
from faceland_bench.imaging import palettes, recordings
from faceland_bench.inference.regions import REGIONS, region_means
from faceland_bench.inference.tracking import LONGEST_GAP, Tracker
from faceland_bench.running import Face

LABELS = ROOT / "tests/fixtures/scene.csv"
TRUTH = read_manifest(LABELS)
FRAME = cv2.imread(str(SCENE), cv2.IMREAD_GRAYSCALE)
LARGEST = TRUTH.face_boxes[2]


def left_to_right(faces):
    return np.array(sorted(face.box for face in faces))


def test_it_finds_the_rendered_faces_and_its_output_is_a_submission(fbench):
    fbench("detect", SCENE, "-o", "faces.csv", "--overlay", "drawn.png", "--regions")
    table = pl.read_csv("faces.csv")
    assert table.columns[:6] == ["id", "image", "frame", "track", "score", "face_left"]
    assert table["id"].to_list() == ["scene#1", "scene#2", "scene#3"]
    assert table["score"].is_sorted(descending=True) and set(REGIONS) < set(table.columns)
    whole = fb.score("faces.csv", truth=LABELS, task="detection")
    assert whole["ap75"] == 100 and whole["nme"] < 5 and whole.track == "outside data"
    assert fb.score("faces.csv", truth=LABELS)["nme"] == pytest.approx(whole["nme"])
    assert cv2.imread("drawn.png").shape == (300, 480, 3)


def test_it_needs_no_torch_and_its_weights_are_small():
    code = (
        "import sys; sys.modules['torch'] = None; from faceland_bench.cli.main import main; main()"
    )
    subprocess.run([sys.executable, "-c", code, "detect", SCENE, "-o", "faces.csv"], check=True)
    assert len(pl.read_csv("faces.csv")) == 3
    assert sum(path.stat().st_size for path in BUNDLED.iterdir()) < 10e6


def _with_a_stove(celsius):
    celsius[280:, 440:] = 400
    return celsius


@pytest.mark.parametrize(
    "form",
    [
        lambda frame: frame.astype("u2") * 3 + 29_000,
        lambda frame: frame.astype("i4") - 2**30,
        lambda frame: frame / 255e6,
        lambda frame: _with_a_stove(20 + frame / 16),
        lambda frame: np.asarray(palettes.colours("iron"), "u1")[
            frame.astype(int) * len(palettes.colours("iron")) // 256
        ],
    ],
)
def test_depth_gain_and_palette_do_not_matter(form):
    found, usual = left_to_right(fb.detect(form(FRAME))), left_to_right(fb.detect(FRAME))
    np.testing.assert_allclose(found, usual, atol=2)


@pytest.mark.parametrize("height", [10, 16, 40, 130, 400, 1200])
def test_faces_of_any_size_are_found(height):
    """A tiny face needs the whole body under it, which only the farthest person has."""
    left, right, box = (330, 480, TRUTH.face_boxes[0]) if height < 50 else (0, 200, LARGEST)
    scale = height / (box[3] - box[1])
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    person = cv2.resize(FRAME[:, left:right], None, fx=scale, fy=scale, interpolation=method)
    room = [(0, max(0, 512 - person.shape[0])), (0, max(0, 640 - person.shape[1]))]
    (face,) = fb.detect(np.pad(person, room, constant_values=FRAME[5, 195]))
    np.testing.assert_allclose(face.box, (box - [left, 0, left, 0]) * scale, atol=0.1 * height + 1)


def test_a_face_that_fills_the_frame_is_found():
    left, top, right, bottom = LARGEST.round().astype(int)
    (face,) = fb.detect(FRAME[top:bottom, left:right])
    assert np.abs(face.points[17:] + [left, top] - TRUTH.points[2, 17:]).mean() < 3


def _faceless():
    noise = np.random.default_rng(0).normal(0, 0.01, (240, 240)).astype("f")
    radiator, hand = noise.copy(), noise.copy()
    radiator[120:200, 60:220] += 1.5 + 0.3 * np.sin(np.arange(160))
    Studio.add_hand(hand, np.array([160, 120]), 80, Dice(1))
    backs = cv2.imread(str(ROOT / "tests/fixtures/backs.png"), cv2.IMREAD_GRAYSCALE)
    return [noise, radiator, hand, backs, np.full((120, 160), 7), np.eye(2), noise[:3]]


@pytest.mark.parametrize("number", range(7))
def test_no_face_is_invented(number):
    assert fb.detect(_faceless()[number]) == []


def test_an_empty_scene_gives_a_header_that_scores_zero(fbench):
    np.save("scene.npy", _faceless()[0])
    assert "0 faces" in fbench("detect", "scene.npy", "-o", "faces.csv").stdout
    assert "x67" in pl.read_csv("faces.csv").columns
    assert fb.score("faces.csv", truth=LABELS, task="detection")["ap"] == 0


def _walking():
    """The largest face moves right, and is gone from the fourth and fifth frames."""
    frames = np.full((8, 300, 320), FRAME[5, 195])
    for number in (0, 1, 2, 5, 6, 7):
        frames[number, :, 12 * number : 12 * number + 190] = FRAME[:, :190]
    return frames


@pytest.mark.parametrize("name", ["clip.tif", "clip.avi", "clip"])
def test_a_track_survives_a_gap_and_the_overlay_is_a_video(name, fbench):
    if name.endswith("tif"):
        tifffile.imwrite(name, _walking().astype("u2") * 20)
    elif name.endswith("avi"):
        video = cv2.VideoWriter(name, cv2.VideoWriter.fourcc(*"MJPG"), 25, (320, 300), False)
        list(map(video.write, _walking())), video.release()
    else:
        for number, frame in enumerate(_walking(), 7):  # 10 must come after 9
            write(f"clip/{number}.png", cv2.imencode(".png", frame)[1].tobytes())
        fbench("detect", name, "-o", "f.csv", "--overlay", "drawn.mp4", fails="--sequence")
    fbench("detect", name, "-o", "f.csv", "--overlay", "drawn.mp4", "--sequence")
    table = pl.read_csv("f.csv")
    assert table.select("frame", "track").rows() == [(n, 1) for n in (0, 1, 2, 5, 6, 7)]
    assert recordings.frame_count("drawn.mp4") == 8
    assert recordings.frame_rate("drawn.mp4") == (25 if name.endswith("avi") else 9)


def test_overlays_beside_the_input_are_not_read_again_and_nothing_of_the_users_is_replaced(fbench):
    write("in/a.png", SCENE.read_bytes()), tifffile.imwrite("in/b.tif", _walking()[:2])
    for _ in range(2):
        assert "5 faces" in fbench("detect", "in", "-o", "f.csv", "--overlay", "in").stdout
    assert Path("in/a.overlay.png").is_file() and Path("in/b.overlay.mp4").is_file()
    fbench("detect", "in/a.png", "-o", "f.csv", "--overlay", "in/a.png", fails="is an input")
    fbench("detect", "in", "-o", write("mine.csv", "notes"), fails="not written by fbench")
    before = Path("f.csv").read_bytes()
    write("in/c.png", b"not a picture")
    fbench("detect", "in", "-o", "f.csv", fails="c.png")
    assert Path("f.csv").read_bytes() == before


def test_tracks_cross_without_swapping_and_end_after_a_long_gap():
    def at(*lefts):
        return [Face((left, 0, left + 40, 50), 1) for left in lefts]

    tracker = Tracker(iter(range(1, 9)))
    for frame in range(12):
        assert tracker.update(frame, at(15 * frame, 170 - 15 * frame)) == [1, 2]
    assert tracker.update(12 + LONGEST_GAP, at(5)) == [2]
    assert tracker.update(14 + 2 * LONGEST_GAP, at(5)) == [3]


def test_regions_are_in_the_files_units_and_empty_where_they_cannot_be_seen():
    points, columns = TRUTH.points[2], np.tile(np.arange(480.0), (300, 1))

    def means(image=columns, scale=1.0, yaw=0, error=0.0):
        face = Face((0, 0, 1, 1), 1, points * scale, np.full(68, error), yaw, 0)
        return {name: mean for name, mean in region_means(image, face).items() if mean == mean}

    assert means(np.full((300, 480), 30_215, "u2")) == pytest.approx(dict.fromkeys(REGIONS, 30_215))
    assert means()["nose_tip"] == pytest.approx(points[30, 0], abs=0.05)
    assert means()["left_cheek"] < means()["left_eye_corner"] < means()["right_eye_corner"]
    assert set(means(yaw=60)) == {"left_cheek"} and set(means(yaw=-60)) == {"right_cheek"}
    assert set(means(scale=0.3)) == set(means(error=5)) == {"forehead", "left_cheek", "right_cheek"}
    assert means(scale=0.1) == {} and "right_cheek" not in means(columns[:, : int(points[30, 0])])


def test_the_yaw_is_positive_towards_the_right():
    for frame in (FRAME, FRAME[:, ::-1]):
        face = max(fb.detect(frame), key=lambda face: abs(face.yaw))
        assert (face.yaw > 0) == (face.points[30, 0] > face.points[[0, 16], 0].mean())


def test_predict_leaves_a_wall_empty_and_keeps_the_other_columns(fbench):
    fb.run("mean-shape", "demo-landmarks", "runs", fold=1)
    box = ",".join(map(str, LARGEST))
    write(
        "boxes.csv",
        f"id,box_left,box_top,box_right,box_bottom,Who\nscene,{box},007\nscene,170,5,230,65,wall",
    )
    command = ("predict", "runs/demo-landmarks/mean-shape/fold-1", SCENE, "--boxes", "boxes.csv")
    assert "No face is seen in 1 of the 2" in fbench(*command, "-o", "p.csv").stderr
    table = pl.read_csv("p.csv", infer_schema=False)
    assert table["x0"].is_null().to_list() == [False, True]
    assert table["Who"].to_list() == ["007", "wall"]
    fbench(*command, "-o", "p.csv", "--assume-faces")
    assert not pl.read_csv("p.csv")["x0"].has_nulls()


def _lab(task):
    """Copies of the scene whose labels follow another convention: 15 px lower."""
    rows = []
    for person in range(4):
        write(f"lab/{person}.png", cv2.imencode(".png", FRAME // (person + 1))[1].tobytes())
        for number, labels in enumerate(pl.read_csv(LABELS).iter_rows(named=True)):
            moved = {"face_top": labels["face_top"] + 15, "y33": labels["y33"] + 5}
            own = {"id": f"{person}#{number}", "image": person, "path": f"{person}.png"}
            rows.append(labels | moved | own | {"subject": person})
    pl.DataFrame(rows).write_csv("lab/manifest.csv")
    text = f'task = "{task}"\n[test]\nmanifest = "manifest.csv"\n[split]\nrule = "random"'
    return write("lab/own.toml", text)


@pytest.mark.parametrize(("task", "key"), [("detection", "ap"), ("landmarks", "auc")])
def test_fine_tuning_learns_the_labels_convention(task, key, fbench):
    entrant = "thermal-detector" if task == "detection" else "thermal-landmarks"
    plain = fb.run(entrant, _lab(task), "runs")
    tuned = fb.run(
        entrant, "lab/own.toml", "runs", name="tuned", settings={"steps": 30, "batch": 8}
    )
    assert plain.track == "outside data" and "protocol" not in plain.provenance.training_data
    assert tuned[key] > plain[key] + 5 and "protocol" in tuned.provenance.training_data
    model = "runs/own/tuned/fold-1"
    if task == "landmarks":
        fbench("detect", SCENE, "-o", "f.csv", "--model", model, fails="fbench predict")
        assert fb.predict(model, FRAME, boxes=[LARGEST]).values.shape == (1, 5, 3)
    else:
        fbench("predict", model, SCENE, "-o", "f.csv", fails="fbench detect --model")
        fbench("detect", "lab/manifest.csv", "-o", "f.csv", "--model", model)
        everyone = write("lab/all.toml", 'task = "detection"\n[test]\nmanifest = "manifest.csv"')
        with pytest.warns(fb.BenchWarning, match="was trained on 2 of the subjects"):
            fb.score("f.csv", everyone)
        table, truth = (
            pl.read_csv("f.csv"),
            write(
                "boxes.csv",
                "image,left,top,right,bottom\n" + "".join(f"{n},0,0,9,9\n" for n in range(4)),
            ),
        )
        leaks = 0
        for person in range(4):  # one row is enough, and no image is needed
            table.filter(image=person).tail(1).write_csv("one.csv")
            with warnings.catch_warnings(action="ignore"):
                leaks += fb.score("one.csv", truth=truth).unranked is not None
        assert leaks == 2


@pytest.mark.parametrize("kind", ["u1", "u2", "f4"])
def test_black_hot_is_inverted_at_any_depth(kind):
    found = fb.detect((255 - FRAME).astype(kind), palette="black-hot")
    np.testing.assert_allclose(left_to_right(found), left_to_right(fb.detect(FRAME)), atol=0.1)


def test_recordings_that_are_cut_short_or_unclear_are_not_passed_over(fbench):
    tifffile.imwrite(
        "three.tif", _walking()[:3].astype("u2"), photometric="rgb", planarconfig="separate"
    )
    fbench("detect", "three.tif", "-o", "f.csv", fails="colours or frames")
    tifffile.imwrite("cut.tif", _walking()[:6])
    video = cv2.VideoWriter("cut.avi", cv2.VideoWriter.fourcc(*"MJPG"), 25, (320, 300), False)
    list(map(video.write, np.tile(_walking()[3], (20, 1, 1)))), video.release()
    for name in ("cut.tif", "cut.avi"):
        write(name, Path(name).read_bytes()[: Path(name).stat().st_size // 2])
    fbench("detect", "cut.tif", "-o", "f.csv", fails="cut short")
    assert "readable frames of 20" in fbench("detect", "cut.avi", "-o", "f.csv").stderr
    for name in ("raw.seq", "temperatures.csv"):
        fbench(
            "detect", write(name, "30.1,30.2\n30,31"), "-o", "f.csv", fails="as TIFF, PNG or .npy"
        )


def test_predict_keeps_the_demos_drawn_faces():
    fb.run("mean-shape", "demo-landmarks", "runs", fold=1)
    faces = fb.load("demo-landmarks").fold(1).val.faces
    for boxes in (None, faces.boxes[:30]):
        found = fb.predict(
            "runs/demo-landmarks/mean-shape/fold-1", list(map(faces.image, range(30))), boxes=boxes
        )
        assert np.isfinite(found.values).all()
