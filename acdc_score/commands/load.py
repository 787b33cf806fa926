"""`load_results`: a folder's tables, corrected where an older release saved wrong figures."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from acdc_score.core.findings import Note
from acdc_score.core.keys import UNREAD
from acdc_score.core.measures import CHALLENGE_STATISTICS
from acdc_score.core.table import Table
from acdc_score.options.parsing import parse_options
from acdc_score.results.files import ResultFiles
from acdc_score.results.gates import MARGIN
from acdc_score.store.opening import open_saved
from acdc_score.store.results import open_results
from acdc_score.store.upgrade import has_old_means
from acdc_score.structs import replace
from acdc_score.summary.people import people_of
from acdc_score.summary.summarise import summarise
from acdc_score.summary.summary import Summary
from acdc_score.version import RESULTS_FORMAT, SCORE

_CORRECTED = Note(
    "An older release saved these results. Their tables were corrected by today's rules for absent "
    "structures, unread cases and scans of one person. A report, a figure, the findings and the changes "
    "from a baseline were not."
)
_SETTINGS = "also metrics ranking against seed resamples subset common strict threshold min max accept"
_CLINICAL_TABLES = ("patients", "clinical", "reclassified", "clinical_breakdown")
Tables: TypeAlias = Mapping[str, Table[Any]]


def load_corrected(folder: Path) -> tuple[ResultFiles, list[Note]]:
    """The results, and a note if they were corrected. Results that need no correction open unchanged."""
    results = open_results(folder)
    manifest, tables = results.manifest, results.tables
    if manifest["format"] == RESULTS_FORMAT or manifest.get("kind") != SCORE:
        return results, []
    saved = open_saved(folder)
    statuses = {status for run in saved.runs for status in run.scores.statuses.ravel().tolist()}
    means_change = has_old_means(statuses, manifest["format"], bool(people_of(saved.reference.patients)))
    if not means_change and statuses.isdisjoint(UNREAD):
        return results, []

    settings = {name: manifest["settings"].get(name) or None for name in _SETTINGS.split()}
    options = parse_options("compare", **settings)
    metrics = replace(options.metrics, nsd_tolerance=saved.nsd_tolerance_mm)
    analysis = replace(options.analysis, is_saved="breakdown" in tables)
    options = replace(options, metrics=metrics, analysis=analysis)
    new = summarise(Summary(saved.runs, saved.reference, options, is_comparison="rankings" in tables)).files
    if manifest["format"] < 3 and not means_change:  # its ranks followed other rules, and stay as published
        return replace(results, tables=_with_clinical_figures(tables, new.tables)), [_CORRECTED]

    kept = {name: tables[name] for name in ("findings", "changes", "mean_changes") if name in tables}
    if gates := tables.get("gates"):  # those of a baseline cannot be judged again without it
        margins = gates.grouped("gate").get((MARGIN,), Table({}, [])).rows
        kept["gates"] = replace(gates, rows=[*new.tables.get("gates", Table({}, [])).rows, *margins])
    intervals = {"intervals": new.manifest["settings"]["intervals"]}
    manifest = {**new.manifest, "settings": new.manifest["settings"] | manifest["settings"] | intervals}
    return replace(results, manifest=manifest, tables={**new.tables, **kept}), [_CORRECTED]


def _with_clinical_figures(saved: Tables, new: Tables) -> Tables:
    """The saved tables, with the new clinical ones and the leaderboard's new clinical columns."""
    board = saved["leaderboard"]
    clinical = [name for name in board.types if name.rpartition("_")[2] in CHALLENGE_STATISTICS]
    by_run = {row["run"]: row for row in new["leaderboard"].records()}
    rows = [
        tuple((row | {name: by_run.get(row["run"], {}).get(name, math.nan) for name in clinical}).values())
        for row in board.records()
    ]
    corrected = {name: new[name] for name in _CLINICAL_TABLES if name in saved and name in new}
    return {**saved, **corrected, "leaderboard": replace(board, rows=rows)}
