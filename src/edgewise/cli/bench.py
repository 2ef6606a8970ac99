"""`edgewise bench`."""

from pathlib import Path
from typing import Annotated

import typer

from edgewise.cli import options as opt
from edgewise.cli.failures import plainly

_EXPERIMENT = "vinfor-noise, vinfor-attack, vinfor-ablation, vinfor-cases, mixup, or a TOML file of your own."


@plainly("Interrupted. Run the same command again to go on from here.")
def bench(
    experiment: Annotated[str, typer.Argument(help=_EXPERIMENT, show_default=False)],
    output: opt.Folder,
    quick: Annotated[bool, typer.Option("--quick", help="Try all methods on a tiny sample.")] = False,
    method: Annotated[
        list[str] | None, typer.Option(help="Add your own: package.module:name. May be repeated.")
    ] = None,
    only: Annotated[list[str] | None, typer.Option(help="Compute only this method. May be repeated.")] = None,
    data: Annotated[Path | None, typer.Option(help="The folder of the papers' own graphs and models.")] = None,
    workers: opt.Workers = None,
    device: opt.Device = None,
    overwrite: opt.Overwrite = False,
) -> None:
    """Rerun a paper's experiment, or your own, and write its tables and figures.

    Finished cells are stored, so repeating the command does only what is missing.
    """
    from edgewise.bench import run
    from edgewise.cli.show import say
    from edgewise.pipeline.own import own_method

    methods = {name.rpartition(":")[2]: own_method(name) for name in method or ()}
    if len(methods) < len({*(method or ())}):
        raise typer.BadParameter("two methods have the same name, which labels their rows.", param_hint="--method")
    results = run(
        experiment,
        output,
        methods=methods,
        only=only or (),
        quick=quick,
        data=data,
        workers=workers,
        device=device or "cpu",
        overwrite=overwrite,
    )
    for row in results.models.itertuples():
        say(f"{row.data}: graphs {row.graphs}; model of {row.model}.")
    done = int((results.cells.error == "").sum())
    say(f"{done:,} of {len(results.cells):,} cells are done. Open {results.report}.")
    for failure in results.failures:
        typer.echo(f"Failed: {failure}", err=True)
    raise typer.Exit(1 if results.failures else 0)
