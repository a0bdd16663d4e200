import numpy as np
import pytest

import faceland_bench as fb
from faceland_bench.imaging.geometry import box_maps, inverse, transform

pytestmark = pytest.mark.filterwarnings("ignore::faceland_bench.BenchWarning")


def _moved(points, which, share):
    across = points[:, 1] - points[:, 0]
    moved = points.copy()
    if which == "nose":
        moved[:, 2] += share * np.stack([across[:, 1], -across[:, 0]], axis=1)
    else:
        moved[:, 0], moved[:, 1] = points[:, 0] - share * across, points[:, 1] + share * across
    return moved


MISTAKES = {
    "swapping x and y": lambda p, b: p[..., ::-1],
    "all x then all y": lambda p, b: p.transpose(0, 2, 1).reshape(p.shape),
    "swapping left and right": lambda p, b: p[:, [1, 0, 2, 4, 3]],
    "1-based": lambda p, b: p + 1,
    "--pts-origin 0": lambda p, b: p - 1,
    "relative to the crop": lambda p, b: p - b[:, None, :2],
    "resized crop": lambda p, b: transform(inverse(box_maps(b, 112)), p),
    "0–1 within the crop": lambda p, b: (p - b[:, None, :2]) / (b[:, None, 2:] - b[:, None, :2]),
    "scaled to 0–1: multiplying by (160": lambda p, b: p / (160, 144),
    "resized image": lambda p, b: p / 2,
    "nose looks like its tip": lambda p, b: _moved(p, "nose", 0.2),
    "outer corners": lambda p, b: _moved(p, "eyes", 0.2),
}


def diagnosis(test, points):
    return fb.score((test.ids, points), "demo-landmarks", fold=1).diagnosis


@pytest.mark.parametrize("named", MISTAKES)
def test_each_mistake_is_named_and_not_corrected(named, demo):
    test = demo.test(1)
    good = test.points + np.random.default_rng(0).normal(0, 0.9, test.points.shape)
    [message] = diagnosis(test, MISTAKES[named](good, test.boxes))
    assert named in message and "would lower NME from" in message


@pytest.mark.parametrize("noise", [0, 0.5, 2, 6, 20, 100])
def test_a_merely_poor_model_gets_no_diagnosis(noise, demo):
    test = demo.test(1)
    for seed in range(3):
        assert not diagnosis(
            test, test.points + np.random.default_rng(seed).normal(0, noise, test.points.shape)
        )


def test_nor_does_a_constant_or_shuffled_one(demo):
    test = demo.test(1)
    assert not diagnosis(test, np.broadcast_to(test.points.mean(axis=0), test.points.shape))
    assert not diagnosis(test, np.random.default_rng(0).permutation(test.points))
    assert not diagnosis(test, test.points * 0)


def test_a_model_of_one_fold_scored_on_all(demo):
    manifest = demo.manifest
    noise = np.where(np.isin(np.arange(len(manifest)), demo.test(2).rows), 1.5, 0.5)[:, None, None]
    points = manifest.points + noise * np.random.default_rng(0).normal(size=manifest.points.shape)
    [message] = fb.score((manifest.ids, points), "demo-landmarks").diagnosis
    assert "trained on fold 2" in message
