"""The leaderboard of each cohort, and its paired tests."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence

from acdc_score.core.findings import Note
from acdc_score.core.keys import ALL, RunKey
from acdc_score.core.metrics import METRICS, GeometricMean
from acdc_score.core.text import count_of, first_few
from acdc_score.report.cells import (
    NumberFormat,
    caption,
    in_cohort,
    mean_cell,
    mean_cells,
    mean_of,
    n_failed_in,
    name_column,
)
from acdc_score.report.exhibits import Cell, Column, Exhibit, Section, interval, number, p_value, texts
from acdc_score.results.outcome import Cohort, Outcome
from acdc_score.stats.paired_tests import kendall_tau
from acdc_score.summary.ranks.pairs import Entrant

MOST_BRIEF_ROWS = 20
_MEAN_RANK_IS = {
    "mean-rank": "a run's average place over all cases, structures and metrics, so being better often counts "
    "for more than a better mean",
    "mean": "a run's average place over the means of each structure, phase and metric",
    "median": "a run's average place over the medians of each structure, phase and metric",
    "test": "a run's average place, over the structures and metrics, by the number of runs that it beats in "
    "Wilcoxon tests",
}


def title_of(metric: str) -> str:
    return METRICS[metric].heading


def close_rule(outcome: Outcome) -> str:
    """What marks a mean as close to the best. Nothing, if no ranked metric has an allowance."""
    allowances = (
        f"{metric.close_within * NumberFormat.of(name, outcome.display).scale:g} "
        f"{metric.unit or metric.title}"
        for name in outcome.ranked_metrics
        if (metric := METRICS[name]).close_within
    )
    return f"within {listed}" if (listed := " or ".join(allowances)) else ""


def rule_of(outcome: Outcome) -> str:
    rule = outcome.settings["ranking"]
    return (
        f"Ranked by the rule {rule}, on {' and '.join(map(title_of, outcome.ranked_metrics))}: "
        f"the mean rank is {_MEAN_RANK_IS[rule]}."
    )


def size_of(cohort: Cohort) -> str:
    people = f" of {cohort.n_people} people" if 1 < cohort.n_people < cohort.n_patients else ""
    return f"{count_of(cohort.n_patients, 'patient')}{people}, {count_of(cohort.n_cases, 'case')}"


def leaderboard(outcome: Outcome, cohort: Cohort, brief: bool) -> Exhibit:
    """A brief one leaves the intervals of several runs out, to make room for their names."""
    if cohort.methods:
        return _of_methods(outcome, cohort)
    return leaderboard_of_runs(outcome, cohort, has_intervals=not brief or len(cohort.runs) == 1)


def leaderboard_of_runs(outcome: Outcome, cohort: Cohort, has_intervals: bool) -> Exhibit:
    is_contest = len(cohort.runs) > 1
    columns = [Column("Rank"), Column("Run", is_name=True), Column("Failed")]
    for title in (NumberFormat.of(metric, outcome.display).heading for metric in outcome.ranked_metrics):
        columns += [Column("mean", title), Column("95% CI", title)] if has_intervals else [Column(title)]
    if is_contest:
        columns += [Column("mean", "Rank"), Column("95% CI", "Rank")]
    rows = []
    for run, standing in cohort.standings.items():
        row = texts(standing.rank, run, standing.n_failed)
        for metric in outcome.ranked_metrics:
            cell = mean_cell(outcome, run, GeometricMean(metric), cohort)
            row += [cell._replace(interval=""), *(texts(cell.interval) if has_intervals else [])]
        if is_contest:
            row += texts(number(standing.mean_rank, 3), interval(standing.rank_low, standing.rank_high, 0))
        rows.append(row)
    notes = [*caveats(cohort), *_on_the_order(outcome, cohort), *without_failures(outcome, cohort)]
    title = f"Leaderboard{in_cohort(outcome, cohort)}: {size_of(cohort)}"
    return Exhibit(title, columns, [Section(rows)], notes, cohort.signature, close_rule(outcome))


def _of_methods(outcome: Outcome, cohort: Cohort) -> Exhibit:
    columns = [Column("Rank"), name_column(cohort), Column("Runs"), Column("Failed")]
    columns += [Column(NumberFormat.of(metric, outcome.display).heading) for metric in outcome.ranked_metrics]
    cells = [mean_cells(outcome, cohort, GeometricMean(metric)) for metric in outcome.ranked_metrics]
    rows = [
        texts(rank, name, len(runs), n_failed_in(outcome, runs, GeometricMean("dice")))
        + [column[name] for column in cells]
        for name, (runs, rank, _) in cohort.methods.items()
    ]
    notes = [*caveats(cohort), *unknown_seeds(cohort), *without_failures(outcome, cohort)]
    title = caption(f"Leaderboard: {size_of(cohort)}", outcome, cohort)
    return Exhibit(title, columns, [Section(rows)], notes, cohort.signature, close_rule(outcome))


def unknown_seeds(cohort: Cohort) -> Iterator[str]:
    if single := [name for name, method in cohort.methods.items() if len(method.runs) == 1]:
        yield (
            f"One run only: {first_few(single, 10)}. The spread over its seeds is unknown, "
            "and no test counts it."
        )


def without_failures(outcome: Outcome, cohort: Cohort) -> Iterator[str]:
    parts = []
    for name, runs in cohort.entrants.items():
        if not n_failed_in(outcome, runs, GeometricMean("dice")):
            continue
        means = {
            metric: mean_of(outcome.means[run, metric, ALL, ALL].mean_measured for run in runs)
            for metric in outcome.ranked_metrics
        }
        if not all(map(math.isnan, means.values())):
            shown = (NumberFormat.of(metric, outcome.display).number(mean) for metric, mean in means.items())
            parts.append(f"{name} {' / '.join(shown)}")
    if parts:
        titles = " / ".join(METRICS[metric].title for metric in outcome.ranked_metrics)
        yield (
            f"Over the measured rows alone, as other tools report it, {titles} would be: {first_few(parts)}."
        )


def unlabelled_note(structures: Sequence[str]) -> Note:
    """On the parts of every heart that the reference never has."""
    template = (
        "No reference case has an {structures}, so the reference does not label it. "
        "It counts in no mean, rank, test or clinical measure; cases.csv keeps its rows."
    )
    return Note(template, structures=" or ".join(structures))


def caveats(cohort: Cohort) -> Iterator[str]:
    """What a reader must know before quoting any of the cohort's numbers."""
    if cohort.is_further:
        yield "Cohorts have different patients, so their numbers are not comparable."
    if cohort.unlabelled:
        yield str(unlabelled_note(cohort.unlabelled))
    if cohort.n_cases_without_spacing:
        yield (
            f"{cohort.n_cases_without_spacing} of {count_of(cohort.n_cases, 'case')}: no voxel size, so "
            "distances are in voxels, and there is nothing in mm or ml. Pass --spacing X,Y,Z to get those."
        )
    rules = simpson_note(cohort.n_biplane, cohort.n_single_plane)
    if cohort.n_flat_cases:
        yield (
            f"{cohort.n_flat_cases} of {count_of(cohort.n_cases, 'case')}: one slice, so distances are "
            f"between 2D contours{'' if rules else ', and one slice has no volume'}."
        )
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
    if any(
        METRICS[metric].better * (outcome.mean(upper, metric) - outcome.mean(lower, metric)) < 0
        for upper, lower in itertools.pairwise(cohort.runs)
        for metric in outcome.ranked_metrics
    ):
        rule = outcome.settings["ranking"]
        yield f"The order is not that of the means shown. The mean rank is {_MEAN_RANK_IS[rule]}."


