"""From scored runs to all tables and gates. `score` and `compare` both end here, so they give the same."""

from collections.abc import Iterable, Sequence

from acdc_score.model.findings import Finding, in_order, passes
from acdc_score.model.measures import TableKind
from acdc_score.model.outcome import Display, Outcome, ReferenceFacts, ResultFiles, ScoredRun
from acdc_score.model.table import Table, tables_of
from acdc_score.model.text import first_few, folded
from acdc_score.options.parsing import Options
from acdc_score.stats.bootstrap import Bootstrap
from acdc_score.store.saved import Saved, describe_scores
from acdc_score.summary.baseline import regressions_from
from acdc_score.summary.gates import failed_requirements, idle_gates
from acdc_score.summary.people import notes_on_people
from acdc_score.summary.ranking import likely_copies
from acdc_score.summary.summary import Summary
from acdc_score.summary.tables import TABLES


def summarise(
    runs: Sequence[ScoredRun],
    reference: ReferenceFacts,
    findings: Iterable[Finding],
    notes: Iterable[str],
    options: Options,
    baseline: Saved | None,
    compares_rules: bool = False,
) -> Outcome:
    bootstrap, gates = Bootstrap(options.statistics.resamples, options.statistics.seed), options.gates
    summary = Summary(runs, reference, options, bootstrap, compares_rules)
    tables, runs = tables_of(TABLES, summary), summary.runs

    failed = [finding for run in runs for finding in failed_requirements(run.name, summary.figures, gates)]
    if baseline:
        failed += regressions_from(
            baseline, runs, reference, options.metrics.nsd_tolerance, gates.margin, bootstrap
        )
    found = in_order([*findings, *failed], options.reading.ignore)
    tables["findings"] = Table.of(Finding, found)
    ok = passes(found, gates.strict)
    kept = baseline.folder.absolute() if baseline and not ok else None
    copies = likely_copies(runs) if len(runs) > 1 else ()
    return Outcome(
        ResultFiles(describe_scores(runs, reference, options), tables, failed_baseline=kept),
        ok,
        summary.cohorts,
        reference.dataset,
        summary.rules.ranked_metrics,
        {run.name: run for run in runs},
        reference.patients,
        _display(runs, options),
        tabled=summary.tabled,
        notes=[*notes, *notes_on_people(reference.patients), *idle_gates(gates), *map(_on_copies, copies)],
    )


def _on_copies(runs: Sequence[str]) -> str:
    return f"These runs are likely copies, as their rows are identical on most cases: {first_few(runs, 10)}."


def _display(runs: Sequence[ScoredRun], options: Options) -> Display:
    tables, analysis = options.tables, options.analysis
    of_metadata = (name for run in runs for name in run.groupings if analysis.metadata)
    groupings = list(dict.fromkeys(map(folded, analysis.by) if analysis.by else of_metadata))
    shows_analysis = analysis.analyze or tables.table == TableKind.CHALLENGE
    return Display(
        tables.table, tables.percent, bool(tables.published), options.metrics.also, groupings, shows_analysis
    )
