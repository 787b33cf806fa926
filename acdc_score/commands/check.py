"""`check`: is a submission fit to send? It reads every voxel and computes no score."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from acdc_score import pipeline
from acdc_score.checks.catalogue import CHECKS
from acdc_score.checks.content import each_on_its_own
from acdc_score.checks.evidence import Examiner, nothing
from acdc_score.checks.records import Check
from acdc_score.core.findings import Finding, Problem, in_order, passes
from acdc_score.core.keys import HEART, PHASES
from acdc_score.core.text import count_of, first_few
from acdc_score.datasets.dataset import Dataset
from acdc_score.errors import UsageError
from acdc_score.formats.images.itk import why_itk_refuses
from acdc_score.loading.studies import LoadedCase
from acdc_score.options.parsing import Options
from acdc_score.pairing.arguments import PathLike
from acdc_score.pairing.names import is_acdc_patient, submitted_name
from acdc_score.pairing.planning import Plan, open_submissions, own_reference, plan_tasks
from acdc_score.parallel import Progress


class Verdict(NamedTuple):
    ok: bool
    n_cases: int
    findings: list[Finding]
    notes: Sequence[str] = ()


def check_submission(
    submission: PathLike, reference_path: PathLike | None, options: Options, progress: Progress | None = None
) -> Verdict:
    sources = open_submissions(submission)
    if len(sources) > 1:
        raise UsageError(f"check takes one submission, but {submission} matches {first_few(sources)}.")
    if reference_path is None:
        (source,) = sources.values()
        plan = plan_tasks(sources, own_reference([source], options), options)
    else:
        plan = pipeline.discover(sources, reference_path, options, needs_labels=False)
    checks = *CHECKS, Check("ITK", _refused_by_itk, each_on_its_own)
    resolution = pipeline.examine(
        plan, Examiner(plan.reading, nothing, checks), options.work.jobs, progress, cost=0.5
    )
    findings = in_order([*resolution.findings, *_unofficial_names(plan)], options.reading.ignore)
    notes = [*resolution.notes, *resolution.on_ignored, *_unchecked(plan, reference_path)]
    return Verdict(passes(findings, options.gates.strict), plan.n_predictions, findings, notes)


def _refused_by_itk(loaded: LoadedCase, _other: LoadedCase | None) -> Problem | None:
    reason = loaded.file and not loaded.reading.plain_for_itk and why_itk_refuses(loaded.file.entry)
    return Problem("itk-unreadable", f"SimpleITK refuses it: {reason}") if reason else None


def submitted_view(dataset: Dataset) -> str | None:
    """What the names of the data set's submission form end with. None if it has no such form."""
    is_as_published = dataset.structures == HEART and dataset.phases == PHASES
    has_one_value_each = all(len(values) == 1 for values in dataset.labels.values)
    return dataset.names.submitted_view if is_as_published and has_one_value_each else None


def _unofficial_names(plan: Plan) -> Iterator[Finding]:
    if (view := submitted_view(plan.dataset)) is None:
        return
    counted = {case for task in plan.tasks for case in task.references if case.phase in plan.phases}
    for run, pairing in plan.pairings.items():
        for case in counted.intersection(pairing.files):
            name, path = plan.reference.patients[case.patient].name, pairing.files[case][0].path
            if (expected := submitted_name(case, name, view)) != path:
                problem = Problem(
                    "unofficial-name", f"The challenge expects {expected}, at the top of the folder"
                )
            elif not view and not is_acdc_patient(case.patient):
                advice = "If this is not meant for ACDC, pass --dataset or --ignore unofficial-name."
                problem = Problem(
                    "unofficial-name", f"The challenge expects patientNNN_{case.phase}.nii.gz", advice
                )
            else:
                continue
            yield problem.at(run, name, case.phase, path)


def _unchecked(plan: Plan, reference_path: PathLike | None) -> Iterator[str]:
    if reference_path is None:
        yield "Without a reference, completeness and shapes went unchecked. Pass a reference or an index."
    elif n_without := sum(source is None for task in plan.tasks for source in task.references.values()):
        yield f"The reference has no image for {count_of(n_without, 'case')}, whose shapes went unchecked."
