"""Brings the runs that an older release saved to today's format. No other module knows the old ones."""

import itertools
import math
from collections.abc import Mapping, Set
from copy import deepcopy
from typing import Any

from acdc_score.core.codes import ERROR, code_of
from acdc_score.core.findings import Finding, FindingRow
from acdc_score.core.keys import SINGLE, UNREAD, Status
from acdc_score.core.measures import ATRIA, MEASURES
from acdc_score.core.metrics import METRICS
from acdc_score.core.patients import Patient
from acdc_score.core.table import Table
from acdc_score.core.views import SEQUENCES, VIEWS
from acdc_score.datasets.acdc import ACDC
from acdc_score.results.files import VIEW, ResultFiles
from acdc_score.results.rows import VoxelRow
from acdc_score.structs import replace
from acdc_score.version import MEASURE, RESULTS_FORMAT

SCORED_IN_DOUBT = (
    "An older release scored it all the same. Score the run again, or take it as it lies with --ignore."
)
_NEW_IN_A_RUN: dict[str, Any] = {
    "groupings": {},
    "method": None,
    "ignored": [],
    "repaired": [],
    "biplane": [],
    "has_maps": True,
}


def upgraded(results: ResultFiles) -> ResultFiles:
    """The results with their manifest and rows in today's format. The summaries stay as they were saved."""
    if results.manifest["format"] == RESULTS_FORMAT:
        return results
    manifest, tables = deepcopy(dict(results.manifest)), dict(results.tables)
    if manifest["kind"] == MEASURE:
        views = {name: view for run in manifest["runs"].values() for name, view in run["patients"].items()}
        unknown: dict[str, Any] = {"group": "", "height_cm": None, "weight_kg": None, "cases": {}}
        manifest["reference"] = {name: unknown | {"view": view} for name, view in views.items()}
        manifest["settings"]["nsd_tolerance_mm"] = 0
    _add_every_key(manifest)
    if manifest["format"] < 3:
        _correct_formats_1_and_2(tables)
    if "cases" in tables:
        tables["voxels"] = _voxels_behind(tables["cases"], manifest)
        tables["patients"] = _without_values_of_unread(tables["patients"], tables["cases"])
    return replace(results, manifest=manifest | {"format": RESULTS_FORMAT}, tables=tables)


def _add_every_key(manifest: dict[str, Any]) -> None:
    """Formats 1 and 2 left out what was unset, and format 1 was always of ACDC's structures and phases."""
    manifest |= {"structures": ACDC.structures, "phases": ACDC.phases} | manifest
    manifest["runs"] = {name: _NEW_IN_A_RUN | run for name, run in manifest["runs"].items()}
    for name, patient in manifest["reference"].items():
        patient |= {"person": "", "view": Patient(name).with_view((*VIEWS, *SEQUENCES)).view} | patient
        for case in patient["cases"].values():
            case |= {"grid_voxels": 0, "has_spacing": True, "is_stack": case["voxel_ml"] is not None} | case
            case["structure_voxels"] = case.get("structure_voxels") or [0] * len(manifest["structures"])


def _correct_formats_1_and_2(tables: dict[str, Table[Any]]) -> None:
    for name in tables.keys() & {"cases", "interior"}:
        tables[name] = _without_values_if_absent(tables[name])
    if (slices := tables.get("slices")) and "volume_ml" not in slices.columns:  # of release 1.0.0
        volumes = {"volume_ml": "number", "reference_volume_ml": "number"}
        rows = [(*row, math.nan, math.nan) for row in slices.rows]
        tables["slices"] = Table({**slices.types, **volumes}, rows)
    # All of their measures follow from the voxel counts, by today's rules.
    tables["patients"] = Table(tables["patients"].types, [])
    findings = itertools.starmap(FindingRow, tables["findings"].select(*FindingRow._fields).rows)
    tables["findings"] = Table.of(FindingRow, map(_as_error_if_doubt, findings))


def _without_values_if_absent(table: Table[Any]) -> Table[Any]:
    """Blanks the scores of structures that both maps lack, which formats 1 and 2 saved as perfect."""
    blanks = {name: math.nan for name in table.columns if name in METRICS and METRICS[name].better}
    records = (row | blanks if row["status"] == Status.ABSENT else row for row in table.records())
    return Table(table.types, [tuple(row.values()) for row in records])


def _as_error_if_doubt(row: FindingRow) -> FindingRow:
    message = f"{row.message.partition('. ')[0]}. {SCORED_IN_DOUBT}"
    return row._replace(severity=ERROR, message=message) if code_of(row.code).is_doubt else row


def _voxels_behind(cases: Table[Any], manifest: Mapping[str, Any]) -> Table[Any]:
    """Solves the voxel counts back from the metrics, and fills in those that the manifest lacks."""
    places = [name for name in ("run", "patient", VIEW, "phase", "structure") if name in cases.types]
    patients = {}
    for name, saved in manifest["reference"].items():
        subject = Patient(name).with_view([saved["view"]]).subject
        patients[(subject, saved["view"]) if VIEW in places else (name, None)] = saved
    rows = []
    for row in cases.records():
        case = patients[row["patient"], row.get(VIEW)]["cases"][row["phase"]]
        at = manifest["structures"].index(row["structure"])
        is_absent = row["status"] == Status.ABSENT
        sensitivity, specificity = (1, 1) if is_absent else (row["sensitivity"], row["specificity"])
        if case["voxel_ml"]:
            predicted = round(row["volume_ml"] / case["voxel_ml"])
            true = round(row["reference_volume_ml"] / case["voxel_ml"])
            case["structure_voxels"][at] = true
        else:
            true = case["structure_voxels"][at]
            false_alarms = (1 - specificity) * (case["grid_voxels"] - true)
            predicted = 0 if row["status"] in UNREAD else round(sensitivity * true + false_alarms)
        rows.append((*(row[name] for name in places), predicted, true, round(sensitivity * true)))
    return Table(dict.fromkeys(places, "text") | dict.fromkeys(VoxelRow._fields[-3:], "count"), rows)


def _without_values_of_unread(patients: Table[Any], cases: Table[Any]) -> Table[Any]:
    """Blanks the measures of maps that were not read, which older formats saved as 0 ml."""
    lost = (row for row in cases.records() if row["status"] in UNREAD)
    unread = {(row["run"], row["patient"], row.get(VIEW), row["phase"]) for row in lost}
    rows = []
    for row in patients.records():
        measure = MEASURES.get(row["measure"])
        phases = (SINGLE,) if measure is None else () if measure.group == ATRIA else measure.phases
        if any((row["run"], row["patient"], row.get(VIEW), phase) in unread for phase in phases):
            row["value"] = math.nan
        rows.append(tuple(row.values()))
    return Table(patients.types, rows)


def has_old_means(statuses: Set[str], format_number: int, has_repeated_scans: bool) -> bool:
    """Whether today's rules give other means and ranks than the release that saved rows of these statuses."""
    return format_number < 3 and (has_repeated_scans or bool(statuses & {Status.SPURIOUS, Status.ABSENT}))


def was_scored_in_doubt(finding: Finding) -> bool:
    """Whether it is a doubt that an older release passed over."""
    return finding.problem.what_to_do == SCORED_IN_DOUBT
