import hashlib
import json
from pathlib import Path

import inputs
import numpy as np
import polars as pl
import pytest
from helpers import csv_text, faces, values_of, write
from pytest import approx

import faceland_bench as fb
from faceland_bench import BenchError, BenchWarning, metrics, seeding, tasks
from faceland_bench.datasets.manifest import Manifest, read_manifest
from faceland_bench.formats.json_files import write_json
from faceland_bench.protocol import catalogue
from faceland_bench.scoring.audit import audit
from faceland_bench.tasks import open_benchmark


def audited(result):
    task = tasks.get(result.task)
    return audit(result, task.evidence, task.metrics)


def test_figures_are_means_over_folds_in_percent(demo, predictions):
    given = predictions()
    result, errors = fb.score(given, "demo-landmarks"), []
    for fold in demo.folds:
        truth, points = demo.test(fold).points, np.array(list(given["folds"][str(fold)].values()))
        errors.append(
            100
            * np.linalg.norm(points - truth, axis=2)
            / np.linalg.norm(truth[:, :1] - truth[:, 1:2], axis=2)
        )
    nme = result.metrics["nme"]
    assert (nme.value, nme.fold_std) == approx(
        (np.mean(errors), np.std(np.mean(errors, axis=(1, 2))))
    )
    assert nme.ci[0] < nme.value < nme.ci[1] and result.metrics["max"].ci is None
    assert result.points["nose_base"]["nme"] == approx(np.mean(errors, axis=(0, 1))[2])
    far = [
        e[demo.test(k + 1).column("range").to_numpy() == "7.5"].mean() for k, e in enumerate(errors)
    ]
    assert result.groups["range"]["7.5"]["nme"] == approx(np.mean(far))
    assert result.synthetic and "synthetic-001" not in result.to_json().decode()


def test_results_round_trip_and_ignore_row_order(demo, predictions):
    given = predictions()
    given["folds"]["2"][demo.test(2).ids[0]] = None
    result = fb.score(given, "demo-landmarks")
    result.save("result.json")
    assert fb.Result.load("result.json") == result and audited(result)
    header, *rows = (demo.manifest.folder / "manifest.csv").read_text().splitlines()
    write("other/manifest.csv", "\n".join([header, *rows[::-1]]))
    reordered = {"folds": {k: dict(reversed(v.items())) for k, v in given["folds"].items()}}
    again = fb.score(reordered, "demo-landmarks", data="other")
    assert (again.signature, again.metrics) == (result.signature, result.metrics)


def test_the_signature_follows_what_changes_a_figure(demo, predictions):
    moved = demo.manifest.points.copy()
    moved[demo.test(1).rows[0], 0, 0] += 0.002
    Manifest.of(demo.manifest.table, moved).write("moved")
    changes = [{}, {"fold": 1}, {"threshold": 0.08}, {"normaliser": "box"}, {"data": "moved"}]
    assert len({fb.score(predictions(), "demo-landmarks", **c).signature for c in changes}) == 5


def test_everything_missing(demo):
    result = fb.score(dict.fromkeys(demo.test(1).ids), "demo-landmarks", fold=1)
    assert (result["nme"], result["auc"], result["fr"]) == (None, 0, 100) and audited(result)


def test_absent_unknown_and_repeated_ids(fbench, predictions):
    given = predictions()
    name, points = given["folds"]["2"].popitem()
    fbench(
        "score",
        write("a.json", given),
        "-p",
        "demo-landmarks",
        fails="1 of 180 test images in fold 2",
    )
    given["folds"]["2"] |= {name: points, "nobody": points}
    fbench(
        "score",
        write("b.json", given),
        "-p",
        "demo-landmarks",
        fails="not in the dataset (first: nobody)",
    )
    twice = json.dumps(given).replace("nobody", name)
    fbench("score", write("c.json", twice), "-p", "demo-landmarks", fails="repeated")
    fbench(
        "score",
        write("d.json", twice.replace(name, f"images/{name}.png", 1)),
        "-p",
        "demo-landmarks",
        fails="repeated",
    )


def test_one_model_for_all_folds(predictions):
    every = {k: v for fold in predictions()["folds"].values() for k, v in fold.items()}
    assert fb.score(every, "demo-landmarks").unranked
    assert fb.score({"folds": dict.fromkeys("123", every)}, "demo-landmarks").unranked
    assert fb.score(
        {"predictions": every, "training_data": "Demo + 300W"}, "demo-landmarks"
    ).unranked
    outside = fb.score({"predictions": every, "training_data": ["300W"]}, "demo-landmarks")
    assert (outside.unranked, outside.track) == (None, "outside data")
    declared = {"predictions": every, "trained_on_fold": 2}
    with pytest.raises(BenchError, match="Pass --fold 2"):
        fb.score(declared, "demo-landmarks")
    assert fb.score(declared, "demo-landmarks", fold=2).unranked is None


