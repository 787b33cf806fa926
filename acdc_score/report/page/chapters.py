"""What the report holds, chapter by chapter."""

from collections.abc import Iterator

from acdc_score.core.keys import HEART, RunKey
from acdc_score.report.exhibits import Exhibit
from acdc_score.report.figures.agreement import agreement_plots
from acdc_score.report.figures.charts import Chart, Gallery, runs_by_label
from acdc_score.report.figures.failures import base_to_apex, faults_by_kind
from acdc_score.report.figures.further import further_galleries, reliability_diagrams
from acdc_score.report.figures.ranks import ranking_galleries
from acdc_score.report.figures.slices import HOW_TO_READ, one_slice
from acdc_score.report.figures.spreads import HOW_TO_READ_BOXES, by_level, by_phase
from acdc_score.report.page.acceptance import acceptance_notes
from acdc_score.report.page.anatomy import fault_sentences
from acdc_score.report.page.parts import (
    NOTES,
    Chapters,
    Explanation,
    Part,
    Reason,
    Register,
    SentenceList,
    figures_in,
)
from acdc_score.report.page.patients import PatientRegister
from acdc_score.report.page.verdict import reasons
from acdc_score.report.page.weakest import weakest_groups, weakest_part
from acdc_score.report.tables import analysis, clinical
from acdc_score.report.tables.causes import cause_exhibits
from acdc_score.report.tables.cohort import normal_tables
from acdc_score.report.tables.leaderboard import MOST_BRIEF_ROWS
from acdc_score.report.tables.scores import captioned, every_table, post_processing_note
from acdc_score.report.titles import in_cohort, stand_in
from acdc_score.results.outcome import Outcome
from acdc_score.results.pictures import MOST_PICTURED_RUNS

_MOST_LEVELS = 12
_MOST_OF_OTHERS = 5  # of the patients who change category
_MOST_GROUPINGS = 4


def chapters_of(outcome: Outcome) -> Chapters:
    """The chapters of the report of `score` and `compare`."""
    makers: dict[str, Iterator[Part]] = {
        NOTES: acceptance_notes(outcome),
        "Scores": every_table(outcome),
        "Causes": _causes(outcome),
        "Patients": _patients(outcome),
        "Spread": _spread(outcome),
        "Clinical agreement": _agreement(outcome),
        "Calibration": _calibration(outcome),
        "Base to apex": _slices(outcome),
        "Anatomy": _anatomy(outcome),
        "Ranking": _ranking(outcome),
    }
    if not outcome.cohorts:
        makers = {title: makers[title] for title in (NOTES, "Scores", "Clinical agreement")}
    chapters = {
        title: [captioned(outcome, part) if isinstance(part, Exhibit) else part for part in parts]
        for title, parts in makers.items()
    }
    for chart in figures_in(chapters):
        chart.notes += post_processing_note(outcome)
    return chapters


def _labels(outcome: Outcome, most: int = MOST_PICTURED_RUNS) -> dict[RunKey, str]:
    """The runs of the leading entrants, each with its entrant's name, and the cohort if there are several."""
    entrants = [
        (str(name) + ("" if cohort.view and not cohort.is_further else in_cohort(outcome, cohort)), runs)
        for cohort in outcome.cohorts
        for name, runs in cohort.entrants.items()
    ]
    return {run: label for label, runs in entrants[:most] for run in runs}


def _cut(outcome: Outcome, most: int = MOST_PICTURED_RUNS) -> str:
    """What a gallery's note adds if runs are pooled, or not all are drawn."""
    n_entrants = sum(len(cohort.entrants) for cohort in outcome.cohorts)
    has_methods = any(cohort.methods for cohort in outcome.cohorts)
    shown = f" Shown are the first {most} of {n_entrants} {'methods' if has_methods else 'runs'}."
    return (" A method's runs are pooled." if has_methods else "") + (shown if n_entrants > most else "")


def caption_of(outcome: Outcome, figure: Chart) -> str:
    """The caption of a file of --figures, for a paper."""
    most = figure.plate and figure.plate.most_entrants
    return " ".join(
        [figure.description.removesuffix(".") + "." + (_cut(outcome, most) if most else ""), *figure.notes]
    )


def _causes(outcome: Outcome) -> Iterator[Part]:
    for at, (label, (run, *others)) in enumerate(runs_by_label(_labels(outcome)).items()):
        costs, worst = reasons(outcome, run)
        weaknesses = [*weakest_part(outcome, run), *weakest_groups(outcome, run)]
        # The viewer shows the slices of every run. Only the first run's are also figures, for print.
        pictured = {reason.link: reason for reason in ([] if at else [*costs, *worst])}.values()
        figures = {reason: chart for reason in pictured if (chart := _slice_figure(outcome, run, reason))}
        title = f"Why {stand_in(outcome, run) if others else label} scores as it does"
        if costs or worst or weaknesses:
            yield Explanation(title, costs, worst, weaknesses, figures, HOW_TO_READ if figures else "")
    yield from analysis.review_quality(outcome)
    if "causes" in outcome.tables:
        yield from (exhibit for exhibit in cause_exhibits(outcome) if exhibit.columns)


def _slice_figure(outcome: Outcome, run: RunKey, reason: Reason) -> Chart | None:
    picture, link = reason.case and outcome.pictures.cases.get(reason.case), reason.link
    shown = next((shown for shown in picture.slices if shown.number == link.slice), None) if picture else None
    if not (picture and shown):
        return None
    drawn = next(drawn for drawn in picture.runs if drawn.run == run.name)
    name = f"cause {link.patient} {link.phase} slice {link.slice}"
    return one_slice(name, picture, drawn._replace(run=stand_in(outcome, run)), shown)


