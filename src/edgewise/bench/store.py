"""Finished work on disk. A file's name follows from all the settings that made it."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import load_file

from edgewise.saving import atomic, write_tensors
from edgewise.storage.codec import Encoder, decode

FORMAT = 1
_RELEASE = version("edgewise")  # another release may have other methods under the same settings
Key = dict[str, Any]


def digest(key: Key) -> str:
    return hashlib.sha256(json.dumps([FORMAT, _RELEASE, key], sort_keys=True).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Store:
    """All that it holds can be made again, so a damaged file counts as missing."""

    folder: Path

    def path(self, kind: str, key: Key, suffix: str) -> Path:
        return self.folder / kind / f"{digest(key)}.{suffix}"

    def read(self, kind: str, key: Key) -> dict[str, Any] | None:
        with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
            return dict(json.loads(self.path(kind, key, "json").read_bytes())["value"])
        return None

    def write(self, kind: str, key: Key, value: dict[str, Any]) -> None:
        with atomic(self.path(kind, key, "json"), overwrite=True) as partial:
            partial.write_text(json.dumps({"format": FORMAT, "key": key, "value": value}), encoding="utf-8")

    def tensors(self, kind: str, key: Key, make: Callable[[], Any]) -> Any:
        """What `make` gives, which may be any nest of lists, dictionaries and tensors. It runs only once."""
        path = self.path(kind, key, "safetensors")
        with suppress(FileNotFoundError, SafetensorError, ValueError, KeyError):
            return decode(load_file(path))
        value, encoder = make(), Encoder()
        write_tensors(encoder.section(encoder(value)), path, {"format": str(FORMAT)}, overwrite=True)
        return value
