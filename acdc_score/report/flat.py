"""Results as plain numbers under stable keys, and as a few tables for a notebook."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from acdc_score.core.grouping import group_by, unique
from acdc_score.core.keys import ALL, SINGLE
from acdc_score.core.measures import MEASURES
from acdc_score.core.metrics import CHALLENGE_METRICS, METRICS, GeometricMean
from acdc_score.core.table import Table
from acdc_score.errors import UsageError
from acdc_score.report.cells import STATISTICS, decimals_of, mean_of
from acdc_score.report.exhibits import Column, Exhibit, Section, texts
from acdc_score.report.wording import number
from acdc_score.results.files import VIEW

# All the tables that flat figures come from.
FLAT_TABLES = ("geometric", "clinical", "diagnosis", "measures", "patients", "trend")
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
    if tables.keys() & {"agreement", "repeatability"}:
        raise UsageError("These results are of pairs of readers or scans, and have no run. Use their tables.")
    names = (
        ["geometric", "clinical"]
        if "geometric" in tables
        else tables.keys() & {"measures", "diagnosis", "trend"}
    )
    return unique(run for name in names for (run,) in tables[name].select("run").rows)


def flat_figures(tables: Mapping[str, Table[Any]], run: str) -> Iterator[Figure]:
    """The figures of one run that are defined. With several views, each key starts with its view."""
    figures: Iterable[Figure]
    if "geometric" in tables:
        figures = *_of_means(tables["geometric"], run), *_of_agreement(tables["clinical"], run)
    elif "measures" in tables:
        figures = _of_measures(tables["patients"], run)
    elif "trend" in tables:
        means = ((_key(row, f"{row['measure']}_mean"), row["mean"]) for row in _rows(tables["trend"], run))
        figures = (Figure(key, mean, 1, _MEANS, key, "mean") for key, mean in means)
    else:
        figures = _of_diagnoses(tables["diagnosis"], run)
    return (figure for figure in figures if math.isfinite(figure.value))


def _rows(table: Table[Any], run: str) -> Iterator[dict[str, Any]]:
    return (row for row in table.records() if row["run"] == run)


def _key(row: Mapping[str, Any], name: str) -> str:
    return flat_key(row.get(VIEW, ""), name)


def flat_key(view: str, name: str) -> str:
    """A figure's key, which starts with its view if there are several."""
    return re.sub(r"\W", "_", f"{view.lower()}_{name}" if view else name)


def _in_view(row: Mapping[str, Any], title: str) -> str:
    return f"{row[VIEW]}: {title}" if row.get(VIEW) else title


def _of_means(table: Table[Any], run: str) -> Iterator[Figure]:
    """The means of the metrics. Mean volumes are left out: they say nothing of how good a run is."""
    rows = (row for row in _rows(table, run) if row["metric"] in METRICS)
    for row in sorted(rows, key=lambda row: (row["structure"] != ALL, row["phase"] != ALL)):
        mean, metric = GeometricMean(row["metric"], row["structure"], row["phase"]), METRICS[row["metric"]]
        if metric.better and mean.phase != SINGLE:
            title = _in_view(row, " ".join(part for part in mean[1:] if part != ALL) or ALL)
            key, decimals = _key(row, mean.column), decimals_of(mean.metric)
            yield Figure(key, float(row["mean"]), decimals, _MEANS, title, metric.heading)
        if mean == GeometricMean("dice"):
            yield Figure(_key(row, "n_failed"), float(row["n_failed"]), 0, _MEANS, ALL, "Failed")


def _of_agreement(table: Table[Any], run: str) -> Iterator[Figure]:
    for row in _rows(table, run):
        measure = MEASURES.get(row["measure"])
        title = measure.title if measure else row["measure"].replace("_", " ")
        for name in filter(row.__contains__, _STATISTICS):
            decimals, style = 1 if name in ("bias", "std", "mae") else 3, STATISTICS[name]
            key, heading = _key(row, f"{row['measure']}_{name}"), _in_view(row, f"{title} ({row['unit']})")
            yield Figure(key, float(row[name]), decimals, _CLINICAL, heading, style.heading, style.scale)


def _of_measures(table: Table[Any], run: str) -> Iterator[Figure]:
    for key, rows in group_by(_rows(table, run), lambda row: _key(row, f"{row['measure']}_mean")).items():
        yield Figure(key, mean_of(row["value"] for row in rows), 1, _MEANS, key, "mean")


def _of_diagnoses(table: Table[Any], run: str) -> Iterator[Figure]:
    for row in _rows(table, run):
        metric, level = row["metric"], row["level"]
        if row["class"] == ALL and metric != "majority_accuracy":
            key = metric if level == "patient" else f"{metric}_unit"
            yield Figure(key, float(row["value"]), 3, "Diagnosis", f"per {level}", metric.replace("_", " "))


def notebook_exhibits(tables: Mapping[str, Table[Any]]) -> Iterator[Exhibit]:
    """The main tables of any results, as a notebook shows them."""
    if "agreement" in tables:
        yield _shown("agreement", tables["agreement"], lambda row: row["metric"] in CHALLENGE_METRICS)
    elif lone := tables.keys() & {"repeatability", "trend"}:
        yield from (_shown(name, tables[name]) for name in lone)
    elif "measures" in tables:
        yield from (_shown(name, tables[name]) for name in ("review", "measures"))
    elif "diagnosis" in tables:
        yield _shown("diagnosis", tables["diagnosis"], lambda row: row["class"] == ALL)
    else:
        run = ("run", VIEW) if VIEW in tables["geometric"].columns else ("run",)
        standing = "rank", "n_cases", "n_failed", "dice", "hd_mm", "signature"
        yield _shown("leaderboard", tables["leaderboard"].select(*run, *standing))
        means = tables["geometric"].select(*run, "structure", "phase", "metric", "mean", "ci_low", "ci_high")
        yield _shown("geometric", means, _is_main_mean)
        if tables["clinical"].rows:
            agreement = "measure", "unit", "n", "corr", "bias", "std", "mae"
            yield _shown("clinical", tables["clinical"].select(*run, *agreement))
    if tables["findings"].rows:
        columns = "run", "severity", "code", "patient", "phase", "message"
        yield _shown("findings", tables["findings"].select(*columns))


def _is_main_mean(row: Mapping[str, Any]) -> bool:
    is_shown = row["metric"] in ("dice", "hd_mm", "hd95_mm", "hd95_voxels")
    return is_shown and row["phase"] == ALL and not math.isnan(row["mean"])


def _shown(name: str, table: Table[Any], keeps: Callable[[dict[str, Any]], bool] = bool) -> Exhibit:
    kept = [row.values() for row in table.records() if keeps(row)][:_MOST_NOTEBOOK_ROWS]
    rows = [texts(*(number(cell, 3) if isinstance(cell, float) else cell for cell in row)) for row in kept]
    columns = [Column(title, is_name=kind == "text") for title, kind in table.types.items()]
    notes = [f"{len(rows)} of its {len(table.rows)} rows."] if len(rows) < len(table.rows) else []
    return Exhibit(name, columns, [Section(rows)], notes)
