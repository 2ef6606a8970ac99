"""Errors and warnings as plain sentences."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from edgewise.errors import EdgewiseError

_OPTIONS = "smiles|id|name|nodes|source|destination|weight|features|directed|task|sheet|nodes_sheet|decimal|target"
_KEYWORD = re.compile(r"\btask='(\w+)'")
_MENTION = re.compile(rf"\b(?:[Ss]et|option) (?:{_OPTIONS})(?: (?:and|or) (?:{_OPTIONS}))?\b")


def _with_flags(message: str) -> str:
    """The library's messages name its keyword arguments, which are flags here."""
    message = _KEYWORD.sub(r"--task \1", message)
    return _MENTION.sub(lambda mention: re.sub(rf"\b({_OPTIONS})\b", r"--\1", mention[0]).replace("_", "-"), message)


@contextmanager
def plainly(interrupted: str = "Interrupted.") -> Iterator[None]:
    """Whatever the user can mend ends the command with a message. Anything else is a bug, and keeps its traceback."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: typer.echo(f"Warning: {message}", err=True)
        try:
            yield
        except (EdgewiseError, OSError) as error:
            typer.echo(f"Error: {_with_flags(str(error))}", err=True)
            raise typer.Exit(1) from None
        except RuntimeError as error:
            if type(error).__name__ != "OutOfMemoryError":  # by name, since importing torch would slow down help
                raise
            typer.echo("Error: The device ran out of memory. Free some of it, or pass --device cpu.", err=True)
            raise typer.Exit(1) from None
        except KeyboardInterrupt:
            typer.echo(interrupted, err=True)
            raise typer.Exit(130) from None
