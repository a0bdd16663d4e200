"""Every command at small, usual and ten-times sizes: python benchmarks/commands.py [CASE...]."""

import sys
from pathlib import Path

import inputs
from timing import FBENCH, growth, processes, run, show

import faceland_bench as fb
from faceland_bench.formats.json_files import write_json
from faceland_bench.formats.reading import POINTS, read_submission
from faceland_bench.tasks import open_benchmark

_START = "import faceland_bench.api.scoring, scipy.special"
_PRODUCT = """
import sys, numpy as np
vectors, gallery = np.load(sys.argv[1])["embeddings"].astype(float), int(sys.argv[2])
for start in range(gallery, len(vectors), 512):
    vectors[start : start + 512] @ vectors[:gallery].T
"""
_DECODE = """
import sys, glob, cv2
for name in glob.glob(sys.argv[1] + "/*/*.png"):
    cv2.imread(name, cv2.IMREAD_ANYDEPTH)
"""


def _fbench(commands: dict[str, str]) -> dict[str, list]:
    return {f"`{title}`": [*FBENCH, *line.split()] for title, line in commands.items()}


def _landmark_commands(count: int) -> dict[str, list]:
    at = Path(f"l{count}")
    truth, predictions = inputs.flat_set(at, count, 68, "a/rather/long/folder/name/" * 4, 20)
    split = '[split]\nrule="partition"\nfolds=10'
    inputs.put(at / "p.toml", f'task="landmarks"\nscheme="68"\n{inputs.OWN_DATA}{split}')
    given, result = f"{predictions} -p {at}/p.toml", at / "result.json"
    plain = [sys.executable, Path(__file__).with_name("plain_landmarks.py"), truth, predictions]
    return _fbench(
        {
            "score": f"score {given} -o {result}",
            "score --report": f"score {given} --report {at}/r.html",
            "score --claim": f"score {given} --claim auc=1",
            "check": f"check {given}",
            "export": f"export {at}/p.toml -o {at}/out",
            "compare": f"compare {result} {result}",
            "leaderboard": f"leaderboard {result} -o {at}/site",
        }
    ) | {"Peer: a `json`, `csv` and numpy script, without intervals": plain}


def landmarks() -> None:
    growth("Faces of 68 points, long ids, ten folds", (600, 6000, 60_000), _landmark_commands)


def _gallery_commands(gallery: int) -> dict[str, list]:
    at, weak = Path(f"r{gallery}"), Path(f"w{gallery}")
    inputs.gallery_set(at, gallery, 3 * gallery, 1.8, 512)
    inputs.gallery_set(weak, gallery, 3 * gallery, 6, 512)
    given = f"{at}/e.npz -p {at}/p.toml"
    return _fbench(
        {
            "score": f"score {given}",
            "score --report": f"score {given} --report {at}/r.html",
            "score --claim": f"score {given} --claim vr@1e-3=1",
            "check": f"check {given}",
            "plot": f"plot {given} -o {at}/plots",
        }
    ) | {
        "`score`, weak model": [*FBENCH, "score", weak / "e.npz", "-p", weak / "p.toml"],
        "Floor: the float64 product": [sys.executable, "-c", _PRODUCT, at / "e.npz", gallery],
    }


def galleries() -> None:
    growth("Gallery images, 512-d, three probes each", (70, 700, 7000), _gallery_commands)


def _image_commands(count: int) -> dict[str, list]:
    at = Path(f"i{count}")
    inputs.image_tree(at / "raw", count)
    split = '[split]\nrule="random"\n[gallery]\nwhere={modality="visible"}\nper_subject=1\n'
    split += '[probes]\nwhere={modality="thermal"}'
    inputs.put(at / "id.toml", f'task="recognition"\n{inputs.OWN_DATA}{split}')
    points, ids = (f"-p {at}/{name}.toml --fold 1 -o {at}/runs" for name in ("protocol", "id"))
    model, pattern = f"{at}/runs/own-raw/dan/fold-1", "{subject}/{modality}_{frame}"
    return _fbench(
        {
            "data import folder": f"data import folder {at}/raw --pattern {pattern} -o {at}",
            "data check": f"data check {at}",
            "data show": f"data show {at} -o {at}/sheet.png",
            "run mean-shape": f"run mean-shape {points}",
            "run dan --preset smoke": f"run dan --preset smoke {points}",
            "predict": f"predict {model} {at} -o {at}/preds.json",
            "model export --int8": f"model export {model} --int8 {at} -o {at}/a.onnx",
            "study box-jitter": f"study box-jitter --entrant mean-shape {points}",
            "pretrain --preset smoke": f"pretrain {at} --preset smoke -o {at}/start",
            "run cdl --preset smoke": f"run cdl --preset smoke --set init=start {ids}",
            "run hog": f"run hog {ids}",
            "run faceland-id": f"run faceland-id {ids}",
        }
    ) | {"Floor: decode every image": [sys.executable, "-c", _DECODE, at / "raw"]}


def images() -> None:
    fb.pretrain("demo-pretrain", "start", preset="smoke", settings={"steps": 1})
    growth("16-bit images of 160 × 144", (200, 2000, 20_000), _image_commands, repeats=1)


def fixed() -> None:
    """The commands whose work has one size."""
    lines = ("protocols", "data list", "table --like wu2018:2", "study", "entrants", "demo")
    commands = {"Python with the scorer's imports": [sys.executable, "-c", _START]}
    show("Other commands", *processes(commands | _fbench({line: line for line in lines})))


def board() -> None:
    benchmark = open_benchmark("arl-p1", inputs.arl_manifest(Path("data")))
    write_json("preds.json", inputs.arl_predictions(benchmark))
    for seed in range(100):
        submission = read_submission(inputs.arl_predictions(benchmark, seed), POINTS)
        fb.score(submission, "arl-p1", data=benchmark.manifest, name=f"entry {seed}").save(
            f"results/{seed}.json"
        )
    commands = {
        "one fbench score": [*FBENCH, "score", "preds.json", "-p", "arl-p1", "--data", "data"],
    }
    for name, results in (("one result", "results/0.json"), ("100 results", "results")):
        folder = name.replace(" ", "-")
        commands |= {
            f"table, {name}": [*FBENCH, "table", results],
            f"plot, {name}": [*FBENCH, "plot", results, "-o", f"plots-{folder}"],
            f"leaderboard, {name}": [*FBENCH, "leaderboard", results, "-o", f"site-{folder}"],
        }
    show("Results of ARL's size", *processes(commands, 2))


if __name__ == "__main__":
    run({case.__name__: case for case in (landmarks, galleries, images, fixed, board)})
