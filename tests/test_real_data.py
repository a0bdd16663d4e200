"""Real files, when FBENCH_REAL_DATA names them."""

import json
import re
import subprocess
import sys
from pathlib import Path

import inputs
import numpy as np
import pytest
from helpers import ROOT, ljson, write
from pytest import approx
from sklearn.metrics import roc_curve
from sklearn.metrics.pairwise import cosine_similarity

import faceland_bench as fb
from faceland_bench import schemes
from faceland_bench.datasets.checks import check_manifest
from faceland_bench.formats.reading import POINTS, read_submission
from faceland_bench.imaging import decoding
from faceland_bench.tasks import open_benchmark

pytestmark = pytest.mark.filterwarnings("ignore::faceland_bench.BenchWarning")
PROBES = [6208, 6232, 6210, 6055, 6204, 6191, 6247, 6222, 6162, 6245]
NIR_TRAINING = [6185, 6161, 6183, 6338, 6189, 6202, 6146, 6171, 6231, 6148]


def shapes(path):
    return read_submission(path, POINTS).parts[None]


def test_spiga(real):
    paths = [
        real / f"landmark_files/spiga/300wpublic_{n}.json" for n in ("predictions", "ground_truth")
    ]
    converted = write(
        "preds.json", {r["imgpath"]: r["landmarks"] for r in json.loads(paths[0].read_text())}
    )
    for source in (converted, paths[0]):
        result = fb.score(source, truth=paths[1], normaliser="corners", threshold=0.08)
        assert result["nme"] == approx(2.993687, abs=5e-7) and not result.diagnosis
        assert (result["auc"], result["fr"]) == approx((62.7205, 0.7257), abs=5e-5)
    five = fb.score(converted, truth=paths[1], scheme=5)
    assert five["nme"] == approx(2.253866, abs=5e-7) and not five.diagnosis
    rows = shapes(converted)
    assert "1-based" in fb.score((rows.ids, rows.values + 1), truth=paths[1]).diagnosis[0]
    tip = schemes.named("68").to_five(rows.values)
    tip[:, 2] = rows.values[:, 30]
    assert "tip" in fb.score((rows.ids, tip), truth=paths[1]).diagnosis[0]


def test_casia_counts_and_a_scikit_learn_oracle(real):
    manifest = fb.import_dataset("casia-nir-vis", real / "casia", "casia").manifest
    benchmark = open_benchmark("casia-nir-vis", "casia")
    vectors = inputs.embeddings(manifest.subject_codes, 1.0, 0, 64)
    flattened = "NIR/" + manifest.ids.str.replace_all("/", "_") + ".jpg"
    result = fb.score((flattened, vectors), "casia-nir-vis", data="casia")
    assert result.protocol == "casia-nir-vis" and result.counts["subjects"] == 715
    assert [
        (f.counts["gallery"], f.counts["probes"], f.counts["impostors"]) for f in result.folds
    ] == [(358, n, 357 * n) for n in PROBES]
    assert [int((~benchmark.train(k).in_gallery).sum()) for k in benchmark.folds] == NIR_TRAINING
    row = {name.lower(): place for place, name in enumerate(manifest.ids)}
    for fold in result.folds:
        lists = [
            (real / f"casia/protocols/{n}_{fold.fold}.txt").read_text().split()
            for n in ("nir_probe", "vis_gallery")
        ]
        who = [np.array([line.split("\\")[2] for line in lines]) for lines in lists]
        sides = [
            vectors[[row[line[:-4].replace("\\", "/").lower()] for line in lines]].astype(float)
            for lines in lists
        ]
        scores, same = cosine_similarity(*sides), who[0][:, None] == who[1]
        far, vr, _ = roc_curve(same.ravel(), scores.ravel(), drop_intermediate=False)
        assert fold.metrics["rank1"] == approx(
            100 * np.mean(who[1][scores.argmax(axis=1)] == who[0])
        )
        assert fold.metrics["eer"] == approx(100 * np.maximum(far, 1 - vr).min())
        for power in (2, 3, 4):
            assert fold.metrics[f"vr@1e-{power}"] == approx(100 * vr[far <= 10.0**-power].max())
    dev = open_benchmark("casia-nir-vis-dev", "casia")
    assert not dev.shortfalls([1]) and np.bincount(dev.train(1).in_gallery).tolist() == [6270, 2480]


def test_casia_shaped_run(real, fbench):
    """Generated images laid out by the real lists: import, train, embed, score ten folds."""
    keys = fb.import_dataset("casia-nir-vis", real / "casia", "lists").manifest
    faces = np.random.default_rng(0).integers(0, 200, (715, 4, 4)).repeat(4, 1).repeat(4, 2)
    noise = np.random.default_rng(1).integers(0, 50, (len(keys), 16, 16))
    for key, pixels in zip(keys.ids, faces[keys.subject_codes] + noise, strict=True):
        decoding.write_image(f"casia/{key}.bmp", pixels.astype(np.uint8))
    Path("casia/protocols").symlink_to(real / "casia/protocols")
    fbench("data", "import", "casia-nir-vis", "casia", "-o", "data")
    small = (
        "--preset",
        "smoke",
        "--set",
        "steps=5",
        "--set",
        "size=16",
        "--set",
        "width=0.05",
        "--set",
        "rate=1e-4",
    )
    fbench("run", "cdl", "-p", "casia-nir-vis", "--data", "data", "-o", "runs", *small)
    result = fb.Result.load("runs/casia-nir-vis/cdl/result.json")
    assert [fold.counts["probes"] for fold in result.folds] == PROBES and result["rank1"] > 10


