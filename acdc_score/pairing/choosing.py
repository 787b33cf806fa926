"""Which patients and phases count, by --patients, --view, --phase, --subset and --common."""

from collections.abc import Collection, Iterable, Mapping

from acdc_score.core.findings import Finding
from acdc_score.core.keys import Scan
from acdc_score.core.patients import Patients, views_of
from acdc_score.core.text import first_few
from acdc_score.core.views import is_view
from acdc_score.errors import UsageError
from acdc_score.formats.tables.patient_list import read_patient_list
from acdc_score.options.steps import CaseOptions


def chosen_phases(phases: tuple[str, ...], options: CaseOptions) -> tuple[str, ...]:
    """Those of the reference's phases that --phase leaves."""
    if options.phase and options.phase not in phases:
        raise UsageError(
            f"The reference's names give no phase, so --phase {options.phase} has nothing to choose."
        )
    return (options.phase,) if options.phase else phases


def wanted_patients(patients: Patients, options: CaseOptions) -> set[Scan]:
    """The scans that --patients and --view leave."""
    wanted = read_patient_list(options.patients, patients) if options.patients else set(patients)
    in_view = {scan for scan in wanted if options.view is None or is_view(scan.view, options.view)}
    if options.view is not None and not in_view:
        present = ", ".join(views_of(wanted)) or "none"
        raise UsageError(f"No chosen patient has the view {options.view}. Their views are: {present}.")
    return in_view


def choose_patients(
    present: Mapping[str, set[Scan]], wanted: set[Scan], options: CaseOptions
) -> dict[str, set[Scan]]:
    """The scans on which each run is scored. `present` holds those that each run has."""
    if options.subset:
        return {run: scans & wanted for run, scans in present.items()}
    # A run without any case has its finding, and must not empty the others' cohort.
    with_cases = {run: scans for run, scans in present.items() if scans}
    if options.common and with_cases and not (wanted := wanted.intersection(*with_cases.values())):
        raise UsageError(
            f"--common leaves no patient: {first_few(with_cases)} share none. Use --subset, "
            "or leave runs out."
        )
    return dict.fromkeys(present, wanted)


def about_chosen(
    findings: Iterable[Finding], chosen: Collection[Scan], known: Collection[Scan], phase: str | None
) -> list[Finding]:
    """Without the findings about patients of the reference, or about a phase, that do not count."""
    return [
        finding
        for finding in findings
        if (finding.patient is None or finding.patient.scan in chosen or finding.patient.scan not in known)
        and (phase is None or finding.phase in (phase, ""))
    ]