def test_one_file_a_fold(predictions):
    given = predictions()
    for fold, rows in given["folds"].items():
        write(f"fold{fold}.json", rows)
    assert (
        fb.score("fold{fold}.json", "demo-landmarks").metrics
        == fb.score(given, "demo-landmarks").metrics
    )


def test_own_splits(demo):
    rows = [
        f"{k},{'test' if (n + k) % 2 else 'train'},synthetic-{n:03}"
        for k in (1, 2)
        for n in range(1, 61)
    ]
    splits = write("splits.csv", "\n".join(["fold,role,subject", *rows]))
    own = open_benchmark("demo-landmarks", splits=splits)
    given = {"folds": {k: (own.test(k).ids, own.test(k).points + 0.3) for k in own.folds}}
    result = fb.score(given, "demo-landmarks", splits=splits)
    assert (result.fold_status, result.counts["expected"], result.protocol) == (
        "own",
        540,
        "demo-landmarks",
    )
    assert not set(own.train(1).subjects) & set(own.test(1).subjects)
    with pytest.raises(BenchError, match="--splits"):
        fb.score(given, "demo-landmarks")
    for extra, message in (
        ("1,test,synthetic-001", "subject-disjoint"),
        ("1,test,x", "not in this"),
    ):
        with pytest.raises(BenchError, match=message):
            open_benchmark(
                "demo-landmarks", splits=write("bad.csv", f"{splits.read_text()}\n{extra}")
            )


def test_a_partial_copy_is_renamed(demo):
    keep = (demo.manifest.ids != demo.test(1).ids[0]).to_numpy()
    part = Manifest.of(demo.manifest.table.filter(keep), demo.manifest.points[keep])
    part.write("part")
    with pytest.warns(BenchWarning, match="expected 540 images, found 539"):
        result = fb.score((part.ids, part.points), "demo-landmarks", data="part")
    assert result.protocol == "demo-landmarks+partial" and "+partial" in result.signature


def test_outliers_by_hand():
    truth, ids = faces(2), ["a", "b"]
    cross = np.array([[1, 0], [-1, 0], [0, 1], [0, -1]])[:, None] * 1.5**0.5  # covariance I
    clouds = np.concatenate([truth[0] + cross, truth[1] + cross])
    clouds[4:, 4] = truth[1, 4]
    marks = write("marks.csv", csv_text(np.repeat(ids, 4), clouds, annotator=list("wxyz") * 2))
    predicted = truth.copy()
    predicted[0, :3, 0] += [2.4, 2.5, 3.1]  # squared: 5.76, 6.25, 9.61; the cuts are 5.99 and 9.21
    result = fb.score((ids, predicted), truth=(ids, truth), annotations=marks)
    assert (result["outliers@95"], result["outliers@99"], result["hotelling@95"]) == approx(
        (200 / 9, 100 / 9, 0)
    )
    assert result.counts["degenerate"] == 1


def test_arl_at_full_size(fbench, monkeypatch):
    monkeypatch.setenv("FBENCH_HOME", "home")
    message = fbench(
        "score", "preds.json", "--protocol", "arl-p1", fails="fbench data import arl"
    ).stderr
    assert "Army Research Laboratory" in message
    benchmark = open_benchmark("arl-p1", inputs.arl_manifest(Path("home/arl")))
    write_json("preds.json", inputs.arl_predictions(benchmark))
    result = json.loads(
        fbench("score", "preds.json", "--protocol", "arl-p1", "--format", "json").stdout
    )
    assert [fold["counts"]["expected"] for fold in result["folds"]] == [17_280] * 5
    assert (result["protocol"], result["fold_status"]) == ("arl-p1", "reconstructed")
    assert set(benchmark.test(1).column("frame").cast(pl.Int32) % 2) == {1}
    order = seeding.shuffled(set(benchmark.manifest.subjects), 0, 3)
    assert set(benchmark.test(3).subjects) == set(order[30:])
    assert "Mine†" in str(fb.table(fb.score("preds.json", "arl-p1", name="Mine"), "poster2021:8"))


def test_seeded_choices_are_sha256():

    expected = sorted("abcdef", key=lambda s: hashlib.sha256(f"0:1:{s}".encode()).hexdigest())
    assert seeding.shuffled("fedcba", 0, 1) == expected


def test_boxes_and_their_frozen_jitter(demo):
    test = demo.test(1)
    low, high = test.points.min(axis=1), test.points.max(axis=1)
    assert test.exact_boxes == approx(
        np.hstack([low - 0.7 * (high - low), high + 0.7 * (high - low)])
    )
    moves = (test.boxes - test.exact_boxes) / test.normalisers[:, None]
    assert 0.19 < np.abs(moves).max() <= 0.2 and abs(moves.mean()) < 0.02
    assert np.array_equal(open_benchmark("demo-landmarks").test(1).boxes, test.boxes)


