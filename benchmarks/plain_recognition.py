"""The scikit-learn script that a researcher would write: MANIFEST NPZ. It gives no intervals."""

import csv
import sys

import numpy as np
from sklearn.metrics import roc_curve
from sklearn.metrics.pairwise import cosine_similarity

with open(sys.argv[1], newline="") as file:
    rows = {row["id"]: row for row in csv.DictReader(file)}
arrays = np.load(sys.argv[2])
for fold in range(1, 11):
    ids, vectors = arrays[f"ids_{fold}"], arrays[f"embeddings_{fold}"]
    subjects = np.array([int(rows[name]["subject"]) for name in ids])
    gallery = np.array([rows[name][f"fold_{fold}"] == "gallery" for name in ids])
    scores = cosine_similarity(vectors[~gallery], vectors[gallery])
    same = subjects[~gallery, None] == subjects[gallery]
    far, vr, _ = roc_curve(same.ravel(), scores.ravel())
    rank1 = same[np.arange(len(same)), scores.argmax(axis=1)].mean()
    print(
        rank1,
        [vr[far <= target][-1] for target in (1e-2, 1e-3, 1e-4)],
        np.maximum(far, 1 - vr).min(),
    )
