"""From scored runs to all tables and gates. `score` and `compare` both end here, so they give the same."""

from collections.abc import Iterable, Sequence

from acdc_score.core.findings import Finding, in_order, passes
from acdc_score.core.table import Table, tables_of
from acdc_score.core.text import first_few, folded
from acdc_score.options.parsing import Options
from acdc_score.options.steps import TableKind
from acdc_score.results.outcome import Display, Outcome, ReferenceFacts, ResultFiles, ScoredRun
from acdc_score.stats.bootstrap import Bootstrap
from acdc_score.store.saved import Saved, describe_scores
from acdc_score.summary.gates.acceptance import findings_on
from acdc_score.summary.gates.limits import idle_gates
from acdc_score.summary.people import notes_on_people
from acdc_score.summary.ranks.ranking import likely_copies
from acdc_score.summary.summary import Summary
from acdc_score.summary.tables import TABLES


def summarise(
    runs: Sequence[ScoredRun],
    reference: ReferenceFacts,
    findings: Iterable[Finding],
    notes: Iterable[str],
    options: Options,
    baseline: Saved | None,
    is_comparison: bool = False,
) -> Outcome:
    bootstrap, gates = Bootstrap(options.statistics.resamples, options.statistics.seed), options.gates
    summary = Summary(runs, reference, options, bootstrap, is_comparison, baseline)
    manifest = describe_scores(runs, reference, options)
    tables, runs, reference = tables_of(TABLES, summary), summary.runs, summary.reference

    failed = [finding for judged in summary.gates for finding in judged.findings]
    for row in summary.acceptance:
        failed += findings_on(row, summary.figures.clinical.get((row.run, row.measure)))
    parts = {run.name: run for run in runs}
    found = in_order(
        [*findings, *(_of_whole(each, parts[each.run]) for each in failed)], options.reading.ignore
    )
    tables["findings"] = Table.of(Finding, found)
    ok = passes(found, gates.strict)
    kept = baseline.folder.absolute() if baseline and not (ok and baseline.is_whole) else None
    copies = likely_copies(runs) if len(runs) > 1 else ()
    return Outcome(
        ResultFiles(manifest, tables, kept_baseline=kept),
        ok,
        summary.cohorts,
        reference.dataset,
        summary.rules.ranked_metrics,
        parts,
        reference.patients,
        _display(runs, options, is_comparison),
        tabled=summary.tabled,
        notes=[*notes, *notes_on_people(reference.patients), *idle_gates(gates), *map(_on_copies, copies)],
        gates=[judged.gate for judged in summary.gates],
        changes=summary.changes,
        baseline=baseline.runs[0].name if baseline else None,
    )


def _of_whole(finding: Finding, run: ScoredRun) -> Finding:
    where = f"In the view {run.view}, " if run.view and not finding.patient else ""
    return finding._replace(run=run.whole, message=where + finding.message)


def _on_copies(runs: Sequence[str]) -> str:
    return f"These runs are likely copies, as their rows are identical on most cases: {first_few(runs, 10)}."


def _display(runs: Sequence[ScoredRun], options: Options, is_comparison: bool) -> Display:
    tables, analysis = options.tables, options.analysis
    of_metadata = (name for run in runs for name in run.groupings if analysis.metadata)
    groupings = list(dict.fromkeys(map(folded, analysis.by) if analysis.by else of_metadata))
    layout = tables.table or TableKind.CHALLENGE
    is_open = not (tables.table or tables.published or analysis.analyze)
    return Display(
        layout,
        tables.percent,
        bool(tables.published),
        options.metrics.also,
        groupings,
        analysis=analysis.analyze or (layout == TableKind.CHALLENGE and not is_comparison),
        review=analysis.analyze,
        is_compact=is_open and (bool(groupings) or (is_comparison and len(runs) > 1)),
    )
