"""Whether saved results were measured against the same reference, by the same rules."""

from collections.abc import Sequence

from acdc_score.core.keys import Key, Scan, in_natural_order
from acdc_score.core.patients import Patient, Patients
from acdc_score.core.text import first_few
from acdc_score.errors import ResultsError
from acdc_score.results.runs import Reference, ReferenceCase
from acdc_score.store.saved import Saved
from acdc_score.structs import replace


def shared_reference(saved: Sequence[Saved]) -> Reference:
    """All their cases together. Raises `ResultsError`, saying what differs, if they are not comparable."""
    dataset = saved[0].reference.dataset
    patients: dict[Scan, tuple[Patient, Saved]] = {}
    cases: dict[Key, tuple[ReferenceCase, Saved]] = {}
    for results in saved:
        _require_same_rules(saved[0], results)
        reference, differing = results.reference, []
        places = list(map(reference.dataset.structures.index, dataset.structures))
        for key, case in reference.cases.items():
            case = replace(case, structure_voxels=[case.structure_voxels[at] for at in places])
            differing += [key] if cases.setdefault(key, (case, results))[0].digest != case.digest else []
        if differing:
            names = first_few(reference.patients.case_names(differing))
            cause = f"the reference of {names} differs, in its labels, its voxel size or --labels"
            raise _not_comparable(cases[differing[0]][1], results, cause)
        for scan, patient in reference.patients.items():
            earlier, source = patients.get(scan, (patient, results))
            if (merged := _merged(earlier, patient)) is None:
                cause = f"the Info.cfg of {patient} gives another group, height or weight"
                raise _not_comparable(source, results, cause)
            patients[scan] = merged, source
    return Reference(
        dataset,
        Patients.of(patients[scan][0] for scan in sorted(patients, key=in_natural_order)),
        {key: cases[key][0] for key in sorted(cases, key=in_natural_order)},
    )


def _require_same_rules(first: Saved, second: Saved) -> None:
    if first.nsd_tolerance_mm != second.nsd_tolerance_mm:
        tolerances = f"{first.nsd_tolerance_mm:g} and {second.nsd_tolerance_mm:g} mm"
        raise _not_comparable(first, second, f"their NSD tolerances are {tolerances}")
    for what in ("structures", "phases"):
        one, other = (getattr(results.reference.dataset, what) for results in (first, second))
        if set(one) != set(other):
            cause = f"one has the {what} {first_few(one)}, the other {first_few(other)}"
            raise _not_comparable(first, second, cause)


def _merged(first: Patient, second: Patient) -> Patient | None:
    """What two references say of a patient, together. None if they contradict each other."""
    names = "group", "height_cm", "weight_kg"
    facts = {name: (getattr(first, name), getattr(second, name)) for name in names}
    if any(one and other and one != other for one, other in facts.values()):
        return None
    known = {name: one or other for name, (one, other) in facts.items()}
    return replace(max(first, second, key=str), person=first.person or second.person, **known)


def _not_comparable(first: Saved, second: Saved, cause: str) -> ResultsError:
    return ResultsError(
        f"{first.folder} and {second.folder} are not comparable: {cause}. Score the runs again, together."
    )
