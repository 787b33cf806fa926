"""How the gates have turned out."""

from collections.abc import Sequence
from typing import NamedTuple

from acdc_score.core.findings import Finding
from acdc_score.core.keys import RunKey
from acdc_score.core.patients import Patient
from acdc_score.options.quantities import Mean, Quantity

NEW_FAILURES, LOST_MEASURES = "new_failures", "lost_measures"
MIN, MAX, MARGIN = "min", "max", "margin"


class Gate(NamedTuple):
    """One limit or margin, and how a run has fared with it."""

    run: RunKey
    kind: str  # MIN, MAX or MARGIN
    quantity: Quantity | str
    value: float  # of a margin: by how much the run is worse
    limit: float
    findings: Sequence[Finding] = ()

    @property
    def passed(self) -> bool:
        return not self.findings


class Change(NamedTuple):
    """The change in one mean since the baseline."""

    run: RunKey
    quantity: Mean
    baseline: float
    value: float
    ci_low: float  # of the change
    ci_high: float
    by_patient: dict[Patient, float]
    n_failed: int = 0  # that could flatter it

    @property
    def change(self) -> float:
        return self.value - self.baseline
