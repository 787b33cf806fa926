"""A table of volumes as a run or as the reference: which row is which scan."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from acdc_score.core.findings import Problem
from acdc_score.core.keys import PHASES, Scan, by_subject
from acdc_score.core.patients import Patient, Patients, subject_key, with_views, without_zeros
from acdc_score.core.views import is_view, scans_with_volumes
from acdc_score.errors import UnusableReferenceError
from acdc_score.formats.sources import Source
from acdc_score.formats.tables.sheets import SheetError
from acdc_score.formats.tables.volume_table import VolumeRow, read_volume_table
from acdc_score.options.parsing import Options
from acdc_score.options.steps import CaseOptions
from acdc_score.pairing.affixes import match_patients, on_affixes
from acdc_score.pairing.frames import Pairing, SubmittedScan
from acdc_score.pairing.roster import ExpectedScan, Roster
from acdc_score.structs import replace


def roster_of_table(path: Path, options: Options) -> Roster:
    """A patient per row. Raises `UnusableReferenceError` for any row or cell that cannot be used."""
    try:
        table = read_volume_table(path)
    except SheetError as error:
        raise UnusableReferenceError(f"The reference cannot be used. {error}") from None
    names = (Patient(row.patient) for row in table.rows)
    patients = with_views(names, options.reading.dataset.names.views, options.cases.view)
    rows: dict[Scan, VolumeRow] = {}
    for patient, row in zip(patients, table.rows, strict=True):
        if (first := rows.setdefault(patient.scan, row)) is not row:
            fault = f"It has {row.patient} on rows {first.number} and {row.number}. Keep one row per patient."
        elif row.is_larger_at_es:
            fault = f"In row {row.number} the LV is larger at ES than at ED. Correct it, or remove the row."
        elif row.faults:
            fault = str(row.faults[0])
        else:
            continue
        raise UnusableReferenceError(f"The reference {path.name} cannot be used. {fault}")
    if not rows:
        raise UnusableReferenceError(f"The reference {path.name} has no row of a patient.")
    expected = [
        ExpectedScan(patient, dict.fromkeys(PHASES), table_row=rows[patient.scan].values)
        for patient in patients
    ]
    surfaces_m2 = {scan.subject: row.surface_m2 for scan, row in rows.items() if row.surface_m2}
    return Roster(expected, is_table=True, notes=[table.note], path=path, surfaces_m2=surfaces_m2)


def expected_by_table(path: Path, options: Options) -> list[ExpectedScan]:
    """The patients of a table that is measured alone. Its bad rows get their findings when it is paired."""
    names = (Patient(row.patient) for row in read_volume_table(path, visit=options.cases.visit).rows)
    patients = with_views(names, options.reading.dataset.names.views, options.cases.view)
    return [ExpectedScan(patient, dict.fromkeys(PHASES)) for patient in patients]


def with_views_of_runs(roster: Roster, submitted: Iterable[Patient], stated_view: str | None) -> Roster:
    """A table by subject expects each subject in the views that the runs have of it."""
    viewed = Patients.of(patient for patient in submitted if patient.view_spelling)
    if not viewed or any(patient.view_spelling for patient in roster.patients.values()):
        return roster
    by_view = {Scan("", scan.view): patient for scan, patient in viewed.items()}
    expected, subjects = [], by_subject(viewed)
    for row in roster.expected:
        views = [Scan("", scan.view) for scan in subjects.get(row.patient.scan.subject, ())] or list(by_view)
        with_row = _scans_of_row(views, stated_view)
        for view in views:
            patient = replace(row.patient, view=view.view, view_spelling=by_view[view].view_spelling)
            expected.append(
                replace(row, patient=patient, table_row=row.table_row if view in with_row else {})
            )
    return replace(roster, expected=expected)


def _scans_of_row(scans: Sequence[Scan], stated_view: str | None) -> list[Scan]:
    """Which of a subject's scans a row that names no view gives the volumes of."""
    return scans_with_volumes([scan for scan in scans if is_view(scan.view, stated_view or "")] or scans)


def pair_table(run: str, source: Source, roster: Roster, options: CaseOptions) -> Pairing:
    """Matches the rows of a run's table. A bad row or cell is a finding, and gives no value."""
    known = roster.patients
    (entry,), pairing = source.entries, Pairing(lacking=SubmittedScan(table_row={}))
    try:
        table = read_volume_table(Path(entry.on_disk), known, options.visit)
    except SheetError as error:
        problem = error.problem.reworded(advice=error.problem.advice or "Correct the table.")
        return replace(pairing, findings=[problem.at(run, file=entry.path)])
    pairing.notes.append(table.note)
    pairing.models = table.models
    scans = {row.patient: _scans_named(row.patient, known) for row in table.rows}
    if not any(scans.values()) and (matched := _matched_by_affixes(scans, known)):
        scans = {typed: known.find(str(patient)) for typed, patient in matched.items()}
        pairing.notes.append(on_affixes(run, *next(iter(matched.items()))))
    rows: dict[Scan, list[VolumeRow]] = {}
    for row in table.rows:
        pairing.scans |= dict.fromkeys(scans[row.patient], pairing.lacking)
        for scan in _scans_of_row(scans[row.patient], options.view):
            rows.setdefault(scan, []).append(row)
        if not scans[row.patient]:
            seen = "The reference has no {patient}, whom row {row} names"
            problem = Problem("unexpected-case", seen, patient=Patient(row.patient), row=row.number)
            pairing.findings.append(problem.at(run, Patient(row.patient), file=entry.path))
    for scan, (row, *repeats) in rows.items():
        problems, numbers = row.faults, [each.number for each in rows[scan]]
        if repeats:
            problems = [
                Problem("duplicate-case", "Rows {rows:few} give this patient", "Keep one.", rows=numbers)
            ]
        elif row.is_larger_at_es and not roster.has_reference:
            seen = "In row {row} the LV is larger at ES than at ED"
            problems = [
                Problem("phases-look-swapped", seen, "Correct it, or remove the row.", row=row.number)
            ]
        else:
            pairing.scans[scan] = SubmittedScan(table_row=row.values)
            pairing.surfaces_m2 |= {scan.subject: row.surface_m2} if row.surface_m2 else {}
        pairing.findings += [problem.at(run, known[scan], file=entry.path) for problem in problems]
    if not rows:
        seen = (
            "None of its rows is a patient of the reference: saw {saw:few 1}, "
            "expected a name like {known:few 1}"
        )
        advice, names = "Name the patients as the reference does.", list(map(str, known.values()))
        pairing.findings = [Problem("no-cases", seen, advice, saw=list(scans), known=names).at(run)]
    return pairing


def _scans_named(typed: str, known: Patients) -> list[Scan]:
    """All views of the one subject that a cell names. An alias that several subjects share names none."""
    scans = known.find(typed) or known.by_alias.get(subject_key(typed), [])
    if not scans and typed.isdigit():
        scans = [
            scan for alias, named in known.by_alias.items() if without_zeros(alias) == typed for scan in named
        ]
    return scans if len(by_subject(scans)) == 1 else []


def _matched_by_affixes(spellings: Collection[str], known: Patients) -> dict[str, Patient] | None:
    subjects = Patients.of(Patient(patient.subject) for patient in known.values())
    return match_patients(spellings, known) or match_patients(spellings, subjects)
