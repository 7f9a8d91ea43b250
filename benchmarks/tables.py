"""`auto` beside what a user would pick: python -m benchmarks.tables DIR [NAME ...]

DIR has NAME.csv.gz for each table, and an index.csv with the columns name, target and task.
A table's score is the pinball loss over 19 quantiles, or for classes the NLL.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.special import ndtri
from scipy.stats import gmean
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import calibrant
from calibrant.data.user_tables import read_table
from calibrant.metrics.regression import LEVELS
from calibrant.numerics import Floats

MOST_ROWS = 3000  # that train, and that test
PATIENCE = 50  # rounds, of the peers that stop early on a fifth of the training rows
QUIET = {"verbose": False, "thread_count": 1, "allow_writing_files": False, "random_seed": 0}


def catboost_quantiles(X: Floats, y: Floats, new: Floats) -> Floats:
    from catboost import CatBoostRegressor

    X, held, y, truth = train_test_split(X, y, test_size=0.2, random_state=0)
    model = CatBoostRegressor(loss_function="RMSEWithUncertainty", **QUIET)
    model.fit(X, y, eval_set=(held, truth), early_stopping_rounds=PATIENCE)
    mean, variance = model.predict(new).T
    return mean[:, None] + np.sqrt(variance)[:, None] * ndtri(LEVELS)


def ngboost_quantiles(X: Floats, y: Floats, new: Floats) -> Floats:
    from ngboost import NGBRegressor

    X, held, y, truth = train_test_split(X, y, test_size=0.2, random_state=0)
    model = NGBRegressor(verbose=False, random_state=0)
    model.fit(X, y, held, truth, early_stopping_rounds=PATIENCE)
    found = model.pred_dist(new, max_iter=model.best_val_loss_itr + 1).params
    return found["loc"][:, None] + found["scale"][:, None] * ndtri(LEVELS)


def forest_quantiles(X: Floats, y: Floats, new: Floats) -> Floats:
    from quantile_forest import RandomForestQuantileRegressor

    model = RandomForestQuantileRegressor(min_samples_leaf=5, max_samples_leaf=None, random_state=0)
    return model.fit(X, y).predict(new, quantiles=list(LEVELS))


def catboost_probs(X: Floats, y: Floats, new: Floats) -> Floats:
    from catboost import CatBoostClassifier

    return CatBoostClassifier(**QUIET).fit(X, y).predict_proba(new)


def logistic_probs(X: Floats, y: Floats, new: Floats) -> Floats:
    model = LogisticRegressionCV(Cs=np.logspace(-2, 2, 5), cv=3, scoring="neg_log_loss")
    return make_pipeline(StandardScaler(), model).fit(X, y).predict_proba(new)


PEERS: dict[str, dict[str, Callable]] = {
    "regression": {
        "CatBoost": catboost_quantiles, "NGBoost": ngboost_quantiles, "forest": forest_quantiles,
    },
    "classification": {"CatBoost": catboost_probs, "logistic": logistic_probs},
}  # fmt: skip


def split(rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A random quarter tests or, if the rows have dates, the latest tenth."""
    if "date" in rows:
        rows, cut = rows.sort_values("date"), len(rows) * 9 // 10
    else:
        rows, cut = rows.sample(frac=1, random_state=0), len(rows) * 3 // 4
    return rows[:cut][-MOST_ROWS:], rows[cut:][:MOST_ROWS]


def loss(predicted: Floats, y: Floats, task: str) -> float:
    if task == "classification":
        return float(-np.log(predicted[np.arange(len(y)), y]).mean())
    excess = y[:, None] - predicted
    return float(((LEVELS - (excess < 0)) * excess).mean())


def peers(X: Floats, y: Floats, new: Floats, truth: Floats, task: str) -> dict[str, float]:
    filler = SimpleImputer(strategy="median", add_indicator=True).fit(X)
    X, new = filler.transform(X), filler.transform(new)
    return {name: loss(peer(X, y, new), truth, task) for name, peer in PEERS[task].items()}


def saved_auto(file: Path, target: str, task: str) -> tuple[object, float]:
    """The model that `gp --save` writes, and the CPU seconds of that whole command."""
    command = ["gp", file, "--target", target, "--task", task, "--save", file.with_name("model")]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(
        [sys.executable, "-m", "calibrant", *command],
        env=os.environ | {"OMP_NUM_THREADS": "1"},
        check=True,
        capture_output=True,
    )
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return calibrant.load(command[-1]), seconds


def measured(path: Path, target: str, task: str, known: dict[str, dict]) -> dict[str, object]:
    """`known` has the peers' scores by table, and gains this one's."""
    name = path.name.partition(".")[0]
    with TemporaryDirectory() as folder:
        files = Path(folder, "train.csv"), Path(folder, "test.csv")
        rows = pd.read_csv(path, dtype=str, keep_default_na=False)
        for part, file in zip(split(rows), files, strict=True):
            part.to_csv(file, index=False)
        table = read_table(files[0], target=target, task=task, test=files[1]).table
        model, seconds = saved_auto(files[0], target, task)
    X, y = table.inputs[~table.is_test], table.targets[~table.is_test]
    new, truth = table.inputs[table.is_test], table.targets[table.is_test]
    if name not in known:
        known[name] = peers(X, y, new, truth, task)
    best = min(known[name], key=known[name].get)
    found = {"table": name, "task": task, "rows": len(y), "tested": len(truth), "best peer": best}
    if task == "classification":
        ours = loss(model.predict_proba(new), truth, task)
    else:
        quantiles = model.predict_quantiles(new, [0.025, *LEVELS, 0.975])
        ours = loss(quantiles[:, 1:-1], truth, task)
        found["covered"] = np.mean((quantiles[:, 0] <= truth) & (truth <= quantiles[:, -1]))
    return found | {"ratio": ours / known[name][best], "seconds": seconds}


def main() -> None:
    parser = argparse.ArgumentParser("benchmarks.tables", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="By default, every table of the index.")
    parser.add_argument("--peers", type=Path, help="A JSON file that keeps the peers' scores.")
    given = parser.parse_args()
    known = json.loads(given.peers.read_text()) if given.peers and given.peers.exists() else {}
    warnings.simplefilter("ignore")
    rows = []
    for row in pd.read_csv(given.folder / "index.csv").itertuples():
        if row.name in (given.names or [row.name]):
            rows.append(measured(given.folder / f"{row.name}.csv.gz", row.target, row.task, known))
            print(*rows[-1].values(), file=sys.stderr)
            if given.peers:
                given.peers.write_text(json.dumps(known))
    found = pd.DataFrame(rows)
    summary = found.groupby("task").agg(
        ratio=("ratio", gmean), worst=("ratio", "max"), seconds=("seconds", "median")
    )
    print(found.round(3).to_string(), summary.round(3), sep="\n\n")
    print(f"\nThe median command took {found['seconds'].median():.1f} CPU seconds.")


if __name__ == "__main__":
    main()
