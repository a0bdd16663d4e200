"""Running again gives the present code's figure, and destroys no finished work."""

import importlib
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import write
from lab import LAB, OWN, edit_json, snapshot
from pytest import approx

import faceland_bench as fb
from faceland_bench import BenchError
from faceland_bench.entrants import registry

EDITED = OWN.replace("+ 0.0", "+ 3.0")


@pytest.fixture(autouse=True)
def own_imports(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    yield
    for name in ("own", "helper"):
        sys.modules.pop(name, None)


def run(entrant="own.py:Own", output="runs", **options):
    return fb.run(entrant, LAB, output, **{"fold": 1} | options)["nme"]


def test_an_edited_entrant_never_gets_its_old_score(lab):
    write("own.py", OWN)
    old = run()
    write("own.py", f'"""A docstring."""\n# A comment.\n{OWN}')
    assert run() == old
    write("own.py", EDITED)
    with pytest.raises(BenchError, match="finished run with other code"):
        run()
    assert run(overwrite=True) == run(output="fresh") > old + 25


def test_an_edited_entry_point_is_noticed(lab, monkeypatch):
    write("own-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: own\nVersion: 1.0\n")
    write("own-1.0.dist-info/entry_points.txt", "[faceland_bench.entrants]\nown = own:Own\n")
    write("own.py", OWN)
    monkeypatch.syspath_prepend(Path.cwd())
    run("own")
    write("own.py", EDITED)
    with pytest.raises(BenchError, match="other code"):
        run("own")


def test_an_entrant_imported_before_it_was_edited(lab, monkeypatch):
    write("own.py", OWN)
    monkeypatch.syspath_prepend(Path.cwd())
    importlib.import_module("own")
    write("own.py", EDITED)
    assert run("own:Own") > 25


@pytest.mark.parametrize(
    ("top", "shift", "name", "contents"),
    [
        ("from helper import SHIFT", "SHIFT", "helper.py", ("SHIFT = 0", "SHIFT = 3")),
        ("", "__import__('helper').SHIFT", "helper.py", ("SHIFT = 0", "SHIFT = 3")),
        ("SHIFT = np.loadtxt('shift.txt')", "SHIFT", "shift.txt", ("0", "3")),
        ("", "np.loadtxt('shift.txt')", "shift.txt", ("0", "3")),
    ],
    ids=["a helper", "a dynamic import", "a file read on import", "a file read to predict"],
)
def test_every_file_that_it_loads_counts(lab, top, shift, name, contents):
    write("own.py", OWN.replace("+ 0.0", f"+ {shift}").replace("\n\n", f"\n{top}\n", 1))
    write(name, contents[0])
    old = run(fold=None)
    assert run(fold=None) == old
    write(name, contents[1])
    with pytest.raises(BenchError, match="finished run with (other code|another version of)"):
        run(fold=None)
    assert run(fold=None, overwrite=True) == run(fold=None, output="fresh") > old + 25


def test_two_entrants_of_one_name_each_run_their_own_code(lab):
    for folder, shift in {"v1": 0, "v2": 3}.items():
        write(f"{folder}/own.py", "from helper import SHIFT\n" + OWN.replace("+ 0.0", "+ SHIFT"))
        write(f"{folder}/helper.py", f"SHIFT = {shift}")
    first, second, third = (run(f"v{n}/own.py:Own", f"runs{i}") for i, n in enumerate((1, 2, 1)))
    assert first == third < second - 25


def test_an_upgrade_keeps_finished_folds(lab, monkeypatch):
    write("own.py", OWN)
    first = fb.run("own.py:Own", LAB, "runs", fold=1)
    assert {"faceland-bench", "numpy", "torch", "cpu"} <= first.provenance.run["environment"].keys()
    assert first.provenance.environment["numpy"] == np.__version__
    card = Path("runs/lab/Own/fold-1/model.json")
    edit_json(card, lambda fields: [fields.pop(key) for key in ("code", "loaded", "environment")])
    for ledger in Path("runs").rglob(".fbench-*"):
        ledger.unlink()
    before = snapshot(card.parent)
    monkeypatch.setattr("faceland_bench.environment.__version__", "9.0")
    assert run() == first["nme"] and snapshot(card.parent) == before
    time.sleep(0.02)
    write("own.py", EDITED)
    with pytest.raises(BenchError, match="code that may have changed"):
        run()
    assert run(overwrite=True) > 25


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"seed": 1, "settings": {"shift": 2}}, "seed 0 was run with shift=0.0"),
        ({"settings": {"shift": 2}}, "with shift=0.0"),
        ({"settings": {"shift": 2}, "fold": 2}, "with shift=0.0"),
        ({"annotations": "typo.csv", "seed": 1, "overwrite": True}, "typo.csv"),
    ],
)
def test_another_recipe_changes_nothing(lab, change, cause):
    write("own.py", OWN)
    run()
    before = snapshot()
    with pytest.raises(BenchError, match=cause):
        run(**change)
    assert snapshot() == before


