"""`CalibratedClassifier` beside scikit-learn's three methods: python -m benchmarks.classifiers DIR

DIR has the files of the classification tables. It prints each one's test NLL.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from calibrant import CalibratedClassifier, registry

TABLES = ("heart", "breast_cancer", "banknote", "movement", "activity", "avila")
MOST_ROWS, SPLITS = 2000, 2  # half of the rows train
FEWEST_OF_A_CLASS = 12  # scikit-learn needs one in each fold
ESTIMATORS = {
    "boosting": HistGradientBoostingClassifier(max_iter=50, random_state=0),
    "forest": RandomForestClassifier(50, random_state=0),
    "svm": make_pipeline(StandardScaler(), SVC()),
}


def scores(name: str, data_dir: Path) -> list[dict]:
    read = registry.load("dataset", name)
    table = read() if name == "breast_cancer" else read(data_dir=data_dir)
    rows = np.random.RandomState(0).permutation(len(table.targets))[:MOST_ROWS]
    X, y = table.inputs[rows], table.targets[rows].astype(int)
    is_kept, found = np.bincount(y)[y] >= FEWEST_OF_A_CLASS, []
    X, y = X[is_kept], y[is_kept]
    for split in range(SPLITS):
        train, test, labels, truth = train_test_split(
            X, y, test_size=0.5, stratify=y, random_state=split
        )
        for kind, estimator in ESTIMATORS.items():
            methods = ("sigmoid", "isotonic", "temperature")
            models = {m: CalibratedClassifierCV(estimator, method=m) for m in methods}
            models["ours"] = CalibratedClassifier(estimator)
            probs = {m: model.fit(train, labels).predict_proba(test) for m, model in models.items()}
            found.append(
                {"table": name, "estimator": kind}
                | {m: log_loss(truth, p) for m, p in probs.items()}
            )
    print(f"measured {name}", file=sys.stderr)
    return found


if __name__ == "__main__":
    found = pd.DataFrame([row for name in TABLES for row in scores(name, Path(sys.argv[1]))])
    means = found.groupby(["estimator", "table"]).mean()
    print(
        means.round(4),
        means.groupby("estimator").mean().round(4),
        means.mean().round(4),
        sep="\n\n",
    )
