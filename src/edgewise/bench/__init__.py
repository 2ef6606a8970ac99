"""Rerun the papers' experiments, or your own, and score a method of yours against all of ours."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import pandas as pd
from matplotlib import rc_context

from edgewise.bench import folder, spec
from edgewise.bench.outputs import REPORT, Outputs
from edgewise.bench.plan import Planned, Planner
from edgewise.bench.running import Runner, one_thread
from edgewise.bench.store import Store
from edgewise.bench.tuning import choose
from edgewise.core.memory import checked_device
from edgewise.errors import InputError, unknown
from edgewise.methods import resolve
from edgewise.parts.method import Method
from edgewise.workers import Workers, executor

__all__ = ["EXPERIMENTS", "Results", "run"]
EXPERIMENTS = (*spec.BUILT_IN,)


@dataclass(frozen=True, eq=False)
class Results:
    cells: pd.DataFrame
    """A row for each data set, condition, method and seed. `error` is empty, "not run", or the cause of a failure."""
    models: pd.DataFrame
    """For each data set, whether its graphs and model were the published ones, and the model's test score."""
    failures: list[str]
    report: Path


def run(
    experiment: str | PathLike[str],
    output: str | PathLike[str],
    *,
    methods: Mapping[str, Method] | None = None,
    only: str | Iterable[str] = (),
    quick: bool = False,
    data: str | PathLike[str] | None = None,
    workers: Workers = None,
    device: str = "cpu",
    overwrite: bool = False,
) -> Results:
    """Train the models, corrupt the graphs, tune and run the methods, and write tables and figures.

    Args:
        experiment: A name in `EXPERIMENTS`, or the path of a TOML spec.
        output: Gets a folder for the experiment, and `.store`, where finished work waits for later runs.
        methods: Your own unfitted methods, by label. They join every table.
        only: Compute only the methods with these labels. The tables still show all that the store holds.
        quick: Run every method on a tiny sample, with one seed and no tuning.
        data: The folder of published graphs and models; by default, `published` under `EDGEWISE_DATA`.
        workers: A number of local processes, or the address of a Dask scheduler, to share out the cells.
        device: Where the models run. On any but the CPU, times are wall times.
        overwrite: Replace what another experiment of the same name left in its folder.
    """
    asked = spec.load(experiment)
    if not isinstance(methods, Mapping | None):
        raise InputError('methods must be a dictionary of labels and methods, such as {"mine": Mine()}.')
    own = {str(label): resolve(method) for label, method in (methods or {}).items()}
    planner, root = Planner(asked, own, _published(data), quick, str(checked_device(device))), Path(output).absolute()
    labels = [only] if isinstance(only, str) else [*only]
    if strangers := [label for label in labels if label not in planner.entries]:
        raise unknown("method label", strangers[0], planner.entries)
    place, store = root / f"{asked.name}{'.quick' * quick}", Store(root / ".store")
    folder.earlier_files(place, asked.origin, overwrite)
    trials, _ = planner.trials(), planner.cells({})  # a wrong setting stops the run before any work
    wanted = labels or [*planner.entries]
    tuned = [planner.entries[label].like or label for label in wanted]

    with executor(workers) as pool:
        runner = Runner(store, pool)
        runner.complete("Tuning", _of(trials, tuned))
        chosen, tuning = choose(trials, runner.cells(trials), asked.tuning.metric)
        plan = planner.cells(chosen)
        runner.complete("Cells", _of(plan, wanted))

    made, models = Outputs(planner, plan, runner.cells(plan), store), runner.models(plan)
    with one_thread(), rc_context(folder.USER_TEXT):
        made.make(models, tuning)
    folder.write(place, asked.origin, made.files, overwrite)
    return Results(made.cells, models, made.failures, place / REPORT)


def _of(plan: list[Planned], labels: list[str]) -> list[Planned]:
    return [one for one in plan if one.entry in labels]


def _published(data: str | PathLike[str] | None) -> Path | None:
    if data is None:
        root = os.environ.get("EDGEWISE_DATA")
        return Path(root, "published").expanduser().absolute() if root else None
    if not Path(data, "models").is_dir():
        raise InputError(f"{data} is not a folder of published files: it has no folder named models.")
    return Path(data).absolute()