def _patients(outcome: Outcome) -> Iterator[Part]:
    register = PatientRegister(outcome)
    if register.patients:
        exhibit = captioned(outcome, register.table())
        yield Register(exhibit.title, exhibit, register.patients, register.for_viewer())


def _spread(outcome: Outcome) -> Iterator[Part]:
    cohort = outcome.cohorts[0]
    if not cohort.structures:
        return
    note = HOW_TO_READ_BOXES
    figures = list(by_phase(outcome, _labels(outcome, MOST_BRIEF_ROWS)))
    title = "By structure and phase" if len(cohort.phases) > 1 else "By structure"
    yield Gallery(title, figures, note + _cut(outcome, MOST_BRIEF_ROWS))
    labels = _labels(outcome)
    groupings = {run: outcome.levels_of(run) for run in labels}
    for at, name in enumerate(dict.fromkeys(name for names in groupings.values() for name in names)):
        n_levels = len({level for run in labels for level in groupings[run].get(name, {}).values()})
        if n_levels > _MOST_LEVELS or at >= _MOST_GROUPINGS:
            yield Gallery(f"By {name}", [], f"Its {n_levels} levels are in breakdown.csv.")
        elif n_levels:
            yield Gallery(f"By {name}", list(by_level(outcome, name, labels)), note + _cut(outcome))
    if "levels" in outcome.tables:
        yield analysis.levels_of_averaging(outcome)


def _agreement(outcome: Outcome) -> Iterator[Part]:
    """The first entrant's table and its patients come first, as they stand open."""
    tabled = {run: str(run) for cohort in outcome.tabled for run in cohort.runs[:MOST_PICTURED_RUNS]}
    later: list[Exhibit] = []
    for cohort in (*outcome.cohorts, *outcome.tabled):
        if (table := clinical.clinical_table(outcome, cohort, brief=False)).columns:
            runs = [run for members in cohort.entrants.values() for run in members]
            moved = [*clinical.category_changes(outcome, runs[:1])]
            moved += clinical.category_changes(outcome, runs[1:MOST_PICTURED_RUNS], _MOST_OF_OTHERS)
            yield table._replace(sections=table.sections[:1], sentences=table.sentences[:1], is_open=True)
            yield from (exhibit._replace(is_open=True) for exhibit in moved[:1])
            title = f"{table.title}: the others"
            rest = Exhibit(title, table.columns, table.sections[1:], sentences=table.sentences[1:])
            later += [rest, *moved[1:]] if rest.sections else moved[1:]
            later += clinical.bias_by_group(outcome, cohort)
    yield from (
        table._replace(is_open=True) for table in normal_tables(outcome, [*_labels(outcome), *tabled], False)
    )
    yield from later
    yield from clinical.against_reader(outcome, brief=False)
    note = (
        "One point per patient. Above, the line is perfect agreement. Below (Bland-Altman), the lines are "
        "the bias and the limits of agreement, bias ± 1.96 std."
    )
    for label, runs in runs_by_label(_labels(outcome) | tabled).items():
        if figures := list(agreement_plots(outcome, label, runs, clinical.main_measures(outcome, runs[0]))):
            yield Gallery(f"Plots of {label}", figures, note + _cut(outcome))
        yield from further_galleries(label, outcome.rows("segments", runs), outcome.rows("frames", runs[:1]))


def _calibration(outcome: Outcome) -> Iterator[Part]:
    runs = runs_by_label(_labels(outcome))
    rows = {label: outcome.rows("reliability", runs[label]) for label in runs}
    if figures := list(reliability_diagrams(rows)):
        note = "On the dashed line, a probability is as often right as it says. "
        yield Gallery("Reliability", figures, note + "Each point is a bin of all voxels." + _cut(outcome))


def _slices(outcome: Outcome) -> Iterator[Part]:
    cohort, slices = outcome.cohorts[0], outcome.tables.get("slices")
    if slices and cohort.structures and cohort.n_flat_cases < cohort.n_cases:
        note = "Slices are sorted into tenths of the heart's length. "
        note += f"The dashed line is Dice {analysis.POOR_DICE:.2f}."
        figures = list(base_to_apex(slices, cohort.structures, _labels(outcome)))
        yield Gallery("Dice per slice", figures, note + _cut(outcome))
        yield analysis.poor_slices(outcome, MOST_BRIEF_ROWS)


def _anatomy(outcome: Outcome) -> Iterator[Part]:
    anatomy = outcome.tables.get("anatomy")
    if anatomy and set(HEART) & set(outcome.cohorts[0].structures):
        yield analysis.faulty_patients(outcome)
        for at, (label, runs) in enumerate(runs_by_label(_labels(outcome)).items()):
            if sentences := list(fault_sentences(outcome, runs[:1])):
                whose = stand_in(outcome, runs[0]) if runs[1:] else label
                yield SentenceList(f"What is wrong in the slices of {whose}", sentences, is_open=not at)
        if figures := list(faults_by_kind(anatomy, _labels(outcome))):
            note = "A slice can have several faults. anatomy.csv lists each."
            yield Gallery("Which faults", figures, note + _cut(outcome))


def _ranking(outcome: Outcome) -> Iterator[Part]:
    for cohort in outcome.cohorts:
        if len(cohort.entrants) > 1 and cohort.n_patients > 1:
            yield from ranking_galleries(outcome, cohort)
