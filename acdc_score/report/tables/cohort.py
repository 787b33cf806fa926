"""A cohort's tables: each group's means, and who lies outside a normal range."""

from collections import Counter
from collections.abc import Iterator, Sequence
from operator import attrgetter

from acdc_score.core.grouping import group_by, unique
from acdc_score.core.keys import RunKey
from acdc_score.core.text import count_of
from acdc_score.report.exhibits import Exhibit, Section, headed, texts, under
from acdc_score.report.wording import cut_note, hint, interval_in_words, number
from acdc_score.results.outcome import Outcome
from acdc_score.results.rows import ScoredNormalRow
from acdc_score.summary.cohort import HIGH, LOW, NORMAL

_MOST_BRIEF_LEVELS, _MOST_LEVELS, _MOST_BRIEF_MOVED, _MOST_MOVED = 12, 50, 10, 200


def group_means(outcome: Outcome, name: str, brief: bool) -> Iterator[Exhibit]:
    """For one run of `measure`, a table per grouping. A brief one has the main and the indexed measures."""
    of_run = [row for row in outcome.rows("breakdown") if row.run.name == name]
    indexed = (name for name, measure in outcome.dataset.measures.items() if measure.is_per_m2)
    main = {*outcome.dataset.main_measures(), *indexed}
    shown = [row for row in of_run if not brief or row.measure in main] or of_run
    for (run, by), rows in group_by(shown, attrgetter("run", "by")).items():
        levels = unique(row.level for row in rows)
        kept, sections = levels[: _MOST_BRIEF_LEVELS if brief else _MOST_LEVELS], []
        for measure, of_measure in group_by(
            (row for row in rows if row.level in kept), attrgetter("measure")
        ).items():
            lines = [
                texts(
                    row.level,
                    row.n,
                    number(row.mean, 1),
                    number(row.std, 1),
                    interval_in_words(number(row.ci_low, 1), number(row.ci_high, 1)),
                )
                for row in of_measure
            ]
            sections.append(Section(lines, outcome.dataset.measures[measure].heading))
        notes = cut_note(len(kept), len(levels), "groups", "breakdown.csv")
        notes += [hint("breakdown.csv has every measure.")] if len(shown) < len(of_run) else []
        yield Exhibit(f"{run} by {by}", headed(by, "n", "Mean", "Std", "95% CI"), sections, notes)


def normal_tables(outcome: Outcome, runs: Sequence[RunKey], brief: bool) -> Iterator[Exhibit]:
    """For each run, how many patients lie below, within and above their range, and whom it moves."""
    for run, rows in group_by(outcome.rows("normal", runs), attrgetter("run")).items():
        is_scored, lines = isinstance(rows[0], ScoredNormalRow), []
        moved = [row for row in rows if is_scored and row.verdict not in ("", row.reference_verdict)]
        for name, of_measure in group_by(rows, attrgetter("measure")).items():
            counts = Counter(row.verdict for row in of_measure)
            n_moved = [sum(row.measure == name for row in moved)] * is_scored
            lines.append(
                texts(
                    outcome.dataset.measures[name].heading,
                    *(counts[each] for each in (LOW, NORMAL, HIGH, "")),
                    *n_moved,
                )
            )
        judged = count_of(len({row.patient for row in rows if row.verdict}), "patient")
        columns = headed("Measure", "Low", "Normal", "High", "No verdict") + under("", *["Moved"] * is_scored)
        note = "A value on a limit is normal. There is no verdict without a value, or a range that fits."
        if not is_scored:
            n_outside = len({row.patient for row in rows if row.verdict in (LOW, HIGH)})
            yield Exhibit(
                f"{run}: {n_outside} of {judged} lie outside a normal range",
                columns,
                [Section(lines)],
                [note],
            )
            continue
        listed = moved[: _MOST_BRIEF_MOVED if brief else _MOST_MOVED]
        sentences = [
            f"{row.patient}: {outcome.dataset.measures[row.measure].title} is {row.verdict}, "
            f"where the reference's is {row.reference_verdict}."
            for row in listed
        ]
        title = f"{run} moves {len({row.patient for row in moved})} of {judged} across a limit of normal"
        notes = [note, *cut_note(len(listed), len(moved), "moves", "normal.csv")]
        yield Exhibit(title, columns, [Section(lines)], notes, sentences=sentences)
