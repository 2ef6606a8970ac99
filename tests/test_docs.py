"""The docs' code runs, the reference names the whole API, and links lead somewhere."""

import inspect
import re
from dataclasses import fields
from functools import partial
from pathlib import Path

import pytest
import torch
from rdkit import Chem
from support import planted, quick

import edgewise as ew
from edgewise import datasets, models

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
WITH_COMMANDS = {"molecules.md", "bench.md"}
"""Their code follows commands, and runs with the tests of those."""
NEEDS_MACHINES = re.compile(r"dask|tcp://|cuda|workers=")
"""Code for a cluster, a GPU or more processes is only compiled."""


def programs(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


class Linker(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.nodes = models.GCN(10, 4, level="node")

    def forward(self, x, edge_index, edge_label_index):
        return self.nodes(x, edge_index)[edge_label_index].prod(0).sum(1)


@pytest.fixture
def taken_as_given(tmp_path, monkeypatch):
    """The names and files that the docs assume. Training, fitting and data sets are cut short."""
    model, train, graphs = planted()
    monkeypatch.chdir(tmp_path)
    Path("mols.csv").write_text("smiles,toxic\nCCO,0\nCC=O,1\n")
    Path("new.sdf").write_text(Chem.MolToMolBlock(Chem.MolFromSmiles("CCN")))
    Path("edges.csv").write_text("from,to\na,b\n")
    Path("nodes.csv").write_text("id,fraud\na,0\nb,1\n")
    for method in [*map(quick, ew.METHODS)]:
        defaults = type(method).__init__.__kwdefaults__ or {}
        for name in (name for name, value in defaults.items() if type(value) is int):
            monkeypatch.setitem(defaults, name, getattr(method, name))
    nci, fit = partial(datasets.nci, count=40), models.train
    monkeypatch.setattr(datasets, "nci", lambda **_: nci())
    monkeypatch.setattr(models, "train", lambda *data, epochs=3, **options: fit(*data, epochs=epochs // 3, **options))
    linker, molecules = Linker(), {"model": model, "train": train[:8], "graphs": graphs[:2]}
    return molecules | {"ew": ew, "graph": datasets.tree_cycles(), "node_model": linker.nodes, "link_model": linker}


@pytest.mark.parametrize(
    "page", [page for page in PAGES if programs(page) and page.name not in WITH_COMMANDS], ids=lambda page: page.name
)
def test_the_code_runs(page, taken_as_given, request, monkeypatch, capsys):
    names = {"__name__": __name__} | taken_as_given
    for program in programs(page):
        if "datasets.tu(" in program:
            monkeypatch.setenv("EDGEWISE_DATA", str(request.getfixturevalue("data_folder")))
        code = compile(program, page.name, "exec")
        if not NEEDS_MACHINES.search(program):
            exec(code, names)
    assert "WRONG" not in capsys.readouterr().out


def test_the_reference_names_the_whole_api():
    arguments = [*inspect.signature(ew.explain).parameters][2:]
    expected = {
        "api.md": [*ew.__all__, *ew.METHODS, *arguments, *(field.name for field in fields(ew.Explanation))],
        "report.md": {*inspect.signature(ew.report).parameters} - {"path"},
    }
    for page, names in expected.items():
        text = (ROOT / "docs" / page).read_text()
        assert [name for name in names if not re.search(rf"`(ew\.)?{name}`", text)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    for link, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        place = page.parent / link if link else page
        assert place.exists() and (not anchor or anchor in anchors(place)), (link, anchor)
