"""The entrants against plain eager float32 torch: python benchmarks/models.py [CASE...]."""

import tempfile
from pathlib import Path

import numpy as np
import torch
from timing import FBENCH, best, process, run, show
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

import faceland_bench as fb
from faceland_baselines import devices
from faceland_baselines.landmarks import menpo_worker
from faceland_baselines.recognition.objective import Supervised
from faceland_bench.entrants import registry
from faceland_bench.imaging.geometry import inverse, transform
from faceland_bench.runs.folds import Run
from faceland_bench.tasks import open_benchmark

DEVICE = devices.choose("auto")
BATCH = 128 if DEVICE != "cpu" else 32


def _training(name: str, protocol: str, preset: str = "paper", **settings):
    choice = registry.choose(name, preset, settings)
    job = Run(choice, open_benchmark(protocol), Path("runs"), name)
    return choice.make(), job.training_job(1).training


def _stepper(name: str, protocol: str, **settings):
    entrant, training = _training(name, protocol, batch=BATCH, **settings)
    trainer = entrant.trainer(training)
    return entrant, lambda: trainer.step(0)["loss"].item()


def _plain_dan() -> nn.Module:
    layers, inputs = [], 1
    for outputs in (64, 128, 256, 512):
        for _ in range(2):
            layers += [nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU()]
            inputs = outputs
        layers.append(nn.MaxPool2d(2))
    head = [nn.Dropout(), nn.Linear(25088, 256), nn.BatchNorm1d(256), nn.ReLU(), nn.Linear(256, 10)]
    return nn.Sequential(*layers, nn.Flatten(), *head).to(DEVICE)


class _Halves(nn.Module):
    def forward(self, x):
        return torch.max(*x.chunk(2, dim=1))


def _plain_lightcnn() -> nn.Module:
    layers = [nn.Conv2d(1, 96, 5, padding=2), _Halves(), nn.MaxPool2d(2)]
    for a, b, pool in ((48, 96, True), (96, 192, True), (192, 128, False), (128, 128, True)):
        layers += [nn.Conv2d(a, 2 * a, 1), _Halves(), nn.Conv2d(a, 2 * b, 3, padding=1), _Halves()]
        layers += [nn.MaxPool2d(2)] * pool
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(8192, 512), _Halves()).to(DEVICE)


def _plain_step(network: nn.Module, size: int, kind):
    optimiser = kind(network.parameters(), 1e-4)
    crops = torch.rand(BATCH, 1, size, size, device=DEVICE)

    def step():
        optimiser.zero_grad()
        loss = network.train()(crops).norm(dim=1).mean()
        loss.backward()
        optimiser.step()
        return loss.item()

    return step


def _plain_inference(network: nn.Module, size: int):
    crops = torch.rand(BATCH, 1, size, size, device=DEVICE)
    return torch.no_grad()(lambda: network.eval()(crops).sum().item())


def _inference(entrant):
    infer, size = entrant.inference(), entrant.settings.size
    crops = np.random.default_rng(0).random((BATCH, size, size), np.float32)
    return lambda: infer(crops)


def _warm_best(calls: dict, repeats: int = 3) -> dict[str, float]:
    best(calls, 1)
    return best(calls, repeats)


def _floor(call):
    """As many multiplications as `call` makes, in large matrix products of the quickest type."""
    with FlopCounterMode(display=False) as counter:
        call()
    is_low = devices.has_bfloat16(torch.device(DEVICE))
    square = torch.rand(2048, 2048, device=DEVICE).to(torch.bfloat16 if is_low else torch.float32)
    count = round(counter.get_total_flops() / (2 * 2048**3))
    return lambda: [square @ square for _ in range(count)][-1][0, 0].item()


def dan() -> None:
    plain, (entrant, step) = _plain_dan(), _stepper("dan", "demo-landmarks")
    steps = {"dan": step, "plain": _plain_step(plain, 112, torch.optim.RMSprop)}
    steps["floor"] = _floor(steps["plain"])
    steps |= {
        name: _stepper(name, "demo-landmarks")[1] for name in ("siamese", "llr", "lkr", "rpt")
    }
    show(f"A full-width training step of {BATCH}", _warm_best(steps))
    entrant.network = entrant.objective.decoupled()
    own = _stepper("faceland", "demo-landmarks", trunk="")[0]
    calls = {
        "dan": _inference(entrant),
        "plain": _plain_inference(plain, 112),
        "faceland": _inference(own),
    }
    calls["floor"] = _floor(calls["plain"])
    show(f"Inference on {BATCH} crops", _warm_best(calls, 5))


