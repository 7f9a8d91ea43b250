"""Figures that the manual quotes and no table has, found from the reference's cells and scores."""

from pathlib import Path

import pandas as pd

from calibrant.config.public_logits import described
from calibrant.store.layout import Layout
from calibrant.store.records import read_record
from calibrant.thesis.claims import MARGIN

THESIS_MODELS = ["svgp", "tgp", "petgp", "batgp", "dgp2", "dgp3", "dgp4"]


def counted(cells: pd.DataFrame, results: Path) -> pd.DataFrame:
    """As further cells, whose ids begin with `count/`."""
    scores = pd.read_parquet(results / "scores.parquet")
    found = _of_the_arena(cells) | _of_verdicts(cells) | _of_auto(scores) | _of_splits(scores)
    found |= _of_seconds(scores, results) | _of_validation(scores, results)
    rows = [{"metric": "count", "value": float(value)} for value in found.values()]
    return pd.DataFrame(rows, [f"count/{name}" for name in found])


def _of_the_arena(cells: pd.DataFrame) -> dict[str, float]:
    own = cells[cells.index.str.startswith("table-sets/")]
    sets = own["set"].unique()
    return {
        "arena/sets": len(sets),
        "arena/tasks": len({described(name)["task"] for name in sets}),
        "arena/methods": len(own) / len(sets),
    }


def _of_verdicts(cells: pd.DataFrame) -> dict[str, float]:
    """By claim, the data sets with each verdict."""
    own = cells[cells.index.str.startswith("claims/")].dropna(subset=["verdict", "dataset"])
    sizes = own.groupby([own.index.str.split("/").str[1], "verdict"]).size()
    return {f"{claim}/{verdict}": size for (claim, verdict), size in sizes.items()}


def _of_auto(scores: pd.DataFrame) -> dict[str, float]:
    """Against the best of the thesis's models, at any inducing count, on `auto`'s splits."""
    nll = scores.query("metric == 'nll' and task == 'regression' and recipe == 'tuned'")
    auto = nll.query("method == 'auto'")
    rivals = nll[nll["method"].isin(THESIS_MODELS)].merge(auto[["dataset", "split"]])
    means = rivals.groupby(["dataset", "method", "inducing"])["value"].agg(["mean", "count"])
    best = means[means["count"] == auto["split"].nunique()].groupby("dataset")["mean"].min()
    leads = best - auto.groupby("dataset")["value"].mean()
    found = {"auto/sets": len(leads), "auto/ahead": (leads > MARGIN).sum()}
    return found | {f"auto/best-rival/{dataset}": value for dataset, value in best.items()}


def _of_seconds(scores: pd.DataFrame, results: Path) -> dict[str, float]:
    """Of the fits to energy by the thesis's recipe."""
    fits = scores.query("dataset == 'energy' and recipe == 'thesis' and metric == 'nll'")
    records = (read_record(Layout(results).record(run_id)) for run_id in fits["run_id"])
    return {f"seconds/{m}": each.seconds for m, each in zip(fits["method"], records, strict=True)}


def _of_validation(scores: pd.DataFrame, results: Path) -> dict[str, float]:
    """The last epoch's accuracy in percent, as the mean over chapter 3's networks of each loss."""
    rows = pd.read_csv(results / "tables/table-3.1.csv").query("metric == 'accuracy'")
    done, found = set(scores.query("status == 'done'")["run_id"]), {}
    for row in rows.dropna(subset="value").itertuples():
        folders = [Layout(results).run(key) for key in row.run_ids.split() if key in done]
        last = pd.concat(pd.read_parquet(folder / "curves.parquet").tail(1) for folder in folders)
        found[f"validation/{row.dataset}/{row.loss}"] = 100 * last["val_accuracy"].mean()
    return found


def _of_splits(scores: pd.DataFrame) -> dict[str, float]:
    """The fewest and the most of any GP on each data set."""
    gps = scores[scores["method"].isin(THESIS_MODELS)].query("recipe == 'tuned'")
    splits = gps.groupby(["dataset", "method", "inducing"])["split"].nunique().groupby("dataset")
    ends = {"fewest": splits.min(), "most": splits.max()}
    return {f"splits/{name}/{end}": n for end, own in ends.items() for name, n in own.items()}
