"""What a check is. It gathers evidence case by case, and decides when it has seen them all."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any, Generic, NamedTuple, TypeVar

from acdc_score.core.codes import CATALOGUE, Code
from acdc_score.core.findings import Note, Problem
from acdc_score.core.keys import Key
from acdc_score.core.patients import Patients
from acdc_score.loading.study import Case, LoadedMap
from acdc_score.structs import Struct

Evidence = TypeVar("Evidence")

# Another reading must reach this mean Dice: below it, it fits by chance.
LEAST_DICE = 0.35


class Doubt(NamedTuple):
    """A decision on some cases of one patient.

    An error makes them invalid, unless it only withholds measures.
    """

    keys: tuple[Key, ...]
    problem: Problem | None  # None where the files settle it: the repair is then always made
    repair: Mapping[str, Any] = MappingProxyType({})  # the fields of `Handling` to set
    change: Note | None = None  # the repair in words


class Check(Struct, Generic[Evidence], frozen=True, eq=False):
    """A check of a run: it gathers evidence from each case, then decides over all of the run's."""

    name: str  # of its evidence, which checks may share
    gather: Callable[[Case], Evidence | None]
    decide: Callable[[Mapping[Key, Evidence]], Iterable[Doubt]]
    code: Code | None = None  # if it gives a finding that the catalogue lacks, which then has its name

    def __post_init__(self) -> None:
        if self.code:
            CATALOGUE[self.name] = self.code


class StudyCheck(Struct, Generic[Evidence], frozen=True, eq=False):
    """A check of maps on their own, with nothing to compare them to. An error makes a reference unusable."""

    name: str
    gather: Callable[[LoadedMap], Evidence | None]
    decide: Callable[[Mapping[Key, Evidence], Patients], Iterable[Doubt]]
    needs_all_patients: bool = False
    can_be_overruled: bool = True  # by --ignore

    @property
    def for_runs(self) -> Check[Evidence]:
        """The same check, of a run that is measured on its own grid."""
        return Check(self.name, self._gather_of_run, self._decide_on_run)

    @property
    def for_readers(self) -> Check[Evidence]:
        """The same check, of a run on whatever grid."""
        return Check(self.name, self._gather_of_reader, self._decide_on_run)

    def _gather_of_reader(self, case: Case) -> Evidence | None:
        return self.gather(case.run_map)

    def _gather_of_run(self, case: Case) -> Evidence | None:
        return None if case.reference_map.header else self.gather(case.run_map)

    def _decide_on_run(self, evidence: Mapping[Key, Evidence]) -> Iterable[Doubt]:
        return self.decide(evidence, Patients())


def each_alone(remarks: Mapping[Key, Problem | Note], _patients: Patients | None = None) -> Iterator[Doubt]:
    """The decision of a check whose evidence is the problem or the note itself."""
    for key, remark in remarks.items():
        yield Doubt((key,), None, change=remark) if isinstance(remark, Note) else Doubt((key,), remark)


def are_few(some: Iterable[Key], every: Iterable[Key]) -> bool:
    """Whether these cases are of no more than half of the patients."""
    return 2 * len({key.scan for key in some}) <= len({key.scan for key in every})


def is_clear(gains: Sequence[float], least_gain: float) -> bool:
    """Whether another reading gains in Dice: by much on average, or by a little nearly every time."""
    n_gaining, mean = sum(gain > 0 for gain in gains), sum(gains) / len(gains)
    is_steady = len(gains) >= 6 and n_gaining >= 0.9 * len(gains) and mean >= least_gain / 5
    return is_steady or (2 * n_gaining > len(gains) and mean >= least_gain)


def explains_alone(dice: float, gain: float) -> bool:
    """Whether a gain settles one case, whatever the others say. It must remove much of the shortfall."""
    return gain >= max(0.1, 0.4 * (1 - dice), 0.5 - dice)
