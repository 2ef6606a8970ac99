"""Choosing among a method's candidates, by their figures on validation instances."""

import json

import pandas as pd

from edgewise.bench.plan import Chosen, Planned


def choose(trials: list[Planned], measured: pd.DataFrame, metric: str) -> tuple[Chosen, pd.DataFrame]:
    """The best candidate of each method on each data set, and the record of all. The first wins a tie."""
    named = measured.assign(method=[one.entry for one in trials], settings=[json.dumps(one.varied) for one in trials])
    groups = named.groupby(["data", "method", "settings"], sort=False)
    record = groups.agg(instances=("instances", "min"), score=(metric, "mean"), error=("error", "max")).reset_index()
    unmeasured = record.score.isna() & (record.error == "")
    record["error"] = record.error.mask(unmeasured, f"This data set gives no {metric} to tune by.")
    record["score"] = record.score.where(record.error == "")
    best = record.dropna(subset="score").groupby(["data", "method"]).score.idxmax()
    record.insert(5, "chosen", record.index.isin(best))
    chosen = {(row["data"], row["method"]): json.loads(row["settings"]) for _, row in record[record.chosen].iterrows()}
    return chosen, record.rename(columns={"score": metric})
