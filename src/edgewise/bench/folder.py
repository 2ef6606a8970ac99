"""An experiment's folder. A rerun replaces the files that the last run listed, and touches no others."""

from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure

from edgewise.errors import InputError
from edgewise.pipeline.outputs import in_the_way, read_json, write_json
from edgewise.saving import atomic
from edgewise.storage import write_csv

FORMAT = 1
_RECORD = "run.json"
USER_TEXT: Any = {"text.parse_math": False}
"""Matplotlib's settings while figures are made: a label with dollar signs stays text."""


def earlier_files(folder: Path, origin: str, overwrite: bool) -> list[Path]:
    """What the last run wrote here. It must have been of the same experiment, unless it may be overwritten."""
    present = in_the_way(folder, ["[!.]*"], overwrite=True)
    record = read_json(folder / _RECORD, FORMAT) if folder / _RECORD in present else {}
    if present and not overwrite and record.get("origin") != origin:
        whose = f"the results of {record['origin']}" if "origin" in record else "other files"
        raise InputError(f"{folder} holds {whose}. Choose another folder with -o, or pass --overwrite.")
    return [path for path in present if path.name in record.get("files", ())]


def write(folder: Path, origin: str, files: dict[str, str | pd.DataFrame | Figure], overwrite: bool) -> None:
    earlier = earlier_files(folder, origin, overwrite)
    in_the_way(folder, [name for name in files if folder / name not in earlier], overwrite)
    for path in earlier:
        if path.name not in files:
            path.unlink()
    write_json({"format": FORMAT, "origin": origin, "files": [*files]}, folder / _RECORD, overwrite=True)
    for name, content in files.items():
        if isinstance(content, pd.DataFrame):
            write_csv(content, folder / name, overwrite=True)
            continue
        with atomic(folder / name, overwrite=True) as partial, rc_context(USER_TEXT):
            if isinstance(content, str):
                partial.write_text(content, encoding="utf-8")
            else:
                content.savefig(partial)