def further_metrics(outcome: Outcome, cohort: Cohort) -> Iterator[Exhibit]:
    columns, cells = [name_column(cohort)], []
    for metric in (name for name in outcome.display.also if name not in outcome.ranked_metrics):
        style = NumberFormat.of(metric, outcome.display)
        style = style._replace(decimals=2) if METRICS[metric].unit else style
        for structure in cohort.structures:
            columns.append(Column(structure, style.heading))
            mean = GeometricMean(metric, structure)
            cells.append(
                [
                    Cell(
                        style.spread([outcome.mean(run, *mean) for run in runs]),
                        failed=n_failed_in(outcome, runs, mean) > 0,
                    )
                    for runs in cohort.entrants.values()
                ]
            )
    if cells:
        title = "Further metrics: means over both phases" if len(cohort.phases) > 1 else "Further metrics"
        rows = list(zip(texts(*cohort.entrants), *cells, strict=True))
        yield Exhibit(caption(title, outcome, cohort), columns, [Section(rows)])


def detections(outcome: Outcome, cohort: Cohort) -> Iterator[Exhibit]:
    table = outcome.tables.get("detection")
    if rows := [
        texts(*row) for run in cohort.runs for row in (table.rows if table else ()) if row.run == run
    ]:
        yield Exhibit(
            f"Structures that only some cases have{in_cohort(outcome, cohort)}",
            [
                Column("Run", is_name=True),
                Column("Structure", is_name=True),
                *map(Column, ("Found", "Missed", "Invented", "Absent")),
            ],
            [Section(rows)],
            ["A case where both maps lack the structure is absent, and counts in no mean, rank or test."],
        )


