"""Summaries of --analyze: poor slices from base to apex, anatomical faults, and Dice by way of averaging."""

import math
from collections import Counter
from collections.abc import Iterator

from acdc_score.core.keys import ALL, RunKey
from acdc_score.core.table import Table
from acdc_score.report.exhibits import Cell, Column, Exhibit, Section, number, texts
from acdc_score.results.outcome import Outcome
from acdc_score.results.rows import SliceRow
from acdc_score.summary.review_order import DICE_LOSS, EF_ERROR

POOR_DICE = 0.70
N_BINS = 10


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
    if most_runs is None or len(runs) <= most_runs:
        return runs, []
    return runs[:most_runs], [f"The first {most_runs} of {len(runs)} runs."]


def poor_slices(outcome: Outcome, most_runs: int | None = None) -> Exhibit:
    runs, notes = _leading(outcome, most_runs)
    binned = dice_by_bin(outcome.tables["slices"])
    sections = []
    for run in runs:
        rows = []
        for structure in outcome.cohort_of(run).structures:
            bins = binned.get((run, structure), [[]] * N_BINS)
            poor = [sum(dice < POOR_DICE for dice in in_bin) for in_bin in bins]
            shares = [
                f"{100 * count / len(in_bin):.0f}" if in_bin else "-"
                for count, in_bin in zip(poor, bins, strict=True)
            ]
            rows.append(texts(structure, *shares, f"{sum(poor)} of {sum(map(len, bins))}"))
        sections.append(Section(rows, str(run)))
    titles = ["base", *map(str, range(2, N_BINS)), "apex"]
    columns = [
        Column("Structure", is_name=True),
        *(Column(title, "% of the slices in each tenth") for title in titles),
        Column("Slices"),
    ]
    return Exhibit(f"Slices under Dice {POOR_DICE:.2f}, from base to apex", columns, sections, notes)


def faulty_patients(outcome: Outcome, most_runs: int | None = None) -> Exhibit:
    runs, notes = _leading(outcome, most_runs)
    by_run = outcome.tables["anatomy"].grouped("run")
    rows = []
    for run in runs:
        faults, cohort = by_run[run,].rows if (run,) in by_run else [], outcome.cohort_of(run)
        patients = {fault.patient for fault in faults}
        not_in_reference = {fault.patient for fault in faults if not fault.in_reference}
        slices = {(fault.patient, fault.phase, fault.slice) for fault in faults}
        commonest = [name for name, _ in Counter(fault.fault for fault in faults).most_common(1)] or ["-"]
        rows.append(
            texts(
                run,
                cohort.standings[run].n_failed,
                f"{len(patients)} of {cohort.n_patients}",
                len(not_in_reference),
                len(slices),
                *commonest,
            )
        )
    columns = [
        Column("Run", is_name=True),
        *map(Column, ("Failed", "Patients", "Own", "Slices", "Commonest")),
    ]
    meaning = (
        "Own: patients with a fault that the reference's slice does not have. "
        "A failed structure shows no fault."
    )
    return Exhibit("Patients with an anatomical fault", columns, [Section(rows)], [meaning, *notes])


def review_quality(outcome: Outcome, most_runs: int | None = None) -> Iterator[Exhibit]:
    """Only if --analyze itself was typed."""
    table, (runs, notes) = outcome.tables.get("review_quality"), _leading(outcome, most_runs)
    if not (table and outcome.display.review):
        return
    titles = {DICE_LOSS: ("1 - Dice", 3), EF_ERROR: ("LV EF error (points)", 2)}
    sections = [
        Section(
            [
                texts(
                    titles[row.error][0],
                    number(row.spearman, 2),
                    *(number(area, titles[row.error][1]) for area in row[4:]),
                )
                for row in table.rows
                if row.run == run
            ],
            str(run),
        )
        for run in runs
    ]
    columns = [Column("Error", is_name=True), Column("Spearman")]
    columns += [Column(title, "Area under risk-coverage") for title in ("this order", "chance", "best")]
    note = (
        "That is how well acdc-score measure would order these patients with no reference. A lower "
        "area is better."
    )
    yield Exhibit("Would review find the errors?", columns, sections, [note, *notes])


def levels_of_averaging(outcome: Outcome) -> Exhibit:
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
    columns = [Column("Run", is_name=True), *map(Column, (*titles.values(), "interior"))]
    note = (
        "The leaderboard's Dice is per case. Interior: per case, without the first and last labelled slice."
    )
    return Exhibit("Mean Dice, by how it is averaged", columns, [Section(rows)], [note])