def test_pts_and_ljson_agree_with_menpo(real):
    script = (
        "import json, sys, menpo.io\n"
        "groups = menpo.io.import_landmark_file(sys.argv[1]).values()\n"
        "print(json.dumps(max((g.points[:, ::-1].tolist() for g in groups), key=len)))"
    )
    paths = [path for path in (real / "landmark_files/menpo").iterdir() if path.suffix != ".txt"]
    assert len(paths) == 5
    for path in paths:
        theirs = json.loads(subprocess.check_output([sys.executable, "-c", script, path]))
        assert shapes(path).values[0] == approx(np.array(theirs), abs=1e-4)


def test_dlib_xml(real):
    path = real / "landmark_files/dlib/testing_with_face_landmarks.xml"
    rows, text = shapes(path), path.read_text("latin-1")
    assert rows.values.shape == (25, 68, 2) and rows.ids[0] == "2008_002470.jpg#1"
    assert rows.values.ravel().tolist() == [
        int(v) for p in re.findall(r"x='(\d+)' y='(\d+)'", text) for v in p
    ]
    reversed_faces = re.sub(r"(?s)(<box.*?</box>)(\s*)(<box.*?</box>)", r"\3\2\1", text, count=1)
    assert fb.score(write("a.xml", reversed_faces), truth=path)["nme"] == 0


@pytest.mark.parametrize(
    ("name", "scheme"), [("300w", "68"), ("wflw", "98"), ("lapa", "106-lapa"), ("cofw", None)]
)
def test_coco_files_and_their_schemes(real, name, scheme):
    path = real / f"landmark_files/mmpose/test_{name}.json"
    points = shapes(path).values
    assert (
        points[0].ravel().tolist()
        == np.reshape(json.loads(path.read_text())["annotations"][0]["keypoints"], (-1, 3))[:, :2]
        .ravel()
        .tolist()
    )
    if scheme:
        kind = schemes.named(scheme)
        five = kind.to_five(points)
        assert (five[:, [0, 3], 0] < five[:, [1, 4], 0]).all()
        assert (five[:, :2, 1].mean(1) < five[:, 2, 1]).all() and (
            five[:, 2, 1] < five[:, 3:, 1].mean(1)
        ).all()
        assert (abs(kind.normaliser(points, "corners") / kind.normaliser(points) - 1.4) < 0.2).all()


def test_bob_and_pyeer(real):
    for name in ("scores-cmc-4col.txt", "scores-cmc-5col.txt"):
        assert fb.score(real / "score_files/bob" / name).curves["cmc"]["y"][:5] == [
            76,
            89,
            96,
            98,
            100,
        ]
    for name, (claimed, true) in {
        "dev-2col.txt": (0, None),
        "dev-4col.txt": (0, 1),
        "dev-5col.txt": (0, 2),
    }.items():
        rows = [line.split() for line in (real / "score_files/bob" / name).read_text().splitlines()]
        rows = [
            r for r in rows if r[-1] != "nan" or r[claimed] == ("1" if true is None else r[true])
        ]
        scores = [float(row[-1]) for row in rows]
        same = [row[claimed] == ("1" if true is None else row[true]) for row in rows]
        far, vr, _ = roc_curve(same, np.nan_to_num(scores, nan=-99), drop_intermediate=False)
        assert fb.score(real / "score_files/bob" / name)["eer"] == approx(
            100 * np.maximum(far, 1 - vr).min()
        )
    lists = [real / f"score_files/pyeer/exp2_{kind}.txt" for kind in ("true", "false")]
    assert fb.score(lists[0], impostors=lists[1])["vr@1e-3"] == approx(81.1111, abs=1e-4)


def test_bobs_hter_and_identification_rate(real):
    """The expected values are what bob.measure 6.1.1 gives on these files."""
    folder = real / "score_files/bob"
    lines = (folder / "dev-2col.txt").read_text().splitlines(keepends=True)
    dev = write("dev.txt", "".join(line for line in lines if "nan" not in line))
    result = fb.score(folder / "dev-4col.txt", dev=dev)
    assert result.folds[0].decisions["dev"].threshold == approx(-0.0080253, abs=1e-7)
    assert (result["fmr"], result["fnmr"]) == approx((7.30769, 6.15385), abs=1e-5)
    assert fb.score(folder / "dev-4col.txt", dev=dev, far=0.1)["hter"] == approx(11.85897, abs=1e-5)
    lines = (folder / "scores-cmc-4col.txt").read_text().splitlines(keepends=True)
    enrolled = sorted({line.split()[0] for line in lines}, key=int)[::2]
    half = write("open.txt", "".join(line for line in lines if line.split()[0] in enrolled))
    assert fb.score(half)["tpir@1e-1"] == approx(70)  # at our threshold; at its own, bob gives 68


