"""Files of format version 1, from synthetic data. They must open in every later release."""

import json

import pytest
from helpers import ROOT, values_of
from pytest import approx

import faceland_bench as fb
from faceland_bench.datasets.manifest import read_manifest
from faceland_bench.formats.reading import POINTS, read_submission

STORED = ROOT / "tests/fixtures/format-1"


def test_the_manifest():
    manifest = read_manifest(STORED)
    assert (manifest.points.shape, manifest.boxes.shape, manifest.synthetic) == (
        (3, 5, 2),
        (3, 4),
        True,
    )


@pytest.mark.parametrize("name", ["result.json", "recognition-result.json"])
def test_results_open_whole_and_verify(name):
    assert (
        fb.Result.load(STORED / name).to_dict().items()
        >= json.loads((STORED / name).read_text()).items()
    )
    assert fb.compare([STORED / name] * 2).differences[0].p == 1


def test_scoring_again_gives_the_stored_result():
    stored = fb.Result.load(STORED / "result.json")
    again = fb.score(STORED / "preds.json", truth=STORED)
    assert again.signature == stored.signature and values_of(again) == approx(values_of(stored))


def test_the_model_predicts_what_it_did():
    stored = read_submission(STORED / "preds.json", POINTS).parts[None]
    assert fb.predict(STORED / "model", STORED).values == approx(stored.values, abs=0.2)


def test_the_first_faceland_id_embeds_as_it_did():
    embeddings = fb.predict(STORED / "faceland-id", STORED).values
    assert embeddings[0] @ embeddings.T == approx([1, 0.279802, 0.188633], abs=1e-4)


def test_a_result_is_not_taken_for_predictions():
    with pytest.raises(fb.BenchError, match="is a result. Give the predictions"):
        fb.score(STORED / "result.json", truth=STORED)
