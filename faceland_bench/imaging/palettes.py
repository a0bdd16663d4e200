"""The false-colour palettes of thermal cameras and of plotting libraries, from cold to hot."""

import os
import re
from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from faceland_bench import files
from faceland_bench.errors import BenchError, unknown

Colours = NDArray[np.uint8]
LEVELS = 256
NONE = "none"

# Each is `level:colour` at its corners, as measured on cameras' pictures and colour bars.
_BY_CORNERS = {
    "iron": "0:000008 12:070052 24:1c007b 48:5f0096 72:a40098 96:c61182 108:d32468 120:df3e30 "
    "132:e85010 144:f06406 192:fbbd03 216:fcde25 228:fcea52 255:ffffff",
    "ironblack": "0:ffffff 127:000000 143:1f0076 175:ba078d 192:e03931 207:ee6d0c 239:ffe01e "
    "255:fffdeb",
    "rainbow": "0:01034a 8:000352 23:003185 49:005acb 67:0076dc 75:0485ca 85:0d9395 99:53b12b "
    "112:92c606 128:d4d703 152:f7c50c 169:ff9b18 192:fb213b 207:f71a51 220:fa5d6c 255:ffe9d0",
    "rainbow-hc": "0:101010 31:d90ed8 62:0f0f95 93:0cd6d6 123:0f540f 157:d5d706 190:790f0f "
    "222:cb3737 255:e8e4e4",
    "rain": "0:000000 32:f000f0 66:0000b4 101:00f0f0 136:007300 172:f5f50a 206:be1400 255:ffffff",
    "spectrum": "0:000000 12:480038 36:04008c 66:0000ff 127:00ff00 187:ff0000 225:fff082 "
    "255:ffffff",
    "arctic": "0:0f1092 27:1012ef 39:0e4aee 74:36e3e8 84:42dcdc 128:666666 185:ed650d 221:ebca0c "
    "255:ebe6c2",
    "coolwarm": "0:3b4cc0 64:8db0fe 96:b9d0f9 128:dddcdc 160:f5c4ac 192:f4987a 224:dd5f4b "
    "255:b40426",
    "bwr": "0:0000ff 127:ffffff 255:ff0000",
    "glowbow": "0:101010 64:c32331 127:ed5e0c 190:ecc90b 255:ebebeb",
    "lava": "0:101010 21:2c4a9c 43:0f68a0 85:0e8983 107:783a79 128:a5294d 149:c22230 171:ed3e2d "
    "191:ed5e0c 234:ebca0c 255:ebebeb",
}
_LIBRARIES = ("hot", "jet", "turbo", "inferno", "magma", "plasma", "viridis", "parula")
RECOGNISED = (*_BY_CORNERS, *_LIBRARIES)
_GREYS = {"white-hot": "0:000000 255:ffffff", "black-hot": "0:ffffff 255:000000"}
NAMES = (*RECOGNISED, *_GREYS)


def _through(levels: NDArray[Any], corners: NDArray[Any]) -> Colours:
    channels = [np.interp(np.arange(LEVELS), levels, channel) for channel in corners.T]
    return np.stack(channels, axis=1).round().astype(np.uint8)


def _from_file(path: str) -> Colours:
    """A colour bar that is hot at its right or top, or lines of `r g b` from cold to hot."""
    data = files.read_bytes(path, 1 << 24)
    bar = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB) if data else None
    if bar is not None:
        bar = bar if bar.shape[1] >= bar.shape[0] else np.rot90(bar, -1)
        corners = np.median(bar, axis=0)
    else:
        number = r"(\d*\.?\d+(?:e[-+]?\d+)?)"
        line = rf"(?m)^\s*{number}[\s,;]+?{number}[ \t,;]+{number}[ \t\r,;]*$"
        corners = np.array(re.findall(line, files.decode(data, path)), np.float64)
        corners = corners * 255 if corners.size and corners.max() <= 1 else corners
    if len(corners) < 2 or corners.max() > 255:
        raise BenchError(f"{path}: expected a colour bar, or lines of 'r g b' from cold to hot.")
    return _through(np.linspace(0, LEVELS - 1, len(corners)), corners)


@cache
def _named(name: str) -> Colours:
    if name.endswith("_r") and name[:-2] in NAMES:
        return _named(name[:-2])[::-1]
    if name in _LIBRARIES:
        ramp = np.arange(LEVELS, dtype=np.uint8)
        bar = cv2.applyColorMap(ramp, getattr(cv2, f"COLORMAP_{name.upper()}"))
        return bar.reshape(LEVELS, 3)[:, ::-1].astype(np.uint8)
    if name not in NAMES:
        raise unknown("palette, nor a file named", name, (*NAMES, NONE))
    stops = [stop.split(":") for stop in (_BY_CORNERS | _GREYS)[name].split()]
    corners = [list(bytes.fromhex(colour)) for _, colour in stops]
    return _through(np.array([int(level) for level, _ in stops]), np.array(corners))


def colours(palette: str) -> Colours:
    """(256, 3) RGB for a palette's name or file. A name that ends in `_r` is reversed."""
    is_name = palette.removesuffix("_r") in NAMES or not os.path.isfile(palette)
    return _named(palette) if is_name else _from_file(palette)


def checked(palette: files.PathLike) -> str:
    """A palette as it is stored: its name, or its file's absolute path."""
    name = os.fspath(palette)
    if name.lower() == NONE or name.lower().removesuffix("_r") in NAMES:
        return name.lower()
    colours(name)
    return os.path.abspath(name)
