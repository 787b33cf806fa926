"""What `compare` shows of results of `measure`: each mean over time, and which have moved."""

import math
from collections.abc import Iterator
from operator import attrgetter

from acdc_score.core.grouping import group_by, unique
from acdc_score.core.text import first_few
from acdc_score.report.cells import with_provisos
from acdc_score.report.exhibits import Exhibit, Section, headed, texts
from acdc_score.report.tables.measured import headings_of
from acdc_score.report.wording import number, with_hint
from acdc_score.results.outcome import Outcome
from acdc_score.results.rows import TrendRow

_MOST_RESULTS_ACROSS = 6
ON_ALARMS = "If nothing has changed, all results together raise a false alarm at most one time in twenty."


def trends_of(outcome: Outcome) -> dict[str, list[TrendRow]]:
    """By heading, each measure's rows in order of time. Of faults that never occur, one is kept."""
    headings, trends = headings_of(outcome), {}
    by_column = group_by(outcome.rows("trend"), attrgetter("run.view", "measure"))
    first_rate = next((name for _, name in by_column if name not in outcome.dataset.measures), None)
    for (view, name), rows in by_column.items():
        if name in (*outcome.dataset.measures, first_rate) or any(row.mean > 0 for row in rows):
            trends[f"{view}: " * bool(view) + headings.get(name, name)] = rows
    return trends


def trend_verdict(outcome: Outcome) -> str:
    """A sentence on what has moved."""
    first, changes = next(iter(outcome.manifest["runs"])), outcome.rows("drift")
    if moved := unique(row.run.name for row in changes if row.moved):
        return f"Something has moved since {first}, in {first_few(moved, 12)}"
    if all(math.isnan(row.ci_low) for row in changes):
        return f"There are too few patients to tell whether anything has moved since {first}"
    return f"No move was detected since {first}"


def trend_exhibits(outcome: Outcome, _brief: bool = False) -> Iterator[Exhibit]:
    """The means, with a column for each result. Many results go on in further tables."""
    names, trends = list(outcome.manifest["runs"]), trends_of(outcome)
    yield Exhibit(trend_verdict(outcome), notes=[ON_ALARMS])
    for start in range(0, len(names) if trends else 0, _MOST_RESULTS_ACROSS):
        shown = slice(start, start + _MOST_RESULTS_ACROSS)
        sizes = (max(row.n for row in of_result) for of_result in zip(*trends.values(), strict=True))
        lines = [texts("Patients", *list(sizes)[shown])]
        for heading, rows in trends.items():
            lines.append(texts(heading, *("* " * row.moved + number(row.mean, 1) for row in rows[shown])))
        note = with_hint(f"* has moved from {names[0]}.", "trend.csv has each mean's interval.")
        title = (
            f"Means from {names[shown][0]} to {names[shown][-1]}"
            if names[shown][1:]
            else f"Means of {names[start]}"
        )
        yield with_provisos(
            outcome, Exhibit(title, headed("Measure", *names[shown]), [Section(lines)], [note], is_open=True)
        )
