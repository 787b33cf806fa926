"""The leaderboard of each cohort, and its paired tests."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence

from acdc_score.core.findings import Note
from acdc_score.core.keys import ALL, RunKey
from acdc_score.core.metrics import METRICS, GeometricMean
from acdc_score.core.text import count_of, first_few, listed, worded
from acdc_score.report.cells import NumberFormat, mean_cells, mean_of, n_failed_in, ranked_errors, spread_cell
from acdc_score.report.exhibits import Cell, Column, Exhibit, Section, headed, texts, under
from acdc_score.report.titles import caption, in_cohort, name_column
from acdc_score.report.wording import cut_note, hint, interval, number, p_value, with_hint
from acdc_score.results.outcome import Cohort, Outcome
from acdc_score.stats.paired_tests import kendall_tau

MOST_BRIEF_ROWS = 20
_MEAN_RANK_IS = {
    "mean-rank": "a run's average place over all cases, structures and metrics, so being better often counts "
    "for more than a better mean",
    "mean": "a run's average place over the means of each structure, phase and metric",
    "median": "a run's average place over the medians of each structure, phase and metric",
    "test": "a run's average place, over the structures and metrics, by the number of runs that it beats in "
    "Wilcoxon tests",
}

_ON_WINS = (
    "Wins: patients better with a : with b. Wilcoxon's p (Holm-adjusted) weighs the wins, not the mean. "
    "It compares these predictions, not training seeds."
)


def shown_entrants(cohort: Cohort, brief: bool) -> dict[RunKey, Sequence[RunKey]]:
    """The cohort's runs or methods, of which a brief table has only the first."""
    return dict(list(cohort.entrants.items())[: MOST_BRIEF_ROWS if brief else None])


def close_rule(outcome: Outcome) -> str:
    """What marks a mean as close to the best. Nothing, if no ranked metric has an allowance."""
    allowances = []
    for name in outcome.ranked_metrics:
        metric, scale = METRICS[name], NumberFormat.of(name, outcome.display).scale
        if metric.close_within:
            allowances.append(f"{metric.close_within * scale:g} {metric.unit or metric.title}")
    return f"within {' or '.join(allowances)}" if allowances else ""


def rule_of(outcome: Outcome) -> str:
    """A sentence on how the runs are ranked."""
    rule = outcome.settings["ranking"]
    return f"Ranked by the rule {rule}, on {ranked_on(outcome)}: the mean rank is {_MEAN_RANK_IS[rule]}."


def ranked_on(outcome: Outcome) -> str:
    """What the ranks rest on, in words."""
    measures = outcome.dataset.measures
    return listed(
        METRICS[name].heading
        if name in METRICS
        else f"the absolute error of the {measures[name].in_sentence}"
        for name in outcome.ranked_by
        if name in METRICS or name in measures
    )


def size_of(cohort: Cohort) -> str:
    people = f" of {cohort.n_people} people" if 1 < cohort.n_people < cohort.n_patients else ""
    return f"{count_of(cohort.n_patients, 'patient')}{people}, {count_of(cohort.n_cases, 'case')}"


def leaderboard(outcome: Outcome, cohort: Cohort, brief: bool) -> Exhibit:
    """The runs or methods by rank. A brief table of several runs has no intervals, to make room for names."""
    if cohort.methods:
        return _of_methods(outcome, cohort)
    is_contest = len(cohort.runs) > 1
    has_intervals = not (brief and is_contest)
    columns = [Column("Rank"), Column("Run", is_name=True), Column("Failed")]
    ranked = _ranked_cells(outcome, cohort)
    for title in ranked:
        columns += under(title, "mean", "95% CI") if has_intervals else [Column(title)]
    if is_contest:
        columns += [Column("rank", "Mean"), Column("95% CI", "Rank")]  # the interval is not the mean's
    rows = []
    for run, standing in cohort.standings.items():
        row = texts(standing.rank, run, standing.n_failed)
        for cell in (cells[run] for cells in ranked.values()):
            row += [cell._replace(interval=""), *(texts(cell.interval) if has_intervals else [])]
        if is_contest:
            row += texts(number(standing.mean_rank, 3), interval(standing.rank_low, standing.rank_high, 0))
        rows.append(row)
    notes = [*caveats(cohort), *_on_the_order(outcome, cohort), *without_failures(outcome, cohort)]
    title = f"Leaderboard{in_cohort(outcome, cohort)}: {size_of(cohort)}"
    return Exhibit(title, columns, [Section(rows)], notes, cohort.signature, close_rule(outcome))


