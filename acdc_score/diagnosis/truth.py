"""The classes, and the true label of each unit and patient."""

import hashlib
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from acdc_score.core.patients import ACDC_GROUPS, subject_key
from acdc_score.core.text import finite_number, first_few, natural_order
from acdc_score.diagnosis.model import PATIENT, UNIT, LabelLine, Level, class_name
from acdc_score.errors import UsageError
from acdc_score.version import DEFINITIONS

MOST_CLASSES = 100


def classes_in_order(
    lines: Sequence[LabelLine], predicted: Collection[str], order: Sequence[str]
) -> list[str]:
    """The classes from least to most severe. `predicted` holds those that any run names."""
    true = {line.label.casefold(): line.label for line in reversed(lines)}
    if max(len(true), len(order)) > MOST_CLASSES:
        raise UsageError(
            f"There are over {MOST_CLASSES} classes, which is the limit: {first_few(true.values())}."
        )
    if order:
        ordered = {class_name(name).casefold(): class_name(name) for name in order}
        if len(ordered) < len(order):
            raise UsageError(f"--order names a class twice: {','.join(order)}.")
        if unlisted := sorted(true[key] for key in true.keys() - ordered.keys()):
            raise UsageError(
                f"--order must list every class of the reference, but lacks {first_few(unlisted)}."
            )
        return list(ordered.values())
    names = set(true.values())
    # One class is half of a binary problem, whose other half only the runs can name.
    others = {name.casefold(): name for name in sorted(predicted) if name and name.casefold() not in true}
    if names <= {"0", "1"}:
        names = {"0", "1"}
    elif len(names) == len(others) == 1:
        names.update(others.values())
    if all(finite_number(name) is not None for name in names):
        return sorted(names, key=float)
    if lines[0].unit:
        raise UsageError(
            "With units, a patient's label is the most severe of its units. List the classes from least to "
            "most severe with --order, as in --order benign,malignant. "
            f"The reference has {first_few(sorted(names), 10)}."
        )
    # A few ACDC patients need not cover all five groups, and the others are no unknown classes.
    if names <= set(ACDC_GROUPS):
        names |= set(ACDC_GROUPS).intersection(predicted)
    return sorted(names, key=natural_order)


def in_row_order(lines: Iterable[LabelLine]) -> list[LabelLine]:
    return sorted(lines, key=lambda line: (natural_order(subject_key(line.patient)), line.unit.casefold()))


def levels_of(lines: Sequence[LabelLine], classes: Sequence[str]) -> list[Level]:
    """The unit level, if there are units, then the patient level. `lines` are in row order."""
    number_of = {name.casefold(): at for at, name in enumerate(classes)}
    labels = np.array([number_of[line.label.casefold()] for line in lines])
    numbers: dict[str, int] = {}
    patient_of = np.array([numbers.setdefault(subject_key(line.patient), len(numbers)) for line in lines])
    starts = np.flatnonzero(np.diff(patient_of, prepend=-1))
    names, places = [lines[start].patient for start in starts.tolist()], np.arange(len(starts))
    patients = Level(PATIENT, names, [""] * len(names), np.maximum.reduceat(labels, starts), places, places)
    if not lines[0].unit:
        return [patients]
    owners, units = [names[at] for at in patient_of], [line.unit for line in lines]
    return [Level(UNIT, owners, units, labels, patient_of, starts), patients]


def signature_of_labels(lines: Sequence[LabelLine]) -> str:
    listed = "\n".join(f"{subject_key(line.patient)}\t{line.unit}\t{line.label}".casefold() for line in lines)
    return f"v{DEFINITIONS}-diagnosis-{hashlib.sha256(listed.encode()).hexdigest()[:12]}"
