"""The acceptance note, which opens the report and prints on two pages."""

from collections import Counter
from collections.abc import Iterator

from acdc_score.core.grouping import unique
from acdc_score.core.keys import RunKey
from acdc_score.core.text import count_of, first_few
from acdc_score.report.figures.agreement import agreement_plots
from acdc_score.report.page.parts import AcceptanceNote
from acdc_score.report.tables.clinical import category_changes, tolerances
from acdc_score.report.tables.leaderboard import caveats
from acdc_score.report.tables.scores import captioned
from acdc_score.results.outcome import Outcome
from acdc_score.results.pictures import MOST_PICTURED_RUNS
from acdc_score.summary.gates.acceptance import MET, NOT_MET

_MOST_PLOTS, _MOST_PATIENTS = 6, 12


def acceptance_notes(outcome: Outcome) -> Iterator[AcceptanceNote]:
    """A note for each of the first runs. The rival of --against is the yardstick, and gets none."""
    rival = outcome.settings["against"]
    runs = [name for name in outcome.runs if outcome.rows("acceptance", [name])]
    for run in ([name for name in runs if name.name != rival] or runs)[:MOST_PICTURED_RUNS]:
        rows = outcome.rows("acceptance", [run])
        counts = Counter(row.verdict for row in rows)
        is_met = counts[MET] == len(rows)
        opening = "Every tolerance is met" if is_met else "Not accepted" if counts[NOT_MET] else "Undecided"
        tally = ", ".join(f"{count} {verdict.replace('-', ' ')}" for verdict, count in sorted(counts.items()))
        measures = unique(row.measure for row in rows)[:_MOST_PLOTS]
        yield AcceptanceNote(
            f"Acceptance note for {run}",
            f"{opening}: {tally}.",
            is_met,
            list(_what_was_tested(outcome, run)),
            captioned(outcome, next(tolerances(outcome, [run], in_full=True))),
            list(agreement_plots(outcome, str(run), [run], measures, has_scatter=False)),
            list(category_changes(outcome, [run], _MOST_PATIENTS)),
        )


def _what_was_tested(outcome: Outcome, run: RunKey) -> Iterator[str]:
    scored = outcome.runs[run]
    if not scored.scans:
        yield "No case could be scored."
        return
    cohort, kind = outcome.cohort_of(run), "contours" if scored.scores.cases else "volumes"
    names = first_few((outcome.patients[key] for key in scored.scans), 3)
    size = count_of(cohort.n_patients, "patient")
    yield f"The {kind} of {run} were compared with the reference's in {size}: {names}."
    if models := scored.origin.models:
        named = "; ".join(models[:3]) + "; and more" * bool(models[3:])
        yield f"Its files name {'several models' if models[1:] else 'the model'}: {named}."
    else:
        yield "Its files name no model or version."
    for grouping, levels in list(outcome.levels_of(run).items())[:3]:
        if sizes := Counter(levels.values()):
            yield f"By {grouping}: {first_few((f'{level} {n}' for level, n in sorted(sizes.items())), 8)}."
    yield from caveats(cohort)
    of_run = (finding.code for finding in outcome.findings if finding.run == run.name)
    if codes := Counter(code for code in of_run if code != "not-accepted"):
        yield f"Findings: {first_few(f'{code} ({n})' for code, n in codes.items())}."
    yield f"The reference's signature is {cohort.signature}."
    if digest := scored.origin.digest:
        yield f"The SHA-256 digest of the run's files is {digest}."
    else:
        yield "There is no digest of the run's files: that is taken when they are scored with --accept."
