"""The record of a run, which lets an interrupted run go on, and no other run pass for it."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from edgewise.errors import InputError
from edgewise.pipeline.outputs import clear, in_the_way, read_json, write_json
from edgewise.pipeline.parts import PATTERNS, Part
from edgewise.pipeline.study import Study

FORMAT = 1


def identity(study: Study, parts: list[Part], options: dict[str, Any]) -> dict[str, Any]:
    """All that decides the results. Content counts, not paths: a file may have been edited, or moved."""
    graphs = (part for graph in [*study.graphs, *(study.background or ())] for part in sorted(graph.to_dict().items()))
    return {
        "version of edgewise": version("edgewise"),
        "model": _digest([repr(study.model), *_flat(study.model.state_dict().items())]),
        "input": _digest([study.data.rows.to_json(), *_flat(graphs)]),
        "choice of rows": _digest([[item for part in parts for item in part.items]]),
        "cut into parts": _digest(map(len, parts)),
        "device": study.device.type,
        "seed": study.seed,
        **study.question,
        **options,
    }


def _flat(pairs: Iterable[tuple[str, Any]]) -> Iterable[Any]:
    return (part for pair in pairs for part in pair)


def _digest(parts: Iterable[Any]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, Tensor):
            digest.update(f"{part.dtype}{part.shape}".encode())
            digest.update(part.detach().cpu().to_dense().flatten().contiguous().view(torch.uint8).numpy().data)
        else:
            digest.update(json.dumps(part, default=str).encode())
    return digest.hexdigest()


@dataclass(frozen=True)
class Outputs:
    """What a command writes in its folder."""

    files: tuple[str, ...]
    parts: str
    """The folder of its parts."""
    record: str

    @property
    def _patterns(self) -> list[str]:
        return [*self.files, *(f"{self.parts}/{pattern}" for pattern in PATTERNS), self.record]

    def _unfinished(self, folder: Path) -> dict[str, Any] | None:
        """The identity of the interrupted run in `folder`, if there is one."""
        record = read_json(folder / self.record, FORMAT) if (folder / self.record).is_file() else {}
        return None if record.get("finished") else record.get("identity")

    def check(self, folder: Path, overwrite: bool, inputs: list[Path]) -> None:
        """Refuse a taken folder before the input is read."""
        in_the_way(folder, self._patterns, overwrite or self._unfinished(folder) is not None, inputs)

    def begin(self, folder: Path, now: dict[str, Any], overwrite: bool) -> None:
        """Go on with the same unfinished run, or else start afresh."""
        if overwrite or (before := self._unfinished(folder)) is None:
            clear(folder, self._patterns, overwrite)
            write_json({"format": FORMAT, "finished": False, "identity": now}, folder / self.record)
        elif changed := [key for key in now if before.get(key) != now[key]]:
            causes = [key for key in changed if key != "cut into parts"] or changed  # the cut follows from the rest
            raise InputError(
                f"{folder} holds an unfinished run with another {' and '.join(causes)}. Repeat that command to "
                "finish it, choose another folder with -o, or start again with --overwrite."
            )

    def finish(self, folder: Path, now: dict[str, Any]) -> None:
        write_json({"format": FORMAT, "finished": True, "identity": now}, folder / self.record, overwrite=True)

    def discard_parts(self, folder: Path) -> None:
        """Finish a run whose results are all in `files`."""
        clear(folder, self._patterns[len(self.files) :], overwrite=True)
        if not any((folder / self.parts).iterdir()):
            (folder / self.parts).rmdir()
