"""The state of the graphs in a cell, in words: "clean", "flip 20%", "grabnel rewire 10% severe"."""

import re
from dataclasses import dataclass
from typing import Self

from edgewise.corruptions.corrupt import KINDS
from edgewise.errors import InputError, unknown

_WORDS = re.compile(r"([a-z-]+)(?: (add|remove|rewire))? (\d+(?:\.\d+)?)%(?: (minor|severe))?")


@dataclass(frozen=True)
class Condition:
    kind: str | None = None
    mode: str = "flip"
    ratio: float = 0.0
    changed: bool | None = None
    """Only the graphs whose prediction the corruption changed (severe), or only the others (minor)."""

    @classmethod
    def parse(cls, text: str) -> Self:
        if text == "clean":
            return cls()
        if not (words := _WORDS.fullmatch(text)) or float(words[3]) > 100:
            raise InputError(
                f"{text!r} is not a condition. Write 'clean', or a kind, an optional mode, a share up to 100% and an "
                "optional 'minor' or 'severe', as in 'flip 20%' or 'grabnel rewire 10% severe'."
            )
        kind, mode, percent, severity = words.groups()
        if kind not in KINDS:
            raise unknown("corruption", kind, KINDS)
        return cls(kind, mode or "flip", float(percent) / 100, None if severity is None else severity == "severe")
