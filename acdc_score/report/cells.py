"""Means as table cells: of a run with its interval, or of a method with its spread over the runs."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from acdc_score.core.findings import taken_as_it_lies
from acdc_score.core.grouping import group_by
from acdc_score.core.keys import SINGLE, RunKey
from acdc_score.core.measures import Measure
from acdc_score.core.metrics import ERROR, HIGHER, METRICS, GeometricMean, Mark
from acdc_score.core.text import first_few
from acdc_score.report.exhibits import Cell, Column, Exhibit
from acdc_score.report.overlap import on_overlap
from acdc_score.report.wording import hint, interval, number
from acdc_score.results.outcome import Cohort, Display, Outcome
from acdc_score.summary.ranks.leaderboard import geometric_marks
from acdc_score.summary.ranks.methods import mean_and_std


class NumberFormat(NamedTuple):
    """How one metric is written."""

    heading: str
    decimals: int
    scale: float = 1

    @classmethod
    def of(cls, metric: str, display: Display) -> "NumberFormat":
        if display.percent and METRICS[metric].better == HIGHER:
            return cls(f"{METRICS[metric].title} (%)", 1, 100)
        return cls(METRICS[metric].heading, decimals_of(metric))

    def number(self, value: float | None, sign: str = "") -> str:
        return number(None if value is None else value * self.scale, self.decimals, sign)

    def interval(self, low: float, high: float) -> str:
        return interval(low * self.scale, high * self.scale, self.decimals)

    def plus_minus(self, mean: float, std: float) -> str:
        return self.number(mean) if math.isnan(std) else f"{self.number(mean)} ± {self.number(std)}"

    def spread(self, values: Sequence[float]) -> str:
        return self.plus_minus(*mean_and_std(values))


# Of a clinical measure. Those with one decimal are in the measure's own unit.
STATISTICS = {
    "corr": NumberFormat("correlation", 3),
    "bias": NumberFormat("bias", 1),
    "abs_bias": NumberFormat("size of bias", 1),
    "std": NumberFormat("std", 1),
    "mae": NumberFormat("MAE", 1),
    "loa_low": NumberFormat("lower limit", 1),
    "loa_high": NumberFormat("upper limit", 1),
    "icc": NumberFormat("ICC", 3),
    "within_5": NumberFormat("within 5 points (%)", 0, 100),
}


def decimals_of(metric: str) -> int:
    return 1 if METRICS[metric].unit else 5 if METRICS[metric].needs_probabilities else 3


def phase_column(style: NumberFormat, phase: str) -> Column:
    """The column of a metric in one phase."""
    return Column(style.heading) if phase == SINGLE else Column(phase, style.heading)


def mean_cell(outcome: Outcome, run: RunKey, of: GeometricMean, cohort: Cohort) -> Cell:
    mean, style = outcome.means.get((run, *of)), NumberFormat.of(of.metric, outcome.display)
    if mean is None:
        return Cell("-", interval="-")
    mark = cohort.marks.get(of, {}).get(run)
    ends = style.interval(mean.ci_low, mean.ci_high)
    return Cell(style.number(mean.mean), mark, mean.n_failed > 0, interval=ends)


def mean_cells(outcome: Outcome, cohort: Cohort, of: GeometricMean) -> dict[RunKey, Cell]:
    """One mean of each run or method of a cohort, as cells."""
    if not cohort.methods:
        return {run: mean_cell(outcome, run, of, cohort) for run in cohort.runs}
    entrants, style = cohort.entrants.items(), NumberFormat.of(of.metric, outcome.display)
    means = {name: mean_and_std([outcome.mean(run, *of) for run in runs])[0] for name, runs in entrants}
    marks = column_marks(of.metric, means)
    cells = {name: spread_cell(outcome, runs, of, style) for name, runs in entrants}
    return {name: cell._replace(mark=marks.get(name)) for name, cell in cells.items()}


def column_marks(metric: str, means: Mapping[RunKey, float]) -> dict[RunKey, Mark]:
    """The best means of a column. A lone run has none, nor has a metric such as a volume."""
    return geometric_marks(metric, means) if len(means) > 1 and METRICS[metric].better else {}


def spread_cell(outcome: Outcome, runs: Sequence[RunKey], of: GeometricMean, style: NumberFormat) -> Cell:
    """The mean ± std of one mean over a method's runs."""
    text = style.spread([outcome.mean(run, *of) for run in runs])
    return Cell(text, failed=n_failed_in(outcome, runs, of) > 0)


