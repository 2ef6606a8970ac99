"""The record of a run of `explain`, which lets an interrupted run go on, and no other run pass for it."""

import hashlib
import json
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from edgewise.errors import InputError
from edgewise.pipeline.outputs import clear, read_json, write_json
from edgewise.pipeline.study import Study

FORMAT = 1
RECORD = "run.json"


def identity(study: Study, items: list[int], options: dict[str, Any]) -> dict[str, Any]:
    """All that decides the results. Content counts, not paths: a file may have been edited, or moved."""
    graphs = (part for graph in [*study.graphs, *(study.background or ())] for part in sorted(graph.to_dict().items()))
    return {
        "version of edgewise": version("edgewise"),
        "model": _digest([repr(study.model), *_flat(study.model.state_dict().items())]),
        "input": _digest([study.data.rows.to_json(), *_flat(graphs)]),
        "choice of rows": _digest([items]),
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


def unfinished(folder: Path) -> dict[str, Any] | None:
    """The identity of the interrupted run in `folder`, if there is one."""
    record = read_json(folder / RECORD, FORMAT) if (folder / RECORD).is_file() else {}
    return None if record.get("finished") else record.get("identity")


def begin(folder: Path, now: dict[str, Any], patterns: Iterable[str], overwrite: bool) -> None:
    """Go on with the same unfinished run, or else start afresh."""
    if overwrite or (before := unfinished(folder)) is None:
        clear(folder, patterns, overwrite)
        write_json({"format": FORMAT, "finished": False, "identity": now}, folder / RECORD)
    elif changed := [key for key in now if before.get(key) != now[key]]:
        raise InputError(
            f"{folder} holds an unfinished run with another {' and '.join(changed)}. Repeat that command to finish "
            "it, choose another folder with -o, or start again with --overwrite."
        )


def finish(folder: Path, now: dict[str, Any]) -> None:
    write_json({"format": FORMAT, "finished": True, "identity": now}, folder / RECORD, overwrite=True)
