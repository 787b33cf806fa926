"""`check`: is a submission fit to send? It reads every voxel and computes no score."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from acdc_score import pipeline
from acdc_score.checks.catalogue import CHECKS
from acdc_score.checks.records import Check, each_alone
from acdc_score.core.findings import Finding, Note, Problem, in_order, passes
from acdc_score.core.keys import HEART, PHASES, REFERENCE
from acdc_score.core.text import first_few
from acdc_score.datasets.dataset import Dataset
from acdc_score.errors import UsageError
from acdc_score.formats.images.itk import why_itk_refuses
from acdc_score.loading.study import Case
from acdc_score.options.parsing import Options
from acdc_score.pairing.arguments import PathLike, open_submissions
from acdc_score.pairing.names import is_acdc_patient, submitted_name
from acdc_score.pairing.planning import Plan
from acdc_score.parallel import Progress
from acdc_score.pipeline.examining import Examiner, nothing
from acdc_score.pipeline.resolving import Resolution
from acdc_score.pipeline.workplace import Workplace


class Verdict(NamedTuple):
    """What `check` or `pack` says of a submission."""

    ok: bool
    n_cases: int
    findings: list[Finding]
    notes: Sequence[Note] = ()


def check_submission(
    submission: PathLike, reference: PathLike | None, options: Options, progress: Progress | None = None
) -> Verdict:
    """Without a reference, the run's own names say which cases to expect."""
    sources = open_submissions(submission)
    if len(sources) > 1:
        raise UsageError(f"check takes one submission, but {submission} matches {first_few(sources)}.")
    plan = pipeline.discover(sources, reference, options)
    examiner = Examiner(
        plan.reading, nothing, checks=(*CHECKS, Check("ITK", _refused_by_itk, each_alone)), cost=0.5
    )
    resolution = pipeline.examine(plan, examiner, Workplace(options.work.jobs, progress))
    findings = in_order(
        [*resolution.findings, *_unofficial_names(plan.dataset, resolution)], options.reading.ignore
    )
    notes = [*resolution.notes, *resolution.on_ignored, *_unchecked(plan, reference is not None)]
    return Verdict(passes(findings, options.gates.strict), plan.n_predictions, findings, notes)


def _refused_by_itk(case: Case) -> Problem | None:
    file = case.run_map.file
    reason = file and not case.run_map.plain_for_itk and why_itk_refuses(file.entry)
    return Problem("itk-unreadable", "SimpleITK refuses it: {reason}", reason=reason) if reason else None


def submitted_view(dataset: Dataset) -> str | None:
    """What the names of the data set's submission form end with. None if it has no such form."""
    is_as_published = dataset.structures == HEART and dataset.phases == PHASES
    has_one_value_each = all(len(values) == 1 for values in dataset.labels.values)
    return dataset.names.submitted_view if is_as_published and has_one_value_each else None


def _unofficial_names(dataset: Dataset, resolution: Resolution) -> Iterator[Finding]:
    if (view := submitted_view(dataset)) is None:
        return
    for run in resolution.studies.keys() - {REFERENCE}:
        for key, case in resolution.cases_of(run).items():
            patient, advice = resolution.patients[key.scan], ""
            if case.path not in ("", expected := submitted_name(patient, key.phase, view)):
                seen = "The challenge expects {name}, at the top of the folder"
            elif case.path and not view and not is_acdc_patient(key.scan):
                seen = "The challenge expects patientNNN_{phase}.nii.gz"
                advice = "If this is not meant for ACDC, pass --dataset or --ignore unofficial-name."
            else:
                continue
            yield Problem("unofficial-name", seen, advice, name=expected, phase=key.phase).at(
                run, patient, key.phase, case.path
            )


def _unchecked(plan: Plan, has_reference: bool) -> Iterator[Note]:
    sources = (
        source for task in plan.tasks for each in task.expected.values() for source in each.cases.values()
    )
    if not has_reference:
        yield Note(
            "Without a reference, completeness and shapes went unchecked. Pass a reference or an index."
        )
    elif n_without := sum(source is None for source in sources):
        yield Note("The reference has no image for {n:count case}, whose shapes went unchecked.", n=n_without)
