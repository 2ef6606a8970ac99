"""One cell: a method, on a data set in one condition, with one seed."""

import copy
import json
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

from safetensors import SafetensorError, safe_open
from torch_geometric.data import Data

from edgewise.api import explain
from edgewise.bench import scoring
from edgewise.bench.conditions import Condition
from edgewise.bench.contenders import identity
from edgewise.bench.instances import Instances
from edgewise.bench.store import Key, Store
from edgewise.bench.subjects import Subject, warm_network
from edgewise.core import Explanation
from edgewise.corruptions import corrupt
from edgewise.errors import InputError
from edgewise.parts.learned import Learned
from edgewise.parts.method import Method


@dataclass(frozen=True, kw_only=True)
class Sample:
    """Instances that all methods share. Each seed draws its own, and corrupts them anew."""

    subject: Subject
    part: str
    count: int | None
    condition: Condition
    seed: int

    @property
    def key(self) -> Key:
        return vars(self) | {"subject": self.subject.key, "condition": asdict(self.condition)}

    def instances(self, store: Store) -> Instances:
        changed = self.condition.changed
        drawn = _corrupted(replace(self, condition=replace(self.condition, changed=None)), store)
        if changed is None:
            return drawn
        if drawn.nodes is not None:
            raise InputError("Minor and severe corruptions are told apart for whole graphs only.")
        if not (places := [place for place, graph in enumerate(drawn.graphs) if graph.prediction_changed == changed]):
            raise InputError(f"The corruption changed {'no' if changed else 'every'} prediction in this sample.")
        return drawn.take(places)


@lru_cache(8)
def _corrupted(sample: Sample, store: Store) -> Instances:
    subject, condition = sample.subject, sample.condition
    clean: Instances = getattr(subject.splits, sample.part).sample(sample.count, sample.seed)
    if (kind := condition.kind) is None:
        return clean

    def make() -> list[dict[str, Any]]:
        asked: dict[str, Any] = {"model": warm_network(subject, store), "task": subject.data_set.task}
        graphs = corrupt(clean.graphs, kind, ratio=condition.ratio, mode=condition.mode, seed=sample.seed, **asked)
        return [graph.to_dict() for graph in graphs]

    return replace(clean, graphs=[Data(**values) for values in store.tensors("graphs", sample.key, make)])


@dataclass(frozen=True, kw_only=True, eq=False)
class Cell:
    sample: Sample
    most: int | None
    """A slow method gets only the first of the sample's instances."""
    method: Method
    background: bool
    search: bool | None
    budget: float | int
    drop_isolated: bool

    @cached_property
    def fit_key(self) -> Key:
        """Cells that agree in this share one fitted explainer."""
        return {"subject": self.sample.subject.key, "method": identity(self.method), "seed": self.sample.seed}

    @cached_property
    def key(self) -> Key:
        asked = {name: getattr(self, name) for name in ("most", "background", "search", "budget", "drop_isolated")}
        return asked | {"sample": self.sample.key, "method": self.fit_key["method"]}

    def instances(self, store: Store) -> Instances:
        instances = self.sample.instances(store)
        return instances.take([*range(len(instances))][: self.most])

    def measure(self, store: Store) -> dict[str, Any]:
        instances = self.instances(store)
        found, times = self.explain(instances, store)
        return scoring.figures(instances, found) | times | {"instances": len(found)}

    def explain(self, instances: Instances, store: Store) -> tuple[list[Explanation], dict[str, float]]:
        """The explanations, and the time that they took."""
        subject, method = self.sample.subject, self.method
        times: dict[str, float] = {}
        model, graphs, pool = warm_network(subject, store), instances.bare(), subject.splits.pool
        background = None
        if self.background and isinstance(method, Learned):
            method, times = self._fitted(method, store)
        elif self.background and pool.nodes is None:  # a node's partners are the other explained nodes
            background = pool.bare()
        start = subject.clock()
        found = explain(
            model,
            graphs,
            nodes=instances.nodes,
            method=method,
            background=background,
            budget=self.budget,
            search=self.search,
            drop_isolated=self.drop_isolated,
            task=subject.data_set.task,
            seed=self.sample.seed,
        )
        return found, times | {"seconds": (subject.clock() - start) / len(found)}

    def _fitted(self, method: Learned, store: Store) -> tuple[Learned, dict[str, float]]:
        subject, key = self.sample.subject, self.fit_key | {"drop_isolated": self.drop_isolated}
        path = store.path("fits", key, "safetensors")
        if times := store.read("fits", key):
            with suppress(FileNotFoundError, SafetensorError), safe_open(path, "pt") as file:
                return method.restore(json.loads(file.metadata()["edgewise"]), file.get_tensors()), times
        model, graphs, nodes = warm_network(subject, store), subject.splits.pool.bare(), subject.splits.pool.nodes
        start, asked = subject.clock(), {"task": subject.data_set.task, "drop_isolated": self.drop_isolated}
        fitted = copy.copy(method).fit(model, graphs, nodes=nodes, seed=self.sample.seed, **asked)
        times = {"fit seconds": subject.clock() - start}
        fitted.save(path, overwrite=True)
        store.write("fits", key, times)
        return fitted, times
