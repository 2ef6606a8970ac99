"""The baseline for GRABNEL, as in its paper: spend the whole edit budget at random, again and again."""

from edgewise.corruptions.victim import Victim
from edgewise.graph import segments

_BATCH = 5


def random_search(victim: Victim, seed: int) -> None:
    noise = victim.moves.graphs.noise(seed).child("random search")
    while victim.open.any():
        instance, place = segments.expand((victim.query_budget - victim.queries).clamp(max=_BATCH) * victim.open)
        streams = noise.spread(instance, victim.queries[instance] + place)
        moves, trial = victim.moves.sample(instance, victim.move_budget[instance], streams)
        victim.ask(instance, moves, trial)
        if not len(moves):  # no pair is left in any of the open graphs
            break
