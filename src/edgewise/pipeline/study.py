"""A model, the user's data and the question about them: what `explain`, `evaluate` and `corrupt` start from."""

import copy
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import Data

from edgewise.core import Explanation, Problem, Question
from edgewise.core.memory import checked_device
from edgewise.core.problem import own_torch_state
from edgewise.core.reach import on_whole
from edgewise.core.shards import Held
from edgewise.core.task import Task
from edgewise.errors import EdgewiseError, InputError, ModelError, unknown
from edgewise.graph import GraphList
from edgewise.graph.listing import runs
from edgewise.io import Loaded, read
from edgewise.pipeline import own, sifting
from edgewise.pipeline.cells import CellNames
from edgewise.pipeline.folder import Trained
from edgewise.pipeline.labels import task_of
from edgewise.reports import report
from edgewise.reports.cases import Case

_AT_ONCE = 1000  # graphs
_TRIED_GRAPHS, _TRIED_NODES = 30, 8
"""What fails on this many rows, drawn at random, is taken to fail on all."""
_RAW = Question(task="regression", target=0, returns="logits")
"""Fits any model, and leaves its outputs as they are."""
Result = TypeVar("Result")
_OUR_FEATURES = (
    "The features are those of ew.read. If the model was trained on others, pass --featuriser, or give the data as "
    "package.module:function."
)


