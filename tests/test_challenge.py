"""A challenge from the organiser's side and from a participant's, for each task."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import cv2
import numpy as np
import polars as pl
import pytest
import yaml
from helpers import faces, write
from pytest import approx

import faceland_bench as fb
from faceland_bench import BenchError, BenchWarning
from faceland_bench.datasets.manifest import Manifest, read_manifest
from faceland_bench.imaging.decoding import read_image

TASKS = ("landmarks", "recognition", "detection")
SUBJECTS, FRAMES = 32, 4
SPLIT = '[test]\nmanifest="manifest.csv"\n[split]\nrule="random"\ntrain=8\ntest=24\n'
SIDES = '[gallery]\nwhere={modality="visible"}\n[probes]\nwhere={modality="thermal"}\n'
RANKED_BY = {"landmarks": "auc", "recognition": "rank1", "detection": "ap50"}


def make_clinic(folder, task, subjects=SUBJECTS):
    """Private data in which names, sizes, times, tags and framing all tell who is shown."""
    random, count = np.random.default_rng(0), subjects * FRAMES
    who = np.arange(count) // FRAMES
    looks = np.random.default_rng(1).uniform(20, 230, (64, 6, 6))
    shapes = (faces(count) - faces(count).mean(axis=1, keepdims=True)) / 4
    points = shapes + random.uniform(15, 45, (count, 1, 2)) + who[:, None, None] / 4
    table = {"id": [f"patient{w:02}/visit{n % FRAMES}" for n, w in enumerate(who)]}
    table |= {
        "subject": [f"patient{w:02}" for w in who],
        "ward": [f"ward_of_patient{w:02}" for w in who],
    }
    table |= {"path": [f"confidential/{name}.jpg" for name in table["id"]]}
    table["modality"] = [
        "thermal" if n % FRAMES or task != "recognition" else "visible" for n in range(count)
    ]
    for path, subject in zip(table["path"], who, strict=True):
        side = 64 + subject * (task == "recognition")
        image = cv2.resize(looks[subject], (side, side)) + random.normal(
            0, 1 + subject / 3, (side, side)
        )
        data = cv2.imencode(".jpg", image.clip(0, 255).astype(np.uint8))[1].tobytes()
        comment = b"\xff\xfe\x00\x0b" + f"patient{subject:02}".encode()
        os.utime(write(folder / path, data[:2] + comment + data[2:]), (1e9 + subject,) * 2)
    boxes = np.hstack([points.min(axis=1) - 3, points.max(axis=1) + 3]).round(2)
    labels = {"face_boxes": boxes} if task == "detection" else {"points": points.round(3)}
    Manifest.of(table, folder=folder, **labels).write(folder)
    text = f'task="{task}"\ngroups=["ward"]\n{SPLIT}{SIDES * (task == "recognition")}'
    return write(folder / "study.toml", text)


class Contest:
    def __init__(self, folder, task):
        self.task, self.source, self.folder = task, folder / "clinic", folder / "contest"
        write(self.folder / "private/secret.txt", "5eed" * 16 + "\n")
        with pytest.warns(BenchWarning):
            fb.challenge(make_clinic(self.source, task), self.folder)
        self.public, self.private = self.folder / "public", self.folder / "private"
        self.names = pl.read_csv(self.private / "names.csv").filter(pl.col("part") != "training")
        self.truth = read_manifest(self.source)
        self.rows = self.truth.ids.search_sorted(self.names["original_id"]).to_numpy()

    def perfect(self):
        """From the original labels, by way of the organiser's record of the names."""
        if self.task == "landmarks":
            values = self.truth.points[self.rows]
        elif self.task == "detection":
            values = np.c_[self.truth.face_boxes[self.rows], np.ones(len(self.rows))][:, None]
        else:
            values = np.eye(SUBJECTS)[self.truth.subject_codes[self.rows]]
        return dict(zip(self.names["id"], values.tolist(), strict=True))

    def score(self, predictions, part="final"):
        return fb.score(predictions, self.private / f"{part}.toml", allow_missing=True)

    def on_codabench(self, files, phase=0):
        """Run the scoring program as a compute worker does, with no other copy of the package."""
        app = Path(f"app{len(list(Path().glob('app*')))}").absolute()
        zipfile.ZipFile(self.folder / "codabench.zip").extractall(app / "bundle")
        competition = yaml.safe_load((app / "bundle/competition.yaml").read_text())
        task = competition["tasks"][competition["phases"][phase]["tasks"][0]]
        shutil.copytree(app / "bundle" / task["scoring_program"], app / "program")
        shutil.copytree(app / "bundle" / task["reference_data"], app / "input/ref")
        for name, content in files.items():
            write(app / "input/res" / name, content)
        # The container has none of the libraries that are not in requirements.txt.
        absent = [
            "cv2",
            "matplotlib",
            "torch",
            "onnxruntime",
            "click",
            "filelock",
            "tifffile",
            "rich",
        ]
        write(app / "site/sitecustomize.py", f"import sys; sys.modules |= dict.fromkeys({absent})")
        command = yaml.safe_load((app / "program/metadata.yaml").read_text())["command"]
        done = subprocess.run(
            [sys.executable, *command.replace("/app/", f"{app}/").split()[1:]],
            cwd=app / "program",
            env=os.environ | {"PYTHONPATH": str(app / "site"), "FBENCH_HOME": str(app / "home")},
            capture_output=True,
            text=True,
        )
        assert "Traceback" not in done.stderr and str(app) not in done.stderr, done.stderr
        return done, app / "output", competition


