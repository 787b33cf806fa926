"""All that is kept of a case once its voxels are gone: the checks' evidence, and what was measured."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

from acdc_score.checks.catalogue import CHECKS, REFERENCE_CHECKS
from acdc_score.checks.records import Check, ReferenceCheck
from acdc_score.core.findings import Place, Problem
from acdc_score.core.keys import Case
from acdc_score.core.volumes import Header
from acdc_score.formats.assembly import Stored
from acdc_score.loading.maps import Truth
from acdc_score.loading.studies import Handling, LoadedCase, RunCase, load_run, load_truths, loader_of_runs
from acdc_score.options.steps import ReadingOptions
from acdc_score.pairing.planning import PatientTask
from acdc_score.results.outcome import ReferenceCase

Product = TypeVar("Product")


class ExaminedTruth(NamedTuple):
    place: Place
    header: Header | None
    facts: ReferenceCase | None
    problems: Sequence[Problem]
    evidence: Mapping[str, Any]  # by the check's name


@dataclass(frozen=True)
class ExaminedCase(Generic[Product]):
    place: Place
    problems: Sequence[Problem]  # of reading it
    evidence: Mapping[str, Any]
    product: Product


@dataclass
class Examination(Generic[Product]):
    truths: dict[Case, ExaminedTruth] = field(default_factory=dict)
    cases: dict[RunCase, ExaminedCase[Product]] = field(default_factory=dict)


@dataclass(frozen=True)
class Examiner(Generic[Product]):
    """Loads, checks and measures one patient for all runs. It can be sent to another process."""

    reading: ReadingOptions
    measure: Callable[[LoadedCase], Product]
    checks: Sequence[Check[Any]] = field(default_factory=lambda: tuple(CHECKS))
    reference_checks: Sequence[ReferenceCheck[Any]] = field(default_factory=lambda: tuple(REFERENCE_CHECKS))

    def __call__(self, work: tuple[PatientTask, Mapping[RunCase, Handling]]) -> Examination[Product]:
        task, handlings = work
        loader = loader_of_runs(self.reading)
        truths, found = load_truths(task, self.reading, loader), Examination[Product]()
        for case, source in task.references.items():
            place = Place(
                "", task.patient.name, case.phase, source.path if isinstance(source, Stored) else ""
            )
            found.truths[case] = self.examine_truth(truths[case], place)
        for run in task.predictions:
            loaded = load_run(run, task, truths, self.reading, handlings, loader)
            for case in loaded:
                other = loaded.get(case.other_phase) if case.other_phase != case else None
                found.cases[run, case] = self.examine(loaded[case], other)
        return found

    def examine_truth(self, truth: Truth, place: Place) -> ExaminedTruth:
        evidence = {check.name: check.gather(truth) for check in self.reference_checks}
        return ExaminedTruth(place, truth.header, truth.facts, truth.problems, _known(evidence))

    def examine(self, loaded: LoadedCase, other: LoadedCase | None = None) -> ExaminedCase[Product]:
        """`other` is the same patient's other phase."""
        gatherers = {check.name: check.gather for check in self.checks}
        evidence = {name: gather(loaded, other) for name, gather in gatherers.items()}
        return ExaminedCase(loaded.place, loaded.reading.problems, _known(evidence), self.measure(loaded))


def _known(evidence: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in evidence.items() if value is not None}


def nothing(_loaded: LoadedCase) -> None:
    """The product of a command that measures nothing."""
