"""Whether saved results were measured against the same truth, by the same rules."""

from collections.abc import Sequence

from acdc_score.core.keys import Case, Patient, case_order
from acdc_score.core.text import first_few, natural_order
from acdc_score.errors import ResultsError
from acdc_score.results.outcome import ReferenceCase, ReferenceFacts
from acdc_score.store.saved import Saved


def shared_reference(saved: Sequence[Saved]) -> ReferenceFacts:
    """All their cases together. Raises, saying what differs, if they are not comparable."""
    first = saved[0]
    patients: dict[str, tuple[Patient, Saved]] = {}
    cases: dict[Case, tuple[ReferenceCase, Saved]] = {}
    for results in saved:
        _require_same_rules(first, results)
        given = _in_order_of(first.reference.dataset.structures, results.reference)
        known = {case: cases.setdefault(case, (facts, results)) for case, facts in given.items()}
        if differing := [case for case, (facts, _) in known.items() if facts.digest != given[case].digest]:
            cause = (
                f"the reference of {first_few(differing)} differs, in its labels, its voxel size or --labels"
            )
            raise _not_comparable(known[differing[0]][1], results, cause)
        for key, patient in results.reference.patients.items():
            earlier, source = patients.get(key, (patient, results))
            merged = _merged(earlier, patient)
            if merged is None:
                cause = f"the Info.cfg of {patient.name} gives another group, height or weight"
                raise _not_comparable(source, results, cause)
            patients[key] = merged, source
    return ReferenceFacts(
        first.reference.dataset,
        {key: patients[key][0] for key in sorted(patients, key=natural_order)},
        {case: cases[case][0] for case in sorted(cases, key=case_order)},
    )


def _require_same_rules(first: Saved, second: Saved) -> None:
    if first.nsd_tolerance_mm != second.nsd_tolerance_mm:
        tolerances = f"{first.nsd_tolerance_mm:g} and {second.nsd_tolerance_mm:g} mm"
        raise _not_comparable(first, second, f"their NSD tolerances are {tolerances}")
    for what in ("structures", "phases"):
        one, other = (getattr(results.reference.dataset, what) for results in (first, second))
        if set(one) != set(other):
            raise _not_comparable(
                first, second, f"one has the {what} {first_few(one)}, the other {first_few(other)}"
            )


def _in_order_of(structures: Sequence[str], reference: ReferenceFacts) -> dict[Case, ReferenceCase]:
    places = list(map(reference.dataset.structures.index, structures))
    return {
        case: facts._replace(
            structure_voxels=[facts.structure_voxels[at] for at in places if facts.structure_voxels]
        )
        for case, facts in reference.cases.items()
    }


def _merged(first: Patient, second: Patient) -> Patient | None:
    """What one reference does not say is taken from the other. None if they contradict each other."""
    facts = {}
    for name in ("group", "height_cm", "weight_kg"):
        one, other = getattr(first, name), getattr(second, name)
        if one and other and one != other:
            return None
        facts[name] = one or other
    return Patient(
        max(first.name, second.name),
        person=first.person or second.person,
        view=first.view or second.view,
        **facts,
    )


def _not_comparable(first: Saved, second: Saved, cause: str) -> ResultsError:
    return ResultsError(
        f"{first.folder} and {second.folder} are not comparable: {cause}. Score the runs again, together."
    )
