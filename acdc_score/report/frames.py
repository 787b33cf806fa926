"""The frames of a cine that the report names, and so must be able to show."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from operator import attrgetter

import numpy as np

from acdc_score.core.grouping import group_by
from acdc_score.core.keys import LV, PHASES, REFERENCE, RV, RunKey, Scan
from acdc_score.core.patients import Patient
from acdc_score.results.outcome import Outcome
from acdc_score.results.rows import FrameRow
from acdc_score.summary.review import told

MOST_CURVES = 6
FAILING_FRAMES = "Frames that fail"  # a column of the table of patients, whose numbers are links
# How far a frame's HD and Dice must lie from those of its cine's better frames, for it to fail.
_LEAST_FURTHER_MM, _LEAST_TIMES, _LEAST_DICE_LOST = 10, 2, 0.25

Curves = Mapping[str, Sequence[FrameRow]]  # of one patient, by structure


def worst_curves(rows: Sequence[FrameRow]) -> dict[Patient, Curves]:
    """Of one run: those furthest from the reference, or without one the roughest."""
    drawn = (row for row in rows if row.structure in (LV, RV) and not math.isnan(row.volume_ml))
    cines = {
        patient: group_by(of_patient, attrgetter("structure"))
        for patient, of_patient in group_by(drawn, attrgetter("patient")).items()
        if len({row.frame for row in of_patient}) > len(PHASES)
    }

    def largest_error_ml(curve: Sequence[FrameRow]) -> float:
        errors_ml = np.array([row.volume_ml - row.reference_volume_ml for row in curve])
        steps_ml = np.diff([row.volume_ml for row in curve], 2)
        return float(np.abs(steps_ml if np.isnan(errors_ml).all() else errors_ml).max(initial=0))

    worst_first = sorted(cines, key=lambda patient: -max(map(largest_error_ml, cines[patient].values())))
    return {patient: cines[patient] for patient in worst_first[:MOST_CURVES]}


def curved_frames(outcome: Outcome, runs: Collection[RunKey]) -> dict[Scan, list[int]]:
    """The frames that are points of the runs' charts of curves."""
    return {
        patient.scan: sorted({row.frame for curve in curves.values() for row in curve})
        for run in runs
        for patient, curves in worst_curves(outcome.rows("frames", [run])).items()
    }


def failing_frames(outcome: Outcome, run: RunKey) -> dict[Patient, dict[int, str]]:
    """By patient and frame: why it fails beside the reference, or else by a sign or a finding.

    The worst come first.
    """
    faults: list[tuple[float, Patient, int, str]] = []
    for curve in group_by(outcome.rows("frames", [run]), attrgetter("patient", "structure")).values():
        faults += [(rank, row.patient, row.frame, why) for rank, row, why in _outliers(curve)]
    scans = set(outcome.runs[run].scans)
    for scan, review in outcome.runs[run].review.items():
        signs = (sign for sign in told(review.signs) if isinstance(sign.phase, int))
        faults += [(0, outcome.patients[scan], int(sign.phase), sign.words) for sign in signs]
    for finding in (finding for finding in outcome.findings if finding.run == run.name):
        if finding.patient and finding.patient.scan in scans:
            patient = outcome.patients[finding.patient.scan]
            faults += [(0, patient, frame, finding.code) for frame in finding.problem.frames]
    failing: dict[Patient, dict[int, str]] = {}
    for _, patient, frame, why in sorted(faults, key=lambda fault: -fault[0]):
        failing.setdefault(patient, {}).setdefault(frame, why)
    return failing


def _outliers(curve: Sequence[FrameRow]) -> Iterator[tuple[float, FrameRow, str]]:
    """The frames in which one structure fails, each with a number that is larger the worse it is."""
    scored = [row for row in curve if not math.isnan(row.dice)]
    if len(scored) <= len(PHASES):
        return
    # Quartiles, as most of the frames may fail.
    usual_dice = np.percentile([row.dice for row in scored], 75)
    usual_mm = np.percentile([row.hd_mm for row in scored], 25)
    for row in scored:
        if row.dice == 0:
            yield math.inf, row, f"no {row.structure}" if row.volume_ml == 0 else f"{row.structure} Dice 0"
        elif row.hd_mm > max(usual_mm + _LEAST_FURTHER_MM, _LEAST_TIMES * usual_mm):
            yield row.hd_mm, row, f"{row.structure} HD {row.hd_mm:.1f} mm"
        elif row.dice < usual_dice - _LEAST_DICE_LOST:
            yield 1 - row.dice, row, f"{row.structure} Dice {row.dice:.2f}"


def named_frames(outcome: Outcome, runs: Collection[RunKey]) -> dict[Scan, list[int]]:
    """Those that fail or that a finding or a reason names, each with its neighbours round the cycle."""
    named: list[tuple[Scan, int]] = []
    for run in runs:
        named += [(each.scan, at) for each, frames in failing_frames(outcome, run).items() for at in frames]
    for finding in outcome.findings:
        if finding.run == REFERENCE and finding.patient:
            named += [(finding.patient.scan, frame) for frame in finding.problem.frames]
    last = {row.patient.scan: row.frame for row in outcome.rows("frames", runs)}
    frames: dict[Scan, set[int]] = {}
    for scan, frame in named:
        around = (frame - 1, frame, frame + 1)
        frames.setdefault(scan, set()).update(
            at % (last[scan] + 1) if scan in last else max(at, 0) for at in around
        )
    return {scan: sorted(of_scan) for scan, of_scan in frames.items()}
