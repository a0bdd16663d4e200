"""The same predictions in every format, and files as people really save them."""

import json

import inputs
import numpy as np
import pytest
import scipy.io
from helpers import csv_text, faces, ljson, pts_text, values_of, write
from pytest import approx

import faceland_bench as fb
from faceland_bench import BenchError, schemes
from faceland_bench.formats import point_files, reading
from faceland_bench.formats.reading import read_submission
from faceland_bench.tasks import open_benchmark

IDS = [f"séance {i % 3}/00{i}" for i in range(9)]
TRUTH = faces(9)
POINTS = (4 * (TRUTH + np.random.default_rng(0).normal(0, 2, TRUTH.shape))).round() / 4
PAIRS = list(zip(IDS, POINTS.tolist(), strict=True))
CLEAN = csv_text(IDS, POINTS)


def _folder(extension, content):
    for name, points in PAIRS:
        write(f"out/run/{name}{extension}", content(points))
    return "out"


def _saved(function, path, *arguments, **arrays):
    function(path, *arguments, **arrays)
    return path


def _dlib():
    def box(points):
        return "".join(
            f"<part name='{i:02}' x='{x}' y='{y}'/>" for i, (x, y) in reversed([*enumerate(points)])
        )

    body = "".join(f"<image file='{n}.png'><box>{box(p)}</box></image>" for n, p in PAIRS)
    text = f"<?xml version='1.0' encoding='ISO-8859-1'?><dataset><images>{body}</images></dataset>"
    return write("a.xml", text.encode("latin-1"))


def _coco():
    triples = np.dstack([POINTS, np.ones((9, 5))]).reshape(9, -1).tolist()
    images = [{"id": i + 10, "file_name": f"{name}.jpg"} for i, name in enumerate(IDS)]
    return {
        "images": images,
        "annotations": [{"image_id": i + 10, "keypoints": k} for i, k in enumerate(triples)],
    }


def _ljson1(points):
    groups = [points[:2], points[2:]]
    return {
        "version": 1,
        "groups": [{"landmarks": [{"point": p[::-1]} for p in g]} for g in groups],
    }


LANDMARKS = {
    "map": lambda: write("a.json", dict(PAIRS)),
    "indented with a BOM": lambda: write(
        "a.JSON", "\ufeff" + json.dumps({"predictions": dict(PAIRS)}, indent=2)
    ),
    "flat lists": lambda: write("a.json", {n: np.ravel(p).tolist() for n, p in PAIRS}),
    "records": lambda: write("a.json", [{"image": n + ".png", "landmarks": p} for n, p in PAIRS]),
    "lines": lambda: write(
        "a.jsonl", "\r\n\r\n".join(json.dumps({"id": n, "points": p, "fold": 1}) for n, p in PAIRS)
    ),
    "csv": lambda: write("a.csv", CLEAN),
    "windows paths": lambda: write(
        "a.json", {"C:\\data\\" + n.replace("/", "\\") + ".BMP": p for n, p in PAIRS}
    ),
    "bare names": lambda: write("a.json", {n[-3:] + ".tif": p for n, p in PAIRS}),
    "npz": lambda: _saved(np.savez_compressed, "a.npz", ids=IDS, points=POINTS.astype(np.float32)),
    "npy": lambda: write("a_ids.txt", "\n".join(IDS)) and _saved(np.save, "a.npy", POINTS),
    "mat": lambda: _saved(
        scipy.io.savemat, "a.mat", {"ids": np.array(IDS, object), "points": POINTS}
    ),
    "pts": lambda: _folder(".pts", pts_text),
    "ljson 1": lambda: _folder(".ljson", _ljson1),
    "ljson 2": lambda: _folder(".ljson", ljson),
    "ljson 3": lambda: _folder(
        ".ljson", lambda p: {"version": 3, "groups": {"a": ljson(p[:2]), "b": ljson(p)}}
    ),
    "mmpose inferencer": lambda: _folder(
        ".json", lambda p: [{"keypoints": p, "bbox": [[0, 0, 1, 1]]}]
    ),
    "dlib": _dlib,
    "coco": lambda: write("a.json", _coco()),
}


def scored(submission, truth=None, **options):
    result = fb.score(submission, truth=truth or (IDS, TRUTH), **options)
    return result.signature, result.metrics, result.folds


@pytest.mark.parametrize("kind", LANDMARKS)
def test_landmark_formats_agree(kind):
    assert scored(LANDMARKS[kind]()) == scored((IDS, POINTS))


