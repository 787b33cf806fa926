"""The titles of tables and of their columns."""

from acdc_score.core.keys import RunKey
from acdc_score.core.measures import Measure
from acdc_score.report.exhibits import Column
from acdc_score.results.outcome import Cohort, Outcome


def name_column(cohort: Cohort) -> Column:
    return Column("Method" if cohort.methods else "Run", is_name=True)


def measure_column(measure: Measure) -> Column:
    """The column of a clinical measure, under its structure."""
    return Column(f"{measure.short_title} ({measure.unit})", measure.structure)


def stand_in(outcome: Outcome, run: RunKey) -> str:
    """What to call a run where it alone is shown for its method."""
    name, runs = next(entrant for entrant in outcome.cohort_of(run).entrants.items() if run in entrant[1])
    return f"{name}'s best run" if runs[1:] else str(name)


def caption(title: str, outcome: Outcome, cohort: Cohort, spread_over: str = "") -> str:
    """A table's title, with its cohort if there are several, and what its ± is over."""
    over = "runs" if cohort.methods else spread_over
    return title + in_cohort(outcome, cohort) + (f"; mean ± std over {over}" if over else "")


def in_cohort(outcome: Outcome, cohort: Cohort) -> str:
    """What a title adds to tell this cohort from the others, as in ", view SA"."""
    number = f", cohort {cohort.number}"
    if cohort.view:
        return f", view {cohort.view}{number if cohort.is_further else ''}"
    number = number if len(outcome.cohorts if cohort.has_maps else outcome.tabled) > 1 else ""
    return number if cohort.has_maps or not outcome.cohorts else f", from volumes alone{number}"
