"""An output folder, in which a command touches only its own files."""

import glob
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from edgewise.errors import InputError
from edgewise.saving import atomic


def in_the_way(folder: Path, patterns: Iterable[str], overwrite: bool, inputs: Iterable[Path] = ()) -> list[Path]:
    """The earlier results in `folder`, which are an error unless they may be overwritten. Call it before the work.

    The user's `inputs` are never overwritten: an edge list is often called edges.csv, as is one of our results.
    """
    if blocking := [place for place in (folder, *folder.parents) if place.is_file()]:
        raise InputError(f"{blocking[0]} is a file, and the output needs a folder. Choose another with -o.")
    found = [path for pattern in patterns for path in sorted(folder.glob(pattern))]
    if needed := {path.resolve() for path in found} & {path.resolve() for path in inputs}:
        raise InputError(f"The results would replace {min(needed)}, which is an input. Choose another name with -o.")
    if found and not overwrite:
        raise InputError(f"{found[0]} already exists. Choose another name with -o, or pass --overwrite.")
    return found


def check_file(path: Path, overwrite: bool, inputs: Iterable[Path]) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give -o the name of a file.")
    in_the_way(path.parent, [glob.escape(path.name)], overwrite, inputs)


def clear(folder: Path, patterns: Iterable[str], overwrite: bool) -> None:
    """Remove earlier results together, so that old and new files never stand side by side."""
    for path in in_the_way(folder, patterns, overwrite):
        path.unlink()


def write_json(content: dict[str, Any], path: Path, overwrite: bool = False) -> None:
    with atomic(path, overwrite) as partial:
        partial.write_text(json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False), encoding="utf-8")


def read_json(path: Path, newest: int) -> dict[str, Any]:
    """A file that `write_json` wrote, of a format no later than `newest`."""
    try:
        content: dict[str, Any] = json.loads(path.read_text(encoding="utf-8"))
        too_new = content["format"] > newest
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged, or was not written by edgewise ({error!r}).") from error
    if too_new:
        raise InputError(f"{path} has format {content['format']}, from a newer edgewise. Upgrade to open it.")
    return content
