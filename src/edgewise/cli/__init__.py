"""The `edgewise` command: parse, call, print. Each command imports its own code, so that help is quick."""

from pathlib import Path
from typing import Annotated

import typer

from edgewise.errors import EdgewiseError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def main() -> None:
    """Explain graph neural networks: which edges made the model answer as it did."""


@app.command()
def demo(
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the picture.")] = Path("edgewise-demo"),
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")] = 0,
) -> None:
    """Train a small model on real molecules, explain it with and without noise, and draw the result."""
    try:
        output.mkdir(parents=True, exist_ok=True)
        from edgewise.cli.demo import run

        run(output, seed)
    except (EdgewiseError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from None
