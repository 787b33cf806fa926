"""Why a score is what it is, in words: from the rows alone, or from the analysis."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from acdc_score.core.keys import ALL, LV, MYO, SINGLE, Key, RunKey, Scan, Status
from acdc_score.core.text import count_of, first_few
from acdc_score.measures.slices import PARTS, part_of_heart
from acdc_score.report.cells import mean_of
from acdc_score.report.exhibits import Cell, Column, Exhibit, Section, headed, texts, under
from acdc_score.report.titles import stand_in
from acdc_score.report.wording import hint, number, with_hint
from acdc_score.results.outcome import Outcome
from acdc_score.results.rows import CauseRow, SliceRow
from acdc_score.results.scores import Scores
from acdc_score.stats.bootstrap import percentile_of_sorted

_MOST_PATIENTS, _MOST_DETAILED_RUNS, _LINE_LETTERS = 5, 4, 80
_NOTABLE_MM, _NOTABLE_ML = 1.0, 1.0
# A missed slice at the base can put HD as far above HD95 as a near stray, so a small gap must be common.
_STRAY_GAP_MM = 25
_LEAST_SHARE_BY_GAP_MM = {_STRAY_GAP_MM: 0.2, 50: 0.05}
_LEAST_PATIENTS, _LEAST_VOLUME_ERROR, _LEAST_AGREEING_SHARE, _LEAST_DICE_GAP = 5, 0.05, 0.8, 0.03


class Cause(NamedTuple):
    """A sentence, and the place that shows it best."""

    text: str
    case: Key
    slice: int | None = None


def hint_lines(outcome: Outcome) -> Iterator[str]:
    """Up to three one-line hints on a score, from its rows alone. Several runs get only the first."""
    yield from stray_hint(outcome)
    runs = _with_structures(outcome)
    for scores in runs.values() if len(runs) == 1 else ():
        yield from _shared_volume_error(scores)
        if worst := [f"{outcome.patients[key]} {dice:.2f}" for key, dice in _outlying(scores)]:
            lines = (f"Worst Dice: {', '.join(worst[:count])}. See: acdc-score show" for count in (3, 2, 1))
            yield min(lines, key=lambda line: max(len(line), _LINE_LETTERS))


def _with_structures(outcome: Outcome) -> dict[RunKey, Scores]:
    return {run: scores for run in outcome.ranked_runs if (scores := outcome.runs[run].counted).structures}


def stray_hint(outcome: Outcome) -> Iterator[str]:
    """A sentence, if the distances suggest stray voxels."""
    runs = _with_structures(outcome)
    if n_strays := {run: count for run, scores in runs.items() if (count := _n_cases_far_above_hd95(scores))}:
        where = first_few(n_strays, 3) if len(runs) > 1 else count_of(sum(n_strays.values()), "case")
        remedy = "--analyze" if any(map(outcome.kept_largest, n_strays)) else "--analyze, --keep-largest"
        yield f"HD is far above HD95 in {where}: stray voxels? Try {remedy}"


def _n_cases_far_above_hd95(scores: Scores) -> int:
    """How many cases have an HD far above their HD95. 0 unless they are enough to matter."""
    gaps_mm = np.nan_to_num(scores.column("hd_mm") - scores.column("hd95_mm")).max(axis=1)
    is_notable = any((gaps_mm > gap_mm).mean() >= share for gap_mm, share in _LEAST_SHARE_BY_GAP_MM.items())
    return int((gaps_mm > _STRAY_GAP_MM).sum()) if is_notable else 0


def _shared_volume_error(scores: Scores) -> list[str]:
    """A sentence on the largest error of volume that most patients share. Failed rows are left out."""
    predicted, true = (
        np.add.reduceat(np.where(scores.failed, 0, np.nan_to_num(scores.column(name))), scores.scan_starts)
        for name in ("volume_ml", "reference_volume_ml")
    )
    errors = {}
    for structure, excess, true_ml in zip(scores.structures, (predicted - true).T, true.T, strict=True):
        if (n_patients := np.count_nonzero(true_ml)) >= _LEAST_PATIENTS:
            share, n_agreeing = excess.sum() / true_ml.sum(), int((excess * excess.sum() > 0).sum())
            if abs(share) >= _LEAST_VOLUME_ERROR and n_agreeing >= _LEAST_AGREEING_SHARE * n_patients:
                errors[abs(share)] = (
                    f"The {structure} is {abs(share):.0%} too {'large' if share > 0 else 'small'}, "
                    f"and errs so in {n_agreeing} of {n_patients} patients. See where: --analyze"
                )
    return [errors[max(errors)]] if errors else []


def _by_dice(scores: Scores) -> list[tuple[Scan, float]]:
    """Each patient's key and mean Dice, the worst first."""
    return sorted(scores.patient_means("dice").items(), key=lambda patient: patient[1])