@pytest.fixture(scope="module")
def contests(tmp_path_factory, home):
    built = {}
    return lambda task: (
        built.get(task) or built.setdefault(task, Contest(tmp_path_factory.mktemp(task), task))
    )


@pytest.fixture(params=TASKS)
def contest(request, contests):
    return contests(request.param)


def test_a_participant_needs_the_public_folder_alone(contest, fbench, monkeypatch):
    monkeypatch.chdir(shutil.copytree(contest.public, "elsewhere"))
    monkeypatch.setenv("FBENCH_HOME", "home")
    assert "96 images" in fbench("check", "template.json", "-p", "protocol.toml").stdout
    fbench("score", "template.json", "-p", "protocol.toml", fails="only the organiser")
    fold = fb.load("protocol.toml").fold(1)
    assert (len(fold.train), len(fold.val), len(fold.test)) == (24, 8, 96)
    assert {"subject", "label", "points", "boxes"}.isdisjoint(fold.test[0]) and "label" in fold.val[
        0
    ]
    if contest.task == "detection":
        fbench("detect", "test", "-o", output := "faces.csv")
    else:
        entrant, output = {
            "landmarks": ("mean-shape", "p.json"),
            "recognition": ("pixels", "p.npz"),
        }[contest.task]
        assert (
            "+val"
            in fbench("run", entrant, "-p", "protocol.toml", "-o", "runs", "--validation").stdout
        )
        assert (
            "Only the organiser"
            in fbench("run", entrant, "-p", "protocol.toml", "-o", "runs").stderr
        )
        run = Path("runs/study-challenge", entrant)
        fbench("predict", run / "fold-1", "test.csv", "-o", output)
        submitted = next(path for path in run.iterdir() if path.suffix == Path(output).suffix)
        key = RANKED_BY[contest.task]
        assert contest.score(output)[key] == approx(contest.score(submitted)[key], abs=0.01)
        assert contest.score(output)[key] > (90 if contest.task == "recognition" else 0)
    fbench("check", output, "-p", "protocol.toml")


def test_the_parts_share_no_subject_and_the_pixels_are_the_same(contest):
    names = pl.read_csv(contest.private / "names.csv").unique(["original_subject", "part"])
    assert dict(names["part"].value_counts().iter_rows()) == {
        "training": 8,
        "feedback": 12,
        "final": 12,
    }
    if contest.task != "recognition":
        written = read_image(contest.public / f"test/{contest.names['id'][0]}.png")
        assert np.array_equal(written, read_image(contest.truth.image_files[contest.rows[0]]))