@pytest.mark.parametrize("name", catalogue.names())
def test_every_protocol_describes_itself_as_a_usable_file(name, fbench):
    assert catalogue.get(write("copy.toml", fbench("protocols", name).stdout)) == catalogue.get(
        name
    )
    assert name in fbench("protocols").stdout


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('extends = "arl-p1"\ntreshold = 0.1', "unknown field `treshold`"),
        ('extends = "own.toml"', "extends itself"),
        ('extends = "arl-p1"\nname = "arl-p1"\nthreshold = 0.2', "another name"),
        ('task = "landmarks"', "needs a dataset"),
        ("task = ", "not valid TOML"),
    ],
)
def test_bad_protocol_files(text, message):
    with pytest.raises(BenchError, match=message):
        catalogue.get(write("own.toml", text))


def test_listed_folds_must_be_subject_disjoint():
    write("manifest.csv", "id,subject,modality,f\na,1,x,train\nb,1,x,gallery\nc,1,y,probe\n")
    own = write(
        "own.toml",
        'task="recognition"\n[test]\nmanifest="manifest.csv"\n[split]\nrule="column"\ncolumns=["f"]',
    )
    with pytest.raises(BenchError, match="not subject-disjoint"):
        open_benchmark(own).test(1)


def test_export_then_check_without_labels(fbench, demo, predictions):
    fbench("export", "demo-landmarks", "-o", "out")
    test, train, val = (
        read_manifest(f"out/fold-1/{name}.csv") for name in ("test", "train", "val")
    )
    assert test.points is None and "subject" not in test.table.columns
    assert test.boxes == approx(demo.test(1).boxes, abs=1e-3)
    assert (len(train), len(val)) == (288, 72) and not set(train.subjects) & set(val.subjects)
    assert (
        "540 of them missing" in fbench("check", "out/template.json", "-p", "demo-landmarks").stdout
    )
    Manifest.of(demo.manifest.table).write("blind")
    swapped = {
        "folds": {
            k: {i: np.flip(p, 1).tolist() for i, p in v.items()}
            for k, v in predictions()["folds"].items()
        }
    }
    done = fbench(
        "check", write("swapped.json", swapped), "-p", "demo-landmarks", "--data", "blind"
    )
    assert "swapping x and y" in done.stderr
    assert not fbench(
        "check", write("good.json", predictions()), "-p", "demo-landmarks", "--data", "blind"
    ).stderr


def test_check_before_the_data_is_at_hand(fbench):
    rows = dict(zip("abc", faces(3)[..., ::-1].tolist(), strict=True))
    said = fbench("check", write("a.json", rows), "-p", "arl-p1").stderr
    assert "ids were not checked" in said and "swapping x and y" in said
    fbench(
        "check", write("b.json", {"folds": {"1": rows}}), "-p", "arl-p1", fails="has folds 1, but"
    )


def test_recognition_result():
    benchmark = open_benchmark("demo-recognition")
    vectors = inputs.embeddings(benchmark.manifest.subject_codes, 2.0, 0, 64)
    result = fb.score((benchmark.manifest.ids, vectors), "demo-recognition", far=0.05)
    matches = []
    for test in map(benchmark.test, benchmark.folds):
        sides = (test.rows[test.in_gallery], test.rows[~test.in_gallery])
        matches.append(
            metrics.match(
                *(a[s] for s in sides for a in (vectors, benchmark.manifest.subject_codes))
            )
        )
    assert result["vr@5e-2"] == approx(100 * np.mean([m.vr_at_far(0.05) for m in matches]))
    assert result["rank5"] == approx(100 * np.mean([m.rank(5) for m in matches]))
    assert result["vr@1e-4"] is None and "5,220" in result.metrics["vr@1e-4"].reason
    assert result.metrics["vr@1e-3"].ci is None and result.metrics["vr@1e-2"].ci
    assert audited(result)


def test_options_that_do_not_apply_are_refused(fbench, predictions):
    path = write("preds.json", predictions())
    fbench("score", path, "-p", "demo-landmarks", "--far", "0.1", fails="--far does not apply")
    fbench("score", path, "-p", "demo-landmarks", "-o", path, fails="would be overwritten")
    fbench("score", path, "-p", "demo-landmark", fails="Did you mean demo-landmarks?")
    fbench("score", path, fails="--protocol")
    assert values_of(fb.score(path, "demo-landmarks")) == values_of(
        fb.score(predictions(), "demo-landmarks")
    )
