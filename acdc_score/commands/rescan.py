"""`agreement --rescan`: how much the measures differ between scans of the same people."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from acdc_score.commands.score import measure_runs
from acdc_score.core.findings import Note, Problem, in_order
from acdc_score.core.keys import Scan, by_subject
from acdc_score.core.patients import Patients, without_zeros
from acdc_score.core.table import Table
from acdc_score.errors import UsageError
from acdc_score.formats.tables.sheets import is_table
from acdc_score.formats.tables.volume_table import read_volume_table
from acdc_score.options.parsing import Options, flags_given
from acdc_score.pairing.affixes import match_patients
from acdc_score.pairing.arguments import RunPaths, given_paths, named_runs, run_name_of
from acdc_score.pipeline.workplace import Workplace
from acdc_score.results.files import VIEW, describe
from acdc_score.results.outcome import Outcome
from acdc_score.results.rows import PatientRow, RepeatabilityRow
from acdc_score.results.runs import Reference
from acdc_score.stats.intervals import repeatability
from acdc_score.structs import replace
from acdc_score.summary.people import people_of
from acdc_score.version import AGREEMENT

_OF_OVERLAPS = ("metrics", "also", "nsd_tolerance", "percent", "resample")


def measure_repeatability(paths: RunPaths, options: Options) -> Outcome:
    """Each visit is measured as `measure` does it, on its own grids."""
    visits = [
        measure_runs({name: path}, each, Workplace(options.work.jobs))
        for name, path, each in _visits(paths, options)
    ]
    patients = Patients({scan: patient for visit in visits for scan, patient in visit.patients.items()})
    rows: list[PatientRow] = [row for visit in visits for row in visit.rows("patients")]
    people, dataset = _people([visit.patients for visit in visits], patients), visits[0].dataset
    values: dict[tuple[str, str], dict[str, list[float]]] = {}  # by measure and view, then by person
    for row in (row for row in rows if not math.isnan(row.value)):
        by_person = values.setdefault((row.measure, row.patient.view), {})
        by_person.setdefault(people[row.patient.scan], []).append(row.value)
    figures, views, paired, units = [], [], set[str](), {row.measure: row.unit for row in rows}
    for (name, view), by_person in values.items():
        if repeated := {person: numbers for person, numbers in by_person.items() if numbers[1:]}:
            figures.append(
                RepeatabilityRow(name, units[name], len(repeated), *repeatability(list(repeated.values())))
            )
            views.append(view)
            paired.update(repeated)
    table: Table[Any] = Table.of(RepeatabilityRow, figures)
    if len(set(views)) > 1:
        with_views = [(*row, view) for row, view in zip(figures, views, strict=True)]
        table = Table({**table.types, VIEW: "text"}, with_views)

    findings = [finding for visit in visits for finding in visit.findings]
    if not figures:
        advice = "Give a person's scans one name, or a --name-pattern with the group `person`."
        findings.append(Problem("no-cases", "Nobody has a measure from two scans", advice).at(""))
    alone = [str(patient) for scan, patient in patients.items() if people[scan] not in paired]
    notes = [*dict.fromkeys(note for visit in visits for note in visit.notes), *_on_unused(alone, options)]
    settings = {name: visits[0].settings[name] for name in ("strict", "ignore")} | {"rescan": True}
    runs = {
        name: {key: run[key] for key in ("ignored", "repaired")}
        for visit in visits
        for name, run in visit.manifest["runs"].items()
    }
    tables: dict[str, Table[Any]] = {"repeatability": table, "patients": Table.of(PatientRow, rows)}
    manifest = describe(AGREEMENT, settings) | {"runs": runs}
    return Outcome(manifest, tables, in_order(findings), notes, Reference(dataset, patients, {}))


def _visits(paths: RunPaths, options: Options) -> Iterator[tuple[str, Path, Options]]:
    """The name, the path and the options of each. As between readers, the first stands for the reference."""
    names = {given: name for name, given in named_runs(paths, run_name_of).items()}
    first, *others = given_paths(paths)
    cases = options.cases
    if not others and is_table(first.path):
        if (n_visits := read_volume_table(first.path, visit=0).n_visits) < 2:
            raise UsageError(
                f"--rescan needs two scans of each person, and {first.path.name} has one row for each."
            )
        for at in range(n_visits):
            yield f"{names[first]} {at + 1}", first.path, replace(options, cases=replace(cases, visit=at))
        return
    pattern, array = cases.reference_pattern or cases.name_pattern, cases.reference_array or cases.array
    reading = replace(options.reading, submission_labels=None) if others else options.reading
    yield (
        names[first],
        first.path,
        replace(options, cases=replace(cases, name_pattern=pattern, array=array), reading=reading),
    )
    yield from ((names[given], given.path, options) for given in others)


def _people(visits: Sequence[Patients], everyone: Patients) -> Mapping[Scan, str]:
    """Whose each scan is: by its name, by a name such as `P001-2`, or without what one visit's names add."""
    subjects = {scan: without_zeros(scan.subject) for scan in everyone}  # which a spreadsheet drops
    if any(len({subjects[scan] for scan in visit}) < len(by_subject(visit)) for visit in visits):
        subjects = {scan: scan.subject for scan in everyone}
    is_stated = any(patient.person for patient in everyone.values())
    if not is_stated and len(set(subjects.values())) < sum(len(by_subject(visit)) for visit in visits):
        return subjects
    if people := people_of(everyone):
        return subjects | {scan: person.subject for scan, person in people.items()}
    for visit in visits[1:]:
        matched = match_patients(list(map(str, visit.values())), visits[0]) or {}
        subjects |= {scan: subjects[matched[str(patient)].scan] for scan, patient in visit.items() if matched}
    return subjects


def _on_unused(alone: Collection[str], options: Options) -> Iterator[Note]:
    if alone:
        yield Note("These have no measure from a second scan, and are left out: {names:few 10}.", names=alone)
    if flags := [flag for name, flag in flags_given(options, "agreement").items() if name in _OF_OVERLAPS]:
        yield Note("--rescan compares no voxels, so {flags:few} is not used.", flags=flags)