def test_the_scoring_program_under_codabenchs_layout(contest):
    predictions, key = contest.perfect(), RANKED_BY[contest.task]
    spoilt = contest.names.filter(part="final")["id"][::3]
    submission = {"p.json": predictions | dict.fromkeys(spoilt), "README.md": "Ours."}
    done, output, competition = contest.on_codabench(submission)
    columns = [column["key"] for column in competition["leaderboards"][0]["columns"]]
    scores = json.loads((output / "scores.json").read_text())
    assert columns[0] == key and scores[key] == 100 and scores.keys() <= set(columns)
    assert "100.00" in (output / "detailed_results.html").read_text() and "100.00" in done.stdout
    scores = json.loads((contest.on_codabench(submission, phase=1)[1] / "scores.json").read_text())
    assert scores[key] == round(contest.score(submission["p.json"])[key], 2) < 100


def test_the_bundle_has_what_codabench_requires(contests):
    bundle = zipfile.ZipFile(contests("landmarks").folder / "codabench.zip")
    about, names = yaml.safe_load(bundle.read("competition.yaml")), bundle.namelist()
    pages = [about["image"], about["terms"], *(page["file"] for page in about["pages"])]
    assert about["version"] == 2 and about["title"] and all(map(bundle.read, pages))
    feedback, final = about["phases"]
    assert (
        feedback["start"] < feedback["end"] < final["start"]
        and not about["make_programs_available"]
    )
    assert not [n for n in names if n.endswith(("secret.txt", "/names.csv"))]
    assert b"patient" not in b"".join(map(bundle.read, names))


def test_a_bad_submission_gets_our_message(contests):
    contest = contests("landmarks")
    done, output, _ = contest.on_codabench({"p.json": dict(list(contest.perfect().items())[1:])})
    assert done.returncode and not output.exists() and "--allow-missing" not in done.stderr
    assert done.stderr.startswith("Error: p.json: 1 of 96 test images in fold 1 have no prediction")


def board(contest, fbench, submissions, *options):
    shutil.rmtree("entries", ignore_errors=True)
    for name, content in submissions.items():
        write(f"entries/{name}", content)
    fbench("leaderboard", "entries", "--challenge", contest.folder, "-o", "site", *options)
    return {p.name: p.read_text() for p in Path("site").iterdir() if not p.name.startswith(".")}


def test_a_board_of_raw_submissions(contest, fbench):
    good, key = contest.perfect(), RANKED_BY[contest.task]
    fitted = good | dict.fromkeys(contest.names.filter(part="final")["id"])
    submissions = {
        "good.json": good,
        "fitted/p.json": fitted,
        "<b>odd.json": {"nobody": [[1, 2, 3, 4, 5]]},
    }
    site = board(contest, fbench, submissions)
    assert (
        set(site) == {"index.html", "feedback-undeclared.csv"}
        and "Final part" not in site["index.html"]
    )
    assert "&lt;b&gt;odd.json" in site["index.html"] and "Refused submissions" in site["index.html"]
    assert pl.read_csv("site/feedback-undeclared.csv")[key].to_list() == [100, 100]
    board(contest, fbench, submissions, "--final")
    final = pl.read_csv("site/final-undeclared.csv").select("rank", "name", key)
    assert final.rows() == [(1, "good", 100), (2, "fitted", 0)]
    assert "final-undeclared.csv" not in board(contest, fbench, submissions)


def test_nothing_public_holds_a_test_label_a_name_or_a_path(contest, fbench):
    shifted = {k: (np.array(v) + 1.0).tolist() for k, v in contest.perfect().items()}
    site = board(contest, fbench, {"ours.json": shifted, "cut.json": "{"}, "--final")
    done, output, _ = contest.on_codabench({"p.json": shifted})
    shown = [p for folder in (contest.public, output) for p in folder.rglob("*") if p.is_file()]
    contents = [
        *(p.read_bytes() for p in shown),
        *map(str.encode, [*site.values(), done.stdout, done.stderr]),
    ]
    secret = (contest.private / "secret.txt").read_text().strip()
    words = ["patient", "visit", "confidential", "clinic", str(contest.folder.parent), secret]
    everything = b"\n".join([*contents, *(p.name.encode() for p in shown)])
    assert not [w for w in (*words, *contest.names["subject"]) if w.encode() in everything]
    assert "would lower" not in done.stdout + site["index.html"]  # a diagnosis from the labels
    test = pl.read_csv(contest.public / "test.csv")
    assert not [name for name in test.columns if re.match(r"[xyv]\d|face_|subject|ward", name)]
    assert len(test) == 96 and len({p.stat().st_mtime for p in shown if p.suffix == ".png"}) == 1
    labels = contest.truth.face_boxes if contest.task == "detection" else contest.truth.points
    for values in labels[contest.rows].reshape(96, -1):
        assert ",".join(map(str, values[:2])).encode() not in everything


