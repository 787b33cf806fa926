"""The public leaderboard. It holds nothing about any patient."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

from acdc_score.core.metrics import GeometricMean
from acdc_score.options.steps import TableKind
from acdc_score.report.exhibits import Exhibit, under
from acdc_score.report.tables.challenge import challenge_tables
from acdc_score.report.tables.leaderboard import further_metrics, leaderboard, ranks_by_rule, rule_of
from acdc_score.report.tables.leads import on_the_lead
from acdc_score.report.tables.paper import paper_table
from acdc_score.report.tables.scores import captioned
from acdc_score.report.wording import for_print
from acdc_score.results.outcome import Cohort, Outcome
from acdc_score.structs import replace

_LEAST_PEOPLE = 5


def public_exhibits(outcome: Outcome) -> Iterator[Exhibit]:
    """The tables of a public leaderboard."""
    # A bias and a std give one patient's volumes away, to a participant who spoils that one alone.
    outcome = replace(
        outcome, tables={**outcome.tables, "clinical": replace(outcome.tables["clinical"], rows=[])}
    )
    for cohort in outcome.cohorts:
        board = leaderboard(_without_telling_ends(outcome, cohort), cohort, brief=False)
        if len(cohort.runs) > 1 and not cohort.methods:  # the rank's interval goes beside the rank
            last = len(board.columns) - 1
            board = board.only([0, last, *range(1, last)])
            board = board._replace(columns=[*under("Rank", "place", "95% CI"), *board.columns[2:]])
        exhibits = [board._replace(signature="", sentences=[*on_the_lead(outcome, cohort), rule_of(outcome)])]
        if outcome.display.layout == TableKind.PAPER:
            exhibits.append(paper_table(outcome, cohort)._replace(signature=""))
        else:
            exhibits += [*challenge_tables(outcome, cohort, False), *further_metrics(outcome, cohort)]
        exhibits += ranks_by_rule(outcome, cohort, False)
        yield from (_without_hints(captioned(outcome, exhibit)) for exhibit in exhibits)


def _without_hints(exhibit: Exhibit) -> Exhibit:
    """The public has neither the command nor its files."""
    texts = {name: getattr(exhibit, name) for name in ("notes", "provisos", "sentences")}
    kept: dict[str, Any] = {
        name: [text for each in texts[name] if (text := for_print([each]))] for name in texts
    }
    return exhibit._replace(**kept)


def _without_telling_ends(outcome: Outcome, cohort: Cohort) -> Outcome:
    """An interval cut off at the patients' range ends at one patient's own value, so it is left out."""
    table, hidden = outcome.tables["geometric"], set()
    for run, metric in itertools.product(cohort.runs, outcome.ranked_metrics):
        rows = outcome.runs[run].counted.only(metrics=[metric]).select()
        if rows and rows.people and (row := outcome.means.get((run, *GeometricMean(metric)))):
            ends = (row.ci_low, rows.person_means.min()), (row.ci_high, rows.person_means.max())
            if len(rows.people) < _LEAST_PEOPLE or any(math.isclose(*pair, abs_tol=1e-9) for pair in ends):
                hidden.add(row)
    kept = [row._replace(ci_low=math.nan, ci_high=math.nan) if row in hidden else row for row in table.rows]
    tables = {**outcome.tables, "geometric": replace(table, rows=kept)}
    return replace(outcome, tables=tables)
