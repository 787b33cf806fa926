"""The metrics of one case, with the worst scores for a structure that failed."""

import math
from collections.abc import Mapping, Sequence

from acdc_score.core.comparison import Comparison, StructurePair, status_of
from acdc_score.core.keys import Status
from acdc_score.core.metrics import METRICS, Metric
from acdc_score.core.table import Row
from acdc_score.options.steps import MetricOptions
from acdc_score.results.review import CaseSigns
from acdc_score.results.scores import CaseScores
from acdc_score.structs import Struct


def score_case(comparison: Comparison, options: MetricOptions, unread: Status | None = None) -> CaseScores:
    """The status and the metrics of each structure. `unread` says why the prediction is blank, if it is."""
    metrics = [METRICS[name] for name in options.computed]
    statuses, rows = [], []
    for at, overlap in enumerate(comparison.overlaps):
        pair, status = StructurePair(comparison, at, options.nsd_tolerance), unread or status_of(overlap)
        statuses.append(status)
        rows.append([_value(metric, status, pair) for metric in metrics])
    return CaseScores(statuses, rows)


def metric_of(comparison: Comparison, at: int, metric: str) -> float:
    """One metric of one structure, which must not be NSD."""
    return _value(
        METRICS[metric], status_of(comparison.overlaps[at]), StructurePair(comparison, at, math.nan)
    )


def _value(metric: Metric, status: Status, pair: StructurePair) -> float:
    if metric.needs_spacing and not pair.grid.has_spacing:
        return math.nan
    if status == Status.OK or (metric.computes_one_empty and status in (Status.EMPTY, Status.SPURIOUS)):
        return metric.compute(pair)
    if status == Status.ABSENT:
        return math.nan if metric.better else metric.compute(pair)
    value = metric.worst
    return value(pair) if callable(value) else value


class ScoredCase(Struct, frozen=True):
    """What `score` and `measure` keep of one case."""

    scores: CaseScores | None  # None without the reference's labels
    details: Mapping[str, Sequence[Row]]  # by table of `DETAILS`: its rows, without run, patient and phase
    interior: CaseScores | None = None
    signs: CaseSigns | None = None  # None unless it is analysed and was read
