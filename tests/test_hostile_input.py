"""Damaged and oversized files give one quick message, and only the project's own error."""

import contextlib
import io
import os
import struct
import subprocess
import sys
import zipfile
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import csv_text, write
from test_formats import CLEAN, IDS, LANDMARKS, POINTS, TRUTH

import faceland_bench as fb
from faceland_bench import BenchError
from faceland_bench.datasets.manifest import read_manifest
from faceland_bench.formats.annotations import read_annotations
from faceland_bench.formats.reading import VECTORS, read_submission
from faceland_bench.formats.splits import read_splits
from faceland_bench.imaging import decoding
from faceland_bench.protocol import catalogue
from faceland_bench.reports.entries import load_entries

pytestmark = pytest.mark.filterwarnings("ignore::faceland_bench.BenchWarning")
JUNK = [
    b"",
    b"null",
    b"[",
    b"}",
    b'"',
    b",",
    b"\n",
    b"-1",
    b"1e999",
    b"\xff",
    b"\0",
    b"NaN",
    b"9" * 30,
    b"[]",
    b"true",
    b"0",
]


def fuzz(path, read, rounds=120):
    path, random = Path(path), np.random.default_rng(0)
    original, refused = path.read_bytes(), 0
    for _ in range(rounds):
        data = original
        for _ in range(random.integers(1, 4)):
            at = random.integers(len(data) + 1)
            end = at + random.choice([0, 1, 1, 2, 5, 20, len(data)])
            data = data[:at] + JUNK[random.integers(len(JUNK))] + data[end:]
        path.write_bytes(data)
        try:
            read()
        except BenchError:
            refused += 1
    assert refused


@pytest.mark.parametrize("kind", LANDMARKS)
def test_fuzzed_landmarks(kind):
    source = Path(LANDMARKS[kind]())
    target = next(p for p in source.rglob("*") if p.is_file()) if source.is_dir() else source
    fuzz(target, lambda: fb.score(source, truth=(IDS, TRUTH), intervals=False))


@pytest.mark.parametrize(
    ("name", "content", "read"),
    [
        ("a.csv", csv_text(IDS, TRUTH, subject=list("aabbccdde")), read_manifest),
        ("a.csv", "fold,role,subject\n1,train,a\n1,test,b\n2,test,a\n", read_splits),
        ("a.csv", csv_text(list("aaa"), TRUTH[:3], annotator="xyz"), read_annotations),
        ("a.csv", "id,e0,e1\na,1,2\nb,3,4\n", lambda p: read_submission(p, VECTORS)),
        ("a.txt", "a a p 0.9\nb a p 0.1\na b q 0.3\nb b q 0.8\n", fb.score),
        ("a.txt", "1 0.9\n-1 0.1\n-1 0.3\n1 0.8\n", fb.score),
        ("a.csv", "probe_subject_id,bio_ref_subject_id,key,score\na,a,p,1\na,b,p,0\n", fb.score),
        ("a.toml", (catalogue.FOLDER / "arl-p2.toml").read_text(), catalogue.get),
    ],
    ids=["manifest", "splits", "annotations", "vectors", "bob 4", "bob 2", "bob csv", "protocol"],
)
def test_fuzzed_text(name, content, read):
    fuzz(write(name, content), lambda: read(name))


@pytest.mark.parametrize("extension", ["png", "tiff", "jpg", "bmp"])
def test_fuzzed_images(extension):
    decoding.write_image(f"a.{extension}", np.arange(64, dtype=np.uint8).reshape(8, 8))
    fuzz(f"a.{extension}", lambda: decoding.read_image(f"a.{extension}"))


def test_fuzzed_results():
    fb.score((IDS, POINTS), truth=(IDS, TRUTH), intervals=False).save("result.json")
    fuzz("result.json", lambda: load_entries("result.json"), 300)


def _inflating():
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (1 << 25,)}
    )
    with zipfile.ZipFile("a.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("points.npy", header.getvalue() + bytes(1 << 28))
    return "a.npz"


class _Trap:
    def __reduce__(self):
        return (Path.touch, (Path("unpickled"),))


def _pickled():
    np.savez("a.npz", ids=np.array([_Trap()]), points=POINTS[:1])
    return "a.npz"


def _huge():
    with open("a.json", "wb") as file:
        file.truncate(3 << 30)
    return "a.json"


def _claims_terabytes():
    with open("a.npy", "wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f8", "fortran_order": False, "shape": (1 << 40,)}
        )
    return write("a.txt", "a") and "a.npy"


