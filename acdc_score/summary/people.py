"""Which patients are scans of one person. Their scores are alike, so they are resampled together."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from acdc_score.core.keys import SEQUENCES, VIEWS, Patient, patient_key, split_view
from acdc_score.core.text import count_of, first_few

_REPEAT = "scan|rescan|visit|ses|session|rep|repeat|acq|exam|study|series|tp|t|v|frame|f|slice|img"
_SCAN = re.compile(rf"(?P<person>.*[0-9].*?)[_\- .](?:(?P<word>{_REPEAT})[_\- ]?)?(?P<number>[0-9]{{1,4}})")
_PLACE = re.compile(
    "(site|cent(er|re)|hosp(ital)?|vendor|scanner|fold|batch|cohort|group|data(set)?|task)[_\\- ]?[0-9]+$"
)
_MOST_SCANS = 9  # of one person, unless the name says that they are frames


def people_of(patients: Mapping[str, Patient]) -> dict[str, str]:
    """The person of each patient that shares one. A pattern's group `person` goes before the names."""
    if any(patient.person for patient in patients.values()):
        people = {key: patient_key(patient.person or key) for key, patient in patients.items()}
    else:
        subjects = {key: patient_key(split_view(key, (*VIEWS, *SEQUENCES))[0]) for key in patients}
        by_name = _by_name(set(subjects.values()))
        people = {key: by_name.get(subject, subject) for key, subject in subjects.items()}
    members: dict[str, list[str]] = {}
    for key, person in people.items():
        members.setdefault(person, []).append(key)
    return {key: person for person, keys in members.items() if len(keys) > 1 for key in keys}


def _by_name(names: set[str]) -> dict[str, str]:
    """`P001-2` is a scan of `P001`. But in `site1_002` and `2018_17` the last number is the patient's."""
    scans = {
        name: found
        for name in names
        if (found := _SCAN.fullmatch(name)) and not _PLACE.search(found["person"])
    }
    numbers: dict[str, list[int]] = {}
    for found in scans.values():
        numbers.setdefault(found["person"], []).append(int(found["number"]))
    every = sorted(number for own in numbers.values() for number in own)
    is_serial = len(numbers) > 1 and every == list(range(every[0], every[0] + len(every)))

    def is_plain(found: re.Match[str]) -> bool:
        person, has_one_digit = found["person"], len(found["number"]) == 1
        if found["word"] or re.search("video|clip|cine|seq|patient|subj|sub-", person):
            return True
        # A person's number has several digits, and a centre's or a year's patients are many.
        is_numbered = len(re.findall("[0-9]", person)) > 1 and not re.fullmatch("(19|20)[0-9]{2}", person)
        is_few = max(map(len, numbers.values())) <= _MOST_SCANS
        return (
            (is_numbered or has_one_digit)
            and is_few
            and not (is_serial and not has_one_digit)
            and (has_one_digit or len(numbers) > 1)
        )

    return {name: patient_key(found["person"]) for name, found in scans.items() if is_plain(found)}


def notes_on_people(patients: Mapping[str, Patient]) -> Iterator[str]:
    """The views of one subject need no note."""
    patients = {
        patient_key(patient.subject): replace(patient, name=patient.subject) for patient in patients.values()
    }
    if people := people_of(patients):
        first = next(iter(people.values()))
        example = first_few((patients[key].name for key in people if people[key] == first), 3)
        n_people = len({people.get(key, key) for key in patients})
        is_named = any(patient.person for patient in patients.values())
        yield (
            f"The {count_of(len(patients), 'patient')} are {n_people} "
            f"{'people' if n_people > 1 else 'person'}: "
            f"{example} are one. Intervals and tests count people."
            + ("" if is_named else " If the names mislead, give --reference-pattern the group person.")
        )
