import gzip
import json

import openpyxl
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from rdkit import Chem

from edgewise.datasets import from_smiles
from edgewise.errors import InputError
from edgewise.io import files, molecules, read
from edgewise.io.numbers import numbers
from edgewise.io.table import Table

ROWS = [
    ["id", "smiles", "logS", "toxic"],
    ["007", "CCO", "-0.77", "no"],
    ["=CMD()", "c1ccccc1[N+](=O)[O-]", "1.234", "yes"],
    ["1E5", "[Na+].[Cl-]", "", "no"],
    ["NA", "CC(=O)N", "2.5", ""],
]
CSV = "".join(",".join(row) + "\n" for row in ROWS)


@pytest.fixture
def load(tmp_path):
    def load(content, name="mols.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read(tmp_path / name, **options)

    return load


def labels(loaded):
    return torch.cat([graph.y for graph in loaded.graphs])


def assert_is_the_table(loaded):
    assert [graph.name for graph in loaded.graphs] == loaded.rows["id"].tolist() == [row[0] for row in ROWS[1:]]
    assert [graph.smiles for graph in loaded.graphs] == [row[1] for row in ROWS[1:]]
    expected = torch.tensor([[-0.77], [1.234], [torch.nan], [2.5]])
    torch.testing.assert_close(labels(loaded), expected, equal_nan=True)
    assert (loaded.kind, loaded.encoding["task"], loaded.problems) == ("molecules", "regression", [])


GERMAN = CSV.replace(",", ";").replace("0.77", "0,77").replace("1.234", "1,234").replace("2.5", "2,5")
FORMS = {
    "plain": CSV,
    "semicolons": GERMAN,
    "tabs": CSV.replace(",", "\t"),
    "mark": "\ufeff" + CSV,
    "crlf": CSV.replace("\n", "\r\n"),
    "case": CSV.replace("id,smiles,logS", "ID,SMILES,LOGS"),
    "blank": "\n" + CSV.replace("\n", "\n,,,\n\n"),
    "title": "Solubility, batch 3\nSource,ChEMBL\n\n" + CSV,
    "padded title": "SMILES;;;\nExported 3 May, 2024;;;\n" + GERMAN,
    "spaces": CSV.replace(",", " , "),
    "quotes": "".join(",".join(f'"{cell}"' for cell in row) + "\n" for row in ROWS),
    "minus": CSV.replace("-0.77", "\u22120.77"),
    "accounts": CSV.replace("-0.77", "(0.77)").replace("2.5", "\uff12.\uff15"),
    "joined": CSV.replace("1E5", ",".join(ROWS[0]) + "\n1E5"),
}


@pytest.mark.parametrize("form", FORMS)
def test_one_table_saved_in_many_ways(form, load):
    assert_is_the_table(load(FORMS[form], target="logs"))


def test_other_containers(load, tmp_path):
    assert_is_the_table(load(gzip.compress(CSV.encode()), "mols.CSV.gz", target="logS"))
    frame = pd.DataFrame(ROWS[1:], columns=ROWS[0]).assign(logS=[-0.77, 1.234, None, 2.5])
    frame.to_parquet(tmp_path / "mols.parquet")
    assert_is_the_table(read(tmp_path / "mols.parquet", target="logS"))

    book = openpyxl.Workbook()
    for row in [["Solubility"], [], ROWS[0], *frame.astype(object).where(frame.notna(), None).to_numpy().tolist()]:
        book.active.append(row)
    book.active["A5"].data_type = "s"
    book.create_sheet("Empty")
    book.create_sheet("Read me").append(["Measured in May"])
    book.save(tmp_path / "mols.xlsx")
    assert_is_the_table(loaded := read(tmp_path / "mols.xlsx", target="logS"))
    assert loaded.rows["row"].tolist() == [4, 5, 6, 7]
    book.create_sheet("Notes").append(["text", 1])
    book.save(tmp_path / "mols.xlsx")
    with pytest.raises(InputError, match="'Sheet', 'Notes'"):
        read(tmp_path / "mols.xlsx")
    assert_is_the_table(read(tmp_path / "mols.xlsx", target="logS", sheet="sheet"))


def test_bad_rows_keep_their_place(load):
    text = "name,smiles,y\na,CCO,1\n\nb,C1CC,0\nc,,1\nd,CN(C)(C)C,0\ne,1,2-diol,CCN,1\nf,CC O,1\ng,CCé,1\nh,CCC,0\n"
    loaded = load(text, target="y")
    assert loaded.rows["row"].tolist() == [2, 4, 5, 6, 7, 8, 9, 10]
    assert loaded.rows["item"].tolist() == [0, -1, -1, -1, -1, -1, -1, 1]
    for error, cause in zip(loaded.rows["error"][1:], ["cannot parse", "empty", "valence", "5 cells", "space", "'é'"]):
        assert cause in error
    assert labels(loaded).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("cells", "classes", "expected"),
    [
        (["1", "0", "1.0", ""], ["0", "1"], [1, 0, 1, -1]),
        (["Active", "inactive", "ACTIVE", "n/a"], ["inactive", "Active"], [1, 0, 1, -1]),
        (["TRUE", "0", "1", "0"], ["0", "TRUE"], [1, 0, 1, 0]),
        (["10", "-1", "2", "2"], ["-1", "2", "10"], [2, 0, 1, 1]),
        (["none", "mild", "None", "severe"], ["mild", "none", "severe"], [1, 0, 1, 2]),
    ],
)
def test_classes(cells, classes, expected, load):
    loaded = load("smiles,y\n" + "".join(f"CC,{cell}\n" for cell in cells), target="y")
    assert (loaded.encoding["classes"], labels(loaded).tolist(), loaded.problems) == (classes, expected, [])


