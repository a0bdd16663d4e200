import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, write
from own_entrants import Spy

import faceland_bench as fb
from faceland_bench import BenchError
from faceland_bench.datasets.manifest import Manifest

FBENCH = [sys.executable, "-m", "faceland_bench"]


def test_an_entrant_gets_no_test_labels_ids_or_paths(demo):
    Spy.seen.clear()
    result = fb.run("own_entrants:Spy", "demo-landmarks", "runs", fold=1)
    training, faces = Spy.seen
    assert not set(training.faces.subjects) & set(demo.test(1).subjects)
    assert {k for k, v in vars(faces).items() if v is not None} == {"read", "boxes", "in_gallery"}
    assert "synthetic" not in repr(faces) and faces.image(0).dtype == np.uint16
    assert not np.array_equal(faces.boxes, demo.test(1).boxes)
    assert sorted(faces.boxes.tolist()) == sorted(demo.test(1).boxes.tolist())
    assert (
        result.metrics
        == fb.score("runs/demo-landmarks/Spy/preds.json", "demo-landmarks", fold=1).metrics
    )


def test_finished_folds_are_skipped_only_when_settings_and_data_match(demo):
    def trainings(protocol="demo-landmarks", **options):
        Spy.seen.clear()
        fb.run("own_entrants:Spy", protocol, "runs", fold=1, overwrite=True, **options)
        return sum(hasattr(item, "pairs") for item in Spy.seen)

    moved = demo.manifest.points.copy()
    moved[demo.train(1).rows[0]] += 1
    Manifest.of(demo.manifest.table, moved, folder=demo.manifest.folder).write("moved")
    assert [
        trainings(),
        trainings(),
        trainings(seed=1),
        trainings(seed=1, data="moved"),
        trainings(),
    ] == [1, 0, 1, 1, 0]
    far = 'extends="demo-landmarks"\n[test]\nwhere={modality="thermal",range=7.5}\n'
    far += '[train]\nprotocol="demo-landmarks"'
    assert trainings(write("far.toml", far)) == 0 and len(Spy.seen[0]) == 60
    with pytest.raises(BenchError, match="trains on its test subjects"):
        trainings(write("leak.toml", far + "\n[split]\nseed=5"))


def test_the_documented_entrant(fbench):
    name = f"{ROOT}/examples/nearest.py:Nearest"
    fbench("run", name, "mean-shape", "-p", "demo-landmarks", "-o", "runs", "--set", "neighbours=3")
    [nme] = fb.compare(
        ["runs/demo-landmarks/Nearest", "runs/demo-landmarks/mean-shape"], "nme"
    ).differences
    assert nme.better == "Nearest"
    fbench(
        "predict",
        "runs/demo-landmarks/Nearest/fold-1",
        "demo",
        "-o",
        "a.json",
        fails="If you trust it",
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["hog"], "is a landmarks protocol"),
        (["dann"], "Did you mean dan?"),
        (["dan", "--set", "step=3"], "Did you mean steps?"),
        (["dan", "--set", "steps=-1"], "steps"),
        (["dan", "--device", "cuda:99"], "not available"),
        (["llr", "--preset", "smoke", "--set", "rate=1e12"], "diverged"),
    ],
)
def test_mistakes_leave_no_result(fbench, arguments, message):
    fbench("run", *arguments, "-p", "demo-landmarks", "-o", "runs", fails=message)
    assert not list(Path().rglob("result.json"))


def test_same_subject_pairs_need_shared_subjects(fbench):
    own = write(
        "own.toml", 'extends="demo-landmarks"\n[auxiliary]\ndataset="demo-pretrain"\npairs="random"'
    )
    fbench(
        "run",
        "lkr",
        "-p",
        own,
        "-o",
        "runs",
        "--set",
        "pairs=same-subject",
        fails="no subject is in both",
    )


def wait_for(pattern, process):
    while not list(Path().glob(pattern)):
        assert process.poll() is None
        time.sleep(0.02)


