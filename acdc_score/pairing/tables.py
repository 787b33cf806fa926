"""A table of volumes as a run or as the reference: which row is which patient."""

import math
from pathlib import Path

from acdc_score.core.findings import Problem
from acdc_score.core.keys import PHASES, Case, Patient, case_order, find_patients, patient_key
from acdc_score.core.measures import Values
from acdc_score.core.text import first_few
from acdc_score.errors import UnusableReferenceError
from acdc_score.formats.sources import Source
from acdc_score.formats.tables.sheets import SheetError
from acdc_score.formats.tables.volume_table import VolumeRow, read_volume_table
from acdc_score.pairing.affixes import match_patients, on_affixes
from acdc_score.pairing.reference import Reference
from acdc_score.pairing.submission import Pairing


def _values_of(rows: dict[str, VolumeRow]) -> Values:
    measures = dict.fromkeys(name for row in rows.values() for name in row.values)
    return {name: {key: row.values.get(name, math.nan) for key, row in rows.items()} for name in measures}


def reference_from_table(path: Path) -> Reference:
    try:
        table = read_volume_table(path)
    except SheetError as error:
        raise UnusableReferenceError(f"The reference cannot be used. {error}") from None
    rows: dict[str, VolumeRow] = {}
    for row in table.rows:
        first = rows.setdefault(patient_key(row.patient), row)
        grows = row.values.get("lv_esv", 0) > row.values.get("lv_edv", math.inf)
        if first is not row:
            fault = f"It has {row.patient} on rows {first.number} and {row.number}. Keep one row per patient."
        elif grows:
            fault = f"In row {row.number} the LV is larger at ES than at ED. Correct it, or remove the row."
        elif row.faults:
            fault = str(row.faults[0])
        else:
            continue
        raise UnusableReferenceError(f"The reference {path.name} cannot be used. {fault}")
    if not rows:
        raise UnusableReferenceError(f"The reference {path.name} has no row of a patient.")
    cases = sorted((Case(key, phase) for key in rows for phase in PHASES), key=case_order)
    patients = {case.patient: Patient(rows[case.patient].patient) for case in cases}
    notes = [str(table.note)]
    return Reference(patients, dict.fromkeys(cases), notes=notes, values=_values_of(rows), path=path)


def pair_table(run: str, source: Source, reference: Reference) -> Pairing:
    (entry,), known = source.entries, reference.patients
    try:
        table = read_volume_table(Path(entry.on_disk), known)
    except SheetError as error:
        seen, _, advice = str(error).removesuffix(".").rpartition(". ")
        problem = Problem("unreadable-file", seen or advice, f"{advice}." if seen else "Correct the table.")
        return Pairing(run, values={}, findings=[problem.at(run, file=entry.path)])
    pairing = Pairing(run, notes=[str(table.note)])
    keys = {row.patient: _key_of(row.patient, reference) for row in table.rows}
    if not any(keys.values()) and (matched := match_patients(keys, known)):
        keys = {typed: patient_key(patient.name) for typed, patient in matched.items()}
        pairing.notes += [on_affixes(run, typed, matched[typed].name) for typed in list(matched)[:1]]
    by_patient: dict[str, list[VolumeRow]] = {}
    for row in table.rows:
        by_patient.setdefault(keys[row.patient], []).append(row)
    for row in by_patient.pop("", ()):
        problem = Problem(
            "unexpected-case", f"The reference has no {row.patient}, whom row {row.number} names"
        )
        pairing.findings.append(problem.at(run, row.patient, file=entry.path))
    for key, rows in by_patient.items():
        problems = rows[0].faults
        if len(rows) > 1:
            seen = f"Rows {first_few(row.number for row in rows)} give this patient"
            problems, rows[:] = [Problem("duplicate-case", seen, "Keep one.")], [rows[0]._replace(values={})]
        pairing.findings += [problem.at(run, known[key].name, file=entry.path) for problem in problems]
    if not by_patient:
        seen = (
            f"None of its rows is a patient of the reference: saw {first_few(keys, 1)}, expected a name "
            f"like {first_few((patient.name for patient in known.values()), 1)}"
        )
        pairing.findings = [Problem("no-cases", seen, "Name the patients as the reference does.").at(run)]
    pairing.patients, pairing.values = (
        set(by_patient),
        _values_of({key: rows[0] for key, rows in by_patient.items()}),
    )
    return pairing


def _key_of(typed: str, reference: Reference) -> str:
    keys = find_patients(typed, reference.patients) or reference.keys_by_alias.get(patient_key(typed), [])
    return keys[0] if len(keys) == 1 else ""
