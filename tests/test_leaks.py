"""No test subject reaches a model unnoticed, by any route."""

import hashlib
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import write
from lab import LAB, MATCH, SUBJECTS, make_lab, read_rows, subjects_of, write_rows
from pytest import approx

import faceland_bench as fb
from faceland_bench import BenchError
from faceland_bench.datasets.manifest import Manifest
from faceland_bench.formats.csv_files import with_declarations
from faceland_bench.formats.submission import Declared
from faceland_bench.imaging import decoding
from faceland_bench.protocol.leaks import plain_name
from faceland_bench.tasks import open_benchmark

pytestmark = pytest.mark.filterwarnings("ignore::faceland_bench.BenchWarning")
MODEL = "runs/lab/mean-shape/fold-1"


def with_auxiliary(manifest, pairs="random"):
    text = f'extends="lab.toml"\n[auxiliary]\nmanifest="{manifest}"\npairs="{pairs}"'
    return write("lab/own.toml", text)


def auxiliary_people(protocol):
    return {name[:3] for name in open_benchmark(protocol).auxiliary(1).ids}


def test_spellings_of_one_name():
    assert {plain_name(n) for n in ("S07", "s_7", "subject-007", "7", "Person 07")} == {"7"}
    assert len({plain_name(n) for n in ("v1-11", "v11-1", "f-005", "m-005", "5", "50")}) == 6


@pytest.mark.parametrize("spell", [str, str.upper, lambda name: f"guest{name[::-1]}"])
def test_an_auxiliary_manifest_loses_the_test_subjects(lab, spell):
    write_rows("lab/all.csv", [row | {"subject": spell(row["subject"])} for row in lab])
    assert auxiliary_people(with_auxiliary("all.csv")) == subjects_of("trainval")
    assert auxiliary_people(with_auxiliary("../lab/manifest.csv")) == subjects_of("trainval")


def test_a_renamed_copy_in_another_format_and_folder(lab):
    for row in lab:
        decoding.write_image(
            f"copy/{row['id']}.tiff", decoding.read_image(f"lab/{row['path']}").astype("u2")
        )
    renamed = [r | {"subject": f"x{r['subject'][::-1]}", "path": f"{r['id']}.tiff"} for r in lab]
    write_rows("copy/manifest.csv", renamed)
    assert auxiliary_people(with_auxiliary("../copy/manifest.csv")) == subjects_of("trainval")


def test_other_people_with_the_same_names_stay_unless_declared_the_same(lab):
    make_lab("other", seed=1)
    assert auxiliary_people(with_auxiliary("../other/manifest.csv")) == set(SUBJECTS)
    paired = with_auxiliary("../other/manifest.csv", "same-subject")
    assert auxiliary_people(paired) == subjects_of("trainval")
    across = write(
        "lab/across.toml",
        'extends="lab.toml"\n[train]\nprotocol="../other/lab.toml"\n[split]\nrule="none"',
    )
    assert not fb.run("mean-shape", across, "runs", fold=1).unranked
    fb.run("mean-shape", "other/lab.toml", "elsewhere", fold=2)
    rows = fb.predict("elsewhere/lab/mean-shape/fold-2", "lab")
    assert not fb.score(rows, LAB, fold=1).unranked


def test_another_protocols_training_side(lab):
    write_rows("lab/second.csv", [row | {"subject": row["subject"].upper()} for row in lab])
    sides = '[test]\nmanifest="second.csv"\n[train]\nprotocol="lab.toml"'
    with pytest.raises(BenchError, match="trains on its test subjects"):
        fb.run("mean-shape", write("lab/own.toml", f'task="landmarks"\n{sides}'), "runs")


def test_exported_lists_share_no_subject(lab):
    fb.export(LAB, "lists", fold=1)
    train, val, auxiliary = (
        {row["subject"] for row in read_rows(f"lists/fold-1/{name}.csv")}
        for name in ("train", "val", "auxiliary")
    )
    assert auxiliary == train == subjects_of("train") and len(val) == 2


def test_a_test_image_listed_under_a_training_subject_is_left_out(lab):
    usual, tested = fb.load(LAB).fold(1).trainval.ids, min(subjects_of("test"))
    again = {"subject": min(subjects_of("train"))}
    copies = [r | again | {"id": f"again/{r['id']}"} for r in lab if r["subject"] == tested]
    write_rows("lab/manifest.csv", lab + copies)
    assert fb.load(LAB).fold(1).trainval.ids == usual
    assert "left 4 images" in fb.run("mean-shape", LAB, "runs", fold=1).notes[-1]


