"""What `diagnosis` shows: a leaderboard per level, the gap between levels, confusion matrices and tests."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from acdc_score.core.keys import ALL
from acdc_score.core.table import Row, Table
from acdc_score.core.text import count_of
from acdc_score.datasets.acdc import CITATION, DIAGNOSIS_ACCURACY_2017
from acdc_score.diagnosis.model import PATIENT, UNIT
from acdc_score.diagnosis.pairs import DiagnosisPairRow
from acdc_score.diagnosis.tables import ConfusionRow, DiagnosisRow, FoldRow, GapRow, GroupRow
from acdc_score.report.cells import NumberFormat
from acdc_score.report.exhibits import Column, Exhibit, Section, headed, texts, under
from acdc_score.report.tables.leaderboard import MOST_BRIEF_ROWS, tests_exhibit
from acdc_score.report.wording import hint, interval, number, p_value, with_hint
from acdc_score.results.outcome import Outcome
from acdc_score.stats.paired_tests import rank_bounds
from acdc_score.summary.ranks.pairs import MOST_RUNS_FOR_ALL_PAIRS

_MOST_BRIEF_MATRICES = 3
_TITLES = {"accuracy": "Accuracy", "balanced_accuracy": "Balanced acc.", "auc": "AUC"}

_ACCURACY, _AUC = (under(metric, "value", "95% CI") for metric in ("Accuracy", "AUC"))


def diagnosis_exhibits(outcome: Outcome, brief: bool) -> Iterator[Exhibit]:
    """The tables that `diagnosis` shows, in order. If `brief`, the long ones are cut for the console."""
    tables, (cohort,) = outcome.tables, outcome.cohorts
    values = tables["diagnosis"].keyed("run", "level", "metric", "class")
    runs = sorted(map(str, cohort.runs), key=lambda run: -values[run, PATIENT, "accuracy", ALL].value)
    levels = (PATIENT, UNIT) if "gaps" in tables else (PATIENT,)
    for level in levels:
        size = count_of(cohort.n_patients if level == PATIENT else cohort.n_cases, level)
        board = _leaderboard(runs, level, values, cohort.shows_published and level == PATIENT)
        signature = cohort.signature if level == PATIENT else ""
        yield board._replace(title=f"Diagnosis per {level}: {size}", signature=signature)
    if "gaps" in tables:
        yield _gaps(runs, values, tables["gaps"])
    if "folds" in tables:
        yield _over_folds(runs, levels, tables["folds"])
    if "breakdown" in tables:
        yield from (_by_group(by, table, brief) for (by,), table in tables["breakdown"].grouped("by").items())
    matrices = tables["confusion"].grouped("run", "level")
    for run in runs[: _MOST_BRIEF_MATRICES if brief else None]:
        yield from (_confusion(run, level, matrices[run, level]) for level in levels)
    if "pairs" in tables:
        yield _paired_tests(tables["pairs"], brief, outcome)


def _leaderboard(
    runs: Sequence[str], level: str, values: Mapping[Row, DiagnosisRow], shows_published: bool
) -> Exhibit:
    accuracy = {run: values[run, level, "accuracy", ALL].value for run in runs}
    majority = values[runs[0], level, "majority_accuracy", ALL].value
    ranks, rows = dict(zip(runs, rank_bounds(-np.array(list(accuracy.values())))[0], strict=True)), []
    for run in sorted(runs, key=ranks.__getitem__):
        row = texts(int(ranks[run]), run)
        for metric in _TITLES:
            estimate = values[run, level, metric, ALL]
            row += texts(number(estimate.value, 3))
            if metric != "balanced_accuracy":
                row += texts(interval(estimate.ci_low, estimate.ci_high, 3))
        rows.append(row)
    columns = [Column("Rank"), *headed("Run"), *_ACCURACY, Column("accuracy", "Balanced"), *_AUC]
    notes = [f"Always guessing the commonest class has accuracy {majority:.3f} per {level}."]
    for run in (run for run in runs if accuracy[run] <= majority):
        notes.append(f"{run} does no better than always guessing the commonest class, per {level}.")
    sections = [Section(rows)]
    if shows_published:
        entries = DIAGNOSIS_ACCURACY_2017.items()
        published = [texts("", name, number(value, 2), "", "", "", "") for name, value in entries]
        sections.append(Section(published, "2017 entries, unranked"))
        notes.append(f"Published figures ({CITATION}) are for patients 101-150.")
    return Exhibit("", columns, sections, notes)


def _gaps(runs: Sequence[str], values: Mapping[Row, DiagnosisRow], table: Table[GapRow]) -> Exhibit:
    gaps, metrics = table.keyed("run", "metric"), ("accuracy", "auc")
    columns = headed("Run") + under("Accuracy", UNIT, PATIENT, "gap") + under("AUC", UNIT, PATIENT, "gap")
    rows = []
    for run in runs:
        row = texts(run)
        for metric in metrics:
            row += texts(*(number(values[run, level, metric, ALL].value, 3) for level in (UNIT, PATIENT)))
            row += texts(number(gaps[run, metric].gap, 3, "+"))
        rows.append(row)
    notes = ["The gap is unit minus patient. Report both levels."]
    return Exhibit("Both levels side by side", columns, [Section(rows)], notes)


def _over_folds(runs: Sequence[str], levels: Sequence[str], table: Table[FoldRow]) -> Exhibit:
    folds, sections, notes = table.grouped("run", "level", "metric"), [], []
    for level in levels:
        rows = []
        for run in runs:
            rows.append(texts(run))
            for metric in _TITLES:
                values = [row.value for row in folds[run, level, metric].rows]
                rows[-1] += texts(NumberFormat("", 3).spread(values))
                if 0 < sum(map(math.isnan, values)) < len(values):
                    notes = ["A fold in which a figure is undefined is left out of it."]
        sections.append(Section(rows, f"Per {level}" if len(levels) > 1 else ""))
    title = f"Mean ± std over {count_of(len({row.fold for row in table.rows}), 'fold')}"
    return Exhibit(title, headed("Run", *_TITLES.values()), sections, notes)


def _by_group(by: str, table: Table[GroupRow], brief: bool) -> Exhibit:
    values = table.keyed("run", "level", "group", "metric")
    sections, most = [], MOST_BRIEF_ROWS if brief else None
    for (run, level), run_rows in table.grouped("run", "level").items():
        rows = []
        for (group,) in list(run_rows.grouped("group"))[:most]:
            accuracy, auc = values[run, level, group, "accuracy"], values[run, level, group, "auc"]
            rows.append(texts(group, accuracy.n))
            for row in (accuracy, auc):
                rows[-1] += texts(number(row.value, 3), interval(row.ci_low, row.ci_high, 3))
        sections.append(Section(rows, f"{run}, per {level}"))
    note = hint("breakdown.csv has every group and metric.")
    return Exhibit(f"By {by}", headed(by, "n") + _ACCURACY + _AUC, sections[:most], [note])


def _confusion(run: str, level: str, table: Table[ConfusionRow]) -> Exhibit:
    by_class = table.select("reference", "prediction", "count").grouped("reference")
    called = [name or "no answer" for _, name, _ in next(iter(by_class.values())).rows]
    rows = [texts(true, *(count for _, _, count in of_class.rows)) for (true,), of_class in by_class.items()]
    columns = headed("Reference") + under("Predicted", *called)
    return Exhibit(f"Confusion matrix of {run}, per {level}", columns, [Section(rows)])


def _paired_tests(table: Table[DiagnosisPairRow], brief: bool, outcome: Outcome) -> Exhibit:
    tests = table.keyed("level", "metric", "class", "run_a", "run_b")
    pairs = [(a, b) for level, metric, _, a, b in tests if (level, metric) == (PATIENT, "accuracy")]
    metrics = [metric for metric in ("accuracy", "auc") if (PATIENT, metric, ALL, *pairs[0]) in tests]

    def cells(a: str, b: str) -> dict[Column, str]:
        by_column = {}
        for test in (tests[PATIENT, metric, ALL, a, b] for metric in metrics):
            by_column[Column("a - b", _TITLES[test.metric])] = number(test.difference, 3, "+")
            by_column[Column("p", _TITLES[test.metric])] = p_value(test.p_holm)
        return by_column | {Column("Shared"): number(test.error_jaccard, 2)}

    notes = [
        "Exact McNemar for accuracy and DeLong for AUC, Holm-adjusted. Shared: "
        "the overlap (Jaccard) of the two runs' mistakes."
    ]
    if outcome.settings["against"] is None and len(outcome.ranked_runs) > MOST_RUNS_FOR_ALL_PAIRS:
        best = pairs[0][0]
        text = f"Past {MOST_RUNS_FOR_ALL_PAIRS} runs, each is tested only against the best, {best}."
        notes.append(with_hint(text, "--against names another."))
    shown = {f"{a} vs {b}": cells(a, b) for a, b in pairs}
    return tests_exhibit("Paired tests, per patient", "Runs", shown, notes, brief)