def test_without_pixels_no_probe_is_identified(contests):
    contest = contests("recognition")
    test = pl.read_csv(contest.public / "test.csv")
    files = [(contest.public / path).stat() for path in test["path"]]
    clues = {
        "row": np.arange(len(test)),
        "name": [int(name[1:], 16) for name in test["id"]],
        "size": [file.st_size for file in files],
        "time": [file.st_mtime for file in files],
        "change": [file.st_ctime_ns for file in files],
        "inode": [file.st_ino for file in files],
    }
    is_gallery = (test["role"] == "gallery").to_numpy()
    ids = {
        "probe_ids": test["id"].filter(~is_gallery).to_list(),
        "gallery_ids": test["id"].filter(is_gallery).to_list(),
    }
    for clue, values in clues.items():
        places = pl.Series(values).rank().to_numpy()
        matrix = ids | {"distances": np.abs(places[~is_gallery, None] - places[is_gallery])}
        found = np.mean([contest.score(matrix, part)["rank1"] for part in ("feedback", "final")])
        assert found < 30, clue  # chance is 1 in 12, with a standard deviation of 3.3 points


def test_without_pixels_the_boxes_give_no_more_than_the_floor(contests):
    """The protocol has no jitter, so its own boxes would give the points' bounds exactly."""
    contest = contests("landmarks")
    boxes = read_manifest(contest.public / "test.csv").boxes
    assert contest.names["id"].is_sorted()
    truth, size = contest.truth.points[contest.rows], (boxes[:, 2:] - boxes[:, :2]) / 2.4
    assert np.abs(boxes[:, :2] + 0.7 * size - truth.min(axis=1)).mean() > 0.5
    # Even a regression that is fitted to the feedback part's labels learns only the mean shape.
    known, inputs = (
        (contest.names["part"] == "feedback").to_numpy(),
        np.c_[boxes, np.arange(96), np.ones(96)],
    )
    fit = np.linalg.lstsq(inputs[known], truth[known].reshape(-1, 10))[0]
    blind = contest.score((contest.names["id"].to_list(), (inputs @ fit).reshape(-1, 5, 2)))
    fb.run("mean-shape", contest.public / "protocol.toml", "runs")
    floor = contest.score("runs/study-challenge/mean-shape/preds.json")
    assert blind["nme"] > 0.7 * floor["nme"] > 5


def test_a_detection_list_has_one_row_a_frame_however_many_faces():
    make_clinic(Path("."), "detection", subjects=12)
    table = pl.read_csv("manifest.csv").with_columns(image="id").drop("ward")
    more = table.head(30).with_columns(pl.col("id") + "#2", pl.col("face_left", "face_right") + 20)
    pl.concat([table, more]).write_csv("manifest.csv")
    folder = fb.challenge("study.toml", "contest")
    test, labels = (
        pl.read_csv(folder / name) for name in ("public/test.csv", "private/manifest.csv")
    )
    assert len(test) == labels["image"].n_unique() < len(labels)
    assert test.drop("id", "path").n_unique() == 1


def test_one_face_cannot_be_singled_out_by_leaving_the_others_empty(contests, fbench):
    contest = contests("landmarks")
    name = contest.names.filter(part="feedback")["id"][0]
    alone = dict.fromkeys(contest.names["id"]) | {
        name: (np.array(contest.perfect()[name]) + 9).tolist()
    }
    board(contest, fbench, {"alone.json": alone})
    assert "nme" not in pl.read_csv("site/feedback-undeclared.csv").columns


def test_a_link_to_the_labels_is_refused(contests, fbench):
    contest = contests("landmarks")
    write("entries/honest.json", contest.perfect())
    Path("entries/sly").mkdir()
    Path("entries/sly/p.csv").symlink_to(contest.private / "manifest.csv")
    done = fbench("leaderboard", "entries", "--challenge", contest.folder, "-o", "site")
    assert "sly is refused: holds a link" in done.stderr
    fbench(
        "leaderboard",
        "entries",
        "--challenge",
        contest.folder,
        "-o",
        ".",
        fails="not for publishing",
    )


