"""How often each run takes each rank when the patients are drawn again."""

from matplotlib import colormaps
from matplotlib.patches import Rectangle

from acdc_score.model.outcome import Cohort
from acdc_score.views.leaderboard import MOST_BRIEF_ROWS
from acdc_score.views.report.drawing import INK, Picture, as_svg, label_rows, panel


def rank_stability(cohort: Cohort) -> Picture:
    size = min(len(cohort.runs), MOST_BRIEF_ROWS)
    figure, axes = panel("% of resamples", 1 + 0.26 * size, max(3.7, 1.8 + 0.3 * size))
    for row, shares in enumerate(cohort.rank_shares[:size]):
        for rank, share in enumerate(shares[:size], 1):
            if share >= 0.005:
                colour = colormaps["Blues"](0.12 + 0.8 * share)
                axes.add_patch(Rectangle((rank - 0.48, row - 0.48), 0.96, 0.96, facecolor=colour))
                ink = "white" if share > 0.55 else INK
                axes.text(rank, row, f"{100 * share:.0f}", ha="center", va="center", color=ink, fontsize=8)
    label_rows(axes, list(cohort.runs[:size]))
    axes.set(xlim=(0.5, size + 0.5), xticks=range(1, size + 1), xlabel="Rank")
    return as_svg(figure, "The share of bootstrap resamples in which each run takes each rank")
