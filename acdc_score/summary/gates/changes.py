"""A run beside its baseline: the change in each row, and in each mean."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from acdc_score.core.keys import ALL
from acdc_score.core.metrics import METRICS
from acdc_score.results.gates import Change, ClinicalStatistic, Mean
from acdc_score.results.outcome import ReferenceFacts, ScoredRun
from acdc_score.results.rows import ChangeRow
from acdc_score.results.scores import Scores, on_equal_terms, people_among
from acdc_score.stats.bootstrap import Bootstrap, totals_by
from acdc_score.summary.clinical import Measured, clinical_measures


class _Total(NamedTuple):
    total: float
    n_rows: float


class RunAndBaseline:
    """The baseline must have the run's cases, and the structures that count."""

    def __init__(
        self, run: ScoredRun, baseline: Scores, reference: ReferenceFacts, bootstrap: Bootstrap
    ) -> None:
        self.name, self.now, self.before = run.name, run.counted, baseline
        self._reference, self._bootstrap = reference, bootstrap
        self.metrics = (
            [name for name in self.now.metrics if name in baseline.metrics] if self.now.cases else []
        )
        self._changes: dict[Mean, Change | None] = {}

    @cached_property
    def measures(self) -> dict[str, tuple[Measured, Measured]]:
        """Those that both have: the baseline's, and the run's."""
        before, now = (clinical_measures(scores, self._reference) for scores in (self.before, self.now))
        return {name: (before[name], own) for name, own in now.items() if name in before}

    @cached_property
    def _on_equal_terms(self) -> list[Scores]:
        return on_equal_terms([scores.only(metrics=self.metrics) for scores in (self.before, self.now)])

    def change_in(self, mean: Mean) -> Change | None:
        """Over the patients that both have a value for. None if there is none."""
        if mean not in self._changes:
            self._changes[mean] = self._change_in(mean)
        return self._changes[mean]

    def _change_in(self, mean: Mean) -> Change | None:
        before, now = self._totals(mean)
        if not (keys := [key for key in now if key in before]):
            return None
        old, new = (np.array([side[key] for key in keys]) for side in (before, now))
        people, places = people_among(keys, self.now.people)
        changes, counts = totals_by(places, len(people), np.c_[new[:, 0] - old[:, 0], new[:, 1]]).T
        (low,), (high,) = self._bootstrap.mean_interval(changes[:, None], counts)
        names = [self._reference.patients[key].name for key in keys]
        by_patient = dict(zip(names, ((new[:, 0] - old[:, 0]) / new[:, 1]).tolist(), strict=True))
        n_failed = self.measures[mean.measure][1].n_failed if isinstance(mean, ClinicalStatistic) else 0
        baseline, value = (float(side[:, 0].sum() / side[:, 1].sum()) for side in (old, new))
        return Change(self.name, mean, baseline, value, float(low), float(high), by_patient, n_failed)

    def _totals(self, mean: Mean) -> list[dict[str, _Total]]:
        """Of the baseline and of the run, by patient."""
        if isinstance(mean, ClinicalStatistic):
            return [
                {key: _Total(error, 1) for key, error in zip(own.patients, own.errors.tolist(), strict=True)}
                for own in self.measures.get(mean.measure, ())
            ] or [{}, {}]
        totals: list[dict[str, _Total]] = [{}, {}]
        for found, scores in zip(
            totals, self._on_equal_terms if mean.metric in self.metrics else (), strict=False
        ):
            rows = scores.by_patient().only(metrics=[mean.metric]).select(mean.structure, mean.phase)
            if rows and np.isfinite(rows.sums).all():
                found |= zip(
                    rows.people, map(_Total, rows.sums[:, 0].tolist(), rows.counts.tolist()), strict=True
                )
        return totals

    def rows(self) -> Iterator[ChangeRow]:
        """A clinical measure has the phase `all`. What is undefined on both sides has no row."""
        patients, metrics = self._reference.patients, [name for name in self.metrics if METRICS[name].better]
        before, now = (scores.only(metrics=metrics).values.tolist() for scores in (self.before, self.now))
        for case, *of_case in zip(self.now.cases, before, now, strict=True):
            for structure, *of_structure in zip(self.now.structures, *of_case, strict=True):
                for metric, old, new in zip(metrics, *of_structure, strict=True):
                    if not (math.isnan(old) and math.isnan(new)):
                        yield ChangeRow(
                            self.name,
                            patients[case.patient].name,
                            case.phase,
                            structure,
                            metric,
                            old,
                            new,
                            new - old,
                        )
        for name, sides in self.measures.items():
            olds, news = (dict(zip(own.patients, own.predicted.tolist(), strict=True)) for own in sides)
            for key in {**olds, **news}:
                old, new = olds.get(key, math.nan), news.get(key, math.nan)
                yield ChangeRow(
                    self.name, patients[key].name, ALL, sides[1].measure.structure, name, old, new, new - old
                )