def ranks_by_rule(outcome: Outcome, cohort: Cohort, brief: bool) -> Iterator[Exhibit]:
    table, entrants = (
        outcome.tables.get("method_rankings" if cohort.methods else "rankings"),
        list(cohort.entrants),
    )
    if table is None or len(entrants) < 2:
        return
    ranks: dict[str, dict[RunKey, int]] = {}
    for run, rule, rank in table.rows:
        if run in cohort.entrants:
            ranks.setdefault(rule, {})[run] = rank
    winners = {rule: [run for run in entrants if by_run[run] == 1] for rule, by_run in ranks.items()}
    if always := [run for run in entrants if all(run in first for first in winners.values())]:
        shared = " In some it shares that place." if any(len(first) > 1 for first in winners.values()) else ""
        verdict = f"The winner does not depend on the rule: {always[0]} is first under all four.{shared}"
    else:
        verdict = (
            "The winner depends on the rule: "
            f"{'; '.join(f'{first_few(first, 3)} by {rule}' for rule, first in winners.items())}."
        )
    if brief and outcome.display.is_compact and always:
        yield Exhibit("", [], [], sentences=[verdict])
        return
    used = str(outcome.settings["ranking"])
    taus = (
        f"{rule} {number(kendall_tau(list(ranks[used].values()), list(by_run.values())), 2)}"
        for rule, by_run in ranks.items()
        if rule != used
    )
    rows = [
        texts(run, *(by_run[run] for by_run in ranks.values()))
        for run in entrants[: MOST_BRIEF_ROWS if brief else None]
    ]
    yield Exhibit(
        f"Rank under each rule{in_cohort(outcome, cohort)}",
        [name_column(cohort), *map(Column, ranks)],
        [Section(rows)],
        sentences=[verdict, f"Kendall's tau with {used}: {', '.join(taus)}."],
    )


def tests_exhibit(
    title: str,
    kind: str,
    pairs: Sequence[tuple[Entrant, Entrant]],
    cells: Callable[[Entrant, Entrant], Mapping[Column, str]],
    notes: Sequence[str],
    brief: bool,
) -> Exhibit:
    """A row for each pair of runs or methods, of which a brief one has the first."""
    rows = {f"{a} vs {b}": cells(a, b) for a, b in pairs[: MOST_BRIEF_ROWS if brief else None]}
    cut = (
        [f"The first {len(rows)} of {len(pairs)} pairs; pairs.csv has all."] if len(rows) < len(pairs) else []
    )
    columns = [Column(f"{kind} a vs b", is_name=True), *next(iter(rows.values()))]
    return Exhibit(
        title, columns, [Section([texts(name, *row.values()) for name, row in rows.items()])], [*notes, *cut]
    )


def paired_tests(outcome: Outcome, cohort: Cohort, brief: bool) -> Iterator[Exhibit]:
    table = outcome.tables.get("method_pairs" if cohort.methods else "pairs")
    tests = {row[:4]: row for row in (table.rows if table else ()) if row[2] in cohort.entrants}
    pairs = [(a, b) for *tested, a, b in tests if tested == [outcome.ranked_metrics[0], ALL]]

    n_pairs, first = len(pairs), next(iter(cohort.entrants))
    if is_compact := brief and outcome.display.is_compact:
        pairs = [pair for pair in pairs if first in pair or outcome.settings["against"]]

    def cells(a: RunKey, b: RunKey) -> dict[Column, str]:
        found: dict[Column, str] = {}
        for metric in outcome.ranked_metrics:
            test, style = tests[metric, ALL, a, b], NumberFormat.of(metric, outcome.display)
            own = {"a - b": style.number(test.difference, "+")}
            if cohort.methods or not brief:
                own["95% CI"] = style.interval(test.ci_low, test.ci_high)
            if not cohort.methods:
                own["wins"] = f"{test.n_a_better}:{test.n_b_better}"
            found |= {
                Column(title, style.heading): text
                for title, text in (*own.items(), ("p", p_value(test.p_holm)))
            }
        return found

    if pairs and cohort.methods:
        notes = ["Student's t over both patients and seeds, Holm-adjusted.", *unknown_seeds(cohort)]
        yield tests_exhibit(
            f"Tests between methods{in_cohort(outcome, cohort)}", "Methods", pairs, cells, notes, False
        )
    elif pairs:
        notes = [
            "Wins: patients better with a : with b. Wilcoxon's p (Holm-adjusted) weighs the wins, "
            "not the mean. "
            "It compares these predictions, not training seeds."
        ]
        if is_compact:
            notes = [
                f"Wilcoxon's p, Holm-adjusted. pairs.csv has {count_of(n_pairs, 'pair')}, with intervals."
            ]
        if cohort.least_adjusted_p:
            notes.append(
                "Too few patients to show a difference: "
                f"with {cohort.n_people} and {count_of(n_pairs, 'pair')}, "
                f"no adjusted p can reach 0.05 (the least is {cohort.least_adjusted_p:.3g})."
            )
        yield tests_exhibit(f"Paired tests{in_cohort(outcome, cohort)}", "Runs", pairs, cells, notes, brief)
