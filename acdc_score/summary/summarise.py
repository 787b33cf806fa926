"""From a summary to all tables and gates. Every command on label maps or volumes ends here."""

from collections.abc import Iterator

from acdc_score.core.findings import Note, in_order, passes
from acdc_score.core.table import tables_of
from acdc_score.options.steps import TableKind
from acdc_score.results.outcome import Display, Outcome
from acdc_score.store.saved import describe_runs
from acdc_score.structs import replace
from acdc_score.summary.cohort import on_idle_ranges
from acdc_score.summary.gates.acceptance import findings_on
from acdc_score.summary.gates.limits import drift_findings, idle_gates
from acdc_score.summary.people import notes_on_people
from acdc_score.summary.ranks.leaderboard import tabled_cohorts
from acdc_score.summary.ranks.ranking import likely_copies
from acdc_score.summary.summary import Summary
from acdc_score.summary.tables import TABLES
from acdc_score.version import MEASURE, SCORE


def summarise(summary: Summary, kind: str = SCORE) -> Outcome:
    """The outcome of a summary. `kind` chooses the tables, and only the kind `score` is ranked."""
    if summary.options.cases.splits:
        from acdc_score.summary.overlap import with_overlap  # which a plain run does without

        summary = with_overlap(summary)
    options, reference, baseline = summary.options, summary.reference, summary.baseline
    tables = tables_of(TABLES[kind], summary)
    findings = [*summary.findings, *drift_findings(summary.drift)]
    findings += [finding for gate in summary.gates for finding in gate.findings]
    for row in summary.acceptance:
        findings += findings_on(row, summary.figures.clinical.get((row.run, row.measure)))
    findings = in_order(findings, options.reading.ignore)
    may_replace_baseline = baseline is None or (baseline.is_whole and passes(findings, options.gates.strict))
    notes = [*summary.notes, *on_idle_ranges(summary.whole_runs, summary.normal)]
    outcome = Outcome(
        describe_runs(kind, summary.whole_runs, reference, options),
        tables,
        findings,
        notes,
        reference,
        {run.key: run for run in (summary.whole_runs if kind == MEASURE else summary.runs)},
        ranked_metrics=() if kind == MEASURE else summary.rules.ranked_metrics,
        ranked_by=summary.rules.ranked_by if kind == SCORE else (),
        display=_display(summary),
        kept_baseline=baseline.folder.absolute() if baseline and not may_replace_baseline else None,
    )
    if kind != SCORE:
        return outcome
    template = "These runs are likely copies, as their rows are identical on most cases: {runs:few 10}."
    copies = [Note(template, runs=runs) for runs in (likely_copies(summary.runs) if summary.runs[1:] else ())]
    return replace(
        outcome,
        notes=[
            *notes,
            *notes_on_people(reference.patients),
            *idle_gates(options.gates),
            *copies,
            *_on_what_is_idle(summary),
        ],
        cohorts=summary.cohorts,
        tabled=list(tabled_cohorts(summary.runs, reference, summary.figures, summary.rules)),
        gates=summary.gates,
        changes=summary.changes,
        baseline=baseline.runs[0].name if baseline else None,
    )


def _on_what_is_idle(summary: Summary) -> Iterator[Note]:
    """Why something that --metrics or --by asks for is not there."""
    if summary.options.metrics.ranked_measures and any(
        run.scans and not run.scores.cases for run in summary.runs
    ):
        yield Note("Only label maps are ranked. To test the errors of volumes alone, pass --against RUN.")
    cases = (summary.reference.cases[key] for run in summary.runs for key in run.scores.cases)
    if summary.has_regions and not any(case.is_stack for case in cases):
        yield Note("--by region gives no table: it needs label maps of several slices.")


def _display(summary: Summary) -> Display:
    tables, analysis = summary.options.tables, summary.options.analysis
    groupings = summary.asked_groupings
    layout = tables.table or TableKind.CHALLENGE
    is_open = not (tables.table or tables.published or analysis.analyze)
    return Display(
        layout,
        tables.percent,
        bool(tables.published),
        summary.options.metrics.also,
        groupings,
        analysis=analysis.analyze or (layout == TableKind.CHALLENGE and not summary.is_comparison),
        review=analysis.analyze,
        is_compact=is_open and (bool(groupings) or (summary.is_comparison and len(summary.runs) > 1)),
    )
