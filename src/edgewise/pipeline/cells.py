"""Predictions as the cells of a table."""

import math

from edgewise.core.wording import Names


class CellNames(Names):
    """The user's words, bare: a table's header already says what a cell holds."""

    def of_class(self, number: int) -> str:
        return str(self.classes[number] if self.classes else number)

    def of_target(self, number: int) -> str:
        return str(self.targets[number] if self.targets else number)

    def of_prediction(self, task: str | None, prediction: float | None) -> str | float | None:
        if prediction is None or math.isnan(prediction):
            return None
        return self.of_class(int(prediction)) if task in ("binary", "multiclass") else figure(prediction)


def figure(value: float) -> float:
    """Without the digits that single precision makes up."""
    return value if isinstance(value, int) else float(f"{value:.6g}")
