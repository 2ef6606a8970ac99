"""A command's work in parts: each is done by any worker, and saved whole by this process alone."""

import shutil
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from edgewise.core import Explanation
from edgewise.core.memory import CPU_CHUNK, GPU_CHUNK
from edgewise.core.shards import stream
from edgewise.graph.listing import runs
from edgewise.pipeline.outputs import read_json, write_json
from edgewise.pipeline.progress import counted
from edgewise.pipeline.sifting import sift
from edgewise.pipeline.study import Study
from edgewise.saving import atomic
from edgewise.storage import SUFFIX, load, save
from edgewise.workers import Pool, in_order

FORMAT = 1
PATTERNS = (f"part-*{SUFFIX}", "part-*.json")
_GRAPHS, _NODES = 250, 25
"""The most in a part, on a CPU."""
Work = Callable[[Study, list[int]], Sequence[Explanation]]
Result = TypeVar("Result")


@dataclass(frozen=True)
class Part:
    """It is done once `path` exists. The causes of any failures are written before that, beside it."""

    items: list[int]
    path: Path

    def __len__(self) -> int:
        return len(self.items)

    @property
    def _notes(self) -> Path:
        return self.path.with_suffix(".json")

    def errors(self) -> dict[int, str]:
        return dict(read_json(self._notes, FORMAT)["errors"]) if self._notes.exists() else {}

    def explained(self) -> list[int]:
        errors = self.errors()
        return [item for item in self.items if item not in errors]

    def write(self, packed: bytes, errors: dict[int, str]) -> None:
        self._notes.unlink(missing_ok=True)
        if errors:
            write_json({"format": FORMAT, "errors": [*errors.items()]}, self._notes)
        with atomic(self.path) as file:
            file.write_bytes(packed)


def plan(study: Study, items: list[int], folder: Path, passes: int = 1) -> list[Part]:
    """The parts, for work that explains each item `passes` times. They never depend on the workers."""
    edges = CPU_CHUNK if study.device.type == "cpu" else GPU_CHUNK
    if study.network:
        chunks = runs(items, lambda _: passes, _NODES)
    else:
        chunks = runs(items, lambda item: passes * max(study.graphs[item].num_edges, CPU_CHUNK // _GRAPHS), edges)
    return [Part(chunk, folder / f"part-{number:06}{SUFFIX}") for number, chunk in enumerate(chunks)]


def complete(study: Study, work: Work, parts: list[Part], pool: Pool, text: str) -> tuple[int, dict[int, str]]:
    """Do the parts that are missing. Returns how many items were done before, and why any item failed."""
    for leftover in parts[0].path.parent.glob(".partial-*"):  # from a process that was killed while it wrote
        shutil.rmtree(leftover)
    left = [part for part in parts if not part.path.exists()]
    resumed = sum(len(part.explained()) for part in parts if part.path.exists())
    light = study.for_workers()

    def land() -> Iterator[Part]:
        shards = (part.items for part in left)
        for place, reply in stream(pool, partial(_packed, light, work), shards, study.graphs, light.graphs):
            left[place].write(*reply)
            yield left[place]

    total = sum(map(len, parts))
    for _ in counted(land(), text, total, total - sum(map(len, left))):
        pass
    if errors := {item: cause for part in parts for item, cause in part.errors().items()}:
        first = min(errors)
        warnings.warn(
            f"{len(errors):,} of the {total:,} could not be explained. The first is row {study.rows.row[first]}: "
            f"{errors[first]}",
            stacklevel=2,
        )
    return resumed, errors


def _packed(study: Study, work: Work, items: list[int]) -> tuple[bytes, dict[int, str]]:
    """On a worker, which need not see the output folder: the content of a part's file, and its failures."""
    found, errors = sift(partial(work, study), items)
    with TemporaryDirectory() as folder:
        save(found, path := Path(folder, "part"))
        return path.read_bytes(), errors


def digest(
    function: Callable[[int, list[int], list[Explanation]], Result], parts: list[Part], pool: Pool, text: str
) -> Iterator[Result]:
    """For each part in order, `function` of: how many items come before it, its items, and their explanations."""
    filled = [(part, items) for part in parts if (items := part.explained())]
    starts = [*accumulate((len(items) for _, items in filled), initial=0)]
    shards = ((start, items, part.path.read_bytes()) for start, (part, items) in zip(starts, filled))
    shown = counted((items for _, items in filled), text, starts[-1])
    for _, result in zip(shown, in_order(pool.map(partial(_unpacked, function), shards)), strict=True):
        yield result


def _unpacked(
    function: Callable[[int, list[int], list[Explanation]], Result], shard: tuple[int, list[int], bytes]
) -> Result:
    start, items, packed = shard
    with TemporaryDirectory() as folder:
        (path := Path(folder, "part")).write_bytes(packed)
        return function(start, items, load(path))
