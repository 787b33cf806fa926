"""Why a score is what it is, in words: from the rows alone, or from the analysis."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from acdc_score.measuring.slices import part_of_heart
from acdc_score.model.cases import ALL, SINGLE
from acdc_score.model.measures import Status
from acdc_score.model.outcome import Outcome
from acdc_score.model.rows import CauseRow, SliceRow
from acdc_score.model.text import count_of, first_few
from acdc_score.summary.hints import STRAY_GAP_MM
from acdc_score.views.cells import mean_of
from acdc_score.views.exhibits import Cell, Column, Exhibit, Section, number, texts

_PARTS = ("base", "middle", "apex")
_MOST_PATIENTS, _MOST_DETAILED_RUNS, _LINE_LETTERS = 5, 4, 80
_NOTABLE_MM, _NOTABLE_ML = 1.0, 1.0


class Cause(NamedTuple):
    """A sentence, and the place that shows it best."""

    text: str
    patient: str
    phase: str
    slice: int | None = None


def hint_lines(outcome: Outcome) -> Iterator[str]:
    """At most three, each for one line of a terminal. Several runs get only the first."""
    runs = outcome.ranked_runs
    with_strays = [run for run in runs if outcome.hints[run].n_cases_with_strays]
    remedy = "--analyze" if any(map(outcome.kept_largest, with_strays)) else "--analyze, --keep-largest"
    if len(runs) != 1:
        if with_strays:
            yield f"HD is far above HD95 in {first_few(with_strays, 3)}: stray voxels? Try {remedy}"
        return
    n_strays, bias, worst = outcome.hints[runs[0]]
    if n_strays:
        yield f"HD is far above HD95 in {count_of(n_strays, 'case')}: stray voxels? Try {remedy}"
    if bias:
        size = f"{abs(bias.excess):.0%} too {'large' if bias.excess > 0 else 'small'}"
        yield (
            f"The {bias.structure} is {size}, "
            f"and errs so in {bias.n_agreeing} of {bias.n_patients} patients. See where: --analyze"
        )
    if worst:
        lines = (
            f"Worst Dice: {', '.join(f'{name} {dice:.2f}' for name, dice in worst[:count])}. See: "
            "acdc-score show"
            for count in (3, 2, 1)
        )
        yield min(lines, key=lambda line: max(len(line), _LINE_LETTERS))


class Explainer:
    """One run of an outcome that has the table `causes`."""

    def __init__(self, outcome: Outcome, run: str) -> None:
        tables, self.structures = outcome.results.tables, outcome.cohort_of(run).structures

        def counts(row: Any) -> bool:
            is_absent = (
                row.run == run and self._scores[row.patient, row.phase, row.structure].status == Status.ABSENT
            )
            return bool(row.run == run and row.structure in self.structures and not is_absent)

        columns = tables["cases"].select("run", "patient", "phase", "structure", "status", "dice", "hd_mm")
        self._scores = {tuple(row[1:4]): _Scored(*row[4:]) for row in columns.rows if row[0] == run}
        self._causes: list[CauseRow] = list(filter(counts, tables["causes"].rows))
        self._slices: list[SliceRow] = list(filter(counts, tables["slices"].rows))

    def _scored(self, row: CauseRow) -> "_Scored":
        return self._scores[row.patient, row.phase, row.structure]

    def _gain_mm(self, row: CauseRow) -> float:
        return self._scored(row).hd_mm - row.hd_without_strays_mm

    def rows_of(self, structure: str) -> list[CauseRow]:
        return [row for row in self._causes if structure in (ALL, row.structure)]

    def mean(self, column: str, structure: str = ALL) -> float:
        return mean_of(getattr(row, column) for row in self.rows_of(structure))

    def n_cases_with_strays(self, structure: str = ALL) -> int:
        rows = self.rows_of(structure)
        return len({(row.patient, row.phase) for row in rows if row.stray_ml > 0 or self._gain_mm(row) > 0})

    def strays(self) -> Cause | None:
        now, cleaned = (
            mean_of(self._scored(row).hd_mm for row in self._causes),
            self.mean("hd_without_strays_mm"),
        )
        if not now - cleaned >= _NOTABLE_MM:
            return None
        worst = max(self._causes, key=self._gain_mm)
        return Cause(
            f"Stray voxels lie apart from the heart in {count_of(self.n_cases_with_strays(), 'case')}. "
            "Without them "
            f"the mean HD would be {cleaned:.1f} mm, not {now:.1f}. --keep-largest heart removes them.",
            worst.patient,
            worst.phase,
        )

    def volume_error(self) -> Cause | None:
        errors = {
            (name, part): self.mean(f"error_{part}_ml", name) for name in self.structures for part in _PARTS
        }
        (structure, part), error_ml = max(
            errors.items(), key=lambda item: 0 if math.isnan(item[1]) else abs(item[1])
        )
        if not abs(error_ml) >= _NOTABLE_ML:
            return None
        worst = max(self.rows_of(structure), key=lambda row: error_ml * getattr(row, f"error_{part}_ml"))
        return Cause(
            f"The largest volume error is at the {structure}'s {part}: {_too(error_ml)} per case.",
            worst.patient,
            worst.phase,
            self._worst_slice(worst, part),
        )

    def worst_patients(self, most: int = _MOST_PATIENTS) -> Iterator[Cause]:
        """By mean Dice, each explained by its worst row."""
        by_patient: dict[str, list[CauseRow]] = {}
        for row in self._causes:
            by_patient.setdefault(row.patient, []).append(row)
        dice = {name: mean_of(self._scored(row).dice for row in rows) for name, rows in by_patient.items()}
        for patient in sorted((name for name in dice if dice[name] < 1), key=dice.__getitem__)[:most]:
            row = min(by_patient[patient], key=lambda row: self._scored(row).dice)
            words, index = self._in_words(row)
            when = "" if row.phase == SINGLE else f" at {row.phase}"
            where = "" if index is None else f", most in slice {index}"
            gain_mm = max(map(self._gain_mm, by_patient[patient]))
            strays = f" Strays add {gain_mm:.0f} mm to an HD." if gain_mm > STRAY_GAP_MM else ""
            yield Cause(
                f"{patient}, Dice {dice[patient]:.3f}: {words}{when}{where}.{strays}",
                patient,
                row.phase,
                index,
            )

    def _in_words(self, row: CauseRow) -> tuple[str, int | None]:
        status, name = self._scored(row).status, row.structure
        if status in (Status.MISSING, Status.INVALID):
            return f"the file is {status}", None
        index = self._worst_slice(row)
        if status != Status.OK:
            return (
                f"no {name} is drawn" if status == Status.EMPTY else f"a {name} is drawn that is not there",
                index,
            )
        slices = self._slices_of(row)
        wrong_ml = sum(map(_wrong, slices))
        worst = next(found for found in slices if found.slice == index)
        part = part_of_heart(worst.position)
        if row.stray_ml > wrong_ml / 2:
            return f"the {name} has {row.stray_ml:.1f} ml of stray voxels", index
        if worst.volume_ml == 0:
            return f"the {name} is missed in {count_of(row.slices_missed, 'slice')} ({part})", index
        if worst.reference_volume_ml == 0:
            return f"the {name} is drawn in {count_of(row.slices_added, 'slice')} too many ({part})", index
        error_ml = row.error_base_ml + row.error_middle_ml + row.error_apex_ml
        if abs(error_ml) > wrong_ml / 2:
            return f"the {name} is {_too(error_ml)}", index
        return f"the {name}'s outline is off", index

    def _slices_of(self, row: CauseRow) -> list[SliceRow]:
        return [found for found in self._slices if found[:4] == row[:4]]

    def _worst_slice(self, row: CauseRow, part: str | None = None) -> int | None:
        slices = [found for found in self._slices_of(row) if part in (None, part_of_heart(found.position))]
        return max(slices, key=_wrong).slice if slices else None


class _Scored(NamedTuple):
    status: str
    dice: float
    hd_mm: float


def _wrong(row: SliceRow) -> float:
    """The volume that only one of the two has. Without volumes, its share."""
    both_ml = row.volume_ml + row.reference_volume_ml
    return (1 - row.dice) * (1 if math.isnan(both_ml) else both_ml)


def _too(error_ml: float) -> str:
    return f"{abs(error_ml):.1f} ml too {'small' if error_ml > 0 else 'large'}"


def cause_exhibits(outcome: Outcome, most_runs: int | None = _MOST_DETAILED_RUNS) -> Iterator[Exhibit]:
    columns = [
        Column("Structure", is_name=True),
        Column("cases", "Strays"),
        *(Column(title, "HD (mm)") for title in ("with", "without")),
        *(Column(part, "Volume error (ml)") for part in _PARTS),
        *(Column(title, "Slices") for title in ("missed", "added")),
    ]
    note = "Errors are means of reference minus prediction. causes.csv has every case."
    for run in [run for run in outcome.ranked_runs if outcome.cohort_of(run).structures][:most_runs]:
        explainer, has_spacing = Explainer(outcome, run), not outcome.cohort_of(run).n_cases_without_spacing
        rows = [
            _cause_cells(explainer, name, outcome.mean(run, "hd_mm", name)) for name in explainer.structures
        ]
        sentences = [cause.text for cause in (explainer.strays(), explainer.volume_error()) if cause]
        has_numbers = [
            any(row[at].text != "-" for row in rows) and (at != 1 or has_spacing)
            for at in range(len(columns))
        ]
        kept = [list(itertools.compress(row, has_numbers)) for row in rows]
        yield Exhibit(
            f"What costs {run} most",
            list(itertools.compress(columns, has_numbers)),
            [Section(kept)],
            [note],
            sentences=sentences,
        )
        if worst := [cause.text for cause in explainer.worst_patients()]:
            see = "To see one, run acdc-score show with the same paths and --case NAME -o FILE.png."
            yield Exhibit(f"The worst patients of {run}", [], [], [see], sentences=worst)


def _cause_cells(explainer: Explainer, structure: str, hd_mm: float) -> Sequence[Cell]:
    rows = explainer.rows_of(structure)
    return texts(
        structure,
        explainer.n_cases_with_strays(structure),
        number(hd_mm, 1),
        number(explainer.mean("hd_without_strays_mm", structure), 1),
        *(number(explainer.mean(f"error_{part}_ml", structure), 1, "+") for part in _PARTS),
        sum(row.slices_missed for row in rows),
        sum(row.slices_added for row in rows),
    )
