"""GraphML, GEXF, GML and node-link JSON as a table of nodes and a table of edges.

NetworkX's readers are not used: they invent the node of an edge that names an unknown one, or refuse the whole
file for it, and they merge repeated nodes. Here such a record is reported, and the rest are read.
"""

import html
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from edgewise.errors import InputError
from edgewise.io import files
from edgewise.io.table import Table, text

Record = dict[str, Any]
Parsed = tuple[list[Record], list[Record], bool]
_GML_TOKEN = re.compile(r'"[^"]*"|#.*|[\[\]]|[^\s\[\]]+')


@dataclass(frozen=True)
class GraphFile:
    """`nodes` has the column "id", and `edges` has "source" and "target"."""

    nodes: Table
    edges: Table
    directed: bool


def read_graph_file(path: Path) -> GraphFile:
    nodes, edges, directed = PARSERS[files.suffix(path)](path)
    if not nodes:
        raise InputError(f"{path} has no nodes.")
    return GraphFile(
        Table.of_records(path.name, [{"id": ""} | node for node in nodes], "node"),
        Table.of_records(path.name, [{"source": "", "target": ""} | edge for edge in edges], "edge"),
        directed,
    )


def read_json(path: Path) -> Any:
    try:
        return json.loads(files.read_text(path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from error


def _only(graphs: list[Any], path: Path) -> Any:
    if len(graphs) != 1:
        raise InputError(f"{path} holds {len(graphs)} graphs. It must hold exactly one.")
    return graphs[0]


def _xml(path: Path) -> tuple[Element, Element]:
    try:
        root = ElementTree.fromstring(files.read_bytes(path))
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"{path} is not valid XML: {error}.") from error
    return root, _only(root.findall("{*}graph"), path)


def _own(element: Element, *keys: str) -> Record:
    return {key: element.get(key) for key in keys if key in element.attrib}


def _graphml(path: Path) -> Parsed:
    root, graph = _xml(path)
    if graph.find(".//{*}hyperedge") is not None:
        raise InputError(f"{path} has hyperedges, which are not supported.")
    keys = root.findall("{*}key")
    titles = {key.get("id"): key.get("attr.name") or key.get("id", "") for key in keys}

    def records(tag: str, *own: str) -> list[Record]:
        defaults = {
            titles[key.get("id")]: key.findtext("{*}default")
            for key in keys
            if key.get("for", "all") in (tag, "all") and key.find("{*}default") is not None
        }
        found = []
        for element in graph.iterfind(f".//{{*}}{tag}"):
            record = dict(defaults)
            for data in element.iterfind("{*}data"):
                if len(data) == 0:
                    record[titles.get(data.get("key"), data.get("key", ""))] = data.text
                elif label := data.findtext(".//{*}NodeLabel"):  # yEd keeps the label in its drawing instructions
                    record.setdefault("label", label)
            if tag == "node" and "id" in record:  # igraph numbers the nodes anew, and keeps the user's id as data
                record.setdefault("name", record["id"])
            found.append(record | _own(element, *own))
        return found

    edges, default = records("edge", "source", "target", "directed"), graph.get("edgedefault") == "directed"
    for edge in edges:
        edge["type"] = "directed" if edge.pop("directed", str(default).lower()) in ("true", "1") else "undirected"
    return records("node", "id"), edges, default


def _gexf(path: Path) -> Parsed:
    _, graph = _xml(path)

    def records(tag: str, *own: str) -> list[Record]:
        declared = graph.findall(f"{{*}}attributes[@class='{tag}']/{{*}}attribute")
        titles = {one.get("id"): one.get("title") or one.get("id", "") for one in declared}
        defaults = {titles[one.get("id")]: one.findtext("{*}default") for one in declared}
        found = []
        for element in graph.iterfind(f".//{{*}}{tag}"):
            values = [(one.get("for", one.get("id", "")), one) for one in element.iterfind("{*}attvalues/{*}attvalue")]
            given = {titles.get(key, key): one.get("value") for key, one in values}
            if len(given) < len(values):
                raise InputError(f"{path}: {tag} {element.get('id')!r} changes over time. Export one moment of it.")
            found.append(defaults | given | _own(element, *own))
        return found

    kind = graph.get("defaultedgetype", "undirected")
    edges = [{"weight": 1, "type": kind} | edge for edge in records("edge", "source", "target", "weight", "type")]
    return records("node", "id", "label"), edges, kind == "directed"


def _gml(path: Path) -> Parsed:
    tokens = (token for token in _GML_TOKEN.findall(files.read_text(path)) if token[0] != "#")
    stack: list[list[tuple[str, Any]]] = [[]]
    for key in tokens:
        if key == "]" and len(stack) > 1:
            stack.pop()
            continue
        value = next(tokens, "]")
        if value == "]" or not key.isidentifier():
            raise InputError(f"{path} is not valid GML: {key[:40]!r} is not a key with a value.")
        inner: list[tuple[str, Any]] = []
        stack[-1].append((key, inner if value == "[" else html.unescape(value.strip('"'))))
        if value == "[":
            stack.append(inner)
    if len(stack) > 1:
        raise InputError(f"{path} is not valid GML: it ends before its last ']'.")

    def blocks(pairs: list[tuple[str, Any]], name: str) -> list[Any]:
        return [value for key, value in pairs if key == name and isinstance(value, list)]

    graph = _only(blocks(stack[0], "graph"), path)
    nodes, edges = ([dict(block) for block in blocks(graph, name)] for name in ("node", "edge"))
    return nodes, edges, ("directed", "1") in graph


def _node_link(path: Path) -> Parsed:
    content = read_json(path)
    content = content if isinstance(content, dict) else {}
    nodes, edges = content.get("nodes"), content.get("links", content.get("edges"))
    if not (isinstance(nodes, list) and isinstance(edges, list)):
        raise InputError(
            f"{path} has no lists 'nodes' and 'links' (or 'edges'). If it gives each node's features, read the "
            "edge list, and give this file as the option features."
        )
    nodes = [node if isinstance(node, dict) else {"id": node} for node in nodes]
    edges = [edge if isinstance(edge, dict) else {} for edge in edges]
    edges = [{"source": edge.get("from"), "target": edge.get("to")} | edge for edge in edges]
    key = next((key for key in ("id", "key", "name") if any(key in node for node in nodes)), None)
    ends = [text(edge[end]) for edge in edges for end in ("source", "target")]
    numbered = 2 * sum(map(str.isdigit, ends)) > len(ends)
    ids = {text(node.get(key)) for node in nodes}
    # D3's links give positions in the list of nodes, unless they give the nodes' ids.
    by_position = key is None or (numbered and ids.isdisjoint(ends))
    for position, node in enumerate(nodes):
        if by_position and "id" in node:
            node.setdefault("name", node["id"])
        node["id"] = position if by_position else node.get(key)
    return nodes, edges, content.get("directed") is True


PARSERS = {".graphml": _graphml, ".gexf": _gexf, ".gml": _gml, ".json": _node_link}
