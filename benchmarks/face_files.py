"""The same five-point faces in every form that is read, for the timings and the tests.

Each writer takes a folder, names of images and their points, and gives the path that it wrote.
"""

import gzip
import json
import zipfile

import numpy as np
import polars as pl
from scipy.io import savemat

NAMES = ["left_eye", "right_eye", "nose", "left_mouth", "right_mouth"]
WIDTH, HEIGHT = 640, 512
IMAGE_SIZE = f"{WIDTH}x{HEIGHT}"
WRITERS = {}


def writer(function):
    WRITERS[function.__name__.replace("_", " ")] = function
    return function


def _put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    content = content if isinstance(content, str | bytes) else json.dumps(content)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def _lines(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def _faces(ids, points):
    return zip(ids, points.tolist(), strict=True)


def _rows(ids, points):
    return [[name, *row] for name, row in _faces(ids, points.reshape(len(ids), -1))]


def _wide(ids, points):
    return [["id", *(f"{axis}{n}" for n in range(5) for axis in "xy")], *_rows(ids, points)]


def _frame(ids, points):
    header, *rows = _wide(ids, points)
    return pl.DataFrame(rows, header, orient="row")


def _clicked(face, turn):
    """Named points, in an order that differs from face to face."""
    return [(NAMES[(turn + n) % 5], face[(turn + n) % 5]) for n in range(5)]


def _one_file_each(folder, extension, ids, points, content):
    for turn, (name, face) in enumerate(_faces(ids, points)):
        _put(folder / f"{name.rpartition('.')[0]}{extension}", content(name, face, turn))
    return folder


def _pts(name, face, turn):
    return f"version: 1\nn_points: 5\n{{\n{_lines(np.add(face, 1).tolist(), ' ')}}}\n"


@writer
def csv(at, ids, points):
    return _put(at / "a.csv", _lines(_wide(ids, points)))


@writer
def utf16(at, ids, points):
    return _put(at / "a.txt", _lines(_wide(ids, points), "\t").encode("utf-16"))


@writer
def gzip_file(at, ids, points):
    return _put(at / "a.csv.gz", gzip.compress(_lines(_wide(ids, points)).encode(), 1))


@writer
def parquet(at, ids, points):
    _frame(ids, points).write_parquet(at / "a.parquet")
    return at / "a.parquet"


@writer
def parquet_of_lists(at, ids, points):
    pl.DataFrame({"id": ids, "points": points.tolist()}).write_parquet(at / "a.parquet")
    return at / "a.parquet"


@writer
def excel(at, ids, points):
    _frame(ids, points).write_excel(at / "a.xlsx")
    return at / "a.xlsx"


@writer
def no_header(at, ids, points):
    return _put(at / "a.txt", _lines(_rows(ids, points), " "))


@writer
def celeba(at, ids, points):
    header = " ".join(f"{name.replace('_', '')}_{axis}" for name in NAMES for axis in "xy")
    return _put(at / "a.txt", f"{len(ids)}\n{header}\n{_lines(_rows(ids, points), '  ')}")


@writer
def the_subjects_left(at, ids, points):
    header = ["file", *(f"{name}.{axis}" for name in NAMES for axis in "xy")]
    return _put(at / "a.csv", _lines([header, *_rows(ids, points[:, [1, 0, 2, 4, 3]])]))


@writer
def a_row_a_point(at, ids, points):
    faces = enumerate(_faces(ids, points))
    rows = [[name, part, *xy] for n, (name, face) in faces for part, xy in _clicked(face, n)]
    return _put(at / "a.csv", _lines([["image", "landmark", "x", "y"], *rows]))


@writer
def fiji(at, ids, points):
    rows = [[name, 0, *xy] for name, face in _faces(ids, points) for xy in face]
    numbered = ([n, *row] for n, row in enumerate(rows, 1))
    return _put(at / "a.csv", _lines([[" ", "Label", "Area", "X", "Y"], *numbered]))


@writer
def deeplabcut(at, ids, points):
    header = [["scorer", "", *["lab"] * 10], ["bodyparts", "", *np.repeat(NAMES, 2)]]
    rows = (["labeled-data", *row] for row in _rows(ids, points))
    return _put(at / "a.csv", _lines([*header, ["coords", "", *"xy" * 5], *rows]))


@writer
def retinaface(at, ids, points):
    flagged = _rows(ids, np.dstack([points, np.zeros(points.shape[:2])]))
    text = (f"# {name}\n{_lines([[1, 1, 9, 9, *rest, 0.8]], ' ')}" for name, *rest in flagged)
    return _put(at / "label.txt", "".join(text))


@writer
def preds_json(at, ids, points):
    return _put(at / "a.json", {"predictions": dict(_faces(ids, points))})


@writer
def json_lines(at, ids, points):
    records = (json.dumps({"id": name, "points": face}) for name, face in _faces(ids, points))
    return _put(at / "a.jsonl", "\n".join(records))


@writer
def json_of_named_points(at, ids, points):
    faces = enumerate(_faces(ids, points))
    found = {
        name: [{"confidence": 0.9, "keypoints": dict(_clicked(f, n))}] for n, (name, f) in faces
    }
    return _put(at / "a.json", found)


@writer
def coco(at, ids, points):
    order = [2, 0, 1, 3, 4]
    flagged = np.dstack([points, np.full(points.shape[:2], 2)])[:, order].reshape(len(ids), -1)
    content = {
        "images": [{"id": n, "file_name": name} for n, name in enumerate(ids)],
        "annotations": [{"image_id": n, "keypoints": k} for n, k in enumerate(flagged.tolist())],
        "categories": [{"keypoints": [NAMES[place] for place in order]}],
    }
    return _put(at / "a.json", content)


@writer
def label_studio(at, ids, points):
    def region(part, xy):
        value = {"x": xy[0], "y": xy[1], "keypointlabels": [part]}
        size = {"original_width": WIDTH, "original_height": HEIGHT}
        return {"type": "keypointlabels", "value": value} | size

    tasks = [
        {
            "data": {"image": f"/data/upload/3/0a1b2c3d-{name}"},
            "annotations": [{"result": [region(*point) for point in _clicked(face, n)]}],
        }
        for n, (name, face) in enumerate(_faces(ids, 100 * (points + 0.5) / (WIDTH, HEIGHT)))
    ]
    return _put(at / "a.json", tasks)


@writer
def via(at, ids, points):
    def region(part, xy):
        shape = {"name": "point", "cx": xy[0], "cy": xy[1]}
        return {"shape_attributes": shape, "region_attributes": {"name": part}}

    entries = {
        f"{name}123": {"filename": name, "regions": [region(*p) for p in _clicked(face, n)]}
        for n, (name, face) in enumerate(_faces(ids, points))
    }
    return _put(at / "a.json", entries)


@writer
def dlib(at, ids, points):
    def image(name, face):
        parts = "".join(f"<part name='{n}' x='{x}' y='{y}'/>" for n, (x, y) in enumerate(face))
        return f"<image file='{name}'><box>{parts}</box></image>\n"

    images = "".join(image(*face) for face in _faces(ids, points))
    return _put(at / "a.xml", f"<dataset><images>{images}</images></dataset>")


@writer
def cvat_skeletons(at, ids, points):
    def image(name, face):
        parts = "".join(
            f"<points label='{p}' points='{x},{y}'/>" for p, (x, y) in _clicked(face, 2)
        )
        return f"<image name='{name}'><skeleton label='face'>{parts}</skeleton></image>\n"

    images = "".join(image(*face) for face in _faces(ids, points + 0.5))
    return _put(at / "a.xml", f"<annotations>{images}</annotations>")


@writer
def npz(at, ids, points):
    np.savez(at / "a.npz", ids=ids, points=points.swapaxes(1, 2))
    return at / "a.npz"


@writer
def matlab(at, ids, points):
    savemat(at / "a.mat", {"ids": ids, "points": np.moveaxis(points, 0, 2)})
    return at / "a.mat"


@writer
def matlab_73(at, ids, points):
    import h5py

    with h5py.File(at / "a.mat", "w", userblock_size=512) as file:
        width = max(map(len, ids))
        file["ids"] = np.array([list(map(ord, name.ljust(width))) for name in ids], np.uint16).T
        file["ids"].attrs["MATLAB_class"] = np.bytes_("char")
        file["points"] = points.T
    with open(at / "a.mat", "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")
    return at / "a.mat"


@writer
def torch_file(at, ids, points):
    import torch

    torch.save({"ids": ids, "points": torch.tensor(points)}, at / "a.pt")
    return at / "a.pt"


@writer
def zip_of_pts(at, ids, points):
    with zipfile.ZipFile(at / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, face in _faces(ids, points):
            archive.writestr(f"mine/{name[:-4]}.pts", _pts(name, face, 0))
    return at / "a.zip"


@writer
def pts_folder(at, ids, points):
    return _one_file_each(at / "faces", ".pts", ids, points, _pts)


@writer
def ljson_folder(at, ids, points):
    def content(name, face, turn):
        return {"version": 2, "labels": [], "landmarks": {"points": [xy[::-1] for xy in face]}}

    return _one_file_each(at / "faces", ".ljson", ids, points, content)


@writer
def csv_folder(at, ids, points):
    def content(name, face, turn):
        return _lines([["X", "Y"], *face])

    return _one_file_each(at / "faces", ".csv", ids, points, content)


@writer
def labelme_folder(at, ids, points):
    def content(name, face, turn):
        shapes = [
            {"label": p, "points": [xy], "shape_type": "point"} for p, xy in _clicked(face, turn)
        ]
        return {"version": "5.4.1", "shapes": shapes, "imagePath": name}

    return _one_file_each(at / "faces", ".json", ids, points + 0.5, content)


@writer
def yolo_folder(at, ids, points):
    def content(name, face, turn):
        return _lines([[0, 0.5, 0.5, 0.2, 0.2, *np.c_[face, [2] * 5].ravel().tolist()]], " ")

    return _one_file_each(at / "faces", ".txt", ids, points / (WIDTH, HEIGHT), content)


@writer
def npy_folder(at, ids, points):
    for name, face in _faces(ids, points):
        (at / "faces" / name).parent.mkdir(parents=True, exist_ok=True)
        np.save(at / "faces" / f"{name}.npy", face)
    return at / "faces"


@writer
def mat_folder(at, ids, points):
    for name, face in _faces(ids, points):
        (at / "faces" / name).parent.mkdir(parents=True, exist_ok=True)
        savemat(at / "faces" / f"{name[:-4]}.mat", {"pt2d": np.transpose(face) + 1, "roi": [1, 2]})
    return at / "faces"
