"""A data set with its model: the published one where that is at hand, and otherwise one trained here."""

import hashlib
import time
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

from torch import nn
from torch_geometric.data import Data

from edgewise import models
from edgewise.api import explain
from edgewise.bench import published
from edgewise.bench.data_sets import DATA_SETS, DataSet, Splits
from edgewise.bench.store import Key, Store

_QUICK_GRAPHS = 512


@dataclass(frozen=True, kw_only=True)
class Subject:
    name: str
    model: str
    renumber: bool
    quick: bool
    folder: Path | None
    """Where the published files are, if they are used."""
    checksum: str | None
    device: str = "cpu"

    @classmethod
    def of(
        cls, name: str, folder: Path | None, *, model: str, renumber: bool, quick: bool, device: str = "cpu"
    ) -> Self:
        files = [folder / file for file in DATA_SETS[name].files or ()] if folder else []
        found = bool(files) and all(file.is_file() for file in files)
        checksum = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest() if found else None
        folder = folder if found else None
        return cls(
            name=name, model=model, renumber=renumber, quick=quick, folder=folder, checksum=checksum, device=device
        )

    @property
    def data_set(self) -> DataSet:
        return DATA_SETS[self.name]

    @property
    def training(self) -> dict[str, Any] | None:
        """The arguments of `models.train`, or None for the published model."""
        if self.folder and self.model == "given":
            return None
        usual = self.data_set.training | {"mate": self.model == "mate"}
        return usual | {"epochs": max(usual["epochs"] // 25, 3)} if self.quick else usual

    @property
    def model_key(self) -> Key:
        return {"set": self.name, "published": self.checksum, "training": self.training}

    @property
    def key(self) -> Key:
        return self.model_key | {"renumber": self.renumber, "device": self.device}

    def clock(self) -> float:
        """CPU time, which would miss the work of another device; there, wall time."""
        return time.process_time() if self.device == "cpu" else time.perf_counter()

    def _file(self, place: int) -> Path | None:
        return self.folder / self.data_set.files[place] if self.folder and self.data_set.files else None

    @property
    def splits(self) -> Splits:
        return _splits(self.name, self._file(0), self.checksum, self.renumber)

    def network(self, store: Store) -> nn.Module:
        data_set, training, path = self.data_set, self.training, self._file(1)
        if training is None and path:
            model, state = (data_set.published_network or data_set.network)(), published.weights(path)
        else:
            model, state = data_set.network(), store.tensors("models", self.model_key, self._trained)
        model.load_state_dict(state)
        return model.to(self.device).eval()

    def _trained(self) -> dict[str, Any]:
        train, valid, _ = self.splits.labelled
        if self.quick and not isinstance(train, Data):
            train, valid = (part[:: -(-len(part) // _QUICK_GRAPHS)] for part in (train, valid))
        options: dict[str, Any] = {"task": self.data_set.task, "progress": False} | (self.training or {})
        model = models.train(self.data_set.network().to(self.device), train, valid=valid, **options)
        return dict(model.cpu().state_dict())

    def describe(self, store: Store) -> dict[str, Any]:
        """A row for the table of models. This trains the model if need be."""
        data_set, model, test = self.data_set, self.network(store), self.splits.labelled[2]
        own = {"given": "trained here", "retrained": "trained here", "mate": "trained here with MATE"}[self.model]
        return {
            "graphs": "published" if self.folder else "generated" if data_set.generated else "public",
            "model": f"{data_set.about}, {own if self.training else 'published'}",
            "test metric": "ROC AUC" if data_set.task == "binary" else "accuracy",
            "test score": models.score(model, test, task=data_set.task),
            "instances": len(self.splits.test),
        }


@lru_cache(2)
def _splits(name: str, path: Path | None, checksum: str | None, renumber: bool) -> Splits:
    splits = DATA_SETS[name].load(path)
    if renumber:
        return replace(splits, **{part: getattr(splits, part).renumbered() for part in ("pool", "valid", "test")})
    return splits


@lru_cache(2)
def warm_network(subject: Subject, store: Store) -> nn.Module:
    """The model, after one explanation, so that no method's time includes PyTorch's late imports."""
    model, first = subject.network(store), subject.splits.test.take([0])
    explain(model, first.bare(), nodes=first.nodes, method="gnnexplainer", task=subject.data_set.task)
    return model