def test_coco_results_take_names_from_the_annotation_file():
    results, names = write("a.keypoints.json", _coco()["annotations"]), write("names.json", _coco())
    assert scored(results, ids=names) == scored((IDS, POINTS))
    assert fb.score(results, truth=names)["nme"] == 0
    with pytest.raises(BenchError, match="--ids"):
        scored(results)


@pytest.mark.parametrize("name", [n for n, scheme in schemes.SCHEMES.items() if scheme.count > 5])
def test_every_scheme_reduces_to_five(name):
    scheme = schemes.named(name)
    dense = np.zeros((9, scheme.count, 2))
    for point, group in enumerate(scheme.five):
        dense[:, list(group)] = POINTS[:, point, None]
    assert scored((IDS, dense), scheme=name if "106" in name else None) == scored((IDS, POINTS))


def test_pythons_nan_and_null_are_missing_faces():
    given = dict(PAIRS) | {IDS[0]: None, IDS[4]: [[float("nan")] * 2] * 5}
    result = fb.score(
        write("a.json", {"name": "a, NaN]", "predictions": given}), truth=(IDS, TRUTH)
    )
    assert (result.name, result.counts["missing"]) == ("a, NaN]", 2)


def test_a_name_that_fits_two_images_fits_none():
    with pytest.raises(BenchError, match="ambiguous"):
        fb.score({"1.png": POINTS[0]}, truth=(["a/1", "b/1"], TRUTH[:2]), allow_missing=True)
    with pytest.raises(BenchError, match="not in the dataset"):
        fb.score({"c/1": POINTS[0]}, truth=(["a/1"], TRUTH[:1]))


def _lines(text, change):
    return "\n".join(change(number, line) for number, line in enumerate(text.splitlines())) + "\n"


SAVED = {
    "BOM": lambda t: "\ufeff" + t,
    "CRLF": lambda t: t.replace("\n", "\r\n"),
    "CR": lambda t: t.replace("\n", "\r"),
    "semicolons with decimal commas": lambda t: t.replace(",", ";").replace(".", ","),
    "tabs": lambda t: t.replace(",", "\t"),
    "header case and spaces": lambda t: _lines(
        t, lambda n, s: s if n else s.upper().replace(",", " , ")
    ),
    "padded cells": lambda t: t.replace(",", ", "),
    "empty rows": lambda t: "\n" + t.replace("\n", "\n\n,,,\n", 3) + ",,,,,,,,,,\n\n",
    "a title": lambda t: 'Results, "final",,\nsep=,\n\n' + t,
    "an index column": lambda t: _lines(t, lambda n, s: f"{n - 1 if n else ''},{s}"),
    "trailing separators": lambda t: t.replace("\n", ",,\n"),
    "UTF-16": lambda t: t.encode("utf-16"),
    "UTF-16 without a mark": lambda t: t.encode("utf-16-le"),
    "Windows-1252": lambda t: t.encode("cp1252"),
    "no header": lambda t: t.partition("\n")[2],
    "quotes": lambda t: _lines(t, lambda n, s: '"' + s.replace(",", '","') + '"'),
    "reversed columns": lambda t: _lines(t, lambda n, s: ",".join(s.split(",")[::-1])),
    "decomposed accents": lambda t: t.replace("é", "e\u0301"),
}


