"""No output replaces an input, a user's file or other finished work."""

import json
import os
import shutil
from pathlib import Path

import click
import numpy as np
import pytest
from helpers import write
from lab import LAB, MATCH, PATTERN, hand_in, make_lab, noisy, snapshot, write_rows

import faceland_bench as fb
from faceland_bench import BenchError
from faceland_bench.cli.main import main
from faceland_bench.outputs import LEDGER, Guard

MODEL, SMOKE = "runs/lab/mean-shape/fold-1", "--preset smoke --set steps=1"
# For each command that writes: how to call it, and a file that it writes, or None for -o itself.
COMMANDS = {
    "score": (f"score entry/preds.json -p {LAB} -o", None),
    "score --report": (f"score entry/preds.json -p {LAB} --report", None),
    "table": ("table --like wu2018:2 --reported rivals.csv -o", None),
    "data show": ("data show lab -o", None),
    "predict": (f"predict {MODEL} lab -o", None),
    "detect": ("detect lab -o", None),
    "detect --overlay": ("detect lab -o f.csv --overlay", "s01/thermal_0.overlay.png"),
    "model export": ("model export network -o", None),
    "predict --overlay": (f"predict {MODEL} lab -o p.json --overlay", "s01/thermal_0.overlay.png"),
    "export": (f"export {LAB} -o", "splits.csv"),
    "data import": (f"data import folder lab --pattern {PATTERN} -o", "manifest.csv"),
    "run": (f"run mean-shape -p {LAB} --fold 1 -o", "lab/mean-shape/preds.json"),
    "study": (f"study study.toml -p {LAB} --fold 1 -o", "lab/mean-shape/result.json"),
    "pretrain": (f"pretrain lab {SMOKE} -o", "model.safetensors"),
    "plot": (f"plot runs/match/raw/embeddings.npz -p {MATCH} -o", "variance.png"),
    "plot --width": ("plot entry/result.json --width 3 -o", "lab-ced.svg"),
    "leaderboard": ("leaderboard entry/result.json -o", "lab.html"),
    "challenge": (f"challenge {LAB} -o", "public/test.csv"),
    "demo": ("demo -o", "runs/demo-landmarks/dan-smoke/preds.json"),
}
INPUTS = {
    "score": ["entry/preds.json", "lab/manifest.csv", LAB],
    "score --report": ["entry/preds.json", "lab/manifest.csv"],
    "table": ["rivals.csv"],
    "data show": ["lab/s01/thermal_0.png", "lab/s12/visible_4.png"],
    "predict": [f"{MODEL}/model.json", "lab/manifest.csv"],
    "detect": ["lab/manifest.csv"],
    "detect --overlay": ["lab/s01/thermal_0.png"],
    "model export": ["network/model.json", "network/model.safetensors"],
    "predict --overlay": ["lab/s01/thermal_0.png"],
    "export": ["lab/manifest.csv"],
    "data import": ["lab/s01/thermal_0.png"],
    "run": ["lab/manifest.csv"],
    "study": ["lab/manifest.csv"],
    "pretrain": ["lab/manifest.csv"],
    "plot": ["runs/match/raw/embeddings.npz"],
    "plot --width": ["entry/result.json"],
    "leaderboard": ["entry/result.json"],
    "challenge": ["lab/manifest.csv", "lab/s01/thermal_0.png"],
    "demo": ["lab/manifest.csv"],  # it has none of the user's, so this one is merely in its way
}


def commands(group, prefix=""):
    for name, command in group.commands.items():
        if isinstance(command, click.Group):
            yield from commands(command, f"{name} ")
        else:
            yield prefix + name, {parameter.name for parameter in command.params}


def test_every_command_that_writes_is_walked_below():
    writing = {name: options for name, options in commands(main) if "output" in options}
    assert writing.keys() == {name.partition(" --")[0] for name in COMMANDS}
    assert all("overwrite" in options for options in writing.values())


@pytest.mark.filterwarnings("ignore::faceland_bench.BenchWarning")
@pytest.mark.parametrize("name", COMMANDS)
def test_no_command_overwrites_its_inputs(name, lab, fbench):
    hand_in("entry", "Ours", noisy(lab))
    write("rivals.csv", "name,cite,rank1\nOther,other2030,90\n")
    write("study.toml", 'entrants = ["mean-shape"]')
    fb.run("mean-shape", LAB, "runs", fold=1)
    if name == "plot":
        vectors = np.random.default_rng(0).normal(size=(len(lab), 8))
        Path("runs/match/raw").mkdir(parents=True)
        np.savez(INPUTS[name][0], ids=[row["id"] for row in lab], embeddings=vectors)
    if name == "model export":
        fb.pretrain("lab", "network", preset="smoke", settings={"steps": 1})
    command, inside = COMMANDS[name]
    for number, source in enumerate(INPUTS[name]):
        content, output = Path(source).read_bytes(), source
        if inside:  # a link puts the input where the command would write
            output = f"out{number}"
            Path(output, inside).parent.mkdir(parents=True)
            Path(output, inside).symlink_to(Path(source).absolute())
        fbench(*command.split(), output, "--overwrite", fails="Error")
        assert Path(source).read_bytes() == content


