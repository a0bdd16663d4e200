"""The Python functions at three sizes: python benchmarks/functions.py.

Those behind a command are timed with it, in commands.py.
"""

from pathlib import Path

import inputs
import numpy as np
from timing import best, markdown, run

import faceland_bench as fb
from faceland_bench import metrics

SIZES = (600, 6000, 60_000)


def _figures(match: metrics.Match) -> tuple:
    return match.eer, match.vr_at_far(1e-3)


def _calls(count: int) -> dict:
    at = Path(str(count))
    inputs.flat_set(at, count, 68, frames=20)
    text = f'task="landmarks"\nscheme="68"\n{inputs.OWN_DATA}[split]\nrule="random"\nfolds=10'
    protocol, (truth, guess) = inputs.put(at / "p.toml", text), inputs.shapes(count, points=68)
    fold, lengths = fb.load(protocol).fold(1), np.full(count, 60.0)
    in_crops, tested = guess[: len(fold.val)], (fold.test.ids, guess[: len(fold.test)])
    result = fb.score(tested, protocol, fold=1, intervals=False)
    errors = metrics.normalised_errors(truth, guess, lengths)
    known, who = np.arange(300), np.arange(count) % 300
    gallery, probes = inputs.embeddings(known, 1.5, 0), inputs.embeddings(who, 1.5, 1)
    scores = probes @ gallery.T
    genuine, impostors = scores[who[:, None] == known], scores[who[:, None] != known]
    return {
        "`load(…).fold(1).train`": lambda: fb.load(protocol).fold(1).train,
        "`fold.val.to_image`": lambda: fold.val.to_image(in_crops),
        "`fold.val.score`": lambda: fold.val.score(in_crops),
        "`score`, in memory, one fold": lambda: fb.score(tested, protocol, fold=1),
        "`Result.save` and `load`": lambda: result.save("r.json") or fb.Result.load("r.json"),
        "`normalised_errors`": lambda: metrics.normalised_errors(truth, guess, lengths),
        "`point_errors`": lambda: metrics.point_errors(truth, guess, lengths),
        "`error_statistics`, with `auc` and `failure_rate`": lambda: metrics.error_statistics(
            errors
        ),
        "`ced`": lambda: metrics.ced(errors),
        "`mahalanobis`, on one face in a hundred": lambda: [
            metrics.mahalanobis(truth[:10], face) for face in guess[::100]
        ],
        "`match`, a gallery of 300": lambda: _figures(metrics.match(gallery, known, probes, who)),
        "`match_scores`": lambda: _figures(metrics.match_scores(scores, known, who)),
        "`match_lists`": lambda: _figures(metrics.match_lists(genuine, impostors)),
        "`class_variances`": lambda: metrics.class_variances(probes, who),
    }


def functions() -> None:
    columns = [best(_calls(count), 3) for count in SIZES]
    rows = {name: [f"{1000 * column[name]:,.1f}" for column in columns] for name in columns[0]}
    markdown("Milliseconds, by faces of 68 points or probes", SIZES, rows)


if __name__ == "__main__":
    run({"functions": functions})
