"""Errors and warnings as plain sentences."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from edgewise.errors import EdgewiseError


@contextmanager
def plainly(interrupted: str = "Interrupted.") -> Iterator[None]:
    """Whatever the user can mend ends the command with a message. Anything else is a bug, and keeps its traceback."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: typer.echo(f"Warning: {message}", err=True)
        try:
            yield
        except (EdgewiseError, OSError) as error:
            typer.echo(f"Error: {error}", err=True)
            raise typer.Exit(1) from None
        except KeyboardInterrupt:
            typer.echo(interrupted, err=True)
            raise typer.Exit(130) from None
