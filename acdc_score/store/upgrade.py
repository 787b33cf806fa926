"""Brings the scores that an older release saved to today's format. No other module knows the old ones."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from acdc_score.core.codes import CATALOGUE, ERROR
from acdc_score.core.findings import Finding, findings_in
from acdc_score.core.keys import SEQUENCES, VIEWS, Status, split_view
from acdc_score.core.metrics import METRICS
from acdc_score.core.table import Table
from acdc_score.datasets.acdc import ACDC
from acdc_score.results.outcome import ResultFiles
from acdc_score.results.rows import SliceRow
from acdc_score.version import RESULTS_FORMAT

SCORED_IN_DOUBT = (
    "An older release scored it all the same. Score the run again, or take it as it lies with --ignore."
)


def upgraded(results: ResultFiles) -> ResultFiles:
    """The manifest and the rows of cases. The summaries stay as they were saved."""
    if results.manifest["format"] == RESULTS_FORMAT:
        return results
    tables = dict(results.tables)
    tables |= {
        name: _without_values_if_absent(tables[name]) for name in ("cases", "interior") if name in tables
    }
    if (slices := tables.get("slices")) and "volume_ml" not in slices.columns:  # of release 1.0.0
        tables["slices"] = Table.of(
            SliceRow, (SliceRow._make((*row, math.nan, math.nan)) for row in slices.rows)
        )
    if "patients" in tables:  # all of its measures follow from the cases, by today's rules
        tables["patients"] = Table(tables["patients"].types, [])
    tables["findings"] = Table.of(Finding, map(_as_error_if_doubt, findings_in(tables["findings"])))
    return replace(results, manifest=_with_every_key(results.manifest), tables=tables)


def _with_every_key(manifest: Mapping[str, Any]) -> dict[str, Any]:
    """Formats 1 and 2 left out what was unset, and format 1 was always of ACDC's structures and phases."""

    def case(old: dict[str, Any]) -> dict[str, Any]:
        is_stack = old["voxel_ml"] is not None
        return {"grid_voxels": 0, "structure_voxels": [], "has_spacing": True, "is_stack": is_stack} | old

    return {"structures": ACDC.structures, "phases": ACDC.phases, **manifest} | {
        "format": RESULTS_FORMAT,
        "runs": {
            name: {"method": None, "ignored": [], "repaired": [], "biplane": []} | run
            for name, run in manifest["runs"].items()
        },
        "reference": {
            name: patient
            | {"person": "", "view": split_view(name, (*VIEWS, *SEQUENCES))[1]}
            | {"cases": {phase: case(old) for phase, old in patient["cases"].items()}}
            for name, patient in manifest["reference"].items()
        },
    }


def _without_values_if_absent(table: Table[Any]) -> Table[Any]:
    """Such a row used to score as perfect."""
    status = table.columns.index("status")
    is_score = [name in METRICS and METRICS[name].better for name in table.columns]
    rows = [
        tuple(math.nan if blank else cell for blank, cell in zip(is_score, row, strict=True))
        if row[status] == Status.ABSENT
        else row
        for row in table.rows
    ]
    return Table(table.types, rows)


def _as_error_if_doubt(finding: Finding) -> Finding:
    if finding.code not in CATALOGUE or not CATALOGUE[finding.code].is_doubt:
        return finding
    return finding._replace(
        severity=ERROR, message=f"{finding.message.partition('. ')[0]}. {SCORED_IN_DOUBT}"
    )
