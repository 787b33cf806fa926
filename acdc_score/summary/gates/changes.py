"""A run beside its baseline: the change in each row, and in each mean."""

import itertools
import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from acdc_score.core.keys import ALL, Scan
from acdc_score.core.metrics import METRICS
from acdc_score.options.quantities import ClinicalStatistic, Mean
from acdc_score.results.gates import Change
from acdc_score.results.rows import ChangeRow
from acdc_score.results.runs import Reference, ScoredRun
from acdc_score.results.scores import Scores, on_equal_terms, people_among
from acdc_score.stats.bootstrap import Bootstrap, totals_by
from acdc_score.summary.clinical import clinical_measures

_Total = tuple[float, float]  # a patient's sum of values, and of how many rows it is


class RunAndBaseline:
    """A run beside its baseline, which must have the run's cases and the structures that count."""

    def __init__(
        self, run: ScoredRun, baseline: ScoredRun, reference: Reference, bootstrap: Bootstrap
    ) -> None:
        self.run, self.patients = run.key, reference.patients
        self.now, self.before = run.counted, baseline.scores
        self.metrics = [name for name in self.now.metrics if self.now.cases and name in self.before.metrics]
        before, now = (clinical_measures(side, reference.dataset) for side in (baseline, run))
        self.measures = {name: (before[name], now[name]) for name in now if name in before}
        # By measure: the patients who had a value and have none now.
        self.lost = {
            name: scans
            for name, old in before.items()
            if (scans := set(old.scans) - set(now[name].scans if name in now else ()))
        }
        self._bootstrap, self._changes = bootstrap, dict[Mean, Change | None]()

    @cached_property
    def _on_equal_terms(self) -> list[Scores]:
        return on_equal_terms([scores.only(metrics=self.metrics) for scores in (self.before, self.now)])

    def change_in(self, mean: Mean) -> Change | None:
        """The change in a mean, over the patients that both have a value for. None if there is none."""
        if mean not in self._changes:
            self._changes[mean] = self._change_in(mean)
        return self._changes[mean]

    def _change_in(self, mean: Mean) -> Change | None:
        before, now = self._totals(mean)
        if not (scans := [scan for scan in now if scan in before]):
            return None
        old, new = (np.array([side[scan] for scan in scans]) for side in (before, now))
        people, places = people_among(scans, self.now.people)
        changes, counts = totals_by(places, len(people), np.c_[new[:, 0] - old[:, 0], new[:, 1]]).T
        (low,), (high,) = self._bootstrap.mean_interval(changes[:, None], counts)
        patients = (self.patients[scan] for scan in scans)
        by_patient = dict(zip(patients, ((new[:, 0] - old[:, 0]) / new[:, 1]).tolist(), strict=True))
        n_failed = self.measures[mean.measure][1].n_failed if isinstance(mean, ClinicalStatistic) else 0
        baseline, value = (float(side[:, 0].sum() / side[:, 1].sum()) for side in (old, new))
        return Change(self.run, mean, baseline, value, float(low), float(high), by_patient, n_failed)

    def _totals(self, mean: Mean) -> list[dict[Scan, _Total]]:
        """The totals of the baseline and of the run, by patient."""
        totals: list[dict[Scan, _Total]] = [{}, {}]
        if isinstance(mean, ClinicalStatistic):
            for side, measured in zip(totals, self.measures.get(mean.measure, ()), strict=False):
                side |= zip(measured.scans, ((error, 1) for error in measured.errors.tolist()), strict=True)
        elif mean.metric in self.metrics:
            for side, scores in zip(totals, self._on_equal_terms, strict=True):
                rows = scores.by_patient().only(metrics=[mean.metric]).select(mean.structure, mean.phase)
                if rows and np.isfinite(rows.sums).all():
                    sums = zip(rows.sums[:, 0].tolist(), rows.counts.tolist(), strict=True)
                    side |= zip(rows.people, sums, strict=True)
        return totals

    def rows(self) -> Iterator[ChangeRow]:
        """The rows of changes.csv. A metric that is undefined on both sides has none."""
        metrics = [name for name in self.metrics if METRICS[name].better]
        before, now = (side.only(metrics=metrics).values.ravel().tolist() for side in (self.before, self.now))
        places = itertools.product(self.now.cases, self.now.structures, metrics)
        for (key, structure, metric), old, new in zip(places, before, now, strict=True):
            if not (math.isnan(old) and math.isnan(new)):
                patient = self.patients[key.scan]
                yield ChangeRow(self.run, patient, key.phase, structure, metric, old, new, new - old)
        for name, sides in self.measures.items():
            olds, news = (dict(zip(side.scans, side.predicted.tolist(), strict=True)) for side in sides)
            structure = sides[1].measure.structure
            for scan in olds | news:
                old, new = olds.get(scan, math.nan), news.get(scan, math.nan)
                yield ChangeRow(self.run, self.patients[scan], ALL, structure, name, old, new, new - old)
