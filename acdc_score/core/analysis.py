"""The tables of --analyze, from what scoring found in each case."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from acdc_score.core.bootstrap import Bootstrap
from acdc_score.core.levels import LEVEL_COLUMNS, level_rows
from acdc_score.core.slices import SLICE_COLUMNS
from acdc_score.core.summaries import CASE_KEY_COLUMNS, GEOMETRIC_COLUMNS, case_rows, geometric_rows
from acdc_score.model.cases import Case, Patient
from acdc_score.model.outcome import ReferenceFacts, RunAnalysis, ScoredRun
from acdc_score.model.scores import Scores
from acdc_score.model.table import Row, Table, joined
from acdc_score.model.text import natural_order

FAULT_COLUMNS = ("slice", "fault", "in_reference")
_BREAKDOWN_COLUMNS = ("structure", "phase", "metric", "n", "n_failed", "mean", "ci_low", "ci_high")


def analysis_tables(
    runs: Sequence[ScoredRun], reference: ReferenceFacts, bootstrap: Bootstrap
) -> dict[str, Table]:
    """Runs that were saved without an analysis give only what follows from their rows."""
    analyses = {run.name: run.analysis for run in runs if run.analysis}
    patients = reference.patients

    def per_case(
        columns: tuple[str, ...], part: Callable[[RunAnalysis], Mapping[Case, Sequence[Row]]]
    ) -> Table:
        rows = [
            (run, patients[case.patient].name, case.phase, *row)
            for run, analysis in analyses.items()
            for case, own in part(analysis).items()
            for row in own
        ]
        return Table(("run", "patient", "phase", *columns), rows)

    tables = {
        "breakdown": joined(
            ("run", "by", "level", *_BREAKDOWN_COLUMNS),
            (_breakdown(run, patients, bootstrap) for run in runs),
        ),
        "levels": joined(
            LEVEL_COLUMNS,
            (
                level_rows(run.name, run.scores, run.analysis.slices if run.analysis else None, reference)
                for run in runs
                if run.scores.cases
            ),
        ),
    }
    if analyses:
        tables["slices"] = per_case(SLICE_COLUMNS, lambda analysis: analysis.slices)
        tables["anatomy"] = per_case(FAULT_COLUMNS, lambda analysis: analysis.faults)
        tables["interior"] = joined(
            (*CASE_KEY_COLUMNS, *runs[0].scores.metrics),
            (case_rows(run, analysis.interior, patients) for run, analysis in analyses.items()),
        )
    return tables


def _breakdown(run: ScoredRun, patients: Mapping[str, Patient], bootstrap: Bootstrap) -> Iterator[Row]:
    scored = {case.patient for case in run.scores.cases}
    groupings = {"group": {key: patients[key].group for key in scored}, **run.groupings}
    parts: dict[tuple[str, str], Scores] = {}
    for by, levels in groupings.items():
        members: dict[str, set[str]] = {}
        for key in scored:
            if levels.get(key):
                members.setdefault(levels[key], set()).add(key)
        parts |= {
            (by, level): run.scores.only(members[level]) for level in sorted(members, key=natural_order)
        }
    if run.analysis:
        parts["slices", "interior"] = run.analysis.interior
    for (by, level), scores in parts.items():
        means = Table(GEOMETRIC_COLUMNS, list(geometric_rows(run.name, scores, bootstrap)))
        yield from ((run.name, by, level, *row) for row in means.select(*_BREAKDOWN_COLUMNS).rows)
