"""The options that several commands share."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from edgewise.errors import InputError
from edgewise.workers import checked_workers


def _option(text: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=text, show_default=False, **settings)


def _file(text: str, *names: str, **settings: Any) -> Any:
    return _option(text, *names, rich_help_panel="Reading the file (found by name or content unless given)", **settings)


def _own(text: str, *names: str, **settings: Any) -> Any:
    return _option(text, *names, rich_help_panel="For a model of your own", **settings)


def _budget(text: str) -> float:
    """As in `ew.explain`, 1 is one edge and 1.0 is all of them."""
    try:
        value = int(text) if text.isdigit() else float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        value = -1
    if not (value >= 0 and (isinstance(value, int) or value <= 1)):
        raise typer.BadParameter("give a share of the edges, such as 0.3 or 30%, or a count, such as 5.")
    return value


def _workers(text: str) -> int | str:
    try:
        return checked_workers(int(text) if text.isdecimal() else text)
    except InputError as error:
        raise typer.BadParameter(str(error)) from None


Model = Annotated[str, typer.Argument(help="A folder from train, or package.module:function.", show_default=False)]
Data = Annotated[str, typer.Argument(help="A file, a TU or OGB folder, or a data set's name.", show_default=False)]
Folder = Annotated[Path, _option("The folder for the results.", "--output", "-o")]
Overwrite = Annotated[bool, _option("Replace earlier results there.", "--overwrite")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="The same seed gives the same result.")]
Method = Annotated[str, typer.Option(help="Such as vinfor, gnnexplainer, ig, or package.module:name.")]
Budget = Annotated[
    float | None, _option("The subgraph's size: a share of the edges, or a count.", parser=_budget, metavar="SIZE")
]
Only = Annotated[list[str] | None, _option("Only the row or node with this id or name. May be repeated.", metavar="ID")]
Limit = Annotated[int | None, _option("At most this many rows or nodes, drawn at random.", min=1)]
Workers = Annotated[
    Any, _option("A number of local processes, or a Dask scheduler's address.", parser=_workers, metavar="N|ADDRESS")
]
Device = Annotated[str | None, _option("Where the model runs, such as cpu, cuda or cuda:1.")]
TASKS = "multiclass, binary, multilabel or regression"


@dataclass
class Reading:
    smiles: Annotated[str | None, _file("The column of SMILES.")] = None
    id: Annotated[str | None, _file("The column that identifies each row or node.")] = None
    nodes: Annotated[Path | None, _file("The node table that goes with an edge list.")] = None
    name: Annotated[str | None, _file("The column of the nodes' names, for pictures.")] = None
    source: Annotated[str | None, _file("The column where each edge starts.")] = None
    destination: Annotated[str | None, _file("The column where each edge ends.")] = None
    weight: Annotated[str | None, _file("The column of edge weights.")] = None
    features: Annotated[list[str] | None, _file("A node column, or JSON file of features. May be repeated.")] = None
    directed: Annotated[bool | None, _file("Whether edges have a direction.", "--directed/--undirected")] = None
    sheet: Annotated[str | None, _file("The sheet of a workbook.")] = None
    nodes_sheet: Annotated[str | None, _file("The sheet that holds the node table.")] = None
    decimal: Annotated[str | None, _file("The decimal mark: '.' or ','.")] = None

    def given(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if value is not None}

    def paths(self, *others: str | None) -> list[Path]:
        """All that may be files to read."""
        return [Path(given) for given in (*others, self.nodes, *(self.features or ())) if given]


@dataclass
class Asking:
    target: Annotated[str | None, _option("The class, label or value to explain, if not the prediction.")] = None
    tolerance: Annotated[float | None, _option("For regression: how far a value may move and be the same.")] = None
    seed: Seed = 0
    device: Device = None
    task: Annotated[str | None, _own(f"What its outputs mean: {TASKS}.")] = None
    names: Annotated[list[str] | None, _own("The name of a class or output. Repeat it for each.", "--label")] = None
    featuriser: Annotated[str | None, _own("package.module:function, from a SMILES to a PyG Data.")] = None
    background: Annotated[str | None, _option("Clean data, given like DATA, that shows which edges are usual.")] = None


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each dataclass parameter as options, and hand the command the dataclass."""
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {name: one.annotation for name, one in own.items() if is_dataclass(one.annotation)}
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @wraps(command)
    def run(**given: Any) -> None:
        made = {name: group(**{key: given.pop(key) for key in members[name]}) for name, group in groups.items()}
        command(**given, **made)

    flat = [each for name, one in own.items() for each in (members[name].values() if name in groups else [one])]
    signature = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in flat])
    vars(run)["__signature__"], run.__annotations__ = signature, {each.name: each.annotation for each in flat}
    return run
