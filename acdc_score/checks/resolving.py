"""From evidence to consequences. A doubt is settled, repaired or ignored, or else its cases get no number."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeAlias

from acdc_score.checks.evidence import Examination, ExaminedCase, ExaminedTruth, Examiner, Product
from acdc_score.checks.records import Check, Doubt, ReferenceCheck
from acdc_score.core.codes import CATALOGUE, WARNING
from acdc_score.core.findings import Finding, Problem, taken_as_it_lies
from acdc_score.core.keys import Case, Patient, names_of
from acdc_score.core.text import count_of
from acdc_score.errors import UnusableReferenceError
from acdc_score.loading.maps import SPACING_DOUBT
from acdc_score.loading.studies import AS_IT_LIES, Handling, RunCase
from acdc_score.results.outcome import ReferenceCase

# Examines these cases again, under their new handling. It leaves out those for which it cannot.
Reexamine: TypeAlias = Callable[
    [Collection[RunCase], Mapping[RunCase, Handling]], Mapping[RunCase, ExaminedCase[Product]]
]


@dataclass
class Resolution(Generic[Product]):
    """Every case as it finally counts."""

    truths: dict[Case, ExaminedTruth]
    cases: dict[RunCase, ExaminedCase[Product]]
    handlings: dict[RunCase, Handling] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    ignored: dict[str, set[str]] = field(
        default_factory=dict
    )  # the doubts' codes, by run; "" is the reference
    repaired: dict[str, set[str]] = field(default_factory=dict)
    cures: dict[tuple[str, str], Counter[str]] = field(
        default_factory=dict
    )  # repairs not made, by run and code

    @property
    def reference_cases(self) -> dict[Case, ReferenceCase]:
        return {case: truth.facts for case, truth in self.truths.items() if truth.facts}

    def of_phases(
        self, phases: Collection[str], findings: Iterable[Finding], notes: Iterable[str]
    ) -> "Resolution[Product]":
        """Without the cases that were only read to tell the phases apart, and with what was said before."""
        return replace(
            self,
            truths={case: truth for case, truth in self.truths.items() if case.phase in phases},
            findings=[*findings, *(found for found in self.findings if found.phase in ("", *phases))],
            notes=[*notes, *self.notes],
        )

    def ignored_in(self, run: str) -> list[str]:
        """The doubts about the run and about its reference."""
        return sorted({*self.ignored.get("", ()), *self.ignored.get(run, ())})

    @property
    def on_ignored(self) -> list[str]:
        """A note for the commands that have no table to put it under."""
        codes = sorted(set().union(*self.ignored.values()))
        return [taken_as_it_lies(codes)] if codes else []

    def products_of(self, run: str) -> dict[Case, Product]:
        return {case: self.cases[run, case].product for case in self.truths if (run, case) in self.cases}


def overruled_in_reference(
    checks: Iterable[ReferenceCheck[Any]],
    truths: Mapping[Case, ExaminedTruth],
    patients: Mapping[str, Patient],
    ignore: Collection[str],
) -> set[str]:
    """The codes of the doubts that `ignore` overrules. Raises `UnusableReferenceError` for any other."""
    overruled = set()
    for check in checks:
        evidence = {
            case: truth.evidence[check.name] for case, truth in truths.items() if check.name in truth.evidence
        }
        if problem := evidence and check.decide(evidence, patients):
            if problem.code not in ignore:
                raise UnusableReferenceError(
                    f"The reference cannot be used ({problem.code}). {problem} "
                    f"--ignore {problem.code} takes it as it lies."
                )
            overruled.add(problem.code)
    known = {case: truth.facts for case, truth in truths.items() if truth.facts}
    if 0 < len(lacking := [case for case in known if not known[case].has_spacing]) < len(known):
        raise UnusableReferenceError(
            f"The reference cannot be used ({SPACING_DOUBT}). Only some of it has a voxel size: "
            "there is none for "
            f"{names_of(lacking, patients)}, whose headers are missing or hold the placeholder 1 x "
            "1 mm at origin 0. "
            "Restore them, or leave these patients out by listing the others in --patients."
        )
    return overruled


def resolve(
    examination: Examination[Product],
    patients: Mapping[str, Patient],
    examiner: Examiner[Product],
    reexamine: Reexamine[Product],
) -> Resolution[Product]:
    """Each check decides on each run, and sees the cases as the earlier checks left them."""
    result, options = Resolution(examination.truths, dict(examination.cases)), examiner.reading
    result.ignored[""] = overruled_in_reference(
        examiner.reference_checks, result.truths, patients, options.ignore
    )
    rejected: set[RunCase] = set()
    for check in examiner.checks:
        doubts = _doubts_of(check, {key: found for key, found in result.cases.items() if key not in rejected})
        repairs = {
            (run, case): doubt.repair
            for run, doubt in doubts
            if doubt.problem is None or (options.repair and doubt.problem.code not in options.ignore)
            for case in doubt.cases
            if doubt.repair
        }
        repaired = _apply(repairs, result, reexamine)
        settled: Counter[tuple[str, str]] = Counter()
        for run, doubt in doubts:
            keys = [(run, case) for case in doubt.cases]
            place = result.cases[keys[0]].place
            place = place._replace(phase="") if len(keys) > 1 else place
            if (problem := doubt.problem) is None:
                settled[run, doubt.change] += len(repaired.intersection(keys) if doubt.repair else keys)
            elif repaired.issuperset(keys):
                result.repaired.setdefault(run, set()).add(problem.code)
                seen = f"It was taken with {doubt.change}, as a repair of {problem.code}"
                result.findings.append(Problem("repaired", seen).at(*place))
            elif CATALOGUE[problem.code].severity == WARNING:
                result.findings.append(problem.at(*place))
            elif problem.code in options.ignore:
                result.ignored.setdefault(run, set()).add(problem.code)
            else:
                result.findings.append(problem.at(*place))
                result.cures.setdefault((run, problem.code), Counter())[doubt.change] += 1
                rejected.update(keys)
        result.notes += [
            f"{run}, {count_of(n, 'case')}: {change}." for (run, change), n in settled.items() if change and n
        ]
    _apply({key: {"is_rejected": True} for key in rejected}, result, reexamine)
    for truth in result.truths.values():
        result.findings += [problem.at(*truth.place) for problem in truth.problems]
    for found in result.cases.values():
        result.findings += [problem.at(*found.place) for problem in found.problems]
    return result


def _doubts_of(check: Check[Any], cases: Mapping[RunCase, ExaminedCase[Any]]) -> list[tuple[str, Doubt]]:
    by_run: dict[str, dict[Case, Any]] = {}
    for (run, case), found in cases.items():
        if check.name in found.evidence:
            by_run.setdefault(run, {})[case] = found.evidence[check.name]
    return [(run, doubt) for run, evidence in by_run.items() for doubt in check.decide(evidence)]


def _apply(
    changes: Mapping[RunCase, Mapping[str, Any]], result: Resolution[Product], reexamine: Reexamine[Product]
) -> set[RunCase]:
    """Returns the cases that now have their changes."""
    wanted = {
        key: result.handlings.get(key, AS_IT_LIES)._replace(**fields) for key, fields in changes.items()
    }
    new = {
        key: handling for key, handling in wanted.items() if handling != result.handlings.get(key, AS_IT_LIES)
    }
    again = reexamine(new.keys(), result.handlings | new) if new else {}
    result.cases |= again
    result.handlings |= {key: new[key] for key in new if key in again}
    return {key for key in wanted if key not in new or key in again}