class Study:
    """An item is a position in `graphs`, or for a network, a node number.

    A graph on which the model fails becomes a bad row. A node without an output is listed in `unanswered`.
    """

    def __init__(
        self,
        model: str,
        source: str,
        reading: dict[str, Any],
        *,
        target: str | None = None,
        task: str | None = None,
        tolerance: float | None = None,
        names: Sequence[str] | None = None,
        featuriser: str | None = None,
        background: str | None = None,
        seed: int = 0,
        device: str | None = None,
    ) -> None:
        chosen = None if device is None else checked_device(device)
        self.source, self.seed, self.reading, self.featuriser = source, seed, reading, featuriser
        self.trained: Trained | None = None
        if own.names_code(model):
            self.model: torch.nn.Module = own.own_model(model)
        elif Path(model).is_dir():
            if task or names or featuriser:
                raise InputError("--task, --label and --featuriser are for a model of your own.")
            self.trained = Trained.load(Path(model))
            self.model, task = self.trained.model, task_of(self.trained.encoding)
        else:
            raise InputError(f"{model} is neither a folder from `edgewise train` nor package.module:function.")
        self.data = self._read(source, None if self.trained is None else self.trained.encoding)
        self.graphs: Any = self.data.graphs if self.trained is None else self.trained.inputs(self.data)
        self.background = self._read_background(background) if background else None
        self.network = self.data.kind == "network"
        self._caveat = [] if self.trained or featuriser or own.names_graphs(source) else [_OUR_FEATURES]
        self.data.notes += self._caveat
        self.model.to(chosen)
        self.unanswered: dict[int, str] = {}
        with own_torch_state():
            self._raw = self._ask_nodes() if self.network else self._ask_graphs()
        self.question = self._settle(task, target, tolerance, [*(names or ())])

    def _read(self, source: str, like: dict[str, Any] | None) -> Loaded:
        if self.trained and own.names_graphs(source):
            raise InputError("A model from `edgewise train` takes files, from which it makes its own features.")
        data = own.own_graphs(source) if own.names_graphs(source) else read(source, like=like, **self.reading)
        return own.featurised(data, self.featuriser) if self.featuriser else data

    def _read_background(self, source: str) -> list[Data]:
        clean = self._read(source, None if own.names_graphs(self.source) else self.data.encoding)
        if (clean.kind == "network") != (self.data.kind == "network"):
            raise InputError(f"{source} and {self.source} must both be one network, or both a set of graphs.")
        if bad := int((clean.rows["item"] < 0).sum()) + len(clean.problems):
            self.data.notes.append(f"In the background, {source}, rows or cells that could not be read: {bad:,}.")
        return clean.graphs if self.trained is None else self.trained.inputs(clean)

    def _problem(self, items: list[int], question: Question) -> Problem:
        with self.naming(items):
            graphs, nodes = self.instances(items)
            return Problem(self.model, graphs, question, nodes)

    def _ask_graphs(self) -> Tensor:
        """The model's output for each graph. Those that have none go."""

        def ask(items: list[int]) -> list[Tensor]:
            problem = self._problem(items, _RAW)
            with self.naming(items):
                return problem.each(lambda _, game: [*game.whole.cpu()], range(len(items)))

        self.check_works(ask)
        rows, errors = sifting.sift_each(ask, runs(range(len(self)), lambda _: 1, _AT_ONCE))
        self.data = self.data.without(errors)
        self.graphs = self.data.graphs
        vars(self).pop("rows", None)  # cached before the items were numbered anew
        return torch.stack(rows)

    def _ask_nodes(self) -> Tensor:
        """The model's output for each node."""
        predictor = self.check_works(lambda items: self._problem(items, _RAW)).predictor
        whole = GraphList(self.graphs).take([0])
        raw = on_whole(predictor, whole, whole.node_ids[:, None]).cpu()
        wrong = (raw.isnan() | raw.isposinf()).any(1).nonzero().view(-1).tolist()
        self.unanswered = dict.fromkeys(wrong, "The model's output is NaN or infinite.")
        if wrong:
            self.data.notes.append(
                f"Nodes whose output is NaN or infinite: {len(wrong):,}, such as {self.node_ids[wrong[0]]!r}."
            )
        return raw

    def check_works(self, work: Callable[[list[int]], Result], among: Sequence[int] | None = None) -> Result:
        """What `work` gives for some single item. If it seems to fail on all, its error."""
        return sifting.first_success(work, self.sample(_TRIED_NODES if self.network else _TRIED_GRAPHS, among))

    def _settle(
        self, task: str | None, target: str | None, tolerance: float | None, names: list[str]
    ) -> dict[str, Any]:
        """Ask the model once what its outputs mean, so that no chunk can come to another reading."""
        probe = Question(task=task, target=0, tolerance=tolerance, returns="logits" if self.trained else None)
        with own_torch_state():
            problem = self._problem(self.sample(_TRIED_NODES if self.network else _AT_ONCE), probe)
        self.device, task, width = problem.predictor.device, problem.task.name, self._raw.size(1)
        classifies, choices = task in ("binary", "multiclass"), 2 if task == "binary" else width
        if names and len(names) != choices:
            raise InputError(f"This {task} model needs {choices} uses of --label, in its own order, not {len(names)}.")
        if self.trained:
            encoding = self.trained.encoding
            self.names = CellNames(encoding["classes"] if classifies else None, encoding["targets"])
        else:
            self.names = CellNames(names or None, None) if classifies else CellNames(None, names or None)
        known = [*map(self.names.of_class if classifies else self.names.of_target, range(choices))]
        if target is None and task == "regression" and width > 1:
            raise InputError(f"The model predicts {width} values. Choose one with --target: {', '.join(known)}.")
        if target is not None and target not in known:
            raise unknown("class" if classifies else "target", target, known)
        number = None if target is None else known.index(target)
        return {"task": task, "target": number, "returns": problem.task.returns, "tolerance": tolerance}

    def __len__(self) -> int:
        return int(self.graphs[0].num_nodes) if self.network else len(self.graphs)

    @cached_property
    def rows(self) -> pd.DataFrame:
        """The `row` number and `id` of each item."""
        return self.data.rows[self.data.rows["item"] >= 0].set_index("item")[["row", "id"]]

    @cached_property
    def node_ids(self) -> np.ndarray:
        """A network's own id for each node."""
        return self.rows.id.to_numpy(object)

    @cached_property
    def node_names(self) -> list[str] | None:
        """A network's names, if they are not its ids."""
        names = [*map(str, getattr(self.graphs[0], "node_names", self.node_ids))]
        return None if names == self.node_ids.tolist() else names

    def sample(self, count: int, among: Sequence[int] | None = None) -> list[int]:
        """At most `count` items, drawn at random, in the input's order."""
        among = among or [item for item in range(len(self)) if item not in self.unanswered]
        return sorted(np.random.default_rng(self.seed).permutation(among)[:count].tolist())

    def choose(self, only: Sequence[str], limit: int | None, usual: int | None) -> list[int]:
        """The items that `only` names, or all; at most `limit` of them, or `usual` if nothing was asked."""
        rows = self.data.rows
        if only and self.network and self.node_names:
            id_of = dict(zip(self.node_names, self.node_ids)) | dict(zip(rows.id, rows.id))
            only = [id_of.get(one, one) for one in only]
        if missing := sorted({*only} - {*rows.id}):
            raise InputError(f"No row has the id or name {missing[0]!r}. Ids here look like {rows.id.iloc[0]!r}.")
        chosen = rows["item"][rows.id.isin(only)] if only else rows["item"]
        if not (items := [item for item in chosen.unique().tolist() if item >= 0 and item not in self.unanswered]):
            raise InputError("None of the chosen rows could be read and given to the model.")
        return self.sample(limit or (None if only else usual) or len(items), items)

    def instances(self, items: list[int], graphs: list[Data] | None = None) -> tuple[list[Data], list[int] | None]:
        """The `graphs` and `nodes` arguments for these items."""
        return (graphs or self.graphs, items) if self.network else (graphs or [self.graphs[i] for i in items], None)

    def for_workers(self, model: bool = True) -> Self:
        """A copy without the graphs, which go shard by shard. Nodes share theirs."""
        other = copy.copy(self)
        if not model:
            del other.model, other.trained
        other.data, other.background, other._raw = replace(self.data, graphs=[]), None, self._raw[:0]
        other.graphs = self.graphs if self.network else Held(len(self))
        return other

    def outputs(self) -> Tensor:
        """Logits, or regression values, for all items."""
        return Task(*(self.question[key] for key in ("task", "returns", "target", "tolerance"))).logits(self._raw)

    def report(self, found: Iterable[Explanation | Case], path: Path, about: str = "") -> None:
        """`about` is added to the heading."""
        title, note = f"{Path(self.source).name}{about}", self.trained.test if self.trained else ""
        classes, targets = self.names.classes, self.names.targets
        report(found, path, classes=classes, target_names=targets, title=title, note=note, overwrite=True)

    def by_row(self, text: str, items: Sequence[int]) -> str:
        """A message about a call on `items`, pointing at the user's row and not at a position in that call."""
        ours = text.partition("The model failed with")[0]  # what follows is the user's own text
        if not self.network and (match := re.search(r"(?<!background )\bgraph (\d+)\b", ours)):
            return text.replace(match[0], f"row {self.rows.row[items[int(match[1])]]}", 1)
        return text

    @contextmanager
    def naming(self, items: Sequence[int]) -> Iterator[None]:
        """Make errors point at the user's row."""
        try:
            yield
        except EdgewiseError as error:
            text = self.by_row(str(error), items)
            raise type(error)("\n".join([text, *self._caveat * isinstance(error, ModelError)])) from error
