"""How far runs agree on each case. Where they do not, one of them is wrong."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, replace

from acdc_score.core.comparison import Comparison
from acdc_score.core.keys import Case
from acdc_score.core.segmentation import Segmentation
from acdc_score.loading.studies import Handling, RunCase, load_run, load_truths
from acdc_score.options.steps import ReadingOptions
from acdc_score.pairing.planning import PatientTask

_MOST_STEPS = 2  # each run meets so many before and after it, or the cost would grow with the square

Agreement = dict[RunCase, dict[str, float]]  # the mean Dice with each other run


@dataclass(frozen=True)
class RivalMeasurer:
    """It can be sent to another process."""

    reading: ReadingOptions

    def __call__(self, work: tuple[PatientTask, Mapping[RunCase, Handling]]) -> Agreement:
        (task, handlings), reading = work, replace(self.reading, seeks_probabilities=False)
        truths, runs = load_truths(task, reading), list(task.predictions)
        maps: dict[Case, dict[str, Segmentation]] = {case: {} for case in truths}
        for run in runs:
            for case, loaded in load_run(run, task, truths, reading, handlings).items():
                maps[case] |= {run: loaded.prediction} if loaded.prediction else {}
        steps = itertools.product(range(len(runs)), range(1, _MOST_STEPS + 1))
        pairs = {frozenset((runs[at], runs[(at + step) % len(runs)])) for at, step in steps}
        found: Agreement = {}
        for case, by_run in maps.items():
            for one, other in sorted(sorted(pair) for pair in pairs if len(pair & by_run.keys()) == 2):
                if by_run[one].grid.shape == by_run[other].grid.shape:
                    overlaps = Comparison(by_run[one], by_run[other]).overlaps
                    dice = [each.dice for each in overlaps if each.predicted or each.reference] or [1.0]
                    for run, rival in ((one, other), (other, one)):
                        found.setdefault((run, case), {})[rival] = sum(dice) / len(dice)
        return found
