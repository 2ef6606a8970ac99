"""Counts over all cases, and the choice of those to show, in memory that does not grow with their number."""

from collections import Counter
from dataclasses import dataclass, field

from edgewise.reports.cases import Case
from edgewise.reports.motifs import Motif
from edgewise.reports.wording import VERDICTS, Outcome

MOST_MOTIFS = 100_000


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
        self.total = self.suspected = 0
        self.pruned = False

    def add(self, case: Case) -> None:
        group = self.groups.setdefault(case.outcome, Group())
        group.verdicts[case.verdict] += 1
        group.empty += not case.size
        self.total += 1
        self.suspected += bool(case.texts["suspects"])
        self.motifs.update((case.outcome, motif) for motif in case.motifs)
        if len(self.motifs) > MOST_MOTIFS:
            self.motifs, self.pruned = Counter(dict(self.motifs.most_common(MOST_MOTIFS // 2))), True
        group.shown.append(case)
        if self.total > self.room:
            # The largest class gives way, so that a rare one, often the one of interest, is shown in full.
            max(self.groups.values(), key=lambda g: (len(g.shown), g is group)).shown.pop()

    def shown(self) -> list[Case]:
        return sorted((case for group in self.groups.values() for case in group.shown), key=lambda case: case.position)

    def recurring(self, outcome: Outcome, most: int) -> list[tuple[Motif, int, int]]:
        """The commonest motifs of an outcome, with their counts in it and in all others."""
        own = Counter({motif: count for (key, motif), count in self.motifs.items() if key == outcome and count > 1})
        return [
            (motif, count, sum(self.motifs[other, motif] for other in self.groups if other != outcome))
            for motif, count in own.most_common(most)
        ]
