"""The `edgewise` command: parse, call, print. Each command imports its own code, so that help is quick."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edgewise.cli import options as opt
from edgewise.cli.bench import bench
from edgewise.cli.failures import plainly

if TYPE_CHECKING:
    from edgewise.pipeline.study import Study

_RESUMABLE = "Interrupted. Run the same command again, without --overwrite, to go on from here."
app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"edgewise {version('edgewise')}")
        raise typer.Exit


@app.callback()
def main(_: Annotated[bool, typer.Option("--version", help="Show the version.", callback=_version)] = False) -> None:
    """Explain graph neural networks: which edges made the model answer as it did."""


@app.command()
@opt.grouped
@plainly()
def train(
    data: opt.Data,
    *,
    target: Annotated[list[str] | None, typer.Option(help="The column to predict. Repeat it, or use * in it.")] = None,
    output: opt.Folder,
    task: Annotated[str | None, typer.Option(help=f"If the column does not tell: {opt.TASKS}.")] = None,
    split: Annotated[str | None, typer.Option(help="scaffold (usual for molecules) or random.")] = None,
    epochs: Annotated[int | None, typer.Option(min=1, help="By default, fewer for more data.")] = None,
    neighbour_labels: Annotated[bool, typer.Option(help="In a network, use the neighbours' known labels.")] = True,
    seed: opt.Seed = 0,
    device: opt.Device = None,
    overwrite: opt.Overwrite = False,
    reading: opt.Reading,
) -> None:
    """Fit a baseline model to your data, and test it on a held-out part."""
    from edgewise.cli import show
    from edgewise.core.memory import checked_device
    from edgewise.io import read
    from edgewise.pipeline import outputs, training

    outputs.in_the_way(output, training.OUTPUTS, overwrite, reading.paths(data))
    options: dict[str, Any] = {"seed": seed, "device": checked_device(device or "cpu"), "overwrite": overwrite}
    loaded = read(data, target=target, task=task, **reading.given())
    show.loaded(loaded)
    outcome = training.train(loaded, output, split=split, epochs=epochs, neighbour_labels=neighbour_labels, **options)
    show.trained(outcome, loaded, output)


@app.command()
@opt.grouped
@plainly(_RESUMABLE)
def explain(
    model: opt.Model,
    data: opt.Data,
    *,
    output: opt.Folder,
    method: opt.Method = "edgewise",
    budget: opt.Budget = None,
    only: opt.Only = None,
    limit: opt.Limit = None,
    workers: opt.Workers = None,
    overwrite: opt.Overwrite = False,
    asking: opt.Asking,
    reading: opt.Reading,
) -> None:
    """Explain a model's predictions, and write a report and tables.

    All rows are explained, or 100 nodes of a network. An interrupted run goes on when the command is repeated.
    """
    from edgewise.cli import show
    from edgewise.pipeline import explaining

    explaining.OUTPUTS.check(output, overwrite, reading.paths(data, asking.background))
    study, items = _study(model, data, reading, asking, only, limit, (None, explaining.USUAL_NODES))
    options: dict[str, Any] = {"method": method, "budget": budget, "workers": workers, "overwrite": overwrite}
    show.explained(explaining.explain(study, items, output, **options), output)


@app.command()
@opt.grouped
@plainly()
def evaluate(
    model: opt.Model,
    data: opt.Data,
    *,
    method: Annotated[list[str] | None, typer.Option(help="A method to compare. May be repeated.")] = None,
    budget: opt.Budget = None,
    noise: Annotated[float, typer.Option(min=0, max=1, help="The share of edges to flip for the second test.")] = 0.1,
    only: opt.Only = None,
    limit: opt.Limit = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A CSV file for the table.")] = None,
    overwrite: opt.Overwrite = False,
    asking: opt.Asking,
    reading: opt.Reading,
) -> None:
    """Compare explanation methods on your model, and recommend one."""
    from edgewise.cli import show
    from edgewise.pipeline import comparing, outputs
    from edgewise.storage import write_csv

    if output:
        outputs.check_file(output, overwrite, reading.paths(data, asking.background))
    study, items = _study(model, data, reading, asking, only, limit, (comparing.USUAL_GRAPHS, comparing.USUAL_NODES))
    comparison = comparing.compare(study, items, method or (), budget, noise)
    show.compared(comparison, noise)
    if output:
        write_csv(comparison.table.reset_index(), output, overwrite)


@app.command()
@opt.grouped
@plainly(_RESUMABLE)
def corrupt(
    model: opt.Model,
    data: opt.Data,
    *,
    output: opt.Folder,
    kind: Annotated[str, typer.Option(help="flip, features, or the attacks grabnel and random-search.")] = "flip",
    ratio: Annotated[float, typer.Option(min=0, max=1, help="The share of edges, or of nodes, to change.")] = 0.1,
    mode: Annotated[str, typer.Option(help="flip, add, remove or rewire.")] = "flip",
    method: opt.Method = "edgewise",
    budget: opt.Budget = None,
    only: opt.Only = None,
    limit: opt.Limit = None,
    workers: opt.Workers = None,
    overwrite: opt.Overwrite = False,
    asking: opt.Asking,
    reading: opt.Reading,
) -> None:
    """Write corrupted copies of your data, and show how predictions and explanations moved."""
    from edgewise.cli import show
    from edgewise.pipeline import corrupting

    corrupting.OUTPUTS.check(output, overwrite, reading.paths(data, asking.background))
    study, items = _study(model, data, reading, asking, only, limit, (corrupting.USUAL_GRAPHS, corrupting.USUAL_NODES))
    options: dict[str, Any] = {"method": method, "budget": budget, "workers": workers, "overwrite": overwrite}
    changes = corrupting.corrupt_and_explain(study, items, output, kind=kind, ratio=ratio, mode=mode, **options)
    show.corrupted(changes, output)


app.command()(bench)


@app.command()
@plainly()
def demo(output: opt.Folder = Path("edgewise-demo"), seed: opt.Seed = 0, overwrite: opt.Overwrite = False) -> None:
    """Train a small model on real molecules, explain it with and without noise, and write a report."""
    from edgewise.cli.demo import run

    run(output, seed, overwrite)


def _study(
    model: str,
    data: str,
    reading: opt.Reading,
    asking: opt.Asking,
    only: list[str] | None,
    limit: int | None,
    usual: tuple[int | None, int],
) -> tuple["Study", list[int]]:
    """The model and data, and the items to work on. `usual` is how many graphs, and nodes, if the user did not say."""
    from edgewise.cli import show
    from edgewise.pipeline.study import Study

    study = Study(model, data, reading.given(), **vars(asking))
    show.loaded(study.data)
    items = study.choose(only or (), limit, usual[study.network])
    if len(items) < len(study) - len(study.unanswered) and not only:
        show.sampled(len(items), len(study))
    return study, items
