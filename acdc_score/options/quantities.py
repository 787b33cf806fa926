"""What a gate can name."""

from typing import NamedTuple, TypeAlias

from acdc_score.core.metrics import GeometricMean


class ClinicalStatistic(NamedTuple):
    """One figure of clinical.csv, such as `lv_ef.mae`."""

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


def mean_behind(quantity: Quantity) -> Mean:
    """The mean that a quantity is, or that it is one patient's part of."""
    return quantity.of if isinstance(quantity, WorstPatient) else quantity