@pytest.mark.parametrize(
    ("name", "protocol"), [("lkr", "demo-landmarks"), ("cdl", "demo-recognition")]
)
def test_a_killed_run_resumes_to_the_same_model(name, protocol, demo):
    command = [
        *FBENCH,
        "run",
        name,
        "-p",
        protocol,
        "--fold=1",
        "--preset=smoke",
        "--device=cpu",
        "--set=steps=60",
        "--set=checkpoint_seconds=0",
        "-o",
    ]
    with subprocess.Popen([*command, "broken"], stderr=subprocess.DEVNULL) as process:
        wait_for("broken/*/*/*/checkpoint-*", process)
        process.kill()
    said = [
        subprocess.run([*command, f], capture_output=True, text=True, check=True).stderr
        for f in ("broken", "whole")
    ]
    assert "Resuming after step" in said[0] and "preset smoke" in said[1] and " min." in said[1]
    assert "leaked" not in said[1]
    for file in ("model.safetensors", "loss.csv"):
        assert (
            len({Path(f, protocol, name, "fold-1", file).read_bytes() for f in ("broken", "whole")})
            == 1
        )


@pytest.mark.parametrize(
    ("name", "protocol"), [("rpt", "demo-landmarks"), ("cdl", "demo-recognition")]
)
def test_two_torchrun_processes_stay_in_step(name, protocol, demo):
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
        "--local-addr=127.0.0.1",
    ]
    command = [
        "run",
        name,
        "-p",
        protocol,
        "-o",
        "runs",
        "--preset=smoke",
        "--device=cpu",
        "--set=steps=10",
    ]
    done = subprocess.run(
        [*launch, *FBENCH[1:], *command], capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    [path] = Path("runs").rglob("result.json")
    assert "Trained by 2 processes, which ended with equal weights." in fb.Result.load(path).notes
    assert done.stdout.count("Signature") == 1


def test_failed_jobs_are_reported_and_the_others_go_on(fbench):
    columns = "".join(
        f'[[columns]]\ntitle="{fate}"\nsettings={{fate="{fate}"}}\n'
        for fate in ("die", "raise", "live")
    )
    study = write(
        "study.toml", f'entrants=["own_entrants:Fragile"]\nprotocols=["demo-landmarks"]\n{columns}'
    )
    done = fbench("study", study, "--fold", 1, fails="2 jobs failed")
    assert "was killed" in done.stderr and "a bug" in done.stderr
    kept = Path("runs/demo-landmarks/Fragile_live/fold-1/model.json").stat().st_mtime_ns
    write("mended", "")
    fbench("study", study, "--fold", 1)
    assert len(list(Path("runs").rglob("result.json"))) == 3
    assert Path("runs/demo-landmarks/Fragile_live/fold-1/model.json").stat().st_mtime_ns == kept


def test_a_killed_study_completes_when_run_again(fbench, demo):
    arguments = [
        "study",
        "box-jitter",
        "-p",
        "demo-landmarks",
        "--entrant=mean-shape",
        "--seed=1",
        "--seed=2",
        "--format=csv",
    ]
    with subprocess.Popen(
        [*FBENCH, *arguments, "-o", "broken"], stderr=subprocess.DEVNULL
    ) as process:
        wait_for("broken/*/*/fold-2/output-*", process)
        process.kill()
    finished = {path: path.stat().st_mtime_ns for path in Path("broken").glob("*/*/*/output-*")}
    assert (
        fbench(*arguments, "-o", "broken").stdout
        == fbench(*arguments, "-o", "whole", "--jobs=2").stdout
    )
    assert finished == {path: path.stat().st_mtime_ns for path in finished}


@pytest.mark.parametrize(
    ("study", "cells"),
    [
        ("ratio", 30),
        ("pair-alignment", 36),
        ("random-pairs", 4),
        ("box-jitter", 10),
        ("few-images", 18),
        ("landmarks", 7),
        ("rwth-transfer", 7),
        ("landmark-source", 6),
        ("sketches", 2),
    ],
)
def test_every_study_runs_on_the_demo_set(study, cells, fbench):
    """The study `losses` runs in full among the recognition tests."""
    protocol = "demo-recognition" if study in ("landmark-source", "sketches") else "demo-landmarks"
    if study == "rwth-transfer":
        protocol = write(
            "transfer.toml", 'extends="demo-landmarks"\n[train]\nprotocol="demo-landmarks"'
        )
    short = ["--set=steps=2", *["--set=iterations=1"] * (cells == 7)]
    done = fbench("study", study, "-p", protocol, "--preset=smoke", "--fold=1", *short)
    assert len(list(Path("runs").rglob("result.json"))) == cells and "SYNTHETIC" in done.stdout


def test_fewer_training_images_are_a_part_of_more():
    def training(images):
        text = f'extends="demo-landmarks"\n[train]\nimages={images}'
        return set(fb.load(write("few.toml", text)).fold(1).trainval.ids)

    assert len(training(10)) == 10 and training(10) < training(30)
    result = fb.run("mean-shape", "few.toml", "runs", fold=1)
    assert "Trained on only 30 of the protocol's training images." in result.notes


def test_a_studys_rows_keep_its_order_when_a_column_skips_one(fbench):
    study = 'entrants=["pixels", "hog"]\ncolumns=[{title="a", skip=["pixels"]}, {title="b"}]'
    table = fbench("study", write("s.toml", study), "-p", "demo-recognition", "--fold=1").stdout
    assert table.index("pixels") < table.index("hog")


def test_a_dry_run_trains_nothing(fbench):
    assert (
        "90 jobs: about"
        in fbench("study", "ratio", "-p", "demo-landmarks", "--preset=smoke", "--dry-run").stdout
    )
    assert not Path("runs").exists()


@pytest.mark.skipif(
    not shutil.which("sinfo")
    or subprocess.run("timeout 3 sinfo", shell=True, capture_output=True).returncode,
    reason="no Slurm; see scripts/slurm.sh",
)
def test_slurm_gives_the_local_results(fbench, demo):
    study = write("study.toml", 'entrants=["mean-shape", "lkr"]')
    arguments = ["study", study, "-p", "demo-landmarks"]
    arguments += ["--preset=smoke", "--set=steps=20", "--fold=1", "--fold=2", "--format=csv"]
    on_slurm = fbench(
        *arguments, "-o", "slurm", "--executor=slurm", "--slurm=cpus_per_task=1", "--slurm=time=5"
    )
    assert on_slurm.stdout == fbench(*arguments, "-o", "local", "--jobs=2").stdout
    assert len(list(Path("slurm/slurm").glob("*_result.pkl"))) == 4


def test_slurm_parameters_and_the_preset_on_gpus(fbench, monkeypatch):
    """This stand-in for Slurm keeps the job's script, and runs it at once."""
    scripts = {
        "sbatch": 'cp "$1" job.sh; SLURM_JOB_ID=1 SLURM_JOB_NODELIST=node bash "$1" >log 2>&1 &\n'
        'echo "Submitted batch job 1"',
        "srun": 'until [ -f "$1" ] && [ -x "$1" ]; do shift || exit 1; done\nexec "$@"',
    } | dict.fromkeys(("squeue", "sacct", "scancel"), "")
    for name, body in scripts.items():
        write(f"bin/{name}", f"#!/bin/sh\n{body}\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').absolute()}:{os.environ['PATH']}")
    monkeypatch.setattr("faceland_bench.runs.executors._POLL_SECONDS", 0.1)
    study = write("study.toml", f'entrants=["{ROOT}/tests/own_entrants.py:Presets"]')
    slurm = ("--executor=slurm", "--slurm=gpus_per_node=1", "--slurm=setup=export CLUSTER=1")
    done = fbench("study", study, "-p", "demo-landmarks", "--fold=1", *slurm)
    assert "Preset: paper" in done.stdout and "export CLUSTER=1" in Path("job.sh").read_text()
    with pytest.raises(BenchError, match="preset"):
        fb.plan_study(study, "other", protocol="demo-landmarks").run("slurm", 1, {"gres": "gpu:1"})
