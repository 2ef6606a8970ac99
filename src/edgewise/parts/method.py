"""What every explanation method provides."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, ClassVar, Self, TypeVar

from torch import Tensor

from edgewise.core import Game, Problem
from edgewise.core.probe import MaskMismatch
from edgewise.core.verdict import Suspects
from edgewise.errors import InputError, UnsupportedError

DEFAULT_SHARE = 0.3
Result = TypeVar("Result")


@dataclass
class Context:
    """What a method may use besides the game."""

    problem: Problem
    background_graphs: Any
    seed: int

    @cached_property
    def background(self) -> Problem:
        """Ordinary instances to learn from or mix with."""
        if self.background_graphs is None:
            return self.problem
        return self.problem.with_background(self.background_graphs, self.seed)


@dataclass(frozen=True, kw_only=True)
class Method:
    """A way to score edges. Subclass it as a frozen dataclass of settings, and implement `score`."""

    needs_gradients: ClassVar[bool] = False
    """Refuse a model whose soft masks disagree with deletion."""
    uses_gradients: ClassVar[bool] = False
    """Use soft masks where `game.differentiable` allows, and deletion elsewhere."""
    searches: ClassVar[bool] = False
    """Search for the subgraph unless the caller says not to."""

    @property
    def name(self) -> str:
        return type(self).__name__.lower()

    def needs_masks(self) -> bool:
        """Whether this run will use soft masks if the model allows them."""
        return self.needs_gradients or self.uses_gradients

    def scores_with_background(self) -> bool:
        """Whether `score` reads `context.background`, so that every worker needs all of it."""
        return False

    def path(self, problem: Problem) -> str:
        """How the scores came about, for `Explanation.path`."""
        soft = (self.needs_gradients or self.uses_gradients) and problem.predictor.obstacle is None
        return "masks" if soft else "deletion"

    def prepare(self, context: Context) -> Self:
        """The method ready to score. One that learns returns a fitted copy."""
        return self

    def score(self, game: Game, context: Context) -> Tensor:
        """One finite score per player. An instance's scores must not depend on the others in the game."""
        raise NotImplementedError

    def suspects(self, game: Game, scores: Tensor, context: Context) -> Suspects | None:
        """The edges that look planted and decide the prediction, if the method can tell."""
        return None

    def size(self, game: Game, scores: Tensor) -> Tensor:
        """How many players each instance's subgraph gets when the caller sets no budget."""
        return share_of(game, DEFAULT_SHARE)


def share_of(game: Game, share: float) -> Tensor:
    """This share of each instance's players, rounded; at least one, unless the share is zero."""
    return (
        (game.graphs.player_counts.cpu().double() * share)
        .round()
        .long()
        .clamp(min=int(share > 0))
        .to(game.graphs.device)
    )


def checked_seed(seed: object) -> int:
    if not isinstance(seed, Integral) or not 0 <= int(seed) < 2**63:
        raise InputError(f"seed must be a whole number of at least 0, not {seed!r}.")
    return int(seed)


def with_fallback(method: Method, problem: Problem, work: Callable[[], Result], others: Iterable[str] = ()) -> Result:
    """Do a method's work on soft masks if they are right; else through deletion, or refuse."""
    try:
        if method.needs_masks() and (obstacle := problem.probe_masks()):
            raise MaskMismatch(obstacle)
        return work()
    except MaskMismatch as mismatch:
        if method.needs_gradients:
            raise UnsupportedError(
                f"{method.name} needs gradients. {mismatch} Use a method that works through deletion alone "
                f"({', '.join(['the default', *others])}), or teach edgewise the layer with register_mask_rule."
            ) from None
        problem.predictor.obstacle = mismatch.obstacle
    return work()
