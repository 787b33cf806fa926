"""The AUC's 95% intervals of one run, per unit and per patient, by a plain bootstrap with scikit-learn."""

import sys

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

table = pd.read_csv(sys.argv[1]).merge(pd.read_csv(sys.argv[2])).sort_values(["patient", "unit"])
scores, labels = (table[column].to_numpy().reshape(-1, 2) for column in ("p_1", "label"))
random = np.random.default_rng(0)
areas = []
for _ in range(2000):
    drawn = random.integers(0, len(labels), len(labels))
    per_unit = roc_auc_score(labels[drawn].ravel(), scores[drawn].ravel())
    areas.append((per_unit, roc_auc_score(labels[drawn].max(axis=1), scores[drawn].max(axis=1))))
print(np.percentile(areas, (2.5, 97.5), axis=0))