def test_claims_on_real_files(real):
    spiga = real / "landmark_files/spiga"
    [nme, auc] = fb.score(
        spiga / "300wpublic_predictions.json",
        truth=spiga / "300wpublic_ground_truth.json",
        claim=["nme=2.99", "auc=62.72"],
    ).claims
    assert "only with --normaliser corners (2.9937)" in nme
    assert "--normaliser corners and --threshold 0.08" in auc
    [genuine] = real.rglob("exp2_true.txt")
    lists = {"impostors": genuine.with_name("exp2_false.txt")}
    ours, nearest = fb.score(genuine, claim=["vr@1e-3=81.1111", "vr@1e-3=85.00"], **lists).claims
    assert "reproduces. " in ours and "insightface" in nearest
    assert not any(rule in nearest for rule in ("DVG", "pyeer", "interpolated", "bob"))


def test_puj_and_london(real):
    for name, counts in {"puj": (426, 40, 157), "london": (102, 102, 102)}.items():
        findings = check_manifest(fb.import_dataset(name, real / name, f"data/{name}").manifest)
        assert not findings.problems
        assert (
            tuple(findings.counts[key] for key in ("images", "subjects", "with points")) == counts
        )
    landmarks, sensors = (
        open_benchmark("puj-landmarks", "data"),
        open_benchmark("puj-sensors", "data"),
    )
    assert not landmarks.shortfalls([1, 2, 3]) and not sensors.shortfalls([1])
    assert len({s for k in landmarks.folds for s in landmarks.test(k).subjects}) == 30
    assert len(landmarks.auxiliary(1)) == 102
    assert set(sensors.test(3).column("camera").filter(sensors.test(3).in_gallery)) == {"T360"}
    assert fb.run("mean-shape", "puj-landmarks", "runs", data="data")["nme"] == approx(12, abs=1.5)
    for stored in (ROOT / "results/puj-landmarks").rglob("preds.json"):
        again = fb.score(stored, "puj-landmarks", data="data")
        kept = fb.Result.load(stored.with_name("result.json"))
        assert (again.signature, again["nme"]) == (kept.signature, approx(kept["nme"]))


def test_sftl54(real):
    manifest = fb.import_dataset("sftl54", real / "sftl54", "out").manifest
    for protocol in ("sftl54", "sftl54-5pt"):
        result = fb.score((manifest.ids, manifest.points), protocol, data="out")
        assert (result.protocol, result.counts["expected"], result.counts["subjects"]) == (
            protocol,
            576,
            32,
        )
    frontal = manifest.points[(manifest.column("position") == "1").to_numpy()]
    shape = (frontal - frontal.mean(axis=1, keepdims=True)).mean(axis=0)
    assert np.abs(shape[schemes.named("54").mirror] * (-1, 1) - shape).max() < 8


def test_rwth_names(real):
    for name in (real / "names/rwth_2672_of_2935.txt").read_text().split():
        write(f"rwth/{name}", b"")
        write(f"rwth/{name[:-4]}.ljson", ljson(np.arange(136.0).reshape(68, 2)))
    manifest = fb.import_dataset("rwth", "rwth", "out").manifest
    assert (len(manifest), manifest.subjects.n_unique(), (manifest.column("path") == "").sum()) == (
        2672,
        87,
        0,
    )
    assert (
        fb.score((manifest.column("path"), manifest.points), "rwth", data="out").protocol
        == "rwth+partial"
    )


def test_cufs_names(real):
    names = [
        line.split()[0] for line in (real / "names/cufs/all-cuhk.txt").read_text().splitlines()
    ]
    for path in (real / "names/cufs").glob("*_file_names_*"):
        names += [f"{path.stem}/{name}" for name in path.read_text().replace("'", "").split()]
    for name in names:
        write(f"cufs/{name}.jpg", b"")
    manifest = fb.import_dataset("cufs", "cufs", "out").manifest
    assert manifest.subjects.value_counts()["count"].to_list() == [2] * 606
    student, whole = open_benchmark("cufs-student", "out"), open_benchmark("cufs", "out")
    assert (len(student.train(1)), len(student.test(1)), len(whole.test(1))) == (176, 200, 600)


def test_cufsf_names(real):
    for name in (real / "names/cufsf/feret_filenames.txt").read_text().split():
        write(f"cufsf/photo/{name[:-4]}.tif", b"")
        write(f"cufsf/sketch/{name[:5]}.jpg", b"")
    Path("cufsf/points").symlink_to(real / "names/cufsf")
    manifest = fb.import_dataset("cufsf", "cufsf", "out").manifest
    assert manifest.points[:2].tolist() == [[[312, 348], [450, 352]], [[101, 164], [163, 160]]]
    benchmark = open_benchmark("cufsf", "out")
    assert not benchmark.shortfalls([1]) and (len(benchmark.train(1)), len(benchmark.test(1))) == (
        1000,
        1388,
    )