def _ranked_cells(outcome: Outcome, cohort: Cohort) -> dict[str, dict[RunKey, Cell]]:
    """Under its heading, each entrant's mean of each ranked metric and error."""
    return {
        NumberFormat.of(metric, outcome.display).heading: mean_cells(outcome, cohort, GeometricMean(metric))
        for metric in outcome.ranked_metrics
    } | {error.style.heading: error.cells(outcome, cohort) for error in ranked_errors(outcome, cohort)}


def _of_methods(outcome: Outcome, cohort: Cohort) -> Exhibit:
    columns = [Column("Rank"), name_column(cohort), Column("Runs"), Column("Failed")]
    cells = _ranked_cells(outcome, cohort)
    columns += map(Column, cells)
    rows = [
        texts(rank, name, len(runs), n_failed_in(outcome, runs, GeometricMean("dice")))
        + [column[name] for column in cells.values()]
        for name, (runs, rank, _) in cohort.methods.items()
    ]
    notes = [*caveats(cohort), *unknown_seeds(cohort), *without_failures(outcome, cohort)]
    title = caption(f"Leaderboard: {size_of(cohort)}", outcome, cohort)
    return Exhibit(title, columns, [Section(rows)], notes, cohort.signature, close_rule(outcome))


def unknown_seeds(cohort: Cohort) -> Iterator[str]:
    """A note on the methods that have only one run."""
    if single := [name for name, method in cohort.methods.items() if len(method.runs) == 1]:
        names = first_few(single, 10)
        yield f"One run only: {names}. The spread over its seeds is unknown, and no test counts it."


def without_failures(outcome: Outcome, cohort: Cohort) -> Iterator[str]:
    """A note with the means that runs would have if their failed structures were left out."""
    metrics, parts = outcome.ranked_metrics, []
    styles = [NumberFormat.of(metric, outcome.display) for metric in metrics]
    for name, runs in cohort.entrants.items():
        if n_failed_in(outcome, runs, GeometricMean("dice")):
            rows = ([outcome.means[run, metric, ALL, ALL] for run in runs] for metric in metrics)
            means = [mean_of(row.mean_measured for row in of_metric) for of_metric in rows]
            if not all(map(math.isnan, means)):
                parts.append(f"{name} {' / '.join(map(NumberFormat.number, styles, means))}")
    if parts:
        titles, values = " / ".join(METRICS[metric].title for metric in metrics), first_few(parts)
        yield f"Over the measured rows alone, as other tools report it, {titles} would be: {values}."


_UNLABELLED = "No reference case has an {structures}, so the reference does not label it."


def unlabelled_note(structures: Sequence[str]) -> Note:
    """The note on structures that every heart has, but no case of the reference."""
    effect = " It counts in no mean, rank, test or clinical measure; cases.csv keeps its rows."
    return Note(_UNLABELLED + effect, structures=" or ".join(structures))


def caveats(cohort: Cohort) -> Iterator[str]:
    """What a reader must know before quoting any of the cohort's numbers."""
    if cohort.is_further:
        yield "Cohorts have different patients, so their numbers are not comparable."
    if cohort.unlabelled:
        note = unlabelled_note(cohort.unlabelled)
        yield hint(str(note), worded(_UNLABELLED, note.facts))
    of_cases = f"of {count_of(cohort.n_cases, 'case')}"
    if n_cases := cohort.n_cases_without_spacing:
        lack = "no voxel size, so distances are in voxels, and there is nothing in mm or ml"
        yield with_hint(f"{n_cases} {of_cases}: {lack}.", "Pass --spacing X,Y,Z to get those.")
    rules = simpson_note(cohort.n_biplane, cohort.n_single_plane)
    if n_cases := cohort.n_flat_cases:
        lack = "" if rules else ", and one slice has no volume"
        yield f"{n_cases} {of_cases}: one slice, so distances are between 2D contours{lack}."
    yield from rules


