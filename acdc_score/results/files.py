"""Results as they are saved: tables of text and numbers, with a manifest."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from operator import attrgetter
from pathlib import Path
from typing import Any

from acdc_score.core.keys import RunKey, Scan
from acdc_score.core.table import PATIENT, RUN, Row, RowsMadeAnew, Table, in_blocks, rows_from
from acdc_score.core.views import BIPLANES
from acdc_score.structs import Struct
from acdc_score.version import DEFINITIONS, RESULTS_FORMAT, VERSION

VIEW = "view"


class ResultFiles(Struct, frozen=True):
    """What a results folder holds. Tables are named after their files, without `.csv`."""

    manifest: Mapping[str, Any]
    tables: Mapping[str, Table[Any]]
    report_html: str | None = None
    figures: Mapping[str, bytes] = {}  # by file name
    kept_baseline: Path | None = None  # a folder that these results may not replace
    methods_md: str | None = None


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
    spell: dict[str, Any] = {RUN: attrgetter("name"), PATIENT: attrgetter("subject") if has_views else str}
    places = [name for name, kind in table.types.items() if kind in spell]
    last_place = places[-1:] if has_views else []
    types: dict[str, str] = {}
    for name, kind in table.types.items():
        types |= {name: "text" if name in places else kind} | ({VIEW: "text"} if name in last_place else {})

    def saved_rows() -> Iterator[Row]:
        for block in in_blocks(table.rows):
            cells: list[Iterable[Any]] = []
            for (name, kind), column in zip(table.types.items(), zip(*block, strict=True), strict=True):
                cells.append(map(spell[kind], column) if name in places else column)
                if name in last_place:
                    records = Table(table.types, block).records()
                    cells.append([_view_of(row, row[places[0]], biplane) for row in records])
            yield from zip(*cells, strict=True)

    return Table(types, (RowsMadeAnew if isinstance(table.rows, RowsMadeAnew) else rows_from)(saved_rows))


def _view_of(row: Mapping[str, Any], run: RunKey, biplane: Mapping[str, Collection[Scan]]) -> str:
    """A row's view. A measure of the LV or the LA that comes from two views names both."""
    patient, scans = row.get("patient"), biplane.get(run.name, ())
    view: str = patient.view if patient else run.view
    is_biplane = (patient.scan in scans if patient else scans) and row.get("measure", "").startswith(
        ("lv_", "la_")
    )
    return next(("+".join(pair) for pair in BIPLANES if is_biplane and pair[-1] == view), view)
