"""What a gate can name, and how it turned out."""

from typing import NamedTuple, TypeAlias

from acdc_score.core.metrics import GeometricMean


class ClinicalStatistic(NamedTuple):
    measure: str
    statistic: str

    def __str__(self) -> str:
        return ".".join(self)


class WorstPatient(NamedTuple):
    """The patient whose own mean, or own absolute error, has got worse by most."""

    of: GeometricMean | ClinicalStatistic

    def __str__(self) -> str:
        return f"patient.{self.of.measure if isinstance(self.of, ClinicalStatistic) else self.of}"


Mean: TypeAlias = GeometricMean | ClinicalStatistic
Quantity: TypeAlias = Mean | WorstPatient
NEW_FAILURES = "new_failures"
MIN, MAX, MARGIN = "min", "max", "margin"


def mean_behind(quantity: Quantity) -> Mean:
    return quantity.of if isinstance(quantity, WorstPatient) else quantity


class Gate(NamedTuple):
    run: str
    kind: str  # MIN, MAX or MARGIN
    quantity: Quantity | str
    value: float  # of a margin: by how much the run is worse
    limit: float
    passed: bool


class Change(NamedTuple):
    """Of one mean, from the baseline."""

    run: str
    quantity: Mean
    baseline: float
    value: float
    ci_low: float  # of the change
    ci_high: float
    by_patient: dict[str, float]  # each one's own change, by name
    n_failed: int = 0  # that could flatter it

    @property
    def change(self) -> float:
        return self.value - self.baseline
