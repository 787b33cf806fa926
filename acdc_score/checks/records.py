"""What a check is. It gathers evidence case by case, and decides when it has seen them all."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from types import MappingProxyType
from typing import Any, Generic, NamedTuple, TypeVar

from acdc_score.core.codes import CATALOGUE, Code
from acdc_score.core.findings import Note, Problem
from acdc_score.core.keys import Key
from acdc_score.core.patients import Patients
from acdc_score.loading.study import Case, LoadedMap

Evidence = TypeVar("Evidence")

# Another reading must reach this mean Dice: below it, it fits by chance.
LEAST_DICE = 0.35


class Doubt(NamedTuple):
    """A decision on some cases of one patient. With a problem and no --repair, they are invalid."""

    keys: tuple[Key, ...]
    problem: Problem | None  # None where the files settle it: the repair is then always made
    repair: Mapping[str, Any] = MappingProxyType({})  # the fields of `Handling` to set
    change: Note | None = None  # the repair in words


@dataclass(frozen=True, eq=False)
class Check(Generic[Evidence]):
    """A check of a run: it gathers evidence from each case, then decides over all of the run's."""

    name: str  # of its evidence, which checks may share
    gather: Callable[[Case], Evidence | None]
    decide: Callable[[Mapping[Key, Evidence]], Iterable[Doubt]]
    code: Code | None = None  # if it gives a finding that the catalogue lacks, which then has its name

    def __post_init__(self) -> None:
        if self.code:
            CATALOGUE[self.name] = self.code


@dataclass(frozen=True, eq=False)
class ReferenceCheck(Generic[Evidence]):
    """A check of the reference. A problem makes the reference unusable."""

    name: str
    gather: Callable[[LoadedMap], Evidence | None]
    decide: Callable[[Mapping[Key, Evidence], Patients], Problem | None]
    needs_all_patients: bool = False
    can_be_overruled: bool = True  # by --ignore


def is_clear(gains: Sequence[float], least_gain: float) -> bool:
    """Whether another reading gains in Dice: by much on average, or by a little nearly every time."""
    n_gaining, mean = sum(gain > 0 for gain in gains), fmean(gains)
    is_steady = len(gains) >= 6 and n_gaining >= 0.9 * len(gains) and mean >= least_gain / 5
    return is_steady or (2 * n_gaining > len(gains) and mean >= least_gain)


def explains_alone(dice: float, gain: float) -> bool:
    """Whether a gain settles one case, whatever the others say. It must remove much of the shortfall."""
    return gain >= max(0.1, 0.4 * (1 - dice), 0.5 - dice)
