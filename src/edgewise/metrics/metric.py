"""What every metric provides."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from torch import Tensor

from edgewise.metrics.runs import Answer

Columns = dict[str, Literal["higher", "lower"] | None]
Values = dict[str, Tensor]


@dataclass(frozen=True, kw_only=True)
class Metric:
    """Columns of the table. Subclass it as a frozen dataclass of settings, and implement `measure`."""

    better: ClassVar[Columns]
    """Each column's name, and which way is better. None marks a column that only describes."""

    def measure(self, answer: Answer) -> Values:
        """Usually one value per instance for each column, and NaN where the column does not apply."""
        raise NotImplementedError

    def summarise(self, values: Values) -> dict[str, float]:
        """The figures, from what `measure` gave for all instances."""
        return {name: float(value.double().nanmean()) for name, value in values.items()}
