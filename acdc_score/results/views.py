"""Several views in one table.

While scoring, each view of a subject is a patient, and each view's part of a run is a run. So no view is
ever pooled with another. Saved tables have the plain names, and a column `view`.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from acdc_score.core.keys import BIPLANE, Patient, patient_key, views_of
from acdc_score.core.table import Table

VIEW = "view"
_OF_RUNS = ("run", "run_a", "run_b", "method", "method_a", "method_b")


class Part(NamedTuple):
    """What a name in a table stands for."""

    whole: str
    view: str
    biplane: Collection[str] = ()  # the patients whose measures come from two long-axis views


def with_view_columns(
    tables: Mapping[str, Table[Any]], parts: Mapping[str, Part], patients: Mapping[str, Patient]
) -> Mapping[str, Table[Any]]:
    """A finding is about a file, and so keeps the patient as the file's name has it."""
    if len(views_of(patients.values())) < 2:
        return tables
    return {
        name: table if name == "findings" else _with_views(table, parts, patients)
        for name, table in tables.items()
    }


def _with_views(table: Table[Any], parts: Mapping[str, Part], patients: Mapping[str, Patient]) -> Table[Any]:
    named = [column for column in table.columns if column in _OF_RUNS]
    columns = list(table.columns)
    columns.insert(1 + columns.index("patient" if "patient" in columns else named[-1]), VIEW)
    rows = []
    for row in table.records():
        part, key = parts[row[named[0]]], patient_key(row.get("patient", ""))
        is_biplane = (key in part.biplane if key else part.biplane) and row.get("measure", "").startswith(
            ("lv_", "la_")
        )
        row |= {column: parts[row[column]].whole for column in named}
        row |= {VIEW: "+".join(BIPLANE) if is_biplane else patients[key].view if key else part.view}
        row |= {"patient": patients[key].subject} if key else {}
        rows.append(tuple(row[column] for column in columns))
    return Table({column: table.types.get(column, "text") for column in columns}, rows)


def without_view_column(table: Table[Any], patients: Iterable[Patient]) -> Table[Any]:
    """Its patients have their views in their names again. Its runs stay whole."""
    if not {VIEW, "patient"} <= set(table.columns):
        return table
    names = {(patient.subject, patient.view): patient.name for patient in patients}
    types = {column: kind for column, kind in table.types.items() if column != VIEW}
    records = (
        row | {"patient": names[row["patient"], row[VIEW].rpartition("+")[2]]} for row in table.records()
    )
    return Table(types, [tuple(row[column] for column in types) for row in records])
