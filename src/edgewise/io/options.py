"""The caller's choices, checked once."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from os import PathLike
from typing import Any

from edgewise.core.question import TASKS
from edgewise.errors import InputError, unknown
from edgewise.io.loaded import Encoding

VERSION = 1


@dataclass(frozen=True, kw_only=True)
class Options:
    target: Sequence[str] = ()
    like: Encoding | None = None
    smiles: str | None = None
    id: str | None = None
    name: str | None = None
    nodes: str | PathLike[str] | None = None
    source: str | None = None
    destination: str | None = None
    weight: str | None = None
    features: Sequence[str] = ()
    directed: bool | None = None
    task: str | None = None
    sheet: str | None = None
    nodes_sheet: str | None = None
    decimal: str | None = None

    @staticmethod
    def of(**given: Any) -> "Options":
        known = [one.name for one in fields(Options)]
        for key in given.keys() - known:
            raise unknown("option", key, known)
        for key in ("target", "features"):
            value = given.get(key) or ()
            given[key] = tuple(map(str, [value] if isinstance(value, str | PathLike | int) else value))
        options = Options(**given)
        if options.task not in (None, *TASKS):
            raise unknown("task", options.task, TASKS)
        if options.decimal not in (None, ".", ","):
            raise InputError(f"decimal must be '.' or ',', not {options.decimal!r}.")
        like = options.like
        if like is not None and not (isinstance(like, dict) and like.get("version") == VERSION):
            raise InputError(f"like must be the encoding of an earlier result of read, of version {VERSION}.")
        return options

    @property
    def named_columns(self) -> list[str]:
        """Every column that the caller expects. They tell a table's header from a title above it."""
        single = (self.smiles, self.id, self.name, self.source, self.destination, self.weight)
        earlier = self.like["targets"] if self.like else ()
        return [*self.target, *self.features, *earlier, *filter(None, single)]

    def start(self, kind: str, origin: str) -> Encoding:
        """The first entries of an encoding, once it is clear that the input is of this `kind`."""
        if self.like and self.like["kind"] != kind:
            words = {"network": "a network"}
            found, wanted = (words.get(one, one) for one in (kind, self.like["kind"]))
            raise InputError(f"{origin} holds {found}, but the model's data was {wanted}.")
        for key in ("nodes", "features", "directed", "weight") if kind != "network" else ():
            if getattr(self, key):
                raise InputError(f"The option {key} is for networks, but {origin} holds {kind}.")
        return {"version": VERSION, "kind": kind}
