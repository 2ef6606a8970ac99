"""Methods that fit one scorer on background graphs, and then explain any instance in a single pass."""

import copy
import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, fields
from os import PathLike
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn

from edgewise.core import Game, Problem, Question
from edgewise.core.probe import MaskMismatch
from edgewise.core.problem import own_torch_state
from edgewise.errors import InputError
from edgewise.parts import settings
from edgewise.parts.batches import Batches
from edgewise.parts.loop import Scorer
from edgewise.parts.method import Context, Method, checked_seed, with_fallback
from edgewise.parts.scorers import Slot
from edgewise.parts.views import Mixup, View, as_mixup
from edgewise.saving import write_tensors

FORMAT = 1
Slots = dict[str, list[Slot]]


@dataclass(frozen=True)
class Fit:
    """A trained scorer, and what it was trained for."""

    scorer: Scorer
    slots: Slots
    purpose: dict[str, Any]
    path: str


@dataclass(frozen=True, kw_only=True)
class Learned(Method):
    purpose: ClassVar[tuple[str, ...]] = ("weights", "level", "type", "task", "target", "features")
    """What a fit is tied to. A scorer fitted for anything else gives scores that look fine and mean nothing."""

    steps: int
    lr: float
    hidden: int = 64
    batch_edges: int = 4096
    """The size of a minibatch, in columns of `edge_index`."""
    fitted: Fit | None = field(default=None, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        settings.counts(self, "steps", "hidden", "batch_edges")
        settings.positive(self, "lr")

    def slots(self, game: Game) -> Slots:
        """The features that the scorer reads, judging by one minibatch. By default, the graphs' own."""
        return {"nodes": Slot.list(game.node_features), "edges": Slot.list(game.edge_features)}

    def build(self, slots: Slots, rooted: bool, generator: torch.Generator) -> Scorer:
        raise NotImplementedError

    def learn(self, scorer: Scorer, batches: Batches, seed: int) -> None:
        raise NotImplementedError

    def fit(
        self,
        model: nn.Module,
        graphs: Any,
        *,
        nodes: Any = None,
        links: Any = None,
        seed: int = 0,
        **options: Any,
    ) -> Self:
        """Learn to explain `model` from ordinary graphs, or from nodes or links of one graph. Returns self.

        `options` are those of `explain` that define the question, such as `task`, `target` and `forward`.
        """
        with own_torch_state():
            problem = Problem(model, graphs, Question(**options), nodes, links)
            if not len(problem):
                raise InputError(f"There are no {problem.level.name}s to fit on.")
            context = Context(problem, None, checked_seed(seed))
            fit = with_fallback(self, problem, lambda: problem.within_memory(lambda: self._fit(context)))
            object.__setattr__(self, "fitted", fit)
        return self

    def _fit(self, context: Context) -> Fit:
        problem, background = context.problem, context.background
        if background is not problem and (obstacle := background.probe_masks()) and self.needs_gradients:
            raise MaskMismatch(obstacle)
        batches = Batches(background, self.batch_edges, context.seed)
        slots, generator = self.slots(next(iter(batches))), torch.Generator().manual_seed(context.seed)
        scorer = self.build(slots, problem.level.name != "graph", generator).to(problem.predictor.device)
        self.learn(scorer, batches, context.seed)
        return Fit(scorer.requires_grad_(False), slots, _describe(problem), super().path(problem))

    def needs_masks(self) -> bool:
        return self.fitted is None and super().needs_masks()

    def path(self, problem: Problem) -> str:
        return super().path(problem) if self.fitted is None else self.fitted.path

    def prepare(self, context: Context) -> Self:
        if self.fitted is None:
            ready = copy.copy(self)
            object.__setattr__(ready, "fitted", self._fit(context))
            return ready
        for what, now in _describe(context.problem).items():
            if what in self.purpose and (then := self.fitted.purpose[what]) != now:
                change = "other weights" if what == "weights" else f"{what} {then}, not {now}"
                raise InputError(f"This {type(self).__name__} was fitted for {change}. Fit it again.")
        return self

    def score(self, game: Game, context: Context) -> Tensor:
        assert self.fitted is not None
        return self.fitted.scorer.to(game.graphs.device)(game).sigmoid()

    def save(self, path: str | PathLike[str], overwrite: bool = False) -> None:
        """Write the settings and the fitted scorer to one safetensors file, for `load_method`."""
        if self.fitted is None:
            raise InputError(f"This {type(self).__name__} is not fitted. Call fit(model, graphs) first.")
        chosen = {f.name: getattr(self, f.name) for f in fields(self) if f.init}
        header = {
            "format": FORMAT,
            "class": type(self).__name__,
            "settings": chosen,
            "slots": self.fitted.slots,
        }
        header |= {"purpose": self.fitted.purpose, "path": self.fitted.path}
        text = json.dumps(header, default=lambda v: v.item() if hasattr(v, "item") else asdict(v))
        write_tensors(self.fitted.scorer.state_dict(), path, {"edgewise": text}, overwrite)

    @classmethod
    def restore(cls, header: dict[str, Any], weights: dict[str, Tensor]) -> Self:
        """The method that `save` wrote."""
        method = cls(**header["settings"])
        slots = {part: [Slot(**slot) for slot in listed] for part, listed in header["slots"].items()}
        scorer = method.build(slots, header["purpose"]["level"] != "graph", torch.Generator())
        scorer.load_state_dict(weights)
        object.__setattr__(
            method, "fitted", Fit(scorer.requires_grad_(False), slots, header["purpose"], header["path"])
        )
        return method


@dataclass(frozen=True, kw_only=True)
class LearnedMask(Learned):
    """One whose scorer is trained through masked passes, which Mixup may mix."""

    mixup: Mixup | bool | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "mixup", as_mixup(self.mixup))

    def views(self, batches: Batches) -> Iterator[View]:
        """One for each training step."""
        return batches.views(as_mixup(self.mixup), self.steps)

    def _fit(self, context: Context) -> Fit:
        if isinstance(self.mixup, Mixup):
            self.mixup.check(context)
        return super()._fit(context)

    @classmethod
    def restore(cls, header: dict[str, Any], weights: dict[str, Tensor]) -> Self:
        mixup = header["settings"]["mixup"]
        return super().restore(header | {"settings": header["settings"] | {"mixup": mixup and Mixup(**mixup)}}, weights)


def _describe(problem: Problem) -> dict[str, Any]:
    level, schema = problem.level, problem.graphs.schema
    return {
        "weights": problem.fingerprint,
        "level": level.name,
        "type": str(level.kind),
        "task": problem.task.name,
        "target": problem.task.target,
        "features": str(schema.layout()),
    }