ENTITIES = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(9))
HOSTILE = {
    "inflates": _inflating,
    "pickle": _pickled,
    "over the limit": _huge,
    "not a readable": _claims_terabytes,
    "entities": lambda: write("a.xml", f'<!DOCTYPE d [<!ENTITY e0 "ha">{ENTITIES}]><d>&e9;</d>'),
    "nested over": lambda: write("a.xml", "<a>" * 10**6),
    "nested too deeply": lambda: write("a.json", '{"a":' + "[" * 10**6),
    "cut short": lambda: write("a.json", '{"a": [[1, 2], [3'),
    "pass the limit": lambda: write(
        "a.json", {"a": [0] * 10**5} | dict.fromkeys(map(str, range(10**5)))
    ),
    "100,000 columns": lambda: write("a.csv", CLEAN.replace("\n", "," * 10**6 + "\n", 1)),
    "[x, y] pairs": lambda: write(
        "a.json", dict(zip(IDS, POINTS.repeat(2, axis=2).tolist(), strict=True))
    ),
}


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")
@pytest.mark.parametrize("cause", HOSTILE)
def test_one_message_under_a_memory_cap(cause):
    truth = write("truth.csv", csv_text(IDS, TRUTH))
    arguments = f"score {HOSTILE[cause]()} --truth {truth}"
    command = f"ulimit -v 2097152; exec {sys.executable} -m faceland_bench {arguments}"
    few = "export OPENBLAS_NUM_THREADS=2 POLARS_MAX_THREADS=2; "  # each thread reserves addresses
    done = subprocess.run(["sh", "-c", few + command], capture_output=True, text=True, timeout=60)
    assert done.returncode == 1 and cause in done.stderr and len(done.stderr.splitlines()) == 1
    assert not Path("unpickled").exists()


def test_an_image_that_claims_to_be_huge():
    decoding.write_image("a.png", np.zeros((8, 8), np.uint8))
    data = Path("a.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", 12_000, 12_000) + data[24:29]
    write("a.png", data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    with pytest.raises(BenchError, match="100,000,000 pixels"):
        decoding.read_image("a.png")


def test_a_failed_write_leaves_the_earlier_file():
    from faceland_bench import files

    write("kept.txt", "earlier")
    with contextlib.suppress(KeyError), files.atomic("kept.txt") as scratch:
        scratch.write_text("half")
        raise KeyError
    assert [(p.name, p.read_text()) for p in Path().iterdir()] == [("kept.txt", "earlier")]


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_DATA")
def test_the_widest_table_is_read_in_little_memory():
    names = [f"e{number}" for number in range(99_000)]
    write("wide.csv", csv_text("ab", np.full((2, 99_000), 0.5), names))
    command = (
        f"ulimit -d 1048576; {sys.executable} -m faceland_bench check wide.csv -p casia-nir-vis"
    )
    few = "export OPENBLAS_NUM_THREADS=2 POLARS_MAX_THREADS=2; "
    done = subprocess.run(["sh", "-c", few + command], capture_output=True, text=True, timeout=60)
    assert "passes the checks" in done.stdout


def test_wide_and_narrow_tables_follow_the_same_rules(monkeypatch):
    def outcome(text):
        try:
            rows = read_submission(write("a.csv", text), VECTORS).parts[None]
        except BenchError as error:
            return str(error)
        return rows.ids.to_list(), str(rows.values)

    rows = ["a;1,5;2", '"a;b";NA;1\n;;\nc;;', "a;1;", "a;1;2;3", "a;1;x", "a;1,5;2.5", ""]
    texts = [f"Title\nid;e0;e1\n{row}\n" for row in rows]
    narrow = list(map(outcome, texts))
    monkeypatch.setattr("faceland_bench.formats.tables._WIDE", 0)
    assert list(map(outcome, texts)) == narrow and narrow[0] == (["a"], "[[1.5 2. ]]")


def test_the_limit_on_one_array_holds_for_npy():
    np.lib.format.open_memmap("a.npy", "w+", np.int8, (2, 300_000_000)).flush()
    write("ids.txt", "a\nb\n")
    with pytest.raises(BenchError, match="over the limit of 536,870,912"):
        read_submission("a.npy", VECTORS)


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_float_tiffs(channels):
    levels = np.arange(12, dtype=np.float32).reshape(3, 4) + 0.5
    cv2.imwrite("a.tiff", np.dstack([levels] * channels), [cv2.IMWRITE_TIFF_COMPRESSION, 1])
    assert decoding.read_image("a.tiff") == pytest.approx(levels)
    assert decoding.read_image("a.tiff", colour=True)[..., 2] == pytest.approx(levels)


def test_output_in_a_windows_code_page_keeps_every_letter():
    command = [sys.executable, "-m", "faceland_bench", "table", "--like", "poster2021:3"]
    outputs = {
        subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": encoding})
        for encoding in ("utf-8", "cp1252")
    }
    assert len(outputs) == 1 and "α" in outputs.pop().decode()
