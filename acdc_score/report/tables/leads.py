"""The paired tests between two entrants, looked up and put into words."""

from collections.abc import Iterator
from typing import NamedTuple

from acdc_score.core.keys import RunKey
from acdc_score.core.metrics import METRICS, GeometricMean, direction_of
from acdc_score.report.cells import NumberFormat, ranked_errors
from acdc_score.report.wording import p_value
from acdc_score.results.outcome import Cohort, Outcome
from acdc_score.results.rows import PairRow
from acdc_score.stats.paired_tests import ALPHA


class Lead(NamedTuple):
    """By how much one run or method leads another, and the test of that."""

    difference: float
    p_holm: float
    is_ahead: bool  # in what the test weighs
    wins: tuple[int, int] | None  # the patients in whom it is better and worse; only runs have them


class PairedTests:
    """Looks up the tests between a cohort's runs or methods."""

    def __init__(self, outcome: Outcome, cohort: Cohort) -> None:
        self._rows = {row[:4]: row for row in outcome.rows("method_pairs" if cohort.methods else "pairs")}
        self.name = "Wilcoxon's signed-rank test over patients, Holm-adjusted"
        if cohort.methods:
            self.name = "Student's t-test over patients and seeds, Holm-adjusted"
        against = RunKey(outcome.settings["against"] or "", cohort.view)
        self.rival = next((name for name, runs in cohort.entrants.items() if against in (name, *runs)), None)

    def lead(self, of: GeometricMean, one: RunKey, other: RunKey) -> Lead | None:
        """The lead of `one` over `other`. None if the two were not tested."""
        for sign, pair in ((1, (one, other)), (-1, (other, one))):
            if row := self._rows.get((of.metric, of.structure, *pair)):
                gain = sign * direction_of(of.metric)
                if not isinstance(row, PairRow):
                    return Lead(sign * row.difference, row.p_holm, gain * row.difference > 0, None)
                wins = (row.n_a_better, row.n_b_better) if sign > 0 else (row.n_b_better, row.n_a_better)
                is_ahead = gain * (row.median_difference or row.difference) > 0
                return Lead(sign * row.difference, row.p_holm, is_ahead, wins)
        return None


def metric_in_words(metric: str) -> tuple[str, str]:
    """A metric's name in a sentence, and the unit that follows its value."""
    title, unit = METRICS[metric].title, METRICS[metric].unit
    return "Hausdorff distance" if metric == "hd_mm" else title, f" {unit}" if unit else ""


def on_the_lead(outcome: Outcome, cohort: Cohort) -> Iterator[str]:
    """A sentence on whether the first is better than the best rival that it was tested with."""
    tests, (first, *others) = PairedTests(outcome, cohort), cohort.entrants
    words = {
        GeometricMean(name): (*metric_in_words(name), NumberFormat.of(name, outcome.display))
        for name in outcome.ranked_metrics
    }
    for error in ranked_errors(outcome, cohort):
        words[error.mean] = f"{error.title} error", f" {error.measure.unit_of_difference}", error.style
    for rival in others:
        tested = {mean: tests.lead(mean, first, rival) for mean in words}
        if not (leads := {metric: lead for metric, lead in tested.items() if lead}):
            continue
        directions = {lead.is_ahead for lead in leads.values() if lead.p_holm < ALPHA}
        verdict = f"{first} is {'worse' if directions == {False} else 'better'} than {rival}"
        if not directions:
            verdict = f"The test cannot tell whether {verdict}"
        elif len(directions) > 1:
            verdict += " by one metric and worse by another"
        parts = []
        for metric, lead in leads.items():
            name, unit, style = words[metric]
            wins = f"better in {lead.wins[0]} and worse in {lead.wins[1]} patients, " if lead.wins else ""
            difference = style.number(lead.difference, "+")
            doubt = "" if lead.p_holm < ALPHA or not directions else ", which may be chance"
            parts.append(f"{name} {difference}{unit} ({wins}adjusted p {p_value(lead.p_holm)}{doubt})")
        yield f"{verdict}: {', '.join(parts)}."
        return
