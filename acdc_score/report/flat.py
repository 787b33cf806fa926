"""Results as plain numbers under stable keys, and as a few tables for a notebook."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from acdc_score.core.keys import ALL, SINGLE
from acdc_score.core.measures import MEASURES
from acdc_score.core.metrics import CHALLENGE_METRICS, METRICS, GeometricMean
from acdc_score.core.table import Table
from acdc_score.errors import UsageError
from acdc_score.report.cells import STATISTICS, decimals_of, mean_of
from acdc_score.report.exhibits import Column, Exhibit, Section, number, texts
from acdc_score.results.files import VIEW

FLAT_TABLES = (
    "geometric",
    "clinical",
    "diagnosis",
    "measures",
    "patients",
)  # all that flat figures come from
_STATISTICS = ("corr", "bias", "std", "mae", "icc", "within_5")
_MEANS, _CLINICAL = "Means over all patients", "Clinical agreement; bias is reference minus prediction"
_MOST_NOTEBOOK_ROWS = 30


class Figure(NamedTuple):
    """One number that a challenge platform gets, under a flat key."""

    key: str
    value: float
    decimals: int  # as the challenge's tables round it
    table: str  # these three say where a page shows it
    row: str
    column: str
    scale: float = 1  # by which a page multiplies it


def runs_in(tables: Mapping[str, Table[Any]]) -> list[str]:
    """The names of the runs that these tables are about."""
    if "agreement" in tables:
        raise UsageError("These results are of pairs of readers, and have no run. Use their tables.")
    names = (
        ("geometric", "clinical")
        if "geometric" in tables
        else ("measures" if "measures" in tables else "diagnosis",)
    )
    return list(dict.fromkeys(run for name in names for (run,) in tables[name].select("run").rows))


def flat_figures(tables: Mapping[str, Table[Any]], run: str) -> Iterator[Figure]:
    """With several views, each key starts with its own."""
    of_kind = (
        _of_segmentations
        if "geometric" in tables
        else _of_measures
        if "measures" in tables
        else _of_diagnoses
    )
    figures = of_kind(tables, run)
    return (figure for figure in figures if math.isfinite(figure.value))


def _key(row: Mapping[str, Any], name: str) -> str:
    return flat_key(row.get(VIEW, ""), name)


def flat_key(view: str, name: str) -> str:
    """A figure's key, which starts with its view if there are several."""
    return re.sub(r"\W", "_", f"{view.lower()}_{name}" if view else name)


def _in_view(row: Mapping[str, Any], title: str) -> str:
    return f"{row[VIEW]}: {title}" if row.get(VIEW) else title


def _of_segmentations(tables: Mapping[str, Table[Any]], run: str) -> Iterator[Figure]:
    """Mean volumes are left out: they say nothing of how good a run is."""
    rows = [row for row in tables["geometric"].records() if row["run"] == run and row["metric"] in METRICS]
    for row in sorted(rows, key=lambda row: (row["structure"] != ALL, row["phase"] != ALL)):
        mean = GeometricMean(row["metric"], row["structure"], row["phase"])
        if METRICS[mean.metric].better and mean.phase != SINGLE:
            yield Figure(
                _key(row, mean.column),
                float(row["mean"]),
                decimals_of(mean.metric),
                _MEANS,
                _in_view(row, " ".join(part for part in mean[1:] if part != ALL) or ALL),
                METRICS[mean.metric].heading,
            )
        if mean == GeometricMean("dice"):
            yield Figure(_key(row, "n_failed"), float(row["n_failed"]), 0, _MEANS, ALL, "Failed")
    for row in (row for row in tables["clinical"].records() if row["run"] == run):
        for name in (name for name in _STATISTICS if name in row):
            decimals, style = 1 if name in ("bias", "std", "mae") else 3, STATISTICS[name]
            known = MEASURES.get(row["measure"])
            title = known.title if known else row["measure"].replace("_", " ")
            yield Figure(
                _key(row, f"{row['measure']}_{name}"),
                float(row[name]),
                decimals,
                _CLINICAL,
                _in_view(row, f"{title} ({row['unit']})"),
                style.heading,
                style.scale,
            )


def _of_measures(tables: Mapping[str, Table[Any]], run: str) -> Iterator[Figure]:
    values: dict[str, list[float]] = {}
    for row in (row for row in tables["patients"].records() if row["run"] == run):
        values.setdefault(_key(row, f"{row['measure']}_mean"), []).append(row["value"])
    return (Figure(key, mean_of(own), 1, _MEANS, key, "mean") for key, own in values.items())


def _of_diagnoses(tables: Mapping[str, Table[Any]], run: str) -> Iterator[Figure]:
    for row in tables["diagnosis"].records():
        if (row["run"], row["class"]) == (run, ALL) and row["metric"] != "majority_accuracy":
            key = row["metric"] if row["level"] == "patient" else f"{row['metric']}_unit"
            yield Figure(
                key,
                float(row["value"]),
                3,
                "Diagnosis",
                f"per {row['level']}",
                row["metric"].replace("_", " "),
            )


def notebook_exhibits(tables: Mapping[str, Table[Any]]) -> Iterator[Exhibit]:
    """The main tables of any results, as a notebook shows them."""
    if "agreement" in tables:
        yield _shown("agreement", tables["agreement"], lambda row: row["metric"] in CHALLENGE_METRICS)
    elif "measures" in tables:
        yield from (_shown(name, tables[name]) for name in ("review", "measures"))
    elif "diagnosis" in tables:
        yield _shown("diagnosis", tables["diagnosis"], lambda row: row["class"] == ALL)
    else:
        shown = ("dice", "hd_mm", "hd95_mm", "hd95_voxels")
        run = ("run", VIEW) if VIEW in tables["geometric"].columns else ("run",)
        yield _shown(
            "leaderboard",
            tables["leaderboard"].select(*run, "rank", "n_cases", "n_failed", "dice", "hd_mm", "signature"),
        )
        means = tables["geometric"].select(*run, "structure", "phase", "metric", "mean", "ci_low", "ci_high")
        yield _shown(
            "geometric",
            means,
            lambda row: row["phase"] == ALL and row["metric"] in shown and row["mean"] == row["mean"],
        )
        if tables["clinical"].rows:
            yield _shown(
                "clinical",
                tables["clinical"].select(*run, "measure", "unit", "n", "corr", "bias", "std", "mae"),
            )
    if tables["findings"].rows:
        yield _shown(
            "findings", tables["findings"].select("run", "severity", "code", "patient", "phase", "message")
        )


def _shown(name: str, table: Table[Any], keeps: Callable[[dict[str, Any]], bool] = bool) -> Exhibit:
    kept = list(filter(keeps, table.records()))[:_MOST_NOTEBOOK_ROWS]
    rows = [
        texts(*(number(cell, 3) if isinstance(cell, float) else cell for cell in row.values()))
        for row in kept
    ]
    columns = [Column(title, is_name=kind == "text") for title, kind in table.types.items()]
    notes = [f"{len(rows)} of its {len(table.rows)} rows."] if len(rows) < len(table.rows) else []
    return Exhibit(name, columns, [Section(rows)], notes)