def lightcnn() -> None:
    plain, (entrant, step) = _plain_lightcnn(), _stepper("softmax", "demo-recognition")
    calls = {"softmax": step, "plain": _plain_step(plain, 128, torch.optim.SGD)}
    steps = _warm_best(calls | {"floor": _floor(calls["plain"])})
    show(f"A LightCNN-9 training step of {BATCH}", steps)
    calls = {"softmax": _inference(entrant), "plain": _plain_inference(plain, 128)}
    show(f"Embedding {BATCH} crops", _warm_best(calls | {"floor": _floor(calls["plain"])}))

    def terms(*names):
        objective = Supervised(entrant.network, torch.randn(357, 256), names, entrant.settings).to(
            DEVICE
        )
        features = torch.randn(128, 256, device=DEVICE, requires_grad=True)
        labels = torch.arange(128, device=DEVICE) % 64 // 2
        return lambda: (
            objective.before_step(torch.tensor(0.5, device=DEVICE)),
            objective.losses(features, labels)["loss"].backward(),
            features.grad.sum().item(),
        )

    times = _warm_best(
        {"softmax": terms("softmax"), "cdl": terms("softmax", "trace", "ranking")}, 9
    )
    share = (times["cdl"] - times["softmax"]) / (steps["softmax"] * 128 / BATCH)
    print(f"  CDL's terms add {share:.1%} to a softmax step of 128, with 357 subjects")


def onnx() -> None:
    import onnxruntime

    entrant, _ = _stepper("dan", "demo-landmarks", precision="float32")
    entrant.network = entrant.objective.decoupled()
    faces = fb.load("demo-landmarks").fold(1).val.faces.take(np.arange(BATCH))
    crops, calls = faces.crops(112)[0][:, None], {}
    with tempfile.TemporaryDirectory() as folder:
        for name, calibration in (("int8", faces), ("float32", None)):
            entrant.export(Path(folder, "a.onnx"), calibration)
            session = onnxruntime.InferenceSession(Path(folder, "a.onnx"))
            calls[f"onnxruntime {name}"] = lambda session=session: [
                session.run(None, {"crops": c}) for c in np.split(crops, 8)
            ]
    show(
        f"Full DAN on {BATCH} crops",
        _warm_best(calls | {"plain": _plain_inference(_plain_dan(), 112)}),
    )


def aam() -> None:
    """menpo is loaded into this process here, so run this case last."""
    calls = {}
    for features in ("igo", "hog"):
        entrant, training = _training(
            "aam",
            "demo-landmarks",
            features=features,
            max_images=206,
            **({"sampling": 1} if features == "igo" else {}),
        )
        entrant.fit(training)
        faces = training.faces.take(np.arange(10))
        crops, maps = faces.squared().crops(112)
        starts = transform(inverse(maps), faces.placed(entrant.arrays["start"]))[..., ::-1]
        menpo_worker.prepare(entrant.settings, entrant.arrays)
        fit = lambda: [menpo_worker.fit(*pair, 25) for pair in zip(crops, starts, strict=True)]  # noqa: B023, E731
        calls[features] = best({features: fit}, 3)[features] / 10
    show("One holistic AAM fit", calls)


def memory() -> None:
    """32,000 thermal frames, about Protocol 2's, as links to one 640 × 480 16-bit image."""
    import inputs
    import polars as pl

    from faceland_bench.datasets.manifest import Manifest
    from faceland_bench.imaging.decoding import write_image

    with tempfile.TemporaryDirectory() as name:
        folder, count = Path(name), 34_500
        write_image(
            folder / "a.tif", np.random.default_rng(0).integers(0, 9999, (480, 640), np.uint16)
        )
        kinds = ["thermal"] * (count - 2500) + ["visible"] * 2500
        index = pl.int_range(count, eager=True)
        table = (
            pl.DataFrame({"id": index, "subject": index % 100})
            .cast(pl.String)
            .with_columns(path=pl.lit("a.tif"), modality=pl.Series(kinds))
        )
        Manifest.of(table, inputs.shapes(count)[0], folder=folder).write(folder)
        (folder / "p.toml").write_text(
            f'task="landmarks"\n{inputs.OWN_DATA}where={{modality="thermal"}}\n[box]\njitter=0.2\n'
            '[auxiliary]\nwhere={modality="visible"}\n[split]\nrule="random"\ntrain=99\ntest=1'
        )
        for entrant, preset in (("dan", "cpu"), *((n, "paper") for n in ("dan", "lkr", "siamese"))):
            line = f"run {entrant} -p {folder}/p.toml -o {folder} --preset {preset} --set steps=2"
            seconds, peak = process([*FBENCH, *line.split()])
            print(f"ARL-size training, {entrant}, {preset} preset: {peak:.0f} MB, {seconds:.0f} s")


if __name__ == "__main__":
    print(
        f"torch {torch.__version__} on {DEVICE}; bfloat16: "
        f"{devices.has_bfloat16(torch.device(DEVICE))}"
    )
    run({case.__name__: case for case in (dan, lightcnn, onnx, memory, aam)})
