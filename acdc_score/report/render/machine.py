"""Output for programs: JSON, and the two lines of the organisers' script."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from acdc_score.core.findings import Finding
from acdc_score.core.table import Table
from acdc_score.report.flat import FLAT_TABLES, flat_figures, runs_in
from acdc_score.report.wording import printable
from acdc_score.results.outcome import Outcome
from acdc_score.version import JSON_FORMAT

_COMPAT_WIDTHS = (14, 7, 9, 10, 7, 9, 10, 8, 10, 11)


def outcome_json(outcome: Outcome) -> str:
    """What `--format json` prints: every table, with null for what is undefined."""
    signature = next((cohort.signature for cohort in (*outcome.cohorts, *outcome.tabled)), None)
    tables = {name: list(_records(table)) for name, table in outcome.files.tables.items()}
    return json.dumps({"format": JSON_FORMAT, "ok": outcome.ok, "signature": signature, "tables": tables})


def flat_json(outcome: Outcome) -> str:
    """What `Results.flat` gives, by run."""
    tables = outcome.files.tables
    by_run = {name: table.grouped("run") for name, table in tables.items() if name in FLAT_TABLES}
    figures = {}
    for run in runs_in(tables):
        of_run = {name: parts.get((run,), Table(tables[name].types, [])) for name, parts in by_run.items()}
        figures[run] = {figure.key: figure.value for figure in flat_figures(of_run, run)}
    return json.dumps(figures)


def _records(table: Table[Any]) -> Iterator[dict[str, Any]]:
    for row in table.records():
        yield {name: value if value == value else None for name, value in row.items()}


def verdict_json(ok: bool, findings: Sequence[Finding]) -> str:
    """What `check --format json` prints."""
    return json.dumps({"ok": ok, "findings": [finding.row()._asdict() for finding in findings]})


def compat_lines(table: Table[Any]) -> str:
    """The table as the challenge's own script printed it."""
    rows = [table.columns]
    rows += [(printable(name), *(f"{value:.3f}" for value in values)) for name, *values in table.rows]
    return "\n".join(", ".join(map(str.rjust, row, _COMPAT_WIDTHS)) for row in rows)