@pytest.mark.parametrize("way", SAVED)
def test_tables_as_people_save_them(way):
    expected = fb.score((IDS, POINTS), truth=(IDS, TRUTH)).metrics
    assert fb.score(write("a.csv", SAVED[way](CLEAN)), truth=(IDS, TRUTH)).metrics == expected
    truth = write("truth.csv", SAVED[way](csv_text(IDS, TRUTH)))
    assert fb.score((IDS, POINTS), truth=truth)["nme"] == expected["nme"].value


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (bytes(range(256)) * 4, "binary file"),
        (CLEAN.replace(".", ","), "stray ','"),
        (CLEAN.replace(",", ";").replace(".", ",", 3), "thousands separator"),
        (
            CLEAN.replace(str(POINTS[2, 1, 0]), "12 px"),
            "line 4: expected a number in column 'x1', found '12 px'",
        ),
        (CLEAN[:-20], "line 10: .* cut short"),
        (CLEAN.replace("y3", "x3"), "x3, y3 exactly once"),
        (CLEAN.partition("\n")[0], "no rows"),
        ("", "empty"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_an_unclear_table_names_its_cause(content, cause):
    with pytest.raises(BenchError, match=cause):
        scored(write("a.csv", content))


def test_ids_stay_text():
    assert read_submission(
        write("a.csv", csv_text(["007", "7", "NA"], POINTS[:3])), reading.POINTS
    ).parts[None].ids.to_list() == ["007", "7", "NA"]


def test_ljson_null_is_missing():
    content = ljson(POINTS[0])
    content["landmarks"]["points"][1] = [None, None]
    assert np.isnan(point_files.ljson(json.dumps(content).encode())).sum() == 2


@pytest.fixture(scope="module")
def matching(home):
    test = open_benchmark("demo-recognition").test(1)
    vectors = inputs.embeddings(test.subject_codes, 1.5, 0, 24)
    unit = vectors / np.linalg.norm(vectors.astype(float), axis=1, keepdims=True)
    ids, gallery = np.array(test.ids.to_list()), test.in_gallery
    return test, ids, vectors, ids[~gallery], ids[gallery], unit[~gallery] @ unit[gallery].T


def recognised(submission, **options):
    return fb.score(submission, "demo-recognition", fold=1, **options).metrics


def test_recognition_formats_agree(matching):
    _, ids, vectors, probes, gallery, scores = matching
    expected = recognised((ids, vectors))
    for name, vector in zip(ids, vectors, strict=True):
        write(f"feats/images/{name}.feat", vector.tobytes())
    table = csv_text(ids, vectors, [f"e{i}" for i in range(24)])
    write("ids.txt", "\r\n".join(ids))
    for path in (
        "feats",
        _saved(np.savez, "a.npz", ids_1=ids, embeddings_1=vectors),
        _saved(np.save, "a.npy", vectors),
        _saved(scipy.io.savemat, "a.mat", {"names": ids, "features": vectors.T}),
        write("a.json", {"folds": {"1": dict(zip(ids, vectors.tolist(), strict=True))}}),
        write("a.csv", table),
        write("headless.csv", table.partition("\n")[2]),
        write("german.csv", SAVED["semicolons with decimal commas"](table).replace(",5m", ".5m")),
        _saved(
            np.savez, "m.npz", scores=scores[:, ::-1], probe_ids=probes, gallery_ids=gallery[::-1]
        ),
        write("m.csv", csv_text(probes, scores, list(gallery))),
    ):
        assert recognised(path) == expected, path
    distances = {"scores": 1 - scores, "probe_ids": probes, "gallery_ids": gallery}
    assert recognised(distances, distances=True) == expected


def test_score_files_agree(matching):
    test, ids, vectors, probes, _, scores = matching
    subjects = np.array(test.subjects.to_list())
    rows = [
        (reference, subject, probe, score)
        for subject, probe, row in zip(
            subjects[~test.in_gallery], probes, scores.tolist(), strict=True
        )
        for reference, score in zip(subjects[test.in_gallery], row, strict=True)
    ]
    expected = {key: metric.value for key, metric in recognised((ids, vectors)).items()}
    head = "bio_ref_subject_id,probe_subject_id,probe_template_id,score\n"
    for text in (
        head + "".join(f"{r},{s},{p},{v}\n" for r, s, p, v in rows),
        "".join(f"{r} {s} {p} {v}\n" for r, s, p, v in rows),
        "# a comment\r\n"
        + "".join(f"{r}\tmodel\t{s}\t{p}\t{str(v).replace('.', ',')}\r\n" for r, s, p, v in rows),
    ):
        assert values_of(fb.score(write("scores.txt", text))) == approx(expected)
    plain = {key: value for key, value in expected.items() if "rank" not in key}
    two = write("two.txt", "".join(f"{1 if r == s else -1} {v}\n" for r, s, _, v in rows))
    assert values_of(fb.score(two)) == approx(plain)
    lists = [
        write(f"{same}.txt", "".join(f"{p} {v}\n" for r, s, p, v in rows if (r == s) == same))
        for same in (True, False)
    ]
    assert values_of(fb.score(lists[0], impostors=lists[1])) == approx(plain)
    with pytest.raises(BenchError, match="decimal comma"):
        fb.score(write("commas.txt", "0,95\n0,8\n"), impostors=lists[1])


@pytest.mark.parametrize(
    "text",
    [
        "1 0.5\n\n-1 0.25\n-1 0.75\n",
        "\n1\t0,5\r\n-1\t0,25\r\n-1\t0,75",
        "My scores\n\nScore;note;Label\n0,5;a;1\n0,25;;0\n;;\n0,75;b;0\n",
    ],
)
def test_labelled_scores_as_people_save_them(text):
    result = fb.score(write("scores.csv", text))
    assert (result.counts["genuine"], result.counts["impostors"], result["roc_auc"]) == (1, 2, 50)


def test_a_bad_score_is_named_by_its_line():
    with pytest.raises(fb.BenchError, match="line 5: expected a number, found 'x'"):
        fb.score(write("scores.txt", "\n# title\n1 0.5\n\n-1 x\n"))
