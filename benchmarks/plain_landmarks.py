"""The script that a researcher would write: MANIFEST PREDS. It gives no intervals."""

import csv
import json
import sys

import numpy as np

with open(sys.argv[2]) as file:
    content = json.load(file)
with open(sys.argv[1], newline="") as file:
    reader = csv.reader(file)
    first = next(reader).index("x0")
    truth = {row[0]: [float(value) for value in row[first:]] for row in reader}
for predictions in content.get("folds", {"all": content.get("predictions")}).values():
    true = np.array([truth[name] for name in predictions]).reshape(len(predictions), -1, 2)
    distances = np.linalg.norm(np.array(list(predictions.values())) - true, axis=2)
    errors = distances.mean(axis=1) / np.linalg.norm(true[:, 0] - true[:, 1], axis=1)
    print(
        errors.mean(),
        np.median(errors),
        np.maximum(0, 1 - errors / 0.1).mean(),
        (errors > 0.1).mean(),
    )
