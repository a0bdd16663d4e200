"""Train the bundled model again, from a clone of ICT-FaceKit and nothing else that shows a face.

    python -m faceland_baselines.detection.rebuild ICT-FaceKit -o FOLDER

Each network is trained on one thread, so on two cores run both at once with `--only`. A run that
is stopped resumes from its checkpoint.
"""

from pathlib import Path

import click
import cv2
import msgspec
import torch

from faceland_baselines import devices
from faceland_baselines.detection import export
from faceland_baselines.detection.from_renders import train_finder, train_landmarker
from faceland_baselines.detection.runtime import NETWORKS, write_weights
from faceland_baselines.rendering import face_kit
from faceland_baselines.rendering.scenes import Studio
from faceland_baselines.resnet import PRETRAINED
from faceland_baselines.training import Recipe
from faceland_bench.cli.progress import Terminal
from faceland_bench.running import Context


class Rebuild(Recipe, frozen=True, kw_only=True):
    heads: int
    """How many are rendered. Each is then seen in many scenes."""
    trunk: str = ""


_SHARED = Rebuild(heads=0, optimiser="muon", schedule="cosine", final_rate=1e-5, decay=0.03)
RECIPES = {
    "finder": msgspec.structs.replace(_SHARED, heads=12_000, steps=17_000, batch=32, rate=5e-3),
    "landmarker": msgspec.structs.replace(
        _SHARED, heads=30_000, steps=13_000, batch=48, rate=4e-3, trunk=PRETRAINED
    ),
}


def rebuild(
    name: str, model: face_kit.HeadModel, recipe: Rebuild, context: Context, folder: Path
) -> None:
    """Train one network, and write its weights and its graph."""
    context.monitor.say(f"Rendering {recipe.heads:,} heads for the {name}.")
    studio = Studio.stocked(model, recipe.heads, f"{name} {context.seed}")
    if name == "finder":
        network: torch.nn.Module = train_finder(studio, recipe, context)
    else:
        network = train_landmarker(studio, recipe, context, recipe.trunk)
    write_weights(name, export.weights_of(network), folder)
    export.write_graph(name, network, folder)


@click.command(help=__doc__)
@click.argument("clone", type=click.Path(exists=True, path_type=Path))
@click.option("--output", "-o", type=click.Path(file_okay=False, path_type=Path), required=True)
@click.option("--only", type=click.Choice(NETWORKS), help="Train this network alone.")
@click.option("--seed", type=int, default=0)
@click.option("--device", default="auto")
def main(clone: Path, output: Path, only: str | None, seed: int, device: str) -> None:
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    model = face_kit.read(clone)
    for name in [only] if only else NETWORKS:
        checkpoint = output / f"checkpoint-{name}-{seed}"
        with Terminal() as monitor:
            context = Context(seed, devices.choose(device), checkpoint, monitor)
            rebuild(name, model, RECIPES[name], context, output)
        checkpoint.unlink(missing_ok=True)


if __name__ == "__main__":
    main()