@pytest.mark.filterwarnings("ignore::faceland_bench.BenchWarning")
def test_building_again_keeps_the_names_and_never_swaps_training_and_test():
    def contents(folder):
        return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("[!.]*") if p.is_file()}

    protocol = make_clinic(Path("clinic"), "landmarks", subjects=10)
    rows = [f"1,{'train' if n < 3 else 'test'},patient{n:02}\n" for n in range(10)]
    splits = write("splits.csv", "fold,role,subject\n" + "".join(rows[:8]))
    first = contents(fb.challenge(protocol, "a", splits=splits))
    assert contents(fb.challenge(protocol, "a", splits=splits)) == first
    assert contents(fb.challenge(protocol, "b", splits=splits)).keys() != first.keys()
    earlier = set(pl.read_csv("a/private/names.csv").rows())
    fb.challenge(protocol, "a", splits=write("splits.csv", "fold,role,subject\n" + "".join(rows)))
    assert set(pl.read_csv("a/private/names.csv").rows()) > earlier
    write(
        "splits.csv",
        "fold,role,subject\n" + "".join(rows).replace("test,patient05", "train,patient05"),
    )
    with pytest.raises(BenchError, match="would change between training and test"):
        fb.challenge(protocol, "a", splits=splits, overwrite=True)
    Path("a/private/secret.txt").unlink()
    with pytest.raises(BenchError, match="another challenge"):
        fb.challenge(protocol, "a", splits=splits)


def build(train, test, folder="contest"):
    rows = [f"1,train,patient{n:02}" for n in train] + [f"1,test,patient{n:02}" for n in test]
    splits = write("splits.csv", "\n".join(["fold,role,subject", *rows]))
    return fb.challenge("study.toml", folder, splits=splits)


def edit_manifest(*columns):
    pl.read_csv("manifest.csv").with_columns(*columns).write_csv("manifest.csv")


@pytest.mark.filterwarnings("ignore::faceland_bench.BenchWarning")
def test_no_series_of_builds_hands_out_a_test_label():
    make_clinic(Path("."), "landmarks", subjects=8)
    build(range(3), range(3, 8))
    build(range(3), range(4, 8))
    with pytest.raises(BenchError, match="subjects would change .*1, first: patient03"):
        build(range(4), range(4, 8))
    is_moved = pl.col("id") == "patient05/visit1"
    edit_manifest(pl.when(is_moved).then(pl.lit("patient00")).otherwise("subject").alias("subject"))
    with pytest.raises(BenchError, match="images would change .*1, first: patient05/visit1"):
        build(range(3), range(4, 8))
    Path("contest/private/history.csv").unlink()
    with pytest.raises(BenchError, match="history.csv: is missing"):
        build(range(3), range(4, 8))


@pytest.mark.filterwarnings("ignore::faceland_bench.BenchWarning")
def test_a_face_keeps_its_box_when_its_label_is_corrected():
    protocol = make_clinic(Path("."), "landmarks", subjects=8)
    listed = (build(range(3), range(3, 8)) / "public/test.csv").read_text()
    edit_manifest(pl.col("x0") - 3 * (pl.col("id") == "patient05/visit1"))
    with pytest.warns(BenchWarning, match="keep their earlier boxes .1 of"):
        assert (build(range(3), range(3, 8)) / "public/test.csv").read_text() == listed
    write(protocol, protocol.read_text() + "[box]\njitter=0.3\n")
    with pytest.raises(BenchError, match="the boxes of 20 test faces would change"):
        build(range(3), range(3, 8))


def test_subjects_are_added_through_a_copy_of_the_splits():
    with pytest.warns(BenchWarning) as said:
        fb.challenge(make_clinic(Path("."), "detection"), "contest")
        earlier = set(pl.read_csv("contest/private/names.csv").rows())
        Path("manifest.csv").unlink()
        make_clinic(Path("."), "detection", subjects=34)
        splits = Path("contest/private/splits.csv").read_text() + "1,test,patient32\n"
        fb.challenge("study.toml", "contest", splits=write("more.csv", splits))
    assert len(set(pl.read_csv("contest/private/names.csv").rows()) - earlier) == FRAMES
    text = " ".join(str(warning.message) for warning in said)
    assert "grown by 4 faces" in text and "leaves out 1 of the subjects (first: patient33)" in text


