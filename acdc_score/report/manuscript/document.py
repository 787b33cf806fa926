"""Puts methods.md together: the paragraph, the captions, the BibTeX, and the paragraph again as LaTeX."""

from collections.abc import Iterable, Iterator, Mapping

from acdc_score.core.grouping import unique
from acdc_score.options.steps import TableKind
from acdc_score.report.manuscript import scoring
from acdc_score.report.manuscript.sources import Statement, bibtex, cited_as
from acdc_score.report.manuscript.statistics import on_statistics
from acdc_score.report.render import latex, markdown
from acdc_score.report.tables.scores import captioned, score_tables
from acdc_score.report.wording import for_print
from acdc_score.results.outcome import Outcome
from acdc_score.version import VERSION

_AFTER_CHALLENGER = ("Significance map", "Ranking heat map")


def methods_md(outcome: Outcome, figure_captions: Mapping[str, str], has_report: bool) -> str:
    """The text of methods.md. `figure_captions` are by the name of each figure's file."""
    paragraph = unique(_statements(outcome, has_report, bool(figure_captions)))
    captions = [("Table", Statement(text)) for text in _table_captions(outcome)]
    for name, text in figure_captions.items():
        captions.append(
            (name, Statement(text, ("wiesenfarth2021",) if text.startswith(_AFTER_CHALLENGER) else ()))
        )
    cited = [
        source for each in (*paragraph, *(caption for _, caption in captions)) for source in each.sources
    ]
    if outcome.display.layout != TableKind.PAPER or has_report:
        cited += ["bernard2018"] if any(cohort.shows_published for cohort in outcome.cohorts) else []
    blocks = ["# Methods", " ".join(map(_as_markdown, paragraph)), "## Captions"]
    blocks += [f"**{markdown.escaped(name)}.** {_as_markdown(caption)}" for name, caption in captions]
    blocks += ["## BibTeX", _fenced("bibtex", [_SOFTWARE, *map(bibtex, unique(cited))])]
    blocks += ["## The paragraph in LaTeX", _fenced("latex", map(_as_latex, paragraph))]
    return "\n\n".join(blocks) + "\n"


_SOFTWARE = (
    f"@misc{{acdcscore,\n  key = {{acdc-score}},\n  title = {{{{acdc-score}}, version {VERSION}}},\n}}"
)


def _statements(outcome: Outcome, has_report: bool, has_figures: bool) -> Iterator[Statement]:
    is_acdc = bool(outcome.patients) and scoring.is_of_acdc(outcome)
    whose = ", on patients of the ACDC data set" if is_acdc else ""
    opening = f"Predictions were evaluated with acdc-score {VERSION} against the reference labels{whose}."
    yield Statement(opening, ("bernard2018",) if is_acdc else ())
    sentences = [*scoring.on_patients(outcome), *scoring.on_processing(outcome)]
    sentences += scoring.on_metrics(outcome) if outcome.cohorts else []
    is_ranked = any(run.errors for run in outcome.runs.values())
    shows_all = bool(has_figures or outcome.tabled or outcome.rows("acceptance"))
    if outcome.agreement and (shows_all or is_ranked):
        sentences += scoring.on_clinical_measures(outcome, shows_all)
    yield from map(Statement, sentences)
    for cohort in outcome.cohorts:
        yield from on_statistics(outcome, cohort, has_report)


def _table_captions(outcome: Outcome) -> Iterator[str]:
    for table in (captioned(outcome, table) for table in score_tables(outcome, brief=False) if table.columns):
        yield for_print([f"{table.title}.", *table.legend(), *table.provisos, *table.notes])


def _as_markdown(statement: Statement) -> str:
    names = "; ".join(map(cited_as, statement.sources))
    text = markdown.escaped(f"{statement.text.removesuffix('.')} ({names})." if names else statement.text)
    return text.replace("&lt; ", "< ")  # which opens no tag, and can be pasted as it is


def _as_latex(statement: Statement) -> str:
    text = latex.escaped(statement.text, may_break=True)
    keys = ",".join(statement.sources)
    text = text.replace(f"acdc-score {VERSION}", rf"acdc-score {VERSION}~\cite{{acdcscore}}", 1)
    return rf"{text.removesuffix('.')}~\cite{{{keys}}}." if keys else text


def _fenced(language: str, lines: Iterable[str]) -> str:
    return "\n".join([f"```{language}", *lines, "```"])