def test_the_guards_rules():
    Guard().write("a.txt", "first", "a table")
    Guard().write("a.txt", "second", "a table")
    with pytest.raises(BenchError, match="holds a table.*--overwrite"):
        Guard().write("a.txt", "third", "a result")
    Guard(overwrite=True).write("a.txt", "third", "a result")
    guard = Guard(overwrite=True)
    os.link("a.txt", "link.txt")
    guard.inputs.add("link.txt")
    with pytest.raises(BenchError, match="is an input"):
        guard.write("a.txt", "fourth", "a result")
    for name, cause in {"a.txt": "was edited", "mine.txt": "was not written by fbench"}.items():
        write(name, "mine")
        with pytest.raises(BenchError, match=cause):
            Guard(overwrite=True).write(name, "theirs", "a result")
        Guard().write(name, "mine", "a result")  # the same content loses nothing
    with pytest.raises(BenchError, match="not an ordinary file"):
        Guard().write(os.devnull, "", "a result")
    assert {path.name for path in Path().iterdir()} == {"a.txt", "link.txt", "mine.txt", LEDGER}


def test_a_result_saved_from_python_keeps_a_users_file(lab):
    result = fb.score(noisy(lab), LAB)
    with pytest.raises(BenchError, match="not written by fbench"):
        result.save("lab/manifest.csv")
    result.save("result.json")
    fb.score(noisy(lab, 1), LAB).save("result.json")
    assert fb.Result.load("result.json")["nme"] > result["nme"]


def test_a_file_of_a_fold_pattern_is_an_input(lab, fbench):
    for fold in (1, 2, 3):
        write(f"fold{fold}.json", noisy(lab))
    fbench("score", "fold{fold}.json", "-p", LAB, "-o", "fold1.json", fails="is an input")


def test_a_named_datasets_manifest_is_an_input(lab, home):
    fb.run("mean-shape", LAB, "runs", fold=1)
    path = fb.import_dataset("folder", "lab", name="named", pattern=PATTERN).path
    with pytest.raises(BenchError, match="is an input"):
        fb.predict(MODEL, "named", path, overwrite=True)


def test_a_filled_in_template_stays_and_nothing_else_changes(lab):
    fb.export(LAB, "lists")
    fb.export(LAB, "lists")
    assert json.loads(Path("lists/template.json").read_text())["training_data"] == ""
    write("lists/template.json", noisy(lab))
    before = snapshot()
    with pytest.raises(BenchError, match="template.json: was edited"):
        fb.export(LAB, "lists", fold=1)
    assert snapshot() == before


@pytest.mark.parametrize("keyword", [{"folds": 1}, {"split": "own.csv"}])
def test_a_misspelt_keyword_is_an_error(lab, keyword):
    with pytest.raises(TypeError):
        fb.export(LAB, "lists", **keyword)


@pytest.mark.filterwarnings("ignore:.*exists and is kept")
def test_an_import_is_replaced_only_by_itself_or_on_request():
    make_lab("spring/faces")
    make_lab("autumn/faces", seed=1)
    for _ in range(2):
        path = fb.import_dataset("folder", "spring/faces", "out", pattern=PATTERN).path
    with pytest.raises(BenchError, match="holds another import.*--overwrite"):
        fb.import_dataset("folder", "autumn/faces", "out", pattern=PATTERN)
    assert "spring" in path.read_text()
    fb.import_dataset("folder", "autumn/faces", "out", pattern=PATTERN, overwrite=True)
    assert "autumn" in path.read_text()


def test_a_trained_model_that_cannot_go_in_is_kept_aside(lab):
    write("runs/lab/mean-shape/fold-1/shape.npy", "mine")
    with pytest.raises(BenchError, match="The new files are in"):
        fb.run("mean-shape", LAB, "runs", fold=1)
    assert Path(MODEL, "shape.npy").read_text() == "mine" and list(
        Path(MODEL).glob("new-*/shape.npy")
    )


def test_a_site_without_its_ledger_is_still_the_products_own(lab):
    fb.leaderboard(hand_in("first", "First", noisy(lab)), "built")
    shutil.copytree("built", "site", ignore=shutil.ignore_patterns(".*"))
    fb.leaderboard(hand_in("second", "Second", noisy(lab, 1)), "site")
    assert len(list(Path("site/results").glob("*.json"))) == 2


def test_the_users_own_splits_stay(lab):
    write_rows("lab/splits.csv", [{"fold": 1, "role": "test", "subject": "s01"}])
    with pytest.raises(BenchError, match="not written by fbench"):
        fb.export(LAB, "lab")
    assert not Path("lab/fold-1").exists()


def test_a_result_never_replaces_its_own_submission(lab):
    fb.run("mean-shape", LAB, "runs", fold=1)
    fb.predict("runs/lab/mean-shape/fold-1", "lab", "preds.json")
    with pytest.raises(BenchError, match="input"):
        fb.score("preds.json", LAB, fold=1).save("preds.json", overwrite=True)


def test_overlays_are_not_taken_for_images_on_a_second_run(lab):
    fb.run("mean-shape", LAB, "runs", fold=1)
    for _ in range(2):
        assert len(fb.predict("runs/lab/mean-shape/fold-1", "lab/s01", overlay="lab/s01").ids) == 5
