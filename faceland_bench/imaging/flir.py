"""The temperatures in a FLIR radiometric JPEG.

Its APP1 segments hold an FFF file, with the sensor's counts and the camera's constants at the
offsets that ExifTool documents. The conversion is that of Minkina and Dudzik (2009).
"""

import struct
from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from faceland_bench.errors import BenchError
from faceland_bench.imaging.headers import check_pixels, header

_RAW_DATA, _CAMERA_INFO = 1, 32
_APP1, _START_OF_SCAN = 0xE1, 0xDA
_ZERO_CELSIUS = 273.15


def _fff_parts(jpeg: bytes) -> Iterator[bytes]:
    place = 2
    while place + 4 <= len(jpeg) and jpeg[place] == 0xFF and jpeg[place + 1] != _START_OF_SCAN:
        end = place + 2 + int.from_bytes(jpeg[place + 2 : place + 4])
        if jpeg[place + 1] == _APP1 and jpeg.startswith(b"FLIR\0", place + 4):
            yield jpeg[place + 12 : end]
        place = end


def _records(fff: bytes) -> dict[int, bytes]:
    order = ">" if 100 <= int.from_bytes(fff[20:24]) < 200 else "<"
    start, count = struct.unpack_from(f"{order}2I", fff, 24)
    entries = struct.iter_unpack(f"{order}H10x2I12x", fff[start : start + 32 * count])
    wanted = {kind: (at, size) for kind, at, size in entries if kind in (_RAW_DATA, _CAMERA_INFO)}
    return {kind: fff[at : at + size] for kind, (at, size) in wanted.items()}


def _byte_order(record: bytes) -> str:
    return "<" if record.startswith(b"\2\0") else ">"


def _counts(record: bytes) -> NDArray[np.float64]:
    order, pixels = _byte_order(record), record[32:]
    width, height = struct.unpack_from(f"{order}2H", record, 2)
    check_pixels(width, height)
    if not pixels.startswith(b"\x89PNG"):
        return np.frombuffer(pixels, f"{order}u2", width * height).reshape(height, width) * 1.0
    header(pixels)
    image = np.asarray(
        cv2.imdecode(np.frombuffer(pixels, np.uint8), cv2.IMREAD_ANYDEPTH), np.uint16
    )
    # Most cameras swap the bytes of this PNG. The right order is by far the smoother one.
    either = (image.astype(np.float64), image.byteswap().astype(np.float64))
    return min(either, key=lambda counts: np.abs(np.diff(counts)).mean())


def _celsius(counts: NDArray[np.float64], camera: bytes) -> NDArray[np.float32]:
    def read(form: str, offset: int) -> tuple[float, ...]:
        return struct.unpack_from(_byte_order(camera) + form, camera, offset)

    emissivity, distance, reflected, air, window, through_window, humidity = read("6f4xf", 32)
    (r1, b, f), (offset, r2) = read("3f", 88), read("if", 776)
    alpha1, alpha2, beta1, beta2, share = read("5f", 112)

    def counts_at(kelvin: float) -> float:
        return float(r1 / (r2 * (np.exp(b / kelvin) - f)) - offset)

    saturation = np.exp(np.polyval([6.8455e-7, -2.7816e-4, 0.06939, 1.5587], air - _ZERO_CELSIUS))
    vapour = np.sqrt(saturation * (humidity / 100 if humidity > 2 else humidity))
    half_way = np.sqrt(distance / 2)  # any window is taken to be half way to the scene
    through_air = share * np.exp(-half_way * (alpha1 + beta1 * vapour))
    through_air += (1 - share) * np.exp(-half_way * (alpha2 + beta2 * vapour))
    layers = [
        (through_air, air),
        (through_window, window),
        (through_air, air),
        (emissivity, reflected),
    ]
    for passed, kelvin in layers:  # from the lens outwards, take off what each layer adds
        counts = (counts - (1 - passed) * counts_at(kelvin)) / passed
    return (b / np.log(r1 / (r2 * (counts + offset)) + f) - _ZERO_CELSIUS).astype(np.float32)


def temperatures(jpeg: bytes) -> NDArray[np.float32] | None:
    """Degrees Celsius at the sensor's own size, or None for a JPEG that has no such data."""
    if not (fff := b"".join(_fff_parts(jpeg))):
        return None
    try:
        if _RAW_DATA not in (records := _records(fff)):
            return None
        with np.errstate(all="ignore"):
            return _celsius(_counts(records[_RAW_DATA]), records[_CAMERA_INFO])
    except (
        struct.error,
        LookupError,
        ValueError,
        TypeError,
        ZeroDivisionError,
        cv2.error,
    ) as error:
        raise BenchError("is a FLIR JPEG whose sensor data is damaged.") from error
