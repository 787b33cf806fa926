"""Which patients are scans of one person. Their scores are alike, so they are resampled together."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping

from acdc_score.core.findings import Note
from acdc_score.core.keys import Scan
from acdc_score.core.patients import Patient, Patients, subject_key
from acdc_score.core.views import SEQUENCES, VIEWS

OVERLAP = "train-test-overlap"  # the code of a person who was both trained on and scored
_REPEAT = "scan|rescan|visit|ses|session|rep|repeat|acq|exam|study|series|tp|t|v|frame|f|slice|img"
_SCAN = re.compile(rf"(?P<person>.*[0-9].*?)[_\- .](?:(?P<word>{_REPEAT})[_\- ]?)?(?P<number>[0-9]{{1,4}})")
PLACE = re.compile(
    "(site|cent(er|re)|hosp(ital)?|vendor|scanner|fold|batch|cohort|group|data(set)?|task)[_\\- ]?[0-9]+$"
)
_MOST_SCANS = 9  # of one person, unless the name says that they are frames


def people_of(patients: Mapping[Scan, Patient]) -> dict[Scan, Scan]:
    """The person of each scan that shares one. A pattern's group `person` overrules the names."""
    if any(patient.person for patient in patients.values()):
        people = {scan: subject_key(patient.person or patient.subject) for scan, patient in patients.items()}
    else:
        # Another data set's sequences are no views here, but they still show one person.
        views = (*VIEWS, *SEQUENCES)
        subjects = {scan: patient.with_view(views).scan.subject for scan, patient in patients.items()}
        by_name = _by_name(set(subjects.values()))
        people = {scan: by_name.get(subject, subject) for scan, subject in subjects.items()}
    n_scans = Counter(people.values())
    return {scan: Scan(person) for scan, person in people.items() if n_scans[person] > 1}


def _by_name(names: set[str]) -> dict[str, str]:
    """`P001-2` is a scan of `P001`. But in `site1_002` and `2018_17` the last number is the patient's."""
    matches = filter(None, map(_SCAN.fullmatch, names))
    scans = {match[0]: match for match in matches if not PLACE.search(match["person"])}
    numbers: dict[str, list[int]] = {}
    for match in scans.values():
        numbers.setdefault(match["person"], []).append(int(match["number"]))
    every = sorted(number for of_person in numbers.values() for number in of_person)
    is_serial = len(numbers) > 1 and every == list(range(every[0], every[0] + len(every)))

    def is_plain(match: re.Match[str]) -> bool:
        person, has_one_digit = match["person"], len(match["number"]) == 1
        if match["word"] or re.search("video|clip|cine|seq|patient|subj|sub-", person):
            return True
        # A person's number has several digits, and a centre's or a year's patients are many.
        is_numbered = len(re.findall("[0-9]", person)) > 1 and not re.fullmatch("(19|20)[0-9]{2}", person)
        is_few = max(map(len, numbers.values())) <= _MOST_SCANS
        return is_few and (has_one_digit or (is_numbered and not is_serial and len(numbers) > 1))

    return {name: subject_key(match["person"]) for name, match in scans.items() if is_plain(match)}


def notes_on_people(patients: Patients) -> Iterator[Note]:
    """A note if several patients count as one person. The views of one subject need none."""
    subjects = Patients.of(Patient(patient.subject, person=patient.person) for patient in patients.values())
    if people := people_of(subjects):
        first = next(iter(people.values()))
        example = [str(subjects[scan]) for scan in people if people[scan] == first]
        n_people = len({people.get(scan, scan) for scan in subjects})
        template = "The {n:count patient} are {n_people} " + ("people" if n_people > 1 else "person")
        template += ": {example:few 3} are one. Intervals and tests count people."
        if not any(patient.person for patient in subjects.values()):
            template += " If the names mislead, give --reference-pattern the group person."
        yield Note(template, n=len(subjects), n_people=n_people, example=example)
