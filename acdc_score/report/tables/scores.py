"""All that `score` and `compare` show, in order."""

from collections.abc import Iterator

from acdc_score.core.grouping import group_by
from acdc_score.core.text import first_few
from acdc_score.options.steps import TableKind
from acdc_score.report.cells import with_provisos
from acdc_score.report.exhibits import Exhibit
from acdc_score.report.tables.analysis import faulty_patients, poor_slices, review_quality
from acdc_score.report.tables.causes import cause_exhibits, hint_lines, stray_hint
from acdc_score.report.tables.challenge import challenge_tables
from acdc_score.report.tables.clinical import against_reader, clinical_table, clinical_tables, tolerances
from acdc_score.report.tables.cohort import normal_tables
from acdc_score.report.tables.leaderboard import (
    MOST_BRIEF_ROWS,
    detections,
    further_metrics,
    leaderboard,
    paired_tests,
    ranks_by_rule,
)
from acdc_score.report.tables.paper import FOLD, by_structure, group_tables, paper_table, spread_over
from acdc_score.report.wording import hint
from acdc_score.results.outcome import Outcome
from acdc_score.structs import replace

_KEPT = {"heart": "largest piece of the heart kept", "structure": "largest piece of each structure kept"}


def score_exhibits(outcome: Outcome, brief: bool) -> Iterator[Exhibit]:
    """The tables that `score` and `compare` print. Brief ones are for the console."""
    is_compact = brief and outcome.display.is_compact
    for exhibit in (*score_tables(outcome, brief), *(() if is_compact else _analysis(outcome, brief))):
        yield captioned(outcome, exhibit) if exhibit.title else exhibit
    if is_compact and outcome.cohorts:
        yield Exhibit("", notes=[hint("For the other tables, add --table challenge or --analyze.")])
    is_plain = outcome.display.layout == TableKind.CHALLENGE and "causes" not in outcome.tables
    if brief and is_plain and not is_compact and (lines := list(hint_lines(outcome))):
        yield Exhibit("", sentences=lines)


def score_tables(outcome: Outcome, brief: bool, has_clinical: bool = True) -> Iterator[Exhibit]:
    """The tables of each cohort, in the layout of --table."""
    layout, groupings = outcome.display.layout, outcome.display.groupings
    for cohort in outcome.cohorts:
        if layout == TableKind.PAPER:
            yield paper_table(outcome, cohort)
            not_in_spread = [
                name for name in groupings if name != FOLD or spread_over(outcome, cohort) != "folds"
            ]
            yield from group_tables(outcome, cohort, not_in_spread, brief)
        elif layout == TableKind.CLINICAL:
            yield from clinical_tables(outcome, cohort, brief)
            yield from further_metrics(outcome, cohort)
        elif brief and outcome.display.is_compact:
            yield leaderboard(outcome, cohort, brief)
            yield from group_tables(outcome, cohort, groupings, brief)
            yield from () if groupings else by_structure(outcome, cohort)
            yield from further_metrics(outcome, cohort)
            if not groupings:
                yield from paired_tests(outcome, cohort, brief)
                yield from ranks_by_rule(outcome, cohort, brief)
        else:
            yield leaderboard(outcome, cohort, brief)
            yield from challenge_tables(outcome, cohort, brief)
            yield from detections(outcome, cohort)
            yield from further_metrics(outcome, cohort)
            if has_clinical and (further := clinical_table(outcome, cohort, brief, only_groups=True)).columns:
                yield further
            yield from group_tables(outcome, cohort, groupings, brief)
            yield from paired_tests(outcome, cohort, brief)
            yield from ranks_by_rule(outcome, cohort, brief)
    for cohort in outcome.tabled:
        if layout == TableKind.CHALLENGE:
            yield from challenge_tables(outcome, cohort, brief)
        yield from clinical_tables(outcome, cohort, brief) if has_clinical else ()
    if has_clinical and layout != TableKind.PAPER:
        yield from against_reader(outcome, brief)
    if has_clinical:
        yield from normal_tables(outcome, list(outcome.runs)[: MOST_BRIEF_ROWS if brief else None], brief)
        yield from tolerances(outcome, list(outcome.runs))


def asides(outcome: Outcome) -> Iterator[str]:
    """For standard error: what an author should know, and what has no place in a paper."""
    if outcome.display.layout == TableKind.PAPER:
        yield from stray_hint(outcome)


def every_table(outcome: Outcome) -> Iterator[Exhibit]:
    """For the report's first chapter: the challenge's tables, and the paper's if it was asked for."""
    if outcome.display.layout == TableKind.PAPER:
        yield from (paper_table(outcome, cohort) for cohort in outcome.cohorts)
    as_challenge = replace(outcome, display=replace(outcome.display, layout=TableKind.CHALLENGE))
    yield from score_tables(as_challenge, brief=False, has_clinical=False)


def _analysis(outcome: Outcome, brief: bool) -> Iterator[Exhibit]:
    if not (outcome.display.analysis and outcome.cohorts):
        return
    if "slices" in outcome.tables:
        most_runs = MOST_BRIEF_ROWS if brief else None
        yield poor_slices(outcome, most_runs)
        yield faulty_patients(outcome, most_runs)
        yield from review_quality(outcome, most_runs)
    if "causes" in outcome.tables:
        yield from cause_exhibits(outcome)


def post_processing(outcome: Outcome) -> str:
    """What every caption must say of --keep-largest. It names the runs, unless all had the same."""
    ranked, parts = outcome.ranked_runs, []
    for piece, runs in group_by(filter(outcome.kept_largest, ranked), outcome.kept_largest).items():
        parts.append(_KEPT.get(piece, piece) + ("" if runs == ranked else f" in {first_few(runs, 20)}"))
    return "; ".join(parts)


def post_processing_note(outcome: Outcome) -> list[str]:
    """The same as a sentence, or nothing."""
    return [f"Post-processing: {words}."] if (words := post_processing(outcome)) else []


def captioned(outcome: Outcome, exhibit: Exhibit) -> Exhibit:
    """The exhibit with its provisos, and with the post-processing in its title."""
    words = post_processing(outcome)
    exhibit = with_provisos(outcome, exhibit)
    return exhibit._replace(title=f"{exhibit.title} ({words})") if words else exhibit
