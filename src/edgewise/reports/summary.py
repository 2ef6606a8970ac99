"""Counts over all cases, and the choice of those to show, in memory that does not grow with their number."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from edgewise.core.wording import VERDICTS, Outcome
from edgewise.reports.cases import Case
from edgewise.reports.fragments import bond_count, parts
from edgewise.reports.motifs import Motif

MOST_MOTIFS = 100_000


class Tally(NamedTuple):
    """How many cases of one outcome have a motif, and how many of all others."""

    motif: Motif
    cases: int
    elsewhere: int

    def repeats(self, other: "Tally") -> bool:
        """Whether one motif is part of the other, and is found in nearly the same cases."""
        alike = min(self.cases, other.cases) >= 0.75 * max(self.cases, other.cases)
        return alike and (self.motif in _parts(other.motif) or other.motif in _parts(self.motif))


def _parts(motif: Motif) -> Collection[Motif]:
    return parts(motif) if isinstance(motif, str) else motif.parts()


@dataclass
class Group:
    """The cases with one outcome."""

    verdicts: list[int] = field(default_factory=lambda: [0] * len(VERDICTS))
    empty: int = 0
    shown: list[Case] = field(default_factory=list)


class Summary:
    def __init__(self, room: int) -> None:
        self.room = room
        self.groups: dict[Outcome, Group] = {}
        self.motifs: Counter[tuple[Outcome, Motif]] = Counter()
        self.total = self.suspected = self.mistaken = 0
        self.pruned = False

    def add(self, case: Case) -> None:
        group = self.groups.setdefault(case.outcome, Group())
        group.verdicts[case.verdict] += 1
        group.empty += not case.size
        self.total += 1
        self.suspected += bool(case.texts["suspects"])
        self.mistaken += case.mistaken
        self.motifs.update((case.outcome, motif) for motif in case.motifs)
        if len(self.motifs) > MOST_MOTIFS:
            self.motifs, self.pruned = Counter(dict(self.motifs.most_common(MOST_MOTIFS // 2))), True
        group.shown.append(case)
        if self.total > self.room:
            # The largest class gives way, so that a rare one, often the one of interest, is shown in full.
            max(self.groups.values(), key=lambda g: (len(g.shown), g is group)).shown.pop()

    def shown(self) -> list[Case]:
        return sorted((case for group in self.groups.values() for case in group.shown), key=lambda case: case.position)

    def recurring(self, outcome: Outcome, most: int) -> list[Tally]:
        """The motifs that say most about an outcome, the commonest first. None is commoner in the other outcomes."""
        cases, everywhere = sum(self.groups[outcome].verdicts), Counter[Motif]()
        for (_, motif), count in self.motifs.items():
            everywhere[motif] += count

        def lead(tally: Tally) -> float:
            return tally.cases / cases - tally.elsewhere / max(self.total - cases, 1)

        def weight(tally: Tally) -> tuple[float, int]:
            # Single edges are in nearly every explanation, and would crowd out the groups that they belong to.
            edges = bond_count(tally.motif) if isinstance(tally.motif, str) else len(tally.motif.arcs)
            return lead(tally) * edges, tally.cases

        own = ((motif, count) for (group, motif), count in self.motifs.items() if group == outcome and count > 1)
        tallies = (Tally(motif, count, everywhere[motif] - count) for motif, count in own)
        chosen: list[Tally] = []
        for tally in sorted((tally for tally in tallies if lead(tally) >= 0), key=weight, reverse=True):
            if len(chosen) < most and not any(map(tally.repeats, chosen)):
                chosen.append(tally)
        return sorted(chosen, key=lambda tally: -tally.cases)
