"""Rows of the result table."""

import dataclasses
import itertools
import math
import statistics
from collections.abc import Sequence

HEAD = "| Work | Muster | Against | Ratio | Target | Met |\n|---|---|---|---|---|---|"


def figure(value: float) -> str:
    digits = 0 if value == 0 or abs(value) >= 100 else max(0, 1 - math.floor(math.log10(abs(value)))) + (1 <= value < 2)
    return f"{value:,.{digits}f}"


def spread(values: Sequence[float], unit: str = "") -> str:
    """The median, and the range if there were repeats."""
    repeats = f" ({figure(min(values))}–{figure(max(values))})" if len(values) > 1 else ""
    return f"{figure(statistics.median(values))}{unit}{repeats}"


@dataclasses.dataclass
class Row:
    """`most` and `least` bound the median: of the ratio to `other` if `relative`, and else of Muster's own values."""

    work: str
    unit: str
    muster: Sequence[float]
    other_name: str = ""
    other: Sequence[float] = ()
    most: float | None = None
    least: float | None = None
    relative: bool = False

    def ratios(self) -> list[float]:
        """Sample by sample; a single sample of the other serves for all."""
        others = itertools.repeat(self.other[0]) if len(self.other) == 1 else self.other
        return [own / other for own, other in zip(self.muster, others, strict=False) if own and other]

    def verdict(self) -> tuple[str, str]:
        judged = statistics.median(self.ratios() if self.relative else self.muster)
        unit = "×" if self.relative else self.unit
        if self.most is not None:
            return f"≤ {self.most:.3g}{unit}", "yes" if judged <= self.most else "**no**"
        if self.least is not None:
            return f"≥ {self.least:.3g}{unit}", "yes" if judged >= self.least else "**no**"
        return "", ""

    def __str__(self) -> str:
        against = f"{self.other_name}: {spread(self.other, self.unit)}" if self.other else ""
        ratio = spread(self.ratios(), "×") if self.ratios() else ""
        return "| " + " | ".join([self.work, spread(self.muster, self.unit), against, ratio, *self.verdict()]) + " |"
