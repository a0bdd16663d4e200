"""The first stages of ResNet-18 for grey images, with timm's layer names."""

from functools import cache
from pathlib import Path

import torch.nn.functional as F
from torch import Tensor, nn

from faceland_baselines import weights
from faceland_baselines.layers import scaled
from faceland_bench.errors import BenchError

PRETRAINED = "timm/resnet18.a1_in1k"


@cache
def _downloaded(repository: str) -> Path:
    """Asked for once a process, so that all folds start from one revision."""
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(repository, weights.FILE_NAME))
    except Exception as error:  # the hub's and its HTTP client's errors share no base
        raise BenchError(
            f"{repository} could not be downloaded from Hugging Face ({type(error).__name__}). "
            "Give a local file with --set trunk=FILE, or start from scratch with --set trunk="
        ) from error


def locate(source: str) -> Path:
    """The weights of a local safetensors file or of a Hugging Face repository."""
    return Path(source) if Path(source).is_file() else _downloaded(source)


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.downsample = nn.Sequential()
        if stride > 1:
            self.downsample.extend(
                [nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)]
            )

    def forward(self, x: Tensor) -> Tensor:
        return (self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_())) + self.downsample(x)).relu_()


class Trunk(nn.Module):
    """Feature maps at strides 8 and 16."""

    def __init__(self, width: float = 1.0, inputs: int = 1) -> None:
        super().__init__()
        a, b, c = self.channels = [scaled(count, width) for count in (64, 128, 256)]
        self.conv1, self.bn1 = nn.Conv2d(inputs, a, 7, 2, 3, bias=False), nn.BatchNorm2d(a)
        self.layer1 = nn.Sequential(Block(a, a, 1), Block(a, a, 1))
        self.layer2 = nn.Sequential(Block(a, b, 2), Block(b, b, 1))
        self.layer3 = nn.Sequential(Block(b, c, 2), Block(c, c, 1))

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        first = self.layer1(F.max_pool2d(self.bn1(self.conv1(x)), 3, 2, 1).relu_())
        second = self.layer2(first)
        return second, self.layer3(second)

    def load_pretrained(self, source: str) -> None:
        """From a Hugging Face repository, or a local safetensors file."""
        path = locate(source)
        state = {k: v for k, v in weights.read(path).items() if not k.startswith(("layer4", "fc."))}
        if "conv1.weight" in state:
            grey, inputs = state["conv1.weight"].sum(dim=1, keepdim=True), self.conv1.in_channels
            state["conv1.weight"] = grey.repeat(1, inputs, 1, 1) / inputs
        weights.restore(self, state, source)
