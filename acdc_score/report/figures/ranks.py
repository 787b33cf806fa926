"""The figures of a ranking: its stability, the significance map and the ranking heat map."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from matplotlib.colors import LinearSegmentedColormap

from acdc_score.arrays import Floats
from acdc_score.core.metrics import METRICS
from acdc_score.report.cells import RankedError
from acdc_score.report.figures.canvas import Canvas
from acdc_score.report.figures.charts import COLUMN_PT, PAGE_PT, Chart, Gallery, Plate
from acdc_score.report.figures.styles import INK, SYMBOLS, WHITE
from acdc_score.report.tables.leaderboard import MOST_BRIEF_ROWS
from acdc_score.report.titles import in_cohort
from acdc_score.results.outcome import Cohort, Outcome
from acdc_score.stats.paired_tests import ALPHA
from acdc_score.summary.ranks.maps import rank_maps

_MOST_RANKS_IN_ONE_COLUMN = 8
_LEAST_RUNS_FOR_MAPS = 3
_CELL_EDGE = "#d8d8d8"

# Its name, its title, the title of its columns, and the shade and the text of each cell.
_Panel = tuple[str, str, str, Floats, Sequence[Sequence[str]]]


def ranking_galleries(outcome: Outcome, cohort: Cohort) -> Iterator[Gallery]:
    """Rank stability and, with three runs or more, the two maps. Each shows the leading entrants."""
    kind, names = "method" if cohort.methods else "run", list(map(str, cohort.entrants))[:MOST_BRIEF_ROWS]
    where = in_cohort(outcome, cohort)
    cut = f" Shown are the first {len(names)} {kind}s." if len(names) < len(cohort.entrants) else ""

    def gallery(title: str, file: str, note: str, labels: Sequence[str], panels: Sequence[_Panel]) -> Gallery:
        plate = Plate(file + where * (cohort.number > 1), f"{title}{where}. {note}{cut}", None, COLUMN_PT)
        width_pt = COLUMN_PT if len(names) <= _MOST_RANKS_IN_ONE_COLUMN else PAGE_PT
        charts = [
            Chart(
                f"{file} {panel[0]} cohort {cohort.number}",
                note,
                partial(_draw, labels, *panel[1:]),
                width_pt,
                plate=plate,
            )
            for panel in panels
        ]
        return Gallery(title + where, charts, note + cut)

    by_entrant = [method.rank_shares for method in cohort.methods.values()] or cohort.rank_shares
    shares = np.array([each[: len(names)] for each in by_entrant[: len(names)]])
    note = f"The {kind}s are ranked again on each bootstrap resample of the patients."
    percents = [[f"{100 * share:.0f}" if share >= 0.005 else "" for share in row] for row in shares]
    yield gallery(
        "Rank stability", "rank stability", note, names, [("", "% of resamples", "Rank", shares, percents)]
    )
    if len(cohort.runs) < _LEAST_RUNS_FOR_MAPS:
        return
    entrants = {name: [outcome.runs[run] for run in runs] for name, runs in cohort.entrants.items()}
    wins, counts = list[_Panel](), list[_Panel]()
    for name, beats, n_cases in rank_maps(entrants, outcome.ranked_by, bool(cohort.methods)):
        title, unit = (
            (METRICS[name].heading, "cases")
            if name in METRICS
            else (f"{RankedError(name, outcome.dataset.measures[name]).title} error", "patients")
        )
        shown = np.s_[: len(names), : len(names)]
        marks = np.where(np.eye(len(names), dtype=bool), "–", np.where(beats[shown], "✓", "")).tolist()
        wins.append((name, title, f"Is better than {kind}", beats[shown].astype(np.float64), marks))
        numbers = np.where(n_cases > 0, n_cases.astype(str), "")[shown].tolist()
        counts.append((name, f"{title}: {unit}", "Rank", n_cases[shown] / n_cases[0].sum(), numbers))
    test = "t-tests over patients and seeds" if cohort.methods else "Wilcoxon signed-rank tests over patients"
    note = (
        f"A filled cell means that the {kind} of its row is better than that of its column over all "
        "structures, "
        f"at p < {ALPHA} in one-sided {test}, with Holm's adjustment over all ordered pairs."
    )
    if wins:
        numbered = [f"{at}. {name}" for at, name in enumerate(names, 1)]
        yield gallery("Significance map", "significance", note, numbered, wins)
        note = f"A cell counts the cases in which a {kind} takes that rank, by its mean over the structures."
        yield gallery(
            "Ranking heat map", "ranking heat map", f"{note} Ties share the best rank.", names, counts
        )


def _draw(
    rows: Sequence[str],
    title: str,
    x_title: str,
    shades: Floats,
    texts: Sequence[Sequence[str]],
    canvas: Canvas,
) -> None:
    """A square table of cells that are shaded from 0 to 1. Its columns are numbered from 1."""
    canvas.add_title(title)
    axes, columns = canvas.add_rows(x_title, rows, 15), np.arange(1, len(rows) + 1)
    blues = LinearSegmentedColormap.from_list("", [WHITE, SYMBOLS[0].colour])
    axes.pcolormesh(columns, columns - 1, shades, cmap=blues, vmin=0, vmax=1, edgecolors=_CELL_EDGE, lw=0.4)
    axes.set_xticks(columns)
    for (row, column), shade in np.ndenumerate(shades):
        if text := texts[row][column]:
            axes.text(column + 1, row, text, ha="center", va="center", color=WHITE if shade > 0.55 else INK)