def test_several_targets(load):
    text = "smiles,NR-a,NR-b,mass\nCC,1,,30.1\nCO,no,1,32\nCN,0,0,>31\nCF,0,0,34\n"
    loaded = load(text, target="nr-*")
    assert (loaded.encoding["task"], loaded.encoding["targets"]) == ("multilabel", ["NR-a", "NR-b"])
    assert labels(loaded).nan_to_num(9).tolist() == [[1, 9], [0, 1], [0, 0], [0, 0]]
    with pytest.raises(InputError, match="of one kind"):
        load(text, target=["NR-a", "mass"])
    (problem,) = load(text, target="mass").problems
    assert "row 4: '>31'" in problem


def test_like_keeps_the_classes(load):
    encoding = json.loads(json.dumps(load("smiles,y\nCC,a\nCO,b\nCN,c\n", target="y").encoding))
    later = load("Y,smiles\nC,CC\nd,CO\n", like=encoding)
    assert (labels(later).tolist(), later.encoding) == ([2, -1], encoding)
    assert "row 3: 'd'" in later.problems[0]
    assert load("smiles\nCC\n", like=encoding).graphs[0].y is None
    with pytest.raises(InputError, match="holds a network, but"):
        load("from,to\n1,2\n", like=encoding)


def test_columns_by_content(load):
    loaded = load("Compound,code,formula\naspirin,CI,CC(=O)Oc1ccccc1C(=O)O\nethanol,CI,CCO\nurea,CI,NC(N)=O\n")
    assert [(graph.name, graph.smiles) for graph in loaded.graphs][1] == ("ethanol", "CCO")
    bare = load("CCO,ethanol,1\nCCN,ethylamine,0\n", target="column 3")
    assert (bare.rows["id"].tolist(), labels(bare).tolist()) == (["ethanol", "ethylamine"], [1, 0])
    assert load("CCO\nCCN\n").rows["id"].tolist() == ["CCO", "CCN"]


def test_no_row_is_lost_to_the_header(load):
    assert load("CCO,\nCCN,1\nCCC,0\n").rows["row"].tolist() == [1, 2, 3]
    like = load("smiles,toxic\nCC,toxic\nCO,safe\n", target="toxic").encoding
    assert load("formula,verdict\nCC,safe\nCO,toxic\nCN,safe\n", like=like).rows["row"].tolist() == [2, 3, 4]


def test_smi(load):
    loaded = load("# vendor list\nCCO ethyl alcohol\n\nC1C\tbroken\nCCN\n", "a.smi")
    assert loaded.rows[["row", "id", "item"]].to_numpy().tolist() == [
        [2, "ethyl alcohol", 0],
        [4, "broken", -1],
        [5, "CCN", 1],
    ]
    assert labels(load("SMILES Name y\nCCO a 1\nCCN b 0\n", "a.smi", target="y")).tolist() == [1, 0]


