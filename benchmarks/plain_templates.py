"""The usual way to score IJB-C, with numpy, pandas and scikit-learn: FEATURES TEMPLATES PAIRS.

It gives no intervals.
"""

import sys

import numpy as np
import pandas as pd
from sklearn.metrics import roc_curve
from sklearn.preprocessing import normalize

features = normalize(np.load(sys.argv[1]), copy=False)
templates, media = pd.read_csv(sys.argv[2], sep=" ", header=None)[[1, 2]].to_numpy().T
first, second, labels = pd.read_csv(sys.argv[3], sep=" ", header=None).to_numpy().T

pooled = np.zeros((templates.max() + 1, features.shape[1]))
for template in np.unique(templates):
    rows = np.flatnonzero(templates == template)
    own, own_media = features[rows], media[rows]
    pooled[template] = sum(own[own_media == medium].mean(axis=0) for medium in np.unique(own_media))
pooled = normalize(pooled)

scores = np.empty(len(labels))
for start in range(0, len(labels), 100_000):
    part = slice(start, start + 100_000)
    scores[part] = np.sum(pooled[first[part]] * pooled[second[part]], axis=1)
far, vr, _ = roc_curve(labels, scores, drop_intermediate=False)
print([vr[far <= target][-1] for target in (1e-2, 1e-3, 1e-4)], np.maximum(far, 1 - vr).min())
