"""`compare` on results of `measure`: whether anything has moved since the first of them."""

from collections.abc import Sequence
from typing import Any

from acdc_score.core.findings import Note, in_order
from acdc_score.core.grouping import group_by, unique
from acdc_score.core.keys import RunKey
from acdc_score.core.patients import Patients
from acdc_score.core.table import Table
from acdc_score.core.text import first_few
from acdc_score.errors import UsageError
from acdc_score.options.parsing import Options, flags_given
from acdc_score.pairing.arguments import Given, distinct_names
from acdc_score.results.files import describe
from acdc_score.results.outcome import Outcome
from acdc_score.results.rows import DriftRow, TrendRow
from acdc_score.results.runs import Reference
from acdc_score.store.manifest import MANIFEST
from acdc_score.store.saved import Saved
from acdc_score.structs import replace
from acdc_score.summary.gates.limits import drift_findings
from acdc_score.summary.gates.trend import changes_in, trend_rows
from acdc_score.version import TREND

_TAKEN = ("drop", "ignore", "strict", "seed", "report", "figures")


def follow_trend(paths: Sequence[Given], saved: Sequence[Saved], options: Options) -> Outcome:
    """`saved` holds the results at each of `paths`, in order of time."""
    if idle := [flag for name, flag in flags_given(options, "compare").items() if name not in _TAKEN]:
        raise UsageError(f"These are results of measure, and their trend takes no {first_few(idle)}.")
    series = _series(paths, saved, options.cases.drop)
    dataset, patients = series[0].reference.dataset, Patients()
    for results in series:
        dataset = replace(dataset, measures={**results.reference.dataset.measures, **dataset.measures})
        patients.update(results.reference.patients)
    reference, seed = Reference(dataset, patients, {}), options.statistics.seed
    changes = changes_in(series, seed)
    rows = list(trend_rows(series, changes, reference.has_views))
    tables: dict[str, Table[Any]] = {"trend": Table.of(TrendRow, rows), "drift": Table.of(DriftRow, changes)}
    runs = [results.runs[0] for results in series]
    settings = {"seed": seed, "strict": options.gates.strict, "ignore": options.reading.ignore}
    provisos = {run.name: {"ignored": run.ignored, "repaired": run.repaired} for run in runs}
    findings = in_order(drift_findings(changes, "moved"), options.reading.ignore)
    lacking = group_by((row for row in rows if not row.n), lambda row: row.run.name)
    template = "{run} has no {names:few 12}, so nothing says whether that has moved."
    notes = [Note(template, run=run, names=unique(row.measure for row in lacking[run])) for run in lacking]
    return Outcome(describe(TREND, settings) | {"runs": provisos}, tables, findings, notes, reference)


def _series(paths: Sequence[Given], saved: Sequence[Saved], dropped: Sequence[str]) -> list[Saved]:
    """Each run as results of its own, under the name that it has in the trend."""
    members = [
        (path, results, run) for path, results in zip(paths, saved, strict=True) for run in results.runs
    ]
    has_one_name = len({run.name for _, _, run in members}) == 1
    parts = []
    for path, results, run in members:
        folder = [path.name] if path.name else [part for part in path.parts if part != MANIFEST]
        parts.append(folder if has_one_name or (path.name and not results.runs[1:]) else [*folder, run.name])
    names = distinct_names(parts)
    if unknown := [name for name in dropped if name not in names]:
        raise UsageError(f"--drop names no run: got {unknown[0]!r}, and the runs are {first_few(names, 20)}.")
    series = [
        results._replace(runs=[replace(run, key=RunKey(name))])
        for name, (_, results, run) in zip(names, members, strict=True)
        if name not in dropped
    ]
    if len(series) < 2:
        raise UsageError("A trend needs two results of measure or more, in order of time.")
    return series
