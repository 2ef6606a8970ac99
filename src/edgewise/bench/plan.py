"""From an experiment to its cells, each with the labels that place it in the tables."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial
from itertools import product
from pathlib import Path

from edgewise.bench.cells import Cell, Sample
from edgewise.bench.conditions import Condition
from edgewise.bench.contenders import configured, identity
from edgewise.bench.data_sets import DATA_SETS
from edgewise.bench.spec import DataEntry, Experiment, MethodEntry, Settings
from edgewise.bench.subjects import Subject
from edgewise.errors import InputError
from edgewise.parts.method import Method

_QUICK_SAMPLE, _QUICK_SLOW_SAMPLE = 12, 2
Chosen = Mapping[tuple[str, str], Settings]
"""The winning candidate, by data set and method label."""


@dataclass(frozen=True, kw_only=True)
class Planned:
    cell: Cell
    data: str
    condition: str
    entry: str
    """The method's label in the spec."""
    varied: Settings
    """What a sweep or the tuning changes in this cell."""

    @property
    def label(self) -> str:
        return " ".join([self.entry, *(f"{name}={value}" for name, value in self.varied.items())])


class Planner:
    def __init__(
        self, experiment: Experiment, own: Mapping[str, Method], folder: Path | None, quick: bool, device: str = "cpu"
    ) -> None:
        self.experiment, self.own, self.folder, self.quick = experiment, own, folder, quick
        self._subject = cache(partial(Subject.of, device=device))
        listed = experiment.methods
        named = {entry.method or label for label, entry in listed.items()}
        if taken := [label for label in own if label in listed and label not in named]:
            raise InputError(f"The experiment already has a method labelled {taken[0]!r}. Give yours another name.")
        self.added = [label for label in [*own, "random"] if label not in {*named, *listed}]
        """The user's methods that the spec does not name, and the random baseline. They are in every table."""
        self.entries = listed | dict.fromkeys(self.added, MethodEntry())

    def data_labels(self) -> list[str]:
        data = self.experiment.data
        at_hand = [label for label, entry in data.items() if DATA_SETS[entry.set].at_hand()]
        stood_in = [entry.instead_of for entry in data.values()]
        if missing := [label for label in data if label not in at_hand and label not in stood_in]:
            archive = DATA_SETS[data[missing[0]].set].archive
            raise InputError(f"{missing[0]} is too large to download unasked. Put {archive} under $EDGEWISE_DATA.")
        return [label for label in at_hand if data[label].instead_of not in at_hand]

    def _pairs(self) -> Iterator[tuple[str, DataEntry, str, MethodEntry]]:
        for data, (label, entry) in product(self.data_labels(), self.entries.items()):
            given = self.experiment.data[data]
            if given.set in (entry.sets or [given.set]) and label in [*(given.methods or [label]), *self.added]:
                yield data, given, label, entry

    def trials(self) -> list[Planned]:
        """Each candidate on validation instances, once for each data set. A quick run has none."""
        trials: dict[tuple[str, str], list[Planned]] = {}
        condition, seeds = self.experiment.tuning.condition, range(self.experiment.tuning.seeds)
        for _, given, label, entry in () if self.quick else self._pairs():
            tuned, plain = entry.like or label, given.model_copy(update={"renumber": False})
            if (given.set, tuned) not in trials:
                trials[given.set, tuned] = [
                    Planned(
                        cell=self._cell(plain, tuned, self.entries[tuned].settings | varied, "valid", condition, seed),
                        data=given.set,
                        condition=condition,
                        entry=tuned,
                        varied=varied,
                    )
                    for varied, seed in product(self.entries[tuned].candidates, seeds)
                ]
        return [trial for group in trials.values() for trial in group]

    def cells(self, chosen: Chosen) -> list[Planned]:
        """The cells on test instances. Where no candidate was chosen, the first one stands."""
        plan, seeds = [], range(1 if self.quick else self.experiment.seeds)
        for data, given, label, entry in self._pairs():
            tuned = entry.like or label
            best = chosen.get((given.set, tuned), [*self.entries[tuned].candidates, {}][0])
            start = self.entries[tuned].settings | best | (entry.settings if entry.like else {})
            swept = [{name: value} for name, values in entry.sweep.items() for value in values]
            for varied, seed, condition in product(swept or [{}], seeds, self.experiment.conditions_of(data)):
                cell = self._cell(given, label, start | varied, "test", condition, seed)
                plan.append(Planned(cell=cell, data=data, condition=condition, entry=label, varied=varied))
        return plan

    def _cell(self, given: DataEntry, label: str, settings: Settings, part: str, condition: str, seed: int) -> Cell:
        entry = self.entries[label]
        try:
            method = configured(entry.method or label, self.own, settings, self.quick)
            identity(method)
        except InputError as error:
            raise InputError(f"Method {label!r}: {error}") from None
        count, most = given.sample, entry.sample.get(given.set)
        if self.quick:
            share = -(-count // 5) if count else _QUICK_SAMPLE  # a small sample means large graphs
            count, most = min(share, _QUICK_SAMPLE), most and _QUICK_SLOW_SAMPLE
        subject = self._subject(given.set, self.folder, model=entry.model, renumber=given.renumber, quick=self.quick)
        return Cell(
            sample=Sample(subject=subject, part=part, count=count, condition=Condition.parse(condition), seed=seed),
            most=most,
            method=method,
            background=entry.background,
            search=entry.search,
            budget=self.experiment.budget,
            drop_isolated=self.experiment.drop_isolated,
        )
