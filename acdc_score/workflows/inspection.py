"""Reads one patient's files and notes what is wrong with them. `score`, `check` and `pack` share it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from acdc_score.core.explanations import explain_case, explain_phases, swapped_phases, swapped_ventricles
from acdc_score.core.geometric import Comparison, Segmentation
from acdc_score.files.sources import Entry
from acdc_score.findings import Finding, Problem
from acdc_score.model.cases import STRUCTURES, Case
from acdc_score.model.measures import Status
from acdc_score.model.options import Options
from acdc_score.model.volumes import LabelMap
from acdc_score.workflows.planning import PatientTask
from acdc_score.workflows.reading import Truth, read_prediction, read_truth


@dataclass
class Inspection:
    """One run's files of one patient. A case that could not be read has only its status."""

    predictions: dict[Case, Segmentation] = field(default_factory=dict)
    comparisons: dict[Case, Comparison] = field(default_factory=dict)  # where the reference has labels
    unread: dict[Case, Status] = field(default_factory=dict)
    doubtful_for_itk: dict[Case, Entry] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)


def read_truths(task: PatientTask) -> tuple[dict[Case, Truth], list[Finding]]:
    labels, name = task.options.labels, task.patient.name
    truths = {
        case: read_truth(source, labels if task.has_labels else None)
        for case, source in task.references.items()
    }
    labelled = {case: truth.segmentation for case, truth in truths.items() if truth.segmentation}
    findings = []
    for case, segmentation in labelled.items():
        if problem := swapped_ventricles(segmentation.labels, labels, "--labels"):
            findings.append(problem.at("", name, case.phase, _path_of(task.references[case])))
    # Where a name or an Info.cfg states the phases, the reference is believed.
    if task.phases_by_order and len(labelled) == 2 and (problem := swapped_phases(*labelled.values())):
        advice = "The lower frame was taken for ED. If it is not, add the patient's Info.cfg."
        findings.append(problem._replace(advice=advice).at("", name))
    return truths, findings


def _path_of(file: object) -> str:
    return file.path if isinstance(file, Entry) else ""


def inspect_run(run: str, task: PatientTask, truths: Mapping[Case, Truth]) -> Inspection:
    seen, options, files = Inspection(), task.options, task.predictions[run]
    for case, file in files.items():
        if isinstance(file, Status):
            seen.unread[case] = file
            continue
        header, truth = truths[case]
        label_map, problems, plain_for_itk = read_prediction(file, header.grid if header else None, options)
        if label_map is None:
            seen.unread[case] = Status.INVALID
        else:
            seen.predictions[case] = prediction = Segmentation.of(label_map)
            if truth:
                seen.comparisons[case] = Comparison(prediction, truth)
            problems += _content_problems(prediction, seen.comparisons.get(case), options)
        if not plain_for_itk:
            seen.doubtful_for_itk[case] = file
        seen.findings += [problem.at(run, task.patient.name, case.phase, file.path) for problem in problems]
    # A swap of labels makes the LV's size say nothing about the phases.
    if len(seen.predictions) == 2 and not any(each.code == "labels-look-swapped" for each in seen.findings):
        problem = (
            explain_phases(*seen.comparisons.values())
            if seen.comparisons
            else swapped_phases(*seen.predictions.values())
        )
        if problem:
            seen.findings.append(
                problem.at(run, task.patient.name, file=_path_of(next(iter(files.values()))))
            )
    return seen


def _content_problems(
    prediction: Segmentation, pair: Comparison | None, options: Options
) -> Iterator[Problem]:
    expected = pair.reference.counts if pair else [1] * len(STRUCTURES)
    lacking = [
        name
        for name, own, true in zip(STRUCTURES, prediction.counts, expected, strict=True)
        if true and not own
    ]
    if lacking:
        yield Problem(
            "empty-structure",
            f"It has no {' and no '.join(lacking)}" + ", which the reference has" * bool(pair),
        )
    if pair and prediction.counts == expected and _are_equal(prediction.labels, pair.reference.labels):
        yield Problem("equals-reference", "It is the reference, voxel for voxel")
    labels = options.submission_labels
    explanation = (
        explain_case(pair, labels)
        if pair
        else swapped_ventricles(prediction.labels, labels, "--submission-labels")
    )
    if explanation:
        yield explanation


def _are_equal(first: LabelMap, second: LabelMap) -> bool:
    return first.corner == second.corner and np.array_equal(first.codes, second.codes)


def suspect_spacing(pixels_mm: set[tuple[float, ...]]) -> list[Finding]:
    """`pixels_mm` holds the in-plane sizes of all references that were read."""
    seen = "Every reference has pixels of exactly 1 x 1 mm, so their headers were probably lost"
    return [Problem("suspect-reference-spacing", seen).at("")] if pixels_mm == {(1.0, 1.0)} else []
