"""What the benchmarks share: trained models, kept in the user's cache, and a stopwatch."""

import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pooch
from safetensors.torch import load_model, save_model
from torch import nn
from torch_geometric.data import Data

from edgewise import datasets, models

CACHE = Path(pooch.os_cache("edgewise")) / "benchmarks"


class Setting(NamedTuple):
    model: nn.Module
    train: list[Data]
    valid: list[Data]
    test: list[Data]


def trained(name: str, model: nn.Module, graphs: Any, **options: Any) -> nn.Module:
    """The model after `models.train`, which runs only the first time. Delete CACHE to train again."""
    path = CACHE / f"{name}.safetensors"
    if path.exists():
        load_model(model, path)
        return model.eval()
    models.train(model, graphs, **options)
    CACHE.mkdir(parents=True, exist_ok=True)
    save_model(model, str(path))
    return model


def mutagenicity() -> Setting:
    train, valid, test = datasets.split(datasets.tu("Mutagenicity"), (3337, 500, 500), seed=0)
    model = trained("mutagenicity", models.GIN(14, 2, edge_features=3), train, valid=valid)
    return Setting(model, train, valid, test)


def ba_3motifs() -> Setting:
    train, valid, test = datasets.split(datasets.ba_3motifs(), (2200, 400, 400), seed=0)
    return Setting(trained("ba_3motifs", models.LEConvNet(4, 3), train, valid=valid, epochs=20), train, valid, test)


def cpu_time() -> float:
    """Of this process and those that it has waited for."""
    return time.process_time() + sum(os.times()[2:4])


def seconds(work: Callable[[], object], repeats: int = 3, clock: Callable[[], float] = time.perf_counter) -> float:
    """The median time."""
    times = []
    for _ in range(repeats):
        start = clock()
        work()
        times.append(clock() - start)
    return statistics.median(times)


def show(table: pd.DataFrame, digits: int = 2) -> None:
    """Print a Markdown table."""
    table = table.reset_index()
    cells = table.map(lambda value: f"{value:z.{digits}f}" if isinstance(value, float) else str(value))
    for row in (table.columns, ["---"] * table.shape[1], *cells.to_numpy()):
        print("|", " | ".join(row), "|")
    print(flush=True)