def test_sdf(load):
    def record(title, molecule, y):
        return f"{title}{Chem.MolToMolBlock(molecule)}>  <y>\n{y}\n\n$$$$\n"

    phenol = Chem.MolFromSmiles("c1ccccc1O")
    text = (
        record("first", Chem.AddHs(phenol), 1)
        + "cut\n\n\n  9  9  0  0  0  0  0  0  0  0999 V2000\n$$$$\n"
        + record("valence", Chem.MolFromSmiles("CN(C)(C)C", sanitize=False), 1)
        + record("", phenol, 0)
    )
    loaded = load(text.replace("\n", "\r\n"), "a.sdf", target="y")
    assert loaded.rows["id"].tolist() == ["first", "cut", "valence", "Oc1ccccc1"]
    assert (loaded.rows["item"].tolist(), labels(loaded).tolist()) == ([0, -1, -1, 1], [1, 0])
    assert "damaged" in loaded.rows["error"][1]
    assert "valence" in loaded.rows["error"][2]
    assert torch.equal(loaded.graphs[0].x, from_smiles(loaded.graphs[0].smiles).x)


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("", {}, "is empty"),
        ("smiles,y\n", {}, "no rows"),
        ("smiles,name\nCC,café\n".encode("cp1252"), {}, r"not UTF-8 text \(line 2\)"),
        ('smiles,name\nCC,"open\nCO,b\n', {}, "row 2: .* quotation marks"),
        (CSV, {"target": "toxik"}, "Did you mean 'toxic'"),
        (CSV, {"smile": "x"}, "Did you mean 'smiles'"),
        (CSV, {"task": "binary", "target": "logS"}, "binary task has two"),
        (CSV, {"task": "regression", "target": "toxic"}, "no regression labels"),
        (CSV, {"like": {}}, "encoding of an earlier"),
        (CSV, {"smiles": "logS"}, "No row has a valid molecule"),
        ("smiles,y,y\nCC,1,0\n", {"target": "y"}, "several columns"),
        ("reactant,product\nCCO,CC=O\nCCCO,CCC=O\n", {}, "Choose one with the option smiles"),
        ("smiles;y\nCC;1,234\nCO;2,500\n", {"target": "y"}, "row 2: '1,234' .* Set decimal"),
        ("smiles;y\nCC;1.5\nCO;2,5\n", {"target": "y"}, "row 3: '2,5' .* Set decimal"),
        ("city,people\nParis,2\nRome,3\n", {}, "neither SMILES nor"),
        ("smiles,y\n" + "".join(f"CC,{n}%\n" for n in range(9)), {"target": "y"}, "few repeat"),
        (b"PK\x03\x04", {"name": "a.xlsx"}, "not a readable Excel"),
        (b"PAR1", {"name": "a.parquet"}, "not a readable Parquet"),
        (gzip.compress(CSV.encode())[:30], {"name": "a.csv.gz"}, "Cannot read"),
        (CSV, {"name": "a.pkl"}, "Cannot tell the format"),
    ],
)
def test_refusals_name_the_cause(content, options, cause, load):
    with pytest.raises(InputError, match=cause):
        load(content, **options)


@given(st.lists(st.from_regex(r"-?[0-9]{1,12}(\.[0-9]{1,9})?(e-?[0-9])?", fullmatch=True), min_size=1))
def test_numbers_are_read_as_python_reads_them(cells):
    for mark in ".,":
        table = Table.of_records("t", [{"v": cell.replace(".", mark)} for cell in [*cells, "0.5", "nAn"]], "row")
        assert numbers(table, "v", None).fillna(7).tolist() == [*map(float, cells), 0.5, 7]


def test_molecules_take_no_node_table(tmp_path):
    (path := tmp_path / "mols.csv").write_text("name,smiles,y\nethanol,CCO,1\n")
    with pytest.raises(InputError, match="option nodes is for networks"):
        read(path, nodes="nodes.csv")


def test_decimal_settles_it(load):
    text = "smiles;y\nCC;1,250\nCO;2,500\n"
    assert labels(load(text, target="y", decimal=",")).flatten().tolist() == [1.25, 2.5]
    assert labels(load(text, target="y", decimal=".", task="regression")).flatten().tolist() == [1250, 2500]


@pytest.mark.parametrize(
    ("module", "limit", "value"), [(files, "MAX_BYTES", 500), (files, "MAX_CELLS", 50), (molecules, "MAX_MOLECULES", 9)]
)
def test_limits(module, limit, value, load, monkeypatch):
    monkeypatch.setattr(module, limit, value)
    with pytest.raises(InputError, match=f"over the limit of {value}"):
        load(gzip.compress(b"smiles\n" + b"CC\n" * 1000), "a.csv.gz")


@pytest.mark.parametrize(
    ("file", "target", "task", "count", "bad", "first"),
    [
        ("moleculenet/BBBP.csv", "p_np", "multiclass", 2050, 11, "Propanolol"),
        ("moleculenet/bace.csv", "class", "multiclass", 1513, 0, "BACE_1"),
        ("moleculenet/delaney-processed.csv", "measured*", "regression", 1128, 0, "Amigdalin"),
        ("moleculenet/tox21.csv", "NR-*,SR-*", "multilabel", 7831, 8, "TOX3021"),
        ("sdf/logBB.sdf", "logBB", "regression", 298, 0, "MolID_203"),
    ],
)
def test_real_files(file, target, task, count, bad, first, data_folder):
    loaded = read(data_folder / file, target=target)
    assert (loaded.encoding["task"], len(loaded.rows), len(loaded.graphs)) == (task, count, count - bad)
    assert (loaded.graphs[0].name, loaded.problems) == (first, [])
