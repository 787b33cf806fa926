"""What a run lacks, and which of its frames were read. Both are known only once the studies are examined."""

import itertools
from collections.abc import Iterator

from acdc_score.core.findings import Finding, Note, Problem
from acdc_score.core.keys import PHASES, REFERENCE, SINGLE, Status
from acdc_score.core.measures import CINE
from acdc_score.core.views import scans_with_volumes
from acdc_score.pairing.planning import Plan
from acdc_score.pipeline.resolving import Resolution

_ADD_PATIENTS = "Add the missing patients, or pass --subset to take only those that the run has."


def missing_cases(plan: Plan, resolution: Resolution) -> Iterator[Finding]:
    """Nothing for a run without any case: its one `no-cases` says it all."""
    for run, pairing in ((run, pairing) for run, pairing in plan.pairings.items() if pairing.scans):
        for study in (study for study in resolution.studies[run].values() if study.is_table):
            problem = Problem("missing-case", "No row gives this patient", _ADD_PATIENTS)
            lacking = (scan for scan in scans_with_volumes(study.patients) if scan not in pairing.scans)
            yield from (problem.at(run, study.patients[scan]) for scan in lacking)
        cases = resolution.cases_of(run)
        phases = {key.phase for key, case in cases.items() if case.features != Status.MISSING}
        phases |= {
            str(name.phase) for each in pairing.scans.values() for name in each.names if name.phase in PHASES
        }
        for key in (key for key, case in cases.items() if case.features == Status.MISSING):
            patient = resolution.patients[key.scan]
            advice = "" if key.scan in pairing.scans else _ADD_PATIENTS
            if key.phase not in phases and len(phases) == 1:
                advice = "The run has only {phase}: pass --phase {phase} to score that phase alone."
            name = "{patient}.nii.gz" if key.phase == SINGLE else "{patient}_{lacking}.nii.gz"
            facts = {"patient": patient, "lacking": key.phase, "phase": min(phases, default="")}
            problem = Problem("missing-case", "No file gives this case; expected " + name, advice, **facts)
            yield problem.at(run, patient, key.phase)


def notes_on_series(plan: Plan, resolution: Resolution) -> Iterator[Note]:
    """Which frames of a series count, by the example of the first subject that has one."""
    examined = (task for task in plan.tasks if task.subject in resolution.studies[REFERENCE])
    for task in itertools.islice(
        (task for task in examined if task.has_series and CINE not in task.groups), 1
    ):
        patient = resolution.patients[next(iter(task.expected))]
        studies = (resolution.studies[run][task.subject] for run in (*task.runs, REFERENCE))
        cases = (item for study in studies for item in study.cases.items() if item[0].scan == patient.scan)
        frames = {key.phase: case.frame for key, case in cases if case.frame is not None}
        which = "in {patient}, {frames}, counted from 0" if frames else "the files of those frames count"
        yield Note(
            "Of a series only ED and ES are read: " + which + ". With --measures cine, every frame is.",
            patient=str(patient),
            frames=" and ".join(f"{phase} is frame {frame}" for phase, frame in frames.items()),
        )
