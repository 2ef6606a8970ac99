"""What a run writes: a Markdown report, and a CSV file and perhaps a picture for each of its sections."""

from dataclasses import dataclass, field
from itertools import groupby

import pandas as pd
from matplotlib.figure import Figure

from edgewise.bench import charts, shift
from edgewise.bench.cases import cases
from edgewise.bench.plan import Planned, Planner
from edgewise.bench.running import NOT_RUN, cause
from edgewise.bench.spec import Output
from edgewise.bench.store import Store
from edgewise.bench.tables import as_markdown, markdown, plain, summarise

REPORT = "report.md"
_READING = (
    "A figure is the mean \N{PLUS-MINUS SIGN} the standard deviation over {seeds}, and the published one follows in "
    'brackets. "s each" is the CPU time of one thread (on a GPU, wall time) per explanation, and "fit, s" that of '
    "fitting a learned method once; both are means over the row. A subgraph has {size}, and nodes left without an "
    "edge {nodes}."
)
_QUICK = "**This is a quick run:** tiny samples, barely trained methods and no tuning. Its figures mean nothing."


@dataclass
class Outputs:
    """`cells` has a row for each entry of `plan`."""

    planner: Planner
    plan: list[Planned]
    cells: pd.DataFrame
    store: Store
    files: dict[str, str | pd.DataFrame | Figure] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)

    def make(self, models: pd.DataFrame, tuning: pd.DataFrame) -> None:
        experiment, cells = self.planner.experiment, self.cells
        seeds, budget = cells.seed.nunique(), experiment.budget
        reading = _READING.format(
            seeds=f"{seeds} seed{'s' * (seeds > 1)}",
            size=f"{budget} edges" if isinstance(budget, int) else f"{budget:.0%} of the edges",
            nodes="go" if experiment.drop_isolated else "stay",
        )
        text = [f"# {plain(experiment.title or experiment.name)}", *[_QUICK] * self.planner.quick, reading]
        text += ["## Data and models", markdown(models), *self._stand_ins()]
        self.files |= {"cells.csv": cells, "models.csv": models}
        for stage, table in ("tuning ", tuning), ("", cells):
            failed = table[~table.error.isin(["", NOT_RUN])][["method", "data", "error"]].drop_duplicates()
            self.failures += [f"{stage}{method} on {data}: {error}" for method, data, error in failed.to_numpy()]
        for name, output in experiment.outputs.items():
            text += [f"## {plain(output.title or name)}", *self._section(name, output)]
        if len(tuning):
            self.files["tuning.csv"] = tuning
            text += ["## Settings chosen on validation data", "All candidates are in tuning.csv."]
            text.append(markdown(tuning[tuning.chosen].drop(columns=["chosen", "error"])))
        if self.failures:
            text += ["## Failures", "\n".join(f"- {plain(failure)}" for failure in self.failures)]
        self.files[REPORT] = "\n\n".join(text) + "\n"

    def _stand_ins(self) -> list[str]:
        data = self.planner.experiment.data
        absent = {label: data[label].instead_of for label in self.planner.data_labels() if data[label].instead_of}
        return [plain(f"{label} stands in for {other}, which is not at hand.") for label, other in absent.items()]

    def _shows(self, output: Output, one: Planned) -> bool:
        if one.data not in (output.data or [one.data]) or one.condition not in (output.conditions or [one.condition]):
            return False
        named = one.entry in output.methods if output.methods else bool(one.varied) == (output.kind == "sweep")
        return named or one.entry in [*self.planner.added, "random"]

    def _section(self, name: str, output: Output) -> list[str]:
        shown = [self._shows(output, one) for one in self.plan]
        plan = [one for one, wanted in zip(self.plan, shown) if wanted]
        if not plan:
            return ["No cell of this run belongs here."]
        rank = {one.label: [*self.planner.entries].index(one.entry) for one in plan}
        cells = self.cells[shown].sort_values("method", key=lambda labels: labels.map(rank), kind="stable")
        summary, text = summarise(cells, output), []
        if output.kind != "shift":
            self.files[f"{name}.csv"] = summary
            text.append(as_markdown(summary, output.digits))
        finished = [one for one, error in zip(plan, self.cells[shown].error) if not error]
        try:
            if output.kind == "shift":
                text += self._shift(name, output, finished, summary)
            elif finished:
                text += self._pictures(name, output, finished, summary[summary.metric == output.metrics[0]])
        except Exception as error:  # the tables are still worth having
            self.failures.append(f"{name}: {cause(error)}")
            text.append("Failed: see the end of this page.")
        return text

    def _picture(self, name: str, figure: Figure, caption: str) -> str:
        self.files[f"{name}.png"] = figure
        return f"![{plain(caption)}]({name}.png)"

    def _pictures(self, name: str, output: Output, plan: list[Planned], summary: pd.DataFrame) -> list[str]:
        caption = output.title or name
        if output.kind in ("lines", "bars"):
            return [self._picture(name, getattr(charts, output.kind)(summary), caption)]
        varied = {one.label: (one.entry, *pair) for one in plan for pair in one.varied.items()}
        if output.kind == "sweep" and varied:
            return [self._picture(name, charts.sweeps(summary, varied), caption)]
        text = []
        if output.kind == "cases":
            first = [one for one in plan if one.cell.sample.seed == 0]
            for number, place in enumerate(dict.fromkeys((one.data, one.condition) for one in first), 1):
                figure = cases([one for one in first if (one.data, one.condition) == place], self.store)
                caption = f"The smallest graph of seed 0: {', '.join(place)}"
                text += [f"{plain(caption)}.", self._picture(f"{name}.{number}", figure, caption)]
        return text

    def _shift(self, name: str, output: Output, plan: list[Planned], summary: pd.DataFrame) -> list[str]:
        embedded = {}
        for data, group in groupby(
            (one for one in plan if one.cell.sample.subject.model == "given"), lambda one: one.data
        ):
            samples = {one.cell.sample: one.cell for one in group}
            embedded[data] = [shift.embeddings(cell, self.store) for cell in samples.values()]
        if not embedded:
            return ["No cell has finished yet."]
        auc = summary[summary.metric == output.metrics[0]].groupby(["data", "method"])["mean"].mean().unstack()
        distances = self.files[f"{name}.csv"] = shift.distance_table(embedded, auc, output.gains)
        text = [markdown(distances), self._picture(name, shift.scatter(embedded), output.title or name)]
        if output.gains:
            correlations = self.files[f"{name}.correlation.csv"] = shift.correlations(distances)
            text.append(markdown(correlations))
        return text
