"""Random splits."""

from collections.abc import Sequence
from numbers import Integral

import numpy as np
from torch_geometric.data import Data

from edgewise.errors import InputError


def split(graphs: Sequence[Data], sizes: Sequence[float], seed: int = 0) -> tuple[list[Data], ...]:
    """Shuffle `graphs` and deal them into disjoint lists, one per entry of `sizes`.

    Sizes are all counts, such as `(3337, 500, 500)`, or all shares, such as `(0.8, 0.1, 0.1)`. Graphs
    beyond their sum are left out.
    """
    parts = split_indices(len(graphs), sizes, np.random.default_rng(seed))
    return tuple([graphs[index] for index in part.tolist()] for part in parts)


def split_indices(total: int, sizes: Sequence[float], rng: np.random.Generator) -> list[np.ndarray]:
    if np.ndim(sizes) != 1 or len(sizes) == 0 or not all(size >= 0 for size in sizes):
        raise InputError(f"sizes must list counts or shares that are not negative, not {sizes!r}.")
    counted = all(isinstance(size, Integral) for size in sizes)
    ends = np.cumsum(sizes) * (1 if counted else total)
    if ends[-1] > total * (1 + 1e-9):
        limit = f"the {total} graphs" if counted else "1. Give all counts or all shares"
        raise InputError(f"sizes {tuple(sizes)} add up to more than {limit}.")
    return np.split(rng.permutation(total), ends.round().astype(int))[:-1]
