"""What the commands print. The user's own words are never read as markup."""

import shlex
from pathlib import Path

import pandas as pd
from rich.console import Console
from rich.table import Column, Table

from edgewise.core.wording import VERDICTS, counted
from edgewise.io import Loaded
from edgewise.io.table import listed
from edgewise.pipeline import comparing, corrupting, explaining, training

_LISTED = 12
LEGEND = (
    "P_S   how often the chosen edges alone give the same prediction\n"
    "P_N   how often the prediction changes without them\n"
    "F_NS  the harmonic mean of the two"
)


def say(text: str = "") -> None:
    Console(markup=False, highlight=False, emoji=False).print(text, soft_wrap=True)


def metrics(figures: pd.DataFrame, title: str | None = None) -> None:
    table = Table(Column("method", no_wrap=True), *figures.columns, title=title)
    for method, row in figures.iterrows():
        table.add_row(str(method), *("" if pd.isna(value) else f"{value:z.2f}" for value in row))
    Console(markup=False, highlight=False).print(table)


def _some(heading: str, lines: list[str]) -> None:
    if lines:
        rest = [f"and {len(lines) - _LISTED:,} more"] * (len(lines) > _LISTED)
        say("\n  ".join([heading, *lines[:_LISTED], *rest]))


def loaded(data: Loaded) -> None:
    bad = data.rows[data.rows["item"] < 0]
    noun = {"molecules": "molecule", "graphs": "graph", "network": "node"}[data.kind]
    say("\n  ".join([f"Read {counted(len(data.rows) - len(bad), noun)}.", *data.notes]))
    _some(f"Skipped {counted(len(bad), 'bad row')}:", [f"row {row}: {error}" for row, error in zip(bad.row, bad.error)])
    _some(f"Found {counted(len(data.problems), 'problem')}:", data.problems)


def sampled(count: int, total: int) -> None:
    say(f"Taking {count:,} of the {total:,} at random. Choose with --limit N or --only ID.")


def trained(outcome: training.Outcome, data: Loaded, folder: Path) -> None:
    sizes, classes = outcome.sizes, data.encoding["classes"]
    say(f"Learned {listed(data.encoding['targets'])}: {outcome.task}" + (f", {listed(classes)}." if classes else "."))
    say(
        f"Split {'by scaffold' if outcome.split == 'scaffold' else 'at random'}: {sizes['train']:,} to train on, "
        f"{sizes['valid']:,} to pick the best of {counted(outcome.epochs, 'epoch')}, and {sizes['test']:,} to test."
        + (f" Without a label: {outcome.unlabelled:,}." if outcome.unlabelled else "")
    )
    say("\n".join(outcome.test))
    if not outcome.names_suspects:
        say("There are no edges, or too many, to learn which ones are usual. Explanations will name no suspects.")
    say(f"Saved the model in {folder}. Next: edgewise explain {shlex.quote(str(folder))} DATA -o FOLDER")


def explained(outcome: explaining.Outcome, folder: Path) -> None:
    total = outcome.verdicts.total()
    say(
        f"Explained {total:,}"
        + (f", of which an earlier run had done {outcome.resumed:,}:" if outcome.resumed else ":")
    )
    for key, wording in VERDICTS.items():
        say(f"  {wording.name:<26}{outcome.verdicts[key]:>7,}{outcome.verdicts[key] / total:>6.0%}")
    if outcome.suspected:
        say(f"In {outcome.suspected:,} of them, unusual edges decide the prediction.")
    say(f"Open {folder / explaining.REPORT}. Beside it are {explaining.PREDICTIONS} and {explaining.EDGES}.")


def compared(comparison: comparing.Comparison, noise: float) -> None:
    budget = comparison.budget
    size = f"at most {counted(budget, 'edge')}" if isinstance(budget, int) else f"{budget:.0%} of the edges"
    metrics(comparison.table.filter(regex="^(P_|F_NS|AUC|seconds)"), f"Subgraphs of {size}")
    say(LEGEND + (f"; with noise, after flipping {noise:.0%} of the edges" if noise else ""))
    _some("Left out:", [*comparison.refused.values()])
    say(f"\n{comparison.advice}")


def corrupted(changes: pd.DataFrame, folder: Path) -> None:
    changed = changes["changed"].astype(bool)
    say(f"The prediction changed in {changed.sum():,} of {counted(len(changes), 'case')}.")
    for name, part in (("stayed", changes[~changed]), ("changed", changes[changed])):
        if not len(part):
            continue
        say(f"Where it {name}, the old and new subgraphs share {part['subgraph_overlap'].mean():.0%} of their edges.")
        if added := part["added_edges"].sum():
            say(f"  Of {counted(added, 'added edge')}, the subgraphs hold {part['added_in_subgraph'].sum():,}.")
        if "suspect_edges" in part and (named := part["suspect_edges"].sum()):
            say(f"  Of {counted(named, 'suspect edge')}, the corruption added {part['added_among_suspects'].sum():,}.")
    say(f"Open {folder / explaining.REPORT}. Beside it are {corrupting.CHANGES} and the copies, {corrupting.COPIES}.")