def test_overwriting_leaves_no_fold_of_the_old_recipe(lab):
    write("own.py", OWN)
    run(fold=None)
    write("runs/lab/Own/fold-2/notes.txt", "mine")
    other = {"settings": {"shift": 1}}
    run(overwrite=True, **other)
    assert [path.name for path in snapshot("runs/lab/Own/fold-2")] == ["notes.txt"]
    assert run(fold=2, **other) == run(fold=2, output="fresh", **other)


def test_folds_add_up_and_one_never_replaces_all(lab):
    stored = "runs/lab/mean-shape/result.json"
    each = [run("mean-shape", fold=fold) for fold in (1, 2, 3, 1)]
    assert fb.Result.load(stored)["nme"] == approx(np.mean(each[:3])) and each[0] == each[3]
    shutil.rmtree("runs/lab/mean-shape/fold-2")
    with pytest.raises(BenchError, match="fold 2 is no longer there"):
        run("mean-shape")


def test_pretraining_again_keeps_the_weights(lab):
    quick = {"preset": "smoke", "settings": {"steps": 1}}
    fb.pretrain("lab", "start", **quick)
    before = snapshot()
    fb.pretrain("lab", "start", **quick)
    with pytest.raises(BenchError, match="finished model with seed 0"):
        fb.pretrain("lab", "start", seed=1, **quick)
    quick["settings"]["init"] = "start"
    with pytest.raises(BenchError, match="is an input"):
        fb.pretrain("lab", "start", overwrite=True, **quick)
    assert snapshot() == before


WAITING = """

class Waiting(Own):
    def fit(self, training):
        import os, pathlib, time

        pathlib.Path("started").touch()
        while os.environ.get("WAIT") and not pathlib.Path("go").exists():
            time.sleep(0.02)
        super().fit(training)
"""


def test_a_busy_folder_takes_other_folds_but_no_other_recipe(lab):
    write("own.py", OWN + WAITING)
    command = f"WAIT=1 exec {sys.executable} -m faceland_bench run own.py:Waiting -p {LAB} -o runs"
    with subprocess.Popen(f"{command} --fold 1", shell=True, stdout=subprocess.DEVNULL) as first:
        try:
            while not Path("started").exists():
                assert first.poll() is None
                time.sleep(0.02)
            with pytest.raises(BenchError, match="another process"):
                run("own.py:Waiting", settings={"shift": 1}, overwrite=True)
            run("own.py:Waiting", seed=1)
            run("own.py:Waiting", fold=2)
        finally:
            write("go", "")
    assert first.returncode == 0
    assert [fold.fold for fold in fb.Result.load("runs/lab/Waiting/result.json").folds] == [1, 2]
    assert fb.Result.load("runs/lab/Waiting/seed-1/result.json").seed == 1


def test_a_file_that_only_later_folds_found_is_noticed(lab):
    shift = "sum(float(path.read_text()) for path in Path().glob('shift*.txt'))"
    write("own.py", "from pathlib import Path\n" + OWN.replace("+ 0.0", f"+ {shift}"))
    run(fold=1)
    write("shift.txt", "3")
    for cause in ("differs from the others", "unlike fold 2, did not load"):
        with pytest.raises(BenchError, match=cause):
            run(fold=None)
    assert run(fold=None, overwrite=True) == run(fold=None, output="fresh")


def test_a_class_is_run_like_its_name(lab):
    write("own.py", OWN)
    sys.path.insert(0, str(Path.cwd()))
    importlib.invalidate_caches()
    assert run(importlib.import_module("own").Own) == run("own:Own")


def test_the_benchmarks_own_code_is_no_part_of_a_detectors():
    modules = registry.choose("thermal-detector").imported.modules
    assert {name.partition(".")[0] for name in modules} == {"faceland_baselines"}
