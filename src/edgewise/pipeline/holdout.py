"""Which examples train the model, which pick its best epoch, and which test it."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np
from rdkit import Chem, rdBase
from rdkit.Chem.Scaffolds import MurckoScaffold

PARTS = ("train", "valid", "test")
_HELD_OUT = 0.1
"""The share for validation, and again for the test."""


def scaffold(smiles: str) -> str:
    """The Bemis-Murcko scaffold: rings and their linkers. All molecules without a ring share the empty one."""
    with rdBase.BlockLogs():
        return str(Chem.MolToSmiles(MurckoScaffold.GetScaffoldForMol(Chem.MolFromSmiles(smiles)), isomericSmiles=False))


def by_group(keys: Sequence[Hashable], seed: int) -> list[list[int]] | None:
    """Three lists of positions, such that equal keys stay together; None if the groups are too few and large.

    A group that would fill more than half of a held-out part goes to training, so that no one group decides a score.
    """
    size = _part_size(len(keys))
    groups = _shuffled_groups(keys, np.random.default_rng(seed))
    parts: list[list[int]] = [[] for _ in PARTS]
    train, valid, test = parts
    for group in groups:
        room = [part for part in (test, valid) if len(part) + len(group) <= size and len(group) <= max(size / 2, 1)]
        (room[0] if room else train).extend(group)
    return parts if min(len(valid), len(test)) >= size / 2 else None


def stratified(strata: Sequence[Hashable], seed: int) -> list[list[int]]:
    """Three lists of positions, drawn at random, in which each stratum has about its usual share."""
    groups = _shuffled_groups(strata, np.random.default_rng(seed))
    # Each stratum is spread evenly from 0 to 1, so any stretch of the order is a fair sample.
    spread = sorted(((rank + 0.5) / len(group), member) for group in groups for rank, member in enumerate(group))
    order, size = [member for _, member in spread], _part_size(len(strata))
    return [order[: -2 * size], order[-2 * size : -size], order[-size:]]


def _part_size(count: int) -> int:
    return max(round(_HELD_OUT * count), 1)


def _shuffled_groups(keys: Sequence[Hashable], rng: np.random.Generator) -> list[list[int]]:
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for place in rng.permutation(len(keys)).tolist():
        groups[keys[place]].append(place)
    listed = [*groups.values()]
    return [listed[place] for place in rng.permutation(len(listed))]  # or large groups would come first
