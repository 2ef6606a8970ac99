"""`evaluate`: one row of metrics per method, and a random baseline."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
import torch
from torch import nn

from edgewise.core import Explanation
from edgewise.core.problem import own_torch_state
from edgewise.errors import InputError, unknown
from edgewise.metrics.fidelity import Fidelity, RobustFidelity
from edgewise.metrics.inputs import Results, by_name, check_corrupted, clean_graphs, matching, warn_if_other_outputs
from edgewise.metrics.metric import Metric, Values
from edgewise.metrics.robustness import Robustness
from edgewise.metrics.runs import DRAWS, Found, Run, Subject
from edgewise.metrics.shift import DistributionShift
from edgewise.metrics.stability import Stability
from edgewise.metrics.truth import GroundTruth
from edgewise.parts.method import checked_seed

_OPTIONAL = {"robust-fidelity": RobustFidelity, "shift": DistributionShift}


def evaluate(
    model: nn.Module,
    graphs: Any,
    found: Results,
    *,
    metrics: str | Metric | Iterable[str | Metric] = (),
    clean: Results | None = None,
    repeats: Sequence[Results] = (),
    seed: int = 0,
) -> pd.DataFrame:
    """Measure explanations against the model, and against ground truth where graphs have `edge_truth`.

    Args:
        model: The model that was explained.
        graphs: The graphs that were explained, in the same order.
        found: What `explain` returned, or several such lists by name. They must answer the same question.
        metrics: Costlier metrics to add: "robust-fidelity", "shift", or configured objects.
        clean: Like `found`, for the graphs before `corrupt`. Adds the robustness columns.
        repeats: Further runs like `found`, with other seeds. Adds the stability columns.
        seed: For the baseline, which is the mean of five random rankings cut to the same subgraph sizes, and
            for metrics that sample.

    Returns:
        A row per method and a row "random". Methods whose subgraphs differ in size get a baseline each.
        `attrs["better"]` maps each column to "higher", "lower" or None.
    """
    groups, seed = by_name(found), checked_seed(seed)
    if not isinstance(repeats, list | tuple) or any(isinstance(run, Explanation) for run in repeats):
        raise InputError("repeats must be a list of further runs, such as [explain(model, graphs, seed=1)].")
    before = None if clean is None else matching(groups, clean, "clean")
    again = [matching(groups, run, "Each entry of repeats") for run in repeats]
    chosen = [Fidelity(), GroundTruth(), *[Robustness()] * bool(before), *[Stability()] * bool(again)]
    chosen += map(_resolve, metrics if isinstance(metrics, Iterable) and not isinstance(metrics, str) else [metrics])
    better = _columns(chosen)
    with own_torch_state():
        first = next(iter(groups.values()))
        subject = Subject(model, graphs, first)
        runs = _runs(subject, groups, again, seed)
        if before:
            originals = next(iter(before.values()))
            original = Subject(model, clean_graphs(originals), originals)
            check_corrupted(subject.problem, original.problem)
            runs = {name: replace(run, clean=Run.of(original, before[name], seed)) for name, run in runs.items()}
        rows = {"random (given)" if name == "random" else name: [run] for name, run in runs.items()} | _baselines(runs)
        measured = [run for row in rows.values() for run in row]
        figures = subject.problem.within_memory(lambda: _measure(subject, first, measured, chosen))
    means = {name: pd.DataFrame(figures[run] for run in row).mean() for name, row in rows.items()}
    table = pd.DataFrame.from_dict(means, orient="index").rename_axis("method")
    table = table[[name for name in better if name in table]]
    table.attrs["better"] = {name: better[name] for name in table.columns}
    return table


def _resolve(metric: object) -> Metric:
    if isinstance(metric, Metric):
        return metric
    if (name := str(metric).strip().lower()) not in _OPTIONAL:
        raise unknown("metric", metric, _OPTIONAL)
    return _OPTIONAL[name]()


def _columns(metrics: list[Metric]) -> dict[str, str | None]:
    names = [name for metric in metrics for name in metric.better]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"Two of the metrics have a column {twice[0]!r}. Evaluate one in a call of its own.")
    return {name: way for metric in metrics for name, way in metric.better.items()}


def _runs(subject: Subject, groups: dict[str, Found], again: list[dict[str, Found]], seed: int) -> dict[str, Run]:
    return {
        name: replace(Run.of(subject, part, seed), repeats=tuple(Run.of(subject, run[name], seed) for run in again))
        for name, part in groups.items()
    }


def _baselines(runs: dict[str, Run]) -> dict[str, list[Run]]:
    sizes = [run.sizes() for run in runs.values()]
    distinct = [name for place, name in enumerate(runs) if sizes.index(sizes[place]) == place]
    labels = {name: "random" if len(distinct) == 1 else f"random (sizes of {name})" for name in distinct}
    return {label: [runs[name].baseline(draw) for draw in range(DRAWS)] for name, label in labels.items()}


def _measure(subject: Subject, found: Found, runs: list[Run], metrics: list[Metric]) -> dict[Run, dict[str, float]]:
    """Each run's figures. Only one chunk of instances is held at a time."""
    parts: dict[Run, list[list[Values]]] = {run: [[] for _ in metrics] for run in runs}
    outputs = []
    for ids, game in subject.problem.games():
        outputs.append(game.aim.value(game.whole).cpu())
        for run in runs:
            answer = run.on(tuple(ids), game)
            for metric, chunks in zip(metrics, parts[run]):
                chunks.append({name: values.cpu() for name, values in metric.measure(answer).items()})
    warn_if_other_outputs(subject.problem, found, torch.cat(outputs))
    figures: dict[Run, dict[str, float]] = {run: {} for run in runs}
    for run in runs:
        for metric, chunks in zip(metrics, parts[run]):
            summary = metric.summarise({name: torch.cat([chunk[name] for chunk in chunks]) for name in chunks[0]})
            figures[run] |= {name: summary[name] for name in metric.better if name in summary}
    return figures
