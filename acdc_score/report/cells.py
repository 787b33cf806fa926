"""Means as table cells: of a run with its interval, or of a method with its spread over the runs."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from acdc_score.core.findings import taken_as_it_lies
from acdc_score.core.keys import RunKey
from acdc_score.core.metrics import HIGHER, METRICS, GeometricMean
from acdc_score.core.text import first_few
from acdc_score.report.exhibits import Cell, Column, Exhibit, interval, number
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


def name_column(cohort: Cohort) -> Column:
    return Column("Method" if cohort.methods else "Run", is_name=True)


def stand_in(outcome: Outcome, run: RunKey) -> str:
    """What to call a run where it alone is shown for its method."""
    name, runs = next(entrant for entrant in outcome.cohort_of(run).entrants.items() if run in entrant[1])
    return f"{name}'s best run" if runs[1:] else str(name)


def caption(title: str, outcome: Outcome, cohort: Cohort, spread_over: str = "") -> str:
    """It names the cohort if there are several, and says what ± is over."""
    over = "runs" if cohort.methods else spread_over
    return title + in_cohort(outcome, cohort) + (f"; mean ± std over {over}" if over else "")


def in_cohort(outcome: Outcome, cohort: Cohort) -> str:
    if cohort.view:
        return f", view {cohort.view}" + (f", cohort {cohort.number}" if cohort.is_further else "")
    number = (
        f", cohort {cohort.number}" if len(outcome.cohorts if cohort.has_maps else outcome.tabled) > 1 else ""
    )
    return number if cohort.has_maps or not outcome.cohorts else f", from volumes alone{number}"


def mean_cell(outcome: Outcome, run: RunKey, of: GeometricMean, cohort: Cohort) -> Cell:
    mean, style = outcome.means.get((run, *of)), NumberFormat.of(of.metric, outcome.display)
    if mean is None:
        return Cell("-", interval="-")
    mark = cohort.marks.get(of, {}).get(run)
    return Cell(
        style.number(mean.mean), mark, mean.n_failed > 0, interval=style.interval(mean.ci_low, mean.ci_high)
    )


def mean_cells(outcome: Outcome, cohort: Cohort, of: GeometricMean) -> dict[RunKey, Cell]:
    """One column, by entrant."""
    if not cohort.methods:
        return {run: mean_cell(outcome, run, of, cohort) for run in cohort.runs}
    values = {name: [outcome.mean(run, *of) for run in runs] for name, runs in cohort.entrants.items()}
    means = {name: mean_and_std(of_runs)[0] for name, of_runs in values.items()}
    marks = geometric_marks(of.metric, means) if len(values) > 1 and METRICS[of.metric].better else {}
    style = NumberFormat.of(of.metric, outcome.display)
    return {
        name: Cell(style.spread(values[name]), marks.get(name), n_failed_in(outcome, runs, of) > 0)
        for name, runs in cohort.entrants.items()
    }


def n_failed_in(outcome: Outcome, runs: Sequence[RunKey], of: GeometricMean) -> int:
    return sum(row.n_failed for run in runs if (row := outcome.means.get((run, *of))))


def clinical_cell(outcome: Outcome, runs: Sequence[RunKey], measure: str, statistic: str) -> Cell:
    if not (rows := [row for run in runs if (row := outcome.agreement.get((run, measure)))]):
        return Cell("-", interval="-")
    style = STATISTICS[statistic]
    low, high = (
        getattr(rows[0], statistic + end, math.nan) if len(rows) == 1 else math.nan
        for end in ("_ci_low", "_ci_high")
    )
    text = style.spread([getattr(row, statistic) for row in rows])
    return Cell(text, failed=any(row.n_failed for row in rows), interval=style.interval(low, high))


def mean_of(values: Iterable[float]) -> float:
    """Of those that are defined."""
    defined = [value for value in values if not math.isnan(value)]
    return math.fsum(defined) / len(defined) if defined else math.nan


def with_provisos(outcome: Outcome, exhibit: Exhibit) -> Exhibit:
    """Under each table, what --ignore overruled and what --repair changed."""
    runs, lines = outcome.manifest["runs"], []
    for key in ("ignored", "repaired"):
        alike: dict[tuple[str, ...], list[str]] = {}
        for name, run in runs.items():
            if run[key]:
                alike.setdefault(tuple(run[key]), []).append(name)
        for codes, names in alike.items():
            whose = "The input" if len(names) == len(runs) else first_few(names, 20)
            lines.append(
                str(taken_as_it_lies(codes, whose))
                if key == "ignored"
                else f"{whose} was repaired: {', '.join(codes)}."
            )
    return exhibit._replace(provisos=lines)
