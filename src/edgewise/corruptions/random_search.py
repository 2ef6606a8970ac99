"""The baseline for GRABNEL, as in its paper: spend the whole edit budget at random, again and again."""

from edgewise.corruptions.victim import Victim
from edgewise.graph import segments

_BATCH = 5


def random_search(victim: Victim, seed: int) -> None:
    noise, live = victim.moves.graphs.noise(seed).child("random search"), victim.open
    while live.any():
        instance, place = segments.expand((victim.query_budget - victim.queries).clamp(max=_BATCH) * live)
        streams = noise.spread(instance, victim.queries[instance] + place)
        moves, trial = victim.moves.sample(instance, victim.move_budget[instance], streams)
        asked, trial = trial.unique(return_inverse=True)  # a trial is empty where no pair is left
        victim.ask(instance[asked], moves, trial)
        live = victim.open & (instance[asked].bincount(minlength=len(live)) > 0)
