"""The software and hardware that a figure was made with."""

import platform
import re
import sys
from functools import cache
from pathlib import Path

from faceland_bench import __version__

_SCORING = ("numpy", "polars")
_TRAINING = ("numpy", "scipy", "torch", "onnxruntime", "menpofit", "opencv-python-headless")


@cache
def _processor() -> str:
    if sys.platform != "linux":
        return platform.processor()
    found = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    return found[1] if found else platform.machine()


def _base() -> dict[str, str]:
    return {"faceland-bench": __version__, "python": platform.python_version(), "cpu": _processor()}


def of_scoring() -> dict[str, str]:
    return _base() | {name: sys.modules[name].__version__ for name in _SCORING}


def of_training(device: str) -> dict[str, str]:
    """The libraries that entrants build on, where installed, and the GPU if one is used."""
    from importlib.metadata import distributions

    found = _base() | {name: d.version for name in _TRAINING for d in distributions(name=name)}
    if device.startswith("cuda") and (torch := sys.modules.get("torch")):
        found["gpu"] = torch.cuda.get_device_name(device) if torch.cuda.is_available() else device
    return found
