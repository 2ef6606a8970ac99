"""Refuse, before any work, the instances on which a search would not end in useful time."""

from edgewise.core import Problem
from edgewise.errors import UnsupportedError


def refuse_large(problem: Problem, max_edges: int, method: str) -> None:
    """Raise UnsupportedError if an instance has more than `max_edges` players. This runs no model."""
    for ids, graphs in problem.instances.chunks(range(len(problem)), problem.limit):
        edges, place = graphs.player_counts.max(0)
        if edges > max_edges:
            raise UnsupportedError(
                f"{method} would take very long on {problem.name(ids[place])}, with {int(edges):,} edges in the "
                f"model's reach. Raise max_edges (now {max_edges:,}), or use the default method."
            )
