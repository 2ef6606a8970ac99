"""Explanations and their graphs in one safetensors file."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any, NoReturn

import torch
from safetensors import SafetensorError, safe_open
from torch_geometric.data import Data, HeteroData

from edgewise.core import Explanation, Question
from edgewise.core.question import Level
from edgewise.errors import InputError
from edgewise.graph import AnyData
from edgewise.saving import write_tensors
from edgewise.storage.codec import Encoder, Section, decode

FORMAT = 1
SUFFIX = ".safetensors"
_KEY = "edgewise.explanations"
_PLAIN = [field.name for field in fields(Explanation) if field.name not in ("level", "question", "graphs")]
Forward = Callable[[Any, Any], Any]


def save(found: Explanation | Iterable[Explanation], path: str | PathLike[str], overwrite: bool = False) -> None:
    """Write explanations, with the graphs that they are about, to one file. A shared graph is stored once."""
    listed = [*found] if isinstance(found, Iterable) else [found]
    if wrong := [type(one).__name__ for one in listed if not isinstance(one, Explanation)]:
        raise InputError(f"save takes the list that explain returned, then a path, but was given a {wrong[0]}.")
    sections = _sections(listed)
    header = {"format": FORMAT, "sha256": {name: _digest(section) for name, section in sections.items()}}
    tensors = {f"{name}/{key}": value for name, section in sections.items() for key, value in section.items()}
    write_tensors(tensors, path, {_KEY: json.dumps(header)}, overwrite)


def load(path: str | PathLike[str], *, forward: Forward | None = None) -> list[Explanation]:
    """The explanations in a file that `save` wrote, or in all of a folder's .safetensors files, in name order.

    No code is stored or run. So if `explain` was given `forward`, `evaluate` needs it to be given here again.
    """
    place = Path(path)
    if not place.exists():
        raise InputError(f"{place} does not exist.")
    files = sorted(place.glob(f"*{SUFFIX}")) if place.is_dir() else [place]
    if not files:
        raise InputError(f"The folder {place} holds no {SUFFIX} files of explanations.")
    known: dict[str, list[AnyData]] = {}  # the files of one run on a network each hold that network
    return [one for file in files for one in _read(file, known, forward)]


def _sections(found: list[Explanation]) -> dict[str, Section]:
    graphs: dict[int, tuple[int, AnyData]] = {}  # by id; holding each graph keeps its id from being reused
    calls: dict[int, int] = {}
    records = []
    for one in found:
        graph = one.graph
        record = {name: getattr(one, name) for name in _PLAIN}
        record["level"] = vars(one.level)
        record["question"] = vars(one.question) | {"forward": one.question.forward is not None}
        record["call"] = calls.setdefault(id(one.graphs), len(calls))
        record["graph"] = graphs.setdefault(id(graph), (len(graphs), graph))[0]
        records.append(record)
    of_graphs, of_records = Encoder(), Encoder()
    return {
        "graphs": of_graphs.section([_encode_graph(graph, of_graphs) for _, graph in graphs.values()]),
        "explanations": of_records.section(of_records(records)),
    }


def _encode_graph(graph: AnyData, encode: Encoder) -> list[Any]:
    """Whether the graph is heterogeneous, and each attribute's node or edge type, name and value."""
    typed = [*graph.node_items(), *graph.edge_items()] if isinstance(graph, HeteroData) else []
    attributes = []
    for kind, store in [(None, graph.stores[0]), *typed]:
        for name, value in store.items():
            try:
                attributes.append([encode(kind), name, encode(value)])
            except TypeError as error:
                raise InputError(
                    f"The graph's attribute {name!r} holds {error}, which cannot be saved. Delete it, or turn it "
                    "into tensors, numbers or text."
                ) from None
    return [isinstance(graph, HeteroData), attributes]


def _decode_graph(heterogeneous: bool, attributes: list[Any]) -> AnyData:
    graph = HeteroData() if heterogeneous else Data()
    for kind, name, value in attributes:
        (graph.stores[0] if kind is None else graph[kind])[name] = value
    return graph


def _digest(section: Section) -> str:
    """Safetensors notices a file that is cut short, but not one whose bytes have changed."""
    digest = hashlib.sha256()
    for name in sorted(section):
        digest.update(f"{name} {section[name].dtype}".encode())
        if section[name].numel():
            digest.update(section[name].view(torch.uint8).numpy().data)
    return digest.hexdigest()


def _read(path: Path, known: dict[str, list[AnyData]], forward: Forward | None) -> list[Explanation]:
    try:
        with safe_open(path, "pt") as file:
            if _KEY not in (metadata := file.metadata() or {}):
                raise InputError(f"{path} holds no explanations. It may be a model's weights or a fitted method.")
            header = json.loads(metadata[_KEY])
            if header["format"] > FORMAT:
                raise InputError(f"{path} has format {header['format']}, from a newer edgewise. Upgrade to open it.")
            names = file.keys()

            def checked(part: str) -> Any:
                section = {key.split("/")[1]: file.get_tensor(key) for key in names if key.startswith(f"{part}/")}
                if _digest(section) != header["sha256"][part]:
                    raise InputError(f"{path} is damaged: its {part} differ from those that were saved.")
                return decode(section)

            if (key := header["sha256"]["graphs"]) not in known:
                known[key] = [_decode_graph(*graph) for graph in checked("graphs")]
            return [*_explanations(checked("explanations"), known[key], forward)]
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error}.") from error
    except (SafetensorError, ValueError, LookupError, TypeError, AttributeError, RuntimeError) as error:
        raise InputError(f"{path} is damaged, or is not a file of explanations ({error}).") from error


def _explanations(records: list[Any], graphs: list[AnyData], forward: Forward | None) -> Iterator[Explanation]:
    calls: dict[int, _SavedGraphs] = {}
    for record in records:
        question = record["question"]
        question["forward"] = forward or (_not_stored if question["forward"] else None)
        one = Explanation(
            **{name: record[name] for name in _PLAIN},
            level=Level(**record["level"]),
            question=Question(**question),
            graphs=(saved := calls.setdefault(record["call"], _SavedGraphs())),
        )
        saved.by_place[record["index"] if one.level.name == "graph" else 0] = graphs[record["graph"]]
        yield one


def _not_stored(model: Any, data: Any) -> NoReturn:
    raise InputError("These explanations were made with forward=, which a file cannot hold. Pass it to load too.")


class _SavedGraphs(Sequence[AnyData]):
    """The graphs of one call of `explain`, at their old positions, though only some may have been saved."""

    def __init__(self) -> None:
        self.by_place: dict[int, AnyData] = {}

    def __len__(self) -> int:
        return max(self.by_place) + 1

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, int) and index in self.by_place:
            return self.by_place[index]
        place = range(len(self))[index]
        if isinstance(place, range):
            return [self[each] for each in place]
        if place not in self.by_place:
            raise InputError(f"Graph {place} is not in this file. Use [one.graph for one in found].")
        return self.by_place[place]
