"""The one-line description of a list without a header, such as `id,_*4,xy*5`."""

import re
from collections import Counter

from faceland_bench.errors import BenchError
from faceland_bench.formats.tables import MAX_COLUMNS, column_name

_ITEM = re.compile(r"\s*([\w -]+?)\s*(?:\*\s*(\d{1,6})\s*)?")
_ONE_POINT = re.compile(r"[xyzv_]+")


def expanded(description: str) -> list[str]:
    """The header that it stands for. A column to skip has an empty name."""
    names: list[str] = []
    numbered: Counter[str] = Counter()
    for item in description.split(","):
        if not (found := _ITEM.fullmatch(item)):
            raise BenchError(f"expected columns such as id,_*4,xy*5, found '{item[:40]}'.")
        name, count = column_name(found[1]), int(found[2] or 1)
        if len(names) + count > MAX_COLUMNS:
            raise BenchError(f"the columns are over {MAX_COLUMNS:,}, which is the limit.")
        if not (_ONE_POINT.fullmatch(name) or found[2]):
            names.append(name)
            continue
        for _ in range(count):
            for part in list(name) if _ONE_POINT.fullmatch(name) else [name]:
                names.append("" if part in ("_", "z") else f"{part}{numbered[part]}")
                numbered[part] += 1
    if numbered["x"] == 1:  # a row for each point
        return [name[0] if name in ("x0", "y0", "v0") else name for name in names]
    return names


def is_numeric(name: str) -> bool:
    return bool(re.fullmatch(r"[xye]\d*|score|distance", name))
