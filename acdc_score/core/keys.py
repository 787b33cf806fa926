"""Patients, phases and structures."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from acdc_score.core.text import Word, first_few, folded, natural_order

ED, ES, SINGLE = "ED", "ES", "single"
PHASES = (ED, ES)
ALL = "all"

# The structures that every heart has. The clinical formulas and the anatomy rules know them by name.
LV, RV, MYO = "LV", "RV", "MYO"
HEART = (LV, RV, MYO)

_NUMBERED_PATIENT = re.compile(r"patient[_\- ]?([0-9]+)")


def patient_key(spelling: str) -> str:
    """The form in which patients are matched: `Patient-7` and `patient0007` give `patient007`."""
    key = folded(spelling.strip())
    numbered = _NUMBERED_PATIENT.fullmatch(key)
    return "patient" + numbered[1].lstrip("0").zfill(3) if numbered else key


_AFTER_PATIENT = re.compile(
    r"[_\- ](e[ds]|frame[_\- ]?[0-9]+)([_\- ][a-z0-9]+)?(\.[a-z.]+)?\Z", re.IGNORECASE
)


def find_patient(typed: str, known: Collection[str]) -> str:
    """The key for what a person typed: a patient, a bare number, or a case's name or path."""
    if (key := patient_key(typed)) in known:
        return key
    file = re.split(r"[/\\]", typed.strip().rstrip("/\\"))[-1]
    readings = [patient_key(text) for text in ("patient" + typed.strip(), _AFTER_PATIENT.sub("", file))]
    return next((reading for reading in readings if reading in known), key)


VIEWS = ("SA", "LA", "SAX", "LAX", "2CH", "3CH", "4CH")
LONG_AXIS = ("4CH", "2CH", "3CH", "LA", "LAX")  # the one that shows most comes first
BIPLANE = ("2CH", "4CH")
SEQUENCES = ("C0", "T2", "LGE")  # of MS-CMRSeg, where they play the part of views


def find_patients(typed: str, known: Collection[str]) -> list[str]:
    """Like `find_patient`, but a name without a view stands for each of the patient's views."""
    if (key := find_patient(typed, known)) in known:
        return [key]
    text = folded(typed.strip())
    subjects = dict.fromkeys((text, key, text.zfill(3) if text.isdigit() else text))
    keys = (f"{subject}_{view.lower()}" for subject in subjects for view in (*VIEWS, *SEQUENCES))
    return [key for key in keys if key in known]


def split_view(spelling: str, views: Collection[str]) -> tuple[str, str]:
    """`A1K2P5_sa` is the subject `A1K2P5` in the view `SA`. A name without a view is its own subject."""
    for view in views:
        subject, ending = spelling[: -len(view) - 1], spelling[-len(view) - 1 :]
        if subject and ending[0] in "_- " and ending[1:].upper() == view:
            return subject, view
    return spelling, ""


class Case(NamedTuple):
    """One patient, by key, at one phase."""

    patient: str
    phase: str

    @property
    def other_phase(self) -> "Case":
        return Case(self.patient, {ED: ES, ES: ED}.get(self.phase, self.phase))

    def __str__(self) -> str:
        return self.patient if self.phase == SINGLE else f"{self.patient}_{self.phase}"


def case_order(case: Case) -> tuple[object, str]:
    return natural_order(case.patient), case.phase


@dataclass(frozen=True)
class Patient:
    """What the reference says of a patient."""

    name: str
    frames: Mapping[str, int] = field(default_factory=dict)  # by phase
    group: str = ""
    height_cm: float | None = None
    weight_kg: float | None = None
    first_frame: int | None = None  # the number of a series' first frame, where that is known
    person: str = ""  # whose scan it is, if a pattern says so
    aliases: tuple[str, ...] = ()  # what else its files call it, as DICOM's PatientID
    view: str = ""  # each view of a subject is a patient of its own, whose name ends with it

    @property
    def subject(self) -> str:
        return split_view(self.name, [self.view] if self.view else [])[0]


def views_of(patients: Iterable[Patient]) -> list[str]:
    return sorted({patient.view for patient in patients} - {""})


def names_of(cases: Iterable[Case], patients: Mapping[str, Patient]) -> str:
    """The first few of their patients, as the reference spells them."""
    return first_few(dict.fromkeys(patients[case.patient].name for case in cases), 20)


ACDC_GROUPS = ("NOR", "MINF", "DCM", "HCM", "RV")


def acdc_group(spelling: str) -> str:
    """ACDC's own spelling of a diagnosis. Any other text is left as it is."""
    upper = spelling.upper()
    return "RV" if upper == "ARV" else upper if upper in ACDC_GROUPS else spelling


class Status(Word):
    OK = "ok"
    ABSENT = "absent"
    EMPTY = "empty"
    SPURIOUS = "spurious"
    MISSING = "missing"
    INVALID = "invalid"


FAILURES = frozenset(Status) - {Status.OK, Status.ABSENT}
