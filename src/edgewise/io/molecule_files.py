"""SMILES lists and SD files as tables with a column of SMILES."""

import re
from dataclasses import replace
from pathlib import Path

import pandas as pd
from rdkit import Chem, rdBase

from edgewise.errors import InputError
from edgewise.io import files, names
from edgewise.io.molecules import MAX_MOLECULES
from edgewise.io.table import Table

STRUCTURE = "SMILES of the record"


def read_smi(path: Path) -> Table:
    """A SMILES and a name on each line. A first line that starts with "SMILES" names further columns."""
    lines = {number: line.strip() for number, line in enumerate(files.read_text(path).splitlines(), 1)}
    lines = {number: line for number, line in lines.items() if line and not line.startswith("#")}
    first = next(iter(lines.values()), "")
    columns, separator = ["smiles", "name"], None
    if "smiles" in first.casefold().split():
        separator = "\t" if "\t" in first else None
        columns = first.split(separator)
        del lines[min(lines)]
    if not lines:
        raise InputError(f"{path} has no molecules.")
    rows = [[cell.strip() for cell in line.split(separator, len(columns) - 1)] for line in lines.values()]
    even = [cells + [""] * (len(columns) - len(cells)) for cells in rows]
    return Table(path.name, pd.DataFrame(even, list(lines), columns, dtype=object))


def read_sdf(path: Path) -> Table:
    """Records are cut apart here, since RDKit's supplier may lose the record that follows a damaged one."""
    content = files.read_text(path).replace("\r\n", "\n").replace("\r", "\n")
    blocks = [block for block in re.split(r"(?m)^\$\$\$\$.*\n?", content) if block.strip()]
    files.check_size(path, len(blocks), MAX_MOLECULES, "molecules")
    if not blocks:
        raise InputError(f"{path} has no molecules.")
    with rdBase.BlockLogs():
        records = [_record(block) for block in blocks]
    table = Table.of_records(path.name, records, "record")
    if not any(table["title"]) or any(map(names.is_id, table.columns)):
        table = replace(table, cells=table.cells.rename(columns={"title": "record title"}))
    damaged = table.cells.index[table[STRUCTURE] == ""]
    return replace(table, errors=dict.fromkeys(damaged, "The record's atom and bond block is damaged or empty."))


def _record(block: str) -> dict[str, str]:
    record = {"title": block.partition("\n")[0], STRUCTURE: ""}
    supplier = Chem.SDMolSupplier()
    supplier.SetData(block.rstrip("\n") + "\n\n$$$$\n", sanitize=False, removeHs=False)
    unchecked = next(supplier, None)
    if unchecked is not None:
        record |= {key: unchecked.GetProp(key) for key in unchecked.GetPropNames()}
        # A molecule that breaks a chemical rule still gets a SMILES, from which the row's error is worked out.
        record[STRUCTURE] = Chem.MolToSmiles(Chem.MolFromMolBlock(block) or unchecked)
    return record
