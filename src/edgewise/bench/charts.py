"""Pictures of a table: a panel for each data set, with one standard deviation over seeds as the error bar."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from edgewise.bench.conditions import Condition
from edgewise.pictures.panel import GREY

COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#222222", "#999933", "#882255"]
"""Okabe and Ito's, which stay apart under colour blindness, and two of Tol's."""
_BASELINE: dict[str, Any] = {"color": GREY, "linestyle": "--", "linewidth": 1.2}
Panels = tuple[Figure, list[Axes]]


def panels(count: int, columns: int, size: tuple[float, float] = (3.6, 2.7), **shared: Any) -> Panels:
    rows = -(-count // (columns := min(columns, count)))
    figure = Figure(figsize=(size[0] * columns, size[1] * rows + 0.7), dpi=100, layout="constrained")
    grid = [*figure.subplots(rows, columns, squeeze=False, **shared).flat]
    for axes in grid:
        axes.spines[["top", "right"]].set_visible(False)
    for axes in grid[count:]:
        axes.remove()
    return figure, grid[:count]


def with_key(figure: Figure, handles: dict[str, Any] | None = None) -> Figure:
    if handles is None:
        handles = {label: one for axes in figure.axes for one, label in zip(*axes.get_legend_handles_labels())}
    if handles:
        columns = max(1, int(figure.get_figwidth() / (0.7 + 0.075 * max(map(len, handles)))))
        figure.legend(handles.values(), [*handles], loc="outside lower center", ncols=columns, frameon=False)
    return figure


def lines(summary: pd.DataFrame) -> Figure:
    """Each method against the share of corrupted edges."""
    figure, grid = panels(summary.data.nunique(), 2, (4.2, 3))
    methods = [method for method in summary.method.unique() if method != "random"]
    looks = {method: {"color": c, "marker": m} for method, c, m in zip(methods, cycle(COLOURS), cycle("osD^vP<>X*h"))}
    summary = summary.assign(ratio=[Condition.parse(text).ratio for text in summary.condition])
    for axes, (data, part) in zip(grid, summary.groupby("data", sort=False)):
        for method, rows in part.groupby("method", sort=False):
            line, look = rows.sort_values("ratio"), {"linewidth": 1.2} | looks.get(method, _BASELINE)
            axes.errorbar(line.ratio, line["mean"], line.spread, label=method, markersize=4, elinewidth=0.5, **look)
        axes.set(title=data, xlabel="edges corrupted", ylabel=part.metric.iloc[0], xticks=part.ratio.unique())
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=int(any(part.ratio.round(2) != part.ratio))))
    return with_key(figure)


def bars(summary: pd.DataFrame) -> Figure:
    """For each method, a bar per condition."""
    methods, conditions = [*summary.method.unique()], summary.condition.unique()
    height = 0.6 + len(methods) * (0.16 + 0.07 * len(conditions))
    figure, grid = panels(summary.data.nunique(), 2, (4.2, height), sharey=True)
    for axes, (data, part) in zip(grid, summary.groupby("data", sort=False)):
        for place, (condition, colour) in enumerate(zip(conditions, cycle(COLOURS))):
            rows, thickness = part[part.condition == condition], 0.8 / len(conditions)
            at = np.array([*map(methods.index, rows.method)]) - 0.4 + (place + 0.5) * thickness
            look = {"color": colour, "label": condition, "error_kw": {"elinewidth": 0.7}}
            axes.barh(at, rows["mean"], thickness, xerr=rows.spread.fillna(0), **look)
        axes.set(title=data, xlabel=part.metric.iloc[0], ylim=(len(methods) - 0.5, -0.5))
        axes.set_yticks(range(len(methods)), methods)
    return with_key(figure)


def sweeps(summary: pd.DataFrame, varied: dict[str, tuple[str, str, float]]) -> Figure:
    """A panel for each swept setting. `varied` gives a row's method, setting and value."""
    names = [*dict.fromkeys(entry[:2] for entry in varied.values())]
    figure, grid = panels(summary.data.nunique() * len(names), len(names), (2.9, 2.2), sharey="row")
    free = iter(grid)
    for data, part in summary.groupby("data", sort=False):
        for (method, setting), axes in zip(names, free):
            values = {label: entry[2] for label, entry in varied.items() if entry[:2] == (method, setting)}
            for (condition, rows), colour in zip(part.groupby("condition", sort=False), cycle(COLOURS)):
                line, label = rows.set_index("method").reindex([*values]), condition
                axes.errorbar(range(len(values)), line["mean"], line.spread, color=colour, marker="o", label=label)
                for level in rows[rows.method == "random"]["mean"]:
                    axes.axhline(level, label=f"random, {condition}", color=colour, linestyle="--", linewidth=1.2)
            axes.set(title=data, xlabel=f"{method} {setting}", ylabel=part.metric.iloc[0])
            axes.set_xticks(range(len(values)), [f"{value:g}" for value in values.values()])
    return with_key(figure)
