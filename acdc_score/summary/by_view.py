"""Runs of several views, cut into a run for each."""

from collections.abc import Sequence
from dataclasses import replace

from acdc_score.core.keys import Case, views_of
from acdc_score.results.outcome import ReferenceFacts, ScoredRun, of_view
from acdc_score.summary.signature import cases_of


def by_view(runs: Sequence[ScoredRun], reference: ReferenceFacts) -> Sequence[ScoredRun]:
    """If there are several views, each view's part of each run. A run without any case stays as it is."""
    if len(views_of(reference.patients.values())) < 2:
        return runs
    parts = []
    for run in runs:
        cases: dict[str, set[Case]] = {}
        for case in cases_of(run.scores, reference):
            cases.setdefault(reference.patients[case.patient].view, set()).add(case)
        for view, own in sorted(cases.items()) or [("", set())]:
            part = run.narrowed(of_view(run.name, view), own, run.scores.structures, run.scores.metrics)
            parts.append(replace(part, view=view, method=run.method and of_view(run.method, view)))
    return parts
