"""JSON decoding, with a quick route from many small number lists to one array."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
import polars as pl
from msgspec import Raw
from numpy.typing import NDArray

from faceland_bench.errors import BenchError, some
from faceland_bench.formats.submission import blank, stack

_CHUNK_BYTES = 1 << 20
_NUMBER_BYTES = b"0123456789+-.eE \t\r\n"
_STRING_OR_NON_FINITE = re.compile(rb'("[^"\\]*+(?:\\.[^"\\]*+)*+"?)|NaN|-?Infinity')


def decode(data: bytes | Raw, kind: Any = Any) -> Any:
    """Decode to `kind`. The NaN and Infinity that Python's json module writes become null."""
    try:
        try:
            return msgspec.json.decode(data, type=kind)
        except msgspec.ValidationError:
            raise
        except msgspec.DecodeError:
            strict = _STRING_OR_NON_FINITE.sub(lambda found: found[1] or b"null", data)
            return msgspec.json.decode(strict, type=kind)
    except msgspec.ValidationError as error:
        raise BenchError(f"has an unexpected structure: {error}.") from error
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise BenchError(f"is not valid JSON ({error}). Is it cut short?") from error
    except RecursionError as error:
        raise BenchError("is nested too deeply to be a file of this kind.") from error


def members(data: bytes | Raw) -> dict[str, Raw]:
    """An object's members, still undecoded. A repeated key is an error."""
    found: dict[str, Raw] = decode(data, dict[str, Raw])
    colons = _colons_in(data)
    if colons != len(found) and colons != _expected_colons(found):
        pairs = json.loads(bytes(data), object_pairs_hook=list, parse_float=len, parse_int=len)
        if repeated := [key for key, n in Counter(key for key, _ in pairs).items() if n > 1]:
            raise BenchError(f"{len(repeated):,} keys are repeated (first: {some(repeated)}).")
    return found


def _colons_in(data: bytes | Raw) -> int:
    if len(data) < _CHUNK_BYTES:
        return bytes(data).count(b":")
    text = np.frombuffer(data, np.uint8)
    return sum(
        int(np.count_nonzero(text[start : start + _CHUNK_BYTES] == ord(":")))
        for start in range(0, len(text), _CHUNK_BYTES)
    )


def _expected_colons(found: dict[str, Raw]) -> int:
    """How many colons the object would have if no member had been overwritten."""
    return len(found) + "".join(found).count(":") + sum(map(_colons_in, found.values()))


def to_array(ids: Sequence[str], items: Sequence[Raw]) -> NDArray[np.float64]:
    """One array from equally shaped JSON number lists; null gives a row of NaN.

    Items whose brackets and commas match the first one's are parsed as one flat list a chunk.
    """
    first = next((i for i, item in enumerate(items) if re.search(rb"\d", item)), None)
    if first is None:
        return stack(ids, [decode(item) for item in items])
    shape = stack(ids[first : first + 1], [decode(items[first])]).shape[1:]
    values = blank(len(items), shape)
    skeleton = bytes(items[first]).replace(b"null", b"").translate(None, _NUMBER_BYTES) + b","
    step = max(1, _CHUNK_BYTES // len(items[first]))
    for start in range(0, len(items), step):
        chunk, out = items[start : start + step], values[start : start + step]
        if not _fill(out, slice(None), chunk, skeleton):
            given = [i for i, item in enumerate(chunk) if bytes(item) != b"null"]
            if not _fill(out, given, [chunk[i] for i in given], skeleton):
                rest = [decode(item) for item in (items[first], *chunk)]
                slow = stack([ids[first], *ids[start : start + step]], rest)[1:]
                out[:] = slow if slow.size else np.nan
    return values


def _fill(out: NDArray[np.float64], rows: Any, items: Sequence[Raw], skeleton: bytes) -> bool:
    text = b",".join(items)
    if text.translate(None, _NUMBER_BYTES) + b"," != skeleton * len(items):
        return False
    try:  # as a column whose lines end in commas, which polars reads on every core
        column = pl.read_csv(
            text.translate(None, b"[] \t\r\n"),
            has_header=False,
            schema={"number": pl.Float64},
            eol_char=",",
            separator=";",
        )
        numbers = column.to_numpy().reshape(len(items), *out.shape[1:])
    except pl.exceptions.PolarsError, ValueError:
        return False
    out[rows] = numbers
    return bool(np.isfinite(numbers).all())
