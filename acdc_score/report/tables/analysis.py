"""Summaries of --analyze: poor slices from base to apex, anatomical faults, and Dice by way of averaging."""

import math
from collections import Counter
from collections.abc import Iterator

from acdc_score.core.keys import ALL, RunKey
from acdc_score.core.table import Table
from acdc_score.report.exhibits import Cell, Column, Exhibit, Section, headed, texts, under
from acdc_score.report.wording import cut_note, hint, number
from acdc_score.results.outcome import Outcome
from acdc_score.results.rows import ReviewQualityRow, SliceRow
from acdc_score.summary.review_order import DICE_LOSS, EF_ERROR

POOR_DICE = 0.70
N_BINS = 10
_NAMES = {"lv": "The LV", "rv": "The RV", "myo": "The myocardium"}
# What each fault of anatomy.csv means, within one slice.
FAULTS = {
    **{f"{code}-split": f"{name} is in several pieces" for code, name in _NAMES.items()},
    **{f"{code}-hole": f"{name} has a hole" for code, name in _NAMES.items()},
    **{f"{code}-concave": f"{name} has a deep dent" for code, name in _NAMES.items()},
    **{f"{code}-not-round": f"{_NAMES[code]} is far from round" for code in ("lv", "myo")},
    "lv-touches-background": "The LV lacks part of its wall",
    "lv-touches-rv": "The LV touches the RV",
    "rv-detached": "The RV does not touch the myocardium",
    "rv-myo-gap": "The RV leaves a gap to the myocardium",
}


def dice_by_bin(slices: Table[SliceRow]) -> dict[tuple[RunKey, str], list[list[float]]]:
    """By run and structure: the Dice of the slices in each tenth from base to apex."""
    binned: dict[tuple[RunKey, str], list[list[float]]] = {}
    for run, structure, position, dice in slices.select("run", "structure", "position", "dice").rows:
        if not math.isnan(position):
            if (run, structure) not in binned:
                binned[run, structure] = [[] for _ in range(N_BINS)]
            # The slack keeps 3/10 in the fourth bin, however it was rounded.
            binned[run, structure][min(int(position * N_BINS + 1e-9), N_BINS - 1)].append(dice)
    return binned


def _leading(outcome: Outcome, most_runs: int | None) -> tuple[list[RunKey], list[str]]:
    """The runs to show, and a note if those are not all."""
    runs = outcome.ranked_runs
    return runs[:most_runs], cut_note(len(runs[:most_runs]), len(runs), "runs")


def poor_slices(outcome: Outcome, most_runs: int | None = None) -> Exhibit:
    """The share of slices with a poor Dice, in each tenth of the heart from base to apex."""
    runs, notes = _leading(outcome, most_runs)
    binned = dice_by_bin(outcome.tables["slices"])
    sections = []
    for run in runs:
        rows = []
        for structure in outcome.cohort_of(run).structures:
            bins = binned.get((run, structure), [[]] * N_BINS)
            poor = [sum(dice < POOR_DICE for dice in in_bin) for in_bin in bins]
            shares = (
                f"{100 * n / len(dice):.0f}" if dice else "-" for n, dice in zip(poor, bins, strict=True)
            )
            rows.append(texts(structure, *shares, f"{sum(poor)} of {sum(map(len, bins))}"))
        sections.append(Section(rows, str(run)))
    titles = ["base", *map(str, range(2, N_BINS)), "apex"]
    columns = [*headed("Structure"), *under("% of the slices in each tenth", *titles), Column("Slices")]
    return Exhibit(f"Slices under Dice {POOR_DICE:.2f}, from base to apex", columns, sections, notes)


def faulty_patients(outcome: Outcome, most_runs: int | None = None) -> Exhibit:
    """How many patients and slices of each run have an anatomical fault."""
    runs, notes = _leading(outcome, most_runs)
    by_run = outcome.tables["anatomy"].grouped("run")
    rows = []
    for run in runs:
        faults, cohort = by_run[run,].rows if (run,) in by_run else [], outcome.cohort_of(run)
        patients = {fault.patient for fault in faults}
        not_in_reference = {fault.patient for fault in faults if not fault.in_reference}
        slices = {(fault.patient, fault.phase, fault.slice) for fault in faults}
        commonest = [name for name, _ in Counter(fault.fault for fault in faults).most_common(1)] or ["-"]
        counts = f"{len(patients)} of {cohort.n_patients}", len(not_in_reference), len(slices)
        rows.append(texts(run, cohort.standings[run].n_failed, *counts, *commonest))
    columns = headed("Run", "Failed", "Patients", "Own", "Slices", "Commonest")
    meaning = "Own: patients with a fault that the reference's slice does not have. "
    meaning += "A failed structure shows no fault."
    return Exhibit("Patients with an anatomical fault", columns, [Section(rows)], [meaning, *notes])


def review_quality(outcome: Outcome, most_runs: int | None = None) -> Iterator[Exhibit]:
    """How well the order of review finds the errors. It is shown only if --analyze itself was typed."""
    if not ("review_quality" in outcome.tables and outcome.display.review):
        return
    runs, notes = _leading(outcome, most_runs)
    by_run = {run: outcome.rows("review_quality", [run]) for run in runs}
    sections = [Section(list(map(_quality_cells, rows)), str(run)) for run, rows in by_run.items()]
    columns = headed("Error", "Spearman") + under("Area under risk-coverage", "this order", "chance", "best")
    meaning = "That is how well acdc-score measure would order these patients with no reference."
    note = hint(f"{meaning} A lower area is better.", "A lower area is better.")
    yield Exhibit("Would review find the errors?", columns, sections, [note, *notes])


def _quality_cells(row: ReviewQualityRow) -> list[Cell]:
    title, decimals = {DICE_LOSS: ("1 - Dice", 3), EF_ERROR: ("LV EF error (points)", 2)}[row.error]
    return texts(title, number(row.spearman, 2), *(number(area, decimals) for area in row[4:]))


def levels_of_averaging(outcome: Outcome) -> Exhibit:
    """Mean Dice per slice, case and patient, and over all voxels."""
    tables = outcome.tables
    levels = tables["levels"].keyed("run", "structure", "level")
    breakdown = tables["breakdown"].keyed("run", "by", "level", "structure", "phase", "metric")
    titles = {"slice": "per slice", "case": "per case", "patient": "per patient", "pooled": "all voxels"}
    rows = []
    for run in outcome.ranked_runs:
        by_level = [levels.get((run, ALL, level)) for level in titles]
        means = [(row.dice, row.n_failed > 0) if row else (None, False) for row in by_level]
        interior = breakdown.get((run, "slices", "interior", ALL, ALL, "dice"))
        means.append((interior.mean, interior.n_failed > 0) if interior else (None, False))
        rows.append([Cell(str(run)), *(Cell(number(mean, 3), failed=failed) for mean, failed in means)])
    columns = headed("Run", *titles.values(), "interior")
    note = "The leaderboard's Dice is per case. "
    note += "Interior: per case, without the first and last labelled slice."
    return Exhibit("Mean Dice, by how it is averaged", columns, [Section(rows)], [note])
