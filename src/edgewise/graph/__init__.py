"""Graphs as index arithmetic: packing, edge pairing, deletion, union and cropping. No model here."""

from edgewise.graph.crop import Crops
from edgewise.graph.graphs import Graphs
from edgewise.graph.listing import GraphList
from edgewise.graph.noise import Noise
from edgewise.graph.schema import AnyData, EdgeType, Schema
from edgewise.graph.table import Table
from edgewise.graph.unpack import unpack

__all__ = ["AnyData", "Crops", "EdgeType", "GraphList", "Graphs", "Noise", "Schema", "Table", "unpack"]
