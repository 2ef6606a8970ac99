"""Predictions and verdicts in plain words."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isnan
from typing import TYPE_CHECKING, NamedTuple

from torch import Tensor

from edgewise.errors import InputError

if TYPE_CHECKING:
    from edgewise.core.explanation import Explanation


class Wording(NamedTuple):
    name: str
    phrase: str
    sentence: str


VERDICTS = {
    (True, True): Wording(
        "Sufficient and necessary",
        "sufficient and necessary",
        "Alone, {part} gives the same prediction, and the rest does not.",
    ),
    (True, False): Wording(
        "Sufficient only",
        "sufficient, but not necessary",
        "Alone, {part} gives the same prediction, but it is not needed: the prediction stays without it.",
    ),
    (False, True): Wording(
        "Necessary only",
        "necessary, but not sufficient",
        "Without {part}, the prediction changes, but alone it is not enough.",
    ),
    (False, False): Wording(
        "Neither",
        "neither sufficient nor necessary",
        "Alone, {part} is not enough, and without it the prediction stays. Do not rely on it.",
    ),
}

Outcome = tuple[tuple[int, int], str]
"""What cases are grouped by: a place in the order of groups, and a name."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def percent(share: float) -> str:
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def verdict(one: "Explanation", size: int, total: int, edge: str) -> tuple[int, str]:
    """The verdict's place in `VERDICTS`, and a sentence."""
    key = one.sufficient, one.necessary
    if size or not one.sufficient:
        sentence = VERDICTS[key].sentence.format(part=f"the subgraph ({size:,} of {counted(total, edge)})")
    else:
        sentence = f"The subgraph is empty: the model makes this prediction without any {edge}."
    return [*VERDICTS].index(key), sentence


@dataclass(frozen=True)
class Names:
    """The user's words for the model's classes and output columns."""

    classes: Sequence[object] | None
    targets: Sequence[object] | None = None

    def __post_init__(self) -> None:
        for option, names in ("classes", self.classes), ("target_names", self.targets):
            if isinstance(names, str) or not (names is None or hasattr(names, "__len__")):
                raise InputError(f"{option} must be a list of names, not {names!r}.")

    def column(self, one: "Explanation") -> str:
        """The label or regression output. Where there are no classes, `classes` may name it."""
        for option, names in ("target_names", self.targets), ("classes", self.classes):
            if names is not None:
                return _pick(names, one.target, option)
        return f"label {one.target}" if one.task == "multilabel" else f"output {one.target}" if one.target else "value"

    def answer(self, one: "Explanation", prediction: float) -> str:
        """A prediction, or a label in the data."""
        if one.task == "regression":
            return f"{prediction:,.0f}" if 1000 <= abs(prediction) < 1e9 else f"{prediction:.3g}"
        if one.task == "multilabel":
            return f"{self.column(one)} = {'yes' if prediction else 'no'}"
        if one.level.name == "link" and one.task == "binary" and self.classes is None:
            return "link" if prediction else "no link"
        name = str(int(prediction)) if self.classes is None else _pick(self.classes, int(prediction), "classes")
        # A bare number says little.
        if self.targets is not None and len(self.targets) == 1 and (name.isdigit() or name.lower() in _BARE):
            return f"{self.targets[0]} = {name}"
        return f"class {name}" if name.isdigit() else name

    def outcome(self, one: "Explanation") -> Outcome:
        if one.task != "regression":
            column = one.target if one.task == "multilabel" else 0
            return (column, int(one.prediction)), self.answer(one, one.prediction)
        effect = (one.value > one.value_removed) - (one.value < one.value_removed)
        return (one.target, effect), f"{self.column(one)}: {_EFFECTS[effect]} by the subgraph"

    def measure(self, one: "Explanation") -> str:
        """What `value` is."""
        if one.task == "regression":
            return f"Predicted {self.column(one)}"
        return f"Probability of “{self.answer(one, one.prediction if one.task == 'multilabel' else one.target)}”"

    def known(self, one: "Explanation", labels: Tensor | None) -> tuple[str, bool]:
        """The label that the data gives the case, if it has one that fits the task, and whether the model missed it."""
        by_column = one.task in ("multilabel", "regression")
        values = [] if labels is None else labels.reshape(-1).tolist()
        if (len(values) <= one.target if by_column else len(values) != 1) or isnan(y := values[one.target * by_column]):
            return "", False
        answer = self.answer(one, y) if one.task == "regression" else self.known_class(one, y)
        return answer and f"In the data: {answer}", bool(answer) and one.task != "regression" and y != one.prediction

    def known_class(self, one: "Explanation", y: float) -> str:
        """Nothing for a label that is missing, or is no class."""
        unnamed = one.task != "multilabel" and self.classes is not None and y >= len(self.classes)
        return "" if y < 0 or y % 1 or unnamed else self.answer(one, y)


_BARE = ("true", "false", "yes", "no")
_EFFECTS = {1: "raised", -1: "lowered", 0: "unchanged"}


def _pick(names: Sequence[object], place: int, option: str) -> str:
    if place >= len(names):
        raise InputError(
            f"{option} has {counted(len(names), 'name')}, but the model's outputs need {place + 1} or more."
        )
    return str(names[place])