def test_a_files_form_tells_no_subject_and_templates_stay_private(fbench):
    make_clinic(Path("."), "recognition", subjects=8)
    kinds = {4: np.uint16, 5: np.float32}
    for subject in (3, 4, 5):
        pixels = np.random.default_rng(0).uniform(0, 255, (70, 70, 3 if subject == 3 else 1))
        cv2.imwrite(f"{subject}.tiff", pixels.astype(kinds.get(subject, np.uint8)))
    odd = {f"patient0{n}/visit{n % 2}": f"{n}.tiff" for n in (3, 4, 5)}
    edit_manifest(
        pl.col("id").replace_strict(odd, default=pl.col("path")).alias("path"),
        (pl.col("subject") + pl.col("modality")).alias("template"),
    )
    with pytest.warns(BenchWarning) as said:
        folder = build(range(3), range(3, 8))
    assert any("only 2 test subjects" in str(warning.message) for warning in said)
    test = pl.read_csv(folder / "public/test.csv")
    for _, side in test.group_by("role"):
        assert len({(folder / "public" / path).stat().st_size for path in side["path"]}) == 1
    bundle = zipfile.ZipFile(folder / "codabench.zip")
    assert b"patient" not in b"".join(map(bundle.read, bundle.namelist()))
    assert test["template"].is_null().all()
    ids = {f"{r}_ids": test.filter(role=r)["id"].to_list() for r in ("probe", "gallery")}
    with pytest.raises(BenchError, match="Give an embedding for each image"):
        fb.check(ids | {"scores": np.ones((15, 5))}, folder / "public/protocol.toml")
    result = fb.score((test["id"].to_list(), np.eye(20) + 1), folder / "private/final.toml")
    assert result.counts["templates"] == 6


def test_the_coverage_does_not_tell_an_images_part(contests, fbench):
    contest = contests("landmarks")
    one_of = {part: contest.names.filter(part=part)["id"][0] for part in ("feedback", "final")}
    board(contest, fbench, {f"{p}.json": contest.perfect() | {i: None} for p, i in one_of.items()})
    assert pl.read_csv("site/feedback-undeclared.csv")["coverage"].to_list() == [98.96, 98.96]


def test_a_runs_folder_is_a_submission_and_two_files_are_not(contests, fbench):
    contest = contests("landmarks")
    fb.run("mean-shape", contest.public / "protocol.toml", "runs")
    fb.run("mean-shape", contest.public / "protocol.toml", "runs", validation=True)
    shutil.move("runs/study-challenge+val", "runs/study-challenge/mean-shape")
    for name in ("two/a.json", "two/b.json", "same.json", "same/p.json"):
        write(f"runs/study-challenge/{name}", contest.perfect())
    done = fbench("leaderboard", "runs/study-challenge", "--challenge", contest.folder, "-o", "s")
    assert "two is refused: holds several submissions (a.json, b.json)" in done.stderr
    assert set(pl.read_csv("s/feedback-undeclared.csv")["name"]) == {"same", "same.json"}
    assert pl.read_csv("s/feedback-protocol-data-only.csv")["name"].to_list() == ["mean-shape"]


def test_the_visible_source_goes_out_without_the_test_subjects():
    public = fb.challenge("demo-landmarks", "contest") / "public"
    fold = fb.load(public / "protocol.toml").fold(1)
    assert (len(fold.trainval), len(fold.test)) == (360, 180)
    assert set(fold.auxiliary.subjects) == set(fold.train.subjects)
    assert pl.read_csv(public / "train.csv")["subject"].n_unique() == 40


def test_export_says_whom_it_is_for(fbench):
    said = (
        fbench("export", "--help").stdout,
        fbench("export", "demo-landmarks", "-o", "lists").stdout,
    )
    for text in (*said, Path("lists/README.txt").read_text()):
        assert "holds the labels" in " ".join(text.split()) and "fbench challenge" in " ".join(
            text.split()
        )