def n_failed_in(outcome: Outcome, runs: Sequence[RunKey], of: GeometricMean) -> int:
    return sum(row.n_failed for run in runs if (row := outcome.means.get((run, *of))))


def clinical_cell(outcome: Outcome, runs: Sequence[RunKey], measure: str, statistic: str) -> Cell:
    if not (rows := [row for run in runs if (row := outcome.agreement.get((run, measure)))]):
        return Cell("-", interval="-")
    style = STATISTICS[statistic]
    ends = (getattr(rows[0], statistic + end, math.nan) for end in ("_ci_low", "_ci_high"))
    ends_text = style.interval(*ends) if len(rows) == 1 else "-"
    text = style.spread([getattr(row, statistic) for row in rows])
    return Cell(text, failed=any(row.n_failed for row in rows), interval=ends_text)


class RankedError(NamedTuple):
    """A clinical measure that a cohort is ranked by."""

    name: str
    measure: Measure

    @property
    def mean(self) -> GeometricMean:
        """What its tests are listed under."""
        return GeometricMean(self.name + ERROR, self.measure.structure)

    @property
    def title(self) -> str:
        """As in "LV EF"."""
        structure, title = self.measure.structure, self.measure.short_title
        return self.measure.title if self.measure.group or self.measure.is_per_m2 else f"{structure} {title}"

    @property
    def style(self) -> NumberFormat:
        return NumberFormat(f"{self.title} MAE ({self.measure.unit_of_difference})", 1)

    def cells(self, outcome: Outcome, cohort: Cohort) -> dict[RunKey, Cell]:
        """Each entrant's mean absolute error. The least is marked, unless there are failures behind it."""
        entrants = cohort.entrants
        cells = {name: clinical_cell(outcome, runs, self.name, "mae") for name, runs in entrants.items()}
        means = {
            name: mean_of(outcome.agreement[run, self.name].mae for run in runs)
            for name, runs in entrants.items()
            if not cells[name].failed
        }
        best = [name for name in means if means[name] == min(means.values()) and len(cells) > 1]
        return cells | {name: cells[name]._replace(mark=Mark.BEST) for name in best}


def ranked_errors(outcome: Outcome, cohort: Cohort) -> list[RankedError]:
    """The ranked measures to show. A public page has no clinical figure, and so gets none."""
    first = cohort.runs[0]
    names = (name for name in outcome.runs[first].errors if (first, name) in outcome.agreement)
    return [RankedError(name, outcome.dataset.measures[name]) for name in names]


def mean_of(values: Iterable[float]) -> float:
    """The mean of the values that are defined."""
    defined = [value for value in values if not math.isnan(value)]
    return math.fsum(defined) / len(defined) if defined else math.nan


def with_provisos(outcome: Outcome, exhibit: Exhibit) -> Exhibit:
    """The exhibit with what --ignore overruled, --repair changed and --splits found, for under each table."""
    lines: list[str] = []
    for codes, whose in _runs_by_codes(outcome, "ignored"):
        in_print = f"{whose} was taken as it lies, despite {', '.join(codes)}."
        lines.append(hint(str(taken_as_it_lies(codes, whose)), in_print))
    for codes, whose in _runs_by_codes(outcome, "repaired"):
        lines.append(f"{whose} was repaired: {', '.join(codes)}.")
    return exhibit._replace(provisos=[*lines, *on_overlap(outcome)])


def _runs_by_codes(outcome: Outcome, key: str) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each list of codes that the manifest has under this key, and the runs that have it in words."""
    runs = outcome.manifest["runs"]
    for codes, names in group_by(runs, lambda name: tuple(runs[name][key])).items():
        if codes:
            yield codes, "The input" if len(names) == len(runs) else first_few(names, 20)