def simpson_note(n_biplane: int, n_single_plane: int) -> list[str]:
    counts = {"biplane rule, from 2CH and 4CH,": n_biplane, "single-plane rule": n_single_plane}
    rules = [f"{rule} in {count_of(n, 'patient')}" for rule, n in counts.items() if n]
    return [f"The LV's volumes are by Simpson's {' and '.join(rules)}."] if rules else []


def _on_the_order(outcome: Outcome, cohort: Cohort) -> Iterator[str]:
    lost = cohort.n_lost_cases
    if len(set(lost.values())) > 1:
        counts = first_few(f"{run} ({count})" for run, count in lost.items() if count)
        yield f"Runs with missing, invalid or blank cases rank after those without, fewest first: {counts}."
    if cohort.runs[1:] and outcome.runs[cohort.runs[0]].errors:
        yield f"Ranked on {ranked_on(outcome)}."
    if any(
        METRICS[metric].better * (outcome.mean(upper, metric) - outcome.mean(lower, metric)) < 0
        for upper, lower in itertools.pairwise(cohort.runs)
        for metric in METRICS.keys() & outcome.ranked_by
    ):
        rule = outcome.settings["ranking"]
        yield f"The order is not that of the means shown. The mean rank is {_MEAN_RANK_IS[rule]}."


def further_metrics(outcome: Outcome, cohort: Cohort) -> Iterator[Exhibit]:
    """The means of the metrics that --also adds."""
    columns, cells = [name_column(cohort)], []
    for metric in (name for name in outcome.display.also if name not in outcome.ranked_metrics):
        style = NumberFormat.of(metric, outcome.display)
        style = style._replace(decimals=2) if METRICS[metric].unit else style
        for structure in cohort.structures:
            columns.append(Column(structure, style.heading))
            mean = GeometricMean(metric, structure)
            cells.append([spread_cell(outcome, runs, mean, style) for runs in cohort.entrants.values()])
    if cells:
        title = "Further metrics: means over both phases" if len(cohort.phases) > 1 else "Further metrics"
        rows = list(zip(texts(*cohort.entrants), *cells, strict=True))
        yield Exhibit(caption(title, outcome, cohort), columns, [Section(rows)])


def detections(outcome: Outcome, cohort: Cohort) -> Iterator[Exhibit]:
    """How often each run finds the structures that only some cases have."""
    if rows := [texts(*row) for run in cohort.runs for row in outcome.rows("detection", [run])]:
        title = f"Structures that only some cases have{in_cohort(outcome, cohort)}"
        columns = headed("Run") + headed("Structure", "Found", "Missed", "Invented", "Absent")
        note = "A case where both maps lack the structure is absent, and counts in no mean, rank or test."
        yield Exhibit(title, columns, [Section(rows)], [note])


