"""The report of a trend: a control chart for each measure and each fault's rate."""

from acdc_score.report.figures.charts import Gallery
from acdc_score.report.figures.trend import control_charts
from acdc_score.report.page.parts import Chapters, Sentence
from acdc_score.report.tables.trend import ON_ALARMS, trend_exhibits, trend_verdict, trends_of
from acdc_score.results.outcome import Outcome

_HOW_TO_READ = (
    "A point is one result's mean, and its bar the 95% interval. The dashed line is the first result's mean. "
    "A point outside its band has moved. The band is narrower with more patients, or with the same ones."
)


def trend_chapters(outcome: Outcome) -> Chapters:
    """The charts, and then the means."""
    charts = list(control_charts(trends_of(outcome), outcome.rows("drift")))
    tables = [exhibit for exhibit in trend_exhibits(outcome) if exhibit.columns]
    return {
        "Control charts": [Gallery("Each result beside the first", charts, _HOW_TO_READ)],
        "Means": tables,
    }


def trend_headlines(outcome: Outcome) -> list[Sentence]:
    """What the page says first."""
    return [[f"{trend_verdict(outcome)}. {ON_ALARMS}"]]
