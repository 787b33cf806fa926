"""The clinical measures of one side alone, and of two sides that share no voxels, as when one is a table."""

import hashlib
import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from acdc_score.core.findings import Finding, Problem
from acdc_score.core.keys import BIPLANE, LONG_AXIS, LV, PHASES, Case, Patient, patient_key
from acdc_score.core.measures import Measure, Pairs, Values
from acdc_score.core.text import first_few
from acdc_score.datasets.dataset import Dataset
from acdc_score.measures.alone import Sizes
from acdc_score.measures.features import DISCS, Features
from acdc_score.results.outcome import ReferenceCase
from acdc_score.summary.clinical import body_surface_m2


def values_from_sizes(
    cases: Mapping[Case, Sizes | None], dataset: Dataset, patients: Mapping[str, Patient]
) -> Values:
    """A case that was not read is None. It gives NaN, as does one that lacks the structure."""

    def value_of(measure: Measure, own: list[Sizes | None]) -> float:
        at, volumes = dataset.structures.index(measure.structure), []
        for facts, _ in filter(None, own):
            # A ratio of volumes needs no voxel size.
            is_ratio = measure.is_ejection_fraction and facts.is_stack and not facts.has_spacing
            volumes.append(facts.structure_voxels[at] * (1 if is_ratio else facts.voxel_ml))
        is_whole = len(volumes) == len(own) and (measure.may_be_zero or all(volume > 0 for volume in volumes))
        return measure.formula(*volumes) if is_whole else math.nan

    of_stacks = {
        name: {key: value_of(measure, own) for key, own in _by_patient(cases, measure).items()}
        for name, measure in dataset.possible_measures.items()
        if measure.is_from_volumes and not measure.is_per_m2
    }
    features = {case: sizes.features if sizes else None for case, sizes in cases.items()}
    return merged(of_stacks, values_from_features(features, dataset, patients))


def _by_patient(cases: Mapping[Case, Any], measure: Measure) -> dict[str, list[Any]]:
    """What each patient has for the measure's phases, if it has them all."""
    return {
        key: [cases[Case(key, phase)] for phase in measure.phases]
        for key in dict.fromkeys(case.patient for case in cases)
        if all(Case(key, phase) in cases for phase in measure.phases)
    }


def merged(*parts: Values) -> Values:
    """The later goes before the earlier."""
    found: dict[str, dict[str, float]] = {}
    for name, own in (item for part in parts for item in part.items()):
        found.setdefault(name, {}).update(own)
    return found


def values_from_features(
    cases: Mapping[Case, Features | None], dataset: Dataset, patients: Mapping[str, Patient]
) -> Values:
    """The measures that a structure's voxel count does not give. A case that was not read is None."""
    taken = {name for features in cases.values() for name in features or ()}
    values = {
        name: {
            key: float(measure.formula(*(features.get(name, math.nan) for features in own)))
            if None not in own
            else math.nan
            for key, own in _by_patient(cases, measure).items()
        }
        for name, measure in dataset.possible_measures.items()
        if name in taken
    }
    return merged(values, _by_simpson(cases, dataset, patients)) if DISCS in taken else values


def planes_of(keys: Iterable[str], patients: Mapping[str, Patient]) -> dict[str, list[str]]:
    """Of each subject, the long-axis views that give its volumes, under the key of the last of them."""
    by_subject: dict[str, dict[str, str]] = {}
    for key in (key for key in keys if patients[key].view in LONG_AXIS):
        by_subject.setdefault(patient_key(patients[key].subject), {})[patients[key].view] = key
    chosen = (
        [own[view] for view in (BIPLANE if own.keys() >= set(BIPLANE) else [min(own, key=LONG_AXIS.index)])]
        for own in by_subject.values()
    )
    return {planes[-1]: planes for planes in chosen}


def _by_simpson(
    cases: Mapping[Case, Features | None], dataset: Dataset, patients: Mapping[str, Patient]
) -> Values:
    """For the subjects that have no stack."""
    from acdc_score.measures.long_axis import simpson_ml  # which a plain run does without

    others = {case.patient for case, own in cases.items() if DISCS not in (own or ())}
    stacks = (key for key in others if patients[key].view not in LONG_AXIS)
    with_stack = {patient_key(patients[key].subject) for key in stacks}
    volumes: dict[Case, tuple[float, bool]] = {}  # each with whether it is in ml
    for key, planes in planes_of(dict.fromkeys(case.patient for case in cases), patients).items():
        for phase in () if patient_key(patients[key].subject) in with_stack else PHASES:
            views = [cases.get(Case(plane, phase)) for plane in planes]
            if Case(key, phase) in cases and all(own is None or DISCS in own for own in views):
                discs = [own[DISCS] for own in views if own and own[DISCS]]
                is_whole = len(discs) == len(planes)
                volumes[Case(key, phase)] = (
                    (simpson_ml(discs), discs[0].has_spacing) if is_whole else (math.nan, False)
                )
    return {
        name: {
            key: measure.formula(
                *(
                    volume if is_in_ml or measure.is_ejection_fraction else math.nan
                    for volume, is_in_ml in own
                )
            )
            for key, own in _by_patient(volumes, measure).items()
        }
        for name, measure in dataset.possible_measures.items()
        if measure.structure == LV and measure.is_from_volumes and not measure.is_per_m2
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


def side_by_side(run: Values, reference: Values, phases: Collection[str], dataset: Dataset) -> Pairs:
    """For the measures that the run is asked for, and the patients whose reference has a value."""
    pairs = {
        name: {
            key: (value, true)
            for key, value in own.items()
            if not math.isnan(true := reference.get(name, {}).get(key, math.nan))
        }
        for name, own in run.items()
        if set(dataset.measures[name].phases) <= set(phases)
    }
    return {name: own for name, own in pairs.items() if own}


def without_blank_measures(pairs: Pairs) -> Pairs:
    """A table need not give every measure."""
    return {
        name: own for name, own in pairs.items() if not all(math.isnan(value) for value, _ in own.values())
    }


def missing_values(
    run: str,
    pairs: Pairs,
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
