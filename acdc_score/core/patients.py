"""Patients: how their names are spelt, and what is known of them."""

import math
import re
from collections.abc import Iterable, Mapping
from functools import cached_property

from acdc_score.core.grouping import group_by
from acdc_score.core.keys import SINGLE, Key, Scan, by_subject
from acdc_score.core.text import folded
from acdc_score.core.views import PLANES
from acdc_score.structs import Struct, replace

HEIGHTS_CM, WEIGHTS_KG = (30, 280), (1, 700)  # outside these, the number is in another unit
MOST_HEIGHT_M = HEIGHTS_CM[1] / 100
_NUMBERED_PATIENT = re.compile(r"patient[_\- ]?([0-9]+)")
_AFTER_PATIENT = r"(?i)[_\- ](e[ds]|frame[_\- ]?[0-9]+)([_\- ][a-z0-9]+)?(\.[a-z.]+)?\Z"


def subject_key(spelling: str) -> str:
    """The form in which names are matched: `Patient-7` and `patient0007` give `patient007`."""
    key = folded(spelling.strip())
    numbered = _NUMBERED_PATIENT.fullmatch(key)
    return "patient" + numbered[1].lstrip("0").zfill(3) if numbered else key


def without_zeros(name: str) -> str:
    """A number as a spreadsheet saves it. Any other name stays as it is."""
    return name.lstrip("0") or name if name.isdigit() else name


def body_surface_m2(height_cm: float | None, weight_kg: float | None) -> float | None:
    """By Du Bois's formula."""
    if not (height_cm and weight_kg):
        return None
    return 0.007184 * math.pow(weight_kg, 0.425) * math.pow(height_cm, 0.725)


def body_mass_index(height_cm: float, weight_kg: float) -> float:
    """In kg per square metre of height."""
    return weight_kg / (height_cm / 100) ** 2


def is_a_body(height_cm: float, weight_kg: float) -> bool:
    """Whether a person can have both. If not, one of them is mistyped or in another unit."""
    sizes = (height_cm, HEIGHTS_CM), (weight_kg, WEIGHTS_KG)
    return (
        all(least <= size <= most for size, (least, most) in sizes)
        and 7 <= body_mass_index(height_cm, weight_kg) <= 100
    )


class Patient(Struct, frozen=True, dict=True):
    """What is known of one scan, apart from its voxels. It prints as its files spell it."""

    subject: str  # as it is spelt, without the view
    view: str = ""
    view_spelling: str = ""  # what its files add to the subject, such as `_sa`
    frames: Mapping[str, int] = {}  # the numbers of ED and ES
    first_frame: int | None = None  # the number of a series' first frame, where that is known
    group: str = ""
    height_cm: float | None = None
    weight_kg: float | None = None
    person: str = ""  # whose scan it is, if a pattern says so
    aliases: tuple[str, ...] = ()  # what else its files call it, such as DICOM's PatientID

    @cached_property
    def scan(self) -> Scan:
        return Scan(subject_key(self.subject), self.view)

    def __hash__(self) -> int:
        return hash(self.scan)

    def __str__(self) -> str:
        return self.subject + self.view_spelling

    def case_name(self, phase: str) -> str:
        """As in `patient001_ED`."""
        return str(self) if phase == SINGLE else f"{self}_{phase}"

    @property
    def frame_indices(self) -> dict[str, int]:
        """The frames of ED and ES, counted from 0."""
        return {phase: number - (self.first_frame or 0) for phase, number in self.frames.items()}

    @property
    def body_surface_m2(self) -> float | None:
        return body_surface_m2(self.height_cm, self.weight_kg)

    def with_view(self, views: Iterable[str]) -> "Patient":
        """Reads a name from outside: `A1K2P5_sa` is the subject `A1K2P5` in the view `SA`."""
        for view in () if self.view_spelling or self.subject.isalnum() else views:
            subject, ending = self.subject[: -len(view) - 1], self.subject[-len(view) - 1 :]
            if subject and ending[0] in "_- " and ending[1:].upper() == view:
                return replace(self, subject=subject, view=view, view_spelling=ending)
        return self


def with_views(patients: Iterable[Patient], views: Iterable[str], stated: str | None) -> list[Patient]:
    """Tells each name's view from its subject. If no name has one, --view may state a plane."""
    stated = (stated or "").upper()
    known = list(filter(None, dict.fromkeys((*views, stated))))
    split = [patient.with_view(known) for patient in patients]
    if stated in PLANES and not views_of(split):
        return [replace(patient, view=stated) for patient in split]
    return split


def views_of(patients: Iterable[Patient | Scan]) -> list[str]:
    """The views that they have, in alphabetical order."""
    return sorted({patient.view for patient in patients} - {""})


class Patients(dict[Scan, Patient]):
    """Patients by scan, who can also be found by what people type. It must not change once it is made."""

    @classmethod
    def of(cls, patients: Iterable[Patient]) -> "Patients":
        return cls({patient.scan: patient for patient in patients})

    @cached_property
    def by_spelling(self) -> dict[str, Scan]:
        """Under the `subject_key` of the name as the files spell it."""
        return {subject_key(str(patient)): scan for scan, patient in self.items()}

    @cached_property
    def by_alias(self) -> dict[str, list[Scan]]:
        scans: dict[str, list[Scan]] = {}
        for scan, patient in self.items():
            for alias in set(map(subject_key, patient.aliases)):
                scans.setdefault(alias, []).append(scan)
        return scans

    @cached_property
    def _views_by_subject(self) -> dict[str, list[Scan]]:
        return by_subject(scan for scan, patient in self.items() if patient.view_spelling)

    def find(self, typed: str) -> list[Scan]:
        """For a patient, a bare number, or a case's name or path. A subject stands for all its views."""
        typed = typed.strip()
        file = re.split(r"[/\\]", typed.rstrip("/\\"))[-1]
        readings = list(map(subject_key, (typed, "patient" + typed, re.sub(_AFTER_PATIENT, "", file))))
        if scans := [self.by_spelling[key] for key in readings if key in self.by_spelling]:
            return scans[:1]
        readings += [typed.zfill(3)] if typed.isdigit() else []
        by_number = self._by_number.get(without_zeros(typed), [])
        return next(
            filter(None, map(self._views_by_subject.get, readings)),
            by_number if len(by_subject(by_number)) == 1 else [],
        )

    def names_of(self, places: Iterable[Key]) -> list[str]:
        """The patients of these cases, once each."""
        return list(dict.fromkeys(str(self[key.scan]) for key in places))

    def case_names(self, keys: Iterable[Key]) -> list[str]:
        return [self[key.scan].case_name(key.phase) for key in keys]

    @cached_property
    def _by_number(self) -> dict[str, list[Scan]]:
        return group_by(
            (scan for scan in self if scan.subject.isdigit()), lambda scan: without_zeros(scan.subject)
        )


ACDC_GROUPS = ("NOR", "MINF", "DCM", "HCM", "RV")


def acdc_group(spelling: str) -> str:
    """ACDC's own spelling of a diagnosis. Any other text is left as it is."""
    upper = spelling.upper()
    return "RV" if upper == "ARV" else upper if upper in ACDC_GROUPS else spelling