def _outlying(scores: Scores) -> list[tuple[Scan, float]]:
    """The patients whose mean Dice lies below the others' by Tukey's rule."""
    unread = {case.scan for case, is_read in zip(scores.cases, scores.is_read, strict=True) if not is_read}
    patients = [patient for patient in _by_dice(scores) if patient[0] not in unread]
    if len(patients) < _LEAST_PATIENTS:
        return []
    ordered = np.array([dice for _, dice in patients])
    lower, upper = (float(percentile_of_sorted(ordered, percent)) for percent in (25, 75))
    fence = lower - max(1.5 * (upper - lower), _LEAST_DICE_GAP)
    return [(scan, dice) for scan, dice in patients if dice < fence]


class Explainer:
    """Says in words what costs one run most, from the table `causes`."""

    def __init__(self, outcome: Outcome, run: RunKey) -> None:
        self._scores = outcome.runs[run].counted
        self.structures = self._scores.structures
        self.hd_mm = {name: outcome.mean(run, "hd_mm", name) for name in self.structures}
        self._rows = {key: at for at, key in enumerate(self._scores.cases)}
        causes = (row for row in outcome.rows("causes", [run]) if row.structure in self.structures)
        self._causes: list[CauseRow] = [row for row in causes if self._scored(row).status != Status.ABSENT]
        self._slices: list[SliceRow] = outcome.rows("slices", [run])

    def _scored(self, row: CauseRow) -> "_Scored":
        scores, at = self._scores, (self._rows[_case_of(row)], self.structures.index(row.structure))
        return _Scored(scores.statuses[at], scores.column("dice")[at], scores.column("hd_mm")[at])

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
        now = mean_of(self._scored(row).hd_mm for row in self._causes)
        cleaned = self.mean("hd_without_strays_mm")
        if not now - cleaned >= _NOTABLE_MM:
            return None
        text = f"Stray voxels lie apart from the heart in {count_of(self.n_cases_with_strays(), 'case')}. "
        text += f"Without them the mean HD would be {cleaned:.1f} mm, not {now:.1f}."
        worst = max(self._causes, key=self._gain_mm)
        return Cause(with_hint(text, "--keep-largest heart removes them."), _case_of(worst))

    def volume_error(self) -> Cause | None:
        places = itertools.product(self.structures, PARTS)
        errors = {(name, part): self.mean(f"error_{part}_ml", name) for name, part in places}
        structure, part = max(errors, key=lambda place: np.nan_to_num(abs(errors[place])))
        if not abs(error_ml := errors[structure, part]) >= _NOTABLE_ML:
            return None
        worst = max(self.rows_of(structure), key=lambda row: error_ml * getattr(row, f"error_{part}_ml"))
        text = f"On average, the {structure}'s {part} errs most: it is {_too(error_ml)} per case."
        return Cause(text, _case_of(worst), self._worst_slice(worst, part))

    def worst_patients(self, most: int = _MOST_PATIENTS) -> Iterator[Cause]:
        """The patients with the lowest mean Dice, each explained by its worst structure."""
        for scan, dice in [patient for patient in _by_dice(self._scores) if patient[1] < 1][:most]:
            rows = [row for row in self._causes if row.patient.scan == scan]
            row = min(rows, key=lambda row: self._scored(row).dice)
            words, index = self._in_words(row)
            when = "" if row.phase == SINGLE else f" at {row.phase}"
            where = "" if index is None else f", most in slice {index}"
            gain_mm = max(map(self._gain_mm, rows))
            strays = f" Strays add {gain_mm:.0f} mm to an HD." if gain_mm > _STRAY_GAP_MM else ""
            words = words if when else words.removesuffix(",")
            text = f"{row.patient}, Dice {dice:.3f}: {words}{when}{where}.{strays}"
            yield Cause(text, _case_of(row), index)

    def _in_words(self, row: CauseRow) -> tuple[str, int | None]:
        status, name = self._scored(row).status, row.structure
        if status in (Status.MISSING, Status.INVALID):
            return f"the file is {status}", None
        index = self._worst_slice(row)
        if status == Status.EMPTY:
            return f"no {name} is drawn", index
        if status != Status.OK:
            return f"a {name} is drawn that is not there", index
        slices = self._slices_of(row)
        wrong_ml = sum(map(_wrong, slices))
        worst = next(slice_row for slice_row in slices if slice_row.slice == index)
        part = part_of_heart(worst.position)
        # A slice too many is no matter of the base or the apex if all that it holds may lie apart.
        is_apart = (
            0 < worst.volume_ml - worst.reference_volume_ml <= row.stray_ml and row.stray_ml > wrong_ml / 3
        )
        if is_apart or row.stray_ml > wrong_ml / 2:
            where = ", in a false heart far from the real one," * self._has_false_heart(row)
            return f"the {name} has {row.stray_ml:.1f} ml of stray voxels{where}", index
        if worst.volume_ml == 0:
            return f"the {name} is missed in {count_of(row.slices_missed, 'slice')} ({part})", index
        if worst.reference_volume_ml == 0:
            return f"the {name} is drawn in {count_of(row.slices_added, 'slice')} too many ({part})", index
        error_ml = row.error_base_ml + row.error_middle_ml + row.error_apex_ml
        if abs(error_ml) > wrong_ml / 2:
            return f"the {name} is {_too(error_ml)}", index
        return f"the {name}'s outline is off", index

    def _has_false_heart(self, row: CauseRow) -> bool:
        """Whether the strays of a row's case hold both a cavity and its muscle, far from the heart."""
        others = (other for other in self._causes if _case_of(other) == _case_of(row))
        far = {
            each.structure
            for each in others
            if each.stray_ml >= _NOTABLE_ML and self._gain_mm(each) > _STRAY_GAP_MM
        }
        return far >= {LV, MYO, row.structure}

    def _slices_of(self, row: CauseRow) -> list[SliceRow]:
        """The slices of a row's case and structure."""
        return [other for other in self._slices if other.patient is row.patient and other[2:4] == row[2:4]]

    def _worst_slice(self, row: CauseRow, part: str | None = None) -> int | None:
        slices = [other for other in self._slices_of(row) if part in (None, part_of_heart(other.position))]
        return max(slices, key=_wrong).slice if slices else None