def ranks_by_rule(outcome: Outcome, cohort: Cohort, brief: bool) -> Iterator[Exhibit]:
    """The ranks under each rule of --ranking, and whether the winner depends on the rule."""
    entrants = list(cohort.entrants)
    ranks: dict[str, dict[RunKey, int]] = {}
    for run, rule, rank in outcome.rows("method_rankings" if cohort.methods else "rankings"):
        if run in entrants:
            ranks.setdefault(rule, {})[run] = rank
    if not ranks or len(entrants) < 2:
        return
    winners = {rule: [run for run in entrants if by_run[run] == 1] for rule, by_run in ranks.items()}
    if always := [run for run in entrants if all(run in first for first in winners.values())]:
        shared = " In some it shares that place." if any(len(first) > 1 for first in winners.values()) else ""
        verdict = f"The winner does not depend on the rule: {always[0]} is first under all four.{shared}"
    else:
        by_rule = "; ".join(f"{first_few(first, 3)} by {rule}" for rule, first in winners.items())
        verdict = f"The winner depends on the rule: {by_rule}."
    if brief and outcome.display.is_compact and always:
        yield Exhibit("", sentences=[verdict])
        return
    used = str(outcome.settings["ranking"])
    taus = {rule: kendall_tau(list(ranks[used].values()), list(ranks[rule].values())) for rule in ranks}
    others = ", ".join(f"{rule} {number(tau, 2)}" for rule, tau in taus.items() if rule != used)
    rows = [texts(run, *(by_run[run] for by_run in ranks.values())) for run in shown_entrants(cohort, brief)]
    title = f"Rank under each rule{in_cohort(outcome, cohort)}"
    sentences = [verdict, f"Kendall's tau with {used}: {others}."]
    yield Exhibit(title, [name_column(cohort), *map(Column, ranks)], [Section(rows)], sentences=sentences)


def tests_exhibit(
    title: str, kind: str, tests: Mapping[str, Mapping[Column, str]], notes: Sequence[str], brief: bool
) -> Exhibit:
    """A table of paired tests. `tests` holds the cells of each pair, under a name such as "a vs b"."""
    rows = [texts(name, *tests[name].values()) for name in list(tests)[: MOST_BRIEF_ROWS if brief else None]]
    columns = [*headed(f"{kind} a vs b"), *next(iter(tests.values()))]
    cut = cut_note(len(rows), len(tests), "pairs", "pairs.csv")
    return Exhibit(title, columns, [Section(rows)], [*notes, *cut])


def paired_tests(outcome: Outcome, cohort: Cohort, brief: bool) -> Iterator[Exhibit]:
    """The tests between the cohort's runs or methods, on the means over all structures."""
    rows = outcome.rows("method_pairs" if cohort.methods else "pairs")
    tests = {row[:4]: row for row in rows if row[2] in cohort.entrants}
    pairs = [(a, b) for *tested, a, b in tests if tested == [outcome.ranked_metrics[0], ALL]]
    all_pairs, first = count_of(len(pairs), "pair"), next(iter(cohort.entrants))
    if is_compact := brief and outcome.display.is_compact:
        pairs = [pair for pair in pairs if first in pair or outcome.settings["against"]]

    styles = {GeometricMean(name): NumberFormat.of(name, outcome.display) for name in outcome.ranked_metrics}
    styles |= {error.mean: error.style for error in ranked_errors(outcome, cohort)}

    def cells(a: RunKey, b: RunKey) -> Iterator[tuple[Column, str]]:
        for mean, style in styles.items():
            test = tests[mean.metric, mean.structure, a, b]
            yield Column("a - b", style.heading), style.number(test.difference, "+")
            if cohort.methods or not brief:
                yield Column("95% CI", style.heading), style.interval(test.ci_low, test.ci_high)
            if not cohort.methods:
                yield Column("wins", style.heading), f"{test.n_a_better}:{test.n_b_better}"
            yield Column("p", style.heading), p_value(test.p_holm)

    shown, where = {f"{a} vs {b}": dict(cells(a, b)) for a, b in pairs}, in_cohort(outcome, cohort)
    if shown and cohort.methods:
        notes = ["Student's t over both patients and seeds, Holm-adjusted.", *unknown_seeds(cohort)]
        yield tests_exhibit(f"Tests between methods{where}", "Methods", shown, notes, False)
    elif shown:
        short = with_hint("Wilcoxon's p, Holm-adjusted.", f"pairs.csv has {all_pairs}, with intervals.")
        notes = [short if is_compact else _ON_WINS]
        if cohort.least_adjusted_p:
            notes.append(
                f"Too few patients to show a difference: with {cohort.n_people} and {all_pairs}, "
                f"no adjusted p can reach 0.05 (the least is {cohort.least_adjusted_p:.3g})."
            )
        yield tests_exhibit(f"Paired tests{where}", "Runs", shown, notes, brief)
