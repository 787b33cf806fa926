"""The folds of a cross-validation, and the people who lie in several."""

from collections.abc import Iterator, Mapping

from acdc_score.core.findings import Finding, Problem
from acdc_score.core.grouping import group_by
from acdc_score.core.keys import Key, Scan
from acdc_score.core.patients import Patients
from acdc_score.summary.people import OVERLAP, people_of


def folds_of(by_case: Mapping[Key, str]) -> dict[Scan | Key, str]:
    """By scan, or by case for a scan whose phases lie in different folds."""
    folds: dict[Scan | Key, str] = {}
    for scan, keys in group_by(by_case, lambda key: key.scan).items():
        is_split = len(set(map(by_case.get, keys))) > 1
        folds |= {key: by_case[key] for key in keys} if is_split else {scan: by_case[keys[0]]}
    return folds


def split_people(run: str, by_case: Mapping[Key, str], patients: Patients) -> Iterator[Finding]:
    """Each fold's model was trained on the other folds, and so on the rest of such a person."""
    people = people_of(patients) if by_case else {}
    for keys in group_by(by_case, lambda key: people.get(key.scan, key.scan).subject).values():
        if len(folds := sorted(set(map(by_case.__getitem__, keys)))) > 1:
            seen = (
                "This person's cases lie in the folds {folds:few}, "
                "so each was scored by a model that saw another"
            )
            yield Problem(OVERLAP, seen, folds=folds).at(run, patients[keys[0].scan])
