"""The clinical measures of one side alone, and of two sides that share no voxels, as when one is a table."""

import hashlib
import math
from collections.abc import Collection, Iterator, Mapping

from acdc_score.measuring.alone import Sizes
from acdc_score.model.cases import Case, Patient
from acdc_score.model.dataset import Dataset
from acdc_score.model.findings import Finding, Problem
from acdc_score.model.measures import Measure, Values
from acdc_score.model.outcome import ReferenceCase
from acdc_score.model.text import first_few
from acdc_score.summary.clinical import body_surface_m2


def values_from_sizes(cases: Mapping[Case, Sizes | None], dataset: Dataset) -> Values:
    """A case that was not read is None. It gives NaN, as does one that lacks the structure."""

    def value_of(name: str, measure: Measure, own: list[Sizes | None]) -> float:
        read = list(filter(None, own))
        if len(read) < len(own):
            return math.nan
        if measure.feature:
            return float(measure.formula(*(sizes.features[name] for sizes in read)))
        at, volumes = dataset.structures.index(measure.structure), []
        for facts, _ in read:
            # A ratio of volumes needs no voxel size.
            is_ratio = measure.is_ejection_fraction and facts.is_stack and not facts.has_spacing
            volumes.append(facts.structure_voxels[at] * (1 if is_ratio else facts.voxel_ml))
        return measure.formula(*volumes) if all(volume > 0 for volume in volumes) else math.nan

    return {
        name: {
            key: value_of(name, measure, [cases[Case(key, phase)] for phase in measure.phases])
            for key in dict.fromkeys(case.patient for case in cases)
            if all(Case(key, phase) in cases for phase in measure.phases)
        }
        for name, measure in dataset.possible_measures.items()
        if not measure.is_per_m2
    }


def with_indexed(values: Values, dataset: Dataset, patients: Mapping[str, Patient]) -> Values:
    """In the data set's order, with those per square metre that it lacks and a body surface gives."""
    found = dict(values)
    for name, measure in dataset.possible_measures.items():
        if measure.is_per_m2 and name not in values:
            plain = values.get(name.removesuffix("_bsa"), {})
            found[name] = {
                key: value / area for key, value in plain.items() if (area := body_surface_m2(patients[key]))
            }
    return {name: found[name] for name in dataset.possible_measures if found.get(name)}


def side_by_side(
    run: Values, reference: Values, phases: Collection[str], dataset: Dataset
) -> dict[str, dict[str, tuple[float, float]]]:
    """For the measures that both give, and the patients whose reference has a value."""
    pairs = {
        name: {
            key: (value, true)
            for key, value in own.items()
            if not math.isnan(true := reference.get(name, {}).get(key, math.nan))
        }
        for name, own in run.items()
        if set(dataset.measures[name].phases) <= set(phases)
    }
    return {
        name: own for name, own in pairs.items() if not all(math.isnan(value) for value, _ in own.values())
    }


def missing_values(
    run: str,
    pairs: Mapping[str, Mapping[str, tuple[float, float]]],
    patients: Mapping[str, Patient],
    told: Collection[str],
) -> Iterator[Finding]:
    """`told` holds the patients who have a finding that says why."""
    lacking: dict[str, list[str]] = {}
    for name, own in pairs.items():
        for key in (key for key, (value, _) in own.items() if math.isnan(value)):
            lacking.setdefault(patients[key].name, []).append(name)
    for patient, names in lacking.items():
        if patient not in told:
            yield Problem("missing-value", f"It has no {first_few(names, 12)}").at(run, patient)


def cases_of_table(values: Values, cases: Collection[Case], n_structures: int) -> dict[Case, ReferenceCase]:
    """Each has the digest of its patient's row."""

    def digest(key: str) -> str:
        row = sorted((name, f"{own[key]:.10g}") for name, own in values.items() if not math.isnan(own[key]))
        return hashlib.sha256(repr(row).encode()).hexdigest()[:32]

    return {case: ReferenceCase(digest(case.patient), math.nan, 0, [0] * n_structures) for case in cases}
