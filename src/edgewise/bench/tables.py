"""From cells to means over seeds, and from those to Markdown."""

import re
from collections.abc import Iterable

import pandas as pd

from edgewise.bench.running import NOT_RUN
from edgewise.bench.spec import Output

_PLACE = ["data", "condition", "method"]
_MARKUP = re.compile(r"[\\`*|<>\[\]&~]|(?<!\w)_|_(?!\w)")


def plain(text: object) -> str:
    """Text on one line, in which Markdown finds nothing to interpret."""
    return _MARKUP.sub(lambda mark: f"\\{mark[0]}", " ".join(str(text).split()))


def markdown(table: pd.DataFrame, digits: int = 3) -> str:
    def cell(value: object) -> str:
        return "" if pd.isna([value])[0] else f"{value:z.{digits}f}" if isinstance(value, float) else plain(value)

    rows: Iterable[Iterable[object]] = [table.columns, ["---"] * table.shape[1], *table.astype(object).to_numpy()]
    return "\n".join(f"| {' | '.join(map(cell, row))} |" for row in rows)


def _status(errors: pd.Series) -> str:
    """No mean is given over only the seeds that happened to finish."""
    return "failed" if {*errors} - {"", NOT_RUN} else NOT_RUN if NOT_RUN in {*errors} else ""


def summarise(cells: pd.DataFrame, output: Output) -> pd.DataFrame:
    """A row for each data set, condition, method and metric. `spread` is the standard deviation over seeds."""
    published: dict[tuple[object, ...], float] = {
        (*place.split(", "), method): figure
        for place, row in output.published.items()
        for method, figure in zip(output.published_for, row)
    }
    rows = []
    for (data, condition, method), group in cells.groupby(_PLACE, sort=False):
        status = _status(group.error)
        for metric in output.metrics:
            values = group[metric].dropna()[: 0 if status else None]
            rows.append(
                {"data": data, "condition": condition, "method": method, "metric": metric}
                | {"mean": values.mean(), "spread": values.std(), "seeds": len(values), "status": status}
                | {"published": published.get((data, condition, metric, method), float("nan"))}
                | {name: group[name].astype(float).mean() for name in ("instances", "seconds", "fit seconds")}
            )
    return pd.DataFrame(rows)


def _figure(row: pd.Series, digits: int) -> str:
    if row["status"] or pd.isna(row["mean"]):
        return str(row["status"])
    spread = "" if pd.isna(row["spread"]) else f" \N{PLUS-MINUS SIGN} {row['spread']:.{digits}f}"
    published = "" if pd.isna(row["published"]) else f" ({row['published']:z.{digits}f})"
    return f"{row['mean']:z.{digits}f}{spread}{published}"


def _seconds(value: float) -> str:
    return "" if pd.isna(value) else f"{float(f'{value:.2g}'):f}".rstrip("0").rstrip(".")


def _samples(summary: pd.DataFrame) -> str:
    """How many instances stand behind the figures, and which methods had fewer."""
    places: dict[str, list[str]] = {}
    done = summary[summary.status == ""]
    for (data, condition), part in done.groupby(["data", "condition"], sort=False):
        counts = part.groupby("method", sort=False).instances.mean().round().astype(int)
        fewer = ", ".join(f"{method} {count}" for method, count in counts.items() if count < counts.max())
        places.setdefault(str(data), []).append(f"{counts.max()}{fewer and f' ({fewer})'}\t{condition}")
    notes = []
    for data, listed in places.items():
        same = len({entry.split("\t")[0] for entry in listed}) == 1
        counted = listed[0].split("\t")[0] if same else ", ".join(entry.replace("\t", " for ") for entry in listed)
        notes.append(f"{data} {counted}")
    return plain(f"Instances per seed: {'; '.join(notes)}.") if notes else ""


def _table(summary: pd.DataFrame, digits: int) -> str:
    varying = [name for name in ("data", "condition", "metric") if summary[name].nunique() > 1] or ["metric"]
    figures = summary.assign(
        column=summary[varying].agg(" ".join, axis=1), text=summary.apply(_figure, axis=1, digits=digits)
    )
    table = figures.pivot(index="method", columns="column", values="text")
    table = table.loc[figures.method.unique(), figures.column[figures.text != ""].unique()]
    times = summary.groupby("method")[["seconds", "fit seconds"]].mean().map(_seconds)
    return markdown(table.join(times.set_axis(["s each", "fit, s"], axis=1)).reset_index())


def as_markdown(summary: pd.DataFrame, digits: int) -> str:
    """A row per method. Data sets share a table if each has one column."""
    if summary.groupby("data")[["condition", "metric"]].nunique().max(axis=None) == 1:
        parts = [_table(summary, digits)]
    else:
        parts = [f"**{plain(data)}**\n\n{_table(part, digits)}" for data, part in summary.groupby("data", sort=False)]
    return "\n\n".join([*parts, _samples(summary)]).strip()