def test_blank_frames_are_nobody(lab):
    for row in lab[::5]:
        decoding.write_image(f"lab/{row['path']}", np.zeros((48, 48), np.uint8))
    assert len(fb.load(LAB).fold(1).trainval) == 32


@pytest.mark.parametrize("name", ["preds.json", "preds.csv", None])
def test_what_a_model_has_seen_travels_with_its_predictions(lab, name):
    fb.run("mean-shape", LAB, "runs", fold=1)
    rows = fb.predict(MODEL, "lab", name)
    assert not fb.score(name or rows, LAB, fold=1).unranked
    everyone = write("lab/all.toml", 'extends="lab.toml"\n[split]\nrule="none"\nfolds=1')
    write_rows("labels/manifest.csv", [{k: v for k, v in r.items() if k != "path"} for r in lab])
    for options in (
        {"protocol": everyone},
        {"protocol": everyone, "data": "labels"},
        {"truth": "lab"},
    ):
        assert "trained on 8 of the subjects" in fb.score(name or rows, **options).unranked
    assert "trained on 2 of" in fb.score(name or rows, LAB, fold=1, validation=True).unranked
    if name:
        with pytest.raises(BenchError, match="trained on fold 1"):
            fb.score(name, LAB, fold=2)


def test_weights_remember_what_they_have_seen_outside_their_folder(lab):
    quick = {"preset": "smoke", "settings": {"steps": 1}}
    fb.pretrain("lab", "start", **quick)
    fb.predict("start", "lab", "embeddings.npz")
    assert "trained on 12 of" in fb.score("embeddings.npz", MATCH).unranked
    shutil.copy("start/model.safetensors", "bare.safetensors")
    fb.export_model("start", "bare.onnx")
    for entrant, settings in {
        "lightcnn": {"init": "bare.safetensors"},
        "onnx": {"model": "bare.onnx"},
    }.items():
        with pytest.raises(BenchError, match="trained on 12 test subjects"):
            fb.run(entrant, MATCH, "runs", settings=settings)


def test_only_the_labels_undo_the_box_jitter(lab):
    protocol = write("lab/jitter.toml", 'extends="lab.toml"\n[box]\njitter=0.2')
    benchmark = open_benchmark(protocol)
    test = benchmark.test(1)
    shifts = (test.boxes - test.exact_boxes) / test.jitter[:, None]
    digests = [hashlib.sha256(f"0:box:{name}".encode()).digest() for name in test.ids]
    guessed = np.array([np.frombuffer(digest, ">u4")[:4] / 2**31 - 1 for digest in digests])
    assert abs(np.corrcoef(shifts.ravel(), guessed.ravel())[0, 1]) < 0.35

    write_rows("copy/manifest.csv", lab[::-1])
    assert open_benchmark(protocol, "copy").test(1).boxes == approx(test.boxes)
    points = benchmark.manifest.points.copy()
    points[benchmark.test(2).rows[0], 0, 0] += 0.01
    Manifest.of(benchmark.manifest.table, points).write("changed")
    assert np.abs(open_benchmark(protocol, "changed").test(1).boxes - test.boxes).mean() > 1

    fb.export(protocol, "out/lists")
    fb.run("mean-shape", protocol, "out/runs")
    fb.leaderboard("out/runs", "out/site", protocols=protocol)
    published = b"".join(path.read_bytes() for path in Path("out").rglob("*") if path.is_file())
    assert test.jitter_key[:8].encode() not in published


def test_a_model_of_other_people_may_be_scored_on_any_fold(lab):
    make_lab("other", seed=1)
    rows = read_rows("other/manifest.csv")
    write_rows("other/manifest.csv", [row | {"subject": "x" + row["subject"]} for row in rows])
    fb.run("mean-shape", Path("other/lab.toml").rename("other/other.toml"), "runs", fold=1)
    fb.predict("runs/other/mean-shape/fold-1", "lab", "preds.json")
    assert not fb.score("preds.json", LAB, fold=2).unranked


def test_every_row_of_a_csv_carries_a_mark():
    table = pl.DataFrame({"id": list("abcd")})
    marked = with_declarations(
        table, Declared(seen=["m1", "m2", "of-c"]), ["of-a", "of-b", "of-c", "of-d"]
    )
    assert marked["seen"].to_list() == ["m1", "m2", "of-c m1", "m2"]
