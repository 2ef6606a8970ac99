"""Find the rows on which some work fails, so that the others can go on."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from edgewise.errors import EdgewiseError

Result = TypeVar("Result")
Work = Callable[[list[int]], Sequence[Result]]
_PIECES = 8


def sift(work: Work[Result], items: list[int]) -> tuple[list[Result], dict[int, str]]:
    """The results in order, and why each item without any failed. What fails is tried again in pieces."""
    try:
        return [*work(items)], {}
    except EdgewiseError as error:
        if len(items) == 1:
            return [], {items[0]: re.sub(r"^(row|node) \d+: ", "", str(error).splitlines()[0])}
    size = -(-len(items) // _PIECES)
    return sift_each(work, (items[start : start + size] for start in range(0, len(items), size)))


def sift_each(work: Work[Result], pieces: Iterable[list[int]]) -> tuple[list[Result], dict[int, str]]:
    sifted = [sift(work, piece) for piece in pieces]
    results = [result for found, _ in sifted for result in found]
    return results, {item: cause for _, errors in sifted for item, cause in errors.items()}


def first_success(work: Callable[[list[int]], Result], items: Iterable[int]) -> Result:
    """What `work` gives for the first single item that it can do. If there is none, the first error."""
    errors = []
    for item in items:
        try:
            return work([item])
        except EdgewiseError as error:
            errors.append(error)
    raise errors[0]
