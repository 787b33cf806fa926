"""Results as they are saved: tables of text and numbers, with a manifest."""

import itertools
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path
from typing import Any

from acdc_score.core.keys import BIPLANES, RunKey, Scan
from acdc_score.core.table import PATIENT, RUN, Table
from acdc_score.version import DEFINITIONS, RESULTS_FORMAT, VERSION

VIEW = "view"


@dataclass(frozen=True)
class ResultFiles:
    """What a results folder holds. Tables are named after their files, without `.csv`."""

    manifest: Mapping[str, Any]
    tables: Mapping[str, Table[Any]]
    report_html: str | None = None
    figures: Mapping[str, bytes] = field(default_factory=dict)  # by file name
    kept_baseline: Path | None = None  # a folder that these results may not replace


def describe(kind: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """What every manifest starts with. None holds a time or a path: the same input gives the same bytes."""
    return {
        "format": RESULTS_FORMAT,
        "kind": kind,
        "version": VERSION,
        "definitions": DEFINITIONS,
        "settings": settings,
    }


def as_saved(table: Table[Any], has_views: bool, biplane: Mapping[str, Collection[Scan]]) -> Table[Any]:
    """The table with its runs and patients as text. Several views get a column of their own."""
    by_column = zip(*table.rows, strict=True) if table.rows else itertools.repeat(())
    columns = dict(zip(table.columns, by_column, strict=False))
    spell: dict[str, Any] = {RUN: attrgetter("name"), PATIENT: attrgetter("subject") if has_views else str}
    places = [name for name, kind in table.types.items() if kind in (RUN, PATIENT)]
    types: dict[str, str] = {}
    cells: list[Iterable[Any]] = []
    for name, kind in table.types.items():
        types[name] = "text" if name in places else kind
        cells.append(map(spell[kind], columns[name]) if name in places else columns[name])
        if has_views and name in places[-1:]:
            types[VIEW] = "text"
            cells.append([_view_of(row, row[places[0]], biplane) for row in table.records()])
    return Table(types, list(zip(*cells, strict=True)))


def _view_of(row: Mapping[str, Any], run: RunKey, biplane: Mapping[str, Collection[Scan]]) -> str:
    """A row's view. A measure of the LV or the LA that comes from two views names both."""
    patient, scans = row.get("patient"), biplane.get(run.name, ())
    view: str = patient.view if patient else run.view
    is_biplane = (patient.scan in scans if patient else scans) and row.get("measure", "").startswith(
        ("lv_", "la_")
    )
    return next(("+".join(pair) for pair in BIPLANES if is_biplane and pair[-1] == view), view)