class _Scored(NamedTuple):
    status: str
    dice: float
    hd_mm: float


def _case_of(row: CauseRow | SliceRow) -> Key:
    return row.patient.scan.at(row.phase)


def _wrong(row: SliceRow) -> float:
    """The volume that only one of the two has. Without volumes, its share."""
    both_ml = row.volume_ml + row.reference_volume_ml
    return (1 - row.dice) * (1 if math.isnan(both_ml) else both_ml)


def _too(error_ml: float) -> str:
    return f"{abs(error_ml):.1f} ml too {'small' if error_ml > 0 else 'large'}"


def cause_exhibits(outcome: Outcome) -> Iterator[Exhibit]:
    """For each of the leading runs, a table of what costs it most, and its worst patients."""
    columns = headed("Structure") + under("Strays", "cases") + under("HD (mm)", "with", "without")
    columns += under("Volume error (ml)", *PARTS) + under("Slices", "missed", "added")
    note = with_hint("Errors are means of reference minus prediction.", "causes.csv has every case.")
    firsts = [runs[0] for cohort in outcome.cohorts for runs in cohort.entrants.values() if cohort.structures]
    for run in firsts[:_MOST_DETAILED_RUNS]:
        explainer, whom = Explainer(outcome, run), stand_in(outcome, run)
        rows = [_cause_cells(explainer, name) for name in explainer.structures]
        sentences = [cause.text for cause in (explainer.strays(), explainer.volume_error()) if cause]
        filled = [at for at in range(len(columns)) if any(row[at].text != "-" for row in rows)]
        if outcome.cohort_of(run).n_cases_without_spacing:
            filled.remove(columns.index(Column("cases", "Strays")))
        table = Exhibit(f"What costs {whom} most", columns, [Section(rows)], [note], sentences=sentences)
        yield table.only(filled)
        if worst := [cause.text for cause in explainer.worst_patients()]:
            see = hint("To see one, run acdc-score show with the same paths and --case NAME -o FILE.png.")
            yield Exhibit(f"The worst patients of {whom}", notes=[see], sentences=worst)


def _cause_cells(explainer: Explainer, structure: str) -> Sequence[Cell]:
    rows = explainer.rows_of(structure)
    cells = texts(structure, explainer.n_cases_with_strays(structure), number(explainer.hd_mm[structure], 1))
    cells += texts(number(explainer.mean("hd_without_strays_mm", structure), 1))
    cells += texts(*(number(explainer.mean(f"error_{part}_ml", structure), 1, "+") for part in PARTS))
    return cells + texts(sum(row.slices_missed for row in rows), sum(row.slices_added for row in rows))
