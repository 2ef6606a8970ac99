"""The errors that edgewise raises on purpose. Each message names the cause and the way out."""

from collections.abc import Iterable
from difflib import get_close_matches


class EdgewiseError(Exception):
    """Base class of the errors below."""


class InputError(EdgewiseError, ValueError):
    """A graph, a file or an argument is not valid."""


class ModelError(EdgewiseError, ValueError):
    """The model cannot be called, or its output cannot be read."""


class UnsupportedError(EdgewiseError, ValueError):
    """The method cannot give right scores for this model or task."""


class WorkerError(EdgewiseError):
    """The worker processes or the cluster could not finish the work."""

    @classmethod
    def died(cls, detail: str) -> "WorkerError":
        return cls(
            f"One part of the work killed every worker that tried it ({detail}). The usual cause is too little "
            "memory: use fewer workers."
        )


def unknown(kind: str, name: object, known: Iterable[object]) -> InputError:
    """The error for a name that is not among `known`, with the likeliest correction."""
    choices = [str(choice) for choice in known]
    close = get_close_matches(str(name).lower(), choices, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(choices)}.")
