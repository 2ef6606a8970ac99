"""The model's verdict on corrupted graphs, where it has one prediction per graph."""

import warnings
from collections.abc import Sequence

from torch import nn

from edgewise.core import Game, Problem, Question
from edgewise.core.calling import HOOK
from edgewise.core.predictor import Predictor
from edgewise.core.question import Level
from edgewise.errors import InputError, ModelError, UnsupportedError
from edgewise.graph import AnyData, GraphList, Graphs
from edgewise.graph.pack import pack


def graph_problem(model: nn.Module, graphs: Sequence[AnyData], question: Question, attacked: bool) -> Problem | None:
    """None if noise comes with a model that has no one prediction per graph."""
    if _answers_per_node(model, GraphList(graphs[0]).take([0]), question):
        if attacked:
            raise UnsupportedError(f"An attack needs one prediction per graph, not per node. Pool them with {HOOK}")
        return None
    try:
        problem = Problem(model, graphs, question)
    except ModelError as error:
        if attacked:
            raise
        warnings.warn(f"prediction_changed is left out, as it needs one prediction per graph. {error}", stacklevel=3)
        return None
    if question.target is not None and problem.task.name in ("multiclass", "binary"):
        raise InputError("target picks a column of a multi-label or regression model. Attacks are untargeted.")
    return problem


def _answers_per_node(model: nn.Module, graph: Graphs, question: Question) -> bool:
    """Whether the model's output has a row for each node, and none for the graph."""

    def width(level: Level, union: Graphs) -> int:
        """The number of output columns when read at this level, or 0 if it cannot be."""
        predictor = Predictor(model, level, question)
        union = union.to(predictor.device)
        try:
            return predictor.run(union, roots=union.batch[:1, None] if level.name == "node" else None).size(1)
        except ModelError:
            return 0

    columns = width(Level(), graph)
    if columns > 1 and columns in graph.nodes.kind.bincount():  # one number per class, or per node?
        graph += graph
        columns = width(Level(), graph)
    return not columns and any(width(Level("node", kind), graph) for kind in graph.schema.node_types)


def record_verdicts(problem: Problem, ids: list[int], game: Game, results: list[AnyData]) -> None:
    """The verdict comes from the very graphs that are returned, whatever an attack believes."""
    listed = problem.graphs
    union = pack(results, [*map(listed.name, ids)], listed.schema, listed.needed).to(game.graphs.device)
    for result, changed in zip(results, game.aim.changed(game.predictor(union)).tolist()):
        result.prediction_changed = changed
